"""A posterior held as S draws of the parameters θ, and the predictive that averages over them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.bayes.posterior import LogDensityDraws, Posterior, joined_class
from genclass.core.densities import ClassDensities
from genclass.core.log_space import exp_below_peak, log_mean_exp
from genclass.core.matrices import squared_norm
from genclass.core.resources import blocks
from genclass.core.rows import Array
from genclass.core.rule import posterior

# The names of a variable's dimensions after the first, and its draws (S, …).
type Variable = tuple[tuple[str, ...], Array]

GOLDEN = (np.sqrt(5) - 1) / 2


class OverDraws(ABC):
    """Class densities under S draws of θ. The predictive is f_k(x) = the mean of f_k(x | θ_s).

    The density may be a product of factors whose parameters are independent a posteriori, such as
    the features in naive Bayes. Each is then averaged and weighted alone, which wastes far fewer
    draws.
    """

    @property
    @abstractmethod
    def n_draws(self) -> int: ...

    @abstractmethod
    def factors(self, X: Array) -> Iterator[Array]:
        """log f_k(x | θ_s) of each factor, (K, n, S), with missing values integrated out."""

    @property
    def has_draws(self) -> bool:
        return True

    def blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows for which `factors` takes little memory."""
        return blocks(n_rows, self.n_draws, least=32)

    def log_density(self, X: Array) -> Array:
        parts = [sum(map(log_mean_exp, self.factors(X[run]))) for run in self.blocks(len(X))]
        return np.hstack(parts).T

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Resample the draws with weights f_c(x | θ_s), for the class c that the row joins."""
        # Every run of this sequence is spread evenly over [0, 1), wherever a class's share begins.
        levels = (np.random.default_rng(seed).random() + GOLDEN * np.arange(n_draws)) % 1

        def log_density_draws(X: Array, edges: Array) -> Array:
            result = np.zeros((edges.shape[1] - 1, len(X), n_draws))
            for run in self.blocks(len(X)):
                joined = joined_class(edges[run])
                for factor in self.factors(X[run]):
                    result[:, run] += _resampled(factor, joined, levels)
            return result

        return log_density_draws

    def effective_draws(self, X: Array, class_prior: Array) -> Array:
        """Kish's 1 / Σ w² for the weights w ∝ p(x | θ_s), in the factor where it is lowest."""
        result = np.full(len(X), self.n_draws, float)
        proba = posterior(self.log_density(X), class_prior)
        for run in self.blocks(len(X)):
            for factor in self.factors(X[run]):
                weights = np.einsum("nk,kns->ns", proba[run], _weights(factor))
                result[run] = np.minimum(result[run], 1 / squared_norm(weights))
        return result


class SampledPosterior(OverDraws, Posterior, ClassDensities):
    """Draws of parameters that genclass knows. As class densities it is the predictive."""

    @abstractmethod
    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        """A point (n, d) from class codes[i] under draw draws[i], for each i."""

    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """The parameters, for ArviZ, which names "class_label", "feature" and "other_feature"."""

    def predictive(self) -> ClassDensities:
        return self

    def sampled(self, n: int, rng: np.random.Generator) -> Self:
        return self

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return {
            name: np.quantile(values, levels, axis=0)
            for name, (_, values) in self.variables().items()
        }

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self.replicate(np.full(n, code), rng.integers(self.n_draws, size=n), rng)

    def tables(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        """Replicates (S, n, d), one under each of S `draws`, for the codes (S, n) or (n,)."""
        n = codes.shape[-1]
        codes = np.broadcast_to(codes, (len(draws), n))
        runs = blocks(len(draws), n)
        rows = [self.replicate(codes[run].ravel(), draws[run].repeat(n), rng) for run in runs]
        return np.concatenate(rows).reshape(len(draws), n, -1)


def _weights(factor: Array) -> Array:
    """Normalised over the draws; equal where the point is impossible under all of them."""
    return normalised(exp_below_peak(factor, -1)[0] + np.finfo(float).tiny)


def _resampled(factor: Array, joined: Array, levels: Array) -> Array:
    K, _, S = factor.shape
    # With class c's cumulative weights moved to [c, c + 1], one search serves a whole row.
    cumulative = _weights(factor).cumsum(axis=-1) + np.arange(K)[:, None, None]
    chosen = [cumulative[:, i].ravel().searchsorted(c + levels) for i, c in enumerate(joined)]
    return np.take_along_axis(factor, np.reshape(chosen, (1, *joined.shape)) % S, axis=-1)
