"""Discriminant functions of normal classes, and the boundaries on which two of them are equal."""

from typing import Any

import numpy as np

from genclass.core.arithmetic import interval_levels
from genclass.core.columns import Columns
from genclass.core.elliptical import Normal
from genclass.core.log_space import log
from genclass.core.matrices import require_dense, symmetrised
from genclass.core.rows import Array, is_observed
from genclass.core.values import frozen


@frozen
class DiscriminantScores(Normal):
    """Normal log densities without the terms that all classes share: δ_k(x) − log π_k."""

    def log_density(self, X: Array) -> Array:
        if self.pooled:
            weights, constants = linear_weights(self)
            return X @ weights.T + constants
        return -(self.distances(X) + self.log_det) / 2


@frozen
class Boundary:
    """δ_a(x) − δ_b(x) = xᵀ quadratic x + linearᵀ x + constant, positive where a is the likelier.

    Attributes
    ----------
    quadratic : array of shape (d, d)
        Zero if the classes share their covariance.
    linear : array of shape (d,)
    constant : float
    points : array, or None
        With one feature, the values at which the sign changes: none, one or two, in order.
    draws : xarray.DataArray over (chain, draw, point), or None
        In the Bayesian form with one feature, the posterior of those points. It is NaN in a draw
        that has no such point.
    """

    quadratic: Array
    linear: Array
    constant: float
    points: Array | None
    draws: Any = None

    def interval(self, prob: float = 0.9) -> Array:
        """The equal-tailed bounds (2, points) of each point, among the `draws` that have it."""
        if self.draws is None:
            raise ValueError("Only a Bayesian model of one feature has a posterior of its points.")
        return self.draws.quantile(interval_levels(prob), ("chain", "draw")).to_numpy()


def linear_weights(normal: Normal) -> tuple[Array, Array]:
    """Σ⁻¹μ_k and −½ μ_kᵀΣ⁻¹μ_k, for a shared Σ."""
    weights = normal.matrices[0].solve(normal.means)
    return weights, -np.vecdot(weights, normal.means) / 2


def boundary(normal: Normal, class_prior: Array, columns: Columns, a: int, b: int) -> Boundary:
    """The boundary between classes a and b, on all columns."""
    d, first, second = len(columns.centre), normal.matrix(a), normal.matrix(b)
    # Expanded about the midpoint, where no digits cancel, and only then moved to the origin.
    middle = (normal.means[a] + normal.means[b]) / 2
    half = (normal.means[a] - normal.means[b]) / 2
    slope = first.solve(half) + second.solve(half)
    height = float(log(class_prior[a])) - float(log(class_prior[b]))
    height -= (first.distance(half) - second.distance(half) + (first.log_det - second.log_det)) / 2
    if first is second:
        quadratic = np.broadcast_to(0.0, (d, d))
        turn = np.zeros_like(middle)
    else:
        require_dense(d, 4)
        identity = np.eye(len(middle))
        curvature = (second.solve(identity) - first.solve(identity)) / 2
        quadratic = columns.pad(columns.pad(symmetrised(curvature)).T)
        turn = curvature @ middle
    return Boundary(
        quadratic,
        columns.pad(slope - 2 * turn),
        float(height + (turn - slope) @ middle),
        middle + _in_order(_crossings(quadratic.item(), slope.item(), height)) if d == 1 else None,
    )


def crossings_of_two(means: Array, variances: Array, class_prior: Array) -> Array:
    """For pairs (…, 2) of normal classes on one feature, the points of `_crossings`."""
    half, precisions = (means[..., 0] - means[..., 1]) / 2, 1 / variances
    curvature = np.diff(precisions)[..., 0] / 2
    height = curvature * half**2 - np.diff(log(class_prior * np.sqrt(precisions)))[..., 0]
    return means.mean(axis=-1, keepdims=True) + _crossings(
        curvature, half * precisions.sum(-1), height
    )


@np.errstate(divide="ignore", invalid="ignore")
def _crossings(a: Any, b: Any, c: Any) -> Array:
    """Where a t² + b t + c falls through zero, and where it rises: (…, 2), NaN if it does not.

    This form of the roots is exact for a small a.
    """
    q = -(b + np.copysign(np.sqrt(b**2 - 4 * a * c), b)) / 2
    roots = np.stack([c / q, q / a], axis=-1)
    roots = np.where(np.expand_dims(b, -1) < 0, roots, roots[..., ::-1])
    return np.where(np.isfinite(roots) & np.expand_dims(b**2 > 4 * a * c, -1), roots, np.nan)


def _in_order(points: Array) -> Array:
    return np.sort(points[is_observed(points)])
