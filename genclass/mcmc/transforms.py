"""Maps from unconstrained values near zero to parameters, with their Jacobians."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform

from genclass.core.arithmetic import normalised
from genclass.core.rows import Array, positions_in
from genclass.core.values import frozen
from genclass.mcmc.distributions import (
    Tensor,
    from_precision_root,
    inverse_root,
    log_det,
    precision_root,
    root_of_inverse,
)


@frozen
class Bartlett(Transform):
    """Matrices near InverseWishart(dof, Ψ), where Ψ⁻¹ = root rootᵀ.

    By Bartlett's decomposition Σ⁻¹ = root A Aᵀ rootᵀ, for a triangular A with standard normals
    below a diagonal of χ variables.
    """

    dof: Tensor
    root: Tensor
    name = "bartlett"

    @classmethod
    def near(cls, dof: Tensor, scale: Tensor) -> "Bartlett":
        return cls(dof, root_of_inverse(scale))

    @property
    def shape(self) -> tuple[Tensor, ...]:
        *batch, d, _ = self.root.shape
        return *batch, d * (d + 1) // 2

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        i = self._position[:, None]
        j = self._position
        entries = value[..., i * (i + 1) // 2 + pt.minimum(i, j)]
        chi = pt.exp(_log_chi(entries, self._chi_dof[..., None]))
        return from_precision_root(self.root @ pt.where(pt.eq(i, j), chi, entries * (i > j)))

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        i, j = pt.tril_indices(self.root.shape[-1])
        entries = (inverse_root(self.root) @ precision_root(value))[..., i, j]
        dof = self._chi_dof[..., j]
        return pt.where(pt.eq(i, j), pt.log(entries**2 / dof) * pt.sqrt(dof / 2), entries)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        j, d, dof = self._position, self.root.shape[-1], self._chi_dof
        terms = -(d + 1 + j) * _log_chi(value[..., j * (j + 3) // 2], dof) - pt.log(dof / 2) / 2
        return terms.sum(axis=-1) - (d + 1) * log_det(self.root)

    @property
    def _position(self) -> Tensor:
        return pt.arange(self.root.shape[-1])

    @property
    def _chi_dof(self) -> Tensor:
        return self.dof[..., None] - self._position


@frozen
class ChiSquared:
    """Variances near scale / χ²(dof). The Jacobian is right up to a constant."""

    dof: Tensor
    scale: Tensor

    @property
    def shape(self) -> tuple[Tensor, ...]:
        return tuple(self.scale.shape)

    def backward(self, value: Tensor) -> Tensor:
        return pt.exp(self.log_jac_det(value))

    def log_jac_det(self, value: Tensor) -> Tensor:
        return pt.log(self.scale) - 2 * _log_chi(value, self.dof)


@frozen
class Scaled(Transform):
    """centre + unit · value, with the unit of a `pm.Normal`'s own sigma unless one is given."""

    centre: Array | float = 0
    unit: Array | None = None
    name = "scaled"

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + self._unit(inputs) * value

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return (value - self.centre) / self._unit(inputs)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        log_units = pt.log(self._unit(inputs)) * pt.ones_like(value)
        return log_units.sum(axis=-1)

    def _unit(self, inputs: Any) -> Tensor:
        return inputs[-1] if self.unit is None else self.unit


class Shares(Transform):
    """Sets of shares side by side on the last axis, from the log odds against each set's last."""

    name = "log-odds"

    def __init__(self, sizes: Sequence[int] | Array) -> None:
        self.sets = np.repeat(positions_in(sizes), sizes)
        self.last = np.cumsum(sizes) - 1
        self.is_free = positions_in(self.sets) != self.last[self.sets]

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        odds = pt.exp(value[..., self.is_free.cumsum() - 1] * self.is_free)
        if len(self.last) == 1:
            return normalised(odds)
        return odds / pt.zeros_like(odds)[..., self.sets].inc(odds)[..., self.sets]

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(value / value[..., self.last[self.sets]])[..., self.is_free.nonzero()[0]]

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(self.backward(value)).sum(axis=-1)


def _log_chi(noise: Tensor, dof: Tensor) -> Tensor:
    return pt.log(dof) / 2 + noise / pt.sqrt(2 * dof)
