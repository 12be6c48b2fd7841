"""Why a row got its class."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline

from genclass.core.checks import check_count
from genclass.core.log_space import log
from genclass.findings.casework import leading_classes
from genclass.findings.explanation import explain, input_names
from genclass.findings.wrappers import specimens, unwrapped
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, colour, name_rows, plain, styled
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, as_table, column_names, is_frame


@styled()
def plot_explanation(
    model: Any,
    X: Table,
    *,
    max_features: int = 10,
    class_prior: ClassPrior = None,
    groups: Any = None,
    by: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The features that speak most for and against one row's class, as `explain` measures them.

    The bars sum to the log likelihood ratio. That called "shared" is what the features say only
    together: it is large where they stand in for each other.

    Parameters
    ----------
    model : a fitted classifier of this package
    X : array or frame with one row, or with those of one specimen
    max_features : int
        How many get a bar of their own.
    class_prior, groups, by
        As in `assign`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> print(gc.plot_explanation(model, iris.loc[[70]]).get_title())
    Row 70: virginica (0.75) rather than versicolor (0.25)
    """
    if isinstance(model, Pipeline):
        model, X = unwrapped(model, X)
    X = X.toarray() if issparse(X) and X.shape[0] == 1 else X
    X = as_table(X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X, sparse=True)
    check_count("max_features", max_features)
    cases = specimens(model, X, groups, by)
    if len(log_proba := cases.log_proba(class_prior)) != 1:
        raise ValueError(
            f"X has {len(log_proba):,} rows. Give the one to explain, as in X.iloc[[0]]."
        )
    lost = explain(model, X, class_prior=class_prior, groups=groups, by=by).iloc[0]
    first, second = pair = leading_classes(log_proba)[:, 0]
    ratio = np.subtract(*(log_proba[0, pair] - log(cases.model._checked_prior(class_prior)[pair])))
    cells = measurements(model, X)
    measured = lost[lost.abs() > 1e-9].sort_values(key=abs, ascending=False, kind="stable")
    shown = measured[:max_features].rename(
        lambda name: f"{name} = {cells[name]}" if name in cells else name
    )
    sums = {f"{len(measured) - len(shown):,} more": measured[max_features:].sum()}
    sums["shared"] = ratio - measured.sum() if np.isfinite(ratio) else 0
    colours = [colour(0 if value > 0 else 1) for value in shown] + [GREY] * 2
    shown = pd.concat([shown, (rest := pd.Series(sums, dtype=float))[rest.abs() > 1e-9]])

    sheet = Sheet.one(ax, (4.4, 0.3 * max(len(shown), 3)))
    ax = sheet.ax
    # A level that rules a class out has infinite odds: its bar is the longest.
    reach = 1.2 * (shown.abs()[np.isfinite(shown)].to_numpy().max(initial=0) or 1)
    bars = ax.barh(range(len(shown)), shown.clip(-reach, reach), 0.65, color=colours)
    ax.bar_label(bars, [f"{v:+.{1 + (reach < 3)}f}".replace("-", "−") for v in shown], padding=3)
    ax.axvline(0, color=INK, linewidth=0.8)
    name_rows(ax, shown.index)
    ax.set_xlim(-1.4 * reach, 1.4 * reach)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    predicted, runner_up = (plain(model.classes_[k], 60) for k in (first, second))
    ax.set_xlabel(
        f"← for {runner_up}  |  for {predicted} →\nlog likelihood ratio, {ratio:+z.1f} in all"
    )
    p, q = map(rounded, np.exp(log_proba[0, pair]))
    case = "Row " * (by is None) + plain(lost.name)
    return sheet.finish([], title=f"{case}: {predicted} ({p}) rather than {runner_up} ({q})")


def measurements(model: Any, X: Table) -> dict[str, str]:
    """One case's values as text, without those that are missing. Replicates give their mean."""
    found = {}
    for name, column in zip(_names(model, X), np.asarray(X, dtype=object).T, strict=False):
        if len(values := pd.Series(column).dropna().infer_objects()):
            text = ", ".join(map(str, values.unique()))
            found[name] = f"{values.mean():.6g}" if values.dtype.kind in "iuf" else text
    return found


def _names(model: Any, X: Table) -> Any:
    """Of the columns of X. An array's are those of the training table."""
    is_named = is_frame(X) and not isinstance(X.columns, pd.RangeIndex)
    return (
        column_names(X) if is_named and hasattr(model, "feature_names_in_") else input_names(model)
    )


def rounded(p: float) -> str:
    return "> 0.99" if p > 0.995 else "< 0.01" if p < 0.005 else f"{p:.2f}"
