"""Cross-validation, for rows that are not independent or too many to leave out one by one."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold, StratifiedKFold

from genclass.core.progress import progress
from genclass.core.rows import Array
from genclass.evaluation.held_out import HeldOut, refit_log_proba
from genclass.tables.schema import Table

_MOST_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Folds:
    """Pairs of training and test rows, by position. No row is tested twice."""

    splits: list[tuple[Array, Array]]
    method: str

    @classmethod
    def of(cls, cv: Any, codes: Array, groups: Array | None, seed: int) -> "Folds":
        if cv is None:
            assert groups is not None
            cv = LeaveOneGroupOut() if groups.max() < _MOST_FOLDS else _MOST_FOLDS
        if isinstance(cv, Integral):
            splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
            cv = splitter(cv, shuffle=True, random_state=seed)
        if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
            raise ValueError(
                f"cv must be a number of folds, a splitter or (train, test), not {cv!r}."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(cv.split(codes[:, None], codes, groups) if hasattr(cv, "split") else cv)
        if len(splits) == 2 and np.ndim(np.asarray(splits[0], dtype=object)[0]) == 0:
            splits = [splits]
        everyone = np.arange(len(codes))
        splits = [(everyone[np.asarray(a)], everyone[np.asarray(b)]) for a, b in splits]
        _require_held_out(splits, groups)
        method = "one split" if len(splits) == 1 else f"{len(splits)}-fold"
        return cls(splits, method + " by group" * (groups is not None))

    @classmethod
    def even(cls, codes: Array, seed: int, count: int = 10) -> "Folds":
        """Stratified folds whose training rows all have the same class sizes.

        A fold that tests fewer rows of a class than another does sets one more aside, untested.
        """
        sizes = np.bincount(codes)
        count = min(count, max(sizes.max(), 2))
        order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
        classes, splits = np.split(order, np.cumsum(sizes)[:-1]), []
        for fold in range(count):
            test = order[fold::count]
            short = np.bincount(codes[test], minlength=len(sizes)) < -(-sizes // count)
            spare = [np.setdiff1d(classes[k], test) for k in np.flatnonzero(short & (sizes > 1))]
            aside = np.array([rows[fold % len(rows)] for rows in spare], int)
            splits.append((np.setdiff1d(order, np.append(test, aside)), np.sort(test)))
        return cls(splits, f"{count}-fold")

    @property
    def tested(self) -> Array:
        return np.sort(np.concatenate([test for _, test in self.splits]))

    def held_out(self, model: Any, X: Table, y: Array, classes: Array) -> HeldOut:
        """The probabilities of the `tested` rows."""
        log_proba = np.empty((len(y), len(classes)))
        for train, test in progress(self.splits, len(self.splits), type(model).__name__):
            log_proba[test] = refit_log_proba(model, X, y, train, test, classes)
        return HeldOut(log_proba[self.tested], self.method)


def _require_held_out(splits: list[tuple[Array, Array]], groups: Array | None) -> None:
    for train, test in splits:
        if len(np.intersect1d(train, test)):
            raise ValueError("cv tests rows that it also trains on. Keep the two apart.")
        if groups is not None and len(np.intersect1d(groups[train], groups[test])):
            raise ValueError(
                "cv splits a group between training and test. Give a number of folds, or a "
                "splitter that respects groups, such as GroupKFold."
            )
    tested = np.concatenate([test for _, test in splits]) if splits else np.empty(0)
    if len(tested) < 2 or len(np.unique(tested)) < len(tested):
        raise ValueError(
            "cv must test at least two rows, and none twice, or the standard errors would be "
            "wrong. Use folds that do not overlap; learning_curve repeats splits."
        )
