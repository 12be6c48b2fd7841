"""Missing cells under a normal model: their mean and covariance, given the rest of their row.

With precision P and residuals r, the missing block m has mean −P_mm⁻¹ P_mo r_o and covariance
P_mm⁻¹. So a pattern costs one inverse of the size of its hole, and all patterns with equally many
missing cells are inverted in one call.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from genclass.core.elliptical import Elliptical
from genclass.core.matrices import Dense, Matrix
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows


@dataclass(frozen=True, eq=False)
class _Group:
    """Rows that have the same number of missing cells."""

    rows: Array
    patterns: Array  # (patterns, missing cells): their columns
    pattern_of_row: Array


class Holes:
    """Where some rows lack values, sorted once so that they can be filled many times."""

    def __init__(self, rows: Rows, pooled: bool) -> None:
        self.rows = rows
        self.missing = np.isnan(rows.X)
        codes = np.arange(rows.n_classes)
        self.members = (
            [np.arange(len(rows))] if pooled else [np.flatnonzero(rows.codes == k) for k in codes]
        )
        self._groups = [list(_groups(self.missing[members])) for members in self.members]

    def fill(self, densities: Elliptical) -> tuple[Array, tuple[Matrix, ...]]:
        """Residuals from the class means (n, d), each missing one at its conditional mean; and
        for each matrix, the weighted sum of the conditional covariances of its rows.
        """
        residuals = self.rows.X - densities.means[self.rows.codes]
        residuals[self.missing] = 0
        d, repeats = residuals.shape[1], self.rows.repeats
        doubts = []
        for matrix, members, groups in zip(
            densities.matrices, self.members, self._groups, strict=True
        ):
            doubt = np.zeros((d, d))
            if groups:
                residuals[members], doubt = _fill(
                    residuals[members], repeats[members], matrix, groups
                )
            doubts.append(Dense(doubt))
        return residuals, tuple(doubts)


def _groups(missing: Array) -> Iterator[_Group]:
    count = missing.sum(axis=1)
    for size in np.unique(count[count > 0]):
        rows = np.flatnonzero(count == size)
        columns = np.nonzero(missing[rows])[1].reshape(-1, size)
        order = np.lexsort(columns.T)
        for block in blocks(len(rows), size**2):
            holes = columns[order[block]]
            is_new = np.r_[True, (holes[1:] != holes[:-1]).any(axis=1)]
            yield _Group(rows[order[block]], holes[is_new], is_new.cumsum() - 1)


def _fill(
    residuals: Array, repeats: Array, covariance: Matrix, groups: list[_Group]
) -> tuple[Array, Array]:
    d = residuals.shape[1]
    unit = np.sqrt(covariance.diagonal)  # pivoting goes by size, so take the units out
    precision = covariance.solve(np.diag(unit)) * unit
    pull = (residuals / unit) @ precision
    doubt = np.zeros(d * d)
    for group in groups:
        cells = d * group.patterns[:, :, None] + group.patterns[:, None, :]
        conditional = np.linalg.inv(precision.take(cells))
        columns = group.patterns[group.pattern_of_row]
        where = group.rows[:, None], columns
        shift = np.einsum("ijk,ik->ij", conditional[group.pattern_of_row], pull[where])
        residuals[where] = -shift * unit[columns]
        conditional *= np.bincount(group.pattern_of_row, repeats[group.rows])[:, None, None]
        np.add.at(doubt, cells.ravel(), conditional.ravel())
    doubt = doubt.reshape(d, d)
    return residuals, (doubt + doubt.T) / 2 * np.outer(unit, unit)
