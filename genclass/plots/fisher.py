"""Fisher's discriminants: biplots, and the classes along one discriminant."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.core.checks import check_choice, check_count, check_prob, check_type
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError, type_name
from genclass.core.matrices import Dense, Diagonal
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array
from genclass.core.rule import Rule
from genclass.core.values import frozen
from genclass.plots.axis import Axis
from genclass.plots.densities import draw_cuts, draw_rug, name_curves, positions_on
from genclass.plots.grid import BOUNDARY, Grid
from genclass.plots.held_out import are_training_rows, held_out_scores, is_flattered
from genclass.plots.names import draw_arrows, draw_new, name_classes
from genclass.plots.observed import Features, Observed, label_codes, plot_of_model
from genclass.plots.regions import draw_classes, draw_rows, holding_ellipses, with_new
from genclass.plots.sheet import Sheet
from genclass.plots.style import FAINT, INK, MANY_CLASSES, Key, colour, curve, draw_curves, line
from genclass.plots.view import Marginal
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, as_table

_MOST_ARROWS = 6


@plot_of_model
def plot_biplot(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    new: Table = None,
    space: str = "discriminant",
    features: Features = None,
    prob: float | None = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """The rows, with arrows that tie the features to Fisher's first two discriminants.

    With many features for its rows, LDA separates even noise. The training rows are then shown by
    their held-out scores, and the centroids, ellipses and regions are those of these scores.

    Parameters
    ----------
    model : fitted LDA or BayesianLDA
        The Bayesian form is drawn at its posterior means.
    X, y : optional
        The rows to show.
    new : optional
        More rows, to mark on top with their names. Missing features are integrated out.
    space : "discriminant" or "predictor"
        In discriminant space every class is a unit circle, and a feature's arrow is proportional
        to its correlations with LD1 and LD2 within the classes. In predictor space the axes are two
        features, and a discriminant's arrow is the direction in which it alone grows.
    features : names or positions, optional
        Those that get arrows (by default the six longest), or the two on the axes.
    prob : float or None
        The share of a class that its ellipse holds. More than ten classes get no ellipses.
    class_prior : sequence, dict or "uniform", optional
        p(y) for the regions, in a population with other class shares. The axes stay.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_biplot(gc.LDA(formula="Species ~ .").fit(iris), iris).get_xlabel()
    'LD1 (99.1% of the separation)'
    """
    check_choice("space", space, "discriminant", "predictor")
    check_prob(prob, optional=True)
    count = _count_discriminants(model)
    if space == "predictor":
        return _in_predictor_space(Observed.of(model, X, y), new, features, prob, ax)
    if count < 2:
        raise ValueError(
            "This model has one discriminant, so its space is a line. Use plot_fisher_densities, "
            "or space='predictor'."
        )
    scores = _Scores.of(model, X, y, new, [0, 1])
    fisher = replace(scores.fisher, class_prior=model._checked_prior(class_prior))
    return _in_discriminant_space(replace(scores, fisher=fisher), features, prob, ax)


@plot_of_model
def plot_fisher_densities(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    new: Table = None,
    component: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """The classes along discriminant number `component`: unit normals, over the rows' histograms.

    The other arguments, and the held-out scores on wide data, are as in `plot_biplot`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> gc.plot_fisher_densities(model, iris, component=2).get_xlabel()
    'LD2 (0.9% of the separation)'
    """
    scores = _along(model, X, y, new, component)
    observed, rule, (axis,) = scores.observed, scores.rule, scores.axes
    sheet = Sheet.one(ax, (5.2, 2.8), model.n_classes)
    x = positions_on(axis)
    edges = np.linspace(*axis.limits, int(np.clip(2 * np.ptp(axis.limits), 12, 80)))
    has_bars = observed.X is not None and observed.codes is not None and model.n_classes <= 5
    for k, density in enumerate(np.exp(rule.log_density(x[:, None])).T):
        sheet.ax.plot(x, density, gid="curve", **curve(k))
        if has_bars and len(own := axis.values[observed.codes == k]):
            heights = np.histogram(own, edges, density=True)[0]
            sheet.ax.stairs(heights, edges, fill=True, color=colour(k), alpha=0.25, gid="rows")
    sheet.ax.set_ylim(bottom=0)
    if not has_bars:
        draw_rug(sheet.ax, observed, axis)
    return _finish(sheet, scores, "density", [])


@plot_of_model
def plot_fisher_probabilities(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    new: Table = None,
    component: int = 1,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """p(k | z) for the score z on discriminant number `component`, and where the decision changes.

    The other arguments, and the held-out scores on wide data, are as in `plot_biplot`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.plot_fisher_probabilities(gc.LDA(formula="Species ~ .").fit(iris), iris).get_ylabel()
    'class probability'
    """
    scores = _along(model, X, y, new, component)
    observed, (axis,) = scores.observed, scores.axes
    rule = replace(scores.rule, class_prior=model._checked_prior(class_prior))
    sheet = Sheet.one(ax, (5.2, 2.8), model.n_classes)
    x = positions_on(axis)
    draw_curves(sheet.ax, x, rule.proba(x[:, None]))
    sheet.ax.set_ylim(-0.01, 1.03)
    draw_rug(sheet.ax, observed, axis)
    return _finish(sheet, scores, "class probability", draw_cuts(sheet.ax, rule, axis))


@frozen
class _Scores:
    """The rows and the classes on some discriminants."""

    observed: Observed
    fisher: Fisher
    axes: tuple[Axis, ...]
    normal: Normal
    new: tuple[Array, Array] | None  # the scores and names of the rows to mark
    is_held_out: bool

    @classmethod
    def of(cls, model: Any, X: Table, y: Any, new: Table, components: list[int]) -> "_Scores":
        observed = Observed.of(model, X, y)
        fisher = model._fisher()

        def scores(rows: Observed) -> Array:
            values = rows.values[model.terms].to_numpy()
            if (warp := model.fit_.warp) is not None:
                values = warp.select(model.columns_.kept).forward(values)
            return fisher.scores(values)[:, components]

        means = fisher.scores(fisher.normal.means)[:, components]
        points = scores(observed)
        normal = Normal(means, (Diagonal(np.ones(len(components))),))
        held_out = None
        if is_flattered(model):
            observed, held_out = _without_flattery(observed, X, y)
        if held_out is not None:
            points = held_out[observed.shown][:, components]
            means = observed.centres(points)
            covariance = np.cov((points - means[observed.codes]).T, ddof=len(means))
            normal = Normal(means, (Dense(np.atleast_2d(covariance)),))
        reach = (1 if len(means) > MANY_CLASSES else 3) * np.sqrt(normal.matrices[0].diagonal)
        spots = np.vstack([points - 0.4, points + 0.4, means - reach, means + reach])
        marked = None
        if new is not None:
            rows = Observed.of(model, new, None)
            marked = scores(rows), rows.names
            spots = np.vstack([spots, marked[0] - 0.5, marked[0] + 0.5])
        axes = tuple(
            Axis(f"LD{j + 1} ({fisher.proportion_of_trace[j]:.1%} of the separation)", x, (a, b))
            for j, x, a, b in zip(components, points.T, spots.min(0), spots.max(0), strict=True)
        )
        return cls(observed, fisher, axes, normal, marked, held_out is not None)

    @property
    def rule(self) -> Rule:
        return Rule(self.normal, self.fisher.class_prior)

    def title(self, space: str = "") -> str:
        model = self.observed.model
        if self.is_held_out:
            return f"{type_name(model)}{space}\neach row from a fit without it"
        return _title(model, space)


def _without_flattery(observed: Observed, X: Table, y: Any) -> tuple[Observed, Array | None]:
    """Held-out scores of the training rows. Failing that, a caution, and none of those rows."""
    model = observed.model
    caution = replace(observed, remark="With so many features, the\nfit overstates the separation")
    if X is None or not are_training_rows(model, X := as_table(X)):
        return caution, None
    if (codes := label_codes(model, X, y)) is not None:
        with suppress(NotEstimableError):
            return observed, held_out_scores(model, X, codes)
    return replace(caution, X=None), None


def _count_discriminants(model: Any) -> int:
    check_type(
        model,
        FisherDiscriminants,
        "This model has no Fisher discriminants. Give LDA or BayesianLDA",
    )
    return len(model.explained_variance_ratio_)


def _along(model: Any, X: Table, y: Any, new: Table, component: int) -> _Scores:
    check_count("component", component, most=_count_discriminants(model))
    return _Scores.of(model, X, y, new, [component - 1])


def _finish(sheet: Sheet, scores: _Scores, height: str, key: Key) -> Axes:
    ax = sheet.ax
    observed = scores.observed
    if scores.new is not None:
        key += draw_new(ax, np.pad(scores.new[0], ((0, 0), (0, 1))), scores.new[1])
    scores.axes[0].label(ax, "x")
    return sheet.finish(
        name_curves(ax, observed.model) + key, observed.note, ylabel=height, title=scores.title()
    )


def _title(model: Any, space: str) -> str:
    return type_name(model) + space + "\nat the posterior means" * model.has_intervals


def _in_discriminant_space(
    scores: _Scores, features: Features, prob: float | None, ax: Axes | None
) -> Axes:
    observed, fisher, (x, y) = scores.observed, scores.fisher, scores.axes
    names, K = observed.model.terms, len(scores.normal.means)
    correlations = fisher.loadings[:, :2] / np.sqrt(fisher.normal.matrices[0].diagonal)[:, None]
    shown = np.argsort(-np.hypot(*correlations.T))[:_MOST_ARROWS]
    if features is not None:
        shown = _positions(observed, observed.choose(features, len(names), names))
    # Circles stay round, so the shorter axis grows until the panel has a usable shape.
    x, y = _at_least(x, np.ptp(y.limits)), _at_least(y, 0.55 * np.ptp(x.limits))
    sheet = Sheet.one(ax, (5.4, 5.4 * np.ptp(y.limits) / np.ptp(x.limits)), K)
    ax = sheet.ax
    grid = Grid.over((x, y))
    log_proba = scores.rule.log_proba(grid.points)
    if K <= MANY_CLASSES:
        grid.tint(ax, log_proba)
    grid.boundary(ax, log_proba, linewidth=0.7)
    observed.scatter(ax, np.c_[x.values, y.values])
    key: Key = [(line(**BOUNDARY | {"linewidth": 0.7}), "boundary in this plane")]
    key += draw_classes(ax, scores.normal, prob)
    key += [] if scores.new is None else draw_new(ax, *scores.new)
    tips = _fitted_into((x, y), np.zeros(2), correlations[shown], 0.75)
    draw_arrows(ax, np.zeros(2), tips, [names[j] for j in shown])
    x.label(ax, "x")
    y.label(ax, "y")
    return sheet.finish(
        name_classes(ax, observed.model, scores.normal.means, always=True) + key,
        observed.note,
        aspect="equal",
        anchor="E",
        title=scores.title(" in discriminant space"),
    )


def _in_predictor_space(
    observed: Observed, new: Table, features: Features, prob: float | None, ax: Axes | None
) -> Axes:
    model = observed.model
    names = observed.choose(features, 2, observed.model.terms)
    if len(names) != 2:
        raise ValueError(f"Predictor space needs two features, but has {len(names)}.")
    if model.fit_.normal is None:
        raise ValueError("Among warped features the discriminants are curves. Leave out `space`.")
    columns = _positions(observed, names)
    fisher = model._fisher()
    axes = tuple(Axis.around(name, observed.values[name].to_numpy(), 0.1) for name in names)
    sheet = Sheet.one(ax, (5.0, 3.8), model.n_classes)
    view, marked = with_new(holding_ellipses(Marginal(observed, axes), prob), sheet.ax, new)
    ax = sheet.ax
    normal: Any = view.normal()
    key = draw_classes(ax, normal, prob)
    if not view.others:  # then the plane determines the scores
        grid = Grid.over(view.axes, 2)
        for scores in fisher.scores(view.embedded(grid.points)).T[:2]:
            look: dict[str, Any] = {"colors": FAINT, "linewidths": 0.8, "linestyles": "-"}
            ax.contour(grid.x, grid.y, grid.shaped(scores), 10, zorder=0, **look)
        key.append((line(color=FAINT, linewidth=1), "equal score"))
    draw_rows(ax, view)
    key.append((line(color=INK, linewidth=1.2, marker=">", markersize=4), "discriminant's axis"))
    centre = fisher.centre[columns]
    tips = _fitted_into(view.axes, centre, fisher.loadings[columns, :2].T, 0.6)
    draw_arrows(ax, centre, tips, ["LD1", "LD2"][: len(tips)])
    return sheet.finish(
        name_classes(ax, model, normal.means) + key + marked,
        observed.note,
        title=_title(model, " in predictor space"),
    )


def _positions(observed: Observed, names: list[str]) -> Array:
    if (places := pd.Index(observed.model.terms).get_indexer(names)).min() < 0:
        raise ValueError("The discriminants are on the formula's terms. Choose from features_.")
    return places


def _at_least(axis: Axis, length: float) -> Axis:
    room = max(length - np.ptp(axis.limits), 0) / 2
    return replace(axis, limits=(axis.limits[0] - room, axis.limits[1] + room))


def _fitted_into(axes: tuple[Axis, ...], start: Array, arrows: Array, share: float) -> Array:
    """The arrows' tips, under one factor that takes the first `share` of the way to the frame."""
    low, high = np.transpose([axis.limits for axis in axes]) - start
    return start + share * arrows / (np.abs(arrows / np.where(arrows > 0, high, low)).max() or 1)
