"""What every classifier ends in: K class densities."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from genclass.core.rows import Array, is_complete, missing_patterns
from genclass.core.values import field_values


@dataclass(frozen=True)
class Form:
    """What some class densities assume, for `summary`, `diagnose` and the plots."""

    # Of each feature: "normal", "student", "kernel", "categorical", "poisson", or a model's own.
    kinds: tuple[str, ...]
    shape: Literal["full", "diagonal", "isotropic"] = "full"  # all but "full" are independent
    pooled: bool = False  # whether the classes share their covariance

    def columns(self, *kinds: str) -> Array:
        return np.flatnonzero(np.isin(self.kinds, kinds))

    def matrix_entries(self, n_classes: int) -> int:
        """Of the full covariance matrices, if there are any."""
        return (self.shape == "full") * (1 if self.pooled else n_classes) * len(self.kinds) ** 2


class ClassDensities(ABC):
    """Densities f_1 … f_K on d features.

    X is a block of float rows (n, d), never changed. A density may skip missing values itself, or
    give NaN for those rows: `integrate_missing` then asks its `marginal`.
    """

    @abstractmethod
    def log_density(self, X: Array) -> Array:
        """log f_k(x), (n, K)."""

    @abstractmethod
    def marginal(self, columns: Array) -> "ClassDensities":
        """The densities of these columns alone, given in increasing order."""

    @abstractmethod
    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        """n points from one class, (n, d)."""

    def sample_each(self, counts: Iterable[int], rng: np.random.Generator) -> Array:
        """So many points from each class, one class after another."""
        return np.vstack([self.sample(k, n, rng) for k, n in enumerate(counts) if n])

    def form(self, n_features: int) -> Form:
        return Form(("other",) * n_features)

    def parameters(self) -> dict[str, Any]:
        """By name: numbers, or tables (K, d) with a single row if the classes share them."""
        return {}

    def normal(self) -> Any:
        """The `Normal` densities with the same contours, or None unless those are ellipses."""
        return None

    def relative_log_density(self, X: Array) -> Array:
        """log f_k(x), less any term common to the classes that is dear to compute."""
        return self.log_density(X)


class ByFeature:
    """A dataclass of independent features, which lie on the second axis of each of its arrays."""

    def marginal(self: Any, columns: Array) -> Any:
        parts = field_values(self).items()
        return replace(self, **{k: v[:, columns] for k, v in parts if np.ndim(v) > 1})


def relative(densities: ClassDensities, X: Array) -> Array:
    return densities.relative_log_density(X)


def integrate_missing(
    densities: ClassDensities,
    X: Array,
    evaluate: Callable[[ClassDensities, Array], Array] = lambda f, X: f.log_density(X),
    if_empty: float = 0.0,
) -> Array:
    """The log density, or `evaluate`, on each row's observed columns; `if_empty` if it has none."""
    values = evaluate(densities, X)
    if not np.isnan(values.max(initial=0)):
        return values
    incomplete = np.flatnonzero(~is_complete(values))
    for members, columns in missing_patterns(X[incomplete]):
        rows = incomplete[members]
        values[rows] = (
            evaluate(densities.marginal(columns), X[np.ix_(rows, columns)])
            if len(columns)
            else if_empty
        )
    return values
