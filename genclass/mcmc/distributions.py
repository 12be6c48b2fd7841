"""The distributions that PyMC lacks, or whose gradients it is slow to compile.

All work with the triangular R for which Σ⁻¹ = R Rᵀ. The sampler's coordinates give Σ as (R Rᵀ)⁻¹,
which PyTensor cancels against `precision_root`, so that no step of NUTS factorises a matrix.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.assumptions import assume
from pytensor.gradient import disconnected_grad

from genclass.core.rows import Array

type Tensor = Any

LOG_2PI = np.log(2 * np.pi)


def open_model() -> pm.Model:
    """The model whose `with` block is running."""
    return pm.modelcontext(None)


def precision_root(cov: Tensor) -> Tensor:
    return pt.linalg.cholesky(pt.linalg.inv(cov))


def from_precision_root(root: Tensor) -> Tensor:
    root = assume(root, lower_triangular=True)
    return pt.linalg.inv(root @ root.mT)


def inverse_root(root: Tensor) -> Tensor:
    """C = R⁻¹, so that Σ = Cᵀ C, and z C has covariance Σ if z is standard normal."""
    return pt.linalg.solve_triangular(root, pt.eye(root.shape[-1]), lower=True)


def root_of_inverse(cov: Tensor) -> Tensor:
    """`precision_root` of matrices that the coordinates do not give."""
    # Reversing the features gives the lower triangular root without inverting Σ itself.
    reversed_root = inverse_root(pt.linalg.cholesky(cov[..., ::-1, ::-1]))
    root = disconnected_grad(reversed_root.mT[..., ::-1, ::-1])
    # A Newton step from the answer changes nothing, and gives the gradient by products alone.
    # PyTensor's own gradient of a stack of Cholesky factors would run in Python.
    j = pt.arange(cov.shape[-1])
    i = j[:, None]
    return root - root @ ((root.mT @ cov @ root - pt.eq(i, j)) * ((i > j) + pt.eq(i, j) / 2))


def factorised(cov: Tensor) -> Tensor:
    return from_precision_root(root_of_inverse(cov))


def log_det(triangular: Tensor) -> Tensor:
    return pt.log((triangular * pt.eye(triangular.shape[-1])).sum(axis=-1)).sum(axis=-1)


def times(rows: Tensor, matrix: Tensor) -> Tensor:
    """Each row times the one matrix, or times its own."""
    return rows @ matrix if matrix.ndim == 2 else (rows[..., None] * matrix).sum(axis=-2)


def custom(
    name: str,
    ndim: int,
    log_density: Callable[..., Tensor],
    draw: Callable[..., Tensor],
    typical: Callable[..., Tensor],
    *parameters: Tensor,
) -> Tensor:
    """A distribution of values with `ndim` axes, from three functions of its parameters."""
    tensors = [pt.as_tensor(parameter).astype("float64") for parameter in parameters]
    return pm.CustomDist.dist(
        *tensors,
        class_name=name,
        ndim_supp=ndim,
        ndims_params=[tensor.ndim for tensor in tensors],
        logp=log_density,
        dist=lambda *arguments: draw(*arguments[:-1]),
        support_point=lambda rv, size, *arguments: typical(*arguments),
    )


def improper(
    log_density: Callable[..., Tensor], typical: Tensor, *parameters: Tensor, ndim: int = 0
) -> Tensor:
    """A density that cannot be drawn from, of values with `ndim` axes, shaped like `typical`."""
    core = f"({','.join('ij'[:ndim])})"
    return pm.CustomDist.dist(
        typical,
        *parameters,
        class_name="Improper",
        signature=f"{core}{',(j)' * len(parameters)}->{core}",
        logp=lambda value, _, *parameters: log_density(value, *parameters),
        support_point=lambda rv, size, typical, *_: typical,
    )


def inverse_wishart(dof: Tensor, scale_root: Tensor) -> Tensor:
    """With scale Cᵀ C, for a triangular C = `scale_root`."""

    def log_density(cov: Tensor, dof: Tensor, C: Tensor) -> Tensor:
        R = precision_root(cov)
        d = C.shape[-1]
        log_gamma = pt.gammaln((dof[..., None] - pt.arange(d)) / 2).sum(axis=-1)
        constant = dof * (log_det(C) - d / 2 * np.log(2)) - d * (d - 1) / 4 * np.log(np.pi)
        trace = pt.square(C @ R).sum(axis=(-2, -1))
        return constant - log_gamma + (dof + d + 1) * log_det(R) - trace / 2

    def draw(dof: Tensor, C: Tensor) -> Tensor:
        return pt.linalg.inv(pm.Wishart.dist(dof, scale_chol=pt.linalg.inv(C)))

    def harmonic_mean(dof: Tensor, C: Tensor) -> Tensor:
        return C.mT @ C / dof[..., None, None]

    return custom("InverseWishart", 2, log_density, draw, harmonic_mean, dof, scale_root)


def multivariate_normal(mean: Tensor, cov: Tensor, strength: Tensor) -> Tensor:
    """N(mean, cov / strength)."""

    def log_density(value: Tensor, mean: Tensor, cov: Tensor, strength: Tensor) -> Tensor:
        R = precision_root(cov)
        d = mean.shape[-1]
        distance = strength * pt.square(times(value - mean, R)).sum(axis=-1)
        return log_det(R) + (d * (pt.log(strength) - LOG_2PI) - distance) / 2

    def draw(mean: Tensor, cov: Tensor, strength: Tensor) -> Tensor:
        return pm.MvNormal.dist(mean, cov / strength[..., None, None])

    return custom("MvNormal", 1, log_density, draw, lambda m, *_: m, mean, cov, strength)


def dirichlets(concentration: Array, sizes: Sequence[int] | Array) -> Tensor:
    """Independent sets of shares, of these sizes, side by side on the last axis."""
    ends = np.cumsum(sizes)
    sets = [*map(slice, ends - sizes, ends)]

    def log_density(shares: Tensor, a: Tensor) -> Tensor:
        totals = sum(pt.gammaln(a[..., one].sum(axis=-1)) for one in sets)
        return totals + ((a - 1) * pt.log(shares) - pt.gammaln(a)).sum(axis=-1)

    def draw(a: Tensor) -> Tensor:
        return pt.concatenate([pm.Dirichlet.dist(a[..., one]) for one in sets], axis=-1)

    def even(a: Tensor) -> Tensor:
        return pt.ones_like(a) / np.repeat(sizes, sizes)

    return custom("Dirichlet", 1, log_density, draw, even, concentration)


def register(name: str, distribution: Tensor, **options: Any) -> Tensor:
    """Make a distribution a variable of the current model."""
    return open_model().register_rv(distribution, name, **options)


def above(least: Tensor, name: str, family: Any, *parameters: Tensor) -> Tensor:
    """The variable `least` + a positive one, in the current model."""
    distribution = custom(
        f"Shifted{family.__name__}",
        0,
        lambda value, least, *parameters: pm.logp(family.dist(*parameters), value - least),
        lambda least, *parameters: least + family.dist(*parameters),
        lambda least, *parameters: least + support_point(family.dist(*parameters)),
        least,
        *parameters,
    )
    transform = pm.distributions.transforms.Interval(bounds_fn=lambda *_: (least, None))
    return register(name, distribution, default_transform=transform)
