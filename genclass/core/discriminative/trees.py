"""Boosted trees, for thresholds and for their interactions."""

from dataclasses import dataclass

import numpy as np

from genclass.core.discriminative.folded import FEWEST_ROWS, Folded, softmax
from genclass.core.rows import Array

_TREES, _DEPTH = 64, 3
_LEVELS = np.linspace(0.04, 0.96, 16)  # the quantiles at which a feature may be split
_TRIED = 64  # splits, from which a tree chooses
_RATE = 0.3
_RIDGE = 3.0  # the precision of the normal prior on a leaf's value


@dataclass(frozen=True, eq=False)
class Trees:
    """Each tree asks the same question at every node of a level, so it is a look-up table."""

    features: Array  # (F, trees, depth)
    thresholds: Array  # (F, trees, depth)
    values: Array  # (F, K, trees, leaves)

    @classmethod
    def of(cls, rows: Folded, rng: np.random.Generator) -> "Trees":
        """Each tree is one damped Newton step on the log loss."""
        features, thresholds = _splits(rows.Z)
        columns, (K, n), F = rows.Z.T.copy(), rows.indicators.shape, len(rows.weights)
        scores = np.repeat(rows.log_shares, n, axis=2)
        slopes = np.empty((F, K + 1, n), np.float32)  # the K gradients, and their mean curvature
        tried_at_once = max(_TRIED, len(columns))
        chosen, values = [], []
        for _ in range(_TREES):
            proba = softmax(scores)
            curvature = proba * (1 - proba) * rows.weights
            slopes[:, :K] = (rows.indicators - proba) * rows.weights
            slopes[:, K] = curvature.mean(axis=1)
            tried = rng.choice(len(features), min(tried_at_once, len(features)), replace=False)
            above = (columns[features[tried]] > thresholds[tried, None]).astype(np.float32)
            best, leaves = _grown(slopes, above)
            step = _RATE * (slopes[:, :K] @ leaves.mT) / (curvature @ leaves.mT + _RIDGE)
            step *= rows.weights @ leaves.mT >= FEWEST_ROWS
            scores += step @ leaves
            chosen.append(tried[best])
            values.append(step)
        splits = np.transpose(chosen, (2, 0, 1))
        return cls(features[splits], thresholds[splits], np.stack(values, axis=2))

    def scores(self, Z: Array) -> Array:
        F, K, T, size = self.values.shape
        above = Z.T[self.features] > self.thresholds[..., None]
        leaf = sum(above[:, :, level].view(np.uint8) << level for level in range(above.shape[2]))
        leaves = np.equal(np.expand_dims(leaf, 2), np.arange(size, dtype=np.uint8)[:, None])
        return self.values.reshape(F, K, -1) @ leaves.reshape(F, T * size, -1).astype(float)


def _splits(Z: Array) -> tuple[Array, Array]:
    """Features and thresholds, each halfway between a quantile and the next larger value."""
    ordered = np.sort(Z, axis=0)
    rises = np.diff(ordered, axis=0, append=ordered[-1:]) > 0
    places = np.arange(len(Z))[:, None]
    # From each place, the next one at which the column rises, or else the last one.
    following = np.minimum.accumulate(np.where(rises, places, len(Z))[::-1])[::-1]
    cuts = np.minimum(following[(_LEVELS * len(Z)).astype(int)], (rises * places).max(axis=0))
    level, features = np.nonzero(np.diff(cuts, axis=0, prepend=-1))
    cuts = cuts[level, features]
    return features, (ordered[cuts, features] + ordered[cuts + 1, features]) / 2


def _grown(slopes: Array, above: Array) -> tuple[Array, Array]:
    """The best split at each level, (depth, F), and which rows each leaf has, (F, leaves, n)."""
    F, width, n = slopes.shape
    leaves, best = np.ones((F, 1, n), np.float32), []
    sides = np.concatenate([above, leaves[0]]).T
    for _ in range(_DEPTH):
        by_leaf = (leaves[:, :, None] * slopes[:, None]).reshape(-1, n)
        upper = (by_leaf @ sides).reshape(F, -1, width, sides.shape[1])
        sums = np.concatenate([upper, upper[..., -1:] - upper], axis=1)
        gain = np.square(sums[:, :, :-1]).sum(axis=2) / (sums[:, :, -1] + _RIDGE)
        best.append(gain.sum(axis=1)[:, :-1].argmax(axis=1))
        split = leaves * above[best[-1], None]
        leaves = np.concatenate([leaves - split, split], axis=1)
    return np.array(best), leaves
