"""Where EM and the Gibbs sampler begin."""

from dataclasses import replace

import numpy as np

from genclass.core.arithmetic import nan_unless_above
from genclass.core.elliptical import Normal
from genclass.core.latent.completion import Completion
from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.membership import Unlabelled
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.matrices import Diagonal, squared_norm
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array, Rows, one_hot
from genclass.core.tally import Tally

_LLOYD_STEPS = 8


def as_extra_class(rows: Rows, unlabelled: Unlabelled | None) -> Rows:
    """All the rows, for what depends only on the columns' spread."""
    if unlabelled is None:
        return rows
    return replace(rows.followed_by(unlabelled.X, rows.n_classes), n_classes=rows.n_classes + 1)


def robust_start(rows: Rows) -> tuple[Array, Diagonal]:
    """The class medians, and variances from the median of the deviations that are not zero."""
    overall = _median(rows.X, np.zeros(rows.n_features))
    medians = np.array([_median(rows.X[rows.codes == k], overall) for k in range(rows.n_classes)])
    deviations = np.abs(rows.X - medians[rows.codes])
    typical = _median(nan_unless_above(deviations), np.abs(medians - overall).max(axis=0))
    typical[typical == 0] = 1  # constant among the labelled rows
    return medians, Diagonal((1.4826 * typical) ** 2)


def partition(
    rows: Rows,
    components: Components,
    classes: Parameters | Normal,
    rng: np.random.Generator | None = None,
) -> Completion:
    """Cut each class into its subclasses by k-means: from random rows, or else from slices.

    The metric is the diagonal of the class's covariance, which may see nothing but one common
    factor. So a random start also moves it a random way toward the whole covariance.
    """
    owners = rows.codes * (not components.structure.pooled)
    means = classes.means[rows.codes]
    cells = MissingCells(np.isnan(rows.X), owners)
    residuals, covariances = cells.expect(rows.X - means, classes.matrices, rows.repeats)
    weight = np.sqrt(rng.random()) if rng else 1
    codes = components.first[rows.codes]
    metrics = [(1 - weight) * m + weight * Diagonal(m.diagonal) for m in classes.matrices]
    for k in np.flatnonzero(components.subclasses > 1):
        own = rows.codes == k
        count = components.subclasses[k]
        X = metrics[owners[own][0]].whiten(residuals[own])
        weights = rows.repeats[own]
        cell = _nearest(X, rng.choice(X, count)) if rng else _slices(X, weights, count)
        for _ in range(_LLOYD_STEPS):
            members = one_hot(cell, count).T * weights
            cell = _nearest(X, ratio(members @ X, members.sum(axis=1, keepdims=True)))
        codes[own] += cell
    filled = replace(rows, X=means + residuals, codes=codes, n_classes=len(components))
    nothing = Moments.empty(components.layout, len(components), rows.n_features)
    return Completion(components, nothing, filled, covariances=covariances)


def _nearest(X: Array, centres: Array) -> Array:
    return (squared_norm(centres) - 2 * X @ centres.T).argmin(axis=1)


def _slices(X: Array, weights: Array, count: int) -> Array:
    """Cut the rows across their principal axis, into cells of equal weight."""
    gaps = X - np.average(X, 0, weights)
    scores = gaps @ np.linalg.svd(np.sqrt(weights[:, None]) * gaps, full_matrices=False).Vh[0]
    return Tally.of(scores, weights).quantiles(np.arange(1, count) / count).searchsorted(scores)


def _median(X: Array, default: Array) -> Array:
    """Of each column, or `default` where it has no value."""
    medians = np.ma.median(np.ma.masked_invalid(X), axis=0) if len(X) else default
    return np.where(np.ma.getmaskarray(medians), default, medians)
