"""Plug-in beside Bayes on a plane: boundaries from the posterior, and a map of the uncertainty."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.plots.draws import (
    class_prior_draws,
    fitted_twin,
    log_density_draws,
    require_bayesian,
)
from genclass.plots.grid import BOUNDARY, Grid
from genclass.plots.observed import Features, Observed, in_population, plot_of_model
from genclass.plots.regions import draw_rows, finish
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, Key, class_key, line, plain
from genclass.plots.view import Marginal, View, plane
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_SHADES = LinearSegmentedColormap.from_list("uncertainty", ["white", "#c9c3dc", "#5f5490"])
_DRAWS_FOR_A_MAP = 1000
_FEWEST_DRAWS = 20


@plot_of_model
def plot_posterior_boundaries(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    features: Features = None,
    draws: int = 30,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """The decision boundaries of `draws` parameter values from the posterior.

    The bold line and the tint are those of `predict_proba`, which averages over all such values.
    The other arguments are those of `plot_regions`.

    Examples
    --------
    >>> import genclass as gc
    >>> few = gc.datasets.iris()[::10]
    >>> model = gc.BayesianLDA(formula="Species ~ Petal.Length + Petal.Width").fit(few)
    >>> gc.plot_posterior_boundaries(model, few).get_title()
    'BayesianLDA'
    """
    model = in_population(model, class_prior)
    _check_draws(draws)
    view = _plane(model, X, y, features)
    sheet = Sheet.one(ax, n_classes=len(model.classes_))
    return finish(sheet, view, _draw_boundaries(sheet.ax, view.within(sheet.ax), draws))


@plot_of_model
def plot_uncertainty(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    features: Features = None,
    kind: str = "epistemic",
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """A map of one part of the entropy of p(k | x), as `predict_uncertainty` splits it.

    `kind` is "epistemic", which more training rows would remove, or "aleatoric", which they would
    not. Where the posterior is held as draws and fewer than 20 of them count, the map is hatched.
    It takes a `Stack` too. The other arguments are those of `plot_regions`.

    Examples
    --------
    >>> import genclass as gc
    >>> few = gc.datasets.iris()[::10]
    >>> model = gc.BayesianLDA(formula="Species ~ .").fit(few)
    >>> gc.plot_uncertainty(model, few).images[0].colorbar.ax.get_ylabel()
    'epistemic uncertainty (nats)'
    """
    model = in_population(model, class_prior)
    if kind not in ("epistemic", "aleatoric"):
        raise ValueError(f"kind must be 'epistemic' or 'aleatoric', not {kind!r}.")
    if not hasattr(model, "predict_uncertainty"):
        require_bayesian(model)
    view = plane(Observed.of(model, X, y), features)
    sheet = Sheet.one(ax, n_classes=len(model.classes_))
    key = _draw_uncertainty(sheet.ax, view.within(sheet.ax), kind)
    return finish(sheet, view, [(line(**BOUNDARY), "boundary"), *key])


@plot_of_model
def plot_plug_in_and_bayes(
    model: Any,
    X: Table,
    y: Any = None,
    *,
    features: Features = None,
    draws: int = 30,
    plug_in: Any = None,
    class_prior: ClassPrior = None,
) -> Array:
    """Three panels: the plug-in's regions, `plot_posterior_boundaries` and `plot_uncertainty`.

    Parameters
    ----------
    model : fitted Bayesian classifier
    X, y
        Its training rows.
    plug_in : fitted classifier, optional
        By default the model's twin, fitted to X and y. If the rows are too few for that, its panel
        says so.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> few = gc.datasets.iris()[::10]
    >>> model = gc.BayesianQDA(formula="Species ~ Sepal.Length + Petal.Width").fit(few)
    >>> [ax.get_title() for ax in gc.plot_plug_in_and_bayes(model, few)]
    ['Plug-in: QDA', 'Bayes: BayesianQDA', 'What more rows would settle']
    """
    model = in_population(model, class_prior)
    _check_draws(draws)
    view = _plane(model, X, y, features)
    if X is None:
        raise ValueError("Give the training rows X, to which the plug-in is fitted.")
    twin, reason = fitted_twin(model, X, y, plug_in)
    names = [axis.name for axis in view.axes]
    twin_view = None if reason else plane(Observed.of(twin, X, y), names)
    sheet = Sheet.grid(1, 3, (3.1, 3.1), sharex=True, sharey=True)
    left, middle, right = sheet.axes[0]
    if twin_view is None:
        text = f"No estimate exists.\n\n{plain(reason.partition('. ')[0].rstrip('.') + '.', 34)}"
        left.text(0.5, 0.5, text, ha="center", va="center", transform=left.transAxes)
        view.axes[1].label(left, "y", 34)
    else:
        grid = Grid.over(view.axes)
        log_proba = twin_view.log_proba(grid.points)
        grid.tint(left, log_proba)
        grid.boundary(left, log_proba)
        draw_rows(left, view)
    key = _draw_boundaries(middle, view, draws)
    key += _draw_uncertainty(right, view, "epistemic")
    for ax in sheet.axes.flat:
        view.axes[0].label(ax, "x", 34)
        view.axes[1].label(ax, "y", 34)
        ax.label_outer()
    left.set_title(f"Plug-in: {type(twin).__name__}")
    middle.set_title(f"Bayes: {type(model).__name__}")
    right.set_title("What more rows would settle")
    note = "\n".join(filter(None, [plain(view.others, 22), view.observed.note]))
    sheet.finish(class_key(model) + key, note)
    return sheet.axes[0]


def _check_draws(draws: int) -> None:
    if not isinstance(draws, Integral) or not 1 <= draws <= 500:
        raise ValueError(f"draws must be a whole number from 1 to 500, not {draws!r}.")


def _plane(model: Any, X: Table, y: Any, features: Features) -> Marginal:
    require_bayesian(model)
    view = plane(Observed.of(model, X, y), features)
    assert isinstance(view, Marginal)
    return view


def _draw_boundaries(ax: Axes, view: Marginal, draws: int) -> Key:
    fine = Grid.of(view)
    coarse = Grid.over(view.axes, 100)
    log_proba = view.log_proba(fine.points)
    fine.tint(ax, log_proba)
    densities = log_density_draws(view.model, view.columns, view.embedded(coarse.points), draws).T
    look: dict[str, Any] = {"color": INK, "linewidth": 0.6, "alpha": min(0.6, 1.3 / draws**0.5)}
    for density, pi in zip(densities, class_prior_draws(view.model, len(densities)), strict=True):
        coarse.boundary(ax, density + log(pi), "draw", **look)
    fine.boundary(ax, log_proba, **BOUNDARY)
    draw_rows(ax, view)
    return [(line(**BOUNDARY), "boundary"), (line(**look | {"alpha": 0.5}), "posterior draws")]


def _uncertainty(view: View, kind: str) -> tuple[Grid, Array, Array | None]:
    """A grid, the entropy's part on it, and how many draws count there if that varies."""
    model = view.model
    if not isinstance(view, Marginal):
        grid = Grid.over(view.axes, 32)
        return grid, model.predict_uncertainty(view.table(grid.points))[kind].values, None
    posterior = model.fit_.posterior.marginal(view.columns)
    grid = Grid.over(view.axes, 40 if posterior.has_draws else 64)
    draws = ProbabilityDraws(
        view.rule, posterior, model.concentration_, _DRAWS_FOR_A_MAP, model.seed_
    )
    points, inverse = np.unique(view.embedded(grid.points), axis=0, return_inverse=True)
    values = draws.summary(points, 0.9)[kind][inverse]
    if not posterior.has_draws:
        return grid, values, None
    return grid, values, posterior.effective_draws(points, model.class_prior_)[inverse]


def _draw_uncertainty(ax: Axes, view: View, kind: str) -> Key:
    fine = Grid.of(view)
    coarse, values, effective = _uncertainty(view, kind)
    image = coarse.image(ax, values, cmap=_SHADES, vmin=0, interpolation="bicubic", gid=kind)
    bar = ax.inset_axes((1.03, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=bar, label=f"{kind} uncertainty (nats)")
    fine.boundary(ax, view.log_proba(fine.points))
    draw_rows(ax, view)
    # Far from the rows one draw outweighs the rest, and the map would show a false certainty.
    if effective is None or effective.min() >= _FEWEST_DRAWS:
        return []
    look: dict[str, Any] = {"colors": "none", "hatches": ["///"]}
    hatched = ax.contourf(coarse.x, coarse.y, coarse.shaped(effective), [0, _FEWEST_DRAWS], **look)
    hatched.set(edgecolor=GREY, linewidth=0, gid="rough")
    return [(Patch(fill=False, hatch="///", edgecolor=GREY), "too few draws count")]
