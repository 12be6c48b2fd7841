"""log f_k(x_i) with row i left out, (n, K), for the normal models. NaN asks for a refit."""

from operator import truediv

import numpy as np

from genclass.core.arithmetic import nan_unless_above
from genclass.core.bayes import conjugate
from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.default_prior.choice import Choice
from genclass.core.elliptical import normal_log_density, student_log_density
from genclass.core.latent.components import Components
from genclass.core.matrices import Diagonal
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import (
    VARIANCE_FLOOR,
    Shrinkage,
    borrowed,
    borrowed_scatter,
    degrees_of_freedom,
    oas_weight,
    variance_floor,
)
from genclass.core.rows import Array, Rows, is_complete, one_hot
from genclass.families.normal.sums import Remainder, Sums, over_observed
from genclass.held_out.cross_fit import left_out_after_choice
from genclass.held_out.downdate import downdate, total_variance_without

_LEAST_LEFT_IF_SHRUNK = 1e-11  # the target keeps the rest of the matrix from losing digits


def left_out_plug_in(rows: Rows, moments: Moments, ddof: float) -> Array:
    """For the plug-in estimates without shrinkage."""
    structure = moments.structure
    d = moments.n_features

    def log_density(left: Remainder, X: Array) -> Array:
        if structure.is_full:
            return normal_log_density(
                left.distance * left.rows, left.size - d * np.log(left.rows), d
            )
        floor = VARIANCE_FLOOR * total_variance_without(X, moments)
        if structure.is_isotropic:
            floor = floor.min(axis=1, keepdims=True)
        variance = np.maximum(left.size / left.rows, floor)
        return over_observed(normal_log_density(left.distance / variance, np.log(variance), 1), X)

    components = Components.one_each(structure, rows.n_classes)
    scatter = [*map(structure.tie, moments.scatter)]
    dof = degrees_of_freedom(moments, ddof)
    return Sums(components, moments.mean, moments.cells, scatter, dof).left_out(rows, log_density)


def left_out_shrunk(rows: Rows, moments: Moments, ddof: float, shrinkage: Shrinkage) -> Array:
    """For `estimate` with shrinkage, on complete rows."""
    floor = variance_floor(moments)

    def choose(train: Rows) -> Array:
        if shrinkage != "auto":
            return np.full(len(moments.scatter), shrinkage)
        others = Moments.of(train, moments.structure, tails=False)
        dofs = degrees_of_freedom(others, ddof)[:, 0].clip(1e-9)
        covariances = [*map(truediv, others.scatter, dofs)]
        targets = [Diagonal(np.maximum(matrix.diagonal, floor)) for matrix in covariances]
        return np.array([*map(oas_weight, covariances, targets, dofs)])

    def left_out(weights: Array, test: Rows) -> Array:
        return left_out_toward_diagonal(test, moments, ddof, moments.structure.pooled, weights)

    return left_out_after_choice(rows, choose, left_out)


def left_out_toward_diagonal(
    rows: Rows,
    moments: Moments,
    ddof: float,
    pooling: float,
    shrinkages: Array,
    in_pooled_units: bool = False,
) -> Array:
    """For matrices that each hold the share `pooling` of the other classes' scatter, and are shrunk
    toward a diagonal: their own, or a multiple of the pooled one.

    The row leaves that target too, or wide data would look separable.
    """
    d = moments.n_features
    dofs = degrees_of_freedom(moments, ddof)[:, 0]
    count = moments.count[rows.codes, None]
    gap = rows.X - moments.mean[rows.codes]
    stretch = count / nan_unless_above(count - 1)
    squares = stretch * gap**2
    floor = VARIANCE_FLOOR * total_variance_without(rows.X, moments)
    unit = np.maximum(moments.within.diagonal - squares, (dofs.sum() - 1) * floor)
    result = np.empty((len(rows), rows.n_classes))
    is_own = one_hot(rows.codes, rows.n_classes)
    for k, gamma in enumerate(shrinkages[: 1 if pooling == 1 else None]):
        served = slice(k, None if pooling == 1 else k + 1)
        scatter = borrowed_scatter(moments, k, pooling)
        share = np.where(is_own[:, [k]], 1, pooling)
        dof = nan_unless_above(borrowed(dofs, pooling)[k] - share)
        target = np.maximum(scatter.diagonal - share * squares, dof * floor)
        if in_pooled_units:
            target = (target / unit).mean(axis=1, keepdims=True) * unit
        # From the rows' mean target, what each still has to lose is small.
        typical = np.ma.masked_invalid(target).mean(axis=0).filled(1)
        matrix = (1 - gamma) * scatter + Diagonal(gamma * typical)
        removed = np.sqrt((1 - gamma) * share * stretch) * gap, gamma * (typical - target)
        try:
            distance, log_det = downdate(
                matrix, rows.X, moments.mean[served], *removed, _LEAST_LEFT_IF_SHRUNK
            )
        except np.linalg.LinAlgError:
            return result * np.nan
        distance *= dof * np.where(is_own[:, served], stretch**2, 1)
        result[:, served] = normal_log_density(distance, log_det - d * np.log(dof), d)
    return result


def left_out_conjugate(
    rows: Rows, moments: Moments, stated: ConjugatePrior | ReferencePrior | NormalInverseWishart
) -> Array:
    """For the posterior predictive, under a prior whose unstated parts come from the data."""
    K, d = moments.mean.shape
    if isinstance(stated, ReferencePrior):
        stated = stated.distribution(moments)
    elif isinstance(stated, ConjugatePrior) and stated.is_whole:
        stated = stated.distribution(moments.structure, K, d)
    if isinstance(stated, NormalInverseWishart):
        result = left_out_predictive(rows, stated.update(moments))
        result[~is_complete(total_variance_without(rows.X, moments))] = np.nan
        return result

    def choose(train: Rows) -> tuple[Array, Choice]:
        others = Moments.of(train, moments.structure, moments.tails is not None)
        columns = Columns.varying(others)  # a fit would ignore the rest
        return columns.kept, Choice.of(stated.checked(K, columns), others.select(columns.kept))

    def left_out(chosen: tuple[Array, Choice], test: Rows) -> Array:
        kept, choice = chosen
        whole = moments.select(kept)
        posterior = choice.prior(whole).updated(whole)
        return left_out_predictive(test.on(kept), posterior, choice.borrowing)

    return left_out_after_choice(rows, choose, left_out)


def left_out_predictive(
    rows: Rows, posterior: NormalInverseWishart, borrowing: Borrowing | None = None
) -> Array:
    """For these of the rows that gave a posterior, under a prior that has not seen them unless it
    is by `borrowing`.
    """
    structure = posterior.structure

    def log_density(left: Remainder, X: Array) -> Array:
        if structure.is_full:
            return conjugate.log_predictive(*left, X.shape[1])
        dof = left.rows + 2
        scale = left.size * ((1 + 1 / left.kappa) / dof)
        distance = left.distance / scale
        log_det = np.log(scale)
        if structure.shape == "diagonal":
            return over_observed(student_log_density(distance, log_det, dof, 1), X)
        distance, log_det, cells = (over_observed(terms, X) for terms in (distance, log_det, 1))
        return student_log_density(distance, log_det, dof, cells)

    components = Components.one_each(structure, rows.n_classes)
    return sums_of(posterior, components, borrowing).left_out(rows, log_density)


def sums_of(
    posterior: NormalInverseWishart, components: Components, borrowing: Borrowing | None
) -> Sums:
    parts = posterior.mean, posterior.mean_strength, posterior.scale, posterior.strength
    return Sums(components, *parts, borrowing)
