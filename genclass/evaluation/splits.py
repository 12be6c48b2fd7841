"""Cross-validation, for rows that are not independent or too many to leave out one by one."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from genclass.core.errors import IgnoredColumnWarning, collected_warnings, warn
from genclass.core.progress import progress
from genclass.core.rows import Array
from genclass.evaluation.refitting import HeldOut, refit_log_proba
from genclass.held_out.content import dealing_order
from genclass.tables.schema import Table

FOLDS = 10
_FEW_GROUPS = 20  # which are held out one by one


@dataclass(frozen=True, eq=False)
class Folds:
    """Pairs of training and test rows, by position. No row is tested twice."""

    splits: list[tuple[Array, Array]]
    method: str

    @classmethod
    def of(cls, cv: Any, codes: Array, groups: Array | None, seed: int) -> "Folds":
        if cv is None:
            assert groups is not None
            count = groups.max() + 1
            return cls.dealt(codes, groups, seed, count if count <= _FEW_GROUPS else FOLDS)
        if isinstance(cv, Integral):
            splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
            cv = splitter(cv, shuffle=True, random_state=seed)
        if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
            raise ValueError(
                f"cv must be a number of folds, a splitter or (train, test), not {cv!r}."
            )
        if hasattr(cv, "split"):
            cv = cv.split(codes[:, None], codes, groups if _takes_groups(cv) else None)
        splits = list(cv)
        if len(splits) == 2 and np.ndim(np.asarray(splits[0], dtype=object)[0]) == 0:
            splits = [splits]
        everyone = np.arange(len(codes))
        splits = [(everyone[np.asarray(a)], everyone[np.asarray(b)]) for a, b in splits]
        _require_held_out(splits, groups)
        method = "one split" if len(splits) == 1 else f"{len(splits)}-fold"
        return cls(splits, method + " by group" * (groups is not None))

    @classmethod
    def even(cls, codes: Array, seed: int, count: int = FOLDS) -> "Folds":
        """Stratified folds whose training rows all have the same class sizes.

        A fold that tests fewer rows of a class than another does sets one more aside, untested.
        """
        sizes = np.bincount(codes)
        count = min(count, max(int(sizes.max()), 2))
        order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
        classes, splits = np.split(order, np.cumsum(sizes)[:-1]), []
        for fold in range(count):
            trains = np.ones(len(codes), bool)
            trains[test := np.sort(order[fold::count])] = False
            short = np.bincount(codes[test], minlength=len(sizes)) < -(-sizes // count)
            for k in np.flatnonzero(short & (sizes > 1)):
                spare = classes[k][trains[classes[k]]]
                trains[spare[fold % len(spare)]] = False
            splits.append((np.flatnonzero(trains), test))
        return cls(splits, f"{count}-fold")

    @classmethod
    def dealt(
        cls, codes: Array, groups: Array, seed: int, count: int, tested: Array | None = None
    ) -> "Folds":
        """Whole groups, dealt out like cards: class by class, and the largest first.

        A group counts under its rarest class. Only the rows in the mask `tested` are held out.
        """
        rarity = np.argsort(np.argsort(np.bincount(codes)))
        keys = np.random.default_rng(seed).random(groups.max() + 1)
        order = dealing_order(groups, rarity[codes], keys)
        if tested is not None:
            order = order[np.isin(order, groups[tested])]
        fold = np.full(len(keys), -1)
        fold[order] = np.arange(len(order)) % count
        tests = (fold[groups] == f for f in range(fold.max() + 1))
        splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
        return cls(splits, f"{len(splits)}-fold by group")

    @cached_property
    def tested(self) -> Array:
        return np.sort(np.concatenate([test for _, test in self.splits]))

    def held_out(
        self,
        model: Any,
        X: Table,
        y: Array,
        classes: Array,
        groups: Array | None = None,
        unlabelled: Table = None,
    ) -> HeldOut:
        """The probabilities of the `tested` rows."""
        log_proba = np.empty((len(y), len(classes)))
        with collected_warnings() as given:
            for train, test in progress(self.splits, len(self.splits), "fold"):
                log_proba[test] = refit_log_proba(
                    model, X, y, train, test, classes, groups, unlabelled
                )
        for (message, category), times in Counter(given).items():
            # A column that is constant in some folds only is no fault of the table.
            if category is not IgnoredColumnWarning or times >= len(self.splits):
                warn(message, category)
        return HeldOut(log_proba[self.tested], self.method)


def _takes_groups(splitter: Any) -> bool:
    """scikit-learn's other splitters warn when they are given groups."""
    if not hasattr(splitter, "get_metadata_routing"):
        return True
    is_foreign = not type(splitter).__module__.startswith("sklearn.")
    return is_foreign or bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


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
