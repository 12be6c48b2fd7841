"""Temperatures, weights and powers that turn several classifiers' evidence into one's.

Evidence is log f_k(x), up to a term common to the classes: (M, n, K) for M members. Within this
file the classes come before the rows, since NumPy is far faster along a long last axis.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from genclass.core.default_prior.strengths import likeliest
from genclass.core.log_space import softmax
from genclass.core.rows import Array, one_hot, own_by_class
from genclass.core.shares import least_among_positive, likeliest_shares
from genclass.core.values import frozen

_TEMPERATURES = np.exp(np.linspace(-2.5, 6, 52))  # a member whose assumptions fail can need 400
_SPREAD = 0.25  # of the t₃ prior on log T, which holds T in place while no row is misclassified
_CAUTION = 0.2  # its centre among several members, whose pool sharpens them again
_TAIL = 20.0  # or the number of features, over which log likelihood ratios add up
_PRIOR_ROWS = 6.0  # shared among the members, so that few rows leave the weights nearly equal
_POWER_STRENGTH = 10.0  # the total shape of the gamma priors on the powers
_PRODUCT = 0.6  # the expected sum of the members' powers; the mixture's has the rest of 1
_FLOOR = -14.0  # the least log probability by which one member can speak against a class


@frozen
class Blend:
    """p(k | x) ∝ shares_k · r_k^(1/T) · Π_m r_mk^(a_m), where r_k = Σ_m w_m r_mk.

    Each r_mk = p_m(k | x) / shares_k, and p_m(k | x) ∝ shares_k f_mk(x)^(1/T_m). The mixture r is
    safe when members disagree, and the product gains when they know different things.
    """

    shares: Array  # (K,) of the classes in the training rows
    temperatures: Array  # T_m
    weights: Array  # w_m
    temperature: float = 1.0  # T
    powers: Array | None = None  # a_m
    # A member's log likelihood ratios grow only logarithmically beyond this size.
    tail: float | None = None
    floor: float = _FLOOR
    # For the intervals, at 100 rows: the standard deviations of the log of a factor on the log
    # odds, and of a shift in each class's score. They were set by simulated coverage.
    sharpness_sd: float = 0.5
    shift_sd: float = 0.2
    tail_of_draws: float = 3.0  # as a multiple of `tail`, since the true ratio may be that large

    @classmethod
    def of(
        cls, evidence: Array, codes: Array, repeats: Array, shares: Array, n_features: int = 1
    ) -> "Blend":
        """From evidence about rows that the members had not seen."""
        M = len(evidence)
        labels = one_hot(codes, len(shares)).T * repeats
        blend = cls(
            shares, np.ones(M), np.full(M, 1 / M), tail=max(_TAIL, n_features) if M > 1 else None
        )
        temperatures = [
            _temperature(blend._damped(member.T.copy()), labels, shares, _CAUTION * (M > 1))
            for member in evidence
        ]
        blend = replace(blend, temperatures=np.array(temperatures))
        if M == 1:
            return blend
        members = blend._members(evidence)
        likelihood = softmax(own_by_class(members, codes), axis=0).T
        blend = replace(blend, weights=likeliest_shares(likelihood, _PRIOR_ROWS / M, repeats))
        expected = np.append(_PRODUCT * blend.weights, 1 - _PRODUCT)
        powers = _powers(blend._terms(members), labels, shares, expected)
        return replace(blend, temperature=float(1 / powers[-1]), powers=powers[:-1])

    def evidence(self, members: Array) -> Array:
        """The log f_k(x) of the blend, (n, K)."""
        powers = np.zeros(len(members)) if self.powers is None else self.powers
        terms = self._terms(self._members(members))
        return np.tensordot(np.append(powers, 1 / self.temperature), terms, 1).T

    def scores(self, evidence: Array, codes: Array, repeats: Array) -> dict[str, Array]:
        """Of each tempered member and, last, of the blend; NaN if there are no rows."""
        blended = log_softmax(self.evidence(evidence).T + np.log(self.shares)[:, None], axis=0)
        log_proba = np.concatenate([self._members(evidence), blended[None]])
        losses = -own_by_class(log_proba, codes), log_proba.argmax(axis=1) != codes
        log_loss, error = np.array(losses) @ repeats / (repeats.sum() or np.nan)
        return {"log_loss": log_loss, "error": error}

    def tempered(self, member: int, evidence: Array) -> Array:
        """log p_m(k | x) from that member's evidence, both (K, n)."""
        scores = self._damped(evidence) / float(self.temperatures[member])
        return log_softmax(scores + np.log(self.shares, dtype=scores.dtype)[:, None], axis=0)

    def _members(self, evidence: Array) -> Array:
        return np.array([self.tempered(m, member.T.copy()) for m, member in enumerate(evidence)])

    def _damped(self, evidence: Array) -> Array:
        below_best = evidence - evidence.max(axis=0)
        return below_best if self.tail is None else -self.tail * np.log(1 - below_best / self.tail)

    def _terms(self, members: Array) -> Array:
        """log r_m for each member and then log r, (M + 1, K, n)."""
        peak = members.max(axis=0)
        mixed = np.log(np.tensordot(self.weights, np.exp(members - peak), 1)) + peak
        floored = np.log(np.exp(members) + np.exp(self.floor))
        return np.concatenate([floored, mixed[None]]) - np.log(self.shares)[:, None]


def _temperature(evidence: Array, labels: Array, shares: Array, centre: float) -> float:
    """At the posterior mean of log T. The evidence is at most 0."""
    own = np.vdot(labels, evidence)
    repeats = labels.sum(axis=0)
    fit = np.array(
        [
            own * sharpness - repeats @ np.log(shares @ np.exp((evidence * sharpness).clip(-50)))
            for sharpness in 1 / _TEMPERATURES
        ]
    )
    fit -= 2 * np.log1p(((np.log(_TEMPERATURES) - centre) / _SPREAD) ** 2 / 3)
    return likeliest(_TEMPERATURES, fit)


def _powers(terms: Array, labels: Array, shares: Array, expected: Array) -> Array:
    """Multinomial regression of the labels on the terms, with gamma priors on the powers."""
    repeats = labels.sum(axis=0)

    def loss(powers: Array) -> tuple[float, Array]:
        fitted = log_softmax(np.tensordot(powers, terms, 1) + np.log(shares)[:, None], axis=0)
        fit = np.vdot(labels, fitted) + _POWER_STRENGTH * (expected @ np.log(powers) - powers.sum())
        slopes = np.tensordot(terms, labels - repeats * np.exp(fitted))
        return -fit, _POWER_STRENGTH * (1 - expected / powers) - slopes

    return least_among_positive(loss, expected, 1e-12)
