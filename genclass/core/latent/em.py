"""The EM algorithm for any latent variables and any M step, in far fewer steps than plain EM takes.

Each cycle extrapolates along two steps (SQUAREM; Varadhan and Roland 2008).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from genclass.core.errors import NotEstimableError, warn
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components, Parameters
from genclass.core.rows import Array

type Maximise = Callable[[Completion], Parameters]

TOLERANCE = 1e-9  # on the change in one step, in standard deviations
MOST_CYCLES = 500


def settle(latent: LatentRows, maximise: Maximise, start: Parameters, rough: bool) -> Parameters:
    """EM's fixed point. Centre the data first: the means must resolve the tolerance.

    If `rough`, it stops as soon as its steps are far below the sampling error.
    """
    if rough:
        return iterate(latent, maximise, start, 3e-3, 10)[0]
    parameters, change = iterate(latent, maximise, start, TOLERANCE, MOST_CYCLES)
    if change > np.sqrt(TOLERANCE):
        warn(
            "EM has not settled: the rows say very little about some of the covariances. Leave "
            "out the columns with the fewest values, or use a model that shrinks, such as RDA."
        )
    return parameters


def iterate(
    latent: LatentRows, maximise: Maximise, start: Parameters, tolerance: float, most_cycles: int
) -> tuple[Parameters, float]:
    """The parameters after at most that many cycles of three steps, and their last change."""

    def step(parameters: Parameters) -> Parameters:
        return maximise(latent.expect(parameters))

    chart = _Chart(latent.components, start)
    parameters, here, longest = start, chart.point(start), 4.0
    for _ in range(most_cycles):
        parameters = step(parameters)
        once = chart.point(parameters)
        change = once - here
        if np.abs(change).max() < tolerance:
            break
        parameters = step(parameters)
        twice = chart.point(parameters)
        bend = twice - once - change
        length = np.clip(_norm(change) / max(_norm(bend), 1e-300), 1, longest)
        leap = here + 2 * length * change + length**2 * bend
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                landed = step(chart.moved(parameters, leap))
                landing = chart.point(landed)
            sound = _norm(landing - leap) < 4 * _norm(change)
        except (FloatingPointError, np.linalg.LinAlgError, NotEstimableError):
            sound = False  # only a plain step may declare that there is no estimate
        parameters, here = (landed, landing) if sound else (parameters, twice)
        longest = max(longest, 4 * length) if sound else max(length / 4, 1)
    return parameters, float(np.abs(change).max())


class _Chart:
    """Coordinates free of units in which every point is a valid model: the means, Cholesky factors
    with the logarithm on their diagonals, and the square roots of the shares.
    """

    def __init__(self, components: Components, start: Parameters) -> None:
        self.components = components
        self.unit = np.sqrt([matrix.diagonal for matrix in start.matrices])
        self.mean_unit = self.unit[components.matrix_of]
        self.diagonal = np.arange(self.unit.shape[1])

    def point(self, parameters: Parameters) -> Array:
        matrices, j = self.components.stacked(parameters.matrices), self.diagonal
        if self.components.structure.is_full:
            roots = np.linalg.cholesky(matrices) / self.unit[:, :, None]
            roots[:, j, j] = np.log(roots[:, j, j])
        else:
            roots = np.log(np.sqrt(matrices) / self.unit)
        parts = parameters.means / self.mean_unit, np.sqrt(parameters.shares), roots
        return np.concatenate(parts, axis=None)

    def moved(self, parameters: Parameters, point: Array) -> Parameters:
        (C, d), j = self.mean_unit.shape, self.diagonal
        means, shares, roots = np.split(point.copy(), [C * d, C * d + C])
        if self.components.structure.is_full:
            roots = roots.reshape(-1, d, d)
            roots[:, j, j] = np.exp(roots[:, j, j])
            roots *= self.unit[:, :, None]
            matrices = roots @ roots.mT
        else:
            matrices = (np.exp(roots.reshape(-1, d)) * self.unit) ** 2
        return replace(
            parameters,
            means=means.reshape(C, d) * self.mean_unit,
            matrices=self.components.unstacked(matrices),
            shares=shares**2,
        )


def _norm(values: Array) -> float:
    return float(np.linalg.norm(values))
