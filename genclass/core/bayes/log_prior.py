"""The log prior density of posterior draws, for sensitivity checks and for leaving a row out.

It is in NumPy, so that neither loads PyMC, whose statement the tests hold it to.
Each variable's is (S, 1), or (S, d) where every feature is a factor of its own.
"""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy import special, stats

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.lkj import LKJ
from genclass.core.elliptical import normal_log_density
from genclass.core.latent.components import SUBCLASS_CONCENTRATION
from genclass.core.matrices import diagonals, stacked
from genclass.core.rows import Array


def log_prior(prior: Any, draws: EllipticalDraws) -> dict[str, Array]:
    factors = draws.means.shape[2] if draws.by_feature else 1
    terms = log_prior_terms(prior, draws)
    if draws.weights is not None:
        a = SUBCLASS_CONCENTRATION
        terms["weight"] = ((a - 1) * np.log(draws.weights) - special.gammaln(a)).sum(
            axis=1
        ) + special.gammaln(a * draws.components.subclasses).sum()
    return {name: v.reshape(draws.n_draws, -1, factors).sum(axis=1) for name, v in terms.items()}


@singledispatch
def log_prior_terms(prior: Any, draws: EllipticalDraws) -> dict[str, Array]:
    """By variable, with the draws on the first axis. Each other kind of prior registers its own."""
    structure = prior.structure
    d = prior.n_features
    variances = draws.covariances[..., : 1 if structure.is_isotropic else d]
    if not prior.mean_strength.any():  # the reference prior
        return {
            "cov": -(d + 1) / 2 * draws.ellipsoids.log_det
            if structure.is_full
            else -np.log(variances)
        }
    if structure.is_full:
        scale = stacked(prior.scale)
        cov = inverse_wishart_log_density(
            draws.ellipsoids.precisions, draws.ellipsoids.log_det, prior.dof[:, 0], scale
        )
    else:
        scale = diagonals(prior.scale)[:, : variances.shape[2]]
        cov = stats.invgamma.logpdf(variances, prior.dof / 2, scale=scale / 2)
    own = prior.for_components(draws.components)
    return {"mu": log_prior_of_means(own.mean, own.mean_strength, draws), "cov": cov}


@log_prior_terms.register
def _(prior: LKJ, draws: EllipticalDraws) -> dict[str, Array]:
    structure = draws.structure
    variances = draws.covariances
    if structure.is_full:
        variances = np.linalg.diagonal(variances)
    free = slice(1 if structure.is_isotropic else None)
    distances = np.square((draws.means - prior.mean) / prior.mean_sd)
    terms = {
        "mu": normal_log_density(distances, 2 * np.log(prior.mean_sd), 1),
        "sd": stats.invgamma.logpdf(
            np.sqrt(variances[..., free]), prior.scale_shape, scale=prior.rate[free]
        ),
    }
    if structure.is_full:  # up to a constant
        terms["corr"] = (prior.eta - 1) * (draws.ellipsoids.log_det - np.log(variances).sum(axis=2))
    return terms


def log_prior_of_means(mean: Array, strength: Array, draws: EllipticalDraws) -> Array:
    """μ_k ~ N(mean_k, Σ_k / κ_k)."""
    gaps = draws.means - mean
    if not draws.structure.is_full:
        variances = draws.covariances / strength
        return normal_log_density(gaps**2 / variances, np.log(variances), 1)
    d = mean.shape[1]
    kappa = strength[:, 0]
    owners = slice(None) if draws.structure.pooled else draws.components.matrix_of
    distances = kappa * np.vecdot(gaps, np.matvec(draws.ellipsoids.precisions[:, owners], gaps))
    return normal_log_density(distances, draws.ellipsoids.log_det[:, owners] - d * np.log(kappa), d)


def inverse_wishart_log_density(
    precision: Array, log_det: Array, dof: Array, scale: Array
) -> Array:
    d = scale.shape[-1]
    normaliser = dof / 2 * np.linalg.slogdet(scale / 2)[1] - special.multigammaln(dof / 2, d)
    trace = np.einsum("...ij,...ij->...", precision, scale)
    return normaliser - ((dof + d + 1) * log_det + trace) / 2
