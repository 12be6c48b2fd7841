"""Leave-one-out for a posterior held as draws, by Pareto-smoothed importance sampling."""

import numpy as np
from arviz_stats.base import array_stats

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.log_space import log_mean_exp
from genclass.core.rows import Array, Rows, all_finite, is_complete
from genclass.evaluation.refitting import good_k


def importance_left_out(classifier: BayesianClassifier, rows: Rows) -> tuple[Array, Array]:
    """log f_k(x_i | the other rows), (n, K), and the Pareto k of each row's weights, (n,).

    `rows` are those of the fit, as `classifier.rows(X, y)` gives them. A draw's weight is
    1 / f_{y_i}(x_i | θ), times the change in a data-chosen prior; p(y) is held fixed. Where k is
    above `good_k` (it may be infinite, but is never NaN) only a refit can be trusted.
    """
    fit, model, options = classifier.fit_, classifier._model(), classifier.options()
    log_density = model.left_out(fit, rows, options)
    assert log_density is not None
    pareto_k = np.where(is_complete(log_density), -np.inf, np.inf)
    for run, factor, log_weights in model.importance_terms(fit, rows, options):
        terms, k = reweighted(factor, log_weights)
        log_density[run] += terms
        pareto_k[run] = np.maximum(pareto_k[run], k)
    return log_density, np.where(pareto_k == -np.inf, 0, pareto_k)


def reweighted(factor: Array, log_weights: Array) -> tuple[Array, Array]:
    """The log mean (n, K) of densities (K, n, S) under each row's smoothed weights, and their k."""
    weights, k = smoothed_rows(log_weights)
    return log_mean_exp(factor + weights).T, k


def smoothed_rows(log_weights: Array) -> tuple[Array, Array]:
    """Each row of log weights, smoothed and with weights that average 1, and its k."""
    smoothed, k = map(np.array, zip(*map(pareto_smoothed, log_weights), strict=True))
    return smoothed - log_mean_exp(smoothed)[:, None], k


def psis_method(pareto_k: Array, n_draws: int) -> tuple[Array, str]:
    """The rows to refit, and the method in words. Their k becomes 0, which is ArviZ's mark."""
    which = np.flatnonzero(~(pareto_k <= good_k(n_draws)))
    pareto_k[which] = 0
    return which, f"PSIS-LOO, {len(which)} refitted" if len(which) else "PSIS-LOO"


def pareto_smoothed(log_weights: Array) -> tuple[Array, float]:
    """One row's log weights (S,) and their k."""
    if not all_finite(log_weights):
        return np.zeros_like(log_weights), np.inf
    if np.ptp(log_weights) < 1e-9:  # a missing cell, or a factor that is left out exactly
        return log_weights, -np.inf
    try:
        smoothed, k = array_stats.psislw(-log_weights)  # it negates its input
    except ValueError:  # too few different draws to have a tail
        return log_weights, np.inf
    return smoothed, np.inf if np.isnan(k) else k
