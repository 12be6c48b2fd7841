"""How the rows of a study are held out from each model."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genclass.classifiers.imported import ImportedPosterior
from genclass.comparing.study import Entry, Study
from genclass.core.progress import step
from genclass.core.rows import Array
from genclass.ensembles.stack import Stack
from genclass.ensembles.stepwise import Stepwise
from genclass.evaluation.class_size import reads_class_size
from genclass.evaluation.folds import FOLDS, Folds
from genclass.evaluation.held_out import HeldOut, has_probabilities
from genclass.evaluation.leave_one_out import TooManyRefits, left_out, with_in_sample
from genclass.models.model import for_scoring

type Outcome = HeldOut | Exception

_MODEL_FAULTS = (ValueError, TypeError, AttributeError, MemoryError, np.linalg.LinAlgError)


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    folds: Folds  # under leave-one-out, for the models that cannot take it
    leaves_one_out: bool
    copies: Folds | None = None  # under leave-one-out, for the few rows that have copies

    @classmethod
    def of(cls, study: Study, cv: Any, seed: int, needs_folds: bool = False) -> "Plan":
        codes, groups = study.codes, study.groups
        if cv is not None:
            return cls(study, Folds.of(cv, codes, groups, seed), False)
        if groups is None:
            return cls(study, Folds.even(codes, seed), not needs_folds)
        folds = Folds.of(None, codes, groups, seed)
        copied = np.bincount(groups)[groups] > 1
        # Enough folds that none takes more than a twentieth of a class, as nearly as can be.
        count = int(np.ceil(20 * (np.bincount(codes, copied) / np.bincount(codes)).max()))
        if study.stated_groups is not None or needs_folds or count >= FOLDS:
            return cls(study, folds, False)
        return cls(study, folds, True, Folds.dealt(codes, groups, seed, count, copied))

    @property
    def method(self) -> str:
        return "leave-one-out" if self.leaves_one_out else self.folds.method

    @property
    def tested(self) -> Array:
        return self.folds.tested

    @property
    def in_folds(self) -> "Plan":
        return replace(self, leaves_one_out=False)

    def outcome(self, name: str, entry: Entry, most_refits: float) -> Outcome:
        """The held-out probabilities of the `tested` rows, or the reason that there are none."""
        model, study = entry.model, self.study
        if isinstance(model, ImportedPosterior):
            from genclass.evaluation.imported import imported_held_out

            return imported_held_out(model, entry.X, study.stated_groups, study.groups)
        runs_nuts = getattr(model, "inference", None) == "nuts"  # such a fit is worth keeping
        try:
            with step(name), nullcontext() if runs_nuts else for_scoring():
                result = self._left_out(entry, most_refits) or self._by(self.folds, entry)
        except _MODEL_FAULTS as error:
            return error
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
                return given(study.codes)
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
