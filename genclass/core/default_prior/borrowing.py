"""The default prior on class covariances: each class borrows the rows of the others, at a discount.

No class meets its own rows in its prior. So at no discount every class has the posterior of the
pooled model, whatever its size, and at a full discount it stands alone.
"""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
from scipy.linalg import lapack

from genclass.core.arithmetic import of_the_others
from genclass.core.default_prior.class_variances import ClassVariances, borrowed_share, in_units
from genclass.core.default_prior.evidence import spectrum, wishart_evidence
from genclass.core.default_prior.shared import SharedPrior, class_size, common_mean
from genclass.core.default_prior.strengths import Strengths
from genclass.core.matrices import Dense, Diagonal, LowRank, Matrix, diagonals, summed
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.values import frozen

_LEAST = 4.0  # the least strength of a full matrix, short of which few rows overfit it
_SMALL_TABLE = 20_000  # rows a class, times the entries of a matrix


@frozen
class Borrowing:
    """With A_j what the rows of class j add to a scale matrix, class k's prior has

    scale    = weight_k · C_k T_kᵀ (base + Σ_{j≠k} C_j⁻¹ A_j C_j⁻¹) T_k C_k + smoothing
               + blur · (strength + n_k)
    strength = share_k · (base_strength + Σ_{j≠k} n_j)
    """

    base: Array  # (d,)
    base_strength: float
    smoothing: Array  # (d,)
    blur: Array  # (d,)
    scales: Array  # the diagonals of C_k²: (K, d), or (K, 1) in a diagonal model
    shares: Array  # (K, 1), or (K, d) in a diagonal model
    weights: Array  # likewise
    tightenings: tuple[Array | None, ...]  # T_k, or None for the identity

    @classmethod
    def of(
        cls, variances: ClassVariances, shared: SharedPrior, strength: Array | None
    ) -> "Borrowing":
        """At the stated strength, if there is one."""
        moments = variances.moments
        s = shared.strength
        K, d = moments.mean.shape
        others = _others(moments.cells, s)
        base = s * shared.covariance(s)
        added = variances.smoothing, variances.blur
        if not moments.structure.is_full:
            shares = weights = variances.shares if strength is None else strength / others
            if strength is None:
                # A variance has two more degrees of freedom than its strength. They are given back
                # as far as the classes stand apart.
                shares = weights * borrowed_share(weights * others, 2 * (1 - weights))
            return cls(base, s, *added, variances.scales, shares, weights, (None,) * K)
        total = shared.moments.within + Diagonal(base)
        inflation = variances.matrix_inflation()
        if strength is None:
            dof = inflation * (_strength(variances, total, s, inflation) + d + 1)
            shares = borrowed_share(dof - d - 1, others)
        else:
            shares = strength / others
        # Prediction uses the precision, so that is what is centred on the others'. A weak stated
        # prior lets go of this.
        rows = shares * others
        kept = np.minimum(rows / _LEAST, 1)
        weights = (rows + kept * (d + 1)) / (others + d + 1)
        tightenings = tuple(_tightening(variances, shared, k) for k in range(K))
        return cls(base, s, *added, variances.units, shares, weights, tightenings)

    def prior(self, moments: Moments, mean: Any, kappa: Array) -> tuple[Any, Array]:
        """Each class's expected covariance and its strength, given the prior on the means."""
        strength = self.shares * _others(moments.cells, self.base_strength)
        gaps = np.sqrt(kappa * moments.cells / (kappa + moments.cells)) * (moments.mean - mean)
        factors = self.weights * self.scales / strength
        smoothing = (self.smoothing + self.blur * (strength + moments.cells)) / strength
        if not moments.structure.is_full:
            added = (diagonals(moments.scatter) + gaps**2) / self.scales
            return (factors * _others(added, self.base) + smoothing)[:, None], strength
        added = in_units(moments.structure.plus_outer(moments.scatter, gaps), self.scales)
        base = Diagonal(self.base)
        total = summed([*added, base])
        if isinstance(total, LowRank):
            others = [summed([*added[:k], *added[k + 1 :], base]) for k in range(len(added))]
            covariances = map(add, in_units(others, 1 / factors), map(Diagonal, smoothing))
            return tuple(covariances), strength[:, 0]
        dense = np.empty((len(added), *total.dense().shape))
        for k, (matrix, tightening) in enumerate(zip(dense, self.tightenings, strict=True)):
            np.subtract(total.dense(), added[k].dense(), out=matrix)
            if tightening is not None:
                matrix[:] = tightening.T @ matrix @ tightening
            matrix *= np.outer(factors[k] ** 0.5, factors[k] ** 0.5)
            matrix.flat[:: len(matrix) + 1] += smoothing[k] + 1e-12 * factors[k] * total.diagonal
        return dense, strength[:, 0]

    def lent(self, gaps: Array, codes: Array, k: int) -> Array:
        """The gaps of rows from their own class means, as class k's full matrix borrowed them."""
        gaps = gaps / np.sqrt(self.scales[codes])
        tightening = self.tightenings[k]
        gaps = gaps if tightening is None else gaps @ tightening
        return gaps * np.sqrt(self.weights[k] * self.scales[k])


def on_one_scale(variances: ClassVariances, stated_mean: Any) -> SharedPrior:
    """The pooled model of the classes, once each is divided by its own scale."""
    moments, units, centre = variances.moments, variances.units, stated_mean
    if centre is None:
        centre = common_mean(moments, np.array(1e12), units)
    squares = moments.squares / units
    within = summed(variances.standardised)
    gaps = np.where(moments.cells > 0, moments.mean - centre, 0) / np.sqrt(units)
    structure = replace(moments.structure, pooled=True)
    pooled = Moments(structure, moments.count, moments.cells, gaps, (within,), squares)
    return SharedPrior(pooled, None if stated_mean is None else 0.0, has_units=False)


def _strength(variances: ClassVariances, total: Matrix, base: float, inflation: float) -> float:
    """How many normal rows a matrix that all classes shared is worth."""
    moments = variances.moments
    d = moments.n_features
    rows = max(class_size(moments) - 1, 1)
    dof = moments.within_dof[:, 0]
    grid = Strengths.between(0.1, 100 * max(moments.n_rows, d) * d, rows)
    evidence = np.zeros(len(grid.values))
    for k in np.flatnonzero(dof):
        part = np.minimum(spectrum(variances.standardised[k], total), 1 - 1e-12)
        others = _others(dof, base)[k] / inflation
        strength = others * borrowed_share(grid.values, others)
        weight = (strength + d + 1) / (others + d + 1)
        evidence += wishart_evidence(part / (1 - part), dof[k] / inflation, d, strength, weight)
    by_matrices = replace(grid, rows=rows + d + 1).mean(grid.posterior(evidence))
    # The many correlations would outvote variances that differ. In a small table that makes
    # intervals too short; in a larger one, heeding the variances adds more noise than it removes.
    heed = max(1 - rows * d**2 / _SMALL_TABLE, 0) ** 2
    by_variances = heed and heed * variances.redundancy / np.median(variances.strengths)
    return float(1 / (1 / (_LEAST + by_matrices) + by_variances))


def _tightening(variances: ClassVariances, shared: SharedPrior, k: int) -> Array | None:
    """The map that narrows the others' matrix where class k is narrower beyond all chance.

    Borrowed rows would otherwise swamp such a direction, however few they are.
    """
    d = variances.moments.n_features
    inflation = variances.matrix_inflation(k)
    dofs = variances.moments.within_dof[:, 0]
    dof = dofs[k]
    others = dofs.sum() - dofs[k]
    if dof <= d * inflation or others <= d:
        return None
    # The least eigenvalue of a ratio of two Wishart matrices, less a margin for small samples.
    p = d * inflation / dof
    q = d / others
    root = (1 - np.sqrt(p + q - p * q) - 1 / np.sqrt(dof)) / (1 - q)
    if root <= 0:
        return None
    # With the ridge, a direction in which no class varies is narrow in none.
    scatter, ridge, edge = variances.standardised[k].dense(), 1e-7 * shared.variances, root**2
    rest = Dense((shared.moments.within.dense() - scatter) / others + np.diag(ridge))
    own = Dense(scatter / dof + np.diag(variances.smoothing / (variances.units[k] * dof) + ridge))
    # Cholesky succeeds if no ratio is below the edge, in a tenth of the time that the ratios take.
    if not lapack.dpotrf(own.values - edge * rest.values)[1]:
        return None
    ratios, axes = np.linalg.eigh(own.relative_to(rest))
    factors = np.clip((ratios / edge) ** 2, np.clip(ratios, 1e-9, 1), 1) ** (1 / inflation)
    return rest.colour(rest.whiten(np.eye(d)) @ (axes * np.sqrt(factors)) @ axes.T)


def _others(values: Array, base: Array | float) -> Array:
    """For each class, the base plus the sum over the other classes."""
    return base + np.maximum(of_the_others(values), 0)
