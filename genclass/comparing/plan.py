"""How the rows of a study are held out from each model."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from genclass.comparing.study import Entry, Study
from genclass.core.errors import collected_warnings, warn
from genclass.core.progress import step
from genclass.core.rows import Array
from genclass.evaluation.class_size import reads_class_size
from genclass.evaluation.leave_one_out import TooManyRefits, left_out, with_in_sample
from genclass.evaluation.refitting import HeldOut, has_probabilities
from genclass.evaluation.splits import FOLDS, Folds
from genclass.imported.estimator import ImportedPosterior
from genclass.models.model import for_scoring
from genclass.stack.estimator import Stack
from genclass.stepwise.estimator import Stepwise

type Outcome = HeldOut | Exception

# A model that would need more refits than this for leave-one-out is scored by folds.
_MOST_REFITS, _MOST_REFITS_IF_OPTIONAL = 200, 2 * FOLDS
_ROUGH, _MANY_ROWS = 5, 2000  # folds, and the rows from which on so few will do
_MODEL_FAULTS = (ValueError, TypeError, AttributeError, MemoryError, np.linalg.LinAlgError)


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    folds: Folds  # under leave-one-out, for the models that cannot take it
    leaves_one_out: bool
    rough: Folds | None = None  # fewer, for the default's mixtures, whose fits are slow
    copies: Folds | None = None  # under leave-one-out, for the few rows that have copies

    @classmethod
    def of(cls, study: Study, cv: Any, seed: int, needs_folds: bool = False) -> "Plan":
        codes, groups = study.codes, study.groups
        if cv is not None:
            return cls(study, Folds.of(cv, codes, groups, seed), False)
        count = FOLDS if (len(codes) if groups is None else groups.max()) < _MANY_ROWS else _ROUGH
        if groups is None:
            even = Folds.even(codes, seed, count)
            return cls(study, even, not needs_folds, Folds.even(codes, seed, _ROUGH))
        rough = Folds.dealt(codes, groups, seed, _ROUGH)
        folds = rough if count == _ROUGH else Folds.of(None, codes, groups, seed)
        copied = np.bincount(groups)[groups] > 1
        # Enough folds that none takes more than a twentieth of a class, as nearly as can be.
        count = int(np.ceil(20 * (np.bincount(codes, copied) / np.bincount(codes)).max()))
        if study.stated_groups is not None or needs_folds or count >= FOLDS:
            return cls(study, folds, False, rough)
        return cls(study, folds, True, rough, Folds.dealt(codes, groups, seed, count, copied))

    @property
    def method(self) -> str:
        return "leave-one-out" if self.leaves_one_out else self.folds.method

    @property
    def in_folds(self) -> "Plan":
        return replace(self, leaves_one_out=False)

    def outcome(self, name: str, entry: Entry, is_optional: bool) -> Outcome:
        """The held-out probabilities of the tested rows, or the reason that there are none."""
        model, study = entry.model, self.study
        if isinstance(model, ImportedPosterior):
            from genclass.imported.held_out import imported_held_out

            return imported_held_out(model, entry.X, study.stated_groups, study.groups)
        plan, most_refits = self, _MOST_REFITS_IF_OPTIONAL if is_optional else _MOST_REFITS
        if is_optional and "mixture-da" in name and self.rough is not None:
            plan = replace(self.in_folds, folds=self.rough)
        runs_nuts = getattr(model, "inference", None) == "nuts"  # such a fit is worth keeping
        try:
            with step(name), _named_warnings(name), nullcontext() if runs_nuts else for_scoring():
                result = plan._left_out(entry, most_refits) or plan._by(plan.folds, entry)
        except _MODEL_FAULTS as error:
            return error
        if result.log_proba.shape[1] != len(study.classes):
            return ValueError("Its prior has classes that these rows lack. Score it with gc.loo.")
        if np.isnan(result.log_proba).any():
            return ValueError("It gave NaN for some probabilities.")
        return result

    def _left_out(self, entry: Entry, most_refits: float) -> HeldOut | None:
        """None if the model is to be scored by folds."""
        model, study = entry.model, self.study
        if not self.leaves_one_out or not has_probabilities(model) or isinstance(model, Stepwise):
            return None

        def given(codes: Array) -> HeldOut:
            return left_out(model, entry.X, study.classes[codes], most_refits)

        try:
            if isinstance(model, Stack):  # it deals its own folds, and heeds copies and class sizes
                return model.held_out(entry.X, study.y, most_refits)
            if reads_class_size(study.features, study.codes, lambda codes: given(codes).log_proba):
                return None
            result = with_in_sample(given(study.codes), entry.X, study.y)
        except TooManyRefits:
            return None
        if self.copies is not None:
            result.log_proba[self.copies.tested] = self._by(self.copies, entry).log_proba
        return result

    def _by(self, folds: Folds, entry: Entry) -> HeldOut:
        study = self.study
        return folds.held_out(
            entry.model, entry.X, study.y, study.classes, study.stated_groups, entry.unlabelled
        )


@contextmanager
def _named_warnings(name: str) -> Iterator[None]:
    """Say which model did not converge. The other warnings are about the table."""
    with collected_warnings() as given:
        yield
    for message, category in given:
        warn(f"{name}: {message}" if category is ConvergenceWarning else message, category)
