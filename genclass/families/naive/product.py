"""Naive Bayes over columns of several kinds: a product of densities, and of their posteriors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from genclass.core.arithmetic import first_value, picked
from genclass.core.bayes.posterior import LogDensityDraws, Posterior
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities, Form, integrate_missing
from genclass.core.rows import Array
from genclass.core.rule import posterior
from genclass.core.values import frozen
from genclass.families.naive.tallied import columns_of


@frozen
class Parts:
    """One independent part for each kind of column that occurs."""

    kinds: tuple[str, ...]  # of each column
    parts: dict[str, Any]

    def columns(self, kind: str) -> Array:
        return columns_of(kind, self.kinds)

    def dimension(self, dim: str, kind: str) -> str:
        """Beside other parts, a part's dimension "feature" becomes, say, "normal_feature"."""
        return f"{kind}_{dim}" if dim.endswith("feature") and len(self.parts) > 1 else dim

    def split(self, X: Array) -> Iterator[tuple[Any, Array]]:
        """Each part with its columns of X."""
        for kind, part in self.parts.items():
            yield part, X if len(self.parts) == 1 else X[:, self.columns(kind)]

    def marginal(self, columns: Array) -> Self:
        chosen = {kind: np.flatnonzero(np.isin(self.columns(kind), columns)) for kind in self.parts}
        parts = {kind: self.parts[kind].marginal(c) for kind, c in chosen.items() if len(c)}
        return replace(self, kinds=picked(self.kinds, columns), parts=parts)

    def form(self, n_features: int) -> Form:
        return Form(self.kinds, "diagonal")

    def parameters(self) -> dict[str, Any]:
        """The parts' tables, with NaN in the columns of other kinds."""
        result = {}
        for kind, part in self.parts.items():
            for name, values in part.parameters().items():
                result[name] = values
                if isinstance(values, np.ndarray):
                    result[name] = np.full((len(values), len(self.kinds)), np.nan)
                    result[name][:, self.columns(kind)] = values
        return result

    def at_mean(self) -> "ProductDensities":
        return ProductDensities(self.kinds, self._each(lambda part: part.at_mean()))

    def _each(self, function: Callable[[Any], Any]) -> dict[str, Any]:
        return {kind: function(part) for kind, part in self.parts.items()}

    def _joined(self, n_rows: int, points: Callable[[Any], Array]) -> Array:
        X = np.empty((n_rows, len(self.kinds)))
        for kind, part in self.parts.items():
            X[:, self.columns(kind)] = points(part)
        return X


@frozen
class ProductDensities(Parts, ClassDensities):
    """f_k(x) = the product of the parts' densities."""

    def log_density(self, X: Array) -> Array:
        return self._sum(X, lambda part, X: part.log_density(X))

    def relative_log_density(self, X: Array) -> Array:
        return self._sum(X, lambda part, X: part.relative_log_density(X))

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self._joined(n, lambda part: part.sample(code, n, rng))

    def _sum(self, X: Array, evaluate: Callable[[ClassDensities, Array], Array]) -> Array:
        return np.asarray(sum(integrate_missing(*pair, evaluate) for pair in self.split(X)))


@frozen
class ProductPosterior(Parts, Posterior):
    """The parts' parameters are independent a posteriori."""

    @property
    def has_draws(self) -> bool:
        return any(part.has_draws for part in self.parts.values())

    def predictive(self) -> ProductDensities:
        return ProductDensities(self.kinds, self._each(lambda part: part.predictive()))

    def sampled(self, n: int, rng: np.random.Generator) -> "ProductDraws":
        return ProductDraws(self.kinds, self._each(lambda part: part.sampled(n, rng)))

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return {k: v for part in self.parts.values() for k, v in part.quantiles(levels).items()}

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        # The first part keeps the seed: on normal columns alone, the draws are the normal model's.
        parts = [part.conditioned(n_draws, seed + i) for i, part in enumerate(self.parts.values())]

        def log_density_draws(X: Array, edges: Array) -> Array:
            pairs = zip(parts, self.split(X), strict=True)
            return np.asarray(sum(draws(columns, edges) for draws, (_, columns) in pairs))

        return log_density_draws

    def effective_draws(self, X: Array, class_prior: Array) -> Array:
        log_densities = [part.predictive().log_density(columns) for part, columns in self.split(X)]
        counts = []
        for i, (part, columns) in enumerate(self.split(X)):
            if part.has_draws:
                # To one part, the evidence of the others is a class prior that differs by row.
                others = sum(log_densities[:i] + log_densities[i + 1 :], 0 * log_densities[i])
                counts.append(part.effective_draws(columns, posterior(others, class_prior)))
        return np.min(counts, axis=0)


@frozen
class ProductDraws(Parts, SampledPosterior):
    """Every part as draws."""

    @property
    def n_draws(self) -> int:
        return first_value(self.parts).n_draws

    def factors(self, X: Array) -> Iterator[Array]:
        for part, columns in self.split(X):
            yield from part.factors(columns)

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        return self._joined(len(codes), lambda part: part.replicate(codes, draws, rng))

    def variables(self) -> dict[str, Variable]:
        return {
            name: (tuple(self.dimension(dim, kind) for dim in dims), values)
            for kind, part in self.parts.items()
            for name, (dims, values) in part.variables().items()
        }
