"""The log likelihood of the features: on their moments wherever those suffice, else on rows."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.log_prior import DOF_PRIOR, LEAST_DOF
from genclass.core.matrices import Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.mcmc.coordinates import Classes
from genclass.mcmc.holes import integrate_holes
from genclass.mcmc.loops import Tensor
from genclass.mcmc.terms import Term


def normal(moments: Moments) -> Term:
    """Complete rows, through their moments: the cost does not grow with their number."""
    cells = np.broadcast_to(moments.cells, moments.mean.shape)
    scatter = stacked(moments.scatter, moments.structure)
    return Term(on_moments, {"cells": cells, "mean": moments.mean, "scatter": scatter})


def normal_with_holes(rows: Rows, structure: Structure) -> list[Term]:
    incomplete = np.isnan(rows.X).any(axis=1)
    empty = Moments.empty(structure, rows.n_classes, rows.X.shape[1])
    moments = empty if incomplete.all() else Moments.of(rows[~incomplete], structure)
    return [normal(moments), Term(_normal_rows, _by_class(rows[incomplete]))]


def student(rows: Rows, dof: float | None) -> Term:
    sizes, inverse = np.unique((~np.isnan(rows.X)).sum(axis=1), return_inverse=True)
    data = _by_class(rows) | {"sizes": sizes, "rows_by_size": np.bincount(inverse, rows.repeats)}
    return Term(_student_rows, data if dof is None else data | {"dof": dof})


def on_moments(classes: Classes, cells: Tensor, mean: Tensor, scatter: Tensor) -> Tensor:
    """−½ Σ_k [n_k log |Σ_k| + tr(Σ_k⁻¹ S_k) + n_k (x̄_k − μ_k)ᵀ Σ_k⁻¹ (x̄_k − μ_k)]."""
    covariances = classes.covariances
    per_row = covariances.log_variances + classes.squared_gaps(mean)
    return -((cells * per_row).sum() + covariances.trace(scatter)) / 2


def dof_prior() -> Tensor:
    return pm.Deterministic("dof", LEAST_DOF + pm.Gamma("excess_dof", *DOF_PRIOR))


def stacked(matrices: tuple[Matrix, ...], structure: Structure) -> Array:
    return np.array([m.dense() if structure.is_full else m.diagonal for m in matrices])


def _normal_rows(classes: Classes, X: Tensor, weights: Tensor, missing: Tensor) -> Tensor:
    distances, log_det = _distances(classes, X, weights, missing)
    return -((weights * distances).sum() + log_det) / 2


def _student_rows(
    classes: Classes,
    X: Tensor,
    weights: Tensor,
    sizes: Tensor,
    rows_by_size: Tensor,
    missing: Tensor = None,
    dof: Tensor = None,
) -> Tensor:
    dof = dof_prior() if dof is None else dof
    distances, log_det = _distances(classes, X, weights, missing)
    size = X.shape[2] if missing is None else X.shape[2] - missing.sum(axis=2)
    normaliser = pt.gammaln((dof + sizes) / 2) - pt.gammaln(dof / 2) - sizes / 2 * pt.log(dof)
    decay = (weights * (dof + size) * pt.log1p(distances / dof)).sum()
    return (rows_by_size * normaliser).sum() - (decay + log_det) / 2


def _distances(
    classes: Classes, X: Tensor, weights: Tensor, missing: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's Mahalanobis distance on the cells that it has, and the sum of their log |Σ|."""
    root = classes.covariances.root  # type: ignore[union-attr]
    log_det = (weights.sum(axis=1)[:, None] * classes.covariances.log_variances).sum()
    if missing is None:
        whitened = (X - classes.anchor[:, None]) @ root - classes.shift[:, None]
        return pt.square(whitened).sum(axis=2), log_det
    residuals, log_det_of_holes = integrate_holes(
        X - classes.means[:, None], missing, weights, root @ root.mT
    )
    return pt.square(residuals @ root).sum(axis=2), log_det + log_det_of_holes


def _by_class(rows: Rows) -> dict[str, Array]:
    """The rows as (K, n, d), the smaller classes padded with rows of weight zero."""
    missing = np.isnan(rows.X)
    order = np.argsort(rows.codes, kind="stable")
    codes = rows.codes[order]
    places = np.arange(len(rows)) - np.searchsorted(codes, codes)

    def padded(values: Array) -> Array:
        result = np.zeros((rows.n_classes, places.max() + 1, *values.shape[1:]))
        result[codes, places] = values[order]
        return result

    data = {"X": padded(np.where(missing, 0, rows.X)), "weights": padded(rows.repeats)}
    return data | {"missing": padded(missing)} if missing.any() else data
