"""Which rows must be held out together: those of one group, and copies of one row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genclass.core.rows import Array
from genclass.tables.schema import Table

_SHUFFLES = 3


def effective_groups(features: Table, codes: Array, groups: Any = None) -> Array | None:
    """Codes 0..G−1 for the user's `groups` merged with copied rows; None if all rows stand alone.

    `features` are the columns that the model sees, of any type, and `codes` the classes as 0..K−1.
    """
    n, copies = len(codes), copied_rows(features, codes)
    if groups is None:
        return copies
    stated = group_codes(groups, n)
    if copies is None:
        return stated
    links = coo_array((np.ones(n), (stated, n + copies)), shape=(2 * n, 2 * n))
    merged = pd.factorize(connected_components(links, directed=False)[1][stated])[0]
    # Equal rows that tie most of the table together are common values, and not copied records.
    return merged if np.bincount(merged).max() <= n / 2 else stated


def in_one_group(groups: Array, codes: Array) -> Array:
    """For each class, whether it has several rows and one group holds them all."""
    by_class = pd.Series(groups).groupby(codes)
    return ((by_class.nunique() == 1) & (by_class.size() > 1)).to_numpy()


def copied_rows(features: Table, codes: Array) -> Array | None:
    """Codes 0..G−1 that copies share, or None if there are no copies.

    Coarse columns make equal rows by chance. So equal rows are copies only where far more of them
    occur than after shuffling each column within the classes: in the whole table, or in one class.
    """
    frame, count = pd.DataFrame(features, copy=False), np.bincount(codes)
    equal = _equal_rows((column for _, column in frame.items()), codes)
    repeats = _repeats(equal, codes)
    if not _far_more(repeats.sum(), 0):
        return None
    rng, chance = np.random.default_rng(0), np.zeros(len(count))
    in_order = np.sort(codes)
    for _ in range(_SHUFFLES):
        shuffled = (c.iloc[np.argsort(codes + rng.random(len(codes)))] for _, c in frame.items())
        chance += _repeats(_equal_rows(shuffled, in_order), in_order) / _SHUFFLES
    copied = (_far_more(repeats, chance) | _far_more(repeats.sum(), chance.sum()))[codes]
    if not copied.any():
        return None
    return pd.factorize(np.where(copied, equal, -1 - np.arange(len(codes))))[0]


def _far_more(repeats: Any, chance: Any) -> Any:
    # Correlated columns repeat more often than shuffled ones, so the margin is wide.
    return repeats > 2 * chance + 4 * np.sqrt(chance + 1)


def _equal_rows(columns: Iterable[pd.Series], codes: Array) -> Array:
    """Codes that rows share if they agree in their class and in every column."""
    equal = codes.astype(np.int64)
    for column in columns:
        values, levels = pd.factorize(column, use_na_sentinel=False)
        equal, distinct = pd.factorize(equal * len(levels) + values)
        if len(distinct) == len(codes):
            break
    return equal


def _repeats(equal: Array, codes: Array) -> Array:
    """For each class, the number of rows that equal an earlier one."""
    return np.bincount(codes, pd.Index(equal).duplicated())


def group_codes(groups: Any, n_rows: int) -> Array:
    if np.shape(groups) != (n_rows,):
        raise ValueError(
            f"groups must hold one value for each of the {n_rows} rows. Give the column itself, "
            "not its name."
        )
    codes, found = pd.factorize(np.asarray(groups))
    if codes.min() < 0 or len(found) < 2:
        raise ValueError("groups must name at least two groups, and one for every row.")
    return codes
