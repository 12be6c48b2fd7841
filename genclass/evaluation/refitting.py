"""Class probabilities of rows from fits that did not see them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from genclass.classifiers.classifier import Classifier, Seed
from genclass.core.log_space import log
from genclass.core.rows import Array, positions_in, subset
from genclass.core.seeds import seed_of
from genclass.core.values import frozen
from genclass.evaluation.specimens import Specimens
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import Folds
from genclass.tables.labelled import Labelled
from genclass.tables.labels import codes_of, encode_labels, positions
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table, is_frame, require_one_per_row, take

if TYPE_CHECKING:
    from arviz import ELPDData


@frozen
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

    smoothed: dict[str, Any] = {"good_k": None, "warning": False}
    if pareto_k is not None:
        smoothed = {
            "good_k": (limit := good_k(n_draws)),
            "pareto_k": xr.DataArray(pareto_k, dims="row"),
            "warning": bool(pareto_k.max() > limit),
        }
    return ELPDDataLOO(
        elpd=float(values.sum()),
        se=float(np.sqrt(len(values) * values.var(ddof=1))),
        p=p,
        n_samples=n_draws,
        n_data_points=len(values),
        scale="log",
        elpd_i=xr.DataArray(values, dims="row"),
        **smoothed,
    )


def fitted_copy(model: Any, table: Labelled, unlabelled: Table = None, rough: bool = False) -> Any:
    """Any classifier, fitted afresh. One that holds rows out for itself is told their groups."""
    last = model = clone(model)
    route = ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        route += f"{name}__"
    extras = {} if unlabelled is None else {"unlabelled": unlabelled}
    if table.weighting and has_fit_parameter(last, "sample_weight"):
        extras[f"{route}sample_weight"] = table.weights
    elif table.weighting == "whole":
        table = table.only(positions_in(table).repeat(table.rows.copies))
    elif table.weighting:
        raise ValueError(f"{model!r} takes no sample_weight, so weights must be whole numbers.")
    groups = table.stated_groups
    if groups is not None and has_fit_parameter(last, "groups") and len(pd.unique(groups)) > 1:
        extras[f"{route}groups"] = groups
    if isinstance(last, Classifier) and rough:
        last.rough = True
    with config_context(enable_metadata_routing=False):  # which would refuse the route
        return model.fit(table.X, table.y, **extras)


def refitted_log_proba(
    model: Any,
    table: Labelled,
    folds: Folds,
    unlabelled: Table = None,
    by: Array | None = None,
    **policy: Any,
) -> Array:
    """Each row's log p(k | x) by a copy of any classifier that is fitted without the row's fold.

    With `by`, a row gets its specimen's. The `policy` on failures and warnings is that of
    `cross_fit`.
    """

    def score(fitted: Any, test: Array) -> Array:
        own = subset(by, test)
        return verdicts(fitted, take(table.X, test), table.classes, own)

    with unseen_levels("ignore"):
        return cross_fit(
            lambda train: fitted_copy(model, table.only(train), unlabelled, rough=True),
            score,
            folds,
            len(table.classes),
            **policy,
        )


def by_folds(model: Any, table: Labelled, folds: Folds, fitted: Any) -> HeldOut:
    return HeldOut(refitted_log_proba(model, table, folds), folds.method, fitted)


def verdicts(model: Any, X: Table, classes: Array, by: Array | None) -> Array:
    """`log_proba`, in which the rows that share a value of `by` all get their specimen's."""
    if by is None:
        return log_proba(model, X, classes)
    cases = Specimens.of(model, X, by=by)
    own = positions(model.classes_, classes)
    prior = np.bincount(own, getattr(model, "class_prior_", None), len(classes))
    each = log_proba(cases.model, cases.X, classes)
    return cases.combined(each if has_probabilities(model) else each.clip(-1), prior)[codes_of(by)]


def is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):  # the second, of what is no estimator
        return False
    return True


def has_probabilities(model: Any) -> bool:
    return hasattr(model, "predict_proba")


def log_proba(model: Any, X: Table, classes: Array) -> Array:
    """A fitted classifier's log p(k | x) for each of `classes`, also those that it never saw.

    One without probabilities counts as certain of its prediction.
    """
    if is_frame(X) and not isinstance(model, Classifier):  # ours pick their own
        X = X.filter(model.feature_names_in_) if hasattr(model, "feature_names_in_") else X
    if not has_probabilities(model):
        found, codes = encode_labels(model.predict(X))
        return log(np.eye(len(classes))[positions(found, classes)[codes]])
    if hasattr(model, "predict_log_proba"):
        with np.errstate(divide="ignore"):
            known = model.predict_log_proba(X)
    else:
        known = log(model.predict_proba(X))
    require_one_per_row(known, X)
    result = np.full((len(known), len(classes)), -np.inf)
    result[:, positions(model.classes_, classes)] = known
    return result


def seed_unseeded(model: Any, random_state: Seed) -> None:
    """Give a seed to the model and to its parts, wherever they have none."""
    if random_state is not None:
        params = model.get_params().items()
        unseeded = [k for k, v in params if k.endswith("random_state") and v is None]
        model.set_params(**dict.fromkeys(unseeded, seed_of(random_state)))


def as_call(model: Any) -> str:
    """Its repr on one line, with long strings joined again."""
    return " ".join(re.sub(r"'\n\s+'", "", repr(model)).split())


def numbered(models: Iterable[Any]) -> list[tuple[str, Any]]:
    """Each model under its repr, with a number where several have the same."""
    models = list(models)
    names = [" + ".join(map(as_call, m if isinstance(m, Pipeline) else [m])) for m in models]
    return [
        (name + f" #{names[: i + 1].count(name)}" * (names.count(name) > 1), models[i])
        for i, name in enumerate(names)
    ]
