"""What every posterior offers, and how it gives intervals on class probabilities.

In a generative model a new x informs the parameters too. Its class c is unknown, so

    p(θ | data, x) = Σ_c p(c | data, x) · p(θ | data, x, c),

and each of a row's S draws is made as if the row had joined one class. `edges` (n, K + 1) says
which: draws edges[i, c] up to edges[i, c + 1] of row i have it in class c.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from genclass.core.densities import ClassDensities
from genclass.core.rows import Array
from genclass.core.seeds import stream

# (X, edges) → log f_k(x_i | θ), (K, n, S), up to any term common to the classes. X may hold NaN.
type LogDensityDraws = Callable[[Array, Array], Array]


class Posterior(ABC):
    """The posterior of the class densities' parameters θ."""

    @property
    def has_draws(self) -> bool:
        """Whether it is held as draws of θ, of which only some may count for a new row."""
        return False

    @abstractmethod
    def predictive(self) -> ClassDensities:
        """The densities with θ integrated out."""

    @abstractmethod
    def at_mean(self) -> ClassDensities:
        """The densities at the posterior means."""

    @abstractmethod
    def marginal(self, columns: Array) -> Any:
        """The posterior for these columns alone, given in increasing order."""

    @abstractmethod
    def sampled(self, n: int, rng: np.random.Generator) -> Any:
        """As a `SampledPosterior`: the draws that it holds, or else n new ones."""

    @abstractmethod
    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Prepare the randomness once, so that a row's draws do not depend on the other rows."""

    def effective_draws(self, X: Array, class_prior: Array) -> Array:
        """If it `has_draws`, how many of them count for each row, (n,)."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Any]:
        """The posterior means, as in `ClassDensities.parameters`."""
        return self.at_mean().parameters()

    def quantiles(self, levels: Array) -> dict[str, Array]:
        """Of "mu", "cov" (its diagonal), "theta" and "rate", each (levels, K or 1, columns)."""
        return self.sampled(1000, stream(0)).quantiles(levels)


def share_quantiles(concentration: Array, levels: Array) -> Array:
    """Of each share in Dirichlet distributions along the last axis."""
    rest = concentration.sum(axis=-1, keepdims=True) - concentration
    return np.array([special.betaincinv(concentration, rest, level) for level in levels])


def matching_dirichlet(shares: Array, added: Array | float = 0.0) -> Array:
    """The concentrations of the Dirichlet that has the mean and the spread of draws (S, K), once
    a variance is `added` to each share's.
    """
    mean = shares.mean(axis=0)
    return mean * (mean @ (1 - mean) / (added + shares.var(axis=0)).sum() - 1)


def joined_class(edges: Array) -> Array:
    """The class that each row joins in each draw, (n, S)."""
    n = len(edges)
    K = edges.shape[1] - 1
    codes = np.arange(K, dtype=np.min_scalar_type(K))
    return np.repeat(np.tile(codes, n), np.diff(edges).ravel()).reshape(n, -1)
