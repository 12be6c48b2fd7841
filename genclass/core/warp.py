"""A monotone transform of each feature that makes the classes more nearly normal.

    z = offset + slope · asinh((x − centre) / scale)

With the centre at the minimum it is a logarithm, at the maximum its mirror image, and at the median
it draws in both tails. Unlike a logarithm it is defined for every x.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from genclass.core.moments import ratio
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.values import field_values, frozen

# For each anchor, the scales that are tried, in units of the typical distance from it.
_SCALES = ((2, 0.6, 0.2, 0.05), (2, 0.7), (2, 0.6, 0.2))
_MARGIN = 3.0  # the log likelihood by which a warp must beat the identity


@frozen
class Warp:
    """The transforms of some columns; the others stay as they are. NaN passes through."""

    columns: Array  # in increasing order; the other arrays have one entry for each
    anchor: Array  # 0 for the minimum, 1 for the median, 2 for the maximum
    centre: Array
    scale: Array
    offset: Array  # these two keep each column's mean and variance, and so its units
    slope: Array

    @classmethod
    def of(cls, rows: Rows) -> "Warp":
        """For each column, the warp that best fits normal classes of equal spread."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            parts = [_choose(rows, run) for run in blocks(rows.n_features, len(rows))]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def forward(self, X: Array) -> Array:
        Z = X.astype(float)
        Z[..., self.columns] = self.offset + self.slope * np.arcsinh(self._scaled(X))
        return Z

    def rows(self, rows: Rows) -> Rows:
        return replace(rows, X=self.forward(rows.X))

    def inverse(self, Z: Array) -> Array:
        X = Z.astype(float)
        standard = (Z[..., self.columns] - self.offset) / self.slope
        X[..., self.columns] = self.centre + self.scale * np.sinh(standard.clip(-300, 300))
        return X

    def log_jacobian(self, X: Array) -> Array:
        """Σ log dz/dx over each row's observed cells."""
        return np.nansum(np.log(self.slope / self.scale / np.hypot(1, self._scaled(X))), axis=-1)

    def select(self, columns: Array) -> "Warp":
        """The warp of a table that has only these columns, given in increasing order."""
        kept = np.isin(self.columns, columns)
        own, *rest = (part[kept] for part in field_values(self).values())
        return Warp(np.searchsorted(columns, own), *rest)

    def _scaled(self, X: Array) -> Array:
        return (X[..., self.columns] - self.centre) / self.scale


def _choose(rows: Rows, run: slice) -> tuple[Array, ...]:
    """The fields of `Warp` for a run of columns, which are held as rows here."""
    X = np.array(rows.X[:, run].T, float, order="C")
    weights = np.where(np.isnan(X), 0, rows.repeats)
    anchors, typical, least, varied = _landmarks(X, weights)
    X = np.where(weights > 0, X, anchors[1, :, None])
    total = weights.sum(axis=1)
    n = len(rows)
    members = csr_array((np.ones(n), (rows.codes, np.arange(n))), shape=(rows.n_classes, n))
    counts = members @ weights.T

    def moments(Z: Array) -> tuple[Array, Array, Array]:
        """The mean, the variance, and the log likelihood of normal classes."""
        mean = np.vecdot(weights, Z) / total
        Z = Z - mean[:, None]
        weighted = weights * Z
        squares = np.vecdot(weighted, Z)
        within = squares - ratio((members @ weighted.T) ** 2, counts).sum(axis=0)
        # One more row with the total variance keeps a class of tied values from deciding.
        return mean, squares / total, -total / 2 * np.log(within + squares / total)

    def candidates() -> Iterator[tuple[Any, ...]]:
        for anchor, centre in enumerate(anchors):
            for factor in _SCALES[anchor]:
                scale = np.maximum(factor * typical[anchor], least[anchor])
                u = (X - centre[:, None]) / scale[:, None]
                mean, variance, fit = moments(np.arcsinh(u))
                fit -= np.vecdot(weights, np.log(1 + u * u)) / 2 + total * np.log(scale)
                yield fit, np.full(len(X), anchor), centre, scale, mean, variance

    raw_mean, raw_variance, raw_fit = moments(X)
    table = np.array(list(candidates()))
    best = np.nan_to_num(table[:, 0], nan=-np.inf).argmax(axis=0)
    columns = np.flatnonzero(varied & (np.fmax.reduce(table[:, 0]) > raw_fit + _MARGIN))
    _, anchor, centre, scale, mean, variance = table[best[columns], :, columns].T
    slope = np.sqrt(raw_variance[columns] / variance)
    offset = raw_mean[columns] - slope * mean
    return columns + run.start, anchor.astype(int), centre, scale, offset, slope


def _landmarks(X: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """The anchors (3, d), the typical distances and least scales there, and what can be warped."""
    order = X.argsort(axis=1)
    each = positions_in(X)
    X = X[each[:, None], order]
    below = weights[each[:, None], order].cumsum(axis=1)

    def quantile(weight: Array) -> Array:
        return X[each, (below >= weight[:, None] * (1 - 1e-9)).argmax(axis=1)]

    total = below[:, -1]
    anchors = np.array([X[:, 0], quantile(total / 2), quantile(total)])
    # Most values may tie with an anchor, so a distance is measured on those that do not.
    lowest = below[each, (X[:, :1] >= X).sum(axis=1) - 1]
    highest = anchors[2, :, None] > X
    under_highest = np.where(highest, below, 0).max(axis=1)
    typical = np.array(
        [
            quantile((lowest + total) / 2) - anchors[0],
            (quantile(0.8 * total) - quantile(0.2 * total)) / 2,
            anchors[2] - quantile(under_highest / 2),
        ]
    )
    # On a scale below the data's resolution, ties would make any likelihood unbounded.
    gaps = np.diff(X, axis=1, append=np.nan)
    gaps = np.sort(np.where(gaps > 0, gaps, np.inf), axis=1)
    n_gaps = np.isfinite(gaps).sum(axis=1)
    distances = np.abs(X - anchors[..., None])
    nearest = np.where(distances > 0, distances, np.inf).min(axis=2)
    return anchors, typical, np.maximum(gaps[each, n_gaps // 2], nearest), n_gaps > 1
