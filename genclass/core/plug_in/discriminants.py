"""Discriminant functions of normal classes, and the boundaries on which two of them are equal."""

import numpy as np

from genclass.core.columns import Columns
from genclass.core.elliptical import Normal
from genclass.core.log_space import log
from genclass.core.matrices import require_dense
from genclass.core.rows import Array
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
    """

    quadratic: Array
    linear: Array
    constant: float
    points: Array | None


def linear_weights(normal: Normal) -> tuple[Array, Array]:
    """Σ⁻¹μ_k and −½ μ_kᵀΣ⁻¹μ_k, for a shared Σ."""
    weights = normal.matrices[0].solve(normal.means)
    return weights, -(weights * normal.means).sum(axis=1) / 2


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
        quadratic = columns.pad(columns.pad((curvature + curvature.T) / 2).T)
        turn = curvature @ middle
    return Boundary(
        quadratic,
        columns.pad(slope - 2 * turn),
        float(height + (turn - slope) @ middle),
        middle + _crossings(quadratic.item(), slope.item(), height) if d == 1 else None,
    )


def _crossings(a: float, b: float, c: float) -> Array:
    """Where a t² + b t + c changes sign, by the form of the roots that is exact for a small a."""
    if not (np.isfinite(c) and b**2 > 4 * a * c):
        return np.empty(0)
    q = -(b + np.copysign(np.sqrt(b**2 - 4 * a * c), b)) / 2
    return np.sort([c / q, q / a] if a else [c / q])
