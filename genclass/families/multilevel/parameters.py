"""The fitted parameters, and what they say of a row from a new or a known group."""

from collections.abc import Sequence
from dataclasses import field, replace

import numpy as np

from genclass.core.log_space import log, softmax
from genclass.core.matrices import symmetrised
from genclass.core.moments import ratio
from genclass.core.rows import Array, Rows
from genclass.core.values import frozen
from genclass.families.multilevel.cells import Cells, Layout

NEW = -1
_STEPS = 50


@frozen
class Parameters:
    """S sets of them: draws, or the one estimate. Known groups are held as their cells."""

    theta: Array  # (S, K + q, d)
    components: Array  # (S, 3, d, d): W, B and C. If each group had one class, its effect is b
    cells: Cells
    is_nested: bool
    # By group, what unlabelled rows say of its b: a precision, and that times a mean.
    unlabelled: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, layout: Layout, values: Sequence[tuple[Array, Array]]) -> "Parameters":
        theta, components = map(np.array, zip(*values, strict=True))
        return cls(
            theta, components[:, as_reported(layout.is_nested)], layout.cells, layout.is_nested
        )

    def __len__(self) -> int:
        return len(self.theta)

    def __getitem__(self, index: Array | slice) -> "Parameters":
        return replace(self, theta=self.theta[index], components=self.components[index])

    def thinned(self, count: int) -> "Parameters":
        return self[np.unique(np.arange(count) * len(self) // count)]

    @property
    def numbers(self) -> int:
        return self.theta[0].size + self.components[0].size

    @property
    def n_classes(self) -> int:
        return self.theta.shape[1] - (self.cells.mean.shape[1] - self.theta.shape[2])

    @property
    def slopes(self) -> Array:
        return self.theta[:, self.n_classes :]

    @property
    def mean(self) -> "Parameters":
        theta, components = (v.mean(axis=0, keepdims=True) for v in (self.theta, self.components))
        return replace(self, theta=theta, components=components)

    def given(self, group: int = NEW, replicates: Array | float = 1) -> tuple[Array, Array]:
        """The means (S, K, d) and covariances (S, 1 or K, d, d) of a row at the mean covariates,
        with the effects integrated out. Of a new group, it may be the mean of several rows.
        """
        W, B, C = self.components.swapaxes(0, 1)[:, :, None]
        means = self.theta[:, : self.n_classes]
        if group == NEW:
            return means, W / replicates + B + C
        b, Q, residuals, precisions = self._of_group(group)
        kept = C @ precisions  # the share of a cell's residual that is its c
        rest = np.eye(W.shape[-1]) - kept
        covariances = W + rest @ C + rest @ Q @ rest.mT
        return means + b + np.matvec(kept, residuals - b), symmetrised(covariances)

    def with_labelled(self, rows: Rows) -> "Parameters":
        """These complete rows add to what is known of their groups."""
        pairs = zip(vars(self.cells).values(), vars(Layout.of(rows).cells).values(), strict=True)
        return replace(self, cells=Cells(*map(np.concatenate, pairs)))

    def with_unlabelled(self, group: int, X: Array, weights: Array, shares: Array) -> "Parameters":
        """Rows at the mean covariates, whose classes have these shares, add to what is known of b.

        Its posterior is taken to be normal. Each step averages the rows' classes over that normal,
        and the information that they give is less the variance of their scores over the classes.
        """
        one = self.mean
        start, Q = (part[0, 0] for part in one._of_group(group)[:2])
        W, _, C = one.components[0]
        identity = np.eye(len(W))
        # The rows of a class share their c, and so repeat each other.
        correlation = np.trace(np.linalg.solve(W + C, C)) / len(W)
        weights = weights / (1 + (weights.sum() - 1).clip(0) * (shares @ shares) * correlation)
        b, information = start, 0 * W
        for _ in range(_STEPS):
            precision = np.linalg.inv(W + C + np.linalg.solve(identity + Q @ information, Q))
            gaps = X[:, None] - one.theta[0, : len(shares)] - b
            scores = gaps @ precision
            chances = softmax(log(shares) - np.vecdot(scores, gaps) / 2, axis=1)
            slope = weights @ (expected := np.vecmat(chances, scores))
            scores = (scores - expected[:, None]) * np.sqrt(weights[:, None] * chances)[..., None]
            whole = weights.sum() * precision
            root = np.linalg.cholesky(whole)
            lost = np.linalg.solve(root, scores.reshape(-1, len(W)).T)
            values, axes = np.linalg.eigh(lost @ lost.T)
            information += (root @ axes * (1 - values).clip(0) @ (root @ axes).T - information) / 2
            b = start + np.linalg.solve(identity + Q @ whole, Q @ (slope + whole @ (b - start)))
        before = self.unlabelled.get(group, (0, 0))
        added = before[0] + information, before[1] + slope + information @ b
        return replace(self, unlabelled=self.unlabelled | {group: added})

    def _of_group(self, group: int) -> tuple[Array, Array, Array, Array]:
        """The mean and covariance of its b; its cells' residuals, and their precisions about b."""
        W, B, C = self.components.swapaxes(0, 1)[:, :, None]
        K, d = self.n_classes, W.shape[-1]
        own = self.cells.group == group
        members = np.eye(K)[:, self.cells.code[own]] * self.cells.count[own]
        count = members.sum(axis=1)
        mean = ratio(members @ self.cells.mean[own], count[:, None])
        residuals = mean[:, :d] - self.theta[:, :K] - mean[:, d:] @ self.slopes
        sizes, which = np.unique(count, return_inverse=True)
        sizes = sizes[:, None, None]
        precisions = (sizes * np.linalg.inv(sizes * C + W))[:, which]
        information, pull = self.unlabelled.get(group, (0, 0))
        Q = np.linalg.solve(np.eye(d) + B @ (precisions.sum(axis=1)[:, None] + information), B)
        pull = pull + np.matvec(precisions, residuals).sum(axis=1)[:, None]
        return np.matvec(Q, pull), Q, residuals, precisions


def as_reported(is_nested: bool) -> list[int]:
    """The order of W, B and C: a lone effect is fitted as c, and reported as b."""
    return [0, 2, 1] if is_nested else [0, 1, 2]
