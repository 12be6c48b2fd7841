"""Leave-one-out: each row's class probabilities from a fit without that row."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import DataError, NotEstimableError, type_name, warn
from genclass.core.resources import one_thread
from genclass.core.rows import Array, positions_in
from genclass.core.rule import log_posterior
from genclass.evaluation.class_size import reads_class_size
from genclass.evaluation.refitting import (
    HeldOut,
    by_folds,
    elpd_data,
    fitted_copy,
    has_probabilities,
    log_proba,
    refitted_log_proba,
)
from genclass.families.multinomial.base import CountClassifier
from genclass.held_out.folds import Folds, deal
from genclass.held_out.scores import row_scores
from genclass.models.model import refitted_log_density
from genclass.tables.labelled import Labelled, formula_of
from genclass.tables.labels import by_label
from genclass.tables.schema import Table

if TYPE_CHECKING:
    from arviz import ELPDData


_CHEAP_CELLS = 1e8  # that all the refits of a model of moments may read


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
    return np.exp(_honestly_left_out(model, _table(model, X, y)).log_proba)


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
    table = _table(model, X, y)
    result = with_in_sample(_honestly_left_out(model, table), table)
    values = row_scores(result.log_proba, table.codes_among(result.model.classes_))
    n_draws = 0 if result.pareto_k is None else model.n_draws
    elpd = elpd_data(values, result.in_sample - float(values.sum()), result.pareto_k, n_draws)
    if elpd.warning:
        warn(
            f"Pareto k is above {elpd.good_k:.2g} in some rows, and this model cannot be refitted "
            "without them, so its score is too kind. See pareto_k."
        )
    return elpd


def with_in_sample(result: HeldOut, table: Labelled) -> HeldOut:
    """Add the in-sample score, whose excess is the effective number of parameters."""
    model = result.model
    if not hasattr(model, "classes_"):  # a Stack holds rows out without fitting them all
        result = replace(result, model=(model := fitted_copy(model, table)))
    own = row_scores(log_proba(model, table.X, model.classes_), table.codes_among(model.classes_))
    return replace(result, in_sample=float(own.sum()))


def left_out(
    model: Any, table: Labelled, most_refits: float = np.inf, rough: bool = False
) -> HeldOut:
    """Fit a copy of the model, and leave each row out in the cheapest way that it allows."""
    if not has_probabilities(model):
        raise ValueError(f"{type_name(model)} has no predict_proba, so it cannot be scored.")
    if hasattr(model, "held_out"):
        return model.held_out(table, most_refits)
    if isinstance(model, CountClassifier):
        fitted = fitted_copy(model, table)
        return HeldOut(log_posterior(fitted.left_out(table), fitted.class_prior_), "LOO", fitted)
    if not isinstance(model, GenerativeClassifier) or model.columns:  # which its rows would lack
        return by_refits(model, table, most_refits)
    return _generative(fitted_copy(model, table, rough=rough), table, most_refits)


def by_refits(model: Any, table: Labelled, most_refits: float) -> HeldOut:
    """Leave-one-out for any classifier."""
    if len(table) > most_refits:
        raise TooManyRefits
    fitted = fitted_copy(model, table)
    model = clone(model)
    last: Any = fitted[-1] if isinstance(fitted, Pipeline) else None
    if hasattr(last, "class_prior") and hasattr(last, "class_prior_"):
        model[-1].set_params(class_prior=by_label(fitted.classes_, last.class_prior_))
    return HeldOut(
        refitted_log_proba(model, table, Folds(positions_in(table))), "LOO by refits", fitted
    )


def _table(model: Any, X: Table, y: Any) -> Labelled:
    if isinstance(model, GenerativeClassifier):  # its own fit judges the columns
        return Labelled.of(X, y, model.formula)
    return Labelled.for_fitting(X, y, formula_of(model), stated=getattr(model, "columns", ()))


def _honestly_left_out(model: Any, table: Labelled) -> HeldOut:
    with one_thread():
        result = left_out(model, table)
        if not result.method.startswith("LOO") or not reads_class_size(
            table.rows, lambda codes: left_out(model, replace(table, codes=codes)).log_proba
        ):
            return result
        return by_folds(model, table, deal(table.rows, even=True)[0], result.model)


def _generative(model: Any, table: Labelled, most_refits: float) -> HeldOut:
    rows = model.rows(table.X, table.y)
    pareto_k = None
    if model.fit_.has_draws:
        from genclass.evaluation.importance import importance_left_out, psis_method

        log_density, pareto_k = importance_left_out(model, rows)
        which, method = psis_method(pareto_k, model.n_draws)
    else:
        _require_two_rows(model)
        log_density = model.left_out_log_density(rows)
        method = "LOO"
        if log_density is None:
            log_density = np.full((len(rows), rows.n_classes), np.nan)
        elif model.fit_.moments is not None:  # its refits are cheap
            most_refits = max(most_refits, _CHEAP_CELLS / rows.X.size)
        which = np.flatnonzero(np.isnan(log_density.sum(axis=1)))
        if len(which) > most_refits:
            raise TooManyRefits
    settled = model._model().settled(model.fit_)
    options = replace(model.options(), concentration=None)
    try:
        log_density[which] = refitted_log_density(
            settled, rows, Folds.one_by_one(len(rows), which), options
        )[which]
    except DataError as error:
        cause = error.named(model.labels, model.features_)
        name = table.row_names.tolist()[error.held_out[0]]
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
