"""The oddness that training rows would have had, had they been left out of a normal or t fit.

A row at the gap u from its class mean has moved that mean by h · u, and added

    a · uuᵀ + b · diag(u²)

to its class's matrix. That form holds for sample covariances, shrunk ones and posterior means
alike, so one downdate serves them all, with no refit. The weights h, a and b are read off the fit,
by regressing a few of its columns on the rows' own means and scatters.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from genclass.core.elliptical import Elliptical, IndependentStudent, Normal
from genclass.core.matrices import Diagonal
from genclass.core.moments import ratio
from genclass.core.rows import Array, Rows
from genclass.core.typicality.calibration import evenly_spaced
from genclass.core.typicality.oddness import (
    Hotelling,
    chi_squared_score,
    distance_score,
    squared_normal_score,
)
from genclass.core.typicality.residuals import Residuals

_COLUMNS = 32
_LEAST_LEFT = 1e-6  # of a scatter, in a direction that one row alone spans


@dataclass(frozen=True, eq=False)
class Leverage:
    """The weights (K,) of one row in each class's fit."""

    densities: Elliptical | IndependentStudent
    mean: Array  # h
    outer: Array  # a
    diagonal: Array  # b
    dof: float | None = None  # of a t likelihood, under which a far row has less weight
    misfit: float = 0.0  # the share of the correlations that the regression left unexplained

    @classmethod
    def of(
        cls,
        densities: Elliptical | IndependentStudent,
        rows: Rows,
        sample: Rows,
        in_use: Array,
        dof: float | None = None,
    ) -> "Leverage":
        """From the training `rows`, and a `sample` of them on the columns `in_use`."""
        ellipses = _ellipses(densities)
        (K, d), counted = ellipses.means.shape, rows.class_count
        count = counted.clip(min=1)
        is_full = not isinstance(ellipses.matrices[0], Diagonal)
        # Subclasses hold the very same matrix.
        owners = np.unique([id(ellipses.matrix(k)) for k in range(K)], return_inverse=True)[1]
        size = np.bincount(owners, count)[owners]
        # First without shrinkage. The matrices may be covariances or scatters: `unit` tells which.
        variances = ellipses.diagonals
        squares = (sample.X - ellipses.means[sample.codes]) ** 2
        squares /= variances if ellipses.pooled else variances[sample.codes]
        unit = np.nansum(squares) / np.count_nonzero(squares >= 0) if dof is None else 1
        plain = 1 / (size * (unit or 1))
        mean, outer, diagonal = 1 / count, plain * is_full, plain * (not is_full)
        if ignores_shrinkage(densities, count):
            return cls(densities, mean, outer, diagonal, dof)

        for_mean, for_matrix = _plenty(d, is_full)
        columns = np.unique(np.linspace(0, d - 1, _COLUMNS).astype(int))
        picked = evenly_spaced(rows, counted, max(for_mean, for_matrix))
        means, scatters = _moments(ellipses, rows, picked, in_use, columns, dof)
        centre = count @ means / count.sum()
        retained = np.median(_quotient(ellipses.means[:, columns] - centre, means - centre), axis=1)
        retained = np.where(count < for_mean, retained.clip(0, 1), 1)
        between, misfits = np.einsum("ki,kj->kij", means - centre, means - centre), np.zeros(K)
        totals = scatters.sum(axis=0), between.sum(axis=0)
        for own in owners == np.unique(owners[size < for_matrix])[:, None]:
            scatter = scatters[own].sum(axis=0)
            terms = np.array([scatter, totals[0] - scatter, between[own].sum(axis=0), totals[1]])
            matrix = ellipses.matrix(own.argmax()).select(columns).dense()
            outer[own], diagonal[own], misfits[own] = _slopes(matrix, terms, is_full)
        mean = retained / count + (1 - retained) / count.sum()
        return cls(densities, mean, outer, diagonal, dof, misfits.max())

    def oddness(self, sample: Rows) -> tuple[Array, bool]:
        """That of training rows when left out, and whether it can be trusted. It cannot if the
        rows weigh much, and the regression does not fit, as after EM.
        """
        densities, codes = self.densities, sample.codes
        residuals = Residuals.of(_ellipses(densities), sample.X, codes)
        distances, d = residuals.distances, residuals.n_observed
        share = np.minimum(sample.repeats, 1) * _robust_weights(distances, d, self.dof)
        stretch = 1 / np.maximum(1 - self.mean[codes] * share, 0.5)

        removed = self.diagonal[codes] * share * stretch
        if isinstance(densities, IndependentStudent):
            squares = residuals.surprises + _diagonal_gain(residuals, removed, codes)
            scores = squared_normal_score(squares * stretch[:, None] ** 2, densities.dof[codes])
            return chi_squared_score(scores.sum(axis=1), d), True

        # Sherman and Morrison's formula for the outer product, and for each cell of the diagonal.
        leverage = (self.outer[codes] * share * stretch * distances).clip(max=1 - _LEAST_LEFT)
        if removed.any():
            gain = _diagonal_gain(residuals, removed, codes * (not densities.pooled)).sum(axis=1)
            distances = np.maximum(distances + gain / (1 - leverage), distances / 2)
        distances = distances * stretch**2 / (1 - leverage)
        distances *= 1 - leverage.sum() / max(d.sum(), 1)
        if isinstance(densities, Hotelling):
            densities = replace(densities, dof=np.maximum(densities.dof - 1, 1))
        is_safe = self.misfit < 1e-2 or leverage.mean() < 0.15
        return distance_score(densities, distances, d, codes), bool(is_safe)


def ignores_shrinkage(densities: Elliptical | IndependentStudent, count: Array) -> bool:
    """Whether the rows are so many that `Leverage` needs only a sample of them."""
    matrices = densities.matrices if isinstance(densities, Elliptical) else ()
    is_full = any(not isinstance(matrix, Diagonal) for matrix in matrices)
    for_mean, for_matrix = _plenty(densities.means.shape[1], is_full)
    size = count.sum() if len(matrices) == 1 else count.min()
    if isinstance(densities, Hotelling):  # it has no shrinkage, and only its unit must be sure
        for_matrix = min(for_matrix, 20 * densities.means.shape[1])
    return bool(count.min() >= for_mean and size >= for_matrix)


def _plenty(d: int, is_full: bool) -> tuple[float, float]:
    """The rows of a mean and of a matrix from which on no shrinkage moves a score by 0.15."""
    return 10 * d**0.5, 5 * d**1.5 if is_full else 10 * d**0.5


def _diagonal_gain(residuals: Residuals, weights: Array, groups: Array) -> Array:
    """What each cell adds to the distance once weights · u² is taken off its diagonal entry."""
    removed, members = weights[:, None] * residuals.gaps**2, groups[:, None] == np.unique(groups)
    members, observed = members.astype(float), residuals.precisions > 0
    # The others' scatter would be divided by a row less, which restores one of their parts.
    removed -= ratio(
        members @ (members.T @ removed) - removed, members @ (members.T @ observed) - 1
    )
    return removed * residuals.pulls**2 / np.maximum(1 - removed * residuals.precisions, 0.001)


def _slopes(matrix: Array, terms: Array, is_full: bool) -> tuple[float, float, float]:
    """The first term's weight off the diagonal, how much more it has on it, and the misfit."""
    variances, d = matrix.diagonal(), len(matrix)
    diagonals = np.vstack([terms.diagonal(axis1=1, axis2=2), np.ones(d)]) / variances
    whole, _ = _first_slope(diagonals, np.ones(d))
    if not is_full:
        return 0, whole, 0
    if d <= 3:  # too few correlations to regress
        return whole, 0, 0
    pairs, unit = np.tri(d, k=-1, dtype=bool), np.sqrt(np.outer(variances, variances))
    outer, misfit = _first_slope((terms / unit)[:, pairs], (matrix / unit)[pairs])
    return outer, max(whole - outer, 0), misfit


def _first_slope(terms: Array, target: Array) -> tuple[float, float]:
    lengths = np.linalg.norm(terms, axis=1)
    slopes, residual = nnls(ratio(terms.T, lengths), target, maxiter=100)
    return ratio(slopes, lengths)[0], residual / (np.linalg.norm(target) or 1)


def _moments(
    densities: Elliptical,
    rows: Rows,
    picked: Array,
    in_use: Array,
    columns: Array,
    dof: float | None,
) -> tuple[Array, Array]:
    """Each class's means and scatter on these columns, from the rows picked."""
    K, codes, count = rows.n_classes, rows.codes[picked], rows.class_count
    weights = ratio(count, np.bincount(codes, minlength=K))[codes]
    if dof is not None:
        residuals = Residuals.of(densities, rows.X[np.ix_(picked, in_use)], codes)
        weights *= _robust_weights(residuals.distances, residuals.n_observed, dof)
    gaps = rows.X[np.ix_(picked, in_use[columns])] - densities.means[:, columns][codes]
    means, scatters = densities.means[:, columns], np.zeros((K, len(columns), len(columns)))
    for k in np.unique(codes):
        own, w = gaps[codes == k], weights[codes == k]
        missing = np.isnan(own)
        own[missing] = 0
        shift = ratio(w @ own, w @ ~missing)
        own -= shift * ~missing
        means[k] += shift
        scatters[k] = own.T * w @ own
    return means, scatters


def _robust_weights(distances: Array, d: Array, dof: float | None) -> Array | float:
    return 1.0 if dof is None else (dof + d) / (dof + distances)


def _quotient(numerator: Array, denominator: Array) -> Array:
    return np.divide(numerator, denominator, out=np.ones_like(numerator), where=denominator != 0)


def _ellipses(densities: Elliptical | IndependentStudent) -> Elliptical:
    if isinstance(densities, Elliptical):
        return densities
    return Normal(densities.means, tuple(map(Diagonal, densities.squared_scales)))
