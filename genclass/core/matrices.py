"""Symmetric d × d matrices in three layouts behind one interface, so that no formula needs to know
which it has. Vectors are rows: V has shape (n, d).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from genclass.core.arithmetic import positive_or_one
from genclass.core.resources import require_memory
from genclass.core.rows import Array, is_observed, missing_patterns
from genclass.core.values import frozen


class Matrix(ABC):
    """A positive semi-definite matrix M. Whitening and `log_det` need it to be definite."""

    __array_ufunc__ = None  # makes `array * matrix` defer to the matrix

    @property
    @abstractmethod
    def diagonal(self) -> Array: ...

    @property
    @abstractmethod
    def log_det(self) -> float: ...

    @abstractmethod
    def dense(self) -> Array: ...

    @abstractmethod
    def select(self, columns: Array) -> "Matrix":
        """The block of M on these columns."""

    @abstractmethod
    def plus_outer(self, V: Array) -> "Matrix":
        """M + VᵀV, of which a diagonal layout keeps the diagonal."""

    @abstractmethod
    def whiten(self, V: Array) -> Array:
        """V R, for a root R Rᵀ = M⁻¹."""

    @abstractmethod
    def solve(self, V: Array) -> Array:
        """V M⁻¹."""

    @abstractmethod
    def colour(self, Z: Array) -> Array:
        """The inverse of `whiten`: it gives standard normal rows the covariance M."""

    @abstractmethod
    def __add__(self, other: "Matrix") -> "Matrix": ...

    @abstractmethod
    def __mul__(self, factor: float | Array) -> "Matrix":
        """Scale by a number or, in a diagonal layout, by one per feature."""

    def __rmul__(self, factor: float | Array) -> "Matrix":
        return self * factor

    def __truediv__(self, divisor: float | Array) -> "Matrix":
        return self * (1 / divisor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.dense(), dtype=dtype)

    @property
    def inverse_diagonal(self) -> Array:
        """The diagonal of M⁻¹."""
        return squared_norm(self.whiten(np.eye(len(self.diagonal))))

    def distance(self, V: Array) -> Array:
        """vᵀ M⁻¹ v for each row."""
        return squared_norm(self.whiten(V))

    def condition(self, V: Array) -> "Conditioned":
        """Solve each row of V on its observed cells; NaN marks the others."""
        pulls, precisions = np.zeros((2, *V.shape))
        log_det = np.zeros(len(V))
        for rows, columns in missing_patterns(V):
            if len(columns):
                block = self if len(columns) == V.shape[1] else self.select(columns)
                cells = np.ix_(rows, columns)
                pulls[cells] = block.solve(V[cells])
                precisions[cells] = block.inverse_diagonal
                log_det[rows] = block.log_det
        return Conditioned(np.nan_to_num(V), pulls, precisions, log_det)

    def relative_to(self, unit: "Matrix") -> Array:
        """A symmetric array with the non-zero eigenvalues of unit⁻¹ M."""
        return unit.whiten(unit.whiten(self.dense()).T)


@frozen
class Diagonal(Matrix):
    values: Array

    @property
    def diagonal(self) -> Array:
        return self.values

    @property
    def log_det(self) -> float:
        return np.log(self.values).sum()

    def dense(self) -> Array:
        require_dense(len(self.values))
        return np.diag(self.values)

    def select(self, columns: Array) -> Matrix:
        return Diagonal(self.values[columns])

    def plus_outer(self, V: Array) -> Matrix:
        return Diagonal(self.values + squared_norm(V.T))

    def whiten(self, V: Array) -> Array:
        return V * self.values**-0.5

    def solve(self, V: Array) -> Array:
        return V / self.values

    def condition(self, V: Array) -> "Conditioned":
        observed = is_observed(V)
        gaps = np.nan_to_num(V)
        return Conditioned(
            gaps, self.solve(gaps), observed / self.values, observed @ np.log(self.values)
        )

    def colour(self, Z: Array) -> Array:
        return Z * np.sqrt(self.values)

    def __add__(self, other: Matrix) -> Matrix:
        return Diagonal(self.values + other.values) if isinstance(other, Diagonal) else other + self

    def __mul__(self, factor: float | Array) -> Matrix:
        return Diagonal(self.values * factor)


@frozen
class Dense(Matrix):
    values: Array

    @cached_property
    def _root(self) -> Array:
        """L⁻ᵀ for the Cholesky factor L: multiplying by it is faster than solving with L."""
        upper, failed = lapack.dpotrf(self.values.T, clean=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return lapack.dtrtri(upper, overwrite_c=True)[0]

    @property
    def diagonal(self) -> Array:
        return self.values.diagonal()

    @property
    def log_det(self) -> float:
        return -2 * np.log(self._root.diagonal()).sum()

    @property
    def unexplained(self) -> Array:
        """The share of each feature's variance that the features before it leave unexplained."""
        return 1 / (self._root.diagonal() ** 2 * self.diagonal)

    def dense(self) -> Array:
        return self.values

    def select(self, columns: Array) -> Matrix:
        return Dense(self.values[np.ix_(columns, columns)])

    def plus_outer(self, V: Array) -> Matrix:
        total = V.T @ V
        total += self.values
        return Dense(total)

    def whiten(self, V: Array) -> Array:
        return (self._root.T @ V.T).T if V.ndim == 2 else V @ self._root  # by columns, it is faster

    def solve(self, V: Array) -> Array:
        return self.whiten(V) @ self._root.T

    def colour(self, Z: Array) -> Array:
        return Z @ np.linalg.cholesky(self.values).T

    def __add__(self, other: Matrix) -> Matrix:
        return Dense(self.values + other.dense())

    def __mul__(self, factor: float | Array) -> Matrix:
        return Dense(self.values * factor)


@frozen
class LowRank(Matrix):
    """diag(base) + factorᵀ factor, for wide data: no operation but `dense` costs d²."""

    base: Array
    factor: Array

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """λ and orthogonal rows U of squared length λ, with M = I + UᵀU in units of √base."""
        scaled = self.factor / np.sqrt(self.base)
        values, vectors = np.linalg.eigh(scaled @ scaled.T)
        return np.maximum(values, 0), vectors.T @ scaled

    def _power(self, V: Array, exponent: float) -> Array:
        """V (I + UᵀU)^exponent."""
        values, U = self._spectrum
        values = np.maximum(values, 1e-100)
        return V + (V @ U.T * (np.expm1(exponent * np.log1p(values)) / values)) @ U

    @cached_property
    def by_axes(self) -> "LowRank":
        """The same matrix, with its eigenvectors for a factor that may have been rows of data."""
        scaled = self.factor / np.sqrt(positive_or_one(self.diagonal))
        return LowRank(self.base, np.linalg.eigh(scaled @ scaled.T)[1].T @ self.factor)

    @property
    def diagonal(self) -> Array:
        return self.base + squared_norm(self.factor.T)

    @property
    def log_det(self) -> float:
        return np.log(self.base).sum() + np.log1p(self._spectrum[0]).sum()

    @property
    def inverse_diagonal(self) -> Array:
        """From M⁻¹ diag(base) = I − M⁻¹ factorᵀ factor."""
        explained = (self.solve(self.factor) * self.factor).sum(axis=0)
        return np.maximum((1 - explained) / self.base, 1 / self.diagonal)

    def dense(self) -> Array:
        require_dense(len(self.base))
        values = self.factor.T @ self.factor
        values.flat[:: len(values) + 1] += self.base
        return values

    def select(self, columns: Array) -> Matrix:
        return low_rank(self.base[columns], self.factor[:, columns])

    def plus_outer(self, V: Array) -> Matrix:
        return low_rank(self.base, np.vstack([self.factor, V[V.any(axis=1)]]))

    def whiten(self, V: Array) -> Array:
        return self._power(V / np.sqrt(self.base), -0.5)

    def solve(self, V: Array) -> Array:
        return self._power(V / np.sqrt(self.base), -1) / np.sqrt(self.base)

    def colour(self, Z: Array) -> Array:
        return self._power(Z, 0.5) * np.sqrt(self.base)

    def relative_to(self, unit: Matrix) -> Array:
        if self.base.any():
            return super().relative_to(unit)
        whitened = unit.whiten(self.factor)
        return whitened @ whitened.T

    def __add__(self, other: Matrix) -> Matrix:
        if isinstance(other, LowRank):
            return summed([self, other])
        if isinstance(other, Diagonal):
            return LowRank(self.base + other.values, self.factor)
        return other + self

    def __mul__(self, factor: float | Array) -> Matrix:
        return LowRank(self.base * factor, self.factor * np.sqrt(factor))


class Conditioned(NamedTuple):
    """Vectors u under P, the inverse of a matrix's block on their observed cells. The arrays are
    (n, d) with zero in the missing cells, but for the last.

    (P u)_j / P_jj is what the other features leave unexplained of u_j, with variance 1 / P_jj.
    """

    gaps: Array  # u
    pulls: Array  # P u
    precisions: Array  # P_jj
    log_det: Array  # (n,), of the block

    @property
    def distances(self) -> Array:
        """The squared Mahalanobis distances, (n,)."""
        return np.maximum(np.vecdot(self.gaps, self.pulls), 0)

    @property
    def surprises(self) -> Array:
        """What integrating out each feature takes off the distance."""
        return self.pulls**2 / positive_or_one(self.precisions)


def low_rank(base: Array, factor: Array) -> Matrix:
    """diag(base) + factorᵀ factor, in the cheaper layout."""
    matrix = LowRank(base, factor)
    return matrix if is_wide(*factor.shape) else Dense(matrix.dense())


def summed(matrices: Sequence[Matrix]) -> Matrix:
    """With a single product for all that are of low rank."""
    thin = [matrix for matrix in matrices if isinstance(matrix, LowRank)]
    if len(thin) < 2:
        return reduce(add, matrices)
    rest = (matrix for matrix in matrices if not isinstance(matrix, LowRank))
    base: Any = sum(matrix.base for matrix in thin)
    return sum(rest, low_rank(base, np.vstack([matrix.factor for matrix in thin])))


def is_wide(n_rows: int, n_features: int) -> bool:
    return 2 * n_rows < n_features


def diagonals(matrices: Iterable[Matrix]) -> Array:
    """Stacked, (G, d)."""
    return np.array([matrix.diagonal for matrix in matrices])


def blocks_on(matrices: Iterable[Matrix], columns: Array) -> tuple[Matrix, ...]:
    return tuple(matrix.select(columns) for matrix in matrices)


def inverse(covariances: Array) -> Array:
    """Of a stack of matrices. Pivoting goes by size, so the units are taken out first."""
    units = units_of(covariances)
    return np.linalg.inv(covariances / units) / units


def symmetrised(matrices: Array) -> Array:
    """Of matrices that are symmetric but for rounding."""
    return (matrices + matrices.mT) / 2


def log_det_of_roots(roots: Array) -> Array:
    """log|L|, for a stack of triangular matrices L."""
    return np.log(np.linalg.diagonal(roots)).sum(axis=-1)


def units_of(covariances: Array) -> Array:
    """σ_i σ_j for each entry: what turns covariances into correlations."""
    sd = np.sqrt(np.linalg.diagonal(covariances))
    return sd[..., :, None] * sd[..., None, :]


def squared_norm(V: Array) -> Array:
    along_memory = V.shape[-1] > 32 and V.strides[-1] == V.itemsize
    return np.vecdot(V, V) if along_memory else np.einsum("...j,...j->...", V, V)


def require_dense(n_features: int, count: int = 1) -> None:
    require_memory(
        count * n_features**2,
        f"Full covariance matrices on {n_features:,} features",
        "Use a diagonal model (DiagonalLDA, GaussianNB or their Bayesian twins) or fewer features.",
    )


def adjoined(matrices: Iterator[Any], like: Sequence[Matrix]) -> tuple[Matrix, ...]:
    """One for each of `like`. If those are dense, these share one allocation, which the system
    provides several times faster than many small ones.
    """
    if not all(isinstance(matrix, Dense) for matrix in like):
        return tuple(matrices)
    block = np.fromiter(map(Dense.dense, matrices), (float, like[0].dense().shape), len(like))
    return tuple(map(Dense, block))


def stacked(matrices: Sequence[Matrix]) -> Array:
    """As one dense array, (G, d, d)."""
    return np.array([matrix.dense() for matrix in matrices])
