"""Plug-in beside Bayes on a line or a plane: boundaries from the posterior, and the uncertainty."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.checks import check_choice, check_count
from genclass.core.errors import type_name
from genclass.core.log_space import log, softmax
from genclass.core.rows import Array
from genclass.plots.densities import draw_cuts, draw_rug, positions_on
from genclass.plots.draws import (
    fitted_twin,
    log_density_draws,
    require_bayesian,
)
from genclass.plots.grid import BOUNDARY, Grid
from genclass.plots.observed import Features, Observed, in_population, is_generative, plot_of_model
from genclass.plots.regions import draw_rows, finish, title
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, Key, class_key, colour, draw_curves, line, plain
from genclass.plots.view import Marginal, View, along, plane, plane_features
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_SHADES = LinearSegmentedColormap.from_list("uncertainty", ["white", "#c9c3dc", "#5f5490"])
_DRAWS_FOR_A_MAP = 1000
_FEWEST_DRAWS = 20
_MOST_DRAWS = 500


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
    With one feature, it draws each value's class probabilities too.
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
    check_count("draws", draws, most=_MOST_DRAWS)
    require_bayesian(model)
    view = _view(model, X, y, features)
    sheet = Sheet.one(ax, n_classes=len(model.classes_))
    return _finish(sheet, view, _draw_boundaries(sheet.ax, view.within(sheet.ax), draws))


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
    check_choice("kind", kind, "epistemic", "aleatoric")
    if not hasattr(model, "predict_uncertainty"):
        require_bayesian(model)
    view = _view(model, X, y, features)
    sheet = Sheet.one(ax, n_classes=len(model.classes_))
    key = _draw_uncertainty(sheet.ax, view.within(sheet.ax), kind)
    return _finish(sheet, view, [(line(**BOUNDARY), "boundary")] * (len(view.axes) == 2) + key)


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
    check_count("draws", draws, most=_MOST_DRAWS)
    require_bayesian(model)
    view = _view(model, X, y, features)
    if X is None:
        raise ValueError("Give the training rows X, to which the plug-in is fitted.")
    twin, reason = fitted_twin(model, X, y, plug_in)
    names = [axis.name for axis in view.axes]
    twin_view = None if reason else _view(twin, X, y, names)
    sheet = Sheet.grid(1, 3, (3.1, 3.1), sharex=True, sharey=len(names) == 2)
    left, middle, right = sheet.axes[0]
    if twin_view is None:
        text = f"No estimate exists.\n\n{plain(reason.partition('. ')[0].rstrip('.') + '.', 34)}"
        left.text(0.5, 0.5, text, ha="center", va="center", transform=left.transAxes)
    elif len(names) == 1:
        _draw_probabilities(left, replace(twin_view, axes=view.axes))
    else:
        grid = Grid.over(view.axes)
        grid.regions(left, twin_view.log_proba(grid.points))
        draw_rows(left, view)
    key = _draw_boundaries(middle, view, draws)
    key += [entry for entry in _draw_uncertainty(right, view, "epistemic") if len(names) == 2]
    for ax in sheet.axes.flat:
        for axis, which in zip(view.axes, "xy", strict=False):
            axis.label(ax, which, 34)
        if len(names) == 2:
            ax.label_outer()
    left.set_title(f"Plug-in: {type_name(twin)}")
    middle.set_title(f"Bayes: {type_name(model)}")
    right.set_title("What more rows would settle")
    note = "\n".join(filter(None, [plain(view.others, 22), view.observed.note]))
    sheet.finish(class_key(model) + key, note)
    return sheet.axes[0]


def _view(model: Any, X: Table, y: Any, features: Features) -> View:
    """Of two features, or of one if no more are given."""
    observed = Observed.of(model, X, y)
    names = observed.choose(features, 2, plane_features(observed))
    is_line = len(names) == 1 and is_generative(model)
    return along(observed, names[0]) if is_line else plane(observed, features)


def _finish(sheet: Sheet, view: View, key: Key) -> Axes:
    if len(view.axes) == 2:
        return finish(sheet, view, key)
    return sheet.finish(class_key(view.model) + key, view.observed.note, title=title(view))


def _draw_boundaries(ax: Axes, view: Any, draws: int) -> Key:
    coarse = Grid.over(view.axes, 100) if len(view.axes) == 2 else None
    points = positions_on(view.axes[0])[:, None] if coarse is None else coarse.points
    densities = log_density_draws(view.model, view.columns, view.embedded(points), draws).T
    log_joints = densities + log(view.model.class_prior_draws(len(densities)))[:, None]
    look: dict[str, Any] = {"color": INK, "linewidth": 0.6, "alpha": min(0.6, 1.3 / draws**0.5)}
    key = [(line(**look | {"alpha": 0.5}), "posterior draws")]
    if coarse is None:
        for k, proba in enumerate(softmax(log_joints, axis=2).T):
            ax.plot(points, proba, color=colour(k), lw=0.6, alpha=look["alpha"], gid="draw")
        changes = np.nonzero(np.diff(log_joints.argmax(axis=2)))[1]
        ax.vlines((points[changes] + points[changes + 1]) / 2, 0, 1, gid="draw", **look)
        return _draw_probabilities(ax, view) + key
    fine = Grid.of(view)
    for log_joint in log_joints:
        coarse.boundary(ax, log_joint, "draw", **look)
    fine.regions(ax, view.log_proba(fine.points))
    draw_rows(ax, view)
    return [(line(**BOUNDARY), "boundary"), *key]


def _draw_probabilities(ax: Axes, view: Any) -> Key:
    """The class probabilities along one feature."""
    x = positions_on(view.axes[0])
    draw_curves(ax, x, np.exp(view.log_proba(x[:, None])))
    ax.set(ylim=(0, 1.02), ylabel="class probability")
    return _mark_line(ax, view)


def _mark_line(ax: Axes, view: Any) -> Key:
    draw_rug(ax, view.observed, view.axes[0])
    view.axes[0].label(ax, "x")
    return draw_cuts(ax, view.rule, view.axes[0])


def _uncertainty(view: View, points: Array, kind: str) -> tuple[Array, Array | None]:
    """The entropy's part at these points, and how many draws count there if that varies."""
    model = view.model
    if not isinstance(view, Marginal):
        return model.predict_uncertainty(view.table(points))[kind].values, None
    posterior = model.fit_.posterior.marginal(view.columns)
    draws = ProbabilityDraws(
        view.rule, posterior, model.concentration_, _DRAWS_FOR_A_MAP, model.seed_
    )
    points, inverse = np.unique(view.embedded(points), axis=0, return_inverse=True)
    values = draws.summary(points, 0.9)[kind][inverse]
    if not posterior.has_draws:
        return values, None
    return values, posterior.effective_draws(points, model.class_prior_)[inverse]


def _draw_uncertainty(ax: Axes, view: View, kind: str) -> Key:
    name = f"{kind} uncertainty (nats)"
    if len(view.axes) == 1:
        x = positions_on(view.axes[0])
        ax.fill_between(x, _uncertainty(view, x[:, None], kind)[0], color=_SHADES(0.7), gid=kind)
        ax.set(ylim=(0, None), ylabel=name)
        return _mark_line(ax, view)
    fine = Grid.of(view)
    size = 32 if not isinstance(view, Marginal) else 40 if view.model.fit_.has_draws else 64
    coarse = Grid.over(view.axes, size)
    values, effective = _uncertainty(view, coarse.points, kind)
    image = coarse.image(ax, values, cmap=_SHADES, vmin=0, interpolation="bicubic", gid=kind)
    bar = ax.inset_axes((1.03, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=bar, label=name)
    fine.boundary(ax, view.log_proba(fine.points))
    draw_rows(ax, view)
    # Far from the rows one draw outweighs the rest, and the map would show a false certainty.
    if effective is None or effective.min() >= _FEWEST_DRAWS:
        return []
    look: dict[str, Any] = {"colors": "none", "hatches": ["///"]}
    hatched = ax.contourf(coarse.x, coarse.y, coarse.shaped(effective), [0, _FEWEST_DRAWS], **look)
    hatched.set(edgecolor=GREY, linewidth=0, gid="rough")
    return [(Patch(fill=False, hatch="///", edgecolor=GREY), "too few draws count")]
