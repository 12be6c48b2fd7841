"""A stack's table, and any classifiers tried on its held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import NotEstimableError, collected_warnings, warn
from genclass.core.log_space import log
from genclass.core.progress import progress
from genclass.core.rows import Array
from genclass.evaluation.leave_one_out import TooManyRefits, left_out
from genclass.evaluation.refitting import floored, log_proba, take
from genclass.held_out.groups import group_codes
from genclass.stack.deal import Deal
from genclass.tables.formulas import Design
from genclass.tables.labels import (
    checked_weights,
    labels_per_row,
    require_classes,
    warn_if_misaligned,
)
from genclass.tables.levels import unseen_levels
from genclass.tables.roles import without_roles
from genclass.tables.schema import Table, as_table, column_names, has_factors, is_numeric

_MOST_REFITS = 20  # for leave-one-out, beyond which folds are used


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of positive weight."""

    table: Table
    formula: str | None
    classes: Array
    codes: Array
    weights: Array
    groups: Array | None

    @classmethod
    def of(cls, X: Table, y: Any, weights: Any, groups: Any, formula: str | None) -> "Sample":
        X = without_roles(as_table(X), formula, labels=y, groups=groups)
        for column in y, weights, groups:
            warn_if_misaligned(X, column)
        labels, codes = labels_per_row(labels_of(X, y, formula), len(X))
        weights = checked_weights(weights, len(X))
        weights = np.ones(len(X)) if weights is None else weights
        if not weights.any():
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        kept = np.flatnonzero(weights)
        present, codes = np.unique(codes[kept], return_inverse=True)
        require_classes(labels[present], np.bincount(codes, weights[kept]))
        groups = None if groups is None else group_codes(groups, len(X))[kept]
        table = X if len(kept) == len(X) else take(X, kept)
        return cls(table, formula, labels[present], codes, weights[kept], groups)

    @cached_property
    def features(self) -> Table:
        """The columns that the formula names, with text left as it is."""
        if self.formula is None or not isinstance(self.table, pd.DataFrame):
            return self.table
        return _design(self.formula, self.table).features(self.table)

    @cached_property
    def factors(self) -> dict[str, int]:
        """The number of levels of each feature that is not numeric."""
        if not has_factors(self.features):
            return {}
        named = zip(column_names(self.features), pd.DataFrame(self.features).items(), strict=True)
        return {name: c.astype("str").nunique() for name, (_, c) in named if not is_numeric(c)}

    @cached_property
    def class_count(self) -> Array:
        return np.bincount(self.codes, self.weights)

    @property
    def shares(self) -> Array:
        return self.class_count / self.class_count.sum()

    def deal(self, count: int) -> Deal:
        return Deal.of(self.features, self.codes, self.weights, self.groups, count)

    def fitted(self, model: Any, rows: Array, weights: Array) -> Any:
        """A copy of any classifier, fitted to these rows."""
        extras = {}
        if has_fit_parameter(model, "sample_weight"):
            extras = {"sample_weight": weights} if (weights != 1).any() else {}
        elif (weights % 1 == 0).all():
            rows = np.repeat(rows, weights.astype(int))
        else:
            raise ValueError(f"{model!r} takes no sample_weight, so weights must be whole numbers.")
        if self.groups is not None and has_fit_parameter(model, "groups"):
            extras |= {"groups": self.groups[rows]} if np.ptp(self.groups[rows]) else {}
        return clone(model).fit(take(self.table, rows), self.classes[self.codes[rows]], **extras)


@dataclass(frozen=True, eq=False)
class Tried:
    member: Any  # fitted to all rows
    evidence: Array  # (n, K) about the dealt rows, each from a fit without it


def labels_of(X: Table, y: Any, formula: str | None) -> Any:
    if y is None and formula is not None and isinstance(X := as_table(X), pd.DataFrame):
        y = X.get(_design(formula, X).response)
    if y is None:
        raise ValueError(
            "This classifier requires y to be passed, but the target y is None. Give y, or a "
            "formula that names the column of labels."
        )
    return y


def _design(formula: str, frame: pd.DataFrame) -> Design:
    try:
        return Design.of(formula, frame, dummies=False)
    except ValueError:  # a term such as age:sex has only dummy codes; other faults recur
        return Design.of(formula, frame, dummies=True)


def evidence_of(member: Any, log_proba: Array, shares: Array) -> Array:
    """log p(k | x) − log p(k). A foreign member's p(y) is taken to be the class shares."""
    return floored(log_proba) - floored(log(getattr(member, "class_prior_", shares)))


def try_each(models: Mapping[str, Any], sample: Sample, deal: Deal) -> dict[str, Tried]:
    """A model that the rows do not determine sits out."""
    results, errors = {}, {}
    for name, model in models.items():
        try:
            results[name] = _left_out(model, sample, deal) or _in_folds(model, sample, deal)
        except NotEstimableError as error:
            errors[name] = error
    if errors and not results:
        raise next(iter(errors.values()))
    for name, cause in errors.items():
        warn(f"Stack leaves out {name}. {cause}")
    return results


def _left_out(model: Any, sample: Sample, deal: Deal) -> Tried | None:
    """By leave-one-out, if that is honest here and the model has a quick way."""
    is_whole = (deal.weights == 1).all() and len(deal.rows) == sample.weights.sum()
    if not (is_whole and deal.is_plain and isinstance(model, GenerativeClassifier)):
        return None
    X, y = take(sample.table, deal.rows), sample.classes[deal.codes]
    try:
        result = left_out(model, X, y, _MOST_REFITS)
    except TooManyRefits:
        return None
    return Tried(result.model, evidence_of(result.model, result.log_proba, sample.shares))


def _in_folds(model: Any, sample: Sample, deal: Deal) -> Tried:
    member = sample.fitted(model, np.arange(len(sample.codes)), sample.weights)
    K, label = len(sample.classes), f"Refitting {type(model).__name__}"
    evidence = np.zeros((len(deal.rows), K))
    for train, test in progress(zip(deal.train, deal.tests, strict=True), len(deal.train), label):
        if not test.any():
            continue
        count = np.bincount(deal.codes, deal.weights * train, K)
        with collected_warnings(), unseen_levels("ignore"):  # they would be about the fold
            blind = sample.fitted(model, deal.rows[train], deal.weights[train])
            scores = log_proba(blind, take(sample.table, deal.rows[test]), sample.classes)
        evidence[test] = evidence_of(blind, scores, count / count.sum())
    return Tried(member, evidence)
