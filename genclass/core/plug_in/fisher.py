"""Fisher's discriminants: the directions a that maximise aᵀBa / aᵀΣa.

Whitened by Σ, they are the principal axes of the K class means, so no d × d matrix is decomposed.
"""

import numpy as np

from genclass.core.elliptical import Normal
from genclass.core.moments import ratio
from genclass.core.rows import Array
from genclass.core.rule import Rule
from genclass.core.values import frozen


@frozen
class Fisher:
    """The first r discriminants, each with variance 1 within the classes, as in MASS."""

    normal: Normal
    class_prior: Array
    scalings: Array  # (d, r)
    loadings: Array  # Σ · scalings: each feature's covariance with each discriminant
    proportion_of_trace: Array  # (r,)

    @classmethod
    def of(cls, normal: Normal, class_prior: Array, n_components: int | None = None) -> "Fisher":
        K, d = normal.means.shape
        covariance = normal.matrices[0]
        offsets = normal.means - normal.centre
        offsets -= class_prior @ offsets
        between = np.sqrt(class_prior)[:, None] * covariance.whiten(offsets)
        _, spread, axes = np.linalg.svd(between, full_matrices=False)
        r = n_components or min(K - 1, d)
        loadings = covariance.colour(axes[:r])
        scalings = covariance.solve(loadings)
        # The sign is arbitrary. Make the largest standardised coefficient positive.
        largest = np.abs(scalings * np.sqrt(covariance.diagonal)).argmax(axis=1)
        sign = np.sign(scalings[np.arange(r), largest])
        shares = ratio(spread[:r] ** 2, (spread**2).sum())
        return cls(normal, class_prior, scalings.T * sign, loadings.T * sign, shares)

    @property
    def centre(self) -> Array:
        return self.class_prior @ self.normal.means

    def scores(self, X: Array) -> Array:
        """(x − centre) · scalings; for a row with missing cells, its expectation given the rest."""
        scores = (X - self.centre) @ self.scalings
        incomplete = np.flatnonzero(np.isnan(scores[:, 0]))
        if len(incomplete):
            scores[incomplete] = self._expected_scores(X[incomplete])
        return scores

    def reduced(self) -> Normal:
        """The normal classes whose means differ along these discriminants only."""
        means = self.centre + self.scores(self.normal.means) @ self.loadings.T
        return Normal(means, self.normal.matrices)

    def _expected_scores(self, X: Array) -> Array:
        means = Rule(self.normal, self.class_prior).proba(X) @ self.normal.means
        pulls = self.normal.matrices[0].condition(X - means).pulls
        return (means - self.centre) @ self.scalings + pulls @ self.loadings
