"""The posterior of the class probabilities at a new x, and its summaries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr, expit

from genclass.core.bayes.posterior import LogDensityDraws, Posterior
from genclass.core.log_space import log, softmax
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, in_own_class
from genclass.core.rule import Rule
from genclass.core.seeds import stream
from genclass.core.values import frozen


class Draws(ABC):
    """Draws of the class probabilities of new rows. X is whatever `proba` and `visit` take."""

    n_draws: int
    seed: int

    @property
    @abstractmethod
    def is_stretched(self) -> bool:
        """Whether intervals are extended to hold the probability, which is not the draws' own."""

    @abstractmethod
    def proba(self, X: Any) -> Array:
        """The probabilities that the draws are about, (n, K)."""

    @abstractmethod
    def visit(self, X: Any, proba: Array, visit: Callable[[Array, Array], None]) -> None:
        """Call visit(rows, draws of log p(x, k | θ) as (K, rows, S)), a block at a time."""

    def draws(self, X: Any) -> Array:
        """All of them, (S, n, K)."""
        mean = self.proba(X)
        result = np.empty((self.n_draws, *mean.shape))
        # They come sorted by the class that the row joins, which chains must not show.
        order = np.random.default_rng(self.seed).permutation(self.n_draws)

        def keep(rows: Array, log_joint: Array) -> None:
            result[:, rows] = softmax(log_joint.astype(float), axis=0).T[order]

        self.visit(X, mean, keep)
        return result

    def summary(self, X: Any, prob: float) -> dict[str, Array]:
        """Equal-tailed intervals, the two parts of the entropy, and how often the choice holds."""
        proba = self.proba(X)
        bounds = np.empty((2, *proba.shape))
        epistemic = np.empty(len(X))
        stability = np.empty(len(X))

        def summarise(rows: Array, log_p: Array) -> None:
            log_p -= log_p.max(axis=0)
            chosen = in_own_class(log_p, proba[rows].argmax(axis=1))
            stability[rows] = np.count_nonzero(chosen == 0, axis=1) / self.n_draws
            clipped = log_p.clip(-60, 0)  # subnormal numbers are slow, and 0 · log 0 must be 0
            p = np.exp(clipped)
            total = p.sum(axis=0, dtype=float)  # single precision would round 1 − 10⁻⁸ to 1
            log_total = np.log(total).astype(p.dtype)
            p *= 1 / total.astype(p.dtype)
            mean_entropy = log_total.mean(axis=1) - np.vecdot(p, clipped).sum(0) / self.n_draws
            epistemic[rows] = entr(p.mean(axis=2).astype(float)).sum(axis=0) - mean_entropy
            if len(log_p) == 2:  # one interval, on the log odds, serves both classes
                odds = _interval(log_p[1] - log_p[0], prob)
                bounds[:, rows] = expit(np.stack([-odds[::-1], odds], axis=2))
            else:
                log_p -= log_total
                bounds[:, rows] = np.exp(_interval(log_p, prob)).mT

        self.visit(X, proba, summarise)
        if self.is_stretched:
            bounds = stretched(bounds, proba)
        entropy = entr(proba).sum(axis=1)
        epistemic = epistemic.clip(0, entropy)
        return {
            "probability": proba,
            "lower": bounds[0],
            "upper": bounds[1],
            "aleatoric": entropy - epistemic,
            "epistemic": epistemic,
            "stability": stability,
        }

    def log_odds_interval(self, X: Any, a: Array, b: Array, prob: float) -> Array:
        """The bounds (2, n) of log p(a | x, θ) − log p(b | x, θ), for two unions of classes."""
        bounds = np.empty((2, len(X)))

        def summarise(rows: Array, log_joint: Array) -> None:
            bounds[:, rows] = _interval(log_odds(log_joint, a, b), prob)

        self.visit(X, self.proba(X), summarise)
        return bounds


@frozen
class ProbabilityDraws(Draws):
    """Draws of p(k | x, θ), for θ from the posterior given the training rows and x."""

    rule: Rule
    posterior: Posterior
    concentration: Array | None  # of the Dirichlet posterior of p(y), unless that is fixed
    n_draws: int
    seed: int

    @property
    def is_stretched(self) -> bool:
        return getattr(self.posterior, "is_summarised", False)

    def proba(self, X: Array) -> Array:
        return self.rule.proba(X)

    def visit(self, X: Array, proba: Array, visit: Callable[[Array, Array], None]) -> None:
        log_density_draws = self._log_density_draws
        without, with_x = self._log_prior_draws
        K = proba.shape[1]
        # Rows that miss as many values and join the same classes share most of their work.
        order = np.lexsort((proba.max(axis=1), proba.argmax(axis=1), np.isnan(X).sum(axis=1)))

        def work(block: slice) -> None:
            rows = order[block]
            edges = np.zeros((len(rows), K + 1), int)
            edges[:, 1:] = np.rint(proba[rows].cumsum(axis=1) * self.n_draws)
            observed = self.rule.columns.take(X[rows]).astype(float, copy=False)
            log_joint = log_density_draws(observed, edges)
            log_joint += without[:, None]
            if self.concentration is not None:
                for i, c in zip(*np.nonzero(np.diff(edges)), strict=True):
                    joined = slice(edges[i, c], edges[i, c + 1])
                    log_joint[c, i, joined] += with_x[c, joined]
            visit(rows, log_joint)

        in_threads(work, blocks(len(X), K * (self.n_draws // 4 + X.shape[1])))

    @cached_property
    def _log_density_draws(self) -> LogDensityDraws:
        return self.posterior.conditioned(self.n_draws, self.seed)

    @cached_property
    def _log_prior_draws(self) -> Array:
        """log π_k up to a constant, and what one more row of class k adds to it: (2, K, S)."""
        shape = (len(self.rule.class_prior), self.n_draws)
        if self.concentration is None:
            fixed = np.broadcast_to(log(self.rule.class_prior)[:, None], shape)
            return np.array([fixed, np.zeros(shape)], np.float32)
        rng = stream(self.seed, 1)
        gamma = rng.standard_gamma(self.concentration[:, None], shape).clip(1e-300)
        shares = np.log(gamma / self.concentration.sum())
        return np.array([shares, np.log1p(rng.standard_exponential(shape) / gamma)], np.float32)


def stretched(bounds: Array, value: Array) -> Array:
    """Lower and upper bounds that hold the value."""
    return np.sort([*bounds, value], axis=0)[::2]


def log_odds(log_joint: Array, a: Array, b: Array) -> Array:
    """Of one union of classes against another. The classes lie along the first axis."""
    return np.logaddexp.reduce(log_joint[a]) - np.logaddexp.reduce(log_joint[b])


def _interval(draws: Array, prob: float) -> Array:
    """The equal-tailed bounds along the last axis, which is reordered in place."""
    # NumPy selects one rank at a time far faster than it sorts, or selects two.
    outside = round((1 - prob) / 2 * (draws.shape[-1] - 1))
    draws.partition(outside)
    lower = draws[..., outside].copy()
    rest = draws[..., outside:]
    rest.partition(-1 - outside)
    return np.array([lower, rest[..., -1 - outside]], dtype=float)
