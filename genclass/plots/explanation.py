"""Why a row got its class."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genclass.core.errors import check_count
from genclass.findings.casework import explain, leading_classes
from genclass.plots.sheet import Sheet
from genclass.plots.style import INK, colour, plain, styled
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, as_table, column_names


@styled()
def plot_explanation(
    model: Any,
    X: Table,
    *,
    max_features: int = 10,
    class_prior: ClassPrior = None,
    ax: Axes | None = None,
) -> Axes:
    """The features that speak most for and against one row's class, as `explain` measures them.

    Parameters
    ----------
    model : a fitted classifier of this package
    X : array or frame with one row
    max_features : int
        How many bars to draw at most.
    class_prior : sequence, dict or "uniform", optional
        As in `assign`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> print(gc.plot_explanation(model, iris.loc[[70]]).get_title())
    Row 70: virginica (0.75) rather than versicolor (0.25)
    """
    X = as_table(X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X)
    if len(X) != 1:
        raise ValueError(f"X has {len(X):,} rows. Give the one to explain, as in X.iloc[[0]].")
    check_count("max_features", max_features)
    lost = explain(model, X, class_prior=class_prior).iloc[0]
    (log_proba,) = np.asarray(model.predict_log_proba(X, class_prior=class_prior))
    (first,), (second,) = leading_classes(log_proba[None])
    cells = pd.Series(np.asarray(X, dtype=object)[0], _names(model, X)).dropna()
    measured = lost[lost.index.isin(cells.index) & (lost != 0)]
    shown = measured.iloc[np.argsort(-measured.abs().to_numpy(), kind="stable")[:max_features]]

    sheet = Sheet.one(ax, (4.4, 0.3 * max(len(shown), 3)))
    ax = sheet.ax
    places = np.arange(len(shown))
    # A level that rules a class out has infinite odds: its bar is the longest.
    reach = 1.2 * (shown.abs()[np.isfinite(shown)].to_numpy().max(initial=0) or 1)
    colours = [colour(0 if value > 0 else 1) for value in shown]
    bars = ax.barh(places, shown.clip(-reach, reach), 0.65, color=colours)
    ax.bar_label(bars, [f"{v:+.{1 + (reach < 3)}f}".replace("-", "−") for v in shown], padding=3)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_yticks(places, [plain(f"{name} = {_shown(cells[name])}") for name in shown.index])
    ax.set(xlim=(-1.4 * reach, 1.4 * reach), ylim=(max(len(shown), 1) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    predicted, runner_up = (plain(model.classes_[k], 60) for k in (first, second))
    ax.set_xlabel(f"← for {runner_up}      for {predicted} →\nlog odds that the feature adds")
    p, q = (_probability(np.exp(log_proba[k])) for k in (first, second))
    title = f"Row {plain(lost.name)}: {predicted} ({p}) rather than {runner_up} ({q})"
    rest = f"\nthe {len(shown)} weightiest of {len(measured):,} features"
    ax.set_title(title + rest * (len(shown) < len(measured)))
    sheet.finish([])
    return ax


def _names(model: Any, X: Table) -> Any:
    """Of the columns of X. An array's are those of the training table."""
    is_named = isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex)
    if not hasattr(model, "feature_names_in_"):
        return column_names(np.asarray(X))
    return column_names(X) if is_named else model.feature_names_in_


def _shown(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _probability(p: float) -> str:
    return "> 0.99" if p > 0.995 else "< 0.01" if p < 0.005 else f"{p:.2f}"
