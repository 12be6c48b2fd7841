"""The conjugate distributions of level probabilities and Poisson rates, prior or posterior."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special, stats

from genclass.core.arithmetic import normalised, picked
from genclass.core.bayes.posterior import LogDensityDraws, Posterior, joined_class, share_quantiles
from genclass.core.densities import ByFeature
from genclass.core.resources import require_memory
from genclass.core.rows import Array, is_observed, one_hot
from genclass.core.seeds import stream
from genclass.core.values import frozen
from genclass.families.naive.discrete.densities import Categorical, NegativeBinomial, Poisson
from genclass.families.naive.discrete.draws import CategoricalDraws, PoissonDraws

_CACHED_CELLS = 2**24


@frozen
class Dirichlet(Posterior):
    """In class k, feature j's level probabilities are Dirichlet(concentrations[j][k])."""

    concentrations: tuple[Array, ...]  # each (K, levels)

    def update(self, counts: tuple[Array, ...]) -> "Dirichlet":
        return Dirichlet(tuple(map(np.add, self.concentrations, counts)))

    def at_mean(self) -> Categorical:
        return Categorical(tuple(map(normalised, self.concentrations)))

    predictive = at_mean

    def marginal(self, columns: Array) -> "Dirichlet":
        return Dirichlet(picked(self.concentrations, columns))

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return {"theta": np.dstack([share_quantiles(a, levels) for a in self.concentrations])}

    def sampled(self, n: int, rng: np.random.Generator) -> CategoricalDraws:
        shapes = np.hstack(self.concentrations)
        require_memory(3 * n * shapes.size, "The draws of every level", "Lower draws.")
        sizes = [table.shape[1] for table in self.concentrations]
        return CategoricalDraws.of(_log_gamma(shapes, (n, *shapes.shape), rng), sizes)

    def log_density_of(self, draws: CategoricalDraws) -> Array:
        terms = [
            ((a - 1) * log_table).sum(axis=(1, 2))
            + (special.gammaln(a.sum(axis=1)) - special.gammaln(a).sum(axis=1)).sum()
            for a, log_table in zip(self.concentrations, draws.log_tables, strict=True)
        ]
        return np.sum(terms, axis=0)

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """One level's probability is a beta variable, to whose first shape a row adds 1."""

        def draw(j: int, level: int, rng: np.random.Generator) -> Array:
            table = self.concentrations[j]
            shapes = table[:, level, None] + np.arange(2)[:, None, None]
            others = np.delete(table, level, axis=1).sum(axis=1, keepdims=True)
            log_gamma = _log_gamma(shapes, (2, len(table), n_draws), rng)
            return -np.logaddexp(0, _log_gamma(others, log_gamma.shape[1:], rng) - log_gamma)

        return _by_value(draw, len(self.concentrations[0]), n_draws, seed)


@frozen
class Gamma(ByFeature, Posterior):
    """Poisson rates λ_kj ~ Gamma(events[k, j], exposure[k, j]), with mean events / exposure."""

    events: Array
    exposure: Array

    @classmethod
    def weak(cls, events: Array, exposure: Array) -> "Gamma":
        """The default prior, worth one event at the rate over all classes, which lie on axis 0."""
        rate = np.maximum(events.sum(axis=0), 0.5) / exposure.sum(axis=0)
        return cls(np.ones_like(events), np.ones_like(events) / rate)

    def update(self, events: Array, exposure: Array) -> "Gamma":
        return Gamma(self.events + events, self.exposure + exposure)

    def at_mean(self) -> Poisson:
        return Poisson(self.events / self.exposure)

    def predictive(self) -> NegativeBinomial:
        return NegativeBinomial(self.events, self.exposure)

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return {"rate": special.gammaincinv(self.events, levels[:, None, None]) / self.exposure}

    def sampled(self, n: int, rng: np.random.Generator) -> PoissonDraws:
        return PoissonDraws(rng.gamma(self.events, 1 / self.exposure, (n, *self.events.shape)))

    def log_density_of(self, draws: PoissonDraws) -> Array:
        return stats.gamma.logpdf(draws.rates, self.events, scale=1 / self.exposure).sum((1, 2))

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """A row adds its count to the events and 1 to the exposure."""

        def draw(j: int, count: int, rng: np.random.Generator) -> Array:
            joins = np.arange(2)[:, None, None]
            events = self.events[:, j, None]
            exposure = self.exposure[:, j, None]
            rates = rng.gamma(events + joins * float(count), size=(2, len(events), n_draws))
            rates /= exposure + joins
            return float(count) * np.log(rates) - rates

        return _by_value(draw, len(self.events), n_draws, seed)


def _by_value(
    draw: Callable[[int, int, np.random.Generator], Array], n_classes: int, n_draws: int, seed: int
) -> LogDensityDraws:
    """Add up `draw(feature, value, rng)`: (2, K, S), with the row out of class k and in it."""

    # Seeded by the value, so that only the values which occur are drawn, and always alike.
    @lru_cache(maxsize=_CACHED_CELLS // (2 * n_classes * n_draws))
    def drawn(j: int, value: int) -> Array:
        return draw(j, value, stream(seed, j, value))

    def log_density_draws(X: Array, edges: Array) -> Array:
        result = np.empty((n_classes, len(X), n_draws))
        for i, (x, joined) in enumerate(zip(X, joined_class(edges), strict=True)):
            total = np.zeros((2, n_classes, n_draws))
            for j in np.flatnonzero(is_observed(x)).tolist():
                total += drawn(j, int(x[j]))
            result[:, i] = np.where(one_hot(joined, n_classes).T, total[1], total[0])
        return result

    return log_density_draws


def _log_gamma(shape: Array, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Logarithms of gamma variables, which for a small shape would themselves underflow."""
    return stats.loggamma.rvs(shape, size=size, random_state=rng)
