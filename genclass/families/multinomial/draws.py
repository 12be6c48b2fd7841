"""Posterior draws of a document's log likelihood L = Σ_w x_w log θ_w, without drawing θ.

L is taken to be c − Gamma(h, rate r). Once the document joins the class, its density is tilted by
e^L, which only raises the rate to r + 1. The three numbers are set so that the predictive E e^L,
and the mean and variance after joining, are exact.
"""

from typing import Any

import numpy as np
from scipy.special import digamma, zeta

from genclass.core.bayes.posterior import LogDensityDraws
from genclass.core.rows import Array
from genclass.core.rule import posterior
from genclass.core.values import frozen
from genclass.families.multinomial.counts import by_document, log_predictive

_U = 1 / (1 + np.geomspace(1e5, 1e-12, 2000))  # 1 / (r + 1)
_GAPS = -(_U + np.log1p(-_U)) / _U**2  # (mean − log predictive) / variance


def summaries(X: Any, a: Array) -> Array:
    """For each document and class, side by side: the log predictive, h and 1 / (r + 1)."""
    predictive, x, length = log_predictive(X, a), X.data[:, None], X.sum(axis=1)[:, None]
    joined, total = a[X.indices] + x, a.sum(axis=0) + length
    mean = by_document(X, x * digamma(joined)) - length * digamma(total)
    variance = (by_document(X, x**2 * zeta(2, joined)) - length**2 * zeta(2, total)).clip(1e-12)
    u = np.interp((mean - predictive) / variance, _GAPS, _U)
    return np.hstack([predictive, variance / u**2, u])


@frozen
class Summarised:
    """Bayes' rule and the posterior, on rows of `summaries`."""

    class_prior: Array
    columns: Any

    has_draws = False

    def proba(self, X: Array) -> Array:
        return posterior(X[:, : len(self.class_prior)], self.class_prior)

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        K, draw = len(self.class_prior), np.arange(n_draws)
        z = np.random.default_rng(seed).standard_normal((K, 1, n_draws))

        def log_density_draws(X: Array, edges: Array) -> Array:
            predictive, h, u = X.T.reshape(3, K, -1, 1)
            root = (z / np.sqrt(9 * h) + (1 - 1 / (9 * h))).clip(0)  # Wilson and Hilferty's gamma
            joins = (edges.T[:-1, :, None] <= draw) & (draw < edges.T[1:, :, None])
            top = predictive - predictive.max(axis=0) - h * np.log1p(-u)
            scale = np.where(joins, h * u, h * u / (1 - u))
            return (top - scale * root * root * root).astype(np.float32)

        return log_density_draws
