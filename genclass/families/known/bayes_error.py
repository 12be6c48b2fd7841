"""The error rate of Bayes' rule on known densities: 1 − ∫ max_k π_k f_k(x) dx."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from genclass.core.elliptical import Normal
from genclass.core.log_space import log
from genclass.core.matrices import squared_norm
from genclass.core.resources import blocks
from genclass.core.rows import Array
from genclass.core.rule import Rule, crossings
from genclass.families.known.densities import Distribution, Known

_NEGLIGIBLE = 1e-9  # what an exact error may leave out
_MOST_TERMS = 2_000_000


@dataclass(frozen=True)
class BayesError:
    """The lowest possible error rate `value`, and its standard error `se`: 0 where it is exact."""

    value: float
    se: float = 0.0

    def __float__(self) -> float:
        return self.value


def exact_error(rule: Rule) -> float | None:
    """By a formula or quadrature, or None where neither serves."""
    densities = rule.densities
    possible = np.flatnonzero(rule.class_prior).tolist()
    prior = rule.class_prior[possible]
    if len(possible) == 1:
        return 0.0
    if isinstance(densities, Known):
        if len(densities.columns) > 1 or any(factors[0].is_joint for factors in densities.factors):
            return None
        return _one_feature([densities.factors[k][0] for k in possible], prior)
    assert isinstance(densities, Normal)
    means = densities.means[possible]
    if densities.pooled:
        return _shared_covariance(densities.matrices[0].whiten(means - means[0]), prior)
    if means.shape[1] == 1:
        return _one_feature(_normals(means[:, 0], densities.diagonals[possible, 0] ** 0.5), prior)
    if len(possible) == 2:
        first, second = map(densities.matrix, possible)
        variances, axes = np.linalg.eigh(second.relative_to(first))
        return _two_normals(first.whiten(means[1] - means[0]) @ axes, variances, prior)
    return None


def simulated_error(rule: Rule, n: int, rng: np.random.Generator) -> BayesError:
    """The mean of 1 − max_k p(k | x) over n draws, which varies less than a count of errors."""
    errors = []
    for k, count in enumerate(rng.multinomial(n, rule.class_prior)):
        for block in blocks(count, len(rule.columns.kept), least=256) if count else ():
            proba = rule.proba(rule.densities.sample(k, block.stop - block.start, rng))
            errors.append(np.sort(proba, axis=1)[:, :-1].sum(axis=1))
    error = np.concatenate(errors)
    return BayesError(float(error.mean()), float(error.std(ddof=1) / np.sqrt(n)))


def _shared_covariance(means: Array, prior: Array) -> float | None:
    """For whitened means: one feature if they lie on a line, else a normal orthant per class."""
    _, spread, axes = np.linalg.svd(means, full_matrices=False)
    if (spread[1:] <= 1e-10 * spread[0]).all():
        return _one_feature(_normals(means @ axes[0], np.ones(len(means))), prior)
    if len(means) > 3:
        return None
    correct = 0.0
    for k, share in enumerate(prior):
        gaps = np.delete(means - means[k], k, axis=0)
        margins = squared_norm(gaps) / 2 + np.log(share / np.delete(prior, k))
        orthant = stats.multivariate_normal.cdf(margins, cov=gaps @ gaps.T, allow_singular=True)
        correct += share * orthant
    return max(1 - correct, 0.0)


def _two_normals(shift: Array, variances: Array, prior: Array) -> float | None:
    """N(0, I) against N(shift, diag(variances)), from the Chernoff integral Z(s) = ∫ p^s q^(1−s):

        ∫ min(p, q) = (1/π) ∫₀^∞ Re Z(½ + it) / (¼ + t²) dt.

    The integrand is analytic, so the trapezoid rule is exact to rounding at this step.
    """
    step = 0.08
    total = 0.0
    for block in blocks(_MOST_TERMS, 16 * len(shift)):
        t = step * np.arange(block.start, block.stop)
        s = (0.5 + 1j * t)[:, None]
        mixed = 1 - s + s * variances
        terms = s * np.log(variances) - np.log(mixed) - s * (1 - s) * shift**2 / mixed
        z = np.exp(terms.sum(axis=1) / 2 + np.hstack([s, 1 - s]) @ np.log(prior))
        total += step / np.pi * (z.real / (0.25 + t**2)) @ np.where(t > 0, 1, 0.5)
        if abs(z[-1]) < np.pi * t[-1] * 10 * _NEGLIGIBLE:  # |Z| falls, so this bounds the rest
            return max(total, 0.0)
    return None


def _one_feature(factors: list[Distribution], prior: Array) -> float | None:
    def joint(x: Array) -> Array:
        return (
            np.array([factor.log_density(x[:, None]) for factor in factors]) + log(prior)[:, None]
        )

    if factors[0].is_discrete:
        ends = np.array(
            [factor.quantile(np.array([1e-12, 1 - 1e-12])) for factor in factors]
        ).reshape(-1, 2)
        if not np.ptp(ends, axis=1).sum() < _MOST_TERMS:
            return None
        mass = np.exp(joint(np.unique(np.concatenate([np.arange(a, b + 1) for a, b in ends]))))
        return np.sort(mass, axis=0)[:-1].sum() if mass.sum() > 1 - _NEGLIGIBLE else None

    # Find where the likeliest class changes, between the quantiles of all classes.
    levels = special.ndtr(np.linspace(-7.5, 7.5, 1501))
    grid = np.unique([factor.quantile(levels) for factor in factors])
    grid = grid[np.isfinite(grid)]
    winner = joint(grid).argmax(axis=0)
    changes = np.flatnonzero(np.diff(winner))

    cuts = crossings(lambda x: joint(x).argmax(axis=0), grid, changes)
    chosen = np.r_[winner[changes], winner[-1]]
    return sum(
        share * np.diff(np.r_[0, factor.distribution.cdf(cuts), 1])[chosen != k].sum()
        for k, (factor, share) in enumerate(zip(factors, prior, strict=True))
    )


def _normals(means: Array, scales: Array) -> list[Distribution]:
    return [Distribution.of(normal) for normal in map(stats.norm, means, scales)]
