"""Sums of probabilities that are held as logarithms, several times quicker than SciPy's."""

import numpy as np

from genclass.core.rows import Array


def log(probability: Array) -> Array:
    """The logarithm, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probability)


def log_sum_exp(values: Array, axis: int) -> Array:
    shifted, peak = exp_below_peak(values, axis)
    return log(shifted.sum(axis)) + peak


def log_mean_exp(values: Array, axis: int = -1) -> Array:
    shifted, peak = exp_below_peak(values, axis)
    return log(shifted.mean(axis)) + peak


def softmax(values: Array, axis: int = -1) -> Array:
    shifted = exp_below_peak(values, axis)[0]
    shifted /= shifted.sum(axis, keepdims=True)
    return shifted


def exp_below_peak(values: Array, axis: int) -> tuple[Array, Array]:
    """exp(values − peak), and that peak: the largest along the axis, but never −∞."""
    peak = values.max(axis, keepdims=True, initial=np.finfo(values.dtype).min)
    shifted = values - peak
    return np.exp(shifted, out=shifted), peak.squeeze(axis)
