"""What a posterior must offer for intervals on class probabilities.

In a generative model a new x informs the parameters too. Its class c is unknown, so

    p(θ | data, x) = Σ_c p(c | data, x) · p(θ | data, x, c),

and each of a row's S draws is made as if the row had joined one class. `edges` (n, K + 1) says
which: draws edges[i, c] up to edges[i, c + 1] of row i have it in class c.
"""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from genclass.core.rows import Array

# (X, edges) → log f_k(x_i | θ), (K, n, S), up to any term common to the classes. X may hold NaN.
type LogDensityDraws = Callable[[Array, Array], Array]


class Posterior(Protocol):
    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Prepare the randomness once, so that a row's draws do not depend on the other rows."""
        ...


@runtime_checkable
class WeightedPosterior(Posterior, Protocol):
    """A posterior held as draws, which conditions on x by resampling them."""

    def effective_draws(self, X: Array, class_prior: Array) -> Array:
        """How many of the draws count for each row, (n,)."""
        ...


def joined_class(edges: Array) -> Array:
    """The class that each row joins in each draw, (n, S)."""
    n, K = len(edges), edges.shape[1] - 1
    codes = np.arange(K, dtype=np.min_scalar_type(K))
    return np.repeat(np.tile(codes, n), np.diff(edges).ravel()).reshape(n, -1)
