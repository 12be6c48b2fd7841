"""How often the 90% intervals of `operating_points` hold the fitted model's rates on new rows."""

import numpy as np

import genclass as gc
from benchmarks.timing import show

THRESHOLDS = np.array([0.05, 0.1, 0.2, 0.5])
RATES = ["sensitivity", "specificity", "ppv", "npv"]


def patients(count, visits, rng):
    """A tenth are ill. A patient's visits vary in number, and share 64% of their variance."""
    groups = np.repeat(np.arange(count), 1 + rng.poisson(visits - 1, count))
    ill = rng.random(count) < 0.1
    own = 0.8 * rng.normal(size=(count, 3)) + ill[:, None]
    return own[groups] + 0.6 * rng.normal(size=(len(groups), 3)), ill[groups], groups


def coverage(count, visits, repeats, seed=0):
    """By threshold and rate."""
    rng, covered = np.random.default_rng(seed), []
    new, ill, _ = patients(100_000, 1, rng)
    for _ in range(repeats):
        X, y, groups = patients(count, visits, rng)
        comparison = gc.compare(X, y, ["lda"], groups=groups if visits > 1 else None)
        points = gc.operating_points(comparison, thresholds=THRESHOLDS)
        flagged = comparison.model("lda").predict_proba(new)[:, 1] >= THRESHOLDS[:, None]
        right = flagged == ill
        truth = np.transpose(
            [(right & among).sum(1) / among.sum(-1) for among in (ill, ~ill, flagged, ~flagged)]
        )
        lower, upper = (
            points[[f"{r}_{end}" for r in RATES]].to_numpy() for end in ("lower", "upper")
        )
        covered.append(np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper)))
    return np.nanmean(covered, axis=0)


def main():
    rows = []
    for count, visits in (300, 1), (2000, 1), (150, 6), (500, 4):
        share = coverage(count, visits, repeats=300)
        rows.append([count, visits, *share.mean(axis=0), share.min(), share.max()])
    show("Coverage", ["patients", "visits each", *RATES, "least", "most"], rows)


if __name__ == "__main__":
    main()
