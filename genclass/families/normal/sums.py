"""Each row taken out of the same means and scatters, by undoing its update.

Let u = x_i − m_c be the row's gap from its class mean, which rests on κ rows. Without a row of
weight w, the gap is t · u and the scatter is Ψ − w t · uuᵀ, where t = κ / (κ − w). Where that would
lose digits, the result is NaN.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genclass.core.arithmetic import nan_unless_above
from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.latent.components import Components
from genclass.core.layout import gather
from genclass.core.matrices import Matrix, diagonals
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows, one_hot
from genclass.core.values import frozen
from genclass.held_out.downdate import downdate


class Remainder(NamedTuple):
    """What is left without each row. The last axis holds the means if the matrices are full, and
    otherwise the features of one class.
    """

    distance: Array  # squared, from the mean: in units of a full scatter, or else of the features
    size: Array  # of the scatter: its log determinant if it is full, or else its diagonal
    kappa: Array
    rows: Array  # that the scatter rests on


@frozen
class Sums:
    """Means that rest on κ rows each, and scatters that rest on `count`."""

    components: Components
    means: Array  # (C, d)
    kappa: Array  # (C, 1 or d)
    scatter: Sequence[Matrix]  # G matrices
    count: Array  # (G, 1 or d)
    borrowing: Borrowing | None = None  # by which a class's scatter holds the others' rows

    def left_out(self, rows: Rows, log_density: Callable[[Remainder, Array], Array]) -> Array:
        """log f_k(x_i) without row i, (n, K), from `log_density` of a remainder and its rows."""
        result = np.empty((len(rows), rows.n_classes), order="F")

        def fill(members: Array) -> None:
            X = gather(rows.X, members)
            codes = rows.codes[members]
            with np.errstate(divide="ignore", invalid="ignore"):
                if self.components.structure.is_full:
                    values = log_density(self.without(X, codes), X)
                else:
                    *others, own = (log_density(left, X) for left in self._by_feature(X, codes))
                    values = np.where(one_hot(codes, len(others)), own, np.hstack(others))
            result[members] = np.where(np.isfinite(values), values, np.nan)

        order = np.argsort(rows.codes, kind="stable")
        width = rows.n_features + rows.n_classes
        in_threads(fill, [order[run] for run in blocks(len(rows), width, least=256)])
        return result

    def without(self, X: Array, codes: Array, weights: Array | float = 1.0) -> Remainder:
        """For full matrices, and rows that count `weights` (n, 1) times in their mean."""
        components = self.components
        borrowing = self.borrowing
        is_own = one_hot(codes, len(components))
        stretch = self.kappa[codes] / nan_unless_above(self.kappa[codes] - weights)
        added = np.sqrt(weights * stretch) * np.nan_to_num(X - self.means[codes])
        distance, log_det, count = np.empty((3, *is_own.shape))
        for g, served in enumerate(components.served):
            holds = components.matrix_of[codes, None] == g
            lent, share = (
                (borrowing.lent(added, codes, g), borrowing.shares[g]) if borrowing else (0, 0)
            )
            removed = np.where(holds, added, lent)
            count[:, served] = self.count[g] - np.where(holds, 1, share)
            distance[:, served], log_det[:, served] = downdate(
                self.scatter[g], X, self.means[served], removed
            )
        distance[is_own] *= stretch[:, 0] ** 2
        return Remainder(
            distance, log_det, self.kappa.T - is_own * weights, nan_unless_above(count)
        )

    def _by_feature(self, X: Array, codes: Array) -> Iterator[Remainder]:
        """For every class as if the rows were not its own, and last for each row's own class."""
        structure = self.components.structure
        scatters = diagonals(self.scatter)
        own = codes[:1] if codes[0] == codes[-1] else codes  # one code broadcasts
        gap = X - self.means[own]
        stretch = self.kappa[own] / nan_unless_above(self.kappa[own] - 1)
        squares = stretch * gap**2
        values = np.ones(1)
        if structure.is_isotropic:
            squares = over_observed(squares, X)
            values = over_observed(1, X)
        for k, g in enumerate(self.components.matrix_of):
            share = weight = np.full(1, float(structure.pooled))
            if borrowing := self.borrowing:
                share = borrowing.shares[g]
                weight = borrowing.weights[g] * (borrowing.scales[g] / borrowing.scales[own])
            left = scatters[g] - weight * squares if weight.any() else scatters[g]
            count = nan_unless_above(self.count[g] - share * values)
            yield Remainder((X - self.means[k]) ** 2, left, self.kappa[k], count)
        g = self.components.matrix_of[own]
        count = nan_unless_above(self.count[g] - values)
        yield Remainder((stretch * gap) ** 2, scatters[g] - squares, self.kappa[own] - 1, count)


def over_observed(terms: Array | int, X: Array) -> Array:
    """The sum over each row's observed cells, (n, 1)."""
    return np.where(np.isnan(X), 0, terms).sum(axis=1, keepdims=True)
