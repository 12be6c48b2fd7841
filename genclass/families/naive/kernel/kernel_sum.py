"""log Σ_i count_i · exp(−(x − v_i)² / 2h²), to about ten digits however far x lies from the v_i."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from genclass.core.rows import Array
from genclass.core.tally import Tally

_NEGLIGIBLE = 28  # terms this many nats below the nearest one, in all, are skipped
_CHUNK_CELLS = 2**15
_NODES = chebyshev.chebpts2(14)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))


@dataclass(frozen=True, eq=False)
class KernelSum:
    tally: Tally
    bandwidth: float

    def log_at(self, x: Array) -> Array:
        """The log sum at increasing points."""
        # Building the table costs about as much as a few hundred exact sums.
        if len(x) < 400 or len(self.tally.values) < 100:
            return exact_log_sum(self.tally, x, self.bandwidth)
        edges, coefficients = self._table
        z = (x - self._origin) / self.bandwidth
        inside = (edges[0] <= z) & (z < edges[-1])
        result = np.empty(len(x))
        result[inside] = _interpolate(edges, coefficients, z[inside])
        result[~inside] = exact_log_sum(self.tally, x[~inside], self.bandwidth)
        return result

    @property
    def _origin(self) -> float:
        return self.tally.values[len(self.tally.values) // 2]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Chebyshev series for the log sum, in bandwidths, on panels halved until they converge."""
        tally = Tally((self.tally.values - self._origin) / self.bandwidth, self.tally.counts)
        occupied = 3 * np.unique(tally.values // 3)
        outward = 3.0 ** np.arange(1, 9)
        edges = np.unique(
            np.concatenate([occupied[0] - outward, occupied, occupied + 3, occupied[-1] + outward])
        )
        left, right = edges[:-1], edges[1:]
        starts, series = [], []
        while len(left):
            middle, half = (left + right) / 2, (right - left) / 2
            nodes = middle[:, None] + half[:, None] * _NODES
            values = exact_log_sum(tally, nodes.ravel(), 1.0).reshape(nodes.shape)
            coefficients = _TO_COEFFICIENTS @ values.T
            # No series can be better than the rounding of its values and of its nodes.
            height = np.abs(values).max(axis=1)
            rounding = 1e-14 * (height + np.abs(middle) * (1 + np.sqrt(height)))
            rough = np.abs(coefficients[-2:]).sum(axis=0) > 1e-9 + rounding
            starts.append(left[~rough])
            series.append(coefficients[:, ~rough])
            left = np.column_stack([left, middle])[rough].ravel()
            right = np.column_stack([middle, right])[rough].ravel()
        order = np.argsort(start := np.concatenate(starts))
        return np.append(start[order], edges[-1]), np.hstack(series)[:, order]


def exact_log_sum(tally: Tally, x: Array, bandwidth: float, own: Array | None = None) -> Array:
    """The log sum at increasing points, over the values near enough to count.

    With `own`, each x[i] is values[own[i]], and one count of it is left out.
    """
    values, counts = tally.values, tally.counts
    if own is None:
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, x)]
    else:
        padded = np.concatenate([[-np.inf], values, [np.inf]])
        below, above = padded[own], padded[own + 2]
        nearest = np.where(counts[own] > 1, x, np.where(x - below < above - x, below, above))
    rate, distance = 0.5 / bandwidth**2, x - nearest
    reach = np.sqrt(distance**2 + (_NEGLIGIBLE + np.log(tally.size / counts.min())) / rate)
    first = np.searchsorted(values, np.fmin(x - reach, nearest))
    last = np.searchsorted(values, np.fmax(x + reach, nearest), side="right")
    total = np.empty(len(x))
    for run, window in _chunks(first, last):
        # Each exponent less the nearest value's, factored so that no digits cancel far away.
        gap = values[window] - nearest[run, None]
        exponent = 2 * distance[run, None] - gap
        exponent *= gap
        exponent *= rate
        if own is not None:
            exponent[np.arange(len(gap)), own[run] - window.start] = -np.inf
        total[run] = np.exp(exponent, out=exponent) @ counts[window]
    if own is not None:
        total += counts[own] - 1
    return np.log(total) - rate * distance**2


def _chunks(first: Array, last: Array) -> Iterator[tuple[slice, slice]]:
    """Runs of points, each with a window that holds all of theirs and stays in the cache."""
    first, last = np.minimum.accumulate(first[::-1])[::-1], np.maximum.accumulate(last)
    start = 0
    while start < len(first):
        widths = last[start : start + 2048] - first[start]
        fitting = np.count_nonzero(widths * np.arange(1, len(widths) + 1) <= _CHUNK_CELLS)
        stop = start + max(int(fitting), 1)
        yield slice(start, stop), slice(first[start], last[stop - 1])
        start = stop


def _interpolate(edges: Array, coefficients: Array, z: Array) -> Array:
    per_panel = np.diff(np.searchsorted(z, edges))
    left, width = np.repeat(edges[:-1], per_panel), np.repeat(np.diff(edges), per_panel)
    series = np.repeat(coefficients, per_panel, axis=1)
    return chebyshev.chebval(2 * (z - left) / width - 1, series, tensor=False)
