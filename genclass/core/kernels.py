"""Kernel density estimates, one for each class and feature."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from genclass.core.bandwidths import Bandwidth, pooled_spread
from genclass.core.densities import ClassDensities
from genclass.core.kernel_sum import KernelSum, exact_log_sum, left_out_log_sum
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.tally import Tally, class_tallies


@dataclass(frozen=True, eq=False)
class KernelDensities(ClassDensities):
    """f_k(x) = Π_j mean_i N(x_j; v_i, h_kj²), over the values v_i of feature j in class k."""

    values: Array  # the tallies, end to end
    counts: Array
    spans: Array  # (K, d, 2): where each starts and stops
    bandwidths: Array  # (K, d)

    @classmethod
    def of(cls, rows: Rows, moments: Moments, bandwidth: Bandwidth) -> "KernelDensities":
        """Every class must have a value of every feature."""
        dof = np.maximum(moments.cells - 1, 0).sum(axis=0)
        fallbacks = pooled_spread(moments.within.diagonal, dof, moments.total_variance)
        tallies = [tally for feature in class_tallies(rows) for tally in feature]
        pairs = zip(tallies, np.repeat(fallbacks, rows.n_classes), strict=True)
        edges = np.cumsum([0, *(len(tally.values) for tally in tallies)])
        return cls(
            np.concatenate([tally.values for tally in tallies]),
            np.concatenate([tally.counts for tally in tallies]),
            np.column_stack([edges[:-1], edges[1:]]).reshape(-1, rows.n_classes, 2).swapaxes(0, 1),
            np.reshape([bandwidth.of(*pair) for pair in pairs], (-1, rows.n_classes)).T,
        )

    @cached_property
    def _sums(self) -> list[list[KernelSum]]:
        return [
            [
                KernelSum(Tally(self.values[start:stop], self.counts[start:stop]), bandwidth)
                for (start, stop), bandwidth in zip(spans, bandwidths, strict=True)
            ]
            for spans, bandwidths in zip(self.spans, self.bandwidths, strict=True)
        ]

    def log_density(self, X: Array) -> Array:
        result = np.zeros((len(self.bandwidths), len(X)))
        for j, x in enumerate(X.T):
            points, position = _distinct(x)
            values = np.zeros(len(points) + 1)  # the last stands for a missing value
            for k, sums in enumerate(self._sums):
                values[:-1] = sums[j].log_at(points)
                values[:-1] -= _log_norm(sums[j].tally.size, sums[j].bandwidth)
                result[k] += values[position]
        return result.T

    def marginal(self, columns: Array) -> "KernelDensities":
        return replace(self, spans=self.spans[:, columns], bandwidths=self.bandwidths[:, columns])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        tallies = [kernel.tally for kernel in self._sums[code]]
        centres = np.column_stack([rng.choice(t.values, n, p=t.counts / t.size) for t in tallies])
        return centres + self.bandwidths[code] * rng.standard_normal(centres.shape)


def left_out_kernel(x: Array, codes: Array, n_classes: int, bandwidth: Bandwidth) -> Array:
    """log f_k(x_i) of one complete feature, with row i out of the sums and the bandwidths, (n, K).

    Every class must have two values.
    """
    points, position = np.unique(x, return_inverse=True)
    whole = Tally.of(x)
    members = [np.flatnonzero(codes == code) for code in range(n_classes)]
    tallies = [Tally.of(x[rows]) for rows in members]
    places = [np.searchsorted(t.values, x[rows]) for t, rows in zip(tallies, members, strict=True)]
    scatters = np.array([tally.scatter for tally in tallies])
    within = np.empty(len(x))
    for k, tally in enumerate(tallies):
        within[members[k]] = np.delete(scatters, k).sum() + tally.scatter_without_each[places[k]]
    total_variance = whole.scatter_without_each[position] / (len(x) - 1)
    fallback = pooled_spread(within, len(x) - 1 - n_classes, total_variance)
    fallback[fallback == 0] = 1  # without that row the feature is constant, and is ignored

    result = np.empty((n_classes, len(x)))
    for k, (tally, rows, place) in enumerate(zip(tallies, members, places, strict=True)):
        widths = bandwidth.given_each(tally, fallback)
        if np.ptp(widths) == 0:
            result[k] = KernelSum(tally, widths[0]).log_at(points)[position]
        else:
            order = np.argsort(x)
            result[k, order] = exact_log_sum(tally, x[order], widths[order])
        result[k] -= _log_norm(tally.size, widths)

        own_fallback = np.empty(len(tally.values))
        own_fallback[place] = fallback[rows]
        widths = bandwidth.without_each(tally, own_fallback)
        own = left_out_log_sum(tally, widths) - _log_norm(tally.size - 1, widths)
        result[k, rows] = own[place]
    return result.T


def _distinct(x: Array) -> tuple[Array, Array]:
    """The distinct observed values, and each row's position: one past the end if it is missing."""
    points, position = np.unique(x, return_inverse=True)
    return points[~np.isnan(points)], position


def _log_norm(size: float, bandwidth: Array | float) -> Array:
    return np.log(size * np.sqrt(2 * np.pi) * bandwidth)
