"""Boosted trees, for thresholds and for their interactions."""

from math import isqrt

import numpy as np

from genclass.core.log_space import softmax
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.stack.learners.folded import Folded
from genclass.tables.rare_levels import FEWEST_ROWS

_TREES, _DEPTH = 56, 3
_TRIED = 48  # random splits for each tree, beside those of the last tree
_RATE = 0.3
_RIDGE = 2.0  # the precision of the normal prior on a leaf's value


@frozen
class Trees:
    """Each tree asks the same question at every node of a level, so it is a look-up table."""

    features: Array  # (F, trees, depth)
    thresholds: Array  # (F, trees, depth)
    values: Array  # (F, K, trees, leaves)

    @classmethod
    def of(cls, rows: Folded, rng: np.random.Generator, effort: int) -> "Trees":
        """Each tree is one damped Newton step on the log loss."""
        (F, _, n), K, d = rows.weights.shape, len(rows.indicators), rows.Z.shape[1]
        columns = rows.Z.T.copy()
        cuts = _cuts(rows.Z)
        scores = np.repeat(rows.log_shares, n, axis=2)
        slopes = np.empty((F, K + 1, n), np.float32)  # the K gradients, and their mean curvature
        # A split is a feature, and a place among its sorted values.
        splits = [rng.integers(0, (d, n), (F, _DEPTH, 2))]
        values = []
        for fresh in rng.integers(
            0, (d, n), (_TREES * isqrt(effort), F, max(_TRIED * effort, d // 2), 2)
        ):
            proba = softmax(scores, axis=1)
            curvature = proba * (1 - proba) * rows.weights
            slopes[:, :K] = (rows.indicators - proba) * rows.weights
            slopes[:, K] = curvature.mean(axis=1)
            tried = np.concatenate([splits[-1], fresh], axis=1)
            features = tried[..., 0]
            places = tried[..., 1]
            best, leaves = _grown(slopes, columns[features] > cuts[places, features][..., None])
            step = _RATE * (slopes[:, :K] @ leaves.mT) / (curvature @ leaves.mT + _RIDGE)
            step *= rows.weights @ leaves.mT >= FEWEST_ROWS
            scores += step @ leaves
            splits.append(tried[np.arange(F)[:, None], best])
            values.append(step)
        features, places = np.transpose(splits[1:], (3, 1, 0, 2))
        return cls(features, cuts[places, features], np.stack(values, axis=2))

    def project(self, Z: Array) -> Array:
        return Z.T[self.features]

    def scores(self, projected: Array, squared_lengths: Array) -> Array:
        F, K, T, size = self.values.shape
        above = projected > self.thresholds[..., None]
        leaf = sum(above[:, :, level].view(np.uint8) << level for level in range(above.shape[2]))
        leaves = np.equal(np.expand_dims(leaf, 2), np.arange(size, dtype=np.uint8)[:, None])
        return self.values.reshape(F, K, -1) @ leaves.reshape(F, T * size, -1).astype(float)


def _cuts(Z: Array) -> Array:
    """For each place in each sorted column, the point halfway to the next different value."""
    ordered = np.sort(Z, axis=0)
    halfway = np.where(ordered[1:] > ordered[:-1], (ordered[1:] + ordered[:-1]) / 2, np.nan)
    padded = np.vstack([halfway, np.fmax.reduce(halfway)])
    return np.fmin.accumulate(padded[::-1])[::-1]


def _grown(slopes: Array, above: Array) -> tuple[Array, Array]:
    """The best split at each level, (F, depth), and which rows each leaf has, (F, leaves, n)."""
    F, width, n = slopes.shape
    count = above.shape[1]
    sides = np.empty((F, count + 1, n), np.float32)
    sides[:, :-1] = above
    sides[:, -1] = 1  # for the totals
    leaves = split = sides[:, -1:]
    best: list[Array] = []
    upper = np.empty(0)
    for _ in range(_DEPTH):
        by_leaf = (split[:, :, None] * slopes[:, None]).reshape(F, -1, n)
        part = (by_leaf @ sides.mT).reshape(F, -1, width, count + 1)
        # A leaf's sums are its parent's less its sibling's.
        upper = np.concatenate([upper - part, part], axis=1) if best else part
        sums = np.concatenate([upper, upper[..., -1:] - upper], axis=1)
        gain = np.square(sums[:, :, :-1]).sum(axis=2) / (sums[:, :, -1] + _RIDGE)
        best.append(gain.sum(axis=1)[:, :-1].argmax(axis=1))
        split = leaves * sides[np.arange(F), best[-1], None]
        leaves = np.concatenate([leaves - split, split], axis=1)
    return np.transpose(best), leaves
