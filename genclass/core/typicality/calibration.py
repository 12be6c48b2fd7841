"""Typicality that means what it says: the model's own tail probability, sent through a monotone
map under which the held-out training rows are uniform.
"""

import numpy as np
from scipy import special

from genclass.core.rows import Array, all_finite, of_own_class
from genclass.core.values import frozen

FITS_NO_CLASS = 0.01  # a row's typicality is below this in every class
_LEVELS = np.array([0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.997])

_LEAST_SPREAD = 0.05  # of the classes: with 20 rows, a class counts at least as much as the rest


@frozen
class Calibration:
    """A few quantiles of the members' held-out oddness. It holds no rows.

    A model's faults add up over the features, so a row with missing cells needs other quantiles.
    They are interpolated, in the root of the number of features, between those of A sets of rows
    with ever more features; with no feature they are the standard normal's.
    """

    scores: Array  # (Q,): the standard normal's quantiles
    quantiles: Array  # (A, K, Q)
    n_observed: Array  # (A, K): the features that each set's rows had, on average
    unknown: Array | None = None  # see `unknown.calibration_line`

    @classmethod
    def of(cls, oddness: Array, n_observed: Array, codes: Array, n_classes: int) -> "Calibration":
        """From the held-out oddness (A, n) of the same rows, with ever more features (A, n)."""
        levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) * (len(codes) + 1) > 0.999]
        quantiles = [_class_quantiles(values, codes, n_classes, levels) for values in oddness]
        totals = np.array([np.bincount(codes, counts, n_classes) for counts in n_observed])
        # One average row is added to each class, in case it has none.
        totals += n_observed.mean(axis=1, keepdims=True)
        return cls(
            special.ndtri(levels),
            np.array(quantiles),
            totals / (np.bincount(codes, minlength=n_classes) + 1),
        )

    def __bool__(self) -> bool:
        """A file may hold an empty one, where the rows were too few, or one that is NaN."""
        return len(self.scores) > 0 and all_finite(self.quantiles)

    def __call__(self, oddness: Array, codes: Array, n_observed: Array) -> Array:
        """The calibrated oddness, which is standard normal for members of the classes `codes`."""
        scores = self.scores
        last = len(self.scores) - 1
        # The margin gives a value that many rows share the highest typicality among them.
        knots = self._knots(codes, n_observed) + 1e-6 * np.arange(1, last + 2)
        above = (oddness[:, None] > knots).sum(axis=1)
        # Outside the knots, the map goes on at its slope from the median to that end.
        lower = np.where(above > last, np.searchsorted(scores, 0), (above - 1).clip(min=0))
        upper = np.where(above == 0, np.searchsorted(scores, 0), above.clip(max=last))
        start, stop = (of_own_class(knots, end) for end in (lower, upper))
        return scores[lower] + (oddness - start) / (stop - start) * (scores[upper] - scores[lower])

    def _knots(self, codes: Array, n_observed: Array) -> Array:
        knots = self.scores
        reached = 0.0
        for quantiles, size in zip(self.quantiles, np.sqrt(self.n_observed), strict=True):
            step = (np.sqrt(n_observed) - reached) / np.maximum(size[codes] - reached, 1e-9)
            knots = knots + step.clip(0, 1)[:, None] * (quantiles[codes] - knots)
            reached = size[codes]
        return knots


def _class_quantiles(oddness: Array, codes: Array, n_classes: int, levels: Array) -> Array:
    """Those of all rows, plus each class's own offset from them, shrunk as a random effect."""
    quantiles = np.tile(_quantiles(oddness, levels), (n_classes, 1))
    present, counts = np.unique_counts(codes)
    medians = np.array([np.median(oddness[codes == k]) for k in present])
    # The variance between the classes, less that of a median, in units of the variance within.
    within = np.var(oddness - medians[present.searchsorted(codes)]) + 1e-12
    spread = max(medians.var() / within - np.mean(np.pi / 2 / counts), _LEAST_SPREAD)
    for k, count in zip(present, counts, strict=True):
        # Past the level with four of its rows outside, a class keeps the offset that it had there.
        edge = min(4 / count, 0.5)
        reach = levels.clip(edge, 1 - edge)
        offset = _quantiles(oddness[codes == k], reach) - _quantiles(oddness, reach)
        quantiles[k] += offset * count / (count + 1 / spread)
    return np.maximum.accumulate(quantiles, axis=1)


def _quantiles(values: Array, levels: Array) -> Array:
    """A new value falls below the i-th of n with probability i / (n + 1)."""
    return np.quantile(values, levels, method="weibull")
