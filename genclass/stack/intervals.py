"""Draws of a blend's class probabilities: which member is right is uncertain, and so is each one.

A draw picks a member, and takes one of that member's tempered posterior draws. A member without a
posterior borrows the deviations of one that has. The log odds are then scaled by a random factor,
since the temperatures are uncertain too, and one temperature cannot suit every x. Last, each row's
draws are tilted, by one factor per class, until their mean is the blend's probability.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.bayes.intervals import Draws, log_odds, stretched
from genclass.core.log_space import log
from genclass.core.resources import blocks
from genclass.core.rows import Array, positions_in, positions_of
from genclass.core.rule import log_posterior
from genclass.core.seeds import stream
from genclass.core.values import frozen
from genclass.stack.blend import Blend

_MOST_TILTS, _TOLERANCE = 1000, 3e-4
_IMPOSSIBLE = 1e4  # a larger log ratio is cut to this, which single precision can subtract


@frozen
class Sources:
    """What the members say about some rows."""

    evidence: Array  # (M, n, K)
    bayesian: dict[int, tuple[Any, Any]]  # by member: its draws under the blend's shares, and rows

    def __len__(self) -> int:
        return self.evidence.shape[1]

    def __getitem__(self, index: Array | slice) -> "Sources":
        bayesian = {m: (draws, rows[index]) for m, (draws, rows) in self.bayesian.items()}
        return Sources(self.evidence[:, index], bayesian)


@frozen
class BlendedDraws(Draws):
    """Draws for the rows of some `Sources`."""

    blend: Blend
    class_prior: Array
    class_count: Array
    prior_is_estimated: bool
    n_draws: int
    seed: int
    widening: float = 1.0  # of the members' posteriors, which take all rows to be independent

    def proba(self, X: Sources) -> Array:
        return np.exp(self._log_proba(X))

    is_stretched = True  # a few draws may carry the mean

    def log_odds_interval(self, X: Sources, a: Array, b: Array, prob: float) -> Array:
        """Stretched to hold the value."""
        bounds = super().log_odds_interval(X, a, b, prob)
        return stretched(bounds, log_odds(self._log_proba(X).T, a, b))

    def visit(self, X: Sources, proba: Array, visit: Callable[[Array, Array], None]) -> None:
        owners, borrowed = self._allotted(list(X.bayesian))
        sources = {
            m: replace(X.bayesian[m][0], n_draws=len(places), seed=self.seed + m)
            for m, places in borrowed.items()
        }
        sharpness, shifts = self._disturbances
        for run in blocks(len(X), proba.shape[1] * self.n_draws // 16):
            block = X[run]
            points = np.stack([self._tempered(m, e.T) for m, e in enumerate(block.evidence)], 2)
            scores = points.astype(np.float32)[..., owners]
            for m, places in borrowed.items():
                drawn = self._member_draws(m, sources[m], block.bayesian[m][1])
                scores[..., places] += self.widening * (drawn - points[..., m, None])
            scores *= sharpness
            scores += shifts[:, None]
            visit(positions_in(X)[run], _tilted(scores, self._log_proba(block).T))

    def _log_proba(self, X: Sources) -> Array:
        return log_posterior(self.blend.evidence(X.evidence), self.class_prior)

    def _allotted(self, bayesian: list[int]) -> tuple[Array, dict[int, Array]]:
        """Each draw's member, and the draws that take their deviations from each posterior."""
        # Held-out rows show which member is best on average, but not which is right at this x.
        weights = np.sqrt(self.blend.weights)
        rng = stream(self.seed, 1)
        owners = _shared_out(weights, self.n_draws)
        lenders = owners.copy()
        without = ~np.isin(owners, bayesian)
        turns = _shared_out(weights[bayesian], int(without.sum()))
        lenders[without] = rng.permutation(np.take(bayesian, turns))
        # A posterior's draws come sorted by the class that the row joins.
        places = {m: rng.permutation(positions_of(lenders, m)) for m in set(lenders.tolist())}
        return owners, places

    def _member_draws(self, member: int, source: Draws, rows: Any) -> Array:
        """log p_m(k | x, θ), (K, n, S)."""
        log_shares = np.log(self.blend.shares)[:, None, None]
        evidence = np.empty((len(log_shares), len(rows), source.n_draws), np.float32)

        def keep(index: Array, log_joint: Array) -> None:
            evidence[:, index] = log_joint.clip(-_IMPOSSIBLE) - log_shares

        source.visit(rows, source.proba(rows), keep)
        return self._tempered(member, evidence.reshape(len(evidence), -1)).reshape(evidence.shape)

    def _tempered(self, member: int, evidence: Array) -> Array:
        """With less of the blend's caution about large ratios: the truth may be that large."""
        blend = replace(
            self.blend, tail=self.blend.tail and self.blend.tail_of_draws * self.blend.tail
        )
        return blend.tempered(member, evidence).clip(-_IMPOSSIBLE)

    @cached_property
    def _disturbances(self) -> tuple[Array, Array]:
        """The factors (S,), and the shifts (K, S), which take in p(y) and its uncertainty."""
        rng = stream(self.seed, 2)
        shape = (len(self.class_count), self.n_draws)
        size = (100 / self.class_count.sum()) ** 0.25
        shifts = rng.normal(-np.log(self.blend.shares)[:, None], self.blend.shift_sd * size, shape)
        if self.prior_is_estimated:
            shifts += np.log(rng.gamma(self.class_count[:, None] + 1, size=shape))
        else:
            shifts += log(self.class_prior)[:, None]
        sharpness = rng.lognormal(0, self.blend.sharpness_sd * size, self.n_draws)
        return sharpness.astype(np.float32), shifts.astype(np.float32)


def _shared_out(weights: Array, count: int) -> Array:
    """That many positions, each about as often as its weight says."""
    return np.cumsum(normalised(weights)).searchsorted((np.arange(count) + 0.5) / count)


def _tilted(scores: Array, log_mean: Array) -> Array:
    """Scores (K, n, S), shifted by Sinkhorn's method until their softmax has this mean."""
    scores -= scores.max(axis=0)
    peak = scores.max(axis=2).clip(-1e30)
    odds = np.exp((scores - peak[..., None]).clip(-60), dtype=float).transpose(1, 0, 2).copy()
    shift = peak.T.astype(float)
    target = log_mean.T
    active = positions_in(shift)
    for _ in range(_MOST_TILTS):
        factors = np.exp(shift[active] - shift[active].max(axis=1, keepdims=True))
        means = np.matvec(odds, 1 / np.vecmat(factors, odds)) / scores.shape[2]
        shift[active] = target[active] - np.log(means)
        is_off = np.abs(factors * means - np.exp(target[active])).max(axis=1) > _TOLERANCE
        if not is_off.all():
            active = active[is_off]
            odds = odds[is_off]
        if not len(active):
            break
    return scores + (shift.T - peak).astype(np.float32)[..., None]
