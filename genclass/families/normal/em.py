"""Plug-in estimates from rows with missing cells, which must be missing at random, or no labels.

The result is the moments that the complete rows are expected to have, so that whatever is
estimated from moments can be estimated from these.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from genclass.core.columns import dependent_columns
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.em import settle
from genclass.core.latent.membership import Unlabelled
from genclass.core.latent.start import as_extra_class
from genclass.core.matrices import Diagonal, Matrix
from genclass.core.moments import Moments, observed_moments, typical_variances
from genclass.core.plug_in.estimates import (
    Shrinkage,
    degrees_of_freedom,
    estimate,
    require_cells,
    require_full_rank,
    variance_floor,
)
from genclass.core.rows import Array, Rows, has_gaps
from genclass.core.structure import Structure

type Covariances = Callable[[Moments], Sequence[Matrix]]  # the M step


def expected_moments(
    rows: Rows,
    structure: Structure,
    covariances: Covariances | None = None,
    unlabelled: Unlabelled | None = None,
    rough: bool = False,
) -> Moments:
    """The moments expected under the normal model that `covariances` estimates from them.

    Every column must vary. The default always exists: it adds one row's worth of each variance,
    or as many as the rows fall short of the features.
    """
    if unlabelled is None and not has_gaps(rows.X):
        return Moments.of(rows, structure)
    K = rows.n_classes
    observed = observed_moments(as_extra_class(rows, unlabelled), pooled=True)
    variances = Diagonal(typical_variances(observed))

    def regularised(moments: Moments) -> list[Matrix]:
        count = degrees_of_freedom(moments, 0)
        parts = zip(moments.scatter, count, np.maximum(moments.n_features - count, 1), strict=True)
        return [(scatter + extra * variances) / (n + extra) for scatter, n, extra in parts]

    means = observed.filled_mean[:K]
    origin = means if unlabelled is None else np.tile(observed.grand_mean, (K, 1))
    latent = LatentRows(
        replace(rows, X=rows.X - origin[rows.codes]),
        Components.one_each(structure, K),
        unlabelled and replace(unlabelled, X=unlabelled.X - observed.grand_mean),
    )

    def uncentred(moments: Moments) -> Moments:
        return replace(moments, mean=moments.mean + origin)

    def maximise(completion: Completion) -> Parameters:
        matrices = (covariances or regularised)(uncentred(completion.moments))
        return latent.parameters(completion.moments.mean, matrices, completion.count)

    matrices = [variances] * structure.n_matrices(K)
    start = latent.parameters(means - origin, matrices, rows.class_count)
    return uncentred(latent.expect(settle(latent, maximise, start, rough)).moments)


def plug_in_moments(
    rows: Rows,
    structure: Structure,
    ddof: float,
    shrinkage: Shrinkage,
    unlabelled: Unlabelled | None,
    rough: bool,
) -> Moments:
    """The expected moments for `estimate`. With ddof=0 and no shrinkage it is maximum likelihood,
    wherever the likelihood has a maximum.
    """
    if unlabelled is None:
        require_estimable(rows, structure.pooled, ddof, full_rank=not shrinkage)
    else:  # those may make up for too few rows, but not for a column that a class lacks
        require_cells(observed_moments(rows, structure.pooled))
    is_incomplete = structure.is_full and has_gaps(as_extra_class(rows, unlabelled).X)
    ridges = ridge_rows(rows, structure) if is_incomplete and not shrinkage else None

    def covariances(moments: Moments) -> Sequence[Matrix]:
        if ridges is None:
            return estimate(moments, ddof, shrinkage).matrices
        dofs = np.maximum(degrees_of_freedom(moments, ddof), 1e-3)
        floor = variance_floor(moments)
        parts = zip(moments.scatter, dofs, ridges, strict=True)
        return [with_ridge(scatter / dof, ridge / dof, floor) for scatter, dof, ridge in parts]

    return expected_moments(rows, structure, covariances, unlabelled, rough)


def ridge_rows(rows: Rows, structure: Structure) -> Array:
    """For each matrix, 0 if its complete rows span the space, else 1.

    If they lie in a hyperplane, a covariance that flattens onto it has unbounded likelihood. The
    missing cells are then filled under a matrix with one more row's worth of its own diagonal.
    """
    complete = Moments.of(rows.complete, structure, tails=False)
    pairs = zip(complete.scatter, degrees_of_freedom(complete, 1), strict=True)
    d = complete.n_features
    return np.array([dof.item() < d or len(dependent_columns(s)) > 0 for s, dof in pairs], float)


def with_ridge(covariance: Matrix, weight: Array, floor: Array) -> Matrix:
    """The covariance with its correlations divided by 1 + weight."""
    return (covariance + Diagonal(np.maximum(covariance.diagonal, floor) * weight)) / (1 + weight)


def require_estimable(rows: Rows, pooled: bool, ddof: float, full_rank: bool) -> None:
    """Refuse, before any iteration, a class with too few values or a column without spread."""
    observed = observed_moments(rows, pooled)
    estimate(observed, ddof)
    if full_rank:
        pairs = zip(observed.scatter, degrees_of_freedom(observed, 0), strict=True)
        for g, (scatter, count) in enumerate(pairs):
            require_full_rank(scatter / count, observed, None if pooled else g)
