"""A one-way analysis of variance for each feature."""

from functools import cached_property

import numpy as np

from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array, Rows, is_observed, positions_in
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen


@frozen
class Anova:
    """Pooled diagonal moments as plain arrays. A leading axis may hold several tables at once."""

    cells: Array  # (…, K, d) observed values
    mean: Array  # (…, K, d)
    within: Array  # (…, 1, d) sums of squares about the class means

    @classmethod
    def of(cls, moments: Moments) -> "Anova":
        cells = moments.cells * np.ones_like(moments.mean)
        return cls(cells, moments.filled_mean, moments.within.diagonal[None])

    @classmethod
    def of_rows(cls, rows: Rows) -> "Anova":
        return cls.of(Moments.of(rows, POOLED_DIAGONAL))

    @cached_property
    def size(self) -> Array:
        return over_classes(self.cells)

    @cached_property
    def grand_mean(self) -> Array:
        return self.centre(self.cells)

    @cached_property
    def total(self) -> Array:
        """The sums of squares about the grand mean."""
        return self.within + over_classes(self.cells * (self.mean - self.grand_mean) ** 2)

    def centre(self, weights: Array) -> Array:
        """A weighted mean of the class means, which is exact if they are equal."""
        origin = self.mean[..., :1, :]
        return origin + ratio(over_classes(weights * (self.mean - origin)), over_classes(weights))

    def select(self, columns: Array | slice) -> "Anova":
        return Anova(self.cells[..., columns], self.mean[..., columns], self.within[..., columns])

    def plus(self, X: Array, codes: Array, times: float = 1) -> "Anova":
        """One table for each row of X, with that row added to its class."""
        own = positions_in(self.mean)[:, None] == codes[:, None, None]
        added = times * (own & is_observed(X[:, None]))
        cells = self.cells + added
        gap = np.where(added, X[:, None] - self.mean, 0)
        step = np.where(cells > 0, ratio(added, cells), 0) * gap
        within = self.within + over_classes(self.cells * step * gap)
        return Anova(np.maximum(cells, 0), self.mean + step, np.maximum(within, 0))


def over_classes(values: Array) -> Array:
    return values.sum(axis=-2, keepdims=True)
