"""Means and covariances as tensors, in coordinates that are close to independent standard normals.

The coordinates are the noise from which a conjugate posterior would be drawn. They only need to be
near the true posterior: the Jacobians make the result exact, and the nearness makes it fast.
Nothing here depends on the units of the features.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

type Tensor = Any


@dataclass(frozen=True)
class Full:
    """G matrices Σ = colourᵀ colour, with Σ⁻¹ = root rootᵀ. Vectors are rows, (K, n, d)."""

    root: Tensor  # (G, d, d)
    colour: Tensor  # (G, d, d)
    log_variances: Tensor  # (G, d), of each feature given the others before it: they sum to log |Σ|

    @classmethod
    def of(cls, covariances: Tensor) -> "Full":
        lower = pt.linalg.cholesky(covariances)
        return cls(_inverse(lower).mT, lower.mT, 2 * pt.log(pt.diagonal(lower, 0, 1, 2)))

    def free(self, name: str, dof: Tensor, shape: tuple[int, int]) -> "Full":
        """Free matrices near InverseWishart(dof, self), with a flat prior on their entries.

        By Bartlett's decomposition Σ⁻¹ = R A Aᵀ Rᵀ, for this `root` R and a triangular A with
        standard normals below a diagonal of χ variables.
        """
        G, d = shape
        noise = pm.Flat(name, shape=(G, d * (d + 1) // 2))
        log_chi = _log_chi(noise[:, :d], dof - np.arange(d))
        place = np.diag(np.arange(d))
        place[np.tril_indices(d, -1)] = np.arange(d, d * (d + 1) // 2)
        entries = pt.concatenate([pt.exp(log_chi), noise[:, d:]], axis=1)
        A = entries[:, place.ravel()].reshape((G, d, d)) * np.tri(d)
        log_variances = self.log_variances - 2 * log_chi
        jacobian = (
            (d + 1) * (log_variances - self.log_variances / 2)
            + (d + 1 - np.arange(d)) * log_chi
            - pt.log(dof - np.arange(d)) / 2
        )
        pm.Potential(f"{name}_jacobian", jacobian.sum())
        return Full(self.root @ A, _inverse(A) @ self.colour, log_variances)

    @property
    def value(self) -> Tensor:
        return self.colour.mT @ self.colour

    @property
    def variances(self) -> Tensor:
        return pt.square(self.colour).sum(axis=1)

    def whitened(self, V: Tensor) -> Tensor:
        return (V[:, :, None] * self.root).sum(axis=1)

    def coloured(self, Z: Tensor) -> Tensor:
        return (Z[:, :, None] * self.colour).sum(axis=1)

    def trace(self, scatter: Tensor) -> Tensor:
        """Σ_g tr(Σ_g⁻¹ scatter_g)."""
        return (scatter * (self.root @ self.root.mT)).sum()


@dataclass(frozen=True)
class Diagonal:
    """The same for diagonal matrices."""

    log_variances: Tensor  # (G, d)

    def free(self, name: str, dof: Tensor, shape: tuple[int, int]) -> "Diagonal":
        """Variances near self / χ²(dof). With shape (G, 1) the features share one."""
        log_chi = _log_chi(pm.Flat(name, shape=shape), dof[:, : shape[1]])
        pm.Potential(f"{name}_jacobian", -2 * log_chi.sum())
        return Diagonal(self.log_variances - 2 * log_chi)

    @property
    def variances(self) -> Tensor:
        return pt.exp(self.log_variances)

    value = variances

    def whitened(self, V: Tensor) -> Tensor:
        return V * pt.exp(-self.log_variances / 2)

    def coloured(self, Z: Tensor) -> Tensor:
        return Z * pt.exp(self.log_variances / 2)

    def trace(self, scatter: Tensor) -> Tensor:
        return (scatter * pt.exp(-self.log_variances)).sum()


@dataclass(frozen=True)
class Classes:
    """Covariances, with class means that lie `shift` from `anchor` after whitening."""

    covariances: Full | Diagonal
    anchor: Tensor  # (K, d)
    shift: Tensor  # (K, d)

    @classmethod
    def free(
        cls, covariances: Full | Diagonal, anchor: Tensor, strength: Tensor, shape: tuple[int, int]
    ) -> "Classes":
        """Free means near N(anchor, Σ / strength), with a flat prior."""
        shift = pm.Flat("mu_noise", shape=shape) / pt.sqrt(strength)
        pm.Potential("mu_noise_jacobian", (pt.ones(shape) * covariances.log_variances).sum() / 2)
        return cls(covariances, anchor, shift)

    @property
    def means(self) -> Tensor:
        return self.anchor + self.covariances.coloured(self.shift)

    def squared_gaps(self, points: Tensor) -> Tensor:
        """Terms (K, d) that sum to the Mahalanobis distance of points[k] from class k."""
        return pt.square(self.covariances.whitened(points - self.anchor) - self.shift)


def _log_chi(noise: Tensor, dof: Tensor) -> Tensor:
    return pt.log(dof) / 2 + noise / pt.sqrt(2 * dof)


def _inverse(lower: Tensor) -> Tensor:
    return pt.linalg.solve_triangular(lower, pt.eye(lower.type.shape[-1]), lower=True, b_ndim=2)
