"""One feature's values with their counts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from genclass.core.rows import Array, is_observed
from genclass.core.values import frozen


@frozen
class Tally:
    """Distinct values in increasing order. Weights and repeated rows give the same tally."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, x: Array, weights: Array | None = None) -> "Tally":
        """Missing values are skipped."""
        observed = is_observed(x)
        if weights is None:
            values, counts = np.unique(x[observed], return_counts=True)
            return cls(values, counts.astype(float))
        values, position = np.unique(x[observed], return_inverse=True)
        return cls(values, np.bincount(position, weights[observed], len(values)).astype(float))

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        values, counts = zip(*((tally.values, tally.counts) for tally in tallies), strict=True)
        return cls.of(np.concatenate(values), np.concatenate(counts))

    @cached_property
    def size(self) -> float:
        return self.counts.sum()

    @property
    def total(self) -> float:
        return float(self.counts @ self.values)

    @cached_property
    def scatter(self) -> float:
        shifted = self.values - self.values[:1]  # so that a single value has exactly no scatter
        return self.counts @ (shifted - self.counts @ shifted / (self.size or 1)) ** 2

    def quantiles(self, probabilities: Array) -> Array:
        """R's default quantiles, of type 7."""
        rank, share = np.divmod(probabilities * max(self.size - 1, 0), 1)
        return (1 - share) * self._ranked(rank) + share * self._ranked(rank + 1)

    @property
    def quartiles(self) -> Array:
        return self.quantiles(np.array([0.25, 0.5, 0.75]))

    def _ranked(self, rank: Array) -> Array:
        """The values at these places in the sorted rows, counting from 0."""
        return self.values[np.searchsorted(np.cumsum(self.counts)[:-1], rank, side="right")]


def shared_with_next(counts: Array, cell: Array, share: Array, size: int) -> Array:
    """Linear binning: each count goes to its cell, but for a share that goes to the next."""
    return np.bincount(cell, counts * (1 - share), size) + np.bincount(
        cell + 1, counts * share, size
    )
