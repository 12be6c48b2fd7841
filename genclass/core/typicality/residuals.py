"""Each row's gap from the mean of a given class, and what the precision matrix makes of it.

With P the inverse of the matrix on a row's observed columns, (P u)_j / P_jj is what the other
features leave unexplained of u_j, and 1 / P_jj is its variance.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from genclass.core.densities import missing_patterns
from genclass.core.elliptical import Elliptical
from genclass.core.matrices import Diagonal
from genclass.core.moments import ratio
from genclass.core.rows import Array


@dataclass(frozen=True, eq=False)
class Residuals:
    """The arrays are (n, d), and zero in missing cells."""

    gaps: Array  # u
    pulls: Array  # P u
    precisions: Array  # P_jj

    @classmethod
    def of(cls, densities: Elliptical, X: Array, codes: Array) -> "Residuals":
        gaps = X - densities.means[codes]
        missing = np.isnan(gaps)
        if all(isinstance(matrix, Diagonal) for matrix in densities.matrices):
            variances = densities.diagonals
            precisions = ~missing / (variances if densities.pooled else variances[codes])
            gaps[missing] = 0
            return cls(gaps, gaps * precisions, precisions)
        cells: Any
        pulls, precisions = np.zeros((2, *X.shape))
        for g, matrix in enumerate(densities.matrices):
            members = np.flatnonzero((codes == g) | densities.pooled)
            for rows, columns in missing_patterns(gaps[members]) if len(members) else ():
                if len(columns) == X.shape[1]:
                    block, cells = matrix, members[rows]
                elif len(columns):
                    block, cells = matrix.select(columns), np.ix_(members[rows], columns)
                else:
                    continue
                pulls[cells], precisions[cells] = block.solve(gaps[cells]), block.inverse_diagonal
        gaps[missing] = 0
        return cls(gaps, pulls, precisions)

    @property
    def n_observed(self) -> Array:
        return np.count_nonzero(self.precisions, axis=1)

    @property
    def distances(self) -> Array:
        """The squared Mahalanobis distances, (n,)."""
        return np.maximum(np.einsum("ij,ij->i", self.gaps, self.pulls), 0)

    @property
    def surprises(self) -> Array:
        """What integrating out each feature takes off the distance."""
        return self.pulls * ratio(self.pulls, self.precisions)
