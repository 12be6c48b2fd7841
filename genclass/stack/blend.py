"""Temperatures, weights and powers that turn several classifiers' evidence into one's.

Evidence is log f_k(x), up to a term common to the classes: (M, n, K) for M members. Within this
file the classes come before the rows, since NumPy is far faster along a long last axis.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline

from genclass.core.rows import Array

_LOG_TEMPERATURES = np.linspace(-2.5, 6, 35)  # a member whose assumptions fail can need 400
_SPREAD = 0.25  # of the t₃ prior on log T, which holds T in place while no row is misclassified
_CAUTION = 0.2  # its centre among several members, whose pool sharpens them again
_TAIL = 20.0
_PRIOR_ROWS = 6.0  # shared among the members, so that few rows leave the weights nearly equal
_POWER_STRENGTH = 10.0  # the total shape of the gamma priors on the powers
_PRODUCT = 0.6  # the expected sum of the members' powers; the mixture's has the rest of 1
_FLOOR = -14.0  # the least log probability by which one member can speak against a class


@dataclass(frozen=True, eq=False)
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

    @classmethod
    def of(cls, evidence: Array, codes: Array, repeats: Array, shares: Array) -> "Blend":
        """From evidence about rows that the members had not seen."""
        M, labels = len(evidence), np.eye(len(shares))[codes].T * repeats
        equal = np.full(M, 1 / M)
        blend = cls(shares, np.ones(M), equal, tail=_TAIL if M > 1 else None)
        temperatures = [
            _temperature(blend._damped(member.T.copy()), labels, shares, _CAUTION * (M > 1))
            for member in evidence
        ]
        blend = replace(blend, temperatures=np.array(temperatures))
        if M == 1:
            return blend
        members = blend._members(evidence)
        blend = replace(blend, weights=_weights(members[:, codes, np.arange(len(codes))], repeats))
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
        blended = _normalised(self.evidence(evidence).T + np.log(self.shares)[:, None])
        log_proba = np.concatenate([self._members(evidence), blended[None]])
        losses = -log_proba[:, codes, np.arange(len(codes))], log_proba.argmax(axis=1) != codes
        log_loss, error = np.array(losses) @ repeats / (repeats.sum() or np.nan)
        return {"log_loss": log_loss, "error": error}

    def tempered(self, member: int, evidence: Array) -> Array:
        """log p_m(k | x) from that member's evidence, both (K, n)."""
        scores = self._damped(evidence) / float(self.temperatures[member])
        return _normalised(scores + np.log(self.shares, dtype=scores.dtype)[:, None])

    def _members(self, evidence: Array) -> Array:
        return np.array([self.tempered(m, member.T.copy()) for m, member in enumerate(evidence)])

    def _damped(self, evidence: Array) -> Array:
        below_best = evidence - evidence.max(axis=0)
        return below_best if self.tail is None else -self.tail * np.log(1 - below_best / self.tail)

    def _terms(self, members: Array) -> Array:
        """log r_m for each member and then log r, (M + 1, K, n)."""
        peak = members.max(axis=0)
        mixed = np.log(np.tensordot(self.weights, np.exp(members - peak), 1)) + peak
        floored = np.log(np.exp(members) + np.exp(_FLOOR))
        return np.concatenate([floored, mixed[None]]) - np.log(self.shares)[:, None]


def _normalised(scores: Array) -> Array:
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores.clip(-50)).sum(axis=0))


def _temperature(evidence: Array, labels: Array, shares: Array, centre: float) -> float:
    """At the posterior mean of log T. The evidence is at most 0."""
    own, repeats = np.vdot(labels, evidence), labels.sum(axis=0)
    fit = np.array(
        [
            own * sharpness - repeats @ np.log(shares @ np.exp((evidence * sharpness).clip(-50)))
            for sharpness in np.exp(-_LOG_TEMPERATURES)
        ]
    )
    fit -= 2 * np.log1p(((_LOG_TEMPERATURES - centre) / _SPREAD) ** 2 / 3)
    # Many rows make the posterior narrower than the grid's steps.
    fine = np.linspace(_LOG_TEMPERATURES[0], _LOG_TEMPERATURES[-1], 500)
    fit = CubicSpline(_LOG_TEMPERATURES, fit)(fine)
    return float(np.exp(np.average(fine, weights=np.exp(fit - fit.max()))))


def _weights(scores: Array, repeats: Array) -> Array:
    """The mixture weights that best predict the labels, by EM."""
    M, likelihood = len(scores), np.exp(scores - scores.max(axis=0))
    weights = np.full(M, 1 / M)
    for _ in range(100):
        counts = weights * (likelihood @ (repeats / (weights @ likelihood))) + _PRIOR_ROWS / M
        weights = counts / counts.sum()
    return weights


def _powers(terms: Array, labels: Array, shares: Array, expected: Array) -> Array:
    """Multinomial regression of the labels on the terms, with gamma priors, by Newton's method."""
    flat, repeats = terms.reshape(len(terms), -1), labels.sum(axis=0)
    shape, own = _POWER_STRENGTH * expected, flat @ labels.ravel()

    def at(powers: Array) -> tuple[float, Array]:
        log_proba = _normalised(np.tensordot(powers, terms, 1) + np.log(shares)[:, None])
        prior = shape @ np.log(powers) - _POWER_STRENGTH * powers.sum()
        return np.vdot(labels, log_proba) + prior, np.exp(log_proba)

    powers, (fit, proba) = expected, at(expected)
    for _ in range(40):
        means = (terms * proba).sum(axis=1)
        gradient = own - means @ repeats + shape / powers - _POWER_STRENGTH
        curvature = flat * (proba * repeats).ravel() @ flat.T - means * repeats @ means.T
        step = np.linalg.solve(curvature + np.diag(shape / powers**2), gradient)
        if gradient @ step < 1e-10 * (1 + abs(fit)):
            break
        step /= max(1, (-step / powers).max() / 0.8)  # the powers stay positive
        while (tried := at(powers + step))[0] < fit and np.abs(step).max() > 1e-9:
            step /= 2
        powers, (fit, proba) = powers + step, tried
    return powers
