"""Class probabilities of rows from fits that did not see them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.models.model import for_scoring
from genclass.tables.labels import encode_labels, positions
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table

if TYPE_CHECKING:
    from arviz import ELPDData

FLOOR = 1e-15  # the least probability that a score counts, so that one row cannot decide it


@dataclass(frozen=True, eq=False)
class HeldOut:
    log_proba: Array  # (n, K)
    method: str  # how the rows were held out, in words
    model: Any = None  # fitted to all rows, if the method needed that
    pareto_k: Array | None = None
    in_sample: float = np.nan  # that model's log score of its own training labels


def good_k(n_draws: int) -> float:
    """ArviZ's limit on Pareto k, which is lower where the draws are few."""
    return float(min(1 - 1 / np.log10(max(n_draws, 2)), 0.7))


def elpd_data(
    values: Array, p: float = np.nan, pareto_k: Array | None = None, n_draws: int = 0
) -> "ELPDData":
    """Pointwise log scores in the form that ArviZ compares."""
    import xarray as xr
    from arviz_stats.utils import ELPDDataLOO

    smoothed: dict[str, Any] = {"good_k": None}
    if pareto_k is not None:
        smoothed = {"good_k": good_k(n_draws), "pareto_k": xr.DataArray(pareto_k, dims="row")}
    return ELPDDataLOO(
        elpd=float(values.sum()),
        se=float(np.sqrt(len(values) * values.var(ddof=1))),
        p=p,
        n_samples=n_draws,
        n_data_points=len(values),
        scale="log",
        warning=False,
        elpd_i=xr.DataArray(values, dims="row"),
        **smoothed,
    )


def fitted_copy(
    model: Any, X: Table, y: Array, groups: Array | None = None, unlabelled: Table = None
) -> Any:
    """Any classifier, fitted afresh. One that holds rows out for itself is told their groups."""
    extras = {} if unlabelled is None else {"unlabelled": unlabelled}
    if groups is not None and has_fit_parameter(model, "groups") and len(pd.unique(groups)) > 1:
        extras["groups"] = groups
    return clone(model).fit(X, y, **extras)


def refit_log_proba(
    model: Any,
    X: Table,
    y: Array,
    train: Array,
    test: Array,
    classes: Array,
    groups: Array | None = None,
    unlabelled: Table = None,
) -> Array:
    """Fit a copy of any classifier to the rows `train`, and predict the rows `test`."""
    groups = None if groups is None else groups[train]
    with unseen_levels("ignore"), for_scoring():
        fitted = fitted_copy(model, take(X, train), y[train], groups, unlabelled)
        return log_proba(fitted, take(X, test), classes)


def has_probabilities(model: Any) -> bool:
    return hasattr(model, "predict_proba")


def log_proba(model: Any, X: Table, classes: Array) -> Array:
    """A fitted classifier's log p(k | x) for each of `classes`, also those that it never saw.

    One without probabilities counts as certain of its prediction.
    """
    if not has_probabilities(model):
        found, codes = encode_labels(model.predict(X))
        return log(np.eye(len(classes))[positions(found, classes)[codes]])
    if hasattr(model, "predict_log_proba"):
        with np.errstate(divide="ignore"):
            known = model.predict_log_proba(X)
    else:
        known = log(model.predict_proba(X))
    result = np.full((len(known), len(classes)), -np.inf)
    result[:, positions(model.classes_, classes)] = known
    return result


def floored(log_proba: Array) -> Array:
    """Finite everywhere, and otherwise unchanged."""
    return np.where(np.isneginf(log_proba), np.log(FLOOR), log_proba)


def row_scores(log_proba: Array, codes: Array) -> Array:
    """Each row's log probability of its own class, but no less than that of the `FLOOR`."""
    return np.maximum(of_own_class(log_proba, codes), np.log(FLOOR))


def of_own_class(values: Array, codes: Array) -> Array:
    """values[i, codes[i]] for each row."""
    return values[np.arange(len(codes)), codes]


def take(X: Table, rows: Array) -> Table:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
