"""Ridge regression of the class indicators on radial functions, for classes of several lumps."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics.pairwise import euclidean_distances

from genclass.core.arithmetic import normalised
from genclass.core.matrices import squared_norm
from genclass.core.rows import Array, positions_of
from genclass.core.values import frozen
from genclass.stack.learners.folded import Folded
from genclass.tables.rare_levels import FEWEST_ROWS

_MOST_CENTRES = 512
_ROWS_FOR_CELLS = 3000
_RIDGE = 0.1
_RATE = 2.0
_OWN, _POOLED = 0.8, 0.05  # how much of its own cell's covariance a centre has, and of all cells'
_GAIN = 6.0  # turns a fitted indicator into log odds of about the right size


@frozen
class Radial:
    """scores = intercept + Σ_c weight_c / (1 + rate · |z − c|² / d)². No centre c is a row."""

    centres: Array  # (m, d)
    weights: Array  # (F, K, m + 1)
    rate: float = _RATE

    @classmethod
    def of(cls, rows: Folded, rng: np.random.Generator, effort: int) -> "Radial":
        Z = rows.Z.astype(float)
        centres = _centres(Z[:_ROWS_FOR_CELLS], rng)
        basis, among_centres = (
            _basis(euclidean_distances(V, centres, squared=True), _RATE / Z.shape[1])
            for V in (Z, centres)
        )
        m = len(centres)
        penalty = 1e-6 * np.eye(m + 1)
        penalty[:m, :m] += _RIDGE / effort * among_centres[:, :m]
        targets = rows.indicators - np.exp(rows.log_shares)
        repeats = rows.weights.max(axis=0)[0]
        scaled = basis * np.sqrt(repeats)[:, None]
        gram = scaled.T @ scaled + penalty
        solved = []
        for weights, target in zip(rows.weights, targets, strict=True):
            out = scaled[weights[0] == 0]
            factor = cho_factor((gram - out.T @ out).T, overwrite_a=True, check_finite=False)
            solved.append(cho_solve(factor, (target * weights @ basis).T, check_finite=False).T)
        return cls(centres, _GAIN * np.array(solved))

    def project(self, Z: Array) -> Array:
        return self.centres @ Z.T

    def scores(self, projected: Array, squared_lengths: Array) -> Array:
        distances = squared_norm(self.centres)[:, None] - 2 * projected + squared_lengths
        F, K, m = self.weights.shape
        basis = _basis(distances.T, self.rate / self.centres.shape[1])
        return (self.weights.reshape(-1, m) @ basis.T).reshape(F, K, -1)


def _basis(squared_distances: Array, rate: float) -> Array:
    """The radial functions and a constant, (n, m + 1)."""
    basis = np.ones_like(squared_distances, shape=np.add(squared_distances.shape, (0, 1)))
    basis[:, :-1] = np.square(1 / (1 + rate * squared_distances))
    return basis


def _centres(Z: Array, rng: np.random.Generator) -> Array:
    """Simulated points that lie as the rows do: draws from a normal for each cell of close rows.

    Its covariance is partly that of all cells, so that the draws do not span the cell's own rows.
    """
    Z = Z[np.sort(np.unique(Z @ rng.standard_normal(Z.shape[1]), return_index=True)[1])]
    n = len(Z)
    m = min(_MOST_CENTRES, 3 * n // 2)
    cell = _cells(Z, min(n // FEWEST_ROWS, m))
    means = _means(Z, cell)
    drawn = np.sort(cell)[np.arange(m) * n // m]
    variances = _OWN * normalised(drawn[:, None] == cell) + _POOLED / n
    return means[drawn] + rng.standard_normal((m, n)) * np.sqrt(variances) @ (Z - means[cell])


def _cells(Z: Array, count: int) -> Array:
    """Two steps of k-means, after which the smallest cells are shared out among the others."""
    means = Z[: max(count, 1)]
    for _ in range(2):
        means = _means(Z, euclidean_distances(Z, means, squared=True).argmin(axis=1))
    distances = euclidean_distances(Z, means, squared=True)
    cell = distances.argmin(axis=1)
    size = np.bincount(cell, minlength=len(means))
    for c in size.argsort(kind="stable")[:-1]:
        if len(members := positions_of(cell, c)) < FEWEST_ROWS:
            distances[:, c] = np.inf
            cell[members] = distances[members].argmin(axis=1)
    return np.unique(cell, return_inverse=True)[1]


def _means(Z: Array, cell: Array) -> Array:
    members = cell == np.unique(cell)[:, None]
    return normalised(members) @ Z
