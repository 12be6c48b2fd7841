"""Columns that carry no information, and the way back from the rest to all of them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from genclass.core.errors import NotEstimableError
from genclass.core.matrices import Dense, LowRank, Matrix
from genclass.core.moments import Moments, observed_moments, typical_variances
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.structure import POOLED_FULL
from genclass.core.surface import Surface
from genclass.core.values import frozen

# A feature depends on others if they leave less than this share of its variance unexplained.
DEPENDENT = 1e-10
# A feature is constant if its spread is this small beside its mean: a few rounding errors.
_CONSTANT = 4 * np.finfo(float).eps


@frozen
class Columns:
    """The columns that a model uses. Each of the others is `centre` plus a combination of them."""

    kept: Array
    centre: Array  # (d,)
    loadings: Array | None = None  # (kept, d), or None if the others are constant
    surface: Surface | None = None  # on which the training rows lay, and new rows are put

    @classmethod
    def all(cls, n_features: int) -> "Columns":
        return cls(np.arange(n_features), np.zeros(n_features))

    @classmethod
    def varying(cls, moments: Moments) -> "Columns":
        """Leave out the columns that are constant over all rows."""
        spread = np.sqrt(moments.total_variance)
        kept = np.flatnonzero(spread > _CONSTANT * np.abs(moments.grand_mean))
        if not len(kept):
            raise NotEstimableError("Every feature is constant. Give a feature that varies.")
        return cls(kept, moments.grand_mean)

    @classmethod
    def independent(cls, moments: Moments) -> "Columns":
        """Leave out, too, a column for each exact linear constraint that the rows obey."""
        varying = cls.varying(moments)
        kept = varying.kept
        if moments.n_rows <= len(kept) or isinstance(moments.within, LowRank):
            return varying  # with so few rows, any column is a combination of the others
        # A column that separates the classes widely would make others look dependent on it.
        if not len(suspects := dependent_columns(moments.within.select(kept))):
            return varying
        total = moments.within.plus_outer(moments.between).dense()
        dependent = np.intersect1d(dependent_columns(Dense(total).select(kept)), suspects)
        # If the distinct rows are too few, some direction also sets each class apart exactly.
        contrasts = np.maximum(np.count_nonzero(moments.count) - 1, 1)
        is_wide = len(suspects) - len(dependent) >= contrasts
        if is_wide or not len(dependent):
            return varying

        def loadings(free: Array) -> Array:
            return np.linalg.solve(total[np.ix_(free, free)], total[free])

        free = np.delete(kept, dependent)
        constraints = np.eye(len(total))[kept[dependent]]
        constraints[:, free] = -loadings(free)[:, kept[dependent]].T
        surface = Surface.of(constraints, varying.centre, np.sqrt(typical_variances(moments)))
        free = np.setdiff1d(kept, surface.redundant)
        return cls(free, varying.centre, loadings(free), surface)

    @property
    def ignored(self) -> Array:
        return np.delete(positions_in(self.centre), self.kept)

    @property
    def keeps_all(self) -> bool:
        return len(self.kept) == len(self.centre)

    def select(self, values: Array) -> Array:
        """Of values (…, d), those that belong to the columns in use."""
        return values if self.keeps_all else values[..., self.kept]

    def take(self, X: Array) -> Array:
        """Rows (n, d) as the model sees them: on its surface, and on the columns in use."""
        return self.select(X if self.surface is None else self.surface.nearest(X))

    def rows(self, rows: Rows) -> Rows:
        return replace(rows, X=self.take(rows.X))

    def blanked(self, X: Array) -> Array:
        """`take`, with the redundant columns in their places but constant."""
        return X if self.surface is None else self.pad(self.take(X))

    def around(self, inner: "Columns") -> "Columns":
        """The columns of a fit that chose `inner` among `blanked` rows."""
        return self if len(inner.kept) == len(self.kept) else replace(inner, surface=self.surface)

    def restore(self, points: Array) -> Array:
        """Points (…, kept) with the ignored columns filled in."""
        if self.keeps_all:
            return points
        restored = self.centre + self._extend(points - self.centre[self.kept])
        restored[..., self.kept] = points
        return restored

    def restore_covariance(self, covariance: Array) -> Array:
        if self.keeps_all:
            return covariance
        return self._extend(self._extend(covariance).swapaxes(-1, -2))

    def pad(self, values: Array) -> Array:
        """Values (…, kept) with zeros for the ignored columns."""
        padded = np.zeros((*values.shape[:-1], len(self.centre)))
        padded[..., self.kept] = values
        return padded

    def _extend(self, deviations: Array) -> Array:
        return self.pad(deviations) if self.loadings is None else deviations @ self.loadings


def columns_in_use(rows: Rows, independent: bool) -> Columns:
    """The columns that vary and, if asked, are no combination of others wherever that shows."""
    observed = observed_moments(rows, pooled=True)
    varying = Columns.varying(observed)
    missing = np.isnan(varying.select(rows.X))
    complete = rows[~missing.any(axis=1)]
    if not independent or complete.repeats.sum() <= len(varying.kept) + rows.n_classes:
        return varying
    X = np.where(np.isnan(complete.X), varying.centre, complete.X)
    moments = Moments.of(replace(complete, X=X), POOLED_FULL)
    if not moments.total_variance[varying.kept].all():
        return varying
    columns = Columns.independent(moments)
    if columns.loadings is None or not missing.any():
        return columns
    # The complete rows only suggest the combinations. They must hold in the other rows too.
    unit = np.sqrt(observed.total_variance)
    involved = np.abs(columns.loadings) * unit[columns.kept, None] > 1e-8 * unit
    deviations = rows.X - columns.centre
    kept = columns.select(deviations)
    error = np.abs(deviations - np.nan_to_num(kept) @ columns.loadings)
    broken = (error > 1e-4 * unit) & ~(np.isnan(kept) @ involved)
    return varying if broken[:, varying.kept].any() else columns


def dependent_columns(matrix: Matrix) -> Array:
    """The columns of a scatter or covariance that the columns before them determine."""
    matrix = matrix if isinstance(matrix, Dense) else Dense(matrix.dense())
    with suppress(np.linalg.LinAlgError):
        if matrix.unexplained.min() > np.sqrt(DEPENDENT):
            return np.empty(0, dtype=int)
    # Cholesky's algorithm, stepping over each column whose pivot vanishes beside the variances of
    # its regression's terms. Beside its own alone, a small part of a sum would hide in rounding.
    factor, inverse = np.zeros((2, *matrix.values.shape))
    for j, row in enumerate(matrix.values):
        residual = row[j:] - factor[j:, :j] @ factor[j, :j]
        terms = np.append(-factor[j, :j] @ inverse[:j, :j], 1)
        if residual[0] > DEPENDENT * (terms**2 @ matrix.diagonal[: j + 1]):
            factor[j:, j] = residual / np.sqrt(residual[0])
            inverse[j, : j + 1] = terms / factor[j, j]
    return np.flatnonzero(factor.diagonal() == 0)
