"""Count, mean and centred scatter per class: all that a normal model needs of its rows."""

from dataclasses import field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from genclass.core.arithmetic import picked, positive_or_one
from genclass.core.layout import gather
from genclass.core.matrices import (
    Dense,
    Diagonal,
    LowRank,
    Matrix,
    blocks_on,
    is_wide,
    require_dense,
    summed,
)
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import (
    Array,
    Rows,
    all_finite,
    is_observed,
    positions_in,
    positions_of,
    subset,
)
from genclass.core.structure import Structure
from genclass.core.values import frozen


@frozen
class Moments:
    """Summaries that merge. They are centred, since raw sums lose every digit at a large offset.

    A full scatter is NaN if a value is missing. A diagonal one uses the cells that it has.
    """

    structure: Structure
    count: Array  # (K,) rows
    cells: Array  # (K, d) observed values, or (K, 1) if the columns have the same number
    mean: Array  # (K, d)
    scatter: tuple[Matrix, ...]  # G sums of (x − mean)(x − mean)ᵀ
    squares: Array  # (K, d): each class's part in their diagonals
    # (2, K, d) sums of third and fourth powers, which say how far to trust a class's own variance.
    tails: Array | None = field(default=None, kw_only=True)

    @classmethod
    def empty(cls, structure: Structure, n_classes: int, n_features: int) -> "Moments":
        scatter = (_zero(structure, n_features),) * structure.n_matrices(n_classes)
        count = np.zeros(n_classes)
        zeros = np.zeros((n_classes, n_features))
        tails = None if structure.pooled else np.zeros((2, n_classes, n_features))
        return cls(structure, count, count[:, None], zeros, scatter, zeros, tails=tails)

    @classmethod
    def of(cls, rows: Rows, structure: Structure, tails: bool = True) -> "Moments":
        """One pass over the rows. Only the default prior on unpooled covariances needs `tails`."""
        n, d = rows.X.shape
        if structure.is_full and not is_wide(n, d):
            require_dense(d, 3 * structure.n_matrices(rows.n_classes))
        # Runs long enough to outweigh the cost of visiting each class, and of merging.
        size = structure.n_matrices(rows.n_classes) * d**2 * structure.is_full
        cells = max(2**18, 2**16 * rows.n_classes, 20 * size)
        runs = blocks(n, d, least=min(cells // d, 2**18))
        tails = tails and not structure.pooled
        parts = in_threads(lambda run: _of_run(rows, run, structure, tails), runs)
        return reduce(cls.merge, parts)

    @property
    def n_rows(self) -> float:
        return self.count.sum()

    @property
    def n_features(self) -> int:
        return self.mean.shape[1]

    @property
    def is_finite(self) -> bool:
        return all_finite(self.total_variance)

    @cached_property
    def within(self) -> Matrix:
        """The scatter about the class means, over all classes."""
        return summed(self.scatter)

    @cached_property
    def grand_mean(self) -> Array:
        # Measured from an observed mean, so that a constant column gives exactly its value.
        origin = self.mean[self.cells.argmax(axis=0), np.arange(self.n_features)]
        return origin + (ratio(self.cells, self.cells.sum(axis=0)) * (self.mean - origin)).sum(0)

    @property
    def filled_mean(self) -> Array:
        """The class means, and the grand mean where a class has no value."""
        return np.where(self.cells > 0, self.mean, self.grand_mean)

    @property
    def within_dof(self) -> Array:
        """The degrees of freedom of each class's scatter, shaped like `cells`."""
        return np.maximum(self.cells - 1, 0)

    @property
    def between(self) -> Array:
        """Rows B (K, d) whose BᵀB is the scatter of the class means."""
        return np.sqrt(self.cells) * (self.mean - self.grand_mean)

    @cached_property
    def total_variance(self) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            within = sum(matrix.diagonal for matrix in self.scatter)
            return ratio(within + (self.between**2).sum(axis=0), self.cells.sum(axis=0))

    def merge(self, other: "Moments") -> "Moments":
        cells = self.cells + other.cells
        share = ratio(other.cells, cells)
        with np.errstate(invalid="ignore", over="ignore"):
            gap = other.mean - self.mean
            scatter = [a + b for a, b in zip(self.scatter, other.scatter, strict=True)]
            tails = None
            if self.tails is not None or other.tails is not None:
                tails = self.moved_tails(-share * gap) + other.moved_tails((1 - share) * gap)
            return Moments(
                self.structure,
                self.count + other.count,
                cells,
                self.mean + share * gap,
                self.structure.plus_outer(scatter, np.sqrt(self.cells * share) * gap),
                self.squares + other.squares + self.cells * share * gap**2,
                tails=tails,
            )

    def moved_tails(self, offset: Array) -> Array:
        """The `tails`, once `offset` is added to each deviation. If they were not kept, as in older
        files, the rows count as normal.
        """
        tails = self.tails
        if tails is None:
            fourth = 3 * ratio(self.squares**2, self.cells) * (self.cells - 1) / (self.cells + 1)
            tails = np.array([np.zeros_like(fourth), fourth])
        cells = self.cells
        squares = self.squares
        third = tails[0] + offset * (3 * squares + cells * offset**2)
        fourth = tails[1] + offset * (4 * tails[0] + offset * (6 * squares + cells * offset**2))
        return np.array([third, fourth])

    def select(self, columns: Array) -> "Moments":
        if len(columns) == self.n_features:
            return self
        return replace(
            self,
            cells=per_column(self.cells, columns),
            mean=self.mean[:, columns],
            scatter=blocks_on(self.scatter, columns),
            squares=self.squares[:, columns],
            tails=None if self.tails is None else self.tails[..., columns],
        )

    def pooled(self) -> "Moments":
        """The same rows, under one covariance for all classes."""
        structure = replace(self.structure, pooled=True)
        return replace(self, structure=structure, scatter=(self.within,), tails=None)

    def among(self, codes: Array, n_classes: int) -> "Moments":
        """The same moments as classes `codes` of `n_classes`, the others being empty."""
        source = np.full(n_classes, -1)
        source[codes] = positions_in(codes)

        def spread(values: Array) -> Array:
            return np.concatenate([values, np.zeros_like(values[:1])])[source]

        scatter = self.scatter
        if not self.structure.pooled:
            padded = (*scatter, _zero(self.structure, self.n_features))
            scatter = picked(padded, source)
        count, cells, mean = spread(self.count), spread(self.cells), spread(self.mean)
        squares = spread(self.squares)
        tails = None if self.tails is None else np.array([*map(spread, self.tails)])
        return Moments(self.structure, count, cells, mean, scatter, squares, tails=tails)


def observed_moments(rows: Rows, pooled: bool) -> Moments:
    """Each column's moments from the cells that it has."""
    return Moments.of(rows, Structure(pooled, "diagonal"))


def typical_variances(moments: Moments) -> Array:
    """The pooled variances, with one row's worth of the total so that they are never zero."""
    dof = moments.within_dof.sum(axis=0)
    return (moments.within.diagonal + moments.total_variance) / (dof + 1)


def ratio(numerator: Array, count: Array) -> Array:
    """numerator / count, where a count of zero goes with a numerator of zero."""
    return numerator / positive_or_one(count)


def per_column(values: Array, columns: Array) -> Array:
    """Select from an array that has either one column per feature or one for all."""
    return values if values.shape[-1] == 1 else values[..., columns]


def _zero(structure: Structure, n_features: int, n_rows: int = 0) -> Matrix:
    """In the layout that will suit the scatter of that many rows."""
    base = np.zeros(n_features)
    if not structure.is_full:
        return Diagonal(base)
    if is_wide(n_rows, n_features):
        return LowRank(base, np.empty((0, n_features)))
    return Dense(np.zeros((n_features, n_features)))


def _of_run(rows: Rows, run: slice, structure: Structure, with_tails: bool) -> Moments:
    K, d, codes = rows.n_classes, rows.n_features, rows.codes[run]
    classes = [positions_of(codes, k) + run.start for k in range(K)]
    count = np.zeros(K)
    cells, mean, squares = np.zeros((3, K, d))
    tails = np.zeros((2, K, d)) if with_tails else None
    sizes = [len(codes)] if structure.pooled else map(len, classes)
    scatter = [_zero(structure, d, size) for size in sizes]
    with np.errstate(invalid="ignore", over="ignore"):
        for k, members in enumerate(classes):
            if not len(members):
                continue
            g = 0 if structure.pooled else k
            X = gather(rows.X, members)
            weights = subset(rows.weights, members)
            count[k] = len(X) if weights is None else weights.sum()
            cells[k], mean[k] = _centre(X, weights, skip_missing=not structure.is_full)
            if tails is not None:
                tails[:, k] = _tails(X, weights)
            before = scatter[g].diagonal
            scatter[g] = scatter[g].plus_outer(X)
            squares[k] = scatter[g].diagonal - before
    if (cells == cells[:, :1]).all():
        cells = cells[:, :1]
    return Moments(
        structure, count, cells, mean, tuple(scatter), np.maximum(squares, 0), tails=tails
    )


def _tails(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """The sums of third and fourth powers, given √weight · (x − mean)."""
    undo = np.ones(len(X)) if weights is None else weights**-0.5
    powers = X * X
    powers *= X
    return undo @ powers, undo**2 @ np.multiply(powers, X, out=powers)


def _centre(X: Array, weights: Array | None, skip_missing: bool) -> tuple[Any, Array]:
    """Turn X into √weight · (x − mean), in place. Return the cells and the mean."""
    repeats = np.ones(len(X)) if weights is None else weights
    cells = repeats.sum()
    origin = X[0].copy()  # measured from here, a constant column has exactly no scatter
    if skip_missing and np.isnan(origin.sum()):
        first = X[np.isnan(X).argmin(axis=0), np.arange(X.shape[1])]
        origin = np.where(np.isnan(first), 0, first)
    X -= origin
    shift = repeats @ X / cells
    if skip_missing and np.isnan(shift.sum()):
        observed = is_observed(X)
        X[~observed] = 0
        cells = repeats @ observed
        shift = ratio(repeats @ X, cells)
        X -= shift * observed
    else:
        X -= shift
    if weights is not None:
        X *= np.sqrt(weights)[:, None]
    return cells, origin + shift
