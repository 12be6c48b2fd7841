"""Kernel density estimates, one for each class and feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.densities import ClassDensities, Form
from genclass.core.moments import typical_variances
from genclass.core.rows import Array
from genclass.core.tally import Tally
from genclass.families.naive.kernel.bandwidths import Bandwidth
from genclass.families.naive.kernel.kernel_sum import KernelSum, exact_log_sum, left_out_log_sum
from genclass.families.naive.tallied import TalliedMoments


@dataclass(frozen=True, eq=False)
class KernelDensities(ClassDensities):
    """f_k(x) = Π_j mean_i N(x_j; v_i, h_kj²), over the values v_i of feature j in class k."""

    tallies: tuple[tuple[Tally, ...], ...]  # by feature, then class
    bandwidths: Array  # (K, d)

    @classmethod
    def of(cls, moments: TalliedMoments, bandwidth: Bandwidth) -> "KernelDensities":
        fallbacks = np.sqrt(typical_variances(moments))
        # A class without rows has a class prior of zero, so any density serves.
        tallies = tuple(
            tuple(tally if tally.size else Tally.merged(feature) for tally in feature)
            for feature in moments.tallies
        )
        bandwidths = [
            [bandwidth.of(tally, fallback) for tally in feature]
            for feature, fallback in zip(tallies, fallbacks, strict=True)
        ]
        return cls(tallies, np.transpose(bandwidths))

    def form(self, n_features: int) -> Form:
        return Form(("kernel",) * n_features, "diagonal")

    def parameters(self) -> dict[str, Any]:
        return {"bandwidths": self.bandwidths}

    @cached_property
    def _sums(self) -> list[list[KernelSum]]:
        features = zip(self.tallies, self.bandwidths.T, strict=True)
        return [list(map(KernelSum, tallies, bandwidths)) for tallies, bandwidths in features]

    def log_density(self, X: Array) -> Array:
        result = np.zeros((len(self.bandwidths), len(X)))
        for x, sums in zip(X.T, self._sums, strict=True):
            points, position = np.unique(x, return_inverse=True)
            values, finite = np.where(np.isnan(points), 0, np.nan), np.isfinite(points)
            for k, kernel in enumerate(sums):
                log_sum = kernel.log_at(points[finite])
                values[finite] = log_sum - _log_norm(kernel.tally.size, kernel.bandwidth)
                result[k] += values[position]
        return result.T

    def marginal(self, columns: Array) -> "KernelDensities":
        return KernelDensities(tuple(self.tallies[j] for j in columns), self.bandwidths[:, columns])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        tallies = [feature[code] for feature in self.tallies]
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
    fallback = np.sqrt((within + total_variance) / (len(x) - n_classes))  # `typical_variances`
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


def _log_norm(size: float, bandwidth: Array | float) -> Array:
    return np.log(size * np.sqrt(2 * np.pi) * bandwidth)
