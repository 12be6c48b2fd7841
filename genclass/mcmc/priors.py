"""The free variables of normal and Student classes, with their log prior.

Each density is that of the means and the entries of Σ, up to a constant.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.hierarchy import LEAST_STRENGTH, STRENGTH_SD, Hierarchy
from genclass.core.bayes.lkj import LKJ
from genclass.core.bayes.log_prior import Law
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.mcmc.coordinates import Classes, Diagonal, Full
from genclass.mcmc.likelihoods import stacked
from genclass.mcmc.loops import Tensor
from genclass.mcmc.terms import Term


def prior_term(law: Law, moments: Moments) -> Term:
    """A function from the structure to `Classes`, in coordinates that suit these moments."""
    if isinstance(law, Hierarchy):
        return Term(_hierarchical, _hierarchical_data(law, moments))
    if isinstance(law, LKJ):
        data = {"mean": law.mean, "mean_sd": law.mean_sd, "shape": law.scale_shape}
        data |= {"rate": law.rate} | ({"eta": law.eta} if moments.structure.is_full else {})
        return Term(_lkj, data | _coordinates(law.nearby(moments)))
    data = {
        "mean": law.mean,
        "mean_strength": law.mean_strength,
        "scale": stacked(law.scale, law.structure),
        "dof": law.dof,
    }
    return Term(_conjugate, data | _coordinates(law.update(moments)))


def _coordinates(near: NormalInverseWishart) -> dict[str, Array]:
    scale = stacked(near.scale, near.structure)
    structure, d = near.structure, near.n_features
    data = {
        "anchor": near.mean,
        "anchor_strength": np.broadcast_to(near.mean_strength, near.mean.shape),
        "near_dof": np.broadcast_to(near.dof, scale.shape[:2]),
    }
    if structure.shape == "isotropic":
        data["near_dof"] = near.dof
    if not structure.is_full:
        return data | {"log_variances": np.log(scale)}
    colour = np.linalg.cholesky(scale, upper=True)
    return data | {
        "position": np.arange(d),
        "root": np.linalg.inv(colour),
        "colour": colour,
        "log_variances": 2 * np.log(colour.diagonal(axis1=1, axis2=2)),
    }


def _free(
    anchor: Tensor,
    anchor_strength: Tensor,
    near_dof: Tensor,
    position: Tensor = None,
    **scale: Tensor,
) -> Classes:
    if position is None:
        return Classes.free(Diagonal(**scale).free("cov", near_dof), anchor, anchor_strength)
    return Classes.free(Full(**scale).free("cov", near_dof, position), anchor, anchor_strength)


def _conjugate(
    structure: Structure,
    mean: Tensor,
    mean_strength: Tensor,
    scale: Tensor,
    dof: Tensor,
    **coordinates: Tensor,
) -> Classes:
    """Σ ~ InverseWishart(dof, scale). With no strength and no scale it is the reference prior."""
    classes, d = _free(**coordinates), mean.shape[1]
    covariances = classes.covariances
    power = dof + (d if structure.is_full else 1) + 1
    log_density = -((power * covariances.log_variances).sum() + covariances.trace(scale)) / 2
    if structure.shape == "isotropic":
        log_density /= d  # the one variance stands d times on the diagonal
    pm.Potential("prior", log_density + _means(classes, mean, mean_strength))
    return classes


def _lkj(
    structure: Structure,
    mean: Tensor,
    mean_sd: Tensor,
    shape: Tensor,
    rate: Tensor,
    eta: Tensor = None,
    **coordinates: Tensor,
) -> Classes:
    classes, d = _free(**coordinates), mean.shape[1]
    covariances = classes.covariances
    log_sd = pt.log(covariances.variances) / 2
    # From σ and R to the entries of Σ, the Jacobian is Π σ_j^−d; to the variances alone, Π 1/σ_j.
    terms = -(shape + 1 + (d if structure.is_full else 1)) * log_sd - rate * pt.exp(-log_sd)
    if structure.is_full:
        terms += (eta - 1) * (covariances.log_variances - 2 * log_sd)
    log_density = terms.mean() if structure.shape == "isotropic" else terms.sum()
    pm.Potential("prior", log_density - pt.square((classes.means - mean) / mean_sd).sum() / 2)
    return classes


def _hierarchical_data(law: Hierarchy, moments: Moments) -> dict[str, Any]:
    near = law.nearby(moments)
    pilot_strength, pilot_centre = law.pilot(moments)
    return {
        "mean": law.mean,
        "mean_strength": law.mean_strength,
        "target": law.target[None],
        "target_log_det": np.linalg.slogdet(law.target)[1],
        "log_median": np.log(law.median_strength),
        "position": np.arange(moments.n_features),
        "anchor": near.mean,
        "count": moments.count[:, None],
        "scatter": stacked(near.scale, near.structure),
        "pilot": np.log(pilot_strength),
        "centre": pilot_centre[None],
    }


def _hierarchical(
    structure: Structure,
    mean: Tensor,
    mean_strength: Tensor,
    target: Tensor,
    target_log_det: Tensor,
    log_median: Tensor,
    position: Tensor,
    anchor: Tensor,
    count: Tensor,
    scatter: Tensor,
    pilot: Tensor,
    centre: Tensor,
) -> Classes:
    """Each level's coordinates follow the levels above it, so that no strength makes a funnel."""
    d = mean.shape[1]
    log_excess_s = pilot + pm.Flat("class_strength_noise") / 2
    log_excess_t = log_median + pm.Flat("shared_strength_noise") / 2
    s = pm.Deterministic("class_strength", LEAST_STRENGTH + pt.exp(log_excess_s))
    t = pm.Deterministic("shared_strength", LEAST_STRENGTH + pt.exp(log_excess_t))
    class_dof, shared_dof = d + 1 + s, d + 1 + t

    worth = (class_dof * count / (class_dof + count)).sum()  # the rows that the classes are to Σ₀
    near = Full.of(t * target + worth * class_dof / s * centre)
    shared = near.free("shared", shared_dof + worth, position)
    scale = s * pm.Deterministic("shared_cov", shared.value)
    covariances = Full.of(scale + scatter).free("cov", class_dof + count, position)
    classes = Classes.free(covariances, anchor, mean_strength + count)

    def inverse_wishart(matrices: Full, dof: Tensor, scale: Tensor, log_det: Tensor) -> Tensor:
        normaliser = dof / 2 * (log_det - d * np.log(2)) - pt.gammaln((dof - position) / 2).sum()
        kernel = (dof + d + 1) * matrices.log_variances.sum() + matrices.trace(scale)
        return matrices.log_variances.shape[0] * normaliser - kernel / 2

    pm.Potential(
        "prior",
        _means(classes, mean, mean_strength)
        + inverse_wishart(covariances, class_dof, scale, d * pt.log(s) + shared.log_variances.sum())
        + inverse_wishart(shared, shared_dof, t * target, d * pt.log(t) + target_log_det)
        - sum(((v - log_median) / STRENGTH_SD) ** 2 for v in (log_excess_s, log_excess_t)) / 2,
    )
    return classes


def _means(classes: Classes, mean: Tensor, strength: Tensor) -> Tensor:
    """μ_k ~ N(mean_k, Σ_k / strength)."""
    return -(classes.covariances.log_variances + strength * classes.squared_gaps(mean)).sum() / 2
