"""The default prior where the classes share a covariance: how alike their means are, and how near
to diagonal that covariance is.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import polygamma

from genclass.core.arithmetic import positive_or_one
from genclass.core.default_prior.evidence import (
    between_squares,
    means_evidence,
    spectrum,
    wishart_evidence,
)
from genclass.core.default_prior.strengths import Strengths, likeliest
from genclass.core.matrices import Diagonal
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array
from genclass.core.values import frozen

_MANY_FEATURES, _ALIKE = 100, 0.4  # as in embeddings, whose log variances spread by about 0.25


@frozen
class SharedPrior:
    """Each part is worked out when it is first asked for."""

    moments: Moments  # pooled
    stated_mean: Any = None
    has_units: bool = True  # False once standardised, after which any variances look alike

    @cached_property
    def mean_strength(self) -> Any:
        """κ: a number, or one for each feature of a diagonal model."""
        moments = self.moments
        grid = self._mean_strengths
        if moments.structure.shape == "diagonal":
            return grid.mean(self._by_feature[0])[None]
        if moments.structure.is_isotropic:
            return float(grid.mean(self._by_feature[0])[0])
        scale = moments.within + Diagonal(self.strength * self.variances)
        dof = moments.n_features + 1 + self.strength + moments.within_dof.sum()
        evidence = means_evidence(self._gaps, moments.count, scale, dof, grid.values, self._centred)
        return float(grid.mean(grid.posterior(evidence)))

    @cached_property
    def variances(self) -> Array:
        """The features' own variances, drawn toward a common one as far as they are alike."""
        own, weight = self._own_variances, self.own_weight
        return own + (1 - weight) * (own[weight < 1].mean() - own) if np.ndim(weight) else own

    @cached_property
    def own_weight(self) -> Any:
        """τ² / (τ² + sampling variance), where τ is the spread of the true log variances.

        It is 1 unless the features are many and τ is small, so that units matter nowhere else.
        A feature that stands apart from the rest keeps its own variance there too.
        """
        if self.moments.n_features < _MANY_FEATURES or not self.has_units:
            return 1
        logs, noise = np.log(self._own_variances), polygamma(1, self._dof.clip(1) / 2)
        excess = max(logs.var() - noise.mean(), 0.01)
        is_alike = (logs - np.median(logs)) ** 2 < 16 * (excess + noise)
        return np.where(is_alike, excess / (excess + noise), 1) if excess < _ALIKE**2 else 1

    @cached_property
    def _own_variances(self) -> Array:
        """The variances within the classes, to which class means that look alike contribute."""
        moments = self.moments
        posterior, between = self._by_feature
        squares = self._tied(moments.within.diagonal)
        total = self._tied(moments.total_variance)
        within = ratio(squares + (posterior * between).sum(axis=0), self._tied(self._dof))
        # No spread at all within the classes is ties, and no sign of a small variance.
        variances = np.where(squares > 1e-20 * total, within, total)
        return np.full(moments.n_features, positive_or_one(variances))

    @cached_property
    def strength(self) -> float:
        """How many rows the diagonal centre is worth."""
        moments = self.moments
        d = moments.n_features
        if not moments.structure.is_full:
            return 1.0  # the centre only repeats the data, so more would count them twice
        # The centre's own error is ignored. These bounds keep that from shortening the intervals.
        grid = Strengths.between(0.1, max(moments.n_rows, 3 * d), 1).values
        evidence = wishart_evidence(
            spectrum(moments.within, Diagonal(self.variances)),
            moments.within_dof.sum(),
            d,
            grid,
            grid,
        )
        return likeliest(grid, evidence)

    def covariance(self, strength: Any) -> Array:
        """The centre's diagonal, widened for its own error and for that of the means' centre.

        New rows then favour neither a wider nor a narrower scale. On wide data they must not, or
        the class of the wider scale would take them all.
        """
        shape = self.moments.structure.shape
        dof = np.maximum(self._tied(self._dof) / self.own_weight, 3)
        if shape == "full":
            return self.variances * (dof + 2) / (dof + 1) * dof / (dof - 2)
        rows = 4 + 12 / (dof + 1) if shape == "diagonal" else 1 + 3 / self.moments.n_features
        return self.variances * (1 + rows / np.maximum(np.ravel(strength), 1))

    @cached_property
    def _by_feature(self) -> tuple[Array, Array]:
        """A one-way analysis of each variance: κ's posterior, and the squares that each κ adds."""
        moments = self.moments
        grid = self._mean_strengths
        between, log_det = between_squares(self._gaps, moments.cells, grid.values, self._centred)
        between = self._tied(between)
        squares = self._tied(moments.within.diagonal + 1e-20 * moments.total_variance) + between
        misfit = self._tied(self._dof) * np.log(positive_or_one(squares))
        evidence = -(self._tied(log_det) + misfit) / 2
        if moments.structure.is_isotropic:
            return grid.posterior(moments.n_features * evidence[:, 0])[:, None], between
        return grid.posterior_by_feature(evidence), between

    @cached_property
    def _mean_strengths(self) -> Strengths:
        # The smaller classes decide how well a difference of means is known.
        rows = 1 / np.mean(1 / self.moments.count[self.moments.count > 0].clip(1))
        # Beyond n √d, no data could tell a strength from a greater one.
        return Strengths.between(1e-3, 30 * rows * np.sqrt(self.moments.n_features), rows, 40)

    @property
    def _centred(self) -> bool:
        return self.stated_mean is not None

    @cached_property
    def _gaps(self) -> Array:
        centre = self.stated_mean if self._centred else self.moments.grand_mean
        return np.where(self.moments.cells > 0, self.moments.mean - centre, 0)

    @cached_property
    def _dof(self) -> Array:
        between = np.maximum((self.moments.cells > 0).sum(axis=0) - (not self._centred), 0)
        return self.moments.within_dof.sum(axis=0) + between

    def _tied(self, values: Array) -> Array:
        """Averaged over the features, if they share one variance."""
        isotropic = self.moments.structure.is_isotropic
        return values.mean(axis=-1, keepdims=True) if isotropic else values


def common_mean(moments: Moments, kappa: Array, variances: Array | float) -> Array:
    """The class means, each weighted by its precision about their common centre."""
    weights = moments.cells / (kappa + moments.cells) / variances
    gaps = moments.mean - moments.grand_mean
    return moments.grand_mean + ratio((weights * gaps).sum(axis=0), weights.sum(axis=0))


def class_size(moments: Moments) -> float:
    return max(moments.count[moments.count > 0].mean(), 1.0)
