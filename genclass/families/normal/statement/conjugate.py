"""Σ ~ InverseWishart(dof, scale) and μ_k | Σ ~ N(mean_k, Σ / strength_k)."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.moments import Moments
from genclass.families.normal.statement.coordinates import Coordinates, as_cov, as_dof
from genclass.mcmc.distributions import Tensor, inverse_wishart, multivariate_normal
from genclass.mcmc.terms import Term

nearby = NormalInverseWishart.update


def term(prior: NormalInverseWishart, moments: Moments | None = None) -> Term:
    data = {"mean": prior.mean, "dof": as_dof(prior)}
    scale = as_cov(prior.scale, prior.structure)
    if not prior.structure.is_full:
        strength = prior.mean_strength * np.ones_like(prior.mean)
        return Term(_diagonal, data | {"strength": strength, "scale": scale})
    scale_root = np.linalg.cholesky(scale, upper=True)
    return Term(_full, data | {"strength": prior.mean_strength[:, 0], "scale_root": scale_root})


def _full(
    coordinates: Coordinates, mean: Tensor, strength: Tensor, dof: Tensor, scale_root: Tensor
) -> tuple[Tensor, Tensor]:
    cov = coordinates.covariances("cov", inverse_wishart(dof, scale_root))
    return coordinates.means(multivariate_normal(mean, cov, strength), cov), cov


def _diagonal(
    coordinates: Coordinates, mean: Tensor, strength: Tensor, dof: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor]:
    cov = coordinates.covariances("cov", pm.InverseGamma.dist(dof / 2, scale / 2))
    return coordinates.means(pm.Normal.dist(mean, pt.sqrt(cov / strength)), cov), cov
