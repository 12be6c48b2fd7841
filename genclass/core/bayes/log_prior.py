"""The log prior density of posterior draws, for sensitivity checks and for leaving a row out.

It is in NumPy, so that neither loads PyMC, whose statement the tests hold it to.
Each variable's is (S, 1), or (S, d) where every feature is a factor of its own.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special, stats

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.lkj import LKJ
from genclass.core.elliptical import normal_log_density
from genclass.core.latent.components import SUBCLASS_CONCENTRATION
from genclass.core.latent.mixtures import MixtureDraws
from genclass.core.latent.scales import DOF_PRIOR, LEAST_DOF
from genclass.core.matrices import diagonals, inverse
from genclass.core.rows import Array
from genclass.families.regularised.hierarchy import LEAST_STRENGTH, STRENGTH_SD, Hierarchy

type Prior = NormalInverseWishart | LKJ | Hierarchy


def log_prior(prior: Any, draws: EllipticalDraws | MixtureDraws) -> dict[str, Array]:
    if isinstance(draws, MixtureDraws):
        return {name: values[:, None] for name, values in _mixture(prior, draws).items()}
    if isinstance(prior, Hierarchy):
        terms = _hierarchical(prior, draws)
    elif isinstance(prior, LKJ):
        terms = _lkj(prior, draws)
    else:
        terms = _conjugate(prior, draws)
    factors = draws.means.shape[2] if draws.by_feature else 1
    return {name: v.reshape(draws.n_draws, -1, factors).sum(axis=1) for name, v in terms.items()}


def log_dof_prior(dof: Array) -> Array:
    shape, rate = DOF_PRIOR
    return stats.gamma.logpdf(dof, shape, LEAST_DOF, 1 / rate)


def _conjugate(prior: NormalInverseWishart, draws: EllipticalDraws) -> dict[str, Array]:
    structure, d = prior.structure, prior.n_features
    variances = draws.covariances[..., : 1 if structure.shape == "isotropic" else d]
    if not prior.mean_strength.any():  # the reference prior
        return {"cov": -(d + 1) / 2 * draws.log_det if structure.is_full else -np.log(variances)}
    if structure.is_full:
        scale = np.array([matrix.dense() for matrix in prior.scale])
        cov = _inverse_wishart(draws.precisions, draws.log_det, prior.dof[:, 0], scale)
    else:
        scale = diagonals(prior.scale)[:, : variances.shape[2]]
        cov = stats.invgamma.logpdf(variances, prior.dof / 2, scale=scale / 2)
    return {"mu": _means(prior.mean, prior.mean_strength, draws), "cov": cov}


def _mixture(prior: NormalInverseWishart, draws: MixtureDraws) -> dict[str, Array]:
    owner, cov, a = draws.components.class_of, draws.covariances, SUBCLASS_CONCENTRATION
    classes = EllipticalDraws(prior.structure, draws.means[:, draws.components.first], cov)
    own = replace(classes, means=draws.means, covariances=cov[:, draws.components.matrix_of])
    weights = ((a - 1) * np.log(draws.weights) - special.gammaln(a)).sum(axis=1)
    return {
        "mu": _means(prior.mean[owner], prior.mean_strength[owner], own).sum(axis=1),
        "cov": _conjugate(prior, classes)["cov"].sum(axis=1),
        "weight": weights + special.gammaln(a * draws.subclasses).sum(),
    }


def _hierarchical(prior: Hierarchy, draws: EllipticalDraws) -> dict[str, Array]:
    d = len(prior.target)
    shared, s, t = (draws.others[n][1] for n in ("shared_cov", "class_strength", "shared_strength"))
    strength = stats.lognorm(STRENGTH_SD, LEAST_STRENGTH, prior.median_strength)
    class_scale = (s[:, None, None] * shared)[:, None]
    shared_scale = t[:, None, None] * prior.target
    shared_log_det = np.linalg.slogdet(shared)[1]
    return {
        "mu": _means(prior.mean, np.full((1, 1), prior.mean_strength), draws),
        "cov": _inverse_wishart(draws.precisions, draws.log_det, d + 1 + s[:, None], class_scale),
        "shared_cov": _inverse_wishart(inverse(shared), shared_log_det, d + 1 + t, shared_scale),
        "class_strength": strength.logpdf(s),
        "shared_strength": strength.logpdf(t),
    }


def _lkj(prior: LKJ, draws: EllipticalDraws) -> dict[str, Array]:
    structure, variances = draws.structure, draws.covariances
    if structure.is_full:
        variances = variances.diagonal(axis1=2, axis2=3)
    free = slice(1 if structure.shape == "isotropic" else None)
    distances = np.square((draws.means - prior.mean) / prior.mean_sd)
    terms = {
        "mu": normal_log_density(distances, 2 * np.log(prior.mean_sd), 1),
        "sd": stats.invgamma.logpdf(
            np.sqrt(variances[..., free]), prior.scale_shape, scale=prior.rate[free]
        ),
    }
    if structure.is_full:  # up to a constant
        terms["corr"] = (prior.eta - 1) * (draws.log_det - np.log(variances).sum(axis=2))
    return terms


def _means(mean: Array, strength: Array, draws: EllipticalDraws) -> Array:
    """μ_k ~ N(mean_k, Σ_k / κ_k)."""
    gaps = draws.means - mean
    if not draws.structure.is_full:
        variances = draws.covariances / strength
        return normal_log_density(gaps**2 / variances, np.log(variances), 1)
    d, kappa = mean.shape[1], strength[:, 0]
    distances = kappa * np.vecdot(gaps, np.matvec(draws.precisions, gaps))
    return normal_log_density(distances, draws.log_det - d * np.log(kappa), d)


def _inverse_wishart(precision: Array, log_det: Array, dof: Array, scale: Array) -> Array:
    d = scale.shape[-1]
    normaliser = dof / 2 * np.linalg.slogdet(scale / 2)[1] - special.multigammaln(dof / 2, d)
    trace = np.einsum("...ij,...ij->...", precision, scale)
    return normaliser - ((dof + d + 1) * log_det + trace) / 2
