"""Bayes' rule, p(k | x) ∝ p(k) f_k(x), in log space and block by block."""

from collections.abc import Callable

import numpy as np

from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities, integrate_missing, relative
from genclass.core.errors import DataError
from genclass.core.log_space import log
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array
from genclass.core.values import frozen

_LARGEST = 1e150  # squares of larger values overflow


_EVERY_COLUMN = Columns.all(0)  # it leaves none out, so passes on rows of any width


@frozen
class Rule:
    """Class densities and class probabilities. X has all d columns; every result is (n, K)."""

    densities: ClassDensities
    class_prior: Array
    columns: Columns = _EVERY_COLUMN

    def log_density(self, X: Array) -> Array:
        return self._map(X, lambda densities, X: densities.log_density(X))

    def log_joint(self, X: Array) -> Array:
        return self.log_density(X) + log(self.class_prior)

    def log_proba(self, X: Array) -> Array:
        return self._map(X, relative, lambda scores: log_posterior(scores, self.class_prior))

    def proba(self, X: Array) -> Array:
        return self._map(X, relative, lambda scores: posterior(scores, self.class_prior))

    def _map(
        self,
        X: Array,
        evaluate: Callable[[ClassDensities, Array], Array],
        finish: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        K = len(self.class_prior)
        result = np.empty((len(X), K), order="F")

        def fill(block: slice) -> None:
            rows = X[block].astype(float, copy=False)

            def checked(densities: ClassDensities, observed: Array) -> Array:
                values = evaluate(densities, observed)
                # Bad input shows in the K scores, which saves a pass over the d columns.
                if not np.isfinite(values.sum()):
                    require_finite(observed if observed is rows else rows)
                return values

            if not self.columns.keeps_all:
                require_finite(rows)
            with np.errstate(invalid="ignore", over="ignore"):
                values = integrate_missing(self.densities, self.columns.take(rows), checked)
                result[block] = finish(values)

        in_threads(fill, blocks(len(X), (X.shape[1] + K) // 4, least=256))
        return result


def posterior(log_density: Array, class_prior: Array) -> Array:
    """p(k | x) from log f_k(x)."""
    proba = _below_best(log_density, class_prior)
    np.exp(proba, out=proba)
    proba *= 1 / proba.sum(axis=1, keepdims=True)
    return proba


def log_posterior(log_density: Array, class_prior: Array) -> Array:
    """log p(k | x) from log f_k(x): finite however small the probability."""
    scores = _below_best(log_density, class_prior)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores


def require_finite(X: Array) -> None:
    """NaN is a missing value, but infinity is a fault."""
    columns = np.flatnonzero((np.abs(X) > np.float64(_LARGEST)).any(axis=0))
    if len(columns):
        raise DataError(
            "X contains infinity, or a value too large to square, in {columns}. Correct those "
            "values, or set them to NaN to treat them as missing.",
            columns=columns,
        )


def _below_best(log_density: Array, class_prior: Array) -> Array:
    scores = log_density + log(class_prior)
    best = scores.max(axis=1, keepdims=True)
    if best.min(initial=0) == -np.inf:
        # A point that is impossible in every class tells them apart no better than no point.
        impossible = best[:, 0] == -np.inf
        scores[impossible] = log(class_prior)
        best[impossible] = 0
    scores -= best
    return scores


def crossings(best: Callable[[Array], Array], x: Array, changes: Array) -> Array:
    """Where the `best` class changes between x[i] and x[i + 1], for each i in `changes`."""
    from scipy.optimize.elementwise import find_root  # slow to import

    def side(point: Array, before: Array) -> Array:
        return (best(point) == before) - 0.5

    return find_root(side, (x[changes], x[changes + 1]), args=(best(x[changes]),)).x
