"""Class densities that are given, as SciPy distributions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import block_diag

from genclass.core.columns import dependent_columns
from genclass.core.densities import ClassDensities, Form
from genclass.core.elliptical import Normal
from genclass.core.errors import DataError, type_name
from genclass.core.matrices import Dense, Diagonal, Matrix
from genclass.core.rows import Array, has_gaps, missing_patterns
from genclass.core.seeds import stream
from genclass.core.values import frozen

# SciPy exports no names for these types.
_MULTIVARIATE_NORMAL = type(stats.multivariate_normal())
_DIRICHLET = type(stats.dirichlet([1, 1]))
_POLE = 1e300  # stands for an infinite density, so that the classes can still be compared


@frozen
class Distribution:
    """One SciPy distribution of one or more features, whichever of SciPy's interfaces it has."""

    distribution: Any
    width: int
    is_joint: bool  # else its parameters may be vectors, which describe independent features

    @classmethod
    def of(cls, distribution: Any) -> "Distribution":
        """Raise TypeError for anything that cannot give both a density and draws."""
        try:
            factor = cls(distribution, 1, not hasattr(distribution, "support"))
            if callable(distribution) and not isinstance(distribution, stats.gaussian_kde):
                raise TypeError("it has not been given its parameters")
            factor = replace(factor, width=factor._draw((), stream(0)).size)
            points = factor.sample(2, stream(0))
            if has_gaps(points) or has_gaps(factor.log_density(points)):
                raise ValueError("its parameters are not valid")
        except (AttributeError, ValueError) as error:
            raise TypeError(str(error).splitlines()[0]) from None
        return factor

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
                f"{type_name(self.distribution)}. Give complete rows."
            )
        return self.distribution.marginal(columns)


@frozen
class Known(ClassDensities):
    """Each class is a product of independent factors, on successive features."""

    factors: tuple[tuple[Distribution, ...], ...]
    columns: Array  # the features that are not integrated out

    def log_density(self, X: Array) -> Array:
        full = np.full((len(X), width(self.factors[0])), np.nan)
        full[:, self.columns] = X
        result = np.zeros((len(X), len(self.factors)))
        for k, factors in enumerate(self.factors):
            parts = np.split(
                full, np.cumsum([factor.width for factor in factors[:-1]], dtype=int), axis=1
            )
            for factor, part in zip(factors, parts, strict=True):
                result[:, k] += factor.log_density(part)
        result[np.isinf(X).any(axis=1)] = np.nan  # a fault, which Bayes' rule then reports
        return result

    def form(self, n_features: int) -> Form:
        discrete = are_discrete(self.factors[0])
        return Form(tuple("discrete" if discrete[j] else "other" for j in self.columns))

    def marginal(self, columns: Array) -> "Known":
        return replace(self, columns=self.columns[columns])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return np.hstack([factor.sample(n, rng) for factor in self.factors[code]])[:, self.columns]


def known_densities(factors: Sequence[Sequence[Distribution]]) -> Normal | Known:
    """The class densities: as `Normal` if they all are, for which more is known."""
    parts = [[factor.normal() for factor in product] for product in factors]
    normals = [_joined([p for p in product if p]) for product in parts if all(product)]
    if len(normals) < len(factors):
        return Known(tuple(map(tuple, factors)), np.arange(width(factors[0])))
    means, matrices = zip(*normals, strict=True)
    shared = all(np.array_equal(matrix.values, matrices[0].values) for matrix in matrices)
    return Normal(np.array(means), matrices[:1] if shared else matrices)


def width(factors: Sequence[Distribution]) -> int:
    return sum(factor.width for factor in factors)


def _joined(parts: list[tuple[Array, Matrix]]) -> tuple[Array, Dense | Diagonal]:
    means, matrices = zip(*parts, strict=True)
    variances = np.concatenate([matrix.diagonal for matrix in matrices])
    if all(isinstance(m, Diagonal) or np.count_nonzero(m) == len(m.diagonal) for m in matrices):
        return np.concatenate(means), Diagonal(variances)
    return np.concatenate(means), Dense(block_diag(*(matrix.dense() for matrix in matrices)))


def are_discrete(factors: Sequence[Distribution]) -> list[bool]:
    """For each feature."""
    return [factor.is_discrete for factor in factors for _ in range(factor.width)]
