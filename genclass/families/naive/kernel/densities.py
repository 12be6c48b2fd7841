"""Kernel density estimates, one for each class and feature."""

from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.arithmetic import picked
from genclass.core.densities import ClassDensities
from genclass.core.moments import typical_variances
from genclass.core.rows import Array
from genclass.core.tally import Tally
from genclass.core.values import frozen
from genclass.families.naive.kernel.bandwidths import Bandwidth
from genclass.families.naive.kernel.kernel_sum import KernelSum
from genclass.families.naive.tallied import TalliedMoments


@frozen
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
        return cls(tallies, np.array(bandwidths, float).T)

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
            values = np.where(np.isnan(points), 0, np.nan)
            finite = np.isfinite(points)
            for k, kernel in enumerate(sums):
                log_sum = kernel.log_at(points[finite])
                values[finite] = log_sum - np.log(
                    kernel.tally.size * np.sqrt(2 * np.pi) * kernel.bandwidth
                )
                result[k] += values[position]
        return result.T

    def marginal(self, columns: Array) -> "KernelDensities":
        return KernelDensities(picked(self.tallies, columns), self.bandwidths[:, columns])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        tallies = [feature[code] for feature in self.tallies]
        centres = np.column_stack([rng.choice(t.values, n, p=t.counts / t.size) for t in tallies])
        return centres + self.bandwidths[code] * rng.standard_normal(centres.shape)
