"""One step of a Markov chain on a single number, with nothing to tune."""

from collections.abc import Callable

import numpy as np


def slice_step(
    log_density: Callable[[float], float], here: float, width: float, rng: np.random.Generator
) -> float:
    """Slice sampling: shrink a randomly placed interval until a point in it is high enough."""
    level = log_density(here) - rng.standard_exponential()
    lower = here - width * rng.random()
    upper = lower + width
    while upper - lower > 1e-9 * width:
        there = rng.uniform(lower, upper)
        if log_density(there) > level:
            return there
        lower, upper = (there, upper) if there < here else (lower, there)
    return here
