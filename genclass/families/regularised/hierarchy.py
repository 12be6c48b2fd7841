"""The hierarchical prior of Bayesian RDA: class covariances around a shared one, and that around
a target.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.log_prior import (
    inverse_wishart_log_density,
    log_prior_of_means,
    log_prior_terms,
)
from genclass.core.bayes.priors import ConjugatePrior, as_matrix
from genclass.core.bayes.sampled import Variable
from genclass.core.default_prior.choice import complete
from genclass.core.default_prior.class_variances import ClassVariances
from genclass.core.matrices import Dense, inverse, stacked, symmetrised
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import PER_CLASS_FULL
from genclass.core.values import frozen

STRENGTH_SD = 2.0  # on the log scale: nine in ten lie within a factor of 27 of the median
LEAST_STRENGTH = 0.01  # or a class in a subspace would pull both strengths, and its Σ, to zero
_FLAG_EXCESS = 0.2  # at least, since several flags may be constant together


@frozen
class Hierarchy:
    """μ_k | Σ_k ~ N(mean_k, Σ_k / κ), Σ_k ~ IW(d + 1 + s, s Σ₀) and Σ₀ ~ IW(d + 1 + t, t · target),
    with the strengths s and t log-normal above a floor.
    """

    mean: Array  # (K, d)
    mean_strength: float
    target: Array  # (d, d)
    median_strength: float
    least_strengths: tuple[float, float] = (LEAST_STRENGTH, LEAST_STRENGTH)  # of s and t

    @classmethod
    def of(cls, prior: ConjugatePrior, moments: Moments) -> "Hierarchy":
        """From a prior of which every part is known."""
        return cls(
            np.full(moments.mean.shape, prior.mean, float),
            float(np.array(prior.mean_strength)),
            as_matrix(prior.covariance, moments.structure, moments.n_features).dense(),
            float(np.array(prior.covariance_strength)),
        )

    def wary_of_tails(self, moments: Moments) -> "Hierarchy":
        """With floors on s and t, by how far the rows' kurtosis exceeds a normal's.

        The likelihood would take a rare flag or a few outliers for sure evidence that the classes
        differ, and let a class without them collapse.
        """
        variances = ClassVariances(moments)

        excess = np.maximum(variances.inflation - 1, _FLAG_EXCESS * variances.is_flag)
        s = (variances.strengths + moments.n_features + 1) @ excess
        return replace(
            self, least_strengths=(LEAST_STRENGTH + s, LEAST_STRENGTH + 2 * excess.max())
        )

    def nearby(self, moments: Moments) -> NormalInverseWishart:
        """The posterior of the classes for s = 0: Ψ then holds all that the rows add to s Σ₀."""
        prior = ConjugatePrior(
            mean=self.mean, mean_strength=self.mean_strength, covariance=1, covariance_strength=0
        )
        return prior.updated(moments)

    def scatter(self, moments: Moments) -> Array:
        """What each class's rows add to s Σ₀, (K, d, d)."""
        return stacked(self.nearby(moments).scale)

    def given(self, shared: Array, strength: float) -> NormalInverseWishart:
        """The conjugate prior of the classes, given Σ₀ and s."""
        ones = np.ones((len(self.mean), 1))
        scale = (Dense(strength * shared),) * len(self.mean)
        return NormalInverseWishart(
            PER_CLASS_FULL, self.mean, self.mean_strength * ones, scale, strength * ones
        )

    def sampled(self, n: int, rng: np.random.Generator) -> EllipticalDraws:
        spread = rng.lognormal(np.log(self.median_strength), STRENGTH_SD, (n, 2))
        s, t = (self.least_strengths + spread).T
        shared = np.array([self.given(self.target, each).draw(1, rng)[1][0, 0] for each in t])
        draws = (self.given(*pair).draw(1, rng) for pair in zip(shared, s, strict=True))
        means, covariances = map(np.concatenate, zip(*draws, strict=True))
        return EllipticalDraws(PER_CLASS_FULL, means, covariances, others=named(shared, s, t))

    def harmonic_mean(self, moments: Moments, strength: float) -> Array:
        """Roughly s Σ₀ / (d + 1 + s), the harmonic mean of the Σ_k, at that s."""
        dof = moments.n_features + 1 + strength
        count = moments.count[:, None, None]
        scatter = self.scatter(moments)
        centre = scatter.sum(axis=0) / count.sum()
        ridge = 1e-7 * np.diag(self.target.diagonal() + centre.diagonal())
        for _ in range(10):
            covariances = (dof * centre + scatter) / (dof + count) + ridge
            centre = inverse(inverse(covariances).mean(axis=0))
        return symmetrised(centre)


def named(shared: Array, s: Any, t: Any) -> dict[str, Variable]:
    """Σ₀, s and t as a posterior's variables."""
    matrix = ("feature", "other_feature"), shared
    return {"shared_cov": matrix, "class_strength": ((), s), "shared_strength": ((), t)}


def hyperparameters(posterior: Any) -> list[Array]:
    """The draws of Σ₀, s and t."""
    return [posterior.others[n][1] for n in ("shared_cov", "class_strength", "shared_strength")]


def hierarchical_prior(stated: ConjugatePrior, moments: Moments) -> ConjugatePrior:
    """What is left out is chosen as for LDA, but for the median strength, which is d + 1."""
    prior = complete(stated, moments.pooled())
    median = stated.covariance_strength or moments.n_features + 1.0
    return replace(prior, covariance_strength=median)


@log_prior_terms.register
def _(prior: Hierarchy, draws: EllipticalDraws) -> dict[str, Array]:
    d = len(prior.target)
    shared, s, t = hyperparameters(draws)
    strength = stats.lognorm(STRENGTH_SD, scale=prior.median_strength)
    class_scale = (s[:, None, None] * shared)[:, None]
    shared_scale = t[:, None, None] * prior.target
    shared_log_det = np.linalg.slogdet(shared)[1]
    return {
        "mu": log_prior_of_means(prior.mean, np.full((1, 1), prior.mean_strength), draws),
        "cov": inverse_wishart_log_density(
            draws.ellipsoids.precisions, draws.ellipsoids.log_det, d + 1 + s[:, None], class_scale
        ),
        "shared_cov": inverse_wishart_log_density(
            inverse(shared), shared_log_det, d + 1 + t, shared_scale
        ),
        "class_strength": strength.logpdf(s - prior.least_strengths[0]),
        "shared_strength": strength.logpdf(t - prior.least_strengths[1]),
    }
