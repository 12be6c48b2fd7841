"""The regression of the labels on a classifier's own log odds."""

from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from genclass.core.rows import Array
from genclass.core.values import frozen

_MOST_STEPS = 60


@frozen
class Recalibration:
    """log p′(k | x) = log p(k | x) + a_k + δ · evidence_k, up to a constant.

    The slope is 1 + δ. Arrays have the classes first, since NumPy is faster along a long last axis.
    """

    log_proba: Array  # (K, n)
    evidence: Array  # (K, n)
    labels: Array  # (K, n), true in each row's own class
    precision: Array  # (K + 1,), of normal priors about zero on the a_k and on δ
    change: Array  # (K + 1,): the a_k, and δ

    @classmethod
    def of(
        cls, log_proba: Array, evidence: Array, codes: Array, precision: Array
    ) -> "Recalibration":
        """The posterior mode, by Newton's method. The arguments are (n, K)."""
        labels = codes == np.arange(log_proba.shape[1])[:, None]
        given = log_proba.T.copy(), evidence.T.copy(), labels, precision
        fit = cls(*given, 0 * precision)
        for _ in range(_MOST_STEPS):
            gradient = fit.scores.sum(axis=1) - precision * fit.change
            step = np.linalg.solve(fit.information, gradient)
            if gradient @ step < 1e-10:
                break
            while (better := cls(*given, fit.change + step)).loss > fit.loss:
                step /= 2
            fit = better
        return fit

    @cached_property
    def _fitted(self) -> Array:
        moved = self.log_proba + self.change[:-1, None] + self.change[-1] * self.evidence
        return log_softmax(moved, axis=0)

    @cached_property
    def loss(self) -> float:
        return self.precision @ self.change**2 / 2 - np.vdot(self._fitted, self.labels)

    @cached_property
    def scores(self) -> Array:
        """Each row's part of the log likelihood's gradient, (K + 1, n)."""
        residuals = self.labels - np.exp(self._fitted)
        return np.vstack([residuals, (residuals * self.evidence).sum(axis=0)])

    @cached_property
    def information(self) -> Array:
        proba = np.exp(self._fitted)
        gaps = self.evidence - (proba * self.evidence).sum(axis=0)
        result = np.diag(self.precision + np.append(proba.sum(axis=1), np.vdot(proba, gaps**2)))
        result[:-1, :-1] -= proba @ proba.T
        result[-1, :-1] = result[:-1, -1] = np.vecdot(proba, gaps)
        return result
