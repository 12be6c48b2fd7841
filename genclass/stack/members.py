"""Any classifiers as the members of a stack."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from genclass.core.errors import NotEstimableError, warn
from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.evaluation.refitting import fitted_copy, log_proba
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.scores import without_minus_infinity
from genclass.stack.sample import Sample
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import take


class Member(NamedTuple):
    fitted: Any  # to all rows
    evidence: Array  # (n, K) about the sample's rows, each from a fit without it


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
        raise next(iter(errors.values()))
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
