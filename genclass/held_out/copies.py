"""Equal rows that are copies of one record, and so must be held out together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genclass.core.rows import Array, Rows, positions_in
from genclass.held_out.content import distinct_rows, row_keys

_FEWEST = 5  # repeated rows; fewer could not move a score
_PROBES = 64


def copied_rows(rows: Rows) -> Array | None:
    """Codes 0..G−1 that copies share, or None if the table has no copies.

    Coarse columns make rows equal by chance, but then they make others nearly equal too. So equal
    rows are copies only if most of them have no such neighbour. A weight counts as repeats.
    """
    first, equal = distinct_rows(rows)
    repeated = first[np.bincount(equal, rows.copies) > 1]
    if len(repeated) < _FEWEST:
        return None
    distinct = np.nan_to_num(rows.X[first], nan=np.inf)
    # A change of level moves two dummies, so a column of two values counts half.
    is_two_valued = ((distinct == distinct.min(axis=0)) | (distinct == distinct.max(axis=0))).all(0)
    steps = np.where(is_two_valued, 0.5, 1)
    probes = repeated[row_keys(replace(rows[repeated], weights=None)).argsort()[:_PROBES]]
    has_neighbour = [((distinct != row) @ steps <= 1).sum() > 1 for row in distinct[equal[probes]]]
    return equal if np.mean(has_neighbour) < 0.5 else None


def in_one_group(groups: Array, codes: Array) -> Array:
    """For each class, whether one group holds all its rows."""
    return np.bincount(np.unique(np.c_[codes, pd.factorize(groups)[0]], axis=0)[:, 0]) == 1


def separable(groups: Array, codes: Array) -> Array:
    """The groups, but for a class that lies in one: no fit could learn it, so its rows part."""
    alone = -1 - positions_in(groups)
    return pd.factorize(np.where(in_one_group(groups, codes)[codes], alone, groups))[0]
