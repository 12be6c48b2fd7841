"""Densities of categorical and count features. Each skips the values that are missing."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from genclass.core.arithmetic import of_the_others, picked, positive_or_one
from genclass.core.densities import ByFeature, ClassDensities
from genclass.core.log_space import log
from genclass.core.moments import ratio
from genclass.core.rows import Array, is_observed, one_hot
from genclass.core.values import frozen


@frozen
class Categorical(ClassDensities):
    """f_k(x) = Π_j tables[j][k, x_j], where x_j is the position of a level."""

    tables: tuple[Array, ...]  # each (K, levels)

    @classmethod
    def smoothed(cls, counts: Sequence[Array], smoothing: float) -> "Categorical":
        """From counts (K, levels). A level without rows counts as missing, so its factor is 1."""
        tables = []
        for table in counts:
            seen = table.any(axis=0)
            table = table + smoothing * seen
            tables.append(np.where(seen, ratio(table, table.sum(axis=1, keepdims=True)), 1))
        return cls(tuple(tables))

    def parameters(self) -> dict[str, Any]:
        return {"level_probabilities": self.tables}

    @cached_property
    def _log_tables(self) -> list[Array]:
        return [np.pad(log(table), ((0, 0), (0, 1))) for table in self.tables]

    def log_density(self, X: Array) -> Array:
        columns = zip(self._log_tables, level_positions(X).T, strict=True)
        return np.transpose(sum(table.take(levels, axis=1) for table, levels in columns))

    def marginal(self, columns: Array) -> "Categorical":
        return Categorical(picked(self.tables, columns))

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return np.column_stack([rng.choice(t.shape[1], n, p=t[code]) for t in self.tables])


@frozen
class Poisson(ByFeature, ClassDensities):
    """f_k(x) = Π_j Poisson(x_j; rates[k, j])."""

    rates: Array

    def parameters(self) -> dict[str, Any]:
        return {"rates": self.rates}

    def log_density(self, X: Array) -> Array:
        common = np.nansum(special.gammaln(X + 1), axis=1, keepdims=True)
        return self.relative_log_density(X) - common

    def relative_log_density(self, X: Array) -> Array:
        observed = is_observed(X)
        return np.where(observed, X, 0) @ np.log(self.rates).T - observed @ self.rates.T

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return rng.poisson(self.rates[code], (n, self.rates.shape[1]))


@frozen
class NegativeBinomial(ByFeature, ClassDensities):
    """Poisson features whose rates are Gamma(events, exposure), integrated out. Both are (K, d)."""

    events: Array
    exposure: Array

    def log_density(self, X: Array) -> Array:
        result = np.zeros((len(self.events), len(X)))
        for x, events, exposure in zip(X.T, self.events.T, self.exposure.T, strict=True):
            counts, position = np.unique(x, return_inverse=True)
            values = negative_binomial_log_mass(counts, events[:, None], exposure[:, None])
            result += np.where(np.isnan(counts), 0, values).take(position, axis=1)
        return result.T

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        size = (n, self.events.shape[1])
        return rng.poisson(rng.gamma(self.events[code], 1 / self.exposure[code], size))


def level_positions(X: Array) -> Array:
    """As whole numbers, with −1 for a missing value."""
    return np.fmax(X, -1).astype(int)


def poisson_rates(events: Array, exposure: Array) -> Array:
    """The mean count. A class with no event gets half of one, so that no count is impossible."""
    return np.where(events > 1e-9, events, 0.5) / positive_or_one(exposure)


def poisson_log_mass(x: Array, rate: Array) -> Array:
    return x * np.log(rate) - rate - special.gammaln(x + 1)


def negative_binomial_log_mass(x: Array, events: Array, exposure: Array) -> Array:
    # The ratio of gammas through the beta function, which stays exact for millions of events.
    log_ways = -special.betaln(events, x + 1) - np.log(events + x)
    return log_ways - events * np.log1p(1 / exposure) - x * np.log1p(exposure)


def left_out_categorical(x: Array, codes: Array, n_classes: int, smoothing: float) -> Array:
    """log f_k(x_i) of one complete feature, with row i out of the counts, (n, K)."""
    levels = x.astype(int)
    counts = np.zeros((n_classes, levels.max() + 1))
    np.add.at(counts, (codes, levels), 1)
    own = one_hot(codes, n_classes)
    totals = counts.sum(axis=1) - own + smoothing * counts.shape[1]
    with np.errstate(invalid="ignore"):
        result = log((counts.T[levels] - own + smoothing) / totals)
    result[counts.sum(axis=0)[levels] == 1] = 0  # a level not seen in training counts as missing
    return result


def left_out_totals(x: Array, codes: Array, n_classes: int) -> tuple[Array, Array]:
    """Each class's sum of counts and number of rows without row i, (n, K)."""
    own = one_hot(codes, n_classes)
    return x @ own - x[:, None] * own, of_the_others(own)
