"""Rows dealt into folds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from genclass.core.rows import Array, Rows, positions_in, positions_of
from genclass.core.values import frozen
from genclass.held_out.content import row_keys, scrambled, sum_keys
from genclass.held_out.copies import separable

FOLDS = 10
_MOST_COPIES = 2**21  # beyond which they are dealt in bundles


@frozen
class Folds:
    """Which rows each fold tests, and which it learns from. No row is tested twice."""

    fold: Array  # (n,): the one that tests each row; −1 for a row that is never tested
    # (F, n): the times that each fold trains on each row. None means once on every untested row.
    train: Array | None = None
    by_group: bool = False

    @classmethod
    def one_by_one(cls, n_rows: int, tested: Array) -> "Folds":
        """Leave-one-out, for the rows at these positions."""
        fold = np.full(n_rows, -1)
        fold[tested] = positions_in(tested)
        return cls(fold)

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """The positions of each fold's training rows and test rows."""
        for f in range(len(self)):
            train = self.fold != f if self.train is None else self.train[f]
            yield positions_in(train).repeat(train), positions_of(self.fold, f)

    @property
    def tested(self) -> Array:
        return np.flatnonzero(self.fold >= 0)

    @property
    def training(self) -> Array:
        """`train`, also where that is implied."""
        return (
            self.fold != np.arange(max(len(self), 1))[:, None] if self.train is None else self.train
        )

    @property
    def method(self) -> str:
        return (
            "one split" if len(self) == 1 else f"{len(self)}-fold"
        ) + " by group" * self.by_group

    def restricted_to(self, rows: Array) -> "Folds":
        """With only the rows in this mask held out."""
        folds = np.unique(np.append(-1, np.where(rows, self.fold, -1)), return_inverse=True)[1]
        return replace(self, fold=folds[1:] - 1)

    def evened(self, codes: Array, order: Array) -> "Folds":
        """Trim each class to the same size in every training set, from the end of `order`.

        Otherwise the smaller count reveals the tested row's class.
        """
        train = self.training
        for k in np.flatnonzero(np.bincount(codes) > 1):
            members = order[codes[order] == k]
            counted = train[:, members].cumsum(axis=1)
            train[:, members] &= counted <= counted[:, -1].min()
        return replace(self, train=train)


def deal(
    rows: Rows, groups: Array | None = None, count: int = FOLDS, seed: int = 0, even: bool = False
) -> tuple[Folds, Array, Array]:
    """Deal the rows out in turn, class by class, to at most `count` folds.

    A group stays whole. Without groups, the copies that a weight stands for are dealt one by one,
    so a weighted row may be cut into pieces. For `even`, see `Folds.evened`.

    Returns the folds of the pieces, each piece's row, and each piece's weight.
    """
    copies = rows.copies if groups is None else np.ones(len(rows), int)
    copies = -(-copies // (1 + (copies - 1).sum() // _MOST_COPIES))
    source = positions_in(rows).repeat(copies)
    place = dealing_order(rows, groups, seed, source)
    pieces, first, sizes = np.unique(source * count + place % count, True, return_counts=True)
    positions, fold = np.divmod(pieces, count)
    folds = Folds(fold, by_group=groups is not None)
    if even:
        folds = folds.evened(rows.codes[positions], place[first].argsort())
    return folds, positions, rows.repeats[positions] * sizes / copies[positions]


def dealing_order(
    rows: Rows, groups: Array | None = None, seed: int = 0, source: Array | slice = slice(None)
) -> Array:
    """Each row's place, which the rows of a group share. The rarest class comes first, and within
    it the largest group; a group counts under its rarest class. The rest is random by content.

    Without groups, the places are those of the rows at `source`, which may repeat them.
    """
    keys = scrambled(row_keys(rows) + np.uint64(seed))
    count = rows.class_count
    counted = keys * rows.copies.astype(np.uint64)
    by_rarity = np.lexsort((sum_keys(counted, rows.codes, len(count)), count.round(6)))
    rarity = by_rarity.argsort()[rows.codes]
    if groups is None:
        return np.lexsort((_apart(keys[source], rarity[source]), rarity[source])).argsort()
    sizes = np.bincount(groups, rows.copies)
    rarest = np.full(len(sizes), len(count))
    np.minimum.at(rarest, groups, rarity)
    return np.lexsort((sum_keys(counted, groups, len(sizes)), -sizes, rarest)).argsort()[groups]


def dealt_rows(rows: Rows, count: int = FOLDS) -> tuple[Rows, Folds]:
    """`deal` by the rows' own groups, with the pieces as rows of their own."""
    groups = None if rows.groups is None else separable(rows.groups, rows.codes)
    folds, positions, weights = deal(rows, groups, count)
    return rows if rows.weights is None else replace(rows[positions], weights=weights), folds


def _apart(keys: Array, classes: Array) -> Array:
    """With a key of its own for each repeat. Dealt side by side, equal rows would spread so evenly
    that each fold mirrored its training rows, and noise would seem to predict.
    """
    tied = keys + classes.astype(np.uint64)
    turn = pd.Series(tied).groupby(tied).cumcount().to_numpy(np.uint64)
    return np.where(turn > 0, scrambled(scrambled(tied) + turn), keys)
