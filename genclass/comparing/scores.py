"""Scores of held-out probabilities, each with its standard error."""

from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit
from scipy.stats import rankdata

from genclass.core.matrices import squared_norm
from genclass.core.recalibration import Recalibration
from genclass.core.rows import Array, of_own_class, positions_in
from genclass.core.seeds import stream
from genclass.held_out.scores import row_scores, without_minus_infinity

SCORES = ("error", "balanced_error", "log_loss", "brier", "auc", "calibration")
LIMITED = ("auc", "slope", "intercept")
BINS = 10
_VAGUE = 1e-7  # a prior precision that only fixes the origin of the intercepts
_MOST_UNITS = 500  # beyond which rows are resampled in random bundles


def scores(log_proba: Array, codes: Array, groups: Array | None = None) -> dict[str, float]:
    """Each of `SCORES` with ``_se``, and each of `LIMITED` with 95% limits. docs/comparing.md
    defines them.
    """
    proba = np.exp(log_proba)
    right = log_proba.argmax(axis=1) == codes
    confidence = proba.max(axis=1)
    gaps = right - confidence
    bins = confidence_bins(confidence)
    present, own = np.unique(codes, return_inverse=True)
    # Each score is the mean of one term per row, so one formula gives every standard error.
    terms = {
        "error": 1.0 - right,
        "balanced_error": _mean_of_classes(1.0 - right, own),
        "log_loss": -row_scores(log_proba, codes),
        "brier": 1 - 2 * of_own_class(proba, codes) + squared_norm(proba),
        "auc": _auc_terms(log_proba, codes),
        "calibration": np.sign(np.bincount(bins, gaps))[bins] * gaps,
    }
    result = {}
    for name, values in terms.items():
        result[name] = values.mean()
        result[f"{name}_se"] = standard_error(values, groups) / len(values)
    finite = without_minus_infinity(log_proba[:, present])
    estimates = {"auc": (result["auc"], result["auc_se"])}
    if len(present) > 1:
        estimates["slope"] = _slope(finite, own, groups)
    if len(present) == log_proba.shape[1] == 2:
        estimates["intercept"] = _intercept(finite, own, groups)
    for name, (value, error) in estimates.items():
        limits = value + np.array([-1, 1]) * error * quantile(0.95, groups)
        result[name] = value
        if name == "auc" and limits[1] >= 1:
            limits = _near_one(value, limits[1] - value, np.bincount(own).min())
        result[f"{name}_lower"], result[f"{name}_upper"] = limits.clip(0 if name == "auc" else None)
    return result


def quantile(prob: float, groups: Array | None) -> float:
    """How many standard errors a two-sided interval reaches: Student's t, if groups are counted."""
    return stdtrit(np.inf if groups is None else len(np.unique(groups)) - 1, (1 + prob) / 2)


def calibration_range(log_proba: Array) -> Array:
    """The 90% range of the calibration score, if these probabilities were exactly right."""
    confidence = np.exp(log_proba.max(axis=1))
    bins = confidence_bins(confidence)
    count = np.bincount(bins)
    expected = np.bincount(bins, confidence)
    chance = np.minimum(expected / np.maximum(count, 1), 1)
    right = stream(0).binomial(count, chance, (1000, len(count)))
    simulated = np.abs(right - expected).sum(axis=1) / len(confidence)
    return np.quantile(simulated, [0.05, 0.95])


def confidence_bins(confidence: Array) -> Array:
    return np.minimum(confidence * BINS, BINS - 1).astype(int)


def standard_error(values: Array, groups: Array | None = None) -> float:
    """Of the sum of the values, where only whole groups are independent."""
    deviations = by_group(values - values.mean(), groups)
    count = len(deviations)
    return np.sqrt(count / (count - 1) * (deviations**2).sum()) if count > 1 else np.nan


def total_interval(values: Array, groups: Array | None = None) -> Array:
    """95% limits (2, M) for the sums of M rows of values, by a Bayesian bootstrap of the groups.

    Log scores are skewed: a few disasters inflate the standard error of a difference whose sign
    they leave in no doubt. The limits follow that skew.
    """
    rng = stream(0)
    units = np.array([by_group(v, groups) for v in values])
    if (count := units.shape[1]) < 2:
        return np.tile([[-np.inf], [np.inf]], len(values))
    units = units[:, np.lexsort(units.round(6))]  # so that the order of the rows does not matter
    if count > _MOST_UNITS:
        bundles = rng.permutation(count) % _MOST_UNITS
        count = _MOST_UNITS
        units = np.array([by_group(v, bundles) for v in units])
    weights = rng.standard_exponential((2000, count))
    totals = weights @ units.T / weights.mean(axis=1, keepdims=True)
    # With few groups the bootstrap is too narrow, and is stretched to the width of Student's t.
    stretch = stdtrit(count - 1, 0.975) / ndtri(0.975) * np.sqrt((count + 1) / (count - 1))
    centre = units.sum(axis=1)
    return centre + stretch * (np.quantile(totals, [0.025, 0.975], axis=0) - centre)


def by_group(values: Array, groups: Array | None) -> Array:
    return values if groups is None else np.bincount(groups, values)


def _near_one(auc: float, reach: float, count: Any) -> Array:
    """DeLong's limits fail where they pass 1, and are then taken on the logit scale. `count` pairs
    of rows are all in order with probability AUC^count, which bounds an AUC that came out as 1.
    """
    if auc > 1 - 1e-12:
        return np.array([0.025 ** (1 / count), 1])
    return np.array([expit(logit(auc) - reach / (auc * (1 - auc))), 1])


def _slope(log_proba: Array, codes: Array, groups: Array | None) -> tuple[float, float]:
    """With free intercepts. There is none if the classes are separated, or all rows are alike."""
    K = log_proba.shape[1]
    flat = Recalibration.of(0 * log_proba, log_proba, codes, np.full(K + 1, _VAGUE))
    if flat.loss < 1e-3 or np.ptp(log_proba - log_proba[:, :1], axis=0).max() < 1e-9:
        return np.nan, np.nan
    return _estimate(flat, np.eye(K + 1)[-1], groups)


def _intercept(log_proba: Array, codes: Array, groups: Array | None) -> tuple[float, float]:
    """Of the second class's log odds, with the slope at 1."""
    shifted = Recalibration.of(log_proba, 0 * log_proba, codes, np.full(3, _VAGUE))
    return _estimate(shifted, np.array([-1, 1, 0]), groups)


def _estimate(fit: Recalibration, contrast: Array, groups: Array | None) -> tuple[Any, Any]:
    """With the standard error of R's glm, or for groups the sandwich one."""
    direction = np.linalg.solve(fit.information, contrast)
    if groups is None:
        return contrast @ fit.change, np.sqrt(contrast @ direction)
    return contrast @ fit.change, standard_error(direction @ fit.scores, groups)


def _mean_of_classes(values: Array, codes: Array) -> Array:
    """The mean of the classes' means, plus each row's influence on it."""
    n, count = len(codes), np.bincount(codes)
    means = np.bincount(codes, values) / count
    weights = np.sqrt(n * (n - 1) / (count * (count - 1)).clip(1)) / len(count)
    return means.mean() + (values - means[codes]) * weights[codes]


def _auc_terms(log_proba: Array, codes: Array) -> Array:
    """The mean AUC of each class against the rest, plus each row's influence on it (DeLong)."""
    present = np.unique(codes)
    terms = np.zeros(len(codes))
    if len(present) < 2:
        return terms + np.nan
    odds = _log_odds(log_proba)
    for k in present:
        inside = codes == k
        # The share of its pairs with the other side that each row gets right.
        right = rankdata(odds[:, k])
        for side in inside, ~inside:
            right[side] = (right[side] - rankdata(odds[side, k])) / (~side).sum()
        right = np.where(inside, right, 1 - right)
        terms += 2 * _mean_of_classes(right, inside.astype(int)) - right[inside].mean()
    return terms / len(present)


def _log_odds(log_proba: Array) -> Array:
    """Of each class against the rest. Probabilities near 1 would tie by rounding."""
    top = (positions_in(log_proba), log_proba.argmax(axis=1))
    others = log_proba.copy()
    others[top] = -np.inf
    rest = np.log1p(-np.exp(others))
    rest[top] = np.logaddexp.reduce(others, axis=1)
    return log_proba - rest
