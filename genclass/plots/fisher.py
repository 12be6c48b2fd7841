"""Fisher's discriminants: biplots, and the classes along one discriminant."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.core.bayes.intervals import check_prob
from genclass.core.columns import Columns
from genclass.core.elliptical import Normal
from genclass.core.matrices import Diagonal
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array
from genclass.core.rule import Rule
from genclass.plots.arrows import draw_arrows
from genclass.plots.axis import Axis
from genclass.plots.densities import draw_cuts, draw_rug, positions_on
from genclass.plots.grid import BOUNDARY, Grid
from genclass.plots.observed import Features, Observed, terms
from genclass.plots.regions import draw_classes, draw_rows, holding_ellipses
from genclass.plots.sheet import Sheet
from genclass.plots.style import FAINT, INK, Key, class_key, colour, curve, line, styled
from genclass.plots.view import Marginal
from genclass.tables.schema import Table

_MOST_ARROWS = 6


@styled()
def plot_biplot(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    space: str = "discriminant",
    features: Features = None,
    prob: float | None = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The rows, with arrows that tie the features to Fisher's first two discriminants.

    Parameters
    ----------
    model : fitted LDA or BayesianLDA
        The Bayesian form is drawn at its posterior means.
    space : "discriminant" or "predictor"
        In discriminant space every class is a unit circle, and a feature's arrow is proportional
        to its correlations with LD1 and LD2 within the classes. In predictor space the axes are two
        features, and a discriminant's arrow is the direction in which it alone grows.
    features : names or positions, optional
        Those that get arrows (by default the six longest), or the two on the axes.
    prob : float or None
        The share of a class that its ellipse holds.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_biplot(gc.LDA(formula="Species ~ .").fit(iris), iris).get_xlabel()
    'LD1 (99.1% of the separation)'
    """
    if space not in ("discriminant", "predictor"):
        raise ValueError(f"space must be 'discriminant' or 'predictor', not {space!r}.")
    if prob is not None:
        check_prob(prob)
    observed, fisher = _read(model, X, y)
    draw = _in_discriminant_space if space == "discriminant" else _in_predictor_space
    return draw(observed, fisher, features, prob, ax)


@styled()
def plot_fisher_densities(
    model: Any, X: Table = None, y: Any = None, *, component: int = 1, ax: Axes | None = None
) -> Axes:
    """The classes along discriminant number `component`: unit normals, over the rows' histograms.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> gc.plot_fisher_densities(model, iris, component=2).get_xlabel()
    'LD2 (0.9% of the separation)'
    """
    observed, rule, axis = _along(model, X, y, component)
    sheet, x = Sheet.one(ax, (5.2, 2.8)), positions_on(axis)
    edges = np.linspace(*axis.limits, int(np.clip(2 * np.ptp(axis.limits), 12, 80)))
    has_bars = X is not None and observed.codes is not None and len(model.classes_) <= 5
    for k, density in enumerate(np.exp(rule.log_density(x[:, None])).T):
        sheet.ax.plot(x, density, gid="curve", **curve(k))
        if has_bars and len(scores := axis.values[observed.codes == k]):
            heights = np.histogram(scores, edges, density=True)[0]
            sheet.ax.stairs(heights, edges, fill=True, color=colour(k), alpha=0.25, gid="rows")
    sheet.ax.set_ylim(bottom=0)
    if not has_bars:
        draw_rug(sheet.ax, observed, axis)
    return _finish(sheet, observed, axis, "density", [])


@styled()
def plot_fisher_probabilities(
    model: Any, X: Table = None, y: Any = None, *, component: int = 1, ax: Axes | None = None
) -> Axes:
    """p(k | z) for the score z on discriminant number `component`, and where the decision changes.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_fisher_probabilities(gc.LDA(formula="Species ~ .").fit(iris), iris).get_ylabel()
    'class probability'
    """
    observed, rule, axis = _along(model, X, y, component)
    sheet, x = Sheet.one(ax, (5.2, 2.8)), positions_on(axis)
    for k, proba in enumerate(rule.proba(x[:, None]).T):
        sheet.ax.plot(x, proba, gid="curve", **curve(k))
    sheet.ax.set_ylim(-0.01, 1.03)
    draw_rug(sheet.ax, observed, axis)
    return _finish(sheet, observed, axis, "class probability", draw_cuts(sheet.ax, rule, axis))


def _read(model: Any, X: Table, y: Any) -> tuple[Observed, Fisher]:
    if not isinstance(model, FisherDiscriminants):
        raise TypeError(
            f"{type(model).__name__} has no Fisher discriminants. Give LDA or BayesianLDA."
        )
    return Observed.of(model, X, y), model._fisher()


def _axis(observed: Observed, fisher: Fisher, j: int) -> Axis:
    """Discriminant j, with room for the rows and for every class."""
    scores = fisher.scores(observed.values[terms(observed.model)].to_numpy())[:, j]
    means = fisher.scores(fisher.normal.means)[:, j]
    limits = min(scores.min() - 0.5, means.min() - 3), max(scores.max() + 0.5, means.max() + 3)
    name = f"LD{j + 1} ({fisher.proportion_of_trace[j]:.1%} of the separation)"
    return Axis(name, scores, limits)


def _rule(fisher: Fisher, components: list[int]) -> Rule:
    """The model on these discriminants alone."""
    means, r = fisher.scores(fisher.normal.means)[:, components], len(components)
    return Rule(Normal(means, (Diagonal(np.ones(r)),)), fisher.class_prior, Columns.all(r))


def _along(model: Any, X: Table, y: Any, component: int) -> tuple[Observed, Rule, Axis]:
    observed, fisher = _read(model, X, y)
    count = len(fisher.proportion_of_trace)
    if not isinstance(component, Integral) or not 1 <= component <= count:
        raise ValueError(f"component must be a number from 1 to {count}, not {component!r}.")
    return observed, _rule(fisher, [component - 1]), _axis(observed, fisher, component - 1)


def _finish(sheet: Sheet, observed: Observed, axis: Axis, height: str, key: Key) -> Axes:
    axis.label(sheet.ax, "x")
    sheet.ax.set(ylabel=height, title=_title(observed.model))
    sheet.finish(class_key(observed.model.classes_, lines=True) + key, observed.note)
    return sheet.ax


def _title(model: Any, space: str = "") -> str:
    return type(model).__name__ + space + "\nat the posterior means" * model.has_intervals


def _in_discriminant_space(
    observed: Observed, fisher: Fisher, features: Features, prob: float | None, ax: Axes | None
) -> Axes:
    if len(fisher.proportion_of_trace) < 2:
        raise ValueError(
            "This model has one discriminant, so its space is a line. Use plot_fisher_densities, "
            "or space='predictor'."
        )
    names = terms(observed.model)
    correlations = fisher.loadings[:, :2] / np.sqrt(fisher.normal.matrices[0].diagonal)[:, None]
    shown = np.argsort(-np.hypot(*correlations.T))[:_MOST_ARROWS]
    if features is not None:
        shown = _positions(observed, observed.choose(features, len(names), names))
    x, y = (_axis(observed, fisher, j) for j in range(2))
    # Circles stay round, so the shorter axis grows until the panel has a usable shape.
    x, y = _at_least(x, np.ptp(y.limits)), _at_least(y, 0.55 * np.ptp(x.limits))
    sheet = Sheet.one(ax, (5.4, 5.4 * np.ptp(y.limits) / np.ptp(x.limits)))
    rule, grid, rows = _rule(fisher, [0, 1]), Grid.over((x, y)), np.c_[x.values, y.values]
    log_proba = rule.log_proba(grid.points)
    grid.tint(sheet.ax, log_proba)
    grid.boundary(sheet.ax, log_proba, linewidth=0.7)
    observed.scatter(sheet.ax, rows)
    key: Key = [(line(**BOUNDARY | {"linewidth": 0.7}), "boundary in this plane")]
    assert isinstance(rule.densities, Normal)
    key += draw_classes(sheet.ax, rule.densities, prob)
    means = rule.densities.means
    x.label(sheet.ax, "x")
    y.label(sheet.ax, "y")
    sheet.ax.set(aspect="equal", anchor="E", title=_title(observed.model, " in discriminant space"))
    sheet.finish(class_key(observed.model.classes_) + key, observed.note)
    tips = _fitted_into((x, y), np.zeros(2), correlations[shown], 0.75)
    draw_arrows(sheet.ax, np.zeros(2), tips, [names[j] for j in shown], rows, means)
    return sheet.ax


def _in_predictor_space(
    observed: Observed, fisher: Fisher, features: Features, prob: float | None, ax: Axes | None
) -> Axes:
    names = observed.choose(features, 2, terms(observed.model))
    if len(names) != 2:
        raise ValueError(f"Predictor space needs two features, but has {len(names)}.")
    columns = _positions(observed, names)
    axes = tuple(Axis.around(name, observed.values[name].to_numpy(), 0.1) for name in names)
    view, sheet = holding_ellipses(Marginal(observed, axes), prob), Sheet.one(ax, (5.0, 3.8))
    normal = view.normal()
    assert normal is not None
    key = draw_classes(sheet.ax, normal, prob)
    if not view.others:  # then the plane determines the scores
        grid = Grid.over(view.axes, 2)
        for scores in fisher.scores(view.embedded(grid.points)).T[:2]:
            look: dict[str, Any] = {"colors": FAINT, "linewidths": 0.8, "linestyles": "-"}
            sheet.ax.contour(grid.x, grid.y, grid.shaped(scores), 10, zorder=0, **look)
        key.append((line(color=FAINT, linewidth=1), "equal score"))
    draw_rows(sheet.ax, view)
    key.append((line(color=INK, linewidth=1.2, marker=">", markersize=4), "discriminant's axis"))
    sheet.ax.set_title(_title(observed.model, " in predictor space"))
    sheet.finish(class_key(observed.model.classes_) + key, observed.note)
    centre = fisher.centre[columns]
    tips = _fitted_into(view.axes, centre, fisher.loadings[columns, :2].T, 0.6)
    draw_arrows(sheet.ax, centre, tips, ["LD1", "LD2"][: len(tips)], view.points, normal.means)
    return sheet.ax


def _positions(observed: Observed, names: list[str]) -> Array:
    known = terms(observed.model)
    if not set(names) <= set(known):
        raise ValueError("The discriminants are on the formula's terms. Choose from features_.")
    return np.array([known.index(name) for name in names])


def _at_least(axis: Axis, length: float) -> Axis:
    room = max(length - np.ptp(axis.limits), 0) / 2
    return Axis(axis.name, axis.values, (axis.limits[0] - room, axis.limits[1] + room))


def _fitted_into(axes: tuple[Axis, ...], start: Array, arrows: Array, share: float) -> Array:
    """The arrows' tips, under one factor that takes the first `share` of the way to the frame."""
    low, high = np.transpose([axis.limits for axis in axes]) - start
    return start + share * arrows / (np.abs(arrows / np.where(arrows > 0, high, low)).max() or 1)
