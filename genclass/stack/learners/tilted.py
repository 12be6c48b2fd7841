"""Class densities from a discriminative fit: f_k(x) = f(x) · p(k | x) / p(k)."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax
from scipy.stats import norm, qmc
from sklearn.decomposition import PCA

from genclass.core.arithmetic import normalised
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Normal
from genclass.core.log_space import log_mean_exp
from genclass.core.matrices import low_rank, squared_norm
from genclass.core.resources import blocks
from genclass.core.rows import Array, is_complete, n_observed
from genclass.core.values import frozen
from genclass.stack.learners.folded import Scorer
from genclass.tables.rare_levels import FEWEST_ROWS

_MOST_FACTORS = 16
FAR = 8.0  # standard deviations, beyond which a learner has nothing to go by


@frozen
class Factors:
    """A normal distribution of all rows, whatever their class: z = uᵀ loadings + noise."""

    loadings: Array  # (q, d)
    noise: Array  # (d,) variances
    n_completions: int = 8  # of a row with missing cells

    @classmethod
    def of(cls, Z: Array) -> "Factors":
        """Probabilistic principal components of standardised, complete rows."""
        n, d = Z.shape
        q = min(_MOST_FACTORS, d - 1, n // FEWEST_ROWS)
        axes = PCA(q, svd_solver="full" if d > n else "covariance_eigh").fit(Z)
        loadings = axes.components_ * np.sqrt(
            (axes.explained_variance_[:, None] - axes.noise_variance_).clip(0)
        )
        return cls(loadings, (1 - np.square(loadings).sum(axis=0)).clip(0.01))

    def completions(self, Z: Array) -> Array:
        """Draws (S, n, d) of the rows given their observed cells, the same in every call."""
        q = len(self.loadings)
        missing = np.isnan(Z)
        weighted = (~missing / self.noise)[:, None] * self.loadings
        root = np.linalg.inv(np.linalg.cholesky(weighted @ self.loadings.T + np.eye(q)))
        whitened = np.matvec(root, np.matvec(weighted, np.where(missing, 0, Z)))
        factors, noise = np.split(self._normal_points[:, None], [q], axis=2)
        drawn = np.vecmat(whitened + factors, root) @ self.loadings + noise * np.sqrt(self.noise)
        return np.where(missing, drawn, Z)

    def redrawn(self, Z: Array) -> Array:
        """For each cell of complete rows, its `completions` if it alone were missing: (S, n, d)."""
        L, q = self.loadings.T, len(self.loadings)
        weighted = L / self.noise[:, None]
        others = weighted.T @ L + np.eye(q) - weighted[:, :, None] * L[:, None]
        root = np.linalg.inv(np.linalg.cholesky(others))
        spread = np.matvec(root, L)
        slopes = np.vecmat(spread, root)
        factors, noise = np.split(self._normal_points, [q], axis=1)
        means = Z @ weighted @ slopes.T - Z * np.vecdot(weighted, slopes)
        return means + (factors @ spread.T + noise * np.sqrt(self.noise))[:, None]

    @cached_property
    def _normal_points(self) -> Array:
        """A Latin hypercube, so that each missing cell is tried over its whole range."""
        cube = qmc.LatinHypercube(sum(self.loadings.shape), scramble=False, rng=0)
        return norm.ppf(cube.random(self.n_completions))


@frozen
class Tilted(ClassDensities):
    """The mean of the folds' scores, with a rough normal f(x) that serves for missing cells.

    The scorer sees the columns and classes in an order of its own, and standardised.
    """

    scorer: Scorer
    factors: Factors
    columns: Array  # where the scorer's columns are among all; −1 if integrated out
    classes: Array  # where each class is among the scorer's
    mean: Array  # these two in the scorer's order
    spread: Array
    log_shares: Array  # (K,)
    far: float = FAR

    def relative_log_density(self, X: Array) -> Array:
        Z = self._standardised(X).clip(-self.far, self.far)
        result = np.empty((len(Z), len(self.classes)))
        width = Z.shape[1] + 100
        complete = np.flatnonzero(is_complete(Z))
        incomplete = np.flatnonzero(~is_complete(Z))
        for run in blocks(len(complete), width):
            result[complete[run]] = self._log_proba(Z[complete[run]])
        for run in blocks(len(incomplete), self.factors.n_completions * width):
            drawn = self.factors.completions(Z[incomplete[run]])
            each = self._log_proba(drawn.reshape(-1, Z.shape[1]))
            each = each.reshape(*drawn.shape[:2], len(self.classes))
            result[incomplete[run]] = log_mean_exp(each, 0)
        result[n_observed(Z) == 0] = self.log_shares
        return result - self.log_shares

    def without_each(self, X: Array) -> Array:
        """`relative_log_density` of complete rows with each feature in turn missing, (d, n, K)."""
        Z = self._standardised(X).clip(-self.far, self.far)
        changes = self.factors.redrawn(Z) - Z
        squares = squared_norm(Z)[:, None] + changes * (2 * Z + changes)
        projected, slopes = self.scorer.project(Z), self.scorer.project(np.eye(Z.shape[1]))
        result = np.empty((*Z.shape, len(self.classes)))
        for run in blocks(Z.shape[1], 100 * len(changes) * len(Z)):
            moved = projected[..., None, :, None] + slopes[..., None, None, run] * changes[..., run]
            each = self._of_projected(
                moved.reshape(*slopes.shape[:-1], -1), squares[..., run].ravel()
            )
            each = each.reshape(len(changes), len(Z), -1, len(self.classes))
            result[:, self.columns[run]] = log_mean_exp(each, 0)
        return result.swapaxes(0, 1) - self.log_shares

    def log_density(self, X: Array) -> Array:
        """NaN for a row with missing cells, whose f(x) is that of a `marginal`."""
        seen = np.flatnonzero(self.columns >= 0)
        common = self._normal.marginal(seen).log_density(self._standardised(X)[:, seen])
        return self.relative_log_density(X) + common - np.log(self.spread[seen]).sum()

    def marginal(self, columns: Array) -> "Tilted":
        places = np.where(np.isin(self.columns, columns), columns.searchsorted(self.columns), -1)
        return replace(self, columns=places)

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        """Points from f(x), resampled by their likelihood ratio."""
        Z = self._normal.sample(0, 20 * n + 1000, rng)
        weights = np.exp(self._log_proba(Z)[:, code])
        points = self.mean + self.spread * rng.choice(Z, n, p=normalised(weights))
        return points[:, self.columns.argsort()[(self.columns < 0).sum() :]]

    @cached_property
    def _normal(self) -> Normal:
        covariance = low_rank(self.factors.noise, self.factors.loadings)
        return Normal(np.zeros((1, len(self.mean))), (covariance,))

    def _standardised(self, X: Array) -> Array:
        return np.where(self.columns < 0, np.nan, (X[:, self.columns] - self.mean) / self.spread)

    def _log_proba(self, Z: Array) -> Array:
        if not len(Z):
            return np.empty((0, len(self.classes)))
        return self._of_projected(self.scorer.project(Z), squared_norm(Z))

    def _of_projected(self, projected: Array, squared_lengths: Array) -> Array:
        scores = self.scorer.scores(projected, squared_lengths).mean(axis=0)[self.classes].T
        return log_softmax(scores + self.log_shares, axis=1)
