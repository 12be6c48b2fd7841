"""Leave-one-out: each row's class probabilities from a fit without that row."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import DataError, NotEstimableError, collected_warnings
from genclass.core.progress import progress
from genclass.core.rows import Array
from genclass.core.rule import log_posterior
from genclass.evaluation.class_size import reads_class_size
from genclass.evaluation.refitting import (
    HeldOut,
    elpd_data,
    good_k,
    has_probabilities,
    log_proba,
    refit_log_proba,
    row_scores,
)
from genclass.evaluation.splits import Folds
from genclass.imported.estimator import ImportedPosterior
from genclass.tables.labels import encode_labels, positions
from genclass.tables.schema import Table, as_table, row_names

if TYPE_CHECKING:
    from arviz import ELPDData


_CHEAP_REFITS = 5000


class TooManyRefits(ValueError):
    """Leave-one-out would take more refits than the caller allows."""


def loo_proba(model: Any, X: Table, y: Any = None) -> Array:
    """Class probabilities (n, K), each row from a fit without that row.

    Whatever the model chooses from the data, such as its prior or bandwidths, is chosen without
    the row too. Only p(y) stays at the full fit's `class_prior_`, as in MASS: re-estimated, it
    would always count against the left-out row's class. On the rare table where that class gives
    itself away by being a row short, ten folds of equal class sizes are held out instead.

    Parameters
    ----------
    model : classifier
        It need not be fitted, and is not changed. Any scikit-learn classifier takes n refits.
    X, y
        As in `fit`.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.loo_proba(gc.LDA(formula="Species ~ ."), gc.datasets.iris())[70].round(3)
    array([0.   , 0.177, 0.823])
    """
    return np.exp(_without_trap(model, X, y).log_proba)


def loo(model: Any, X: Table, y: Any = None) -> "ELPDData":
    """The sum over rows of log p(y_i | x_i, the other rows), as ArviZ's `ELPDData`.

    The probabilities are those of `loo_proba`, but no less than 1e-15. After NUTS they come from
    Pareto-smoothed importance sampling, with a refit for each row whose k exceeds ArviZ's `good_k`.

    Examples
    --------
    >>> import genclass as gc
    >>> round(gc.loo(gc.LDA(formula="Species ~ ."), gc.datasets.iris()).elpd, 1)
    -8.1
    """
    result = with_in_sample(_without_trap(model, X, y), X, y)
    values = row_scores(result.log_proba, _codes(result.model, X, y))
    n_draws = 0 if result.pareto_k is None else model.chains * model.draws
    return elpd_data(values, result.in_sample - float(values.sum()), result.pareto_k, n_draws)


def with_in_sample(result: HeldOut, X: Table, y: Any) -> HeldOut:
    """Add the in-sample score, whose excess is the effective number of parameters."""
    model = result.model
    own = row_scores(log_proba(model, X, model.classes_), _codes(model, X, y))
    return replace(result, in_sample=float(own.sum()))


def _without_trap(model: Any, X: Table, y: Any) -> HeldOut:
    result = left_out(model, X := as_table(X), y)
    classes, codes = result.model.classes_, _codes(result.model, X, y)
    if not result.method.startswith("LOO") or not reads_class_size(
        X, codes, lambda codes: left_out(model, X, classes[codes]).log_proba
    ):
        return result
    folded = Folds.even(codes, seed=0).held_out(model, X, classes[codes], classes)
    return replace(folded, model=result.model)


def _codes(model: Any, X: Table, y: Any) -> Array:
    found, codes = encode_labels(model.labels_of(X, y) if y is None else y)
    return positions(found, model.classes_)[codes]


def left_out(model: Any, X: Table, y: Any = None, most_refits: float = np.inf) -> HeldOut:
    """Fit a copy of the model, and leave each row out in the cheapest way that it allows."""
    if not has_probabilities(model):
        raise ValueError(f"{type(model).__name__} has no predict_proba, so it cannot be scored.")
    X = as_table(X)
    if isinstance(model, ImportedPosterior) and model.__sklearn_is_fitted__():
        from genclass.imported.held_out import imported_held_out

        return imported_held_out(model, X)
    if not (isinstance(model, GenerativeClassifier) or hasattr(model, "held_out")):
        return by_refits(model, X, y, most_refits)
    model = clone(model).fit(X, y)
    if isinstance(model, GenerativeClassifier):
        return _generative(model, X, y, most_refits)
    return model.held_out(X, y, most_refits)


def _generative(model: Any, X: Table, y: Any, most_refits: float) -> HeldOut:
    rows, pareto_k = model.rows(X, y), None
    if model.fit_.has_draws:
        from genclass.evaluation.importance import importance_left_out

        log_density, pareto_k = importance_left_out(model, rows)
        which = np.flatnonzero(~(pareto_k <= good_k(model.chains * model.draws)))
        pareto_k[which] = 0  # ArviZ's mark of a row that was refitted
        method = f"PSIS-LOO, {len(which)} refitted" if len(which) else "PSIS-LOO"
    else:
        _require_two_rows(model)
        log_density, method = model.left_out_log_density(rows), "LOO"
        if log_density is None:
            log_density = np.full((len(rows), rows.n_classes), np.nan)
        elif model.fit_.moments is not None:  # its refits are from those, and cheap
            most_refits = max(most_refits, _CHEAP_REFITS)
        which = np.flatnonzero(np.isnan(log_density.sum(axis=1)))
        if len(which) > most_refits:
            raise TooManyRefits
    refits = model.refits(rows, which)
    for i in progress(which, len(which), f"Refitting {type(model).__name__}"):
        try:
            log_density[i] = next(refits).rule(model.class_prior_).log_density(rows.X[i : i + 1])[0]
        except DataError as error:
            cause = error.named(model.classes_.tolist(), model.features_)
            name = np.asarray(row_names(X, len(X))).tolist()[i]
            raise type(error)(f"Without row {name!r}: {cause}") from None
    return HeldOut(log_posterior(log_density, model.class_prior_), method, model, pareto_k)


def _require_two_rows(model: Any) -> None:
    if model.fit_.posterior or not hasattr(model, "class_count_"):
        return  # a prior, or a known density, speaks for a class without rows
    if single := model.classes_[model.class_count_ == 1].tolist():
        raise NotEstimableError(
            f"Class {single[0]!r} has 1 row, so without that row a plug-in has no estimate for "
            "it. Use the Bayesian form, or leave the class out."
        )


def by_refits(model: Any, X: Table, y: Any, most_refits: float) -> HeldOut:
    """Leave-one-out for any classifier."""
    if len(X) > most_refits:
        raise TooManyRefits
    fitted = clone(model).fit(X, y)
    model, y, everyone = clone(model), fitted.classes_[_codes(fitted, X, y)], np.arange(len(X))
    if isinstance(fitted, Pipeline) and "class_prior" in fitted[-1].get_params():
        model[-1].set_params(class_prior=getattr(fitted[-1], "class_prior_", model[-1].class_prior))
    with collected_warnings():  # the fit to all rows has given them once
        results = [
            refit_log_proba(model, X, y, everyone[everyone != i], everyone[[i]], fitted.classes_)
            for i in progress(everyone, len(y), f"Refitting {type(model).__name__}")
        ]
    return HeldOut(np.vstack(results), "LOO by refits", fitted)
