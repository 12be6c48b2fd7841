"""Models that relax an assumption, tried on held-out rows before any is advised."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.catalogue import classifiers
from genclass.core.errors import DataError
from genclass.core.rows import Array, Rows, has_gaps
from genclass.core.rule import log_posterior
from genclass.core.values import frozen
from genclass.evaluation.refitting import refitted_log_proba
from genclass.held_out.copies import copied_rows, separable
from genclass.held_out.folds import deal
from genclass.held_out.scores import row_scores
from genclass.tables.labelled import Labelled
from genclass.tables.schema import Table, column_names, take

_FOLDS = 5
_IN_FOLDS = {"class_prior": None, "random_state": 0}  # p(y) is that of the rows that are scored
# The twins of other families need a sampler, so their plug-in form is tried.
_EXACT_TWINS = ("lda", "qda", "diagonal-lda", "gaussian-nb")


@frozen
class Remedy:
    """A family of the catalogue with some settings, or else the model itself with other ones."""

    family: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


@frozen
class Trial:
    """A fitted model's training table, and the `sample` of its rows on which models are scored."""

    model: Any  # for `advice`, one with class densities
    X: Table
    rows: Rows
    sample: Array
    _scores: dict[str, Array | None] = field(default_factory=dict)

    @cached_property
    def log_proba(self) -> Array | None:
        """The model's own held-out probabilities of the sample; None if the rows are too few."""
        if isinstance(model := self.model, BayesianClassifier) and self._ran_nuts:
            from genclass.evaluation.importance import importance_left_out  # it loads ArviZ

            shares = self.rows[self.sample].class_shares
            log_density = importance_left_out(model, self.rows)[0][self.sample]
            return log_posterior(np.nan_to_num(log_density, neginf=-np.inf), shares)
        return self._held_out(model)

    @property
    def codes(self) -> Array:
        return self.rows.codes[self.sample]

    def advice(self, remedies: Sequence[Remedy]) -> str:
        """The one that scores best, if it beats the model by a standard error."""
        if self.log_proba is None:
            return "The rows are too few to try a remedy."
        own = row_scores(self.log_proba, self.codes)
        losses = {}
        for name, model in filter(None, map(self._candidate, remedies)):
            if name not in self._scores:
                self._scores[name] = self._held_out(model)
            if (log_proba := self._scores[name]) is not None:
                gain = row_scores(log_proba, self.codes) - own
                if gain.mean() > max(gain.std() / np.sqrt(len(gain)), 1e-3):
                    losses[name] = -(own + gain).mean()
        if not losses:
            return "No remedy that was tried predicts the classes clearly better."
        best = min(losses, key=losses.__getitem__)
        return (
            f"Try {best}: the held-out log loss falls from {-own.mean():.3f} to {losses[best]:.3f}."
        )

    @property
    def _ran_nuts(self) -> bool:
        """If so, the model is too slow to refit."""
        return (run := self.model.fit_.run) is not None and run.method == "nuts"

    def _candidate(self, remedy: Remedy) -> tuple[str, Any] | None:
        """Its name as a user would write it, and the classifier; None if it is nothing new."""
        own = self.model.get_params(deep=False)
        settings = remedy.settings
        if remedy.family is None:
            if self._ran_nuts or any(own.get(k, value) == value for k, value in settings.items()):
                return None
            return _written(settings), clone(self.model).set_params(**settings)
        is_exact = remedy.family in _EXACT_TWINS and not has_gaps(self.rows.X)
        twin = is_exact and isinstance(self.model, BayesianClassifier)
        if (form := classifiers().get("bayesian-" * twin + remedy.family)) is None:
            return None
        model: Any = form().set_params(formula=self.model.formula)
        if self.model.schema_.levels and self.model.formula is None:  # to dummy-code the factors
            if not self.model.schema_.named:
                return None
            settings = settings | {"formula": "~ ."}
        if own.get("warp") and "warp" in model.get_params():
            settings = settings | {"warp": own["warp"]}
        name = form.__name__ + f"({_written(settings)})" * bool(settings)
        return name, model.set_params(**settings)

    def _held_out(self, model: Any) -> Array | None:
        own = model.get_params(deep=False)
        rows = self.rows[self.sample]
        model = clone(model).set_params(**{k: value for k, value in _IN_FOLDS.items() if k in own})
        X = take(self.X, self.sample)
        if (column := getattr(self.model, "group_column_", None)) in column_names(X):
            X = X.drop(columns=column)
        table = Labelled(X, None, self.model.classes_, rows.codes, None, rows.groups)
        groups = copied_rows(rows) if rows.groups is None else separable(rows.groups, rows.codes)
        try:
            return refitted_log_proba(model, table, deal(rows, groups, _FOLDS)[0])
        except (DataError, MemoryError):
            return None


def _written(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
