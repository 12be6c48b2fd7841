"""Rows cut into folds, so that what a model chooses from the data is chosen without them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np

from genclass.core.matrices import squared_norm
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_DIAGONAL, Structure

FOLDS = 20


def folds(codes: Array, count: int = FOLDS) -> list[Array]:
    """The rows of each fold. Every class is dealt out evenly."""
    order = np.argsort(codes, kind="stable")
    return [order[start::count] for start in range(min(count, len(codes)))]


def weighted_folds(rows: Rows, count: int) -> Iterator[tuple[Rows, Rows, Array]]:
    """Training rows, test rows and the test rows' positions, for folds that balance the classes.

    Classes, and rows within them, are dealt out by their distance from the centre, and a row of
    weight w is dealt w times. So the rows' order, labels and units do not change the folds.
    """
    whole = Moments.of(rows, POOLED_DIAGONAL)
    gaps = ratio(np.nan_to_num(rows.X - whole.grand_mean), np.sqrt(whole.total_variance))
    distance = squared_norm(gaps)
    of_class = np.bincount(rows.codes, rows.repeats * distance)[rows.codes]
    order = np.lexsort((distance.round(9), of_class.round(6)))
    unit = min(1.0, float(np.median(rows.repeats)))
    laps, rest = np.divmod(np.append(0, rows.repeats[order].cumsum()) / unit, count)
    for fold in range(count):
        held = np.empty(len(rows))
        held[order] = np.diff(laps + np.clip(rest - fold, 0, 1)) * unit
        kept = rows.repeats - held
        train, test = (np.flatnonzero(part > 1e-9 * rows.repeats) for part in (kept, held))
        if len(train) and len(test):
            yield replace(rows, weights=kept)[train], replace(rows, weights=held)[test], test


def moments_without_folds(
    rows: Rows, structure: Structure, tails: bool = False, count: int = FOLDS
) -> Iterator[tuple[Array, Moments]]:
    """Each fold, with the moments of the other rows."""
    (n, d), K, each = rows.X.shape, rows.n_classes, folds(rows.codes, count)
    if n < 5 * count * K or n < count * d * structure.n_matrices(K) * structure.is_full:
        for fold in each:  # the rows take less room than the moments of the folds would
            yield fold, Moments.of(rows.without(fold), structure, tails)
        return
    parts = [Moments.of(rows[fold], structure, tails) for fold in each]
    empty = Moments.empty(structure, K, d)
    before = accumulate(parts[:-1], Moments.merge, initial=empty)
    after = list(accumulate(parts[:0:-1], Moments.merge, initial=empty))[::-1]
    yield from zip(each, map(Moments.merge, before, after), strict=True)


def moments_without(rows: Rows, which: Array, structure: Structure) -> Iterator[Moments]:
    """The moments of all rows but one, for each of `which`, with no subtraction to lose digits."""
    for run in np.split(which, range(256, len(which), 256)):
        others = np.delete(np.arange(len(rows)), run)
        if len(others) < 256:
            for i in run:
                yield Moments.of(rows.without(i), structure)
            continue
        # One of the others stays with the run, so that no part is empty.
        rest = Moments.of(rows[others[1:]], structure)
        for i in run:
            yield rest.merge(Moments.of(rows[np.append(run[run != i], others[0])], structure))
