"""Draws of level probabilities and of Poisson rates."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import log_softmax

from genclass.core.arithmetic import picked
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.families.naive.discrete.densities import (
    Categorical,
    Poisson,
    level_positions,
    poisson_log_mass,
)


@frozen
class CategoricalDraws(SampledPosterior):
    log_tables: tuple[Array, ...]  # each (S, K, levels)

    @classmethod
    def of(cls, log_weights: Array, sizes: Sequence[int]) -> "CategoricalDraws":
        """Normalise each feature's run of weights (S, K, all levels)."""
        runs = np.split(log_weights, np.cumsum(sizes)[:-1], axis=-1)
        return cls(tuple(log_softmax(run, axis=-1) for run in runs))

    @property
    def n_draws(self) -> int:
        return len(self.log_tables[0])

    def factors(self, X: Array) -> Iterator[Array]:
        for table, levels in zip(self.log_tables, level_positions(X).T, strict=True):
            yield np.where(levels[:, None] < 0, 0, table.transpose(1, 2, 0)[:, levels])

    def marginal(self, columns: Array) -> "CategoricalDraws":
        return CategoricalDraws(picked(self.log_tables, columns))

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        chosen = (table[draws, codes] for table in self.log_tables)
        return np.column_stack([(c + rng.gumbel(size=c.shape)).argmax(axis=1) for c in chosen])

    def variables(self) -> dict[str, Variable]:
        return {
            "theta": (("class_label", "level"), np.exp(np.concatenate(self.log_tables, axis=-1)))
        }

    def at_mean(self) -> Categorical:
        return Categorical(tuple(np.exp(table).mean(axis=0) for table in self.log_tables))

    predictive = at_mean


@frozen
class PoissonDraws(SampledPosterior):
    rates: Array  # (S, K, d)

    @property
    def n_draws(self) -> int:
        return len(self.rates)

    def factors(self, X: Array) -> Iterator[Array]:
        for x, rates in zip(X.T[..., None], self.rates.T, strict=True):
            yield np.where(np.isnan(x), 0, poisson_log_mass(x, rates[:, None]))

    def marginal(self, columns: Array) -> "PoissonDraws":
        return PoissonDraws(self.rates[..., columns])

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[draws, codes])

    def variables(self) -> dict[str, Variable]:
        return {"rate": (("class_label", "feature"), self.rates)}

    def at_mean(self) -> Poisson:
        return Poisson(self.rates.mean(axis=0))
