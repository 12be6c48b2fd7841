"""Any classifiers as the members of a stack."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import make_pipeline

from genclass.classifiers.classifier import Seed
from genclass.core.arithmetic import first_value
from genclass.core.errors import NotEstimableError, warn
from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.evaluation.refitting import fitted_copy, log_proba, seed_unseeded
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.scores import without_minus_infinity
from genclass.stack.sample import Sample
from genclass.tables.formulas import Design
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table, as_frame, take


class Member(NamedTuple):
    fitted: Any  # to all rows
    evidence: Array  # (n, K) about the sample's rows, each from a fit without it


class FormulaFeatures(TransformerMixin, BaseEstimator):
    """A formula's dummy-coded terms, for a classifier that takes no formula."""

    def __init__(self, formula: str) -> None:
        self.formula = formula

    def fit(self, X: Table, y: Any = None) -> Self:
        self.design_ = Design.of(self.formula, as_frame(X), dummies=True)
        self.feature_names_in_ = np.array(self.design_.variables, dtype=object)
        return self

    def transform(self, X: Table) -> Table:
        return self.design_.features(as_frame(X))


def as_member(model: Any, formula: str | None, random_state: Seed) -> Any:
    """A copy with the stack's formula and seed, unless it has its own."""
    seed_unseeded(model := clone(model), random_state)
    if formula is None:
        return model
    if "formula" in model.get_params():
        return model.set_params(formula=model.formula or formula)
    return make_pipeline(FormulaFeatures(formula), model)


def evidence_of(member: Any, log_proba: Array, shares: Array) -> Array:
    """log p(k | x) − log p(k). A foreign member's p(y) is taken to be the class shares."""
    return without_minus_infinity(log_proba) - without_minus_infinity(
        log(getattr(member, "class_prior_", shares))
    )


def members_of(models: Mapping[str, Any], sample: Sample) -> dict[str, Member]:
    """A model that the rows do not determine sits out."""
    results = {}
    errors = {}
    for name, model in models.items():
        try:
            results[name] = _in_folds(model, sample)
        except NotEstimableError as error:
            errors[name] = error
    if errors and not results:
        raise first_value(errors)
    for name, cause in errors.items():
        warn(f"Stack leaves out {name}. {cause}")
    return results


def _in_folds(model: Any, sample: Sample) -> Member:
    fitted = fitted_copy(model, sample.whole)
    table = sample.table

    def fit(train: Array) -> tuple[Any, Array]:
        return fitted_copy(model, table.only(train), rough=True), table.rows[train].class_shares

    def evidence(refit: tuple[Any, Array], test: Array) -> Array:
        return evidence_of(
            refit[0], log_proba(refit[0], take(table.X, test), table.classes), refit[1]
        )

    with unseen_levels("ignore"):
        return Member(fitted, cross_fit(fit, evidence, sample.folds, len(table.classes)))
