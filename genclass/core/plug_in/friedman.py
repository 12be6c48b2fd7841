"""Friedman's regularised covariances (1989).

With scatters S_k and S = Σ S_k, their divisors n_k and n, and the pooled variances D,

    C_k = ((1 − λ) S_k + λ S) / ((1 − λ) n_k + λ n)
    Σ_k = (1 − γ) C_k + γ t_k D,   t_k = the mean of diag(C_k) / D.

λ is `pooling` and γ is `shrinkage`.
"""

import numpy as np

from genclass.core.columns import DEPENDENT
from genclass.core.elliptical import Normal, normal_log_density
from genclass.core.matrices import Diagonal, Matrix, squared_norm
from genclass.core.moments import Moments
from genclass.core.plug_in.em import expected_moments, require_estimable, ridge_rows, with_ridge
from genclass.core.plug_in.estimates import (
    VARIANCE_FLOOR,
    degrees_of_freedom,
    require_cells,
    require_dof,
    require_full_rank,
    variance_floor,
)
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure


def fit_regularised(
    rows: Rows, structure: Structure, ddof: float, pooling: float, shrinkage: float
) -> Normal:
    """The regularised normal densities; by EM if cells are missing."""
    moments = Moments.of(rows, structure, tails=False)
    if not moments.is_finite:
        require_estimable(rows, pooling > 0, ddof, full_rank=not shrinkage)
        ridges = ridge_rows(rows, Structure(pooling > 0, "full")) * (not shrinkage)

        def covariances(moments: Moments) -> list[Matrix]:
            matrices = regularised(moments, ddof, pooling, shrinkage).matrices
            weights = ridges / borrowed(degrees_of_freedom(moments, ddof)[:, 0], pooling)
            floor = variance_floor(moments)
            return [with_ridge(m, w, floor) for m, w in zip(matrices, weights, strict=True)]

        moments = expected_moments(rows, structure, covariances)
    return regularised(moments, ddof, pooling, shrinkage)


def regularised(moments: Moments, ddof: float, pooling: float, shrinkage: float) -> Normal:
    """Normal densities at the class means and Σ_k."""
    require_cells(moments)
    dof, floor = degrees_of_freedom(moments, ddof)[:, 0], variance_floor(moments)
    require_dof(moments, None, dof.sum(keepdims=True))
    unit = np.maximum(moments.within.diagonal / dof.sum(), floor)
    matrices = []
    for g, (scatter, count) in enumerate(zip(moments.scatter, borrowed(dof, pooling), strict=True)):
        code = None if pooling else g
        require_dof(moments, code, count[None])
        if 0 < pooling < 1:
            scatter = (1 - pooling) * scatter + pooling * moments.within
        covariance = (moments.within if pooling == 1 else scatter) / count
        if shrinkage:
            target = Diagonal(unit * (np.maximum(covariance.diagonal, floor) / unit).mean())
            covariance = (1 - shrinkage) * covariance + shrinkage * target
        else:
            require_full_rank(covariance, moments, code)
        matrices.append(covariance)
    return Normal(moments.mean, tuple(matrices))


def left_out_log_density(rows: Rows, ddof: float, poolings: Array, shrinkages: Array) -> Array:
    """log f_k(x_i) from `regularised` without row i, at that row's λ and γ: (n, K).

    The rows are complete and unweighted, and at least three in each class. A singular matrix gives
    NaN or raises LinAlgError.
    """
    moments = Moments.of(rows, Structure(pooled=False, shape="full"))
    (n, d), K = rows.X.shape, rows.n_classes
    own = np.array([matrix.dense() for matrix in moments.scatter])
    dof, j, result = moments.count - ddof, np.arange(d), np.empty((n, K))
    for run in blocks(n, K * d * d):
        X, codes = rows.X[run], rows.codes[run]
        pooling, shrinkage = poolings[run, None], shrinkages[run, None, None]
        is_own = codes[:, None] == np.arange(K)
        stretch = (moments.count / (moments.count - 1))[codes, None]
        gaps = (X[:, None] - moments.mean) * np.where(is_own, stretch, 1)[..., None]
        v = gaps[is_own] / np.sqrt(stretch)
        part = np.where(is_own, 1, pooling)
        count = (1 - pooling) * dof + pooling * dof.sum() - part
        covariance = (1 - pooling)[..., None, None] * own + pooling[..., None, None] * own.sum(0)
        covariance -= part[..., None, None] * (v[:, :, None] * v[:, None])[:, None]
        covariance /= count[..., None, None]

        total = (n * moments.total_variance - n / (n - 1) * (X - moments.grand_mean) ** 2) / (n - 1)
        varies = (total > DEPENDENT * moments.total_variance)[:, None]  # else it would be ignored
        floor = np.where(varies, VARIANCE_FLOOR * total[:, None], 1)
        unit = np.maximum((moments.within.diagonal - v**2)[:, None] / (dof.sum() - 1), floor)
        variances = covariance[..., j, j]
        size = (np.maximum(variances, floor) / unit).mean(axis=2, where=varies, keepdims=True)
        covariance *= (1 - shrinkage)[..., None]
        covariance[..., j, j] += np.where(varies, shrinkage * size * unit, moments.total_variance)
        roots = np.linalg.cholesky(covariance)
        pivots = roots[..., j, j] ** 2
        pivots[pivots < DEPENDENT * covariance[..., j, j]] = np.nan
        whitened = gaps * varies
        for i in j:  # forward substitution, in all the matrices at once
            whitened[..., i] -= np.vecdot(roots[..., i, :i], whitened[..., :i])
            whitened[..., i] /= roots[..., i, i]
        log_det = np.log(pivots).sum(axis=2, where=varies)
        result[run] = normal_log_density(squared_norm(whitened), log_det, varies.sum(axis=2))
    return result


def borrowed(values: Array, pooling: float) -> Array:
    """(1 − λ) · each class's own + λ · the sum over the classes, which are the first axis."""
    return (1 - pooling) * values + pooling * values.sum(axis=0)
