"""Each row taken out of the same means and scatters, by undoing its update.

Let u = x_i − m_c be the row's gap from its class mean, which rests on κ rows. Without the row, the
gap is t · u and the scatter is Ψ − t · uuᵀ, where t = κ / (κ − 1). Where that would lose digits,
the result is NaN.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.layout import gather
from genclass.core.matrices import Matrix, diagonals, squared_norm
from genclass.core.moments import Moments
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

LEAST_LEFT = 1e-4  # a downdate that leaves a smaller share of a scatter loses too many digits


@dataclass(frozen=True, eq=False)
class Without:
    """What is left without each row. The last axis holds classes if the matrices are full, and
    otherwise the features of one class.
    """

    kappa: Array
    count: Array
    distance: Array  # squared, from the mean: in units of a full scatter, or else of the features
    size: Array  # of the scatter: its log determinant if it is full, or else its diagonal


@dataclass(frozen=True, eq=False)
class Sums:
    """Means that rest on κ rows each, and scatters that rest on `count`."""

    structure: Structure
    means: Array  # (K, d)
    kappa: Array  # (K, 1 or d)
    scatter: Sequence[Matrix]  # G matrices
    count: Array  # (G, 1 or d)
    borrowing: Borrowing | None = None  # by which a class's scatter holds the others' rows

    def left_out(self, rows: Rows, log_densities: Callable[["Block"], Iterator[Array]]) -> Array:
        """log f_k(x_i) without row i, (n, K), given the log densities for `Block.without`."""
        result = np.empty((len(rows), rows.n_classes), order="F")

        def fill(members: Array) -> None:
            block = Block(self, gather(rows.X, members), rows.codes[members])
            with np.errstate(divide="ignore", invalid="ignore"):
                *others, own = log_densities(block)
            values = np.hstack(others)
            values[np.arange(len(members)), block.codes] = own[:, 0]
            result[members] = np.where(np.isfinite(values), values, np.nan)

        order, width = np.argsort(rows.codes, kind="stable"), rows.X.shape[1] + rows.n_classes
        in_threads(fill, [order[run] for run in blocks(len(rows), width, least=256)])
        return result


@dataclass(frozen=True, eq=False)
class Block:
    """Some of the rows, sorted by class."""

    sums: Sums
    X: Array
    codes: Array

    def without(self) -> Iterator[Without]:
        """For every class as if the rows were not its own, and last for each row's own class."""
        return self._full() if self.sums.structure.is_full else self._by_feature()

    def sum(self, terms: Array | int) -> Array:
        """Add over each row's observed features, to (n, 1)."""
        terms = np.broadcast_to(terms, self.X.shape)
        return terms.sum(axis=1, keepdims=True, where=self._observed)

    def _full(self) -> Iterator[Without]:
        """By the Sherman–Morrison formula."""
        sums, n = self.sums, len(self.X)
        present, position = np.unique(self._own, return_inverse=True)
        own_uu, own_log_det = np.empty((2, n, 1))
        for g, scatter in enumerate(sums.scatter):
            served = slice(None) if sums.structure.pooled else slice(g, g + 1)
            # The gap from mean k is v = u + start − end_k.
            u, origin = scatter.whiten(self._gap), sums.means[present[0]]
            starts = scatter.whiten(sums.means[present] - origin)
            ends = scatter.whiten(sums.means[served] - origin)
            uu = squared_norm(u)[:, None]
            cross = np.einsum("ij,ij->i", u, starts[position])[:, None] - u @ ends.T
            vv = uu + 2 * cross + cdist(starts, ends, "sqeuclidean")[position]
            is_own = slice(None) if sums.structure.pooled else self.codes == g
            own_uu[is_own], own_log_det[is_own] = uu[is_own], scatter.log_det
            share, weight, uv = float(sums.structure.pooled), self._stretch, uu + cross
            if sums.borrowing:
                lent = scatter.whiten(sums.borrowing.lent(self._gap, self._own, g))
                share, uu = sums.borrowing.shares[g, 0], squared_norm(lent)[:, None]
                uv = np.vecdot(lent, u + starts[position] - ends)[:, None]
            elif not sums.structure.pooled:
                weight = np.zeros(1)
            left = positive(1 - weight * uu, LEAST_LEFT)
            distance = vv + weight / left * uv**2
            log_det = scatter.log_det + np.log(left)
            yield Without(sums.kappa[served, 0], sums.count[g] - share, distance, log_det)
        left = positive(1 - self._stretch * own_uu, LEAST_LEFT)
        distance, log_det = self._stretch**2 * own_uu / left, own_log_det + np.log(left)
        yield Without(
            sums.kappa[self._own] - 1, sums.count[self._own_matrix] - 1, distance, log_det
        )

    def _by_feature(self) -> Iterator[Without]:
        sums, squares, values = self.sums, self._stretch * self._gap**2, np.ones(1)
        if sums.structure.shape == "isotropic":
            squares, values = self.sum(squares), self.sum(1)
        scatters = diagonals(sums.scatter)
        for g, left in enumerate(scatters):
            share = weight = np.full(1, float(sums.structure.pooled))
            if lending := sums.borrowing:
                share, scales = lending.shares[g], lending.scales
                weight = lending.weights[g] * (scales[g] / scales[self._own])
            left = left - weight * squares if weight.any() else left
            count = sums.count[g] - share * values
            for k in range(len(sums.means)) if sums.structure.pooled else [g]:
                yield Without(sums.kappa[k], count, (self.X - sums.means[k]) ** 2, left)
        left, count = scatters[self._own_matrix] - squares, sums.count[self._own_matrix] - values
        yield Without(sums.kappa[self._own] - 1, count, (self._stretch * self._gap) ** 2, left)

    @cached_property
    def _own(self) -> Array:
        """The codes; just one if all are the same, so that what they select is broadcast."""
        return self.codes[:1] if self.codes[0] == self.codes[-1] else self.codes

    @property
    def _own_matrix(self) -> Array:
        return np.zeros(1, int) if self.sums.structure.pooled else self._own

    @cached_property
    def _gap(self) -> Array:
        return self.X - self.sums.means[self._own]

    @cached_property
    def _stretch(self) -> Array:
        kappa = self.sums.kappa[self._own]
        return kappa / positive(kappa - 1)

    @cached_property
    def _observed(self) -> Array | bool:
        missing = np.isnan(self.X)
        return ~missing if missing.any() else True


def total_variance_without(X: Array, moments: Moments) -> Array:
    """Each feature's variance over all other rows; NaN if it may be constant there."""
    cells, total = moments.cells.sum(axis=0), moments.total_variance
    left = (cells * total - cells / (cells - 1) * (X - moments.grand_mean) ** 2) / (cells - 1)
    return np.where(np.isnan(X), total, positive(left, LEAST_LEFT * total))


def positive(values: Array, least: Array | float = 0.0) -> Array:
    return np.where(values > least, values, np.nan)
