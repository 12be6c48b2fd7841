"""Statistics that grow when one assumption about the class densities fails, and little otherwise.

Each takes the rows class by class, with NaN where a value is missing. None depends on the means or
the units, so under a normal model its distribution is the same for all parameter values:
replicates at the estimates are then replicates from the posterior predictive.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import special, stats

from genclass.core.matrices import squared_norm
from genclass.core.moments import ratio
from genclass.core.rows import Array, is_observed, n_observed
from genclass.core.values import frozen

type Classes = Sequence[Array]  # the rows (n_k, d) of each class

_MOST_LEVELS = 10
_ENOUGH_LARGER = 5


@frozen
class Misfit:
    """A statistic, and the place where the assumption fails most, with the size of the failure."""

    statistic: float  # the evidence, which grows with the rows
    effect: float  # how much the failure matters, which does not
    size: float = np.nan
    code: int = 0
    columns: tuple[int, ...] = ()


def sequential_test(observed: Misfit, replicates: Iterable[Misfit]) -> tuple[float, list[Misfit]]:
    """The Monte Carlo p-value, and the replicates that it took.

    It stops once enough of them are as large as the observed statistic (Besag and Clifford).
    """
    taken = []
    larger = 0
    for replicate in replicates:
        taken.append(replicate)
        larger += replicate.statistic >= observed.statistic
        if larger == _ENOUGH_LARGER:
            return larger / len(taken), taken
    return (larger + 1) / (len(taken) + 1), taken


def tails(classes: Classes) -> Misfit:
    """Mardia's kurtosis, as a multiple of a normal's. Each class has its own scale."""
    residuals = [*map(_residuals, classes)]
    pooled = _whitener(np.vstack(residuals))
    radii = []
    for own in residuals:
        enough = len(own) > 3 * own.shape[1]
        squares = squared_norm(own @ (_whitener(own) if enough else pooled))
        radii.append(squares / (squares.mean() or 1))
    kurtosis = np.mean(np.concatenate(radii) ** 2) / (1 + 2 / max(pooled.shape[1], 1))
    return Misfit(kurtosis, np.log(kurtosis or 1), kurtosis)


def shape(classes: Classes) -> Misfit:
    """The worst skew, flat top or lump of ties in a feature, in about its standard errors.

    It uses quantiles, which heavy tails barely move.
    """
    effects = []
    counts = []
    for X in classes:
        count = n_observed(X.T)
        lowest, low, median, high, highest = _quantiles(X, count, [0.1, 0.3, 0.5, 0.7, 0.9])
        width = highest - lowest
        skew = np.where(width > 0, ratio(np.abs(highest + lowest - 2 * median), width), 1)
        flatness = ratio(high - low, width) - special.ndtri(0.7) / special.ndtri(0.9)
        effects.append(np.where(count > 4, np.maximum(skew, 2 * flatness), 0))
        counts.append(count)
    return _worst(np.array(effects), np.sqrt(counts))


def unequal_covariances(classes: Classes) -> Misfit:
    """Box's M, once the lengths of each class's whitened rows are a normal's by rank.

    So heavy tails do not count as a difference. The effect is about the nats that a row's density
    loses by it.
    """
    residuals = [*map(_residuals, classes)]
    whitener = _whitener(np.vstack(residuals))
    d = whitener.shape[1]
    tamed = []
    for V in (own @ whitener for own in residuals):
        squares = squared_norm(V)
        normal = special.chdtri(max(d, 1), 1 - stats.rankdata(squares) / (len(V) + 1))
        size = stats.gmean((squares + 1e-3 * squares.mean() + 1e-300) / normal)
        tamed.append(V * np.sqrt(ratio(size * normal, squares))[:, None])
    sizes = np.array([*map(len, classes)])[:, None]
    root = _whitener(np.vstack(tamed)) * np.sqrt((sizes - 1).sum())
    # The ridge keeps a class with few rows for its features from deciding alone.
    scatters = [root.T @ (V.T @ V) @ root for V in tamed]
    ratios = (np.linalg.eigvalsh(scatters) + (d / sizes) ** 2) / (sizes - 1)
    gaps = (sizes * (ratios - np.log(ratios) - 1)).sum(axis=1)
    return Misfit(gaps.sum(), gaps.sum() / (2 * sizes.sum()), code=int(gaps.argmax()))


def unequal_variances(classes: Classes) -> Misfit:
    """The ratio of the largest to the smallest spread of a feature, as mean absolute deviations."""
    deviations = np.abs(np.vstack([*map(_residuals, classes)]))
    spread = ratio(deviations.sum(axis=0), n_observed(np.vstack(classes).T))
    factor = spread.max() / max(spread.min(), 1e-12 * spread.max(), np.finfo(float).tiny)
    return Misfit(
        factor, np.log(factor or 1), factor, columns=(int(spread.argmax()), int(spread.argmin()))
    )


def dependence(categorical: Array) -> Callable[[Classes], Misfit]:
    """The mean of n_k r² over classes and pairs of features, for their rank correlations r.

    A categorical column counts as an indicator for each of its commonest levels. The effect is
    about the nats that a row's density loses by the correlations.
    """

    def misfit(classes: Classes) -> Misfit:
        total = 0.0
        worst = (0.0, 0.0, 0, (0, 1))
        for code, X in enumerate(classes):
            scores, owner = _rank_scores(X, categorical)
            scores = ratio(scores, np.sqrt(squared_norm(scores.T)))
            correlation = np.where(owner[:, None] < owner, scores.T @ scores, 0)
            evidence = (len(X) - 1) * correlation**2
            total += evidence.sum()
            i, j = divmod(int(evidence.argmax()), len(owner))
            worst = max(worst, (evidence[i, j], correlation[i, j], code, (owner[i], owner[j])))
        d = len(categorical)
        effect = total / (2 * sum(map(len, classes)))
        return Misfit(total / (len(classes) * d * (d - 1) / 2), effect, *worst[1:])

    return misfit


def overdispersion(classes: Classes) -> Misfit:
    """The largest excess of a count's variance over its mean, in standard errors."""
    count = np.array([n_observed(X.T) for X in classes])
    mean = ratio(np.array([np.nansum(X, axis=0) for X in classes]), count)
    scatter = np.array([squared_norm(_residuals(X).T) for X in classes])
    index = ratio(scatter, mean * (count - 1))
    return _worst(index - 1, np.sqrt(np.maximum(count - 1, 0) / 2), index)


def _quantiles(X: Array, count: Array, levels: list[float]) -> Array:
    """Of each column. Ties are spread over its finest step, so that rounding is no fault."""
    ordered = np.sort(X, axis=0)
    ranks = np.outer(levels, np.maximum(count - 1, 0)).round().astype(int)
    values = np.take_along_axis(ordered, ranks, axis=0)
    gaps = np.diff(ordered, axis=0)
    step = np.nan_to_num(gaps.min(axis=0, where=gaps > 0, initial=np.inf), posinf=0)
    step *= (gaps > 0).sum(axis=0) > 2  # two or three values are no rounded normal
    below = (ordered < values[:, None]).sum(axis=1)
    tied = (ordered == values[:, None]).sum(axis=1)
    return values + step * (ratio(ranks - below + 0.5, tied) - 0.5)


def _worst(effects: Array, precisions: Array, sizes: Array | None = None) -> Misfit:
    """The class and column whose effect is the most standard errors."""
    scores = effects * precisions
    at = code, column = divmod(int(scores.argmax()), scores.shape[1])
    return Misfit(scores[at], effects[at], np.nan if sizes is None else sizes[at], code, (column,))


def _residuals(X: Array) -> Array:
    """From the column means, and zero where a value is missing."""
    observed = is_observed(X)
    X = X - np.fmin.reduce(X, axis=0)  # so that a constant column gives exactly zero
    return np.where(observed, X - ratio(np.nansum(X, axis=0), observed.sum(axis=0)), 0)


def _whitener(residuals: Array) -> Array:
    """R (d, rank) such that residuals · R has orthonormal columns."""
    scatter = residuals.T @ residuals
    inverse_unit = ratio(np.asarray(scatter.diagonal() > 0), np.sqrt(scatter.diagonal()))
    values, vectors = np.linalg.eigh(scatter * np.outer(inverse_unit, inverse_unit))
    spanned = values > 1e-12
    return inverse_unit[:, None] * vectors[:, spanned] / np.sqrt(values[spanned])


def _rank_scores(X: Array, categorical: Array) -> tuple[Array, Array]:
    """Centred ranks or indicators, and the column of X that each stands for."""
    numeric = X[:, ~categorical]
    missing = np.isnan(X)
    ranks = stats.rankdata(np.where(np.isnan(numeric), np.inf, numeric), axis=0)
    scores = [ranks]
    owner = [np.flatnonzero(~categorical)]
    for j in np.flatnonzero(categorical):
        levels, counts = np.unique(X[~missing[:, j], j], return_counts=True)
        # Of two levels, one indicator says all.
        levels = levels[np.argsort(-counts)[: 1 if len(levels) == 2 else _MOST_LEVELS]]
        scores.append(X[:, j, None] == (levels if len(levels) else [0]))
        owner.append(np.full(scores[-1].shape[1], j))
    owners = np.concatenate(owner)
    return _residuals(np.where(missing[:, owners], np.nan, np.hstack(scores))), owners
