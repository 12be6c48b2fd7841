"""Pseudo-random numbers that follow from what a table holds, and not from how it is laid out.

Whatever is drawn in their order does not depend on the order of the rows, columns or labels, nor on
the units.
"""

from dataclasses import dataclass

import numpy as np

from genclass.core.rows import Array, Rows


@dataclass(frozen=True, eq=False)
class Content:
    """Hashes of the ranks within each column."""

    keys: Array  # of the rows; equal just where rows are equal and of one class
    columns: Array  # those that vary, in the order of their content
    classes: Array  # each class's place in the order of their content

    @classmethod
    def of(cls, rows: Rows) -> "Content":
        ranks = _ranks(rows.X)
        varying = np.flatnonzero(ranks.max(axis=0) > 1)
        cells = _scrambled(ranks[:, varying].astype(np.uint64))
        keys = _scrambled(cells.sum(axis=1))
        for _ in range(2):  # coarse rows are told apart only once their columns are
            classes = _sums(keys, rows.codes, rows.n_classes)
            columns = _scrambled(_scrambled(keys + classes[rows.codes]) @ cells)
            keys = _scrambled(cells @ columns + classes[rows.codes])
        # Where the table is symmetric, only position can break the ties.
        column_places, class_places = _places(columns), _places(classes)
        keys = cells @ _scrambled(column_places) + _scrambled(~class_places)[rows.codes]
        return cls(_scrambled(keys), varying[column_places.argsort()], class_places.astype(int))

    def folds(self, codes: Array, groups: Array | None, count: int) -> Array:
        """Each row's fold, with the classes spread evenly and every group kept whole.

        It is −1 for the rows of a class that would fall into one fold: they are never held out.
        """
        groups = np.arange(len(codes)) if groups is None else groups
        K = len(self.classes)
        rarity = np.lexsort((self.classes, np.bincount(codes, minlength=K))).argsort()
        order = dealing_order(
            groups, rarity[codes], _sums(self.keys, groups, int(groups.max()) + 1)
        )
        fold = (order.argsort() % count)[groups]
        spread = np.bincount(np.unique(codes * count + fold) // count, minlength=K)
        return np.where(spread[codes] > 1, fold, -1)


def dealing_order(groups: Array, rarity: Array, keys: Array) -> Array:
    """The groups by their rarest class, then the largest first, and then by their keys.

    `rarity` is the place of each row's class, from the rarest on.
    """
    rarest = np.full(len(keys), rarity.max() + 1)
    np.minimum.at(rarest, groups, rarity)
    return np.lexsort((keys, -np.bincount(groups), rarest))


def _places(keys: Array) -> Array:
    return keys.argsort(kind="stable").argsort().astype(np.uint64)


def _ranks(X: Array) -> Array:
    """Each cell's place among the distinct values of its column, from 1; 0 if it is missing."""
    order = X.argsort(axis=0)
    ordered = np.take_along_axis(X, order, axis=0)
    places = np.ones(X.shape, int)
    places[1:] += (ordered[1:] != ordered[:-1]).cumsum(axis=0)
    result = np.empty_like(places)
    np.put_along_axis(result, order, np.where(np.isnan(ordered), 0, places), axis=0)
    return result


def _sums(keys: Array, codes: Array, count: int) -> Array:
    """A key for each set of rows."""
    total = np.zeros(count, np.uint64)
    np.add.at(total, codes, keys)
    return _scrambled(total)


def _scrambled(keys: Array) -> Array:
    """SplitMix64's output function."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))
