"""Seeds, from which every random result can be repeated."""

import secrets
from typing import Any

import numpy as np


def new_seed(source: Any) -> int:
    """A whole number that repeats a run, drawn from a generator or from what seeds one."""
    if source is None:  # a new generator would take a twentieth of a small fit's time
        return secrets.randbits(31)
    return int(np.random.default_rng(source).integers(2**31))


def seed_of(random_state: Any) -> int:
    """A whole number that repeats the run."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return new_seed(random_state)


def stream(seed: int, *purpose: int) -> np.random.Generator:
    """Random numbers for one purpose, which are independent of the seed's other streams."""
    return np.random.default_rng([seed, *purpose])
