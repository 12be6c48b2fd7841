"""The log score of held-out probabilities."""

import numpy as np

from genclass.core.rows import Array, of_own_class

FLOOR = 1e-15  # the least probability that a score counts, so that one row cannot decide it


def without_minus_infinity(log_proba: Array) -> Array:
    """Finite everywhere, and otherwise unchanged."""
    return np.where(np.isneginf(log_proba), np.log(FLOOR), log_proba)


def row_scores(log_proba: Array, codes: Array) -> Array:
    """Each row's log probability of its own class, but no less than that of the `FLOOR`."""
    return np.maximum(of_own_class(log_proba, codes), np.log(FLOOR))
