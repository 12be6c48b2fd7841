"""The one-standard-error rule: take the simplest candidate that is not clearly worse."""

import numpy as np

from genclass.core.rows import Array


def first_within_error(loss: Array, weights: Array) -> int:
    """From the held-out losses (candidates, rows), with the simplest candidate first."""
    excess = loss - loss[np.argmin(loss @ weights)]
    return int(np.argmax(excess @ weights <= standard_error(excess, weights) + 1e-9))


def standard_error(values: Array, weights: Array) -> Array:
    """Of the sum over the last axis, in which weights count as repeats."""
    mean = np.average(values, axis=-1, weights=weights, keepdims=True)
    return np.sqrt(np.square(values - mean) @ weights)
