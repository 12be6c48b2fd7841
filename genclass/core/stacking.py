"""Temperatures and weights that turn several classifiers' evidence into one set of probabilities.

Evidence is log f_k(x), up to a term common to the classes: (M, n, K) for M members.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from genclass.core.rows import Array, Rows
from genclass.core.rule import log, log_posterior

_PRIOR_ROWS = 0.5  # that each member is credited with, so that few rows leave no weight at zero


@dataclass(frozen=True, eq=False)
class Blend:
    """f_k ∝ (Σ_m w_m p_m(k | x) / shares_k)^(1/T), where p_m(k | x) ∝ shares_k f_mk(x)^(1/T_m)."""

    shares: Array  # (K,) of the classes in the training rows
    temperatures: Array  # T_m
    weights: Array  # w_m
    temperature: float = 1.0  # T: an average of calibrated members tends to be too cautious

    @classmethod
    def of(cls, evidence: Array, codes: Array, repeats: Array) -> "Blend":
        """From evidence about rows that the members had not seen."""
        count = np.bincount(codes, repeats)
        shares = count / count.sum()
        members = [Rows(member, codes, len(count), repeats) for member in evidence]
        # A member whose assumptions fail can need a very high temperature.
        temperatures = [_temperature(rows, np.linspace(-1.5, 6, 51), 0.25) for rows in members]
        scores = np.array([_scores(*pair) for pair in zip(members, temperatures, strict=True)])
        blend = cls(shares, np.array(temperatures), _weights(scores, repeats))
        mixed = replace(members[0], X=blend.evidence(evidence))
        return replace(blend, temperature=_temperature(mixed, np.linspace(-1, 1, 41), 0.1))

    def evidence(self, members: Array) -> Array:
        """The log f_k(x) of the blend, (n, K)."""
        pairs = zip(members, self.temperatures, strict=True)
        tempered = np.array([log_posterior(member / T, self.shares) for member, T in pairs])
        mixed = logsumexp(tempered + log(self.weights)[:, None, None], axis=0)
        return (mixed - log(self.shares)) / self.temperature


def _scores(rows: Rows, temperature: float) -> Array:
    """log p(y_i | x_i), for rows whose X is evidence."""
    shares = rows.class_count / rows.class_count.sum()
    return log_posterior(rows.X / temperature, shares)[np.arange(len(rows)), rows.codes]


def _temperature(rows: Rows, log_grid: Array, spread: float) -> float:
    """The posterior mean of log T. Its t₃ prior holds T near 1 while no row is misclassified."""
    fit = np.array([rows.repeats @ _scores(rows, T) for T in np.exp(log_grid)])
    fit -= 2 * np.log1p((log_grid / spread) ** 2 / 3)
    return float(np.exp(np.average(log_grid, weights=np.exp(fit - fit.max()))))


def _weights(scores: Array, repeats: Array) -> Array:
    """The mixture weights that best predict the labels, by EM."""
    likelihood = np.exp(scores - scores.max(axis=0))
    weights = np.full(len(scores), 1 / len(scores))
    for _ in range(300):
        counts = weights * (likelihood @ (repeats / (weights @ likelihood))) + _PRIOR_ROWS
        weights = counts / counts.sum()
    return weights
