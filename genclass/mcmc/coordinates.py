"""Means and covariances as tensors, in coordinates that are close to independent standard normals.

The coordinates are the noise from which a conjugate posterior would be drawn. They only need to be
near the true posterior: the Jacobians make the result exact, and the nearness makes it fast.
Nothing here depends on the units of the features.
"""

from dataclasses import dataclass

import pymc as pm
import pytensor.tensor as pt

from genclass.mcmc.loops import Tensor, cholesky, lower_inverse, parts, triangle


@dataclass(frozen=True)
class Full:
    """G matrices Σ = colourᵀ colour, with Σ⁻¹ = root rootᵀ. Vectors are rows, (K, n, d)."""

    root: Tensor  # (G, d, d)
    colour: Tensor  # (G, d, d)
    log_variances: Tensor  # (G, d), of each feature given the others before it: they sum to log |Σ|

    @classmethod
    def of(cls, covariances: Tensor) -> "Full":
        lower = cholesky(covariances)
        return cls(lower_inverse(lower).mT, lower.mT, 2 * pt.log(parts(lower)[0]))

    def free(self, name: str, dof: Tensor, position: Tensor) -> "Full":
        """Free matrices near InverseWishart(dof, self), with a flat prior on their entries.

        By Bartlett's decomposition Σ⁻¹ = R A Aᵀ Rᵀ, for this `root` R and a triangular A with
        standard normals below a diagonal of χ variables. `position` is 0, 1, …, d − 1.
        """
        G, d = self.log_variances.shape
        chi_dof = dof - position
        log_chi = _log_chi(pm.Flat(f"{name}_diagonal_noise", shape=(G, d)), chi_dof)
        A = triangle(pt.exp(log_chi), pm.Flat(f"{name}_noise", shape=(G, d * (d - 1) // 2)))
        jacobian = (d + 1) / 2 * self.log_variances - (d + 1 + position) * log_chi
        pm.Potential(f"{name}_jacobian", (jacobian - pt.log(chi_dof) / 2).sum())
        return Full(self.root @ A, lower_inverse(A) @ self.colour, self.log_variances - 2 * log_chi)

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

    def free(self, name: str, dof: Tensor) -> "Diagonal":
        """Variances near self / χ²(dof). If `dof` is (G, 1), the features share one."""
        log_chi = _log_chi(pm.Flat(f"{name}_noise", shape=dof.shape), dof)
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
    def free(cls, covariances: Full | Diagonal, anchor: Tensor, strength: Tensor) -> "Classes":
        """Free means near N(anchor, Σ / strength), with a flat prior."""
        shift = pm.Flat("mu_noise", shape=anchor.shape) / pt.sqrt(strength)
        pm.Potential("mu_jacobian", anchor.shape[0] / 2 * covariances.log_variances.mean(0).sum())
        return cls(covariances, anchor, shift)

    @property
    def means(self) -> Tensor:
        return self.anchor + self.covariances.coloured(self.shift)

    def squared_gaps(self, points: Tensor) -> Tensor:
        """Terms (K, d) that sum to the Mahalanobis distance of points[k] from class k."""
        return pt.square(self.covariances.whitened(points - self.anchor) - self.shift)


def _log_chi(noise: Tensor, dof: Tensor) -> Tensor:
    return pt.log(dof) / 2 + noise / pt.sqrt(2 * dof)
