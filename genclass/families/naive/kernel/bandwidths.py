"""R's rules for the bandwidth of a normal kernel.

R bins the pairwise distances from the origin and stops its searches early. These rules solve the
same equations closely, so that they depend on neither the origin nor the unit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, optimize

from genclass.core.rows import Array, positions_in
from genclass.core.tally import Tally, shared_with_next

RULES = ("nrd0", "nrd", "SJ", "ucv", "bcv")
_RULES_OF_THUMB = {"nrd0": 0.9, "nrd": 1.06}
_ROUNDING = 1e-9  # a spread this small beside the next choice is only rounding error

# (kernel of the squared distance in bandwidths, bandwidth) → its sum over ordered pairs of rows
type PairSum = Callable[[Callable[[Array], Array], float], float]


@dataclass(frozen=True)
class Bandwidth:
    """`adjust` times a number or the result of a rule.

    A class whose values are all equal has no spread to go by. It takes the `fallback` spread.
    """

    rule: str | float
    adjust: float = 1.0

    def of(self, tally: Tally, fallback: float) -> float:
        if not isinstance(self.rule, str):
            return self.adjust * self.rule
        n = tally.size
        sd = np.sqrt(tally.scatter / (n - 1 if n > 1 else n))  # weights may total under one
        iqr = np.ptp(tally.quartiles)
        if self.rule in _RULES_OF_THUMB or sd <= _ROUNDING * fallback:
            spread = _robust(sd, iqr / 1.34) if sd > _ROUNDING * fallback else fallback
            return self.adjust * _RULES_OF_THUMB.get(self.rule, 0.9) * spread * n**-0.2
        scale = _robust(sd, iqr / 1.349) if self.rule == "SJ" else sd
        largest = 1.144 * n**-0.2  # the oversmoothed bandwidth, in units of the scale
        pairs = _pair_sum(np.diff(tally.values) / scale, tally.counts, largest / 160)
        search = {"SJ": _sheather_jones, "ucv": _unbiased, "bcv": _biased}[self.rule]
        return self.adjust * scale * search(pairs, n, largest)


def _robust(sd: float, from_quartiles: float) -> float:
    return min(sd, from_quartiles) if from_quartiles > _ROUNDING * sd else sd


def _pair_sum(gaps: Array, counts: Array, step: float) -> PairSum:
    """Count the pairs of rows by distance, with the values shared between points `step` apart."""
    reach = 20.0  # in units of the scale: no kernel in use extends further
    positions = np.append(0, gaps.clip(max=reach).cumsum())
    step = max(step, positions[-1] / 2**20)
    cell, share = np.divmod(positions / step, 1)
    binned = shared_with_next(counts, cell.astype(int), share, size := int(cell[-1]) + 2)
    length = fft.next_fast_len(2 * size)
    pairs = fft.irfft(np.abs(fft.rfft(binned, length)) ** 2, length)[: min(size, int(reach / step))]
    pairs[1:] *= 2
    # Sharing has smeared each value's pairs with itself over two lags. They belong at lag zero.
    smeared = 2 * counts**2 @ (share * (1 - share))
    pairs[:2] += (smeared - counts.sum(), -smeared)
    squares = (step * positions_in(pairs)) ** 2

    def total(kernel: Callable[[Array], Array], bandwidth: float) -> float:
        near = slice(int(14 * bandwidth / step) + 2)
        return pairs[near] @ kernel(squares[near] / bandwidth**2)

    return total


def _unbiased(pairs: PairSum, n: float, largest: float) -> float:
    """Least-squares cross-validation (Rudemo 1982, Bowman 1984)."""

    def kernel(d: Array) -> Array:
        return np.exp(-d / 4) - np.sqrt(8) * np.exp(-d / 2)

    return _minimise(lambda h: (1 + pairs(kernel, h) / n) / h, largest)


def _biased(pairs: PairSum, n: float, largest: float) -> float:
    """Biased cross-validation (Scott and Terrell 1987)."""

    def kernel(d: Array) -> Array:
        return np.exp(-d / 4) * ((d - 12) * d + 12)

    return _minimise(lambda h: (1 + pairs(kernel, h) / (64 * n)) / h, largest)


def _minimise(score: Callable[[float], float], largest: float) -> float:
    bounds = (largest / 10, largest)
    return optimize.minimize_scalar(score, bounds=bounds, options={"xatol": 1e-9}).x


def _sheather_jones(pairs: PairSum, n: float, largest: float) -> float:
    """Solve h = (2 √π n ∫f″²)^(−1/5), with f″ from a pilot tied to h (Sheather and Jones 1991)."""
    norm = n * (n - 1 if n > 1 else n) * np.sqrt(2 * np.pi)

    def roughness(hermite: list[int], h: float) -> float:
        total = pairs(lambda d: np.exp(-d / 2) * np.polyval(hermite, d), h) + n * hermite[-1]
        return total / (norm * h ** (2 * len(hermite) - 1))

    second = [1, -6, 3]
    third = [-1, 15, -45, 15]
    ratio = roughness(second, 1.24 * n ** (-1 / 7)) / roughness(third, 1.23 * n ** (-1 / 9))

    def excess(h: float) -> float:
        pilot = 1.357 * (ratio * h**5) ** (1 / 7)
        return (2 * np.sqrt(np.pi) * n * roughness(second, pilot)) ** -0.2 - h

    # The excess is of order h^(5/7) at both extremes: positive near 0, and negative far from it.
    lower = largest / 10
    upper = largest
    while excess(upper) > 0:
        lower = upper
        upper = 1.2 * upper
    while excess(lower) < 0:
        lower, upper = lower / 1.2, lower
    return optimize.brentq(excess, lower, upper, xtol=1e-13)
