"""Exact linear constraints among the columns, such as parts that add up to 100."""

import numpy as np
from scipy import linalg

from genclass.core.rows import Array, missing_patterns, positions_in
from genclass.core.values import frozen

_NEGLIGIBLE = 1e-6  # as an entry of a unit vector


@frozen
class Surface:
    """The rows whose z = (x − centre) / unit, on some columns, obey N z = 0."""

    columns: Array
    centre: Array
    unit: Array
    normals: Array  # N: orthonormal rows

    @classmethod
    def of(cls, constraints: Array, centre: Array, unit: Array) -> "Surface":
        """From rows c with c · (x − centre) = 0."""
        normals = np.linalg.qr((constraints * unit).T)[0].T
        columns = np.flatnonzero(np.abs(normals).max(axis=0) > _NEGLIGIBLE)
        return cls(columns, centre[columns], unit[columns], normals[:, columns])

    @property
    def redundant(self) -> Array:
        """The columns that the others determine best, wherever they stand. Of equals, the last."""
        tie_break = 1 + 1e-9 * positions_in(self.columns)
        pivots = linalg.qr(self.normals * tie_break, mode="r", pivoting=True)[1]
        return self.columns[pivots[: len(self.normals)]]

    def nearest(self, X: Array) -> Array:
        """Each row moved onto the surface, and with the missing cells that it determines."""
        Z = (X[:, self.columns] - self.centre) / self.unit
        for rows, observed in missing_patterns(Z):
            missing = np.delete(np.arange(Z.shape[1]), observed)
            seen, unseen = self.normals[:, observed], self.normals[:, missing]
            excess = Z[np.ix_(rows, observed)] @ seen.T
            # The missing cells take up what they can of the excess, and the others the rest.
            inverse = linalg.pinv(unseen, atol=_NEGLIGIBLE)
            filled = -excess @ inverse.T
            Z[np.ix_(rows, observed)] -= (excess + filled @ unseen.T) @ seen
            is_determined = np.vecdot(inverse, unseen.T) > 1 - _NEGLIGIBLE**2
            Z[np.ix_(rows, missing)] = np.where(is_determined, filled, np.nan)
        result = X.astype(float)
        result[:, self.columns] = self.centre + self.unit * Z
        return result
