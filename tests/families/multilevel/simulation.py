"""Grouped rows from a known truth."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats


class Truth(NamedTuple):
    means: np.ndarray
    within: np.ndarray
    between: np.ndarray
    cell: np.ndarray

    @classmethod
    def random(cls, rng, d=4, K=3, between=0.35, cell=0.15, distance=1.0):
        """The shares of the variance are about `between` and `cell`."""
        W, B, C = stats.wishart(3 * d, np.eye(d) / (3 * d)).rvs(3, rng).reshape(3, d, d)
        means = rng.normal(0, distance * (2 / d) ** 0.5, (K, d))
        return cls(means, (1 - between - cell) * W, between * B, cell * C)

    def rows(self, rng, groups, size, nested=False):
        """X, y and the groups, whose sizes vary about `size`."""
        K, d = self.means.shape
        g = np.arange(groups).repeat(1 + rng.poisson(size - 1, groups))
        y = g % K if nested else rng.permutation(len(g)) % K
        e, b, c = (
            rng.multivariate_normal(np.zeros(d), matrix, shape)
            for matrix, shape in zip(self[1:], [len(g), groups, (groups, K)], strict=True)
        )
        return self.means[y] + b[g] + c[g, y] + e, y, g

    def proba(self, X):
        """For rows of new groups."""
        each = [stats.multivariate_normal(mean, sum(self[1:])).logpdf(X) for mean in self.means]
        return special.softmax(np.transpose(each), axis=1)
