"""log Σ_i count_i · exp(−(x − v_i)² / 2h²), to about ten digits however far x lies from the v_i."""

from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from genclass.core.resources import blocks
from genclass.core.rows import Array
from genclass.core.tally import Tally
from genclass.core.values import frozen

_NEGLIGIBLE = 28  # terms this many nats below the nearest one, in all, are skipped
_NODES = chebyshev.chebpts2(14)


@frozen
class KernelSum:
    tally: Tally
    bandwidth: float

    def log_at(self, x: Array) -> Array:
        """The log sum at increasing points."""
        # Building the table costs about as much as a few hundred exact sums.
        if len(x) < 400 or len(self.tally.values) < 100:
            return exact_log_sum(self.tally, x, self.bandwidth)
        cells, series = self._table
        cell, share = np.divmod(self._in_bandwidths(x), 1)
        at = cells[:-1].searchsorted(cell)
        inside = cells[at] == cell
        result = np.empty(len(x))
        sums = chebyshev.chebval(2 * share[inside] - 1, series.take(at[inside], 1), tensor=False)
        result[inside] = np.log(sums)
        result[~inside] = exact_log_sum(self.tally, x[~inside], self.bandwidth)
        return result

    def _in_bandwidths(self, x: Array) -> Array:
        return (x - self.tally.values[len(self.tally.values) // 2]) / self.bandwidth

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The cells, a bandwidth wide, that hold a value; and the sum's Chebyshev series in each.

        The sum is never small there, so the series keeps its digits.
        """
        values = self._in_bandwidths(self.tally.values)
        cells = np.unique(values // 1)
        nodes = cells[:, None] + (1 + _NODES) / 2
        sums = np.exp(exact_log_sum(Tally(values, self.tally.counts), nodes.ravel(), 1.0))
        return cells, chebyshev.chebfit(_NODES, sums.reshape(nodes.shape).T, len(_NODES) - 1)


def exact_log_sum(tally: Tally, x: Array, bandwidth: float) -> Array:
    """The log sum at increasing points, over the values near enough to count."""
    values = tally.values
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, x)]
    rate = 0.5 / bandwidth**2
    distance = x - nearest
    reach = np.sqrt(distance**2 + (_NEGLIGIBLE + np.log(tally.size / tally.counts.min())) / rate)
    first = np.searchsorted(values, np.fmin(x - reach, nearest))
    last = np.searchsorted(values, np.fmax(x + reach, nearest), side="right")
    total = np.empty(len(x))
    for run in blocks(len(x), len(values) // 2, least=16) if len(x) else ():
        window = slice(first[run].min(), last[run].max())
        # Each exponent less the nearest value's, factored so that no digits cancel far away.
        gap = values[window] - nearest[run, None]
        exponent = 2 * distance[run, None] - gap
        exponent *= gap
        exponent *= rate
        total[run] = np.exp(exponent, out=exponent) @ tally.counts[window]
    return np.log(total) - rate * distance**2
