"""log f_k(x_i) with row i left out, (n, K), for the normal models. NaN asks for a refit.

A row's update can be undone, but not its part in what a model chooses from the data. That is chosen
anew for each fold, without the fold's rows, and each of them then leaves a fit to all rows.
"""

from collections.abc import Iterator

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart, log_predictive
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.default_prior.choice import Choice
from genclass.core.default_prior.shared import class_size
from genclass.core.elliptical import normal_log_density, student_log_density
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import VARIANCE_FLOOR, degrees_of_freedom
from genclass.core.rows import Array, Rows
from genclass.held_out.downdate import (
    Block,
    Sums,
    positive,
    total_variance_without,
)
from genclass.held_out.folds import FOLDS, moments_without_folds

# Where the classes barely differ, so do the rows' scores, and a few rows move the prior enough to
# show in their sum. In a small table each row is then a fold.
_NEAR_NOISE = 5  # standard errors
_SMALL_TABLE = 200  # rows


def left_out_plug_in(rows: Rows, moments: Moments, ddof: float) -> Array:
    """For the plug-in estimates without shrinkage."""
    structure, d = moments.structure, moments.n_features

    def log_densities(block: Block) -> Iterator[Array]:
        if structure.is_full:
            for left in block.without():
                dof = positive(left.count)
                yield normal_log_density(left.distance * dof, left.size - d * np.log(dof), d)
            return
        floor = VARIANCE_FLOOR * total_variance_without(block.X, moments)
        if structure.shape == "isotropic":
            floor = floor.min(axis=1, keepdims=True)
        for left in block.without():
            variance = np.maximum(left.size / positive(left.count), floor)
            yield block.sum(normal_log_density(left.distance / variance, np.log(variance), 1))

    scatter = [structure.tie(matrix) for matrix in moments.scatter]
    sums = Sums(structure, moments.mean, moments.cells, scatter, degrees_of_freedom(moments, ddof))
    return sums.left_out(rows, log_densities)


def left_out_conjugate(
    rows: Rows, moments: Moments, stated: ConjugatePrior | ReferencePrior | NormalInverseWishart
) -> Array:
    """For the posterior predictive, under a prior whose unstated parts come from the data."""
    structure, (K, d) = moments.structure, moments.mean.shape
    if isinstance(stated, ReferencePrior):
        stated = stated.distribution(moments)
    elif isinstance(stated, ConjugatePrior) and stated.is_whole:
        stated = stated.distribution(structure, K, d)
    if isinstance(stated, NormalInverseWishart):
        result = left_out_predictive(rows, stated.update(moments))
        result[np.isnan(total_variance_without(rows.X, moments)).any(axis=1)] = np.nan
        return result
    result = np.full((len(rows), K), np.nan)
    count = len(rows) if len(rows) <= _SMALL_TABLE and _is_near_noise(stated, moments) else FOLDS
    for fold, others in moments_without_folds(rows, structure, moments.tails is not None, count):
        if not others.total_variance.any():
            continue
        columns = Columns.varying(others)  # a fit would ignore the rest
        whole = moments.select(columns.kept)
        choice = Choice.of(stated.checked(K, columns), others.select(columns.kept))
        posterior = choice.prior(whole).distribution(structure, *whole.mean.shape).update(whole)
        held = rows[fold].on(columns.kept)
        result[fold] = left_out_predictive(held, posterior, choice.borrowing)
    return result


def left_out_predictive(
    rows: Rows, posterior: NormalInverseWishart, borrowing: Borrowing | None = None
) -> Array:
    """For these of the rows that gave a posterior, under a prior that has not seen them unless it
    is by `borrowing`.
    """
    structure, d = posterior.structure, posterior.n_features

    def log_densities(block: Block) -> Iterator[Array]:
        for left in block.without():
            if structure.is_full:
                yield log_predictive(left.distance, left.size, left.kappa, positive(left.count), d)
                continue
            dof = positive(left.count) + 2
            scale = left.size * ((1 + 1 / left.kappa) / dof)
            distance, log_det = left.distance / scale, np.log(scale)
            if structure.shape == "diagonal":
                yield block.sum(student_log_density(distance, log_det, dof, 1))
            else:
                distance, log_det = block.sum(distance), block.sum(log_det)
                yield student_log_density(distance, log_det, dof, block.sum(1))

    means, kappa = posterior.mean, posterior.mean_strength
    sums = Sums(structure, means, kappa, posterior.scale, posterior.strength, borrowing)
    return sums.left_out(rows, log_densities)


def _is_near_noise(stated: ConjugatePrior, moments: Moments) -> bool:
    """Whether the class means lie scarcely further apart than chance would put them."""
    if stated.mean_strength is not None:
        return False
    K, d = moments.mean.shape
    kappa = np.min(
        Choice.of(stated, moments).chosen.strength("mean_strength", moments.structure, K)
    )
    return bool(class_size(moments) / kappa * np.sqrt((K - 1) * d / 2) < _NEAR_NOISE)
