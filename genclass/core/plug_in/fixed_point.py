"""Run an EM step until the means and covariances settle, in far fewer steps than plain EM takes.

Each cycle extrapolates along two steps (SQUAREM; Varadhan and Roland 2008).
"""

from collections.abc import Callable

import numpy as np

from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError, warn
from genclass.core.matrices import Dense
from genclass.core.rows import Array

TOLERANCE = 1e-9  # on the change in one step, in standard deviations
MOST_CYCLES = 500


def settle(step: Callable[[Normal], Normal], start: Normal, tolerance: float = TOLERANCE) -> Normal:
    """A fixed point of `step`. Centre the data first: the means must resolve the tolerance."""
    chart = _Chart(start)
    model, here, longest = start, chart.point(start), 4.0
    for _ in range(MOST_CYCLES):
        model = step(model)
        once = chart.point(model)
        change = once - here
        if np.abs(change).max() < tolerance:
            return model
        model = step(model)
        twice = chart.point(model)
        bend = twice - once - change
        length = np.clip(_norm(change) / max(_norm(bend), 1e-300), 1, longest)
        leap = here + 2 * length * change + length**2 * bend
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                landed = step(chart.model(leap))
                landing = chart.point(landed)
            sound = _norm(landing - leap) < 4 * _norm(change)
        except (FloatingPointError, np.linalg.LinAlgError, NotEstimableError):
            sound = False  # only a plain step may declare that there is no estimate
        model, here = (landed, landing) if sound else (model, twice)
        longest = max(longest, 4 * length) if sound else max(length / 4, 1)
    if np.abs(change).max() > np.sqrt(tolerance):
        warn(
            "EM has not settled: the rows say very little about some of the covariances. Leave "
            "out the columns with the fewest values, or use a model that shrinks, such as RDA."
        )
    return model


class _Chart:
    """Coordinates free of units in which every point is a valid model: the means, and Cholesky
    factors with the logarithm on their diagonals.
    """

    def __init__(self, start: Normal) -> None:
        self.unit = np.sqrt([matrix.diagonal for matrix in start.matrices])
        self.n_classes = len(start.means)
        self.diagonal = np.arange(self.unit.shape[1])

    def point(self, model: Normal) -> Array:
        roots = np.linalg.cholesky([m.dense() for m in model.matrices]) / self.unit[:, :, None]
        roots[:, self.diagonal, self.diagonal] = np.log(roots.diagonal(axis1=1, axis2=2))
        return np.concatenate([model.means / self.unit, *roots])

    def model(self, point: Array) -> Normal:
        roots = point[self.n_classes :].reshape(*self.unit.shape, -1).copy()
        roots[:, self.diagonal, self.diagonal] = np.exp(roots.diagonal(axis1=1, axis2=2))
        roots *= self.unit[:, :, None]
        return Normal(point[: self.n_classes] * self.unit, tuple(map(Dense, roots @ roots.mT)))


def _norm(values: Array) -> float:
    return float(np.linalg.norm(values))
