"""Scores of held-out probabilities, each with its standard error."""

import numpy as np
from scipy.stats import rankdata

from genclass.core.rows import Array
from genclass.evaluation.held_out import floored, of_own_class

SCORES = ("error", "log_loss", "brier", "auc", "calibration")
BINS = 10


def scores(log_proba: Array, codes: Array, groups: Array | None = None) -> dict[str, float]:
    """Each of `SCORES`, and ``_se`` for it. docs/comparing.md defines them."""
    proba = np.exp(log_proba)
    right, confidence = log_proba.argmax(axis=1) == codes, proba.max(axis=1)
    gaps, bins = right - confidence, confidence_bins(confidence)
    # Each score is the mean of one term per row, so one formula gives every standard error.
    terms = {
        "error": 1.0 - right,
        "log_loss": -floored(of_own_class(log_proba, codes)),
        "brier": 1 - 2 * of_own_class(proba, codes) + (proba**2).sum(axis=1),
        "auc": _auc_terms(log_proba, codes),
        "calibration": np.sign(np.bincount(bins, gaps))[bins] * gaps,
    }
    result = {}
    for name, values in terms.items():
        result[name] = values.mean()
        result[f"{name}_se"] = standard_error(values, groups) / len(values)
    return result


def calibration_range(log_proba: Array, prob: float = 0.9) -> tuple[float, float]:
    """Where the calibration score would fall if these probabilities were exactly right."""
    confidence = np.exp(log_proba.max(axis=1))
    bins = confidence_bins(confidence)
    count, expected = np.bincount(bins), np.bincount(bins, confidence)
    chance = np.minimum(expected / np.maximum(count, 1), 1)
    right = np.random.default_rng(0).binomial(count, chance, (2000, len(count)))
    simulated = np.abs(right - expected).sum(axis=1) / len(confidence)
    low, high = np.quantile(simulated, [(1 - prob) / 2, (1 + prob) / 2])
    return low, high


def confidence_bins(confidence: Array) -> Array:
    return np.minimum(confidence * BINS, BINS - 1).astype(int)


def standard_error(values: Array, groups: Array | None = None) -> float:
    """Of the sum of the values, where only whole groups are independent."""
    deviations = by_group(values - values.mean(), groups)
    count = len(deviations)
    return np.sqrt(count / (count - 1) * (deviations**2).sum()) if count > 1 else np.nan


def by_group(values: Array, groups: Array | None) -> Array:
    return values if groups is None else np.bincount(groups, values)


def _auc_terms(log_proba: Array, codes: Array) -> Array:
    """The mean AUC of each class against the rest, plus each row's influence on it (DeLong)."""
    n, terms = len(codes), []
    for k in np.unique(codes):
        inside = codes == k
        if inside.all():
            return np.full(n, np.nan)
        # Log odds, as probabilities near 1 would tie by rounding.
        odds = log_proba[:, k] - np.logaddexp.reduce(np.delete(log_proba, k, axis=1), axis=1)
        ranks, share = rankdata(odds), np.where(inside, inside.mean(), 1 - inside.mean())
        ordered = np.empty(n)  # the share of its pairs with the other side that a row gets right
        ordered[inside] = (ranks[inside] - rankdata(odds[inside])) / (~inside).sum()
        ordered[~inside] = 1 - (ranks[~inside] - rankdata(odds[~inside])) / inside.sum()
        auc = ordered[inside].mean()
        terms.append(auc + (ordered - auc) / share)
    return np.mean(terms, axis=0)
