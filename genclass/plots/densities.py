"""One feature at a time: class densities, discriminant functions, and the boundary."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genclass.core.arithmetic import interval_levels
from genclass.core.checks import check_prob
from genclass.core.elliptical import Normal
from genclass.core.errors import type_name
from genclass.core.plug_in.discriminants import DiscriminantScores
from genclass.core.rows import Array
from genclass.core.rule import Rule, crossings
from genclass.plots.axis import Axis
from genclass.plots.draws import log_density_draws
from genclass.plots.names import name_classes
from genclass.plots.observed import (
    Feature,
    Features,
    Observed,
    in_population,
    plot_of_model,
    require_generative,
)
from genclass.plots.regions import holding_ellipses, title
from genclass.plots.sheet import Sheet
from genclass.plots.style import (
    INK,
    MANY_CLASSES,
    Key,
    band,
    class_key,
    colour,
    curve,
    draw_curves,
    line,
    percent,
)
from genclass.plots.view import Marginal, along
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_CUT: dict[str, Any] = {"color": INK, "linestyle": "--"}
_MOST_PANELS = 12
_MOST_BARS = 60


@plot_of_model
def plot_densities(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    feature: Feature | None = None,
    weighted: bool = True,
    prob: float | None = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """The class densities of one feature, and the points at which the decision changes.

    Parameters
    ----------
    model : fitted generative classifier
        Its other features are integrated out.
    X, y : optional
        Rows to mark along the axis.
    feature : name or position, optional
        By default the one that best separates the classes.
    weighted : bool
        Draw π_k f_k(x), whose highest curves cross at the boundary; if False, f_k(x).
    prob : float or None
        The probability of the pointwise bands on f_k(x) of a Bayesian model. None draws none,
        and neither do more than ten classes.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> data = gc.datasets.two_normals()
    >>> gc.plot_densities(gc.LDA(formula="class ~ x").fit(data), data).get_ylabel()
    'p(y) × density'
    """
    model = in_population(model, class_prior)
    (view,) = _views(model, X, y, feature, 1, prob)
    sheet = Sheet.one(ax, (5.2, 3.0), model.n_classes)
    view = view.within(sheet.ax)
    key = _draw_densities(sheet.ax, view, prob, weighted)
    key += draw_cuts(sheet.ax, view.rule, view.axes[0])
    return sheet.finish(name_curves(sheet.ax, model) + key, view.observed.note, title=title(view))


@plot_of_model
def plot_feature_densities(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    features: Features = None,
    prob: float | None = 0.9,
) -> Array:
    """f_k(x_j) in a panel for each feature: the factors of naive Bayes, or any model's marginals.

    Categories and counts get bars, and a Bayesian model gets pointwise bands of probability
    `prob`. By default it shows the twelve features that best separate the classes.

    Examples
    --------
    >>> import genclass as gc
    >>> penguins = gc.datasets.penguins()
    >>> model = gc.MixedNB(formula="species ~ island + body_mass_g").fit(penguins)
    >>> [ax.get_ylabel() for ax in gc.plot_feature_densities(model, penguins).flat]
    ['probability', 'density']
    """
    views = _views(model, X, y, features, _MOST_PANELS, prob)
    sheet = Sheet.wrapped(len(views), (2.7, 1.9))
    for ax, view in zip(sheet.axes.flat, views, strict=False):
        key = _draw_densities(ax, view, prob, weighted=False, width=30)
    sheet.figure.suptitle(type_name(model))
    sheet.finish(class_key(model, lines=True) + key, views[0].observed.note)
    return sheet.axes


@plot_of_model
def plot_discriminants(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    feature: Feature | None = None,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """The discriminant functions of one feature. The highest one decides.

    For normal densities they are the δ_k(x) of `discriminants`, which are straight lines if the
    classes share a variance. For any others they are log π_k f_k(x). The arguments are those of
    `plot_densities`.

    Examples
    --------
    >>> import genclass as gc
    >>> data = gc.datasets.two_normals()
    >>> gc.plot_discriminants(gc.LDA(formula="class ~ x").fit(data), data).get_ylabel()
    'discriminant δ(x)'
    """
    model = in_population(model, class_prior)
    (view,) = _views(model, X, y, feature, 1, None)
    sheet = Sheet.one(ax, (5.2, 3.0))
    ax = sheet.ax
    (axis,), rule, name = view.within(ax).axes, view.rule, "log (p(y) × density)"
    if isinstance(normal := rule.densities, Normal):
        rule = replace(rule, densities=DiscriminantScores(normal.means, normal.matrices))
        name = "discriminant δ(x)"
    x = positions_on(axis)
    scores = rule.log_joint(x[:, None])
    # A narrow class plunges so far that the crossings would be lost.
    best = scores.max(axis=1)[np.isfinite(scores).any(axis=1)]
    scores[scores < best.min() - max(2 * np.ptp(best), 10)] = np.nan
    draw_curves(ax, x, scores, marker="o" * axis.is_discrete)
    key = draw_cuts(ax, view.rule, axis)
    draw_rug(ax, view.observed, axis)
    axis.label(ax, "x")
    return sheet.finish(
        class_key(model, lines=True) + key, view.observed.note, ylabel=name, title=title(view)
    )


def positions_on(axis: Axis) -> Array:
    return np.unique(axis.snapped(np.linspace(*axis.limits, 400)))


def name_curves(ax: Axes, model: Any) -> Key:
    """`name_classes`, at the top of each class's curve."""
    classes = model.classes_
    peaks = np.full((len(classes), 2), np.nan)
    for k, points in enumerate(c.get_xydata() for c in ax.lines if c.get_gid() == "curve"):
        peaks[k % len(classes)] = max(np.asarray(points), key=lambda point: point[1])
    if len(classes) > MANY_CLASSES:
        ax.set_ylim(top=1.12 * ax.get_ylim()[1])
    return name_classes(ax, model, peaks, lines=True)


def draw_cuts(ax: Axes, rule: Rule, axis: Axis) -> Key:
    """A line wherever the best class changes, found by bisection."""
    if axis.levels is not None:
        return []

    def best(x: Array) -> Array:
        return rule.log_proba(axis.snapped(x)[:, None]).argmax(axis=1)

    x = positions_on(axis)
    x = x[np.isfinite(rule.log_joint(x[:, None])).any(axis=1)]  # where some class can occur
    changes = np.flatnonzero(np.diff(best(x)))
    if not len(changes):
        return []
    cuts = crossings(best, x, changes)
    look = _CUT | {"linewidth": 1.1 if len(cuts) <= 4 else 0.6}
    for cut in cuts:
        ax.axvline(cut, gid="boundary", **look)
    # As many decimals as the axis can show.
    decimals = max(0, 2 - int(np.floor(np.log10(np.ptp(axis.limits) / 5))))
    where = " at " + ", ".join(f"{cut:z.{decimals}f}" for cut in cuts) if len(cuts) <= 2 else ""
    return [(line(**look), f"boundary{where}".replace("-", "−"))]


def draw_rug(ax: Axes, observed: Observed, axis: Axis) -> None:
    """The rows as ticks in a strip under the curves, a line for each class."""
    if observed.X is None or axis.is_discrete:
        return
    codes = np.zeros(len(axis.values), int) if observed.codes is None else observed.codes
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    step = (high - low) * min(0.035, 0.22 / (codes.max() + 1))
    for k in np.unique(codes):
        x = axis.values[codes == k]
        top = low - (k + 0.4) * step
        shade = INK if observed.codes is None else colour(k)
        ax.vlines(x, top - 0.85 * step, top, color=shade, linewidth=0.8, alpha=0.8, gid="rows")
    ax.set(yticks=ticks, ylim=(low - (codes.max() + 1.7) * step, high))


def _views(
    model: Any, X: Table, y: Any, features: Features, most: int, prob: float | None
) -> list[Marginal]:
    require_generative(model)
    check_prob(prob, optional=True)
    observed = Observed.of(model, X, y)
    names = observed.choose(features, most, observed.model.terms)
    if most == 1 < len(names):
        raise ValueError("This plot shows one feature. For several, use plot_feature_densities.")
    return [holding_ellipses(along(observed, name), 0.99) for name in names]


def _draw_densities(
    ax: Axes, view: Marginal, prob: float | None, weighted: bool, width: int = 40
) -> Key:
    (axis,), model, K = view.axes, view.model, view.model.n_classes
    x = positions_on(axis)
    weights = model.class_prior_ if weighted else np.ones(K)
    if view.observed.codes is not None:  # so that no spike falls between two positions
        middles = pd.Series(axis.values).groupby(view.observed.codes).median().dropna()
        x = np.union1d(x, axis.snapped(middles.to_numpy()))
    heights = weights[:, None] * np.exp(view.rule.log_density(x[:, None])).T
    bounds = None
    key = []
    if prob is not None and model.fit_.posterior and K <= MANY_CLASSES:
        draws = np.exp(log_density_draws(model, view.columns, x[:, None], 1000))
        bounds = weights[:, None] * np.quantile(draws, interval_levels(prob), axis=2)
        key = [(band(), f"{percent(prob)} interval")]
    for k, height in enumerate(heights):
        if axis.is_discrete and len(x) <= _MOST_BARS:
            centres = x + 0.8 * ((k + 0.5) / K - 0.5)
            ax.bar(centres, height, 0.8 / K, color=colour(k), gid="bar")
            if bounds is not None:
                ax.vlines(centres, *bounds[:, k], color=INK, alpha=0.6, linewidth=1, gid="band")
            continue
        ax.plot(x, height, gid="curve", **curve(k))
        if bounds is not None:
            shade = 0.22 if K <= 5 else 0.1
            ax.fill_between(x, *bounds[:, k], color=colour(k), alpha=shade, lw=0, gid="band")
    ax.set_ylim(0, _ceiling(heights if bounds is None else bounds[1], axis))
    ax.set_ylabel("p(y) × " * weighted + ("probability" if axis.is_discrete else "density"))
    draw_rug(ax, view.observed, axis)
    axis.label(ax, "x", width)
    return key


def _ceiling(heights: Array, axis: Axis) -> float:
    """Above every curve, unless the spike of a nearly constant class would flatten the rest."""
    peaks = heights.max(axis=1)
    limit = np.inf if axis.is_discrete else 25 / np.ptp(axis.limits) + 4 * peaks.min()
    return 1.05 * min(peaks.max(), limit) or 1.0
