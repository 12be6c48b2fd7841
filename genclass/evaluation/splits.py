"""The folds that a user asks for with `cv`."""

from numbers import Integral
from typing import Any

import numpy as np

from genclass.core.rows import Array, positions_in
from genclass.held_out.folds import Folds, deal
from genclass.tables.labelled import Labelled


def folds_of(cv: Any, table: Labelled, seed: int) -> Folds:
    """`cv` is a number of folds, a scikit-learn splitter, or one or more (train, test)."""
    if isinstance(cv, Integral):
        if not 2 <= int(cv) <= table.n_units:
            raise ValueError(
                f"cv must be from 2 to {table.n_units:,} folds, since none may be empty, not {cv}."
            )
        return deal(table.rows, table.groups, int(cv), seed)[0]
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be a number of folds, a splitter or (train, test), not {cv!r}.")
    everyone = positions_in(table)
    if hasattr(cv, "split"):
        cv = cv.split(
            table.codes[:, None], table.codes, table.groups if _takes_groups(cv) else None
        )
    splits = list(cv)
    if len(splits) == 2 and np.ndim(np.asarray(splits[0], dtype=object)[0]) == 0:
        splits = [splits]
    splits = [(everyone[np.asarray(a)], everyone[np.asarray(b)]) for a, b in splits]
    _require_held_out(splits, table.stated_groups)  # copies are no reason to refuse the split
    fold = np.full(len(table), -1)
    for f, (_, test) in enumerate(splits):
        fold[test] = f
    times = np.array([np.bincount(train, minlength=len(table)) for train, _ in splits])
    return Folds(fold, times, table.stated_groups is not None)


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
        if groups is not None and set(groups[train]) & set(groups[test]):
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
