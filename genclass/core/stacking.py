"""Temperatures and weights that turn several classifiers' evidence into one set of probabilities.

Evidence is log f_k(x), up to a term common to the classes: (M, n, K) for M members.
"""

import numpy as np
from scipy.special import logsumexp

from genclass.core.rows import Array
from genclass.core.rule import log, log_posterior

_LOG_TEMPERATURES = np.linspace(-1.5, 6, 51)
_SPREAD = 0.25  # of the prior on log temperature, which holds it near 1 while no row is wrong
_PRIOR_ROWS = 0.5  # that each member is credited with, so that few rows leave no weight at zero


def combined(evidence: Array, temperatures: Array, weights: Array, class_prior: Array) -> Array:
    """log Σ_m w_m p_m(k | x), where p_m(k | x) ∝ p(k) f_mk(x)^(1/T_m)."""
    members = [
        log_posterior(e / T, class_prior) for e, T in zip(evidence, temperatures, strict=True)
    ]
    return logsumexp(np.array(members) + log(weights)[:, None, None], axis=0)


def calibrate(
    evidence: Array, codes: Array, repeats: Array, class_prior: Array
) -> tuple[Array, Array]:
    """Temperatures and weights, from evidence about rows that the members had not seen."""

    def own(member: Array, log_temperature: float) -> Array:
        scores = log_posterior(member * np.exp(-log_temperature), class_prior)
        return scores[np.arange(len(codes)), codes]

    chosen = []
    for member in evidence:
        fit = np.array([repeats @ own(member, t) for t in _LOG_TEMPERATURES])
        # A heavy tail, since a member whose assumptions fail can need a very high temperature.
        fit -= 2 * np.log1p((_LOG_TEMPERATURES / _SPREAD) ** 2 / 3)
        chosen.append(np.average(_LOG_TEMPERATURES, weights=np.exp(fit - fit.max())))
    scores = np.array([own(member, t) for member, t in zip(evidence, chosen, strict=True)])
    return np.exp(chosen), _weights(np.exp(scores - scores.max(axis=0)), repeats)


def _weights(likelihood: Array, repeats: Array) -> Array:
    """The mixture weights that best predict the labels, by EM."""
    weights = np.full(len(likelihood), 1 / len(likelihood))
    for _ in range(300):
        counts = weights * (likelihood @ (repeats / (weights @ likelihood))) + _PRIOR_ROWS
        weights = counts / counts.sum()
    return weights
