"""What thresholds on a probability would find, and be worth."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import auc, roc_curve

from genclass.comparing.comparison import Comparison
from genclass.core.rows import Array
from genclass.findings.operating_points import event_classes, rates
from genclass.plots.predictions import named, scored_rows
from genclass.plots.sheet import Sheet
from genclass.plots.style import (
    GREY,
    INK,
    Key,
    band,
    colour,
    diagonal,
    dot,
    line,
    percent,
    plain,
    styled,
)
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

_MOST_CURVES = 10


@styled()
def plot_roc(
    source: Any,
    X: Table = None,
    y: Any = None,
    *,
    model: str | None = None,
    label: Any = None,
    thresholds: Any = (0.05, 0.1, 0.2, 0.5),
    prob: float = 0.9,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """Sensitivity against false alarms over all thresholds, a few of them marked with intervals.

    Parameters
    ----------
    source, X, y, model
        As in `plot_reliability`.
    label : optional
        The class to detect, or a list for their union. By default the rarer of two; of more, each
        in turn, without marks.
    thresholds, prob
        The thresholds to mark, and the probability of their intervals, as in `operating_points`.
    class_prior : sequence, dict or "uniform", optional
        p(y), for a population with other class shares.

    Examples
    --------
    >>> import genclass as gc
    >>> comparison = gc.compare(gc.datasets.iris(), models=["lda"], formula="Species ~ .")
    >>> gc.plot_roc(comparison, label="virginica").get_ylabel()
    'sensitivity: share of virginica found'
    """
    title, classes, proba, codes = scored_rows(source, X, y, model, class_prior)
    is_one = label is not None or not 2 < len(classes) <= _MOST_CURVES
    each = np.eye(len(classes), dtype=bool)[np.unique(codes)]
    events = [event_classes(label, classes, codes)] if is_one else each
    if not 0 < np.mean(happened := events[0][codes]) < 1:
        raise ValueError("A ROC curve needs rows both of the class to detect and of others.")
    marks = rates(proba[:, events[0]].sum(axis=1), happened, thresholds, _groups(source), prob)

    sheet = Sheet.one(ax, (3.9, 3.6))
    ax = sheet.ax
    key: Key = []
    for event in events:
        alarms, found, _ = roc_curve(event[codes], proba[:, event].sum(axis=1))
        (drawn,) = ax.plot(
            alarms, found, color=colour(0 if is_one else int(event.argmax())), gid="curve"
        )
        key.append((drawn, f"{plain(named(classes[event]), 24)}: AUC {auc(alarms, found):.3f}"))
    key.append((diagonal(ax), "guessing"))
    if is_one and len(marks):
        _mark_thresholds(ax, marks)
        key.append((dot(marker="o", color=INK, markersize=4), "at a threshold"))
        key.append((line(color=INK, linewidth=1), f"{percent(prob)} intervals"))
    what = named(classes[events[0]]) if is_one else "the class"
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), title=title)
    ax.set_xlabel("1 − specificity: share of the others flagged")
    ax.set_ylabel(plain(f"sensitivity: share of {what} found", 44))
    return sheet.finish(key)


def _mark_thresholds(ax: Axes, marks: pd.DataFrame) -> None:
    x = 1 - marks["specificity"]
    y = marks["sensitivity"]
    left = 1 - marks["specificity_upper"]
    right = 1 - marks["specificity_lower"]
    look: dict[str, Any] = {"color": INK, "linewidth": 1, "gid": "interval", "zorder": 3}
    ax.vlines(x, marks["sensitivity_lower"], marks["sensitivity_upper"], **look)
    ax.hlines(y, left, right, **look)
    ax.plot(x, y, "o", color=INK, markersize=4, gid="thresholds", zorder=4)
    height = np.inf
    for threshold, point, edge in sorted(
        zip(marks.index, zip(x, y, strict=True), right, strict=True)
    ):
        height = min(point[1] - 0.04, height - 0.055)  # each under the last, where they crowd
        leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "relpos": (0, 0.5)}
        place = edge + 0.06, max(height, 0.02)
        ax.annotate(f"{threshold:g}", point, place, va="center", fontsize=9, arrowprops=leader)


@styled()
def plot_decision_curve(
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
    """The net benefit of acting on the probabilities, against acting on every row or on none.

    The model is of use at the thresholds where its curve lies above both. The arguments are those
    of `plot_roc`.

    Examples
    --------
    >>> import genclass as gc
    >>> comparison = gc.compare(gc.datasets.iris(), models=["lda"], formula="Species ~ .")
    >>> gc.plot_decision_curve(comparison, label="virginica").get_ylabel()
    'net benefit per row'
    """
    title, classes, proba, codes = scored_rows(source, X, y, model, class_prior)
    event = event_classes(label, classes, codes)
    cuts, share = np.linspace(0.01, 0.95, 48), event[codes].mean()
    found = rates(proba[:, event].sum(axis=1), event[codes], cuts, _groups(source), prob)

    sheet = Sheet.one(ax, (3.9, 3.6))
    ax = sheet.ax
    limits = found["net_benefit_lower"], found["net_benefit_upper"]
    ax.fill_between(cuts, *limits, color=GREY, alpha=0.2, linewidth=0, gid="band")
    (own,) = ax.plot(cuts, found["net_benefit"], color=colour(0), gid="curve")
    (every,) = ax.plot(cuts, (share - cuts) / (1 - cuts), "--", color=INK, linewidth=1)
    none = ax.axhline(0, color=INK, linewidth=1)
    top = 1.15 * max(share, 0.01)
    ax.set(xlim=(0, 1), ylim=(-0.2 * top, top), title=title, ylabel="net benefit per row")
    ax.set_xlabel(plain(f"threshold on the probability of {named(classes[event])}", 44))
    key: Key = [(own, "the model"), (band(), f"{percent(prob)} interval")]
    return sheet.finish([*key, (every, "flag every row"), (none, "flag none")])


def _groups(source: Any) -> Array | None:
    return source.groups if isinstance(source, Comparison) else None
