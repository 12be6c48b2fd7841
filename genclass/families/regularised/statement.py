"""The prior of Bayesian RDA: class covariances around a shared one, and that around a target."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.matrices import Dense
from genclass.core.moments import Moments
from genclass.families.normal.statement.coordinates import Coordinates
from genclass.families.regularised.hierarchy import STRENGTH_SD, Hierarchy
from genclass.mcmc.distributions import (
    Tensor,
    above,
    inverse_root,
    inverse_wishart,
    multivariate_normal,
    precision_root,
)
from genclass.mcmc.terms import Term
from genclass.mcmc.transforms import Bartlett


def nearby(prior: Hierarchy, moments: Moments) -> NormalInverseWishart:
    """For the means. The matrices have coordinates of their own, which follow the strengths."""
    return replace(prior.nearby(moments), scale=(Dense(prior.target),) * len(prior.mean))


def term(prior: Hierarchy, moments: Moments | None = None) -> Term:
    data = {
        "mean": prior.mean,
        "strength": np.full(len(prior.mean), prior.mean_strength),
        "target_root": np.linalg.cholesky(prior.target, upper=True),
        "least": np.array(prior.least_strengths),
        "log_median": np.log(prior.median_strength),
    }
    if moments is not None:
        scatter = prior.scatter(moments)
        centre = prior.harmonic_mean(moments, prior.least_strengths[0] + prior.median_strength)
        data |= {"count": moments.count, "scatter": scatter, "centre": centre}
    return Term(_state, data)


def _state(
    coordinates: Coordinates,
    mean: Tensor,
    strength: Tensor,
    target_root: Tensor,
    least: Tensor,
    log_median: Tensor,
    count: Tensor = None,
    scatter: Tensor = None,
    centre: Tensor = None,
) -> tuple[Tensor, Tensor]:
    """With the last three, each level's coordinates are its posterior given the levels above."""
    d = mean.shape[1]
    near = None
    s = above(least[0], "class_strength", pm.LogNormal, log_median, STRENGTH_SD)
    t = above(least[1], "shared_strength", pm.LogNormal, log_median, STRENGTH_SD)
    class_dof = (d + 1 + s) * pt.ones_like(strength)
    shared_dof = d + 1 + t

    scale_root = pt.sqrt(t) * target_root
    if count is not None:
        worth = (class_dof * count / (class_dof + count)).sum()  # the classes, as rows, to Σ₀
        scale = scale_root.mT @ scale_root + worth * (d + 1 + s) / s * centre
        near = Bartlett.near(shared_dof + worth, scale)
    shared = coordinates.covariances("shared_cov", inverse_wishart(shared_dof, scale_root), near)

    scale_root = pt.sqrt(s) * inverse_root(precision_root(shared))
    if count is not None:
        near = Bartlett.near(class_dof + count, scale_root.mT @ scale_root + scatter)
    cov = coordinates.covariances("cov", inverse_wishart(class_dof, scale_root), near)
    return coordinates.means(multivariate_normal(mean, cov, strength), cov), cov
