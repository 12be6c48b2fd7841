"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002), as in R's pamr.

    d_kj = (x̄_kj − x̄_j) / (m_k (s_j + s_0)),    m_k² = 1/n_k − 1/n,    s_0 = median(s_j)

Each d_kj is moved toward zero by the threshold, and the classes are normal about the means that
result, with standard deviations s_j + s_0.
"""

from functools import cached_property

import numpy as np

from genclass.core.elliptical import Normal, normal_log_density
from genclass.core.log_space import log
from genclass.core.matrices import Diagonal
from genclass.core.moments import ratio
from genclass.core.plug_in.estimates import VARIANCE_FLOOR
from genclass.core.rows import Array, Rows, is_observed, of_own_class
from genclass.core.rule import log_posterior
from genclass.core.values import frozen
from genclass.families.centroids.anova import Anova, over_classes
from genclass.families.centroids.leave_one_out import left_out_by_feature
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import dealt_rows

_THRESHOLDS = 30


@frozen
class Centroids:
    table: Anova

    @cached_property
    def sd(self) -> Array:
        """s_j + s_0, (…, 1, d). It is 1 for a constant feature, which no threshold keeps."""
        table = self.table
        varies = table.total > 0
        dof = table.size - over_classes(table.cells > 0)
        overall = ratio(table.total, table.size)
        pooled = np.where(dof > 0, ratio(table.within, dof), overall)
        sd = np.sqrt(np.maximum(pooled, VARIANCE_FLOOR * overall))
        offset = np.ma.median(np.ma.array(sd, mask=~varies), axis=-1, keepdims=True)
        return np.where(varies, sd + np.ma.filled(offset, 0), 1)

    @cached_property
    def error(self) -> Array:
        """m_k (s_j + s_0), (…, K, d)."""
        cells = self.table.cells
        size = self.table.size
        return self.sd * np.sqrt(ratio(size - cells, cells * size) * (cells > 0))

    @cached_property
    def statistics(self) -> Array:
        """d_kj, (…, K, d)."""
        return ratio(self.table.mean - self.table.grand_mean, self.error) * (self.error > 0)

    def scores(self, threshold: float) -> Array:
        """The d_kj, moved toward zero."""
        return self.statistics - self.statistics.clip(-threshold, threshold)

    def offsets(self, threshold: float) -> Array:
        """The shrunken class means less the grand mean."""
        return self.error * self.scores(threshold)

    def normal(self, threshold: float) -> Normal:
        return Normal(self.table.grand_mean + self.offsets(threshold), (Diagonal(self.sd[0] ** 2),))


def best_threshold(rows: Rows) -> float:
    """The largest threshold whose log loss over ten folds is within a standard error of the least.

    The least alone would often be an accident, and on noise would keep features. Losses within one
    nat count as equal too, or classes that are well apart would keep every feature.
    """
    # Closer together near zero, where noise drops out however strong the best feature is.
    largest = np.abs(Centroids(Anova.of_rows(rows)).statistics).max()
    thresholds = largest * np.linspace(1, 0, _THRESHOLDS) ** 2
    shares = rows.class_shares
    rows, folds = dealt_rows(rows)

    def losses(fit: Centroids, test: Array) -> Array:
        X = rows.X[test]
        Z = np.nan_to_num(X - fit.table.grand_mean) / fit.sd
        observed = is_observed(X) * 1.0
        # The first threshold stands for no feature at all, in the folds too.
        offsets = (fit.offsets(threshold) / fit.sd for threshold in [np.inf, *thresholds[1:]])
        scores = (Z @ offset.T - observed @ offset.T**2 / 2 for offset in offsets)
        return -of_own_class(
            np.array([log_posterior(each, shares) for each in scores]), rows.codes[test]
        ).T

    loss = cross_fit(
        lambda train: Centroids(Anova.of_rows(rows[train])), losses, folds, _THRESHOLDS
    ).T
    excess = loss - loss[np.argmin(loss @ rows.repeats)]
    spread = excess - np.average(excess, axis=1, weights=rows.repeats, keepdims=True)
    allowed = np.maximum(np.sqrt(spread**2 @ rows.repeats), 1)
    return float(thresholds[np.argmax(excess @ rows.repeats <= allowed)])


def left_out(rows: Rows, threshold: float | None = None) -> Array:
    """log f_k(x_i) without row i, (n, K). An unstated threshold is chosen without i's fold."""

    def log_density(table: Anova, threshold: float, X: Array) -> Array:
        fit = Centroids(table)
        gaps = (X[:, None] - table.grand_mean - fit.offsets(threshold)) / fit.sd
        return np.nansum(normal_log_density(gaps**2, 2 * log(fit.sd), 1), axis=2)

    return left_out_by_feature(
        rows, best_threshold if threshold is None else lambda _: threshold, log_density
    )
