"""A one-way analysis of variance for each feature, and the folds on which to tune its uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from genclass.core.matrices import squared_norm
from genclass.core.moments import Moments, ratio
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

POOLED_DIAGONAL = Structure(pooled=True, shape="diagonal")
_ROUNDING = 1e-12  # the share of a sum of squares that may be left when a row's part is subtracted


@dataclass(frozen=True, eq=False)
class Anova:
    """Pooled diagonal moments as plain arrays. A leading axis may hold several tables at once."""

    cells: Array  # (…, K, d) observed values
    mean: Array  # (…, K, d)
    within: Array  # (…, 1, d) sums of squares about the class means

    @classmethod
    def of(cls, moments: Moments) -> "Anova":
        cells = moments.cells * np.ones_like(moments.mean)
        mean = np.where(cells > 0, moments.mean, moments.grand_mean)
        return cls(cells, mean, moments.within.diagonal[None])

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
        own = np.arange(len(self.mean))[:, None] == codes[:, None, None]
        added = times * (own & ~np.isnan(X[:, None]))
        cells, gap = self.cells + added, np.where(added, X[:, None] - self.mean, 0)
        step = np.where(cells > 0, ratio(added, cells), 0) * gap
        within = self.within + over_classes(self.cells * step * gap)
        return Anova(np.maximum(cells, 0), self.mean + step, np.maximum(within, 0))


def over_classes(values: Array) -> Array:
    return values.sum(axis=-2, keepdims=True)


def folds(rows: Rows, count: int) -> Iterator[tuple[Rows, Rows, Array]]:
    """Training rows, test rows and the test rows' positions, for folds that balance the classes.

    Classes, and rows within them, are dealt out by their distance from the centre, and a row of
    weight w is dealt w times. So the rows' order, labels and units do not change the folds.
    """
    whole = Moments.of(rows, POOLED_DIAGONAL)
    gaps = ratio(np.nan_to_num(rows.X - whole.grand_mean), np.sqrt(whole.total_variance))
    distance = squared_norm(gaps)
    of_class = np.bincount(rows.codes, rows.repeats * distance)[rows.codes]
    order = np.lexsort((distance.round(9), of_class.round(6)))
    unit = min(1.0, float(np.median(rows.repeats)))
    laps, rest = np.divmod(np.append(0, rows.repeats[order].cumsum()) / unit, count)
    for fold in range(count):
        held = np.empty(len(rows))
        held[order] = np.diff(laps + np.clip(rest - fold, 0, 1)) * unit
        kept = rows.repeats - held
        train, test = (np.flatnonzero(part > 1e-9 * rows.repeats) for part in (kept, held))
        if len(train) and len(test):
            yield replace(rows, weights=kept)[train], replace(rows, weights=held)[test], test


def left_out[T](
    rows: Rows, choose: Callable[[Rows], T], log_density: Callable[[Anova, T, Array], Array]
) -> Array:
    """log f_k(x_i) from the table without row i, (n, K), by a setting chosen without i's fold."""
    whole = Anova.of(Moments.of(rows, POOLED_DIAGONAL))
    result = np.full((len(rows), rows.n_classes), np.nan)
    for train, test, positions in folds(rows, 5):
        setting = choose(train)
        for run in blocks(len(test), whole.mean.size):
            X = test.X[run]
            rest = whole.plus(X, test.codes[run], times=-1)
            # A feature that is constant without the row would be no part of a fit without it.
            constant = rest.total <= _ROUNDING * whole.total
            rest = Anova(rest.cells * ~constant, rest.mean, rest.within * ~constant)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = log_density(rest, setting, np.where(constant[:, 0], np.nan, X))
            result[positions[run]] = values
    return result
