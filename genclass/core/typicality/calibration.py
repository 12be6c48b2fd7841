"""Typicality that means what it says: the model's own tail probability, sent through a monotone
map under which the held-out training rows are uniform.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from genclass.core.rows import Array

FITS_NO_CLASS = 0.01  # a row's typicality is below this in every class
_LEVELS = np.array([0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.997])
_OWN_ROWS = 100  # with this many, a class's own quantiles count as much as those of all classes


@dataclass(frozen=True, eq=False)
class Calibration:
    """A few quantiles of the members' held-out oddness. It holds no rows.

    A model's faults add up over the features, so a row with missing cells needs other quantiles.
    They are interpolated, in the root of the number of features, between those of A sets of rows
    with ever more features; with no feature they are the standard normal's.
    """

    scores: Array  # (Q,): the standard normal's quantiles
    quantiles: Array  # (A, K, Q)
    n_observed: Array  # (A, K): the features that each set's rows had, on average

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
        return len(self.scores) > 0

    def __call__(self, oddness: Array, codes: Array, n_observed: Array) -> Array:
        """The calibrated oddness, which is standard normal for members of the classes `codes`."""
        scores, last = self.scores, len(self.scores) - 1
        # The margin gives a value that many rows share the highest typicality among them.
        knots = self._knots(codes, n_observed) + 1e-6 * np.arange(1, last + 2)
        above = (oddness[:, None] > knots).sum(axis=1)
        # Outside the knots, the map goes on at its slope from the median to that end.
        lower = np.where(above > last, np.searchsorted(scores, 0), (above - 1).clip(min=0))
        upper = np.where(above == 0, np.searchsorted(scores, 0), above.clip(max=last))
        start, stop = (knots[np.arange(len(knots)), end] for end in (lower, upper))
        return scores[lower] + (oddness - start) / (stop - start) * (scores[upper] - scores[lower])

    def _knots(self, codes: Array, n_observed: Array) -> Array:
        knots, reached = self.scores, 0.0
        for quantiles, size in zip(self.quantiles, np.sqrt(self.n_observed), strict=True):
            step = (np.sqrt(n_observed) - reached) / np.maximum(size[codes] - reached, 1e-9)
            knots = knots + step.clip(0, 1)[:, None] * (quantiles[codes] - knots)
            reached = size[codes]
        return knots


def _class_quantiles(oddness: Array, codes: Array, n_classes: int, levels: Array) -> Array:
    """Those of all rows, moved to each class's centre; and to its own, if it has many rows."""
    count = np.bincount(codes, minlength=n_classes)
    centres, oddness = _centred(oddness, codes, count)
    ordered = np.sort(oddness)
    quantiles = centres[:, None] + _quantiles(ordered, levels)
    for k in np.flatnonzero(count >= _OWN_ROWS / 2):
        # Beyond the reach of its rows, a class keeps the offset that it had there.
        reach = levels.clip(4 / count[k], 1 - 4 / count[k])
        offset = _quantiles(np.sort(oddness[codes == k]), reach) - _quantiles(ordered, reach)
        quantiles[k] += offset * count[k] ** 2 / (count[k] ** 2 + _OWN_ROWS**2)
    return np.maximum.accumulate(quantiles, axis=1)


def _centred(oddness: Array, codes: Array, count: Array) -> tuple[Array, Array]:
    """Each class's mean, shrunk as a random effect; and each value less that of the others."""
    values = oddness.clip(*_quantiles(np.sort(oddness), np.array([0.03, 0.97])))
    values -= values.mean()
    means, present = np.bincount(codes, values, len(count)) / count.clip(min=1), count > 0
    within = ((values - means[codes]) ** 2).sum() / max(len(values) - present.sum(), 1)
    between = (means[present] ** 2).sum() / max(present.sum() - 1, 1)
    between -= within * (1 / count[present]).mean()
    if between <= 0:
        return np.zeros(len(count)), oddness
    pull = within / between + 1e-9
    others = ((count * means)[codes] - values) / (count[codes] - 1 + pull)
    return count * means / (count + pull), oddness - others


def _quantiles(ordered: Array, levels: Array) -> Array:
    """A new value falls below the i-th of n with probability i / (n + 1)."""
    return np.interp(levels * (len(ordered) + 1), np.arange(1, len(ordered) + 1), ordered)
