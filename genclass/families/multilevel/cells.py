"""Grouped rows reduced to cells: the rows of one class in one group."""

from functools import cached_property

import numpy as np
from scipy import sparse

from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows, one_hot
from genclass.core.values import frozen


@frozen
class Cells:
    """All that the effects depend on, so that the cost follows the groups and not the rows."""

    group: Array  # (J,), in increasing order
    code: Array  # (J,)
    count: Array  # (J,)
    mean: Array  # (J, d + q): of the features, and then of the covariates


@frozen
class Layout:
    """The cells of complete rows, the scatter within them, and the effects that they can show."""

    cells: Cells
    cell_of_row: Array
    scatter: Array  # (d + q, d + q)
    n_classes: int
    d: int

    @classmethod
    def of(cls, rows: Rows) -> "Layout":
        """Without groups, the rows are one group."""
        n, K = len(rows), rows.n_classes
        X = rows.X if rows.covariates is None else np.hstack([rows.X, rows.covariates])
        groups = np.zeros(n, int) if rows.groups is None else rows.groups
        keys, cell = np.unique(groups * K + rows.codes, return_inverse=True)
        count = np.bincount(cell, rows.repeats)
        mean = sparse.csc_array((rows.repeats, cell, np.arange(n + 1))) @ X / count[:, None]
        scatter = np.zeros((X.shape[1],) * 2)
        for run in blocks(n, X.shape[1], least=1000):
            gaps = (X[run] - mean[cell[run]]) * np.sqrt(rows.repeats[run])[:, None]
            scatter += gaps.T @ gaps
        return cls(Cells(*np.divmod(keys, K), count, mean), cell, scatter, K, rows.n_features)

    @cached_property
    def design(self) -> Array:
        """U (J, p), whose coefficients Θ are the class means and then the covariates' slopes."""
        return np.hstack([one_hot(self.cells.code, self.n_classes), self.cells.mean[:, self.d :]])

    @cached_property
    def group_of(self) -> Array:
        return np.unique(self.cells.group, return_inverse=True)[1]

    @cached_property
    def _starts(self) -> Array:
        return np.flatnonzero(np.diff(self.group_of, prepend=-1))

    def by_group(self, values: Array, axis: int = -2) -> Array:
        """Sums over each group's cells."""
        return np.add.reduceat(values, self._starts, axis)

    @property
    def is_nested(self) -> bool:
        """Whether each group has one class. Its b and c then merge, and are fitted as c."""
        return len(self._starts) == len(self.group_of)

    @cached_property
    def dof(self) -> Array:
        """The degrees of freedom of e, b and c; zero for an effect that the cells cannot show.

        With one row in each cell, c merges with e.
        """
        J, G, K = len(self.group_of), len(self._starts), len(np.unique(self.cells.code))
        b = 0 if self.is_nested else G - 1
        c = max(J - K - b, 0) * (self.cells.count.max() > 1)
        return np.array([self.cells.count.sum() - K - b - c, b, c], float)

    @cached_property
    def typical_count(self) -> float:
        """The rows of a cell, or 1 if cells have no effects."""
        return 1 / np.mean(1 / self.cells.count) if self.dof[2] else 1.0

    def residual_scatter(self, slopes: Array) -> Array:
        """Of x − Γz within the cells."""
        contrast = np.vstack([np.eye(self.d), -slopes])
        return contrast.T @ self.scatter @ contrast
