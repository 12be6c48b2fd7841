"""Missing cells under a normal model: their distribution given the rest of their row.

With precision P and residuals r, set to zero where they are missing, the missing block m has

    mean −P_mm⁻¹ (P r)_m    and    covariance P_mm⁻¹.

Integrating it out takes (P r)_mᵀ P_mm⁻¹ (P r)_m off the squared distance, and adds log |P_mm| to
log |Σ|. So a pattern costs one factorisation of the size of its missing block, and the patterns
with equally many missing cells are factorised in one call.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from genclass.core.matrices import Dense, Matrix, log_det_of_roots, symmetrised
from genclass.core.resources import blocks
from genclass.core.rows import Array, positions_of
from genclass.core.values import frozen


@frozen
class _Group:
    """Rows that have the same number of missing cells."""

    rows: Array
    patterns: Array  # (patterns, missing cells): their columns
    pattern_of_row: Array

    @property
    def columns(self) -> Array:
        return self.patterns[self.pattern_of_row]

    @property
    def cells(self) -> tuple[Array, Array]:
        return self.rows[:, None], self.columns

    @property
    def block(self) -> tuple[Array, Array]:
        """The index of each pattern's block in a matrix."""
        return self.patterns[:, :, None], self.patterns[:, None, :]


class MissingCells:
    """Where rows lack values, sorted once so that they can be filled many times.

    `matrix_of` says which matrix each row is under. Residuals may hold anything in missing cells.
    """

    def __init__(self, missing: Array, matrix_of: Array | int = 0) -> None:
        self.missing = missing
        incomplete = missing.any(axis=1)
        owners = np.unique(np.broadcast_to(matrix_of, len(missing))[incomplete]).tolist()
        self._rows = {g: np.flatnonzero(incomplete & (matrix_of == g)) for g in owners}
        self._groups = {g: list(_groups(missing[rows])) for g, rows in self._rows.items()}

    def means(self, residuals: Array, matrices: Sequence[Matrix]) -> Array:
        """The residuals, with each missing one at its conditional mean."""
        filled = np.where(self.missing, 0, residuals)
        for _ in self._fill(filled, matrices):
            pass
        return filled

    def expect(
        self, residuals: Array, matrices: Sequence[Matrix], weights: Array
    ) -> tuple[Array, tuple[Matrix, ...]]:
        """The same; and for each matrix, the weighted sum of its rows' conditional covariances."""
        filled = np.where(self.missing, 0, residuals)
        d = residuals.shape[1]
        totals = np.zeros((len(matrices), d * d))
        for g, rows, group, covariances in self._fill(filled, matrices):
            covariances *= np.bincount(group.pattern_of_row, weights[rows])[:, None, None]
            i, j = group.block
            np.add.at(totals[g], (d * i + j).ravel(), covariances.ravel())
        return filled, tuple(Dense(symmetrised(total)) for total in totals.reshape(-1, d, d))

    def draw(
        self, residuals: Array, matrices: Sequence[Matrix], rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The same residuals, and apart from them a draw of the noise about those means."""
        filled = np.where(self.missing, 0, residuals)
        noise = np.zeros(residuals.shape)
        for _, rows, group, covariances in self._fill(filled, matrices):
            roots = np.linalg.cholesky(covariances)[group.pattern_of_row]
            standard = rng.standard_normal((len(rows), roots.shape[1]))
            noise[rows[:, None], group.columns] = np.matvec(roots, standard)
        return filled, noise

    def _fill(
        self, residuals: Array, matrices: Sequence[Matrix]
    ) -> Iterator[tuple[int, Array, _Group, Array]]:
        """Write the conditional means in place, and give each group's conditional covariances."""
        for g, rows in self._rows.items():
            unit = np.sqrt(matrices[g].diagonal)  # pivoting goes by size, so take the units out
            precision = matrices[g].solve(np.diag(unit)) * unit
            pull = (residuals[rows] / unit) @ precision
            for group in self._groups[g]:
                covariances = np.linalg.inv(precision[group.block])
                shift = np.matvec(covariances[group.pattern_of_row], pull[group.cells])
                residuals[rows[group.rows, None], group.columns] = -shift * unit[group.columns]
                i, j = group.block
                yield g, rows[group.rows], group, covariances * (unit[i] * unit[j])


def observed_distances(
    X: Array, means: Array, precisions: Array, served: Sequence[slice]
) -> tuple[Array, Array]:
    """Squared distances on each row's observed cells, (S, C, n), under S sets of parameters; and
    what the missing cells add to each matrix's log determinant, (S, G, n or 1).

    Means are (S, C, d) and precisions (S, G, d, d). Matrix g serves the means `served[g]`.
    """
    S, C, _ = means.shape
    missing = np.isnan(X)
    groups = list(_groups(missing, copies=S))
    distances = np.empty((S, C, len(X)))
    log_det = np.zeros((S, len(served), len(X) if groups else 1))
    for g, own in enumerate(served):
        precision = precisions[:, g]
        centre = means[0, own].mean(axis=0)
        V = np.where(missing, 0, X - centre)
        offsets = means[:, own] - centre
        pull = V @ precision
        slopes = offsets @ precision
        distances[:, own] = (-2 * slopes) @ V.T
        distances[:, own] += np.einsum("snd,nd->sn", pull, V)[:, None]
        distances[:, own] += np.vecdot(slopes, offsets)[..., None]
        for group in groups:
            root = np.linalg.cholesky(precision[:, *group.block])[:, group.pattern_of_row]
            z = pull[:, group.rows, group.columns.T][:, None] - slopes[..., group.columns.T]
            for j in range(root.shape[2]):  # forward substitution, in all the matrices at once
                if j:
                    z[:, :, j] -= np.einsum("sni,scin->scn", root[:, :, j, :j], z[:, :, :j])
                z[:, :, j] /= root[:, None, :, j, j]
            distances[:, own, group.rows] -= np.einsum("scmn,scmn->scn", z, z)
            log_det[:, g, group.rows] = 2 * log_det_of_roots(root)
    return np.maximum(distances, 0, out=distances), log_det


def _groups(missing: Array, copies: int = 1) -> Iterator[_Group]:
    """Groups whose blocks stay in the cache when there are that many copies of them."""
    count = missing.sum(axis=1)
    for size in np.unique(count[count > 0]):
        rows = positions_of(count, size)
        columns = np.nonzero(missing[rows])[1].reshape(-1, size)
        order = np.lexsort(columns.T)
        rows = rows[order]
        columns = columns[order]
        pattern = np.concatenate([[0], (columns[1:] != columns[:-1]).any(axis=1).cumsum()])
        for block in blocks(len(rows), copies * size**2):
            _, first, pattern_of_row = np.unique(pattern[block], True, True)
            yield _Group(rows[block], columns[block][first], pattern_of_row)
