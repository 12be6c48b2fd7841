"""Friedman's regularised covariances (1989).

With scatters S_k and S = Σ S_k, their divisors n_k and n, and the pooled variances D,

    C_k = ((1 − λ) S_k + λ S) / ((1 − λ) n_k + λ n)
    Σ_k = (1 − γ) C_k + γ t_k D,   t_k = the mean of diag(C_k) / D.

λ is `pooling` and γ is `shrinkage`.
"""

import numpy as np

from genclass.core.elliptical import Normal
from genclass.core.matrices import Diagonal, Matrix
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import (
    borrowed,
    borrowed_scatter,
    degrees_of_freedom,
    require_cells,
    require_dof,
    require_full_rank,
    variance_floor,
)
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from genclass.families.normal.em import expected_moments, require_estimable, ridge_rows, with_ridge


def fit_regularised(
    rows: Rows, structure: Structure, ddof: float, pooling: float, shrinkage: float, rough: bool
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

        moments = expected_moments(rows, structure, covariances, rough=rough)
    return regularised(moments, ddof, pooling, shrinkage)


def regularised(moments: Moments, ddof: float, pooling: float, shrinkage: float) -> Normal:
    """Normal densities at the class means and Σ_k."""
    require_cells(moments)
    dof = degrees_of_freedom(moments, ddof)[:, 0]
    floor = variance_floor(moments)
    require_dof(moments, None, dof.sum(keepdims=True))
    unit = np.maximum(moments.within.diagonal / dof.sum(), floor)
    matrices = []
    for g, count in enumerate(borrowed(dof, pooling)):
        code = None if pooling else g
        require_dof(moments, code, count[None])
        covariance = borrowed_scatter(moments, g, pooling) / count
        if shrinkage:
            target = Diagonal(unit * (np.maximum(covariance.diagonal, floor) / unit).mean())
            covariance = (1 - shrinkage) * covariance + shrinkage * target
        else:
            require_full_rank(covariance, moments, code)
        matrices.append(covariance)
    return Normal(moments.mean, tuple(matrices))
