"""log f_k(x_i) with row i left out, (n, K), for covariances that are shrunk toward a diagonal.

The row leaves the scatter by Sherman and Morrison's formula. It leaves the diagonal target too, or
wide data would look separable. That change is exact in each feature, and omits only how the changes
in two features act on each other. The rows are complete. A NaN result asks for a refit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genclass.core.elliptical import normal_log_density
from genclass.core.matrices import Diagonal, Matrix
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import (
    VARIANCE_FLOOR,
    Shrinkage,
    degrees_of_freedom,
    estimate,
    oas_weight,
    variance_floor,
)
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.families.regularised.friedman import borrowed, borrowed_scatter
from genclass.held_out.downdate import positive, total_variance_without
from genclass.held_out.folds import moments_without_folds

_LEAST_LEFT = 1e-11  # of a scatter in some direction: less is rounding error


def left_out_shrunk(rows: Rows, moments: Moments, ddof: float, shrinkage: Shrinkage) -> Array:
    """For `estimate` with shrinkage. An automatic weight is chosen without the row's fold."""
    pooled, K = moments.structure.pooled, rows.n_classes
    result = np.empty((len(rows), K))
    if not pooled:  # a row changes no other class's density
        result[:] = estimate(moments, ddof, shrinkage).log_density(rows.X)
    dofs = degrees_of_freedom(moments, ddof)[:, 0] - 1
    for g, (scatter, dof) in enumerate(zip(moments.scatter, dofs, strict=True)):
        members = np.flatnonzero(pooled | (rows.codes == g))
        served = np.arange(K) if pooled else np.array([g])
        for fold, gamma in _weights_by_fold(rows[members], moments, ddof, dof, shrinkage):
            for block in _Leaving.in_blocks(rows, members[fold], moments):
                squares = np.maximum(scatter.diagonal - block.squares, dof * block.floor)
                result[np.ix_(block.index, served)] = block.log_density(
                    (1 - gamma) * scatter, 1 - gamma, gamma * squares, dof, served
                )
    return result


def left_out_regularised(rows: Rows, ddof: float, poolings: Array, shrinkages: Array) -> Array:
    """For Friedman's covariances, at each row's own λ and γ."""
    K, result = rows.n_classes, np.empty((len(rows), rows.n_classes))
    moments = Moments.of(rows, Structure(pooled=False, shape="full"), tails=False)
    within, dofs = moments.within, moments.count - ddof
    for pooling, gamma in np.unique(np.c_[poolings, shrinkages], axis=0):
        chosen = (poolings == pooling) & (shrinkages == gamma)
        for k, served in enumerate([np.arange(K)] if pooling == 1 else np.arange(K)[:, None]):
            scatter = borrowed_scatter(moments, k, pooling)
            is_own = np.isin(rows.codes, served)
            for part, members in ((1, chosen & is_own), (pooling, chosen & ~is_own)):
                dof = borrowed(dofs, pooling)[k] - part
                for block in _Leaving.in_blocks(rows, np.flatnonzero(members), moments):
                    unit = np.maximum(
                        within.diagonal - block.squares, (dofs.sum() - 1) * block.floor
                    )
                    squares = np.maximum(scatter.diagonal - part * block.squares, dof * block.floor)
                    target = gamma * (squares / unit).mean(axis=1, keepdims=True) * unit
                    result[np.ix_(block.index, served)] = block.log_density(
                        (1 - gamma) * scatter, (1 - gamma) * part, target, dof, served
                    )
    return result


@dataclass(frozen=True, eq=False)
class _Leaving:
    """The rows `index`, each taken out of the same moments."""

    index: Array
    rows: Rows
    moments: Moments

    @classmethod
    def in_blocks(cls, rows: Rows, index: Array, moments: Moments) -> list["_Leaving"]:
        d = moments.n_features
        runs = blocks(len(index), d + rows.n_classes, least=4 * d) if len(index) else []
        return [cls(index[run], rows[index[run]], moments) for run in runs]

    @cached_property
    def gap(self) -> Array:
        return self.rows.X - self.moments.mean[self.rows.codes]

    @cached_property
    def stretch(self) -> Array:
        count = self.moments.count[self.rows.codes, None]
        return count / positive(count - 1)

    @cached_property
    def squares(self) -> Array:
        """What each row adds to the diagonal of its class's scatter."""
        return self.stretch * self.gap**2

    @cached_property
    def floor(self) -> Array:
        return VARIANCE_FLOOR * total_variance_without(self.rows.X, self.moments)

    def log_density(
        self, scatter: Matrix, part: float, targets: Array, dof: float, served: Array
    ) -> Array:
        """Under the covariance (scatter − part · the row's own + diag(the row's target)) / dof."""
        known = np.isfinite(targets).all(axis=1)
        result = np.full((len(known), len(served)), np.nan)
        if dof <= 0 or not known.any():
            return result
        typical = targets[known].mean(axis=0)
        matrix = scatter + Diagonal(typical)
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                distance, log_det = self._without(matrix, part, typical - targets, served)
        except np.linalg.LinAlgError:
            return result
        distance *= np.where(self.rows.codes[:, None] == served, self.stretch**2, 1)
        d = len(typical)
        result = normal_log_density(dof * distance, log_det - d * np.log(dof), d)
        return np.where(np.isfinite(result), result, np.nan)

    def _without(
        self, matrix: Matrix, part: float, lost: Array, served: Array
    ) -> tuple[Array, Array]:
        """Distances and log determinants under matrix − weight · gap gapᵀ − diag(lost)."""
        means = self.moments.mean - self.moments.mean[served].mean(axis=0)
        x, centres, weight = self.gap + means[self.rows.codes], means[served], part * self.stretch
        # p, r and q are the gap, the row and the means, each times the matrix's inverse.
        p, q = matrix.solve(self.gap), matrix.solve(centres)
        present, position = np.unique(self.rows.codes, return_inverse=True)
        r = p + matrix.solve(means[present])[position]
        left = 1 - weight * _dot(p, self.gap)
        left[left < _LEAST_LEFT] = np.nan
        cross = _dot(p, x) - p @ centres.T
        lever = weight * cross / left
        distance = _dot(r, x) - 2 * r @ centres.T + np.vecdot(q, centres) + lever * cross
        # The gap from mean k, times the inverse without the row, is r − q_k + lever · p.
        kept = 1 - lost * (matrix.inverse_diagonal + weight / left * p**2)
        kept[kept < _LEAST_LEFT] = np.nan
        gain = lost / kept
        gain_r, gain_p = gain * r, gain * p
        distance += _dot(gain_r, r) - 2 * gain_r @ q.T + gain @ q.T**2
        distance += lever * (2 * (_dot(gain_p, r) - gain_p @ q.T) + lever * _dot(gain_p, p))
        return distance, matrix.log_det + np.log(left) + np.log(kept).sum(axis=1, keepdims=True)


def _weights_by_fold(
    rows: Rows, moments: Moments, ddof: float, dof: float, shrinkage: Shrinkage
) -> list[tuple[Array, float]]:
    """For rows that share a covariance, which has `dof` degrees of freedom without one of them."""
    if shrinkage != "auto" or dof <= 0:
        return [(np.arange(len(rows)), 1.0 if shrinkage == "auto" else float(shrinkage or 0))]
    chosen = []
    for fold, others in moments_without_folds(rows, Structure(pooled=True, shape="full")):
        fewer = max(degrees_of_freedom(others, ddof).item(), 1e-9)
        covariance = others.within / fewer
        variances = Diagonal(np.maximum(covariance.diagonal, variance_floor(moments)))
        gamma = oas_weight(covariance, variances, fewer)
        # The weight's odds are in inverse proportion to the rows, and a whole fold of them left.
        chosen.append((fold, gamma / (gamma + (1 - gamma) * dof / fewer)))
    return chosen


def _dot(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)[:, None]
