"""Typicality that means what it says: the model's own tail probability, sent through a monotone
map under which the held-out training rows are uniform.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from genclass.core.resources import blocks
from genclass.core.rows import LONGEST_RUN, Array, Rows

FITS_NO_CLASS = 0.01  # a row's typicality is below this in every class
_LEVELS = np.array([0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.997])
LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 9, 1000, 50_000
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
    def of(cls, sets: Sequence[tuple[Rows, Array]]) -> "Calibration":
        """From sets of the same rows, each with their held-out oddness in their own class."""
        n, K = len(sets[0][0]), sets[0][0].n_classes
        levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) * (n + 1) > 0.999]
        quantiles = [_class_quantiles(oddness, rows.codes, K, levels) for rows, oddness in sets]
        observed = np.array([np.bincount(r.codes, (r.X == r.X).sum(axis=1), K) for r, _ in sets])
        count = np.bincount(sets[0][0].codes, minlength=K)
        n_observed = (observed + observed.sum(axis=1, keepdims=True) / n) / (count + 1)
        return cls(special.ndtri(levels), np.array(quantiles), n_observed)

    @classmethod
    def deferred(cls, learn: Callable[[], "Calibration | None"]) -> "Calibration":
        """One that is learnt when first read, copied or saved: most fits are never asked for it.

        It is false if `learn` gives none.
        """
        calibration = object.__new__(cls)
        vars(calibration)["_learn"] = learn
        return calibration

    def __getattr__(self, name: str) -> Array:
        if name not in self.__dataclass_fields__:
            raise AttributeError(name)
        return self.__getstate__()[name]

    def __getstate__(self) -> dict[str, Array]:
        if learn := vars(self).get("_learn"):
            vars(self).update(vars(learn() or Calibration(*np.empty((3, 0)))))
            vars(self).pop("_learn", None)  # and with it the rows
        return vars(self)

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

    @property
    def departure(self) -> float:
        """How far the model's own scores are from standard normal, short of the tails."""
        central = np.abs(self.scores) < 1.5
        return np.abs((self.quantiles[-1] - self.scores)[:, central]).mean()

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


def calibration_sample(rows: Rows, count: Array) -> Array:
    """The positions of the rows to calibrate on, given the class counts."""
    size = min(max(_MOST_CELLS / rows.X.shape[1], _MOST_ROWS / 2), _MOST_ROWS)
    return evenly_spaced(rows, count, max(size / rows.n_classes, LEAST_ROWS))


def thinned(sample: Rows, share: float, by_row: bool) -> Rows:
    """The same rows with only a share of the features: the same in all, or others in each row."""
    n, d = sample.X.shape
    # Multiples of the golden ratio are spread evenly, and follow no period that the columns have.
    place = (np.arange(d) + by_row * np.arange(n)[:, None]) * (np.sqrt(5) - 1) / 2 % 1
    return replace(sample, X=np.where(place < share, sample.X, np.nan))


def evenly_spaced(rows: Rows, counts: Array, most: float) -> Array:
    """The positions of at most so many rows of each class, as if weights were repeats."""
    picked = []
    for k, count in enumerate(counts.tolist()):
        size = round(min(count, most))
        places = (np.arange(size) + 0.5) * (count / max(size, 1))
        for run in blocks(len(rows), 1, least=LONGEST_RUN):
            members = run.start + np.flatnonzero(rows.codes[run] == k)
            if rows.weights is None:
                found, total = places.astype(int), len(members)
            else:
                ends = rows.weights[members].cumsum()
                found, total = np.searchsorted(ends, places, side="right"), ends[-1:].sum()
            is_here = found < len(members)
            picked.append(members[found[is_here]])
            places = places[~is_here] - total
    return np.concatenate(picked)


def _quantiles(ordered: Array, levels: Array) -> Array:
    """A new value falls below the i-th of n with probability i / (n + 1)."""
    return np.interp(levels * (len(ordered) + 1), np.arange(1, len(ordered) + 1), ordered)
