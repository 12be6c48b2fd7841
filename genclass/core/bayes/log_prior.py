"""The log prior density of posterior draws, for sensitivity checks and for leaving a row out.

Each variable's is (S, 1), or (S, d) where every feature is a factor of its own.
"""

import numpy as np
from scipy import special, stats

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import EllipticalDraws, inverse
from genclass.core.bayes.hierarchy import LEAST_STRENGTH, STRENGTH_SD, Hierarchy
from genclass.core.bayes.lkj import LKJ
from genclass.core.elliptical import normal_log_density
from genclass.core.latent.scales import DOF_PRIOR, LEAST_DOF
from genclass.core.rows import Array

type Law = NormalInverseWishart | LKJ | Hierarchy


def log_prior(law: Law, draws: EllipticalDraws) -> dict[str, Array]:
    if isinstance(law, Hierarchy):
        terms = _hierarchical(law, draws)
    elif isinstance(law, LKJ):
        terms = _lkj(law, draws)
    else:
        terms = _conjugate(law, draws)
    factors = draws.means.shape[2] if draws.by_feature else 1
    return {name: v.reshape(draws.n_draws, -1, factors).sum(axis=1) for name, v in terms.items()}


def log_dof_prior(dof: Array) -> Array:
    shape, rate = DOF_PRIOR
    return stats.gamma.logpdf(dof, shape, LEAST_DOF, 1 / rate)


def _conjugate(law: NormalInverseWishart, draws: EllipticalDraws) -> dict[str, Array]:
    structure, d = law.structure, law.n_features
    variances = draws.covariances[..., : 1 if structure.shape == "isotropic" else d]
    if not law.mean_strength.any():  # the reference prior
        return {"cov": -(d + 1) / 2 * draws.log_det if structure.is_full else -np.log(variances)}
    if structure.is_full:
        scale = np.array([matrix.dense() for matrix in law.scale])
        cov = _inverse_wishart(draws.precisions, draws.log_det, law.dof[:, 0], scale)
    else:
        scale = np.array([matrix.diagonal for matrix in law.scale])[:, : variances.shape[2]]
        cov = _inverse_gamma(variances, law.dof / 2, scale / 2)
    return {"mu": _means(law.mean, law.mean_strength, draws), "cov": cov}


def _hierarchical(law: Hierarchy, draws: EllipticalDraws) -> dict[str, Array]:
    d = len(law.target)
    shared, s, t = (draws.others[n][1] for n in ("shared_cov", "class_strength", "shared_strength"))
    strength = stats.lognorm(STRENGTH_SD, LEAST_STRENGTH, law.median_strength)
    class_scale = (s[:, None, None] * shared)[:, None]
    shared_scale = t[:, None, None] * law.target
    shared_log_det = np.linalg.slogdet(shared)[1]
    return {
        "mu": _means(law.mean, np.full((1, 1), law.mean_strength), draws),
        "cov": _inverse_wishart(draws.precisions, draws.log_det, d + 1 + s[:, None], class_scale),
        "shared_cov": _inverse_wishart(inverse(shared), shared_log_det, d + 1 + t, shared_scale),
        "class_strength": strength.logpdf(s),
        "shared_strength": strength.logpdf(t),
    }


def _lkj(law: LKJ, draws: EllipticalDraws) -> dict[str, Array]:
    structure, variances = draws.structure, draws.covariances
    if structure.is_full:
        variances = variances.diagonal(axis1=2, axis2=3)
    free = slice(1 if structure.shape == "isotropic" else None)
    distances = np.square((draws.means - law.mean) / law.mean_sd)
    terms = {
        "mu": normal_log_density(distances, 2 * np.log(law.mean_sd), 1),
        "sd": _inverse_gamma(np.sqrt(variances[..., free]), law.scale_shape, law.rate[free]),
    }
    if structure.is_full:  # up to a constant
        terms["corr"] = (law.eta - 1) * (draws.log_det - np.log(variances).sum(axis=2))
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


def _inverse_gamma(value: Array, shape: Array | float, rate: Array) -> Array:
    return (
        shape * np.log(rate) - special.gammaln(shape) - (shape + 1) * np.log(value) - rate / value
    )
