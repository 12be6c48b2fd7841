"""The EM algorithm for any latent variables and any M step, in far fewer steps than plain EM takes.

Each cycle extrapolates along two steps (SQUAREM; Varadhan and Roland 2008).
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm

from genclass.core.errors import NotEstimableError, warn
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components, Parameters
from genclass.core.matrices import diagonals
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
        length = np.clip(norm(change) / max(norm(bend), 1e-300), 1, longest)
        leap = here + 2 * length * change + length**2 * bend
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                landed = step(chart.moved(parameters, leap))
                landing = chart.point(landed)
            sound = norm(landing - leap) < 4 * norm(change)
        except (FloatingPointError, np.linalg.LinAlgError, NotEstimableError):
            sound = False  # only a plain step may declare that there is no estimate
        parameters, here = (landed, landing) if sound else (parameters, twice)
        longest = max(longest, 4 * length) if sound else max(length / 4, 1)
    return parameters, np.abs(change).max()


class _Chart:
    """The means, matrices and shares as one vector, in units of the features' spread."""

    def __init__(self, components: Components, start: Parameters) -> None:
        sd = np.sqrt(diagonals(start.matrices))
        products = sd[:, None] * sd[..., None] if components.structure.is_full else sd**2
        self.components = components
        self.units = sd[components.matrix_of], products, np.ones(len(components))

    def point(self, parameters: Parameters) -> Array:
        parts = (
            parameters.means,
            self.components.structure.stacked(parameters.matrices),
            parameters.shares,
        )
        return np.concatenate(list(map(np.divide, parts, self.units)), axis=None)

    def moved(self, parameters: Parameters, point: Array) -> Parameters:
        """They may be no valid model, and a step from them then fails."""
        parts = np.split(point, np.cumsum([unit.size for unit in self.units[:2]]))
        means, matrices, shares = (
            part.reshape(unit.shape) * unit for part, unit in zip(parts, self.units, strict=True)
        )
        return Parameters(means, self.components.unstacked(matrices), shares, parameters.dof)
