"""How the rows of a study are held out from each model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from genclass.comparing.study import Entry, Study
from genclass.core.errors import collected_warnings, warn
from genclass.core.progress import step
from genclass.core.rows import Array, has_gaps
from genclass.core.values import frozen
from genclass.evaluation.class_size import reads_class_size
from genclass.evaluation.leave_one_out import TooManyRefits, left_out, with_in_sample
from genclass.evaluation.refitting import HeldOut, has_probabilities, refitted_log_proba
from genclass.evaluation.splits import folds_of
from genclass.held_out.folds import FOLDS, Folds, deal
from genclass.imported.estimator import ImportedPosterior
from genclass.stack.estimator import Stack
from genclass.stepwise.estimator import Stepwise

type Outcome = HeldOut | Exception

# A model that would need more refits than this for leave-one-out is scored by folds.
_MOST_REFITS, _MOST_REFITS_IF_OPTIONAL = 200, 2 * FOLDS
_ROUGH, _MANY_ROWS = 5, 2000  # folds, and the rows from which on so few will do
_FEW_GROUPS = 20  # which are held out one by one
_MODEL_FAULTS = (ValueError, TypeError, AttributeError, MemoryError, np.linalg.LinAlgError)


@frozen
class Plan:
    study: Study
    folds: Folds  # under leave-one-out, for the models that cannot take it
    leaves_one_out: bool
    rough: Folds | None = None  # fewer, for the default's mixtures, whose fits are slow

    @classmethod
    def of(cls, study: Study, cv: Any, seed: int, needs_folds: bool = False) -> "Plan":
        if cv is not None:
            return cls(study, folds_of(cv, study, seed), False)
        groups = study.groups

        def dealt(count: int) -> Folds:
            return deal(study.rows, groups, count, seed, even=groups is None)[0]

        units = study.n_units
        count = units if groups is not None and units <= _FEW_GROUPS else FOLDS
        folds = dealt(count if units < _MANY_ROWS else _ROUGH)
        return cls(study, folds, groups is None and not needs_folds, dealt(_ROUGH))

    @property
    def method(self) -> str:
        return "leave-one-out" if self.leaves_one_out else self.folds.method

    @property
    def tested(self) -> Array:
        return self.study.verdict_rows(self.folds.tested)

    @property
    def in_folds(self) -> "Plan":
        return replace(self, leaves_one_out=False)

    def outcome(self, name: str, entry: Entry, is_optional: bool) -> Outcome:
        """The held-out probabilities of the tested rows, or the reason that there are none."""
        if isinstance(entry.model, ImportedPosterior):
            return entry.model.held_out(self.study.seen_by(entry), 0)
        plan = self
        most_refits = _MOST_REFITS_IF_OPTIONAL if is_optional else _MOST_REFITS
        if is_optional and "mixture-da" in name and self.rough is not None:
            plan = replace(self.in_folds, folds=self.rough)
        try:
            with step(name), _named_warnings(name):
                result = plan._left_out(entry, most_refits) or plan._by_folds(entry)
        except _MODEL_FAULTS as error:
            if len(getattr(error, "held_out", ())):  # its counts are those of a fold
                return type(error)(f"With some rows held out: {error}")
            return error
        if result.log_proba.shape[1] != len(self.study.classes):
            return ValueError("Its prior has classes that these rows lack. Score it with gc.loo.")
        if has_gaps(result.log_proba):
            return ValueError("It gave NaN for some probabilities.")
        return result

    def _left_out(self, entry: Entry, most_refits: float) -> HeldOut | None:
        """None if the model is to be scored by folds."""
        model = entry.model
        if not self.leaves_one_out or not has_probabilities(model) or isinstance(model, Stepwise):
            return None

        table = self.study.seen_by(entry)
        rough = getattr(model, "inference", None) != "nuts"  # such a fit is worth keeping

        def given(codes: Array) -> HeldOut:
            return left_out(model, replace(table, codes=codes), most_refits, rough)

        try:
            if isinstance(model, Stack):  # it deals its own folds, and heeds copies and class sizes
                return model.held_out(table, most_refits)
            if reads_class_size(self.study.rows, lambda codes: given(codes).log_proba):
                return None
            return with_in_sample(given(table.codes), table)
        except TooManyRefits:
            return None

    def _by_folds(self, entry: Entry) -> HeldOut:
        table = self.study.seen_by(entry)
        by = self.study.row_names if self.study.has_specimens else None
        scores = refitted_log_proba(
            entry.model, table, self.folds, entry.unlabelled, by, warns=True
        )
        return HeldOut(scores[self.tested], self.folds.method)


@contextmanager
def _named_warnings(name: str) -> Iterator[None]:
    """Say which model did not converge. The other warnings are about the table."""
    with collected_warnings() as given:
        yield
    for message, category in given:
        warn(f"{name}: {message}" if category is ConvergenceWarning else message, category)
