"""Densities and posteriors of warped features, turned into ones in the data's units.

The Jacobian is the same for every class, so it cancels from the class probabilities.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from genclass.core.bayes.posterior import LogDensityDraws, Posterior
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities, Form
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.core.warp import Warp


@frozen
class _OfWarped:
    """Wraps densities or a posterior of the warped features z."""

    inner: Any
    warp: Warp

    def marginal(self, columns: Array) -> Self:
        return type(self)(self.inner.marginal(columns), self.warp.select(columns))

    def parameters(self) -> dict[str, Any]:
        return self.inner.parameters()


class WarpedDensities(_OfWarped, ClassDensities):
    """f_k(x) = inner_k(z) · |dz/dx|. Its form and parameters are those of z."""

    def log_density(self, X: Array) -> Array:
        return self.inner.log_density(self.warp.forward(X)) + self.warp.log_jacobian(X)[:, None]

    def relative_log_density(self, X: Array) -> Array:
        return self.inner.relative_log_density(self.warp.forward(X))

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self.warp.inverse(self.inner.sample(code, n, rng))

    def form(self, n_features: int) -> Form:
        return self.inner.form(n_features)


class WarpedPosterior(_OfWarped, Posterior):
    """The posterior of the parameters of z, with the warp taken as known."""

    @property
    def has_draws(self) -> bool:
        return self.inner.has_draws

    def predictive(self) -> ClassDensities:
        return WarpedDensities(self.inner.predictive(), self.warp)

    def at_mean(self) -> ClassDensities:
        return WarpedDensities(self.inner.at_mean(), self.warp)

    def sampled(self, n: int, rng: np.random.Generator) -> "WarpedDraws":
        return WarpedDraws(self.inner.sampled(n, rng), self.warp)

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        inner = self.inner.conditioned(n_draws, seed)
        return lambda X, edges: inner(self.warp.forward(X), edges)

    def effective_draws(self, X: Array, class_prior: Array) -> Array:
        return self.inner.effective_draws(self.warp.forward(X), class_prior)

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return self.inner.quantiles(levels)


class WarpedDraws(WarpedPosterior, SampledPosterior):
    """Draws of the parameters of z, which score and replicate rows in the data's units."""

    @property
    def n_draws(self) -> int:
        return self.inner.n_draws

    def factors(self, X: Array) -> Iterator[Array]:
        factors = self.inner.factors(self.warp.forward(X))
        yield next(factors) + self.warp.log_jacobian(X)[:, None]
        yield from factors

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        return self.warp.inverse(self.inner.replicate(codes, draws, rng))

    def variables(self) -> dict[str, Variable]:
        return self.inner.variables()
