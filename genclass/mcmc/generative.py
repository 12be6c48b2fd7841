"""Normal and Student classes as a textbook writes them: named priors, and observed rows.

This is the model of `to_pymc`. NUTS fits sample the same posterior in faster coordinates.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import inverse
from genclass.core.bayes.hierarchy import LEAST_STRENGTH, STRENGTH_SD, Hierarchy
from genclass.core.bayes.lkj import LKJ
from genclass.core.bayes.log_prior import Law
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from genclass.mcmc.custom import PriorFunction, custom_variables
from genclass.mcmc.loops import Tensor

_CELLS = ("class_label", "feature")


def priors(law: Law | PriorFunction, structure: Structure) -> tuple[Tensor, Tensor]:
    """`mu` and `cov`, shaped as in `to_datatree`."""
    if isinstance(law, Hierarchy):
        return _hierarchical(law, structure)
    if isinstance(law, LKJ):
        return _lkj(law, structure)
    if isinstance(law, NormalInverseWishart):
        return _conjugate(law) if law.mean_strength.any() else _reference(law)
    mu, cov = custom_variables(law, structure)
    cov = cov[0] if structure.pooled else cov
    return mu, cov[0] if structure.shape == "isotropic" else cov


def observe(mu: Tensor, cov: Tensor, rows: Rows, structure: Structure, dof: Tensor = None) -> None:
    """x | y. PyMC makes a free variable of the missing cells, which integrates them out."""
    spread = pt.linalg.cholesky(cov) if structure.is_full else pt.sqrt(cov)
    spread = spread if structure.pooled else spread[rows.codes]
    given = {"mu": mu[rows.codes], "observed": rows.X, "dims": ("row", "feature")}
    if not structure.is_full:
        pm.Normal("x", sigma=spread, **given)
    elif dof is None:
        pm.MvNormal("x", chol=spread, **given)
    else:
        pm.MvStudentT("x", nu=dof, chol=spread, **given)


def _conjugate(law: NormalInverseWishart) -> tuple[Tensor, Tensor]:
    structure, dims = law.structure, _dims(law.structure)
    dof, scale, strength = law.dof.flat[0], law.scale[0], law.mean_strength.flat[0]
    if structure.is_full:
        cov = _inverse_wishart("cov", dof, inverse(scale.dense()), dims)
        return _means(law.mean, cov / strength), cov
    rate = scale.diagonal / 2
    cov = pm.InverseGamma("cov", dof / 2, rate if dims else rate[0], dims=dims)
    return pm.Normal("mu", law.mean, pt.sqrt(cov / strength), dims=_CELLS), cov


def _reference(law: NormalInverseWishart) -> tuple[Tensor, Tensor]:
    """Improper, so the model can be sampled but has no prior predictive."""
    dims, d = _dims(law.structure), law.n_features
    mu = pm.Flat("mu", dims=_CELLS, initval=law.mean)
    if not law.structure.is_full:
        return mu, pm.Deterministic("cov", pt.exp(pm.Flat("log_cov", dims=dims)), dims=dims)
    # The Wishart lends its transform to positive definite matrices; its density is cancelled.
    cov = _inverse_wishart("cov", d + 1, np.eye(d), dims)
    precision = pm.modelcontext(None)["cov_inverse"]
    log_det = pt.linalg.slogdet(precision)[1]
    pm.Potential("reference", (pt.trace(precision, 0, -2, -1) - (d + 1) * log_det).sum() / 2)
    return mu, cov


def _lkj(law: LKJ, structure: Structure) -> tuple[Tensor, Tensor]:
    dims, d = _dims(structure), len(law.scale)
    mu = pm.Normal("mu", law.mean, law.mean_sd, dims=_CELLS)
    rate = law.rate if dims else law.rate[0]
    sd = pm.InverseGamma("sd", law.scale_shape, rate, dims=dims[:-1] if structure.is_full else dims)
    if not structure.is_full:
        return mu, pm.Deterministic("cov", sd**2, dims=dims)
    root = sd[..., None]
    if d > 1:
        shape = (d, d) if structure.pooled else (len(law.mean), d, d)
        root *= pm.LKJCorr("corr_cholesky", n=d, eta=law.eta, shape=shape)
    return mu, pm.Deterministic("cov", root @ root.mT, dims=dims)


def _hierarchical(law: Hierarchy, structure: Structure) -> tuple[Tensor, Tensor]:
    dims, d = _dims(structure), len(law.target)

    def strength(name: str) -> Tensor:
        excess = pm.LogNormal(f"excess_{name}", np.log(law.median_strength), STRENGTH_SD)
        return pm.Deterministic(name, LEAST_STRENGTH + excess)

    s, t = strength("class_strength"), strength("shared_strength")
    _inverse_wishart("shared_cov", d + 1 + t, inverse(law.target) / t, dims[1:])
    cov = _inverse_wishart("cov", d + 1 + s, pm.modelcontext(None)["shared_cov_inverse"] / s, dims)
    return _means(law.mean, cov / law.mean_strength), cov


def _inverse_wishart(
    name: str, dof: Tensor, inverse_scale: Tensor, dims: tuple[str, ...]
) -> Tensor:
    precision = pm.Wishart(
        f"{name}_inverse",
        nu=pt.as_tensor(dof),  # PyMC would round a plain number down
        V=inverse_scale,
        dims=dims,
        # The default reads its size from V, which fails if V is random.
        default_transform=CholeskyCovTransform(len(pm.modelcontext(None).coords["feature"])),
    )
    return pm.Deterministic(name, pt.linalg.inv(precision), dims=dims)


def _means(mean: Tensor, cov: Tensor) -> Tensor:
    return pm.MvNormal("mu", mean, chol=pt.linalg.cholesky(cov), dims=_CELLS)


def _dims(structure: Structure) -> tuple[str, ...]:
    one = {"full": ("feature", "other_feature"), "diagonal": ("feature",), "isotropic": ()}
    return ("class_label",) * (not structure.pooled) + one[structure.shape]
