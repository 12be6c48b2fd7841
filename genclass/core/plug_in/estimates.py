"""The plug-in form: normal densities at the sample means and covariances."""

from typing import Any, Literal

import numpy as np

from genclass.core.columns import dependent_columns
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError, counted
from genclass.core.matrices import Diagonal, Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array

type Shrinkage = float | Literal["auto"] | None

VARIANCE_FLOOR = 1e-9  # as a share of the feature's variance over all rows


def estimate(moments: Moments, ddof: float, shrinkage: Shrinkage = None) -> Normal:
    """Σ = scatter / (rows − ddof per mean), shrunk toward its diagonal if asked."""
    require_cells(moments)
    floor = variance_floor(moments)
    matrices: list[Matrix] = []
    for g, dof in enumerate(degrees_of_freedom(moments, ddof)):
        code = None if moments.structure.pooled else g
        if code is not None and moments.count[code] == 0:
            matrices.append(Diagonal(moments.total_variance))  # unused: its class prior is zero
            continue
        require_dof(moments, code, dof)
        covariance = moments.structure.tie(moments.scatter[g]) / dof
        variances = Diagonal(np.maximum(covariance.diagonal, floor))
        if not moments.structure.is_full:
            matrices.append(variances)
        elif shrinkage:
            matrices.append(shrunk(covariance, variances, dof.item(), shrinkage))
        else:
            require_full_rank(covariance, moments, code)
            matrices.append(covariance)
    return Normal(moments.filled_mean, tuple(matrices))


def degrees_of_freedom(moments: Moments, ddof: float) -> Array:
    """The divisor of each scatter, (G, 1 or d)."""
    return moments.structure.pool(moments.cells - ddof * (moments.cells > 0), moments.n_features)


def variance_floor(moments: Moments) -> Array:
    floor = VARIANCE_FLOOR * moments.total_variance
    return np.full_like(floor, floor.min()) if moments.structure.is_isotropic else floor


def require_full_rank(covariance: Matrix, moments: Moments, code: int | None) -> None:
    """Raise, with cause and remedies, if class `code`'s or the pooled matrix is singular."""
    d = moments.n_features
    if code is None:
        rows = moments.n_rows
        means: Any = np.count_nonzero(moments.count)
        subject = "The pooled covariance is singular"
        remedies = "Use BayesianLDA, LDA(shrinkage='auto') or DiagonalLDA"
    else:
        rows = moments.count[code]
        means = 1
        subject = "The covariance of class {label} is singular"
        remedies = "Use BayesianQDA, QDA(shrinkage='auto'), RDA or LDA"
    if rows < d + means:
        raise NotEstimableError(
            f"{subject}: it has {rows:g} rows, and {d} features need at least {d + means}, one "
            f"for each feature and each class mean. {remedies}, or fewer features.",
            code,
        )
    # The second test finds a column whose only spread within the class is rounding error.
    flat = covariance.diagonal < 1e-26 * (moments.total_variance + moments.grand_mean**2)
    columns = np.union1d(dependent_columns(covariance), np.flatnonzero(flat))
    if len(columns):
        raise NotEstimableError(
            f"{subject} ({rows:g} rows, {d} features): within {'the' if means == 1 else 'each'} "
            "class, {columns} "
            f"{'is' if len(columns) == 1 else 'are'} constant or determined by other columns. "
            f"Leave out any that restates the label. {remedies} if they are real features.",
            code,
            columns,
        )


def shrunk(covariance: Matrix, variances: Matrix, dof: float, shrinkage: Shrinkage) -> Matrix:
    """Moved toward the diagonal matrix `variances`."""
    weight = oas_weight(covariance, variances, dof) if shrinkage == "auto" else shrinkage or 0
    return (1 - weight) * covariance + weight * variances


def oas_weight(covariance: Matrix, variances: Matrix, dof: float) -> float:
    """The oracle-approximating weight on the diagonal: Σ (1 + r²) / ((dof + 1) Σ r²) over i ≠ j."""
    diagonal = covariance.diagonal / variances.diagonal
    signal = (covariance.relative_to(variances) ** 2).sum() - (diagonal**2).sum()
    noise = (signal + diagonal.sum() ** 2 - (diagonal**2).sum()) / (dof + 1)
    return noise / signal if signal > noise > 0 else 1.0


def require_cells(moments: Moments) -> None:
    unseen = (moments.cells == 0) & (moments.count[:, None] > 0)
    if unseen.any():
        code = int(unseen.any(axis=1).argmax())
        raise NotEstimableError(
            "Class {label} has no observed value of {columns}. Use the Bayesian form, or leave "
            "those columns out.",
            code,
            np.flatnonzero(unseen[code]),
        )


def require_dof(moments: Moments, code: int | None, dof: Array) -> None:
    if dof.min() > 0:
        return
    rows = moments.n_rows if code is None else moments.count[code]
    subject = "The data have" if code is None else "Class {label} has"
    where = " of {columns}" if len(dof) > 1 else ""
    raise NotEstimableError(
        f"{subject} {counted(rows, 'row')} for {moments.n_features} features: too "
        f"few to estimate a variance{where}. Use the Bayesian form (such as BayesianQDA), a model "
        "that pools the classes (such as LDA), or more rows.",
        code,
        np.flatnonzero(dof <= 0) if where else (),
    )


def borrowed(values: Array, pooling: float) -> Array:
    """(1 − λ) · each class's own + λ · the sum over the classes, which are the first axis."""
    return (1 - pooling) * values + pooling * values.sum(axis=0)


def borrowed_scatter(moments: Moments, code: int, pooling: float) -> Matrix:
    """`borrowed`, for one class's scatter."""
    if 0 < pooling < 1:
        return (1 - pooling) * moments.scatter[code] + pooling * moments.within
    return moments.within if pooling else moments.scatter[code]
