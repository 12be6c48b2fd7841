"""One verdict for each specimen, from any number of its rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import expit, logit

from genclass.classifiers.classifier import Classifier
from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.core.rule import log_posterior
from genclass.core.values import frozen
from genclass.tables.labelled import column_of
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, as_any_table, column_names, row_names, take


@frozen
class Specimens:
    """A fitted classifier's view of a table. Without `codes`, each row stands alone.

    The log evidence of m rows is their mean, since they may repeat each other. A model that has
    learnt their correlation ρ multiplies that by m / (1 + (m − 1) ρ). One that `takes_specimens`
    gets their means as rows of its own.
    """

    model: Any
    X: Table
    groups: Any = None
    codes: Array | None = None  # each row's specimen
    labels: pd.Index | None = None  # of the specimens, in the order of their first rows

    @classmethod
    def of(cls, model: Any, X: Table, groups: Any = None, by: Any = None) -> "Specimens":
        if by is None:
            return cls(model, X, groups)
        codes, labels = pd.factorize(column_of(X := as_any_table(X), by, "by"))
        labels = pd.Index(labels, name=by if isinstance(by, str) else "specimen")
        if isinstance(model, Classifier) and model.takes_specimens:
            return cls(*model.specimens(X, codes), labels=labels)  # type: ignore[misc]
        if issparse(X) or X.ndim == 1:
            return cls(model, X, groups, codes, labels)
        read = {*getattr(model, "feature_names_in_", column_names(X))} - {
            *getattr(model, "columns", ())
        }
        has_value = np.asarray(pd.notna(X))[:, np.isin(column_names(X), [*read])].any(axis=1)
        # A blank row is no replicate.
        kept = np.flatnonzero(has_value | (np.bincount(codes, has_value) == 0)[codes])
        groups = None if groups is None else column_of(X, groups, "groups", True)[kept]
        return cls(model, take(X, kept), groups, codes[kept], labels)

    def index(self, count: int) -> pd.Index:
        return (
            pd.Index(row_names(self.X, count), name="row") if self.labels is None else self.labels
        )

    def by_row(self, method: str, **options: Any) -> Any:
        """The model's method on the rows, each in its own setting."""
        return self.model.each_setting(
            lambda m, X, _: getattr(m, method)(X, **options), self.X, self.groups
        )

    def pooled(self, evidence: Array) -> Array:
        """From the rows' log evidence, or any linear function of it: (n, …) to (specimens, …)."""
        if self.codes is None:
            return evidence
        total = np.zeros((self.codes.max() + 1, *evidence.shape[1:]))
        np.add.at(total, self.codes, evidence)
        correlation = getattr(self.model, "replicate_correlation_", 1)
        return (total.T / (1 + (np.bincount(self.codes) - 1) * correlation)).T

    def log_proba(self, class_prior: ClassPrior = None) -> Array:
        rows = np.asarray(self.by_row("predict_log_proba", class_prior=class_prior))
        return self.combined(rows, self.model._checked_prior(class_prior))

    def combined(self, log_proba: Array, shares: Array) -> Array:
        """The specimens' log probabilities, from the rows' under these class shares."""
        if self.codes is None:
            return log_proba
        return log_posterior(self.pooled(log_proba - log(np.where(shares, shares, 1))), shares)

    def intervals(self, prob: float | None, class_prior: ClassPrior) -> Array:
        """The probabilities with their lower and upper bounds, (3, specimens, K).

        All rows rest on the same parameters, so their errors in the log odds add up.
        Without `prob` there are only the probabilities.
        """
        if prob is None:
            return np.exp([self.log_proba(class_prior)])
        found = self.by_row("predict_uncertainty", prob=prob, class_prior=class_prior)
        rows = found[["probability", "lower", "upper"]].to_dataarray().to_numpy()
        if self.codes is None:
            return rows
        proba = np.exp(self.log_proba(class_prior))
        own, *bounds = logit(rows.clip(1e-12, 1 - 1e-12))
        return np.array([proba, *(expit(logit(proba) + self.pooled(b - own)) for b in bounds)])

    def median(self, values: Array) -> Array:
        return (
            values
            if self.codes is None
            else pd.DataFrame(values).groupby(self.codes).median().to_numpy()
        )
