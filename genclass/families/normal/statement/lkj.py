"""μ_kj ~ N(mean_kj, mean_sd_kj²), σ_j ~ InverseGamma(shape, rate_j), correlations ~ LKJ(eta)."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.lkj import LKJ
from genclass.core.moments import Moments
from genclass.families.normal.statement.coordinates import Coordinates
from genclass.mcmc.distributions import Tensor, custom, inverse_root, log_det, precision_root
from genclass.mcmc.terms import Term

nearby = LKJ.nearby


def term(prior: LKJ, moments: Moments | None = None) -> Term:
    data = {"mean": prior.mean, "mean_sd": prior.mean_sd, "rate": prior.rate}
    return Term(_state, data | {"shape": np.float64(prior.scale_shape), "eta": prior.eta})


def _state(
    coordinates: Coordinates,
    mean: Tensor,
    mean_sd: Tensor,
    shape: Tensor,
    rate: Tensor,
    eta: Tensor,
) -> tuple[Tensor, Tensor]:
    structure = coordinates.structure
    rate = rate[0] if structure.is_isotropic else rate
    rate = rate if structure.pooled else rate * pt.ones_like(mean)
    distribution = _matrices(shape, rate, eta) if structure.is_full else _variances(shape, rate)
    cov = coordinates.covariances("cov", distribution)
    return coordinates.means(pm.Normal.dist(mean, mean_sd), cov), cov


def _variances(shape: Tensor, rate: Tensor) -> Tensor:
    def draw(shape: Tensor, rate: Tensor) -> Tensor:
        return pm.InverseGamma.dist(shape, rate) ** 2

    return custom("SquaredInverseGamma", 0, _of_variances, draw, _typical, shape, rate)


def _matrices(shape: Tensor, rate: Tensor, eta: Tensor) -> Tensor:
    def log_density(cov: Tensor, shape: Tensor, rate: Tensor, eta: Tensor) -> Tensor:
        """Up to a constant. From the correlations to Σ, the Jacobian is Π σ_j^−(d − 1)."""
        root = precision_root(cov)
        d = rate.shape[-1]
        variances = pt.square(inverse_root(root)).sum(axis=-2)
        terms = _of_variances(variances, shape, rate) - (eta - 1 + (d - 1) / 2) * pt.log(variances)
        return terms.sum(axis=-1) - 2 * (eta - 1) * log_det(root)

    def draw(shape: Tensor, rate: Tensor, eta: Tensor) -> Tensor:
        """The correlations of a Wishart matrix on 2 eta + d − 1 degrees of freedom are LKJ(eta)."""
        W = pm.Wishart.dist(2 * eta + rate.shape[-1] - 1, scale_chol=_diagonal(pt.ones_like(rate)))
        units = pm.InverseGamma.dist(shape, rate) / pt.sqrt(pt.diagonal(W, axis1=-2, axis2=-1))
        return units[..., :, None] * W * units[..., None, :]

    def typical(shape: Tensor, rate: Tensor, eta: Tensor) -> Tensor:
        return _diagonal(_typical(shape, rate))

    return custom("LKJCov", 2, log_density, draw, typical, shape, rate, eta)


def _of_variances(variances: Tensor, shape: Tensor, rate: Tensor) -> Tensor:
    sd = pt.sqrt(variances)
    return pm.logp(pm.InverseGamma.dist(shape, rate), sd, warn_rvs=False) - pt.log(2 * sd)


def _typical(shape: Tensor, rate: Tensor) -> Tensor:
    return (rate / (shape - 1)) ** 2


def _diagonal(values: Tensor) -> Tensor:
    return values[..., None] * pt.eye(values.shape[-1])
