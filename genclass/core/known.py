"""Class densities that are given, as SciPy distributions."""

import copyreg
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import block_diag

from genclass.core.columns import dependent_columns
from genclass.core.densities import ClassDensities, missing_patterns
from genclass.core.elliptical import Normal
from genclass.core.errors import DataError
from genclass.core.matrices import Dense, Diagonal, Matrix
from genclass.core.rows import Array

# SciPy exports no names for these types.
_MULTIVARIATE_NORMAL = type(stats.multivariate_normal())
_DIRICHLET = type(stats.dirichlet([1, 1]))
_POLE = 1e300  # stands for an infinite density, so that the classes can still be compared

# Left to itself, SciPy unpickles and deep-copies every Normal as a StandardNormal.
copyreg.pickle(stats.Normal, lambda law: (partial(stats.Normal, mu=law.mu, sigma=law.sigma), ()))


@dataclass(frozen=True, eq=False)
class Law:
    """One SciPy distribution of one or more features, whichever of SciPy's interfaces it has."""

    distribution: Any
    width: int
    is_joint: bool  # else its parameters may be vectors, which describe independent features

    @classmethod
    def of(cls, distribution: Any) -> "Law":
        """Raise TypeError for anything that cannot give both a density and draws."""
        try:
            law = cls(distribution, 1, not hasattr(distribution, "support"))
            if callable(distribution) and not isinstance(distribution, stats.gaussian_kde):
                raise TypeError("it has not been given its parameters")
            law = replace(law, width=law._draw((), np.random.default_rng(0)).size)
            points = law.sample(2, np.random.default_rng(0))
            if np.isnan(points).any() or np.isnan(law.log_density(points)).any():
                raise ValueError("its parameters are not valid")
        except (AttributeError, ValueError) as error:
            raise TypeError(str(error).splitlines()[0]) from None
        return law

    @property
    def is_discrete(self) -> bool:
        if hasattr(self.distribution, "logpdf") and hasattr(self.distribution, "logpmf"):
            # The newer interface has both, and puts mass on the median only if it is discrete.
            return bool(np.any(self.distribution.pmf(self.distribution.median()) > 0))
        return hasattr(self.distribution, "logpmf")

    def log_density(self, X: Array) -> Array:
        """(n,), with the missing features integrated out."""
        if not self.is_joint:
            return np.where(np.isnan(X), 0, self._evaluate(self.distribution, X)).sum(axis=1)
        result = np.zeros(len(X))
        for rows, columns in missing_patterns(X):
            if len(columns) and len(rows):
                result[rows] = self._evaluate(self._marginal(columns), X[np.ix_(rows, columns)])
        return result

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        shape = (n,) if self.is_joint or self._is_new_style else (n, self.width)
        return self._draw(shape, rng).reshape(n, self.width)

    def quantile(self, p: Array) -> Array:
        return getattr(self.distribution, "icdf" if self._is_new_style else "ppf")(p)

    def normal(self) -> tuple[Array, Matrix] | None:
        """Its mean and covariance, if it is normal and not degenerate."""
        distribution = self.distribution
        if isinstance(distribution, _MULTIVARIATE_NORMAL):
            covariance = Dense(np.array(distribution.cov, dtype=float))
            return None if len(dependent_columns(covariance)) else (distribution.mean, covariance)
        if isinstance(distribution, stats.Normal):
            variance = distribution.variance()
        elif isinstance(getattr(distribution, "dist", None), type(stats.norm)):
            variance = distribution.var()
        else:
            return None
        return np.full(self.width, distribution.mean()), Diagonal(np.full(self.width, variance))

    @property
    def _is_new_style(self) -> bool:
        return hasattr(self.distribution, "sample")

    def _draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if isinstance(self.distribution, stats.gaussian_kde):
            return self.distribution.resample(*shape or (1,), seed=rng).T
        if self._is_new_style:
            return np.asarray(self.distribution.sample(shape, rng=rng), dtype=float)
        size = {"size": shape} if shape else {}
        return np.asarray(self.distribution.rvs(**size, random_state=rng), dtype=float)

    def _evaluate(self, distribution: Any, X: Array) -> Array:
        function = distribution.logpmf if self.is_discrete else distribution.logpdf
        by_column = isinstance(distribution, _DIRICHLET | stats.gaussian_kde)
        with np.errstate(divide="ignore"):
            return np.minimum(function(X.T if by_column else X), _POLE)

    def _marginal(self, columns: Array) -> Any:
        if len(columns) == self.width:
            return self.distribution
        if not hasattr(self.distribution, "marginal"):
            raise DataError(
                f"X has missing values, and SciPy knows no marginal of "
                f"{type(self.distribution).__name__}. Give complete rows."
            )
        return self.distribution.marginal(columns)


@dataclass(frozen=True, eq=False)
class Known(ClassDensities):
    """Each class is a product of independent laws, on successive features."""

    laws: tuple[tuple[Law, ...], ...]
    columns: Array  # the features that are not integrated out

    def log_density(self, X: Array) -> Array:
        full = np.full((len(X), width(self.laws[0])), np.nan)
        full[:, self.columns] = X
        result = np.zeros((len(X), len(self.laws)))
        for k, laws in enumerate(self.laws):
            parts = np.split(full, np.cumsum([law.width for law in laws[:-1]], dtype=int), axis=1)
            for law, part in zip(laws, parts, strict=True):
                result[:, k] += law.log_density(part)
        result[np.isinf(X).any(axis=1)] = np.nan  # a fault, which Bayes' rule then reports
        return result

    def marginal(self, columns: Array) -> "Known":
        return replace(self, columns=self.columns[columns])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return np.hstack([law.sample(n, rng) for law in self.laws[code]])[:, self.columns]


def known_densities(laws: Sequence[Sequence[Law]]) -> Normal | Known:
    """The class densities: as `Normal` if they all are, for which more is known."""
    parts = [[law.normal() for law in product] for product in laws]
    normals = [_joined([p for p in product if p]) for product in parts if all(product)]
    if len(normals) < len(laws):
        return Known(tuple(map(tuple, laws)), np.arange(width(laws[0])))
    means, matrices = zip(*normals, strict=True)
    shared = all(np.array_equal(matrix.values, matrices[0].values) for matrix in matrices)
    return Normal(np.array(means), matrices[:1] if shared else matrices)


def width(laws: Sequence[Law]) -> int:
    return sum(law.width for law in laws)


def _joined(parts: list[tuple[Array, Matrix]]) -> tuple[Array, Dense | Diagonal]:
    means, matrices = zip(*parts, strict=True)
    variances = np.concatenate([matrix.diagonal for matrix in matrices])
    if all(isinstance(m, Diagonal) or np.count_nonzero(m) == len(m.diagonal) for m in matrices):
        return np.concatenate(means), Diagonal(variances)
    return np.concatenate(means), Dense(block_diag(*(matrix.dense() for matrix in matrices)))
