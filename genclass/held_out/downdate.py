"""Take a row out of a scatter matrix without factorising the matrix again."""

import numpy as np

from genclass.core.arithmetic import nan_unless_above
from genclass.core.elliptical import Normal
from genclass.core.latent.ellipsoids import Ellipsoids
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.matrices import Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array

LEAST_LEFT = 1e-4  # a downdate that leaves a smaller share of a scatter loses too many digits


def downdate(
    matrix: Matrix,
    X: Array,
    means: Array,
    removed: Array,
    removed_diagonal: Array | None = None,
    least_left: float = LEAST_LEFT,
) -> tuple[Array, Array]:
    """Squared distances (n, C) from the means, and log determinants (n, 1), on each row's observed
    cells, under that row's own matrix M − uuᵀ − diag(b). u is `removed` and b `removed_diagonal`.

    With p = M⁻¹u, Sherman and Morrison's formula adds (pᵀv)² / (1 − pᵀu) to the distance of v. The
    same formula takes out each b_j, which omits only how two of them act on each other. The result
    is NaN if under `least_left` of the matrix remains in some direction.
    """
    missing = np.isnan(X)
    centre = means.mean(axis=0)
    if missing.any():
        distance, log_det = (part[0].T for part in Ellipsoids.of(means, matrix).distances(X))
        # M⁻¹ of a vector completed by its conditional means is M_oo⁻¹ of its observed part.
        removed = MissingCells(missing).means(removed, [matrix])
    else:
        distance = Normal(means, (matrix,)).distances(X)
        log_det = matrix.log_det
    x, means, p = np.where(missing, 0, X - centre), means - centre, matrix.solve(removed)
    left = nan_unless_above(1 - _dot(p, removed), least_left)
    cross = _dot(p, x) - p @ means.T
    lever = cross / left
    distance = distance + lever * cross
    log_det = log_det + np.log(left)
    if removed_diagonal is None:
        return distance, log_det
    # Without u, the inverse matrix takes the gap from mean k to r − q_k + lever_k · p.
    r = matrix.solve(x)
    q = matrix.solve(means)
    left = nan_unless_above(
        1 - removed_diagonal * (matrix.inverse_diagonal + p**2 / left), least_left
    )
    gain = removed_diagonal / left
    distance += _dot(gain * r, r) - 2 * (gain * r) @ q.T + gain @ q.T**2
    distance += lever * (2 * (_dot(gain * p, r) - (gain * p) @ q.T) + lever * _dot(gain * p, p))
    return distance, log_det + np.log(left).sum(axis=1, keepdims=True)


def total_variance_without(X: Array, moments: Moments) -> Array:
    """Each feature's variance over all other rows; NaN if it may be constant there."""
    cells = moments.cells.sum(axis=0)
    total = moments.total_variance
    left = (cells * total - cells / (cells - 1) * (X - moments.grand_mean) ** 2) / (cells - 1)
    return np.where(np.isnan(X), total, nan_unless_above(left, LEAST_LEFT * total))


def _dot(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)[:, None]
