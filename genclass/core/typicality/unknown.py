"""The evidence that a row is of a class that the fit has never seen.

Such a class has a mean that is drawn as the known ones were, so its density is N(centre, W + B).
W is the covariance within the classes, and B that of their means, shrunk toward a multiple of W.
"""

import numpy as np
from scipy.special import logsumexp

from genclass.core.arithmetic import picked
from genclass.core.densities import integrate_missing
from genclass.core.elliptical import Normal
from genclass.core.matrices import summed
from genclass.core.recalibration import Recalibration
from genclass.core.rows import Array, all_finite

_SHRINKAGE = 0.3  # of B; anything from 0.1 to 0.6 does about as well
FEWEST_CLASSES = 5  # to calibrate, each fifth of them is hidden in turn
_PRECISION = np.array([1, 1, 0.1])  # of the priors on two intercepts and on the slope


def evidence(known: Normal, X: Array, class_prior: Array) -> Array:
    """asinh(log f_0(x) − log Σ_k π_k f_k(x)), since large log ratios owe most to normal tails."""
    K, d = known.means.shape
    within = summed(known.matrices) / len(known.matrices)
    gaps = (known.means - known.centre) / np.sqrt(K - 1)
    spread = within * (1 + _SHRINKAGE * within.distance(gaps).sum() / d)
    unknown = Normal(known.centre[None], (spread.plus_outer(gaps * np.sqrt(1 - _SHRINKAGE)),))
    in_each = integrate_missing(Normal(known.means, (within,)), X)
    return np.arcsinh(integrate_missing(unknown, X)[:, 0] - logsumexp(in_each, 1, class_prior))


def with_classes_hidden(known: Normal | None, X: Array, codes: Array) -> Array:
    """As each fifth of the classes is hidden: the evidence, and if the row's is, (n, 2, 5)."""
    result = np.full((2, FEWEST_CLASSES, len(X)), np.nan)
    if known is not None and len(known.means) >= FEWEST_CLASSES:
        turns = known.distances(known.centre[None])[0].argsort().argsort() % FEWEST_CLASSES
        for turn in range(FEWEST_CLASSES):
            means = known.means[kept := np.flatnonzero(turns != turn)]
            matrices = known.matrices if known.pooled else picked(known.matrices, kept)
            found = evidence(Normal(means, matrices), X, np.full(len(means), 1 / len(means)))
            result[:, turn] = found, turns[codes] == turn
    return result.transpose(2, 0, 1)


def calibration_line(scores: Array) -> Array | None:
    """The intercept and slope that turn the evidence into a log likelihood ratio."""
    values, is_hidden = scores.swapaxes(0, 1).reshape(2, -1)
    if not all_finite(values):
        return None
    offset = np.log([[FEWEST_CLASSES - 1, 1]] * len(values))
    known, hidden, slope = Recalibration.of(
        offset, np.outer(values, [0, 1]), is_hidden, _PRECISION
    ).change
    return np.array([hidden - known, slope]) * (slope > 0)
