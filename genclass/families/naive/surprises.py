"""How far out a row lies under each kind of column: see `core.typicality.oddness`."""

import numpy as np
from scipy import special

from genclass.core.densities import ClassDensities
from genclass.core.rows import Array, of_own_class
from genclass.core.typicality.oddness import oddness, or_zero, summed_surprises, surprises
from genclass.families.naive.discrete.densities import (
    Categorical,
    NegativeBinomial,
    Poisson,
    level_positions,
)
from genclass.families.naive.kernel.densities import KernelDensities
from genclass.families.naive.kernel.splines import LogSplines
from genclass.families.naive.product import ProductDensities

oddness.register(
    ProductDensities | KernelDensities | LogSplines | Categorical | Poisson | NegativeBinomial,
    summed_surprises,
)


@surprises.register
def _(densities: ProductDensities, X: Array, codes: Array) -> Array:
    result = np.empty(X.shape)
    for kind, part in densities.parts.items():
        result[:, densities.columns(kind)] = surprises(part, X[:, densities.columns(kind)], codes)
    return result


@surprises.register
def _(densities: Categorical, X: Array, codes: Array) -> Array:
    """By the chance of a rarer level, with ties counting half, moved to a mean of 1."""
    result = np.empty(X.shape)
    for j, (table, levels) in enumerate(zip(densities.tables, level_positions(X).T, strict=True)):
        is_seen = (table < 1).any(axis=0)  # a fold may lack some levels
        table = table * is_seen
        ordered = np.sort(table, axis=1)
        below = np.pad(ordered.cumsum(axis=1), ((0, 0), (1, 0)))
        tails = [
            total[ranked.searchsorted(p)] + total[ranked.searchsorted(p, "right")]
            for p, ranked, total in zip(table, ordered, below, strict=True)
        ]
        squares = special.ndtri(np.maximum(tails, 1e-100) / 4) ** 2
        squares += 1 - (table * squares).sum(axis=1, keepdims=True)
        # The levels that it lacks count as usual.
        squares = np.pad(np.where(is_seen, squares.clip(0), 1), ((0, 0), (0, 1)), constant_values=1)
        result[:, j] = np.where(levels < 0, 0, squares[codes, levels.clip(max=table.shape[1])])
    return result


@surprises.register
def _(densities: Poisson, X: Array, codes: Array) -> Array:
    return or_zero(2 * special.kl_div(X, densities.rates[codes]))


@surprises.register
def _(densities: NegativeBinomial, X: Array, codes: Array) -> Array:
    return surprises(Poisson(densities.events / densities.exposure), X, codes)


@surprises.register
def _(densities: KernelDensities, X: Array, codes: Array) -> Array:
    """Measured from the peak of a normal with the same variance."""
    scatter = np.array([[t.scatter / t.size for t in feature] for feature in densities.tallies]).T
    peaks = -np.log(2 * np.pi * (scatter + densities.bandwidths**2)) / 2
    return _below_peaks(densities, peaks, X, codes)


@surprises.register
def _(densities: LogSplines, X: Array, codes: Array) -> Array:
    return _below_peaks(densities, densities.heights.max(axis=2), X, codes)


def _below_peaks(densities: ClassDensities, peaks: Array, X: Array, codes: Array) -> Array:
    each = [
        of_own_class(densities.marginal(np.array([j])).log_density(x[:, None]), codes)
        for j, x in enumerate(X.T)
    ]
    return np.where(np.isnan(X), 0, 2 * (peaks[codes] - np.transpose(each)).clip(min=0))
