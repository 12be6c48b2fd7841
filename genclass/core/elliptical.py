"""Normal and Student class densities."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from genclass.core.densities import ByFeature, ClassDensities, Form
from genclass.core.latent.missing_cells import observed_distances
from genclass.core.layout import minus
from genclass.core.matrices import Dense, Diagonal, Matrix, blocks_on, diagonals
from genclass.core.rows import Array, has_gaps, is_observed
from genclass.core.structure import Structure
from genclass.core.values import frozen

# Expanding (x − μ)² into matrix products is fast, but cancels digits in proportion to the squared
# distance of μ from the centre. Up to this distance, ten decimals survive.
_SAFE_TO_EXPAND = 1e5
_MANY_FEATURES = 50


@frozen
class Elliptical(ClassDensities):
    """Densities that depend on x through (x − μ_k)ᵀ M_k⁻¹ (x − μ_k)."""

    means: Array  # (K, d)
    matrices: tuple[Matrix, ...]  # one for all classes, or one each

    @property
    def pooled(self) -> bool:
        return len(self.matrices) == 1

    def matrix(self, code: int) -> Matrix:
        return self.matrices[0 if self.pooled else code]

    @cached_property
    def log_det(self) -> Array:
        return np.array([matrix.log_det for matrix in self.matrices])

    @cached_property
    def centre(self) -> Array:
        return self.means.mean(axis=0)

    @cached_property
    def linear_terms(self) -> tuple[Array, Array]:
        """M_k⁻¹ m_k and m_kᵀ M_k⁻¹ m_k, for the means m_k measured from their centre."""
        offsets = self.means - self.centre
        if self.pooled:
            slopes = self.matrices[0].solve(offsets)
        else:
            slopes = np.array([self.matrix(k).solve(offset) for k, offset in enumerate(offsets)])
        return slopes, np.vecdot(slopes, offsets)

    @cached_property
    def _precisions(self) -> Array | None:
        """1 / variance, (K, d), if the matrices are diagonal."""
        if all(isinstance(matrix, Diagonal) for matrix in self.matrices):
            return 1 / self.diagonals
        return None

    @cached_property
    def _expands(self) -> bool:
        worthwhile = self.pooled or self._precisions is not None
        return worthwhile and self.linear_terms[1].max() < _SAFE_TO_EXPAND

    def distances(self, X: Array) -> Array:
        """Squared Mahalanobis distances, (n, K)."""
        # Built as (K, n): NumPy is far faster along the long axis.
        if not self._expands:
            # Holding one class's gaps until the next has its own stops the allocator from giving
            # their pages back to the system each time, which can take a third of the time.
            return np.array(
                [self.matrix(k).distance(_held := minus(X, m)) for k, m in enumerate(self.means)]
            ).T
        slopes, constants = self.linear_terms
        centred = minus(X, self.centre)
        distances = (-2 * slopes) @ centred.T
        if self._precisions is None:
            distances += self.matrices[0].distance(centred)
        else:
            distances += self._precisions @ np.square(centred, out=centred).T
        distances += constants[:, None]
        return distances.T

    def _geometry(self, X: Array) -> tuple[Array, Array, Any]:
        """Each row's squared distances, the log determinants and the number of its features.

        A row with missing cells gets NaN, and so asks for a `marginal`. But if they are a few among
        many, a block of the precision is far quicker to factorise than the rest of the matrix.
        """
        distances = self.distances(X)
        if not self._may_skip_cells(X):
            return distances, self.log_det, X.shape[1]
        gaps = np.isnan(X).sum(axis=1)
        rows = np.flatnonzero((gaps > 0) & (2 * gaps < X.shape[1]))
        served = Structure(self.pooled, "full").served(len(self.means))
        found, added = observed_distances(X[rows], self.means[None], self._inverses[None], served)
        log_det = np.tile(self.log_det, (len(X), 1))
        distances[rows] = found[0].T
        log_det[rows] += added[0].T
        return distances, log_det, (X.shape[1] - gaps)[:, None].clip(1)

    def _may_skip_cells(self, X: Array) -> bool:
        is_dense = X.shape[1] > _MANY_FEATURES and all(isinstance(m, Dense) for m in self.matrices)
        return is_dense and has_gaps(X)

    @cached_property
    def _inverses(self) -> Array:
        return np.array([matrix.solve(np.eye(self.means.shape[1])) for matrix in self.matrices])

    def marginal(self, columns: Array) -> Self:
        return replace(
            self, means=self.means[:, columns], matrices=blocks_on(self.matrices, columns)
        )

    def normal(self) -> "Normal":
        return Normal(self.means, self.matrices)

    @property
    def diagonals(self) -> Array:
        return diagonals(self.matrices)

    def _form(self, kinds: tuple[str, ...]) -> Form:
        if self._precisions is None:
            return Form(kinds, "full", self.pooled)
        is_round = len(kinds) > 1 and not np.ptp(self._precisions, axis=1).any()
        return Form(kinds, "isotropic" if is_round else "diagonal", self.pooled)

    def _noise(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self.matrix(code).colour(rng.standard_normal((n, self.means.shape[1])))


@frozen
class Normal(Elliptical):
    """f_k = N(means[k], matrices[k])."""

    def log_density(self, X: Array) -> Array:
        return normal_log_density(*self._geometry(X))

    def form(self, n_features: int) -> Form:
        return self._form(("normal",) * n_features)

    def parameters(self) -> dict[str, Any]:
        return {"means": self.means, "variances": self.diagonals}

    def relative_log_density(self, X: Array) -> Array:
        if not (self.pooled and self._expands):
            return self.log_density(X)
        # Against the first class, so that two classes need only a product with a vector.
        slopes, distances = (terms[1:] - terms[0] for terms in self.linear_terms)
        scores = np.zeros((len(self.means), len(X)))
        others = np.matmul(slopes, X.T, out=scores[1:])
        others -= (slopes @ self.centre + distances / 2)[:, None]
        skips = np.isnan(scores[-1].sum()) and self._may_skip_cells(X)
        return self.log_density(X) if skips else scores.T

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self.means[code] + self._noise(code, n, rng)


@frozen
class Student(Elliptical):
    """f_k = multivariate t with dof[k], about means[k], with scale spread[k] · matrices[k]."""

    dof: Array  # (K,)
    spread: Array  # (K,): lets classes differ in scale and still share one factorisation

    def log_density(self, X: Array) -> Array:
        distances, log_det, d = self._geometry(X)
        log_det = log_det + d * np.log(self.spread)
        return student_log_density(distances / self.spread, log_det, self.dof, d)

    def form(self, n_features: int) -> Form:
        return self._form(("student",) * n_features)

    def parameters(self) -> dict[str, Any]:
        return {"means": self.means, "squared_scales": self.diagonals, "dof": float(self.dof[0])}

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        stretch = self.spread[code] * self.dof[code] / rng.chisquare(self.dof[code], (n, 1))
        return self.means[code] + np.sqrt(stretch) * self._noise(code, n, rng)


@frozen
class IndependentStudent(ByFeature, ClassDensities):
    """f_k = a product of univariate t densities, one per feature. All arrays are (K, d)."""

    means: Array
    squared_scales: Array
    dof: Array

    @cached_property
    def _log_peak(self) -> Array:
        return student_log_density(
            np.zeros_like(self.dof), np.log(self.squared_scales), self.dof, 1
        )

    def log_density(self, X: Array) -> Array:
        observed = is_observed(X.T)
        result = self._log_peak @ observed
        for k, rate in enumerate(1 / (self.dof * self.squared_scales)):
            terms = np.square(np.subtract(X.T, self.means[k, :, None], order="C"))
            terms *= rate[:, None]
            terms[~observed] = 0
            terms += 1
            result[k] -= (self.dof[k] + 1) / 2 @ np.log(terms, out=terms)
        return result.T

    def form(self, n_features: int) -> Form:
        return Form(("student",) * n_features, "diagonal")

    def parameters(self) -> dict[str, Any]:
        return {"means": self.means, "squared_scales": self.squared_scales}

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_t(self.dof[code], (n, self.means.shape[1]))
        return self.means[code] + np.sqrt(self.squared_scales[code]) * noise


def normal_or_student(
    means: Array, matrices: tuple[Matrix, ...], dof: float | None
) -> Normal | Student:
    """Normal classes, or Student ones that share these degrees of freedom."""
    ones = np.ones(len(means))
    return Normal(means, matrices) if dof is None else Student(means, matrices, dof * ones, ones)


def elliptical_log_density(distance: Array, log_det: Array, dof: Any, d: Any) -> Array:
    """Normal if `dof` is None, and otherwise Student."""
    if dof is None:
        return normal_log_density(distance, log_det, d)
    return student_log_density(distance, log_det, dof, d)


def normal_log_density(distance: Array, log_det: Array, d: int) -> Array:
    """−½ (d log 2π + log|Σ| + distance)."""
    result = distance + (log_det + d * np.log(2 * np.pi))
    result *= -0.5
    return result


def student_log_density(distance: Array, log_det: Array, dof: Array, d: int | Array) -> Array:
    """log Γ((ν + d)/2) / (Γ(ν/2) √((νπ)^d |Σ|)) − ½ (ν + d) log(1 + distance/ν)."""
    # The ratio of gammas through the beta function, which stays exact for millions of rows.
    log_gammas = special.gammaln(d / 2) - special.betaln(dof / 2, d / 2)
    result = np.log(1 + distance / dof)  # twice as fast as log1p, and exact to 1e-16 · dof
    result *= -(dof + d) / 2
    result += log_gammas - (d * np.log(dof * np.pi) + log_det) / 2
    return result
