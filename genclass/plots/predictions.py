"""Probabilities against labels: row by row, as a reliability diagram, and as a confusion matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import stats
from scipy.special import entr
from sklearn.metrics import confusion_matrix

from genclass.comparing.comparison import Comparison
from genclass.comparing.scores import BINS, confidence_bins
from genclass.core.arithmetic import interval_levels
from genclass.core.checks import check_count, check_prob
from genclass.core.errors import type_name
from genclass.core.rows import Array, positions_in, subset
from genclass.plots.observed import in_population, label_codes, require_classifier
from genclass.plots.sheet import Sheet
from genclass.plots.style import (
    FAINT,
    GREY,
    INK,
    Key,
    class_key,
    colour,
    diagonal,
    dot,
    line,
    marker,
    name_rows,
    percent,
    plain,
    styled,
)
from genclass.tables.labels import ClassPrior, positions, union
from genclass.tables.schema import Table, as_any_table, row_names, take

_CLASSES_A_ROW = 3
_MOST_COUNTED = 30  # classes whose cells still hold a number


@styled()
def plot_probabilities(
    model: Any,
    X: Table,
    y: Any = None,
    *,
    most: int = 12,
    prob: float = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's leading class probabilities, with intervals if the model is Bayesian.

    Parameters
    ----------
    model : fitted classifier
    X, y
        The rows, and optionally their labels, which get a ring.
    most : int
        Of more rows than this, show those whose probabilities have the highest entropy.
    prob : float
        The probability of the intervals.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.BayesianLDA(formula="Species ~ .").fit(iris)
    >>> gc.plot_probabilities(model, iris).get_title()
    'BayesianLDA: the 12 least certain of 150 rows'
    """
    model = in_population(model, class_prior)
    require_classifier(model)
    check_prob(prob)
    check_count("most", most)
    X = as_any_table(X)
    codes, proba, rows = label_codes(model, X, y), model.predict_proba(X), positions_in(X)
    title = type_name(model)
    if len(X) > most:
        rows = np.argsort(-entr(proba).sum(axis=1), kind="stable")[:most]
        title += f": the {most} least certain of {len(X):,} rows"
    bounds = None
    if hasattr(model, "predict_uncertainty"):
        bounds = (
            model.predict_uncertainty(take(X, rows), prob)[["lower", "upper"]].to_dataarray().values
        )
    shown = [_leading(proba[row], subset(codes, row)) for row in rows]
    depth = max(map(len, shown))
    sheet = Sheet.one(ax, (4.8, 0.3 + len(rows) * (0.11 + 0.11 * depth)))
    ax = sheet.ax
    ring: dict[str, Any] = {
        "marker": "o",
        "markersize": 10.5,
        "mfc": "none",
        "mec": INK,
        "mew": 0.9,
    }
    for i, (row, classes) in enumerate(zip(rows, shown, strict=True)):
        if i % 2 == 0:
            ax.axhspan(i - 0.5, i + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
        heights = i + (positions_in(classes) - (len(classes) - 1) / 2) / (depth + 0.7)
        for k, height in zip(classes, heights, strict=True):
            if bounds is not None:
                ax.plot(bounds[:, i, k], [height] * 2, color=colour(k), gid="interval")
            look: dict[str, Any] = {"color": colour(k), "marker": marker(k), "markersize": 5.5}
            ax.plot(proba[row, k], height, gid="probability", **look)
            if codes is not None and k == codes[row]:
                ax.plot(proba[row, k], height, gid="observed", **ring)
    names = np.asarray(row_names(X, len(X)), dtype=object)[rows]
    name_rows(ax, names)
    ax.set(xlim=(-0.03, 1.03), title=title, xlabel="class probability", ylabel="row")
    key = class_key(model, np.concatenate(shown))
    key += [(line(color=GREY), f"{percent(prob)} interval")] * (bounds is not None)
    return sheet.finish(key + [(dot(**ring), "true class")] * (codes is not None))


@styled()
def plot_reliability(
    source: Any,
    X: Table = None,
    y: Any = None,
    *,
    model: str | None = None,
    label: Any = None,
    prob: float = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """How often the predicted class is right, against the probability that it was given.

    The bins are those of the calibration score. A bin's band is where its point would fall, with
    probability `prob`, if the probabilities were exactly right and the rows independent.

    Parameters
    ----------
    source : Comparison or fitted classifier
        A comparison brings its held-out probabilities. A classifier needs test rows X and y.
    model : str, optional
        Which model of a comparison; by default the best.
    label : optional
        Show the probability of this class, or of a list's union, in place of the predicted one's.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> comparison = gc.compare(gc.datasets.iris(), models=["lda"], formula="Species ~ .")
    >>> gc.plot_reliability(comparison).get_title()
    'lda, held-out rows'
    """
    check_prob(prob)
    title, classes, proba, codes = scored_rows(source, X, y, model, class_prior)
    what, stated, happened = "the predicted class", proba.max(axis=1), codes == proba.argmax(axis=1)
    if label is not None:
        event = union(label, classes)
        what, stated, happened = named(classes[event]), proba[:, event].sum(axis=1), event[codes]
    bins, members, count = np.unique(
        confidence_bins(stated), return_inverse=True, return_counts=True
    )
    mean = np.bincount(members, stated) / count
    share = np.bincount(members, happened) / count
    low, high = stats.binom.ppf(np.c_[interval_levels(prob)], count, mean.clip(0, 1)) / count

    sheet = Sheet.one(ax, (3.9, 3.6))
    bands: dict[str, Any] = {"facecolor": FAINT, "edgecolor": FAINT, "linewidth": 1}
    sheet.ax.bar(centres := (bins + 0.5) / BINS, high - low, 0.92 / BINS, low, gid="band", **bands)
    points = sheet.ax.plot(mean, share, color=colour(0), marker="o", gid="curve")[0]
    size = 8 if ax is None else min(8, 2.8 * ax.bbox.width / ax.figure.dpi)  # three digits a bin
    for centre, rows in zip(centres, count, strict=True):
        text = str(rows) if rows < 10_000 else f"{rows / 1000:.0f}k"
        sheet.ax.text(centre, 1.05, text, ha="center", color=GREY, fontsize=size)
    sheet.ax.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.11), yticks=np.linspace(0, 1, 6), title=title)
    sheet.ax.set(
        xlabel=plain(f"probability given to {what}", 44), ylabel="share of rows in that class"
    )
    key: Key = [(points, "observed"), (diagonal(sheet.ax), "perfect calibration")]
    key += [(Patch(**bands), f"its {percent(prob)} range")]
    return sheet.finish(
        [*key, (dot(marker="$12$", markersize=9, color=GREY, mew=0), "rows in the bin")]
    )


@styled()
def plot_confusion(
    source: Any,
    X: Table = None,
    y: Any = None,
    *,
    model: str | None = None,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """Counts of true against predicted classes, shaded by their share of the true class.

    The arguments are those of `plot_reliability`.

    Examples
    --------
    >>> import genclass as gc
    >>> comparison = gc.compare(gc.datasets.iris(), models=["lda"], formula="Species ~ .")
    >>> [text.get_text() for text in gc.plot_confusion(comparison).texts]
    ['50', '48', '2', '1', '49']
    """
    title, classes, proba, codes = scored_rows(source, X, y, model, class_prior)
    K = len(classes)
    levels = (
        source.study.level_order
        if isinstance(source, Comparison)
        else getattr(source, "level_order_", None)
    )
    order = positions(levels or classes, classes)
    classes = classes[order]
    counts = confusion_matrix(codes, proba.argmax(axis=1), labels=order)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    names = [plain(label, 34) for label in classes]
    lines = max(name.count("\n") for name in names) + 1
    cell = max(0.1 + 0.09 * len(f"{counts.max():,}"), 0.2 * lines + 0.08)
    side = max(2.8, K * cell) if K <= _MOST_COUNTED else 7
    sheet = Sheet.one(ax, (side, side))
    ax = sheet.ax
    # The root lets a few mistakes show beside many hits.
    look: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": 1.15, "interpolation": "none"}
    ax.imshow(np.ma.masked_equal(np.sqrt(shares), 0), origin="upper", **look)
    for i, j in np.argwhere(counts * (K <= _MOST_COUNTED)):
        ink = "white" if shares[i, j] > 0.5 else INK
        ax.text(j, i, f"{counts[i, j]:,}", ha="center", va="center", color=ink, fontsize=9.5)
    step = 1 if K <= _MOST_COUNTED else -(-K * lines // 40)
    ax.set_xticks(range(0, K, step), names[::step])
    ax.set_yticks(range(0, K, step), names[::step])
    if 0.085 * (max(map(len, names)) + 0.7) > step * side / K:
        ax.tick_params("x", labelrotation=90)
    ax.spines[:].set(visible=True, color=FAINT)
    ax.tick_params(length=0)
    wrong = f"{counts.sum() - counts.trace():,} of {counts.sum():,} wrong"
    return sheet.finish(
        [], xlabel="predicted class", ylabel="true class", title=f"{title}\n{wrong}"
    )


def _leading(proba: Array, observed: int | None) -> Array:
    """The two most probable classes, the next if it has a chance, and the true one."""
    best = np.argsort(-proba, kind="stable")[:_CLASSES_A_ROW]
    best = best[(positions_in(best) < 2) | (proba[best] > 0.02)]
    return np.union1d(best, best if observed is None else [observed])


def named(labels: Array) -> str:
    """A class, or a union of them."""
    return " or ".join(map(str, labels))


def scored_rows(
    source: Any, X: Table, y: Any, name: str | None, class_prior: ClassPrior
) -> tuple[str, Array, Array, Array]:
    """A title, the classes, the probabilities (n, K), and the true classes' codes."""
    source = in_population(source, class_prior)
    if isinstance(source, Comparison):
        if X is not None or y is not None:
            raise ValueError("A comparison brings its own rows. Choose a model with model='name'.")
        points = source.points(name)
        classes = source.study.classes
        name = points["model"].item()
        title = plain(f"{name}, {'new' if source.is_validation else 'held-out'} rows", 34)
        return (
            title,
            classes,
            points["probability"].to_numpy(),
            positions(source.observed, classes),
        )
    require_classifier(source)
    if name is not None:
        raise ValueError("model= chooses from a comparison. Leave it out for a classifier.")
    if X is None or (found := label_codes(source, as_any_table(X), y)) is None:
        raise ValueError("Give labelled test rows X and y, or a comparison in place of the model.")
    return type_name(source), source.classes_, source.predict_proba(X), found
