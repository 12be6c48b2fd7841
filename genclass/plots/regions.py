"""Decision regions, for one pair of features or for all."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from genclass.core.checks import check_prob
from genclass.core.elliptical import Normal
from genclass.core.errors import type_name
from genclass.core.rows import Array
from genclass.plots.grid import BOUNDARY, Grid
from genclass.plots.names import circle, draw_new, name_classes
from genclass.plots.observed import Features, Observed, in_population, plot_of_model
from genclass.plots.sheet import Sheet
from genclass.plots.style import (
    GREY,
    INK,
    MANY_CLASSES,
    Key,
    class_key,
    colour,
    dot,
    line,
    percent,
    plain,
)
from genclass.plots.view import View, plane, plane_features
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_MOST_PAIRED = 5


@plot_of_model
def plot_regions(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    new: Table = None,
    features: Features = None,
    prob: float | None = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """Which class wins where, on two features, with the others integrated out.

    The tint fades to white as the best class's lead over the next one vanishes.

    Parameters
    ----------
    model : fitted classifier
        Any with `predict_proba`. One from another library cannot integrate, so its other features
        are held at their medians or modes.
    X, y : optional
        The rows to show. A generative model can do without them.
    new : optional
        More rows, to mark on top with their names.
    features : pair of names or positions, optional
        By default the two that best separate the classes.
    prob : float or None
        The share of a normal or Student class that its ellipse holds. None draws no ellipses,
        and neither do more than ten classes.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_regions(gc.QDA(formula="Species ~ .").fit(iris), iris).get_xlabel()
    'Petal.Length'
    """
    model = in_population(model, class_prior)
    check_prob(prob, optional=True)
    view = plane(Observed.of(model, X, y), features)
    sheet = Sheet.one(ax, n_classes=len(model.classes_))
    view, marked = with_new(view, sheet.ax, new)
    return finish(sheet, view, draw_regions(sheet.ax, view, prob) + marked)


@plot_of_model
def plot_pairs(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    features: Features = None,
    prob: float | None = 0.9,
    class_prior: ClassPrior = None,
) -> Array:
    """`plot_regions` for every pair of features: by default, of the five that separate best.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_pairs(gc.LDA(formula="Species ~ .").fit(iris), iris).shape
    (3, 3)
    """
    model = in_population(model, class_prior)
    check_prob(prob, optional=True)
    observed = Observed.of(model, X, y)
    names = observed.choose(features, _MOST_PAIRED, plane_features(observed))
    first = plane(observed, names[:2])
    count = len(names) - 1
    side = max(2.0, 4.4 / count)
    sheet = Sheet.grid(count, count, (side, 0.9 * side))
    for (i, j), ax in np.ndenumerate(sheet.axes):
        if j > i:
            ax.set_visible(False)
            continue
        key = draw_regions(ax, plane(observed, [names[j], names[i + 1]]), prob, small=count > 1)
        ax.label_outer()
    sheet.figure.suptitle(title(first))
    sheet.finish(class_key(model) + key, observed.note)
    return sheet.axes


def draw_regions(ax: Axes, view: View, prob: float | None, small: bool = False) -> Key:
    view = holding_ellipses(view, prob).within(ax)
    grid = Grid.of(view, 140 if small else 240)
    grid.regions(ax, view.log_proba(grid.points), linewidth=0.9 if small else BOUNDARY["linewidth"])
    key: Key = [(line(**BOUNDARY), "boundary")]
    if (normal := view.normal()) is not None:
        key += draw_classes(ax, normal, prob, view.dof, small)
    elif view.observed.codes is not None and all(axis.levels is None for axis in view.axes):
        key += draw_centroids(ax, view.centres, small)
    draw_rows(ax, view, small)
    return key


def with_new[V: View](view: V, ax: Axes, new: Table) -> tuple[V, Key]:
    """Mark the new rows, and lengthen the view's axes to hold them."""
    if new is None:
        return view, []
    rows = Observed.of(view.model, new, None)
    points = rows.values.reindex(columns=[axis.name for axis in view.axes]).to_numpy()
    axes = tuple(axis.holding(x) for axis, x in zip(view.axes, points.T, strict=True))
    return replace(view, axes=axes), draw_new(ax, points, rows.names)


def finish(sheet: Sheet, view: View, key: Key) -> Axes:
    """The title, the classes' names and the legend of a single plane."""
    if len(view.centres) > MANY_CLASSES and "centroid" not in [text for _, text in key]:
        key = key + draw_centroids(sheet.ax, view.centres, small=True)  # for the names to point at
    return sheet.finish(
        name_classes(sheet.ax, view.model, view.centres) + key,
        view.observed.note,
        title=title(view),
    )


def draw_rows(ax: Axes, view: View, small: bool = False) -> None:
    view.observed.scatter(ax, view.points, 0.5 if small else 1)
    for axis, which in zip(view.axes, "xy", strict=True):
        axis.label(ax, which, 22 if small else 40)


def holding_ellipses[V: View](view: V, prob: float | None) -> V:
    """The view with its axes lengthened, by up to half, so that no ellipse is cut."""
    if prob is None or (normal := view.normal()) is None:
        return view
    sd = np.sqrt(normal.diagonals)
    reach = 1.1 * _radius(prob, view.dof) * sd
    needed = np.c_[(normal.means - reach).min(axis=0), (normal.means + reach).max(axis=0)]
    limits = np.array([axis.limits for axis in view.axes])
    widest = limits + np.diff(limits) * [-0.25, 0.25]
    limits = needed.clip(np.minimum(limits, widest), np.maximum(limits, widest))
    axes = (replace(a, limits=tuple(ends)) for a, ends in zip(view.axes, limits, strict=True))
    return replace(view, axes=tuple(axes))


def _radius(prob: float, dof: float | None) -> float:
    """The Mahalanobis distance that holds `prob` of a bivariate normal or t."""
    return np.sqrt(stats.chi2.ppf(prob, 2) if dof is None else 2 * stats.f.ppf(prob, 2, dof))


def draw_classes(
    ax: Axes, normal: Normal, prob: float | None, dof: float | None = None, small: bool = False
) -> Key:
    """Centroids, and the ellipses that hold `prob` of a normal class or of a t with `dof`."""
    key = draw_centroids(ax, normal.means, small)
    if prob is None or len(normal.means) > MANY_CLASSES:  # they would hide all else
        return key
    outline = _radius(prob, dof) * circle(120)
    for k, mean in enumerate(normal.means):
        x, y = (mean + normal.matrix(k).colour(outline)).T
        ax.plot(x, y, color=colour(k), linewidth=0.9 if small else 1.3, gid="ellipse")
    ring = dot(marker="o", markersize=11, markerfacecolor="none", color=GREY)
    return [*key, (ring, f"{percent(prob)} of the class")]


def draw_centroids(ax: Axes, means: Array, small: bool) -> Key:
    colours = [*map(colour, range(len(means)))]
    look: dict[str, Any] = {"edgecolors": INK, "linewidths": 1.3, "zorder": 4}
    ax.scatter(
        means[:, 0], means[:, 1], 30 if small else 64, color=colours, gid="centroids", **look
    )
    return [(dot(marker="o", color="white", mec=INK, mew=1.3, markersize=8), "centroid")]


def title(view: View) -> str:
    name = plain(type_name(view.model))
    joint = ",\n" if len(name + view.others) > 52 else ", "
    return joint.join(filter(None, [name, view.others]))
