"""An order of the rows that follows from what they hold, and not from where they stand.

Whatever is dealt or sampled in that order is the same for a shuffled table, and the same for a row
of weight 3 as for three such rows.
"""

from dataclasses import replace

import numpy as np

from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows, positions_of
from genclass.core.values import frozen

_MOST_RANKED = 2**20  # cells, beyond which sorting every column would outlast a fit


@frozen
class Fingerprints:
    """Hashes of the ranks within each column. They ignore the order of the columns too, and the
    units and the names of the labels.
    """

    rows: Array  # equal if and only if rows are equal and of one class
    columns: Array  # those that vary, in the order of their hashes
    classes: Array  # each class's place in the order of their hashes

    @classmethod
    def of(cls, rows: Rows) -> "Fingerprints":
        ranks = _ranks(rows.X)
        copies = rows.copies.astype(np.uint64)
        varying = np.flatnonzero(ranks.max(axis=0) > 1)
        cells = scrambled(ranks[:, varying].astype(np.uint64))
        keys = scrambled(cells.sum(axis=1))
        # Rows with the same ranks in different columns collide until the columns have hashes.
        for _ in range(2):
            classes = sum_keys(copies * keys, rows.codes, rows.n_classes)
            columns = scrambled(copies * scrambled(keys + classes[rows.codes]) @ cells)
            keys = scrambled(cells @ columns + classes[rows.codes])
        # Between columns or classes that hash alike, only position can break the tie.
        column_places = _places(columns)
        class_places = _places(classes)
        keys = cells @ scrambled(column_places) + scrambled(~class_places)[rows.codes]
        return cls(scrambled(keys), varying[column_places.argsort()], class_places.astype(int))


def row_keys(rows: Rows) -> Array:
    """A pseudo-random whole number for each row, which equal rows of a class share."""
    if rows.X.size <= _MOST_RANKED:
        return Fingerprints.of(rows).rows
    return _projected(rows.X)


def distinct_rows(rows: Rows, part: Array | int = 0) -> tuple[Array, Array]:
    """The first of each set of equal rows in a class and part, by key; and the set of each row."""
    cells = part * rows.n_classes + rows.codes.astype(int)
    return np.unique(row_keys(rows) + cells.astype(np.uint64), True, True)[1:]


def subsample(rows: Rows, most: Array | float) -> tuple[Array, Array]:
    """A systematic sample of at most so many rows of each class: their positions and weights.

    A class that is small enough is taken as it is. In the others, a row is picked about as often as
    its weight says, and then counts once.
    """
    count = rows.class_count
    sizes = np.minimum(count, np.ceil(most))
    whole = np.flatnonzero((sizes == count)[rows.codes])
    keys = row_keys(rows) if len(whole) < len(rows) else whole

    def pick(k: np.integer) -> Array:
        members = _by_key(positions_of(rows.codes, k), keys)
        places = (np.arange(sizes[k]) + 0.5) * count[k] / sizes[k]
        if rows.weights is not None:
            places = rows.weights[members].cumsum().searchsorted(places, "right")
        return members[places.astype(int)]

    positions = np.concatenate([whole, *in_threads(pick, np.flatnonzero(sizes < count))])
    weights = np.ones(len(positions))
    weights[: len(whole)] = rows[whole].repeats
    return positions, weights


def subsampled(rows: Rows, most: Array | float) -> Rows:
    """`subsample`, as rows."""
    positions, weights = subsample(rows, most)
    return replace(rows[positions], weights=weights)


def _projected(X: Array) -> Array:
    """Hashes of a weighted sum of each row, with weights on which different rows seldom tie."""
    weights = np.cos(np.arange(X.shape[1]))

    def project(run: slice) -> Array:
        # Unlike BLAS, einsum rounds a row alike wherever it stands, given one memory layout.
        block = np.ascontiguousarray(X[run], float)
        sums = np.einsum("ij,j", block, weights)
        if np.isnan(sums.sum()):
            sums = np.einsum("ij,j", np.nan_to_num(block, nan=np.pi), weights)
        return scrambled(sums.view(np.uint64))

    return np.concatenate(in_threads(project, blocks(len(X), X.shape[1] // 8)))


def _by_key(positions: Array, keys: Array) -> Array:
    """In the order of their keys. As those keys' last bits, they sort five times as fast."""
    bits = len(keys).bit_length()
    packed = keys[positions] >> bits << bits | positions.view(np.uint64)
    return np.sort(packed).view(int) & (2**bits - 1)


def _places(keys: Array) -> Array:
    return keys.argsort(kind="stable").argsort().astype(np.uint64)


def _ranks(X: Array) -> Array:
    """Each cell's place among the distinct values of its column, from 1; 0 if it is missing."""
    order = np.asfortranarray(X).argsort(axis=0)
    ordered = np.take_along_axis(X, order, axis=0)
    places = np.ones(X.shape, int)
    places[1:] += (ordered[1:] != ordered[:-1]).cumsum(axis=0)
    result = np.empty_like(places)
    np.put_along_axis(result, order, np.where(np.isnan(ordered), 0, places), axis=0)
    return result


def sum_keys(keys: Array, codes: Array, count: int) -> Array:
    """One key for each set of rows."""
    total = np.zeros(count, np.uint64)
    np.add.at(total, codes, keys)
    return scrambled(total)


def scrambled(keys: Array) -> Array:
    """SplitMix64's output function."""
    keys = keys + 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> shift)) * factor
    return keys ^ (keys >> 31)
