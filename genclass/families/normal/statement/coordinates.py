"""Turn the distributions that a prior states into the variables of a model.

A draw from a conjugate posterior can be written as a function of independent standard normal
variables, which NUTS samples quickly. So it is given those of a conjugate posterior close to the
true one. The Jacobians make the result exact, and the features' units drop out.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import cov_dims
from genclass.core.elliptical import Normal
from genclass.core.matrices import Matrix
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.mcmc.distributions import (
    Tensor,
    inverse_root,
    log_det,
    precision_root,
    register,
    times,
)
from genclass.mcmc.transforms import Bartlett, ChiSquared, Scaled

CELLS = ("class_label", "feature")


@frozen
class Named:
    """For `to_pymc`: `mu` and `cov` are themselves the random variables."""

    structure: Structure
    estimate: Normal  # the fitted means and covariances
    count: Array  # the rows of each class

    @property
    def typical(self) -> tuple[Tensor, Tensor]:
        """Values of `mu` and `cov` from which a sampler can start."""
        cov = as_cov(self.estimate.matrices, self.structure)
        return pt.as_tensor(self.estimate.means), pt.as_tensor(cov)

    def covariances(self, name: str, distribution: Tensor, near: Any = None) -> Tensor:
        """`near` is ignored, since a transform in PyMC cannot depend on other variables."""
        dims, cov, count = cov_dims(self.structure), self.typical[1], self.count
        if distribution.ndim < len(dims):  # one matrix above those of the classes
            dims = dims[1:]
            cov = cov.mean(axis=0)
        count = count if "class_label" in dims else count.sum()
        transform = pm.distributions.transforms.log
        if self.structure.is_full:
            dof = pt.as_tensor(count + self.estimate.means.shape[1] + 2.0)
            transform = Bartlett.near(dof, dof[..., None, None] * cov)
        return register(name, distribution, dims=dims, default_transform=transform)

    def means(self, distribution: Tensor, cov: Tensor, classes: Array | None = None) -> Tensor:
        """Of the classes, or of subclasses that lie in these `classes`."""
        centre = self.estimate.means
        dims = CELLS
        unit = np.sqrt(self.estimate.diagonals) * np.ones_like(centre)
        if classes is not None:
            centre, unit, dims = centre[classes], unit[classes], ("subclass", "feature")
        return register("mu", distribution, dims=dims, default_transform=Scaled(centre, unit))


@frozen
class Standardised:
    """For a fit: the random variables are the noise of a normal–inverse-Wishart distribution."""

    structure: Structure
    mean: Tensor
    mean_strength: Tensor
    dof: Tensor
    scale: Tensor  # for full matrices, the `root` of `Bartlett`

    @staticmethod
    def data(near: NormalInverseWishart) -> dict[str, Array]:
        scale = as_cov(near.scale, near.structure)
        if near.structure.is_full:
            upper = np.linalg.cholesky(scale[..., ::-1, ::-1], upper=True)
            scale = np.linalg.inv(upper)[..., ::-1, ::-1]
        strength = np.broadcast_to(near.mean_strength, near.mean.shape)
        return {"mean": near.mean, "mean_strength": strength, "dof": as_dof(near), "scale": scale}

    @property
    def typical(self) -> tuple[Tensor, Tensor]:
        """Only their shapes matter, since the noise starts near zero."""
        return self.mean, self.scale

    def covariances(self, name: str, distribution: Tensor, near: Any = None) -> Tensor:
        """`near` is a `Bartlett` that follows other variables, so that they make no funnel."""
        near = near or (Bartlett if self.structure.is_full else ChiSquared)(self.dof, self.scale)
        noise = pm.Flat(f"{name} noise", shape=near.shape)
        cov = near.backward(noise)
        _add(name, distribution, cov, near.log_jac_det(noise))
        # Inverting the root alone keeps the digits that inverting the precision would lose.
        C = inverse_root(precision_root(cov)) if self.structure.is_full else None
        pm.Deterministic(name, cov if C is None else C.mT @ C)
        return cov

    def means(self, distribution: Tensor, cov: Tensor) -> Tensor:
        noise = pm.Flat("mu noise", shape=tuple(self.mean.shape)) / pt.sqrt(self.mean_strength)
        if self.structure.is_full:
            root = precision_root(cov)
            mu = self.mean + times(noise, inverse_root(root))
            log_jacobian = -log_det(root) * pt.ones_like(self.mean[:, 0])
        else:
            mu = self.mean + noise * pt.sqrt(cov)
            log_jacobian = pt.log(cov) / 2 * pt.ones_like(self.mean)
        _add("mu", distribution, mu, log_jacobian)
        pm.Deterministic("mu", mu)
        return mu


type Coordinates = Named | Standardised


def as_cov(matrices: tuple[Matrix, ...], structure: Structure) -> Array:
    """G matrices in the shape of `cov`."""
    values = structure.stacked(matrices)
    values = values[:, 0] if structure.is_isotropic else values
    return values[0] if structure.pooled else values


def as_dof(distribution: NormalInverseWishart) -> Array:
    """The degrees of freedom of each full matrix, or of each free variance."""
    structure = distribution.structure
    dof = distribution.dof
    dof = dof * np.ones(distribution.n_features) if structure.shape == "diagonal" else dof[:, 0]
    return dof[0] if structure.pooled else dof


def _add(name: str, distribution: Tensor, value: Tensor, log_jacobian: Tensor) -> None:
    log_density = pm.logp(distribution, value, warn_rvs=False).sum()
    pm.Potential(f"{name} prior", log_density + log_jacobian.sum())
