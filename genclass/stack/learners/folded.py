"""The training rows of several folds as one table with several sets of weights."""

from functools import cached_property
from typing import Protocol

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.rows import Array
from genclass.core.values import frozen


class Scorer(Protocol):
    """It sees a row through linear functions of it and its squared length, so that a change to one
    cell need not cost a whole row.
    """

    def project(self, Z: Array) -> Array:
        """The linear functions, (…, n)."""
        ...

    def scores(self, projected: Array, squared_lengths: Array) -> Array:
        """Each fold's log p(k | x) − log p(k), up to a term common to the classes: (F, K, n)."""
        ...


@frozen
class Folded:
    """Arrays are in single precision, and the rows in random order."""

    Z: Array  # (n, d), standardised and complete
    indicators: Array  # (K, n)
    weights: Array  # (F, 1, n), zero where a fold holds the row out

    @cached_property
    def class_count(self) -> Array:
        """(F, K, 1)."""
        return (self.indicators @ self.weights.mT).clip(1e-6)

    @cached_property
    def log_shares(self) -> Array:
        return np.log(normalised(self.class_count, axis=1))
