"""The coefficients Θ and the effects, given the covariances W, B and C of e, b and c.

The work is done in the basis in which W = I and C = diag(γ). The mean of a cell of n rows then has
precision ω = 1 / (γ + 1/n) about its group's level, and only B ties the features together.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from genclass.core.matrices import log_det_of_roots
from genclass.core.rows import Array
from genclass.families.multilevel.cells import Layout


class Marginal:
    """Row a of Θ has the prior N(centre_a, (C + W / n̄) / strengths_a), which is flat at zero."""

    def __init__(
        self, layout: Layout, components: Array, centre: Array, strengths: Array | float = 1e-12
    ) -> None:
        W, B, C = components
        self.layout = layout
        gamma, self.basis = linalg.eigh(C, W, check_finite=False)
        self.gamma = gamma.clip(0)
        self.back = self.basis.T @ W  # the inverse of the basis
        self.omega = 1 / (self.gamma + 1 / layout.cells.count[:, None])
        self.prior_precision = np.reshape(strengths, (-1, 1)) / (
            self.gamma + 1 / layout.typical_count
        )
        self.centre = centre @ self.basis
        self.means = layout.cells.mean[:, : layout.d] @ self.basis
        self.B = self.basis.T @ B @ self.basis
        self.totals = layout.by_group(self.omega)
        self.Q: Any = None  # each group's covariance of b, given Θ
        if layout.dof[1]:
            self.Q = np.linalg.solve(self._spread, self.B[None])

    def coefficients(self, rng: np.random.Generator | None = None) -> Array:
        """The posterior mean of Θ with the effects integrated out, or a draw: (p, d)."""
        layout, d, K = self.layout, self.layout.d, self.layout.n_classes
        total = layout.design.T @ self._pulls(self.means - layout.design @ self.centre)
        total[K:] += layout.scatter[d:, :d] @ self.basis - layout.scatter[d:, d:] @ self.centre[K:]
        total = total.T.reshape(len(self._precision), -1, 1)
        if rng is not None:
            total = total + self._root @ rng.standard_normal(total.shape)
        return self.centre + np.linalg.solve(self._precision, total).reshape(d, -1).T

    def effects(self, theta: Array, rng: np.random.Generator | None = None) -> tuple[Array, Array]:
        """The means of b (G, d) and c (J, d) given Θ, or a draw."""
        layout = self.layout
        residuals = self.means - layout.design @ theta
        b = np.zeros_like(self.totals)
        if self.Q is not None:
            noise: Any = 0
            if rng is not None:  # Matheron's rule: a draw from the prior, moved by the rows
                b = rng.standard_normal(b.shape) @ np.linalg.cholesky(self.B).T
                noise = b[layout.group_of] + rng.standard_normal(residuals.shape) / self.omega**0.5
            b = b + np.matvec(self.Q, layout.by_group(self.omega * (residuals - noise)))
        return b, self.cell_effects(
            residuals - b[layout.group_of], layout.cells.count[:, None], rng
        )

    def cell_effects(self, residuals: Array, count: Any, rng: np.random.Generator | None) -> Array:
        """The part c of residuals c + ē, where ē is the mean of so many rows."""
        share = self.gamma / (self.gamma + 1 / count)
        noise = 0 if rng is None else rng.standard_normal(residuals.shape)
        return share * residuals + np.sqrt(share / count) * noise

    def within_scatter(self, theta: Array) -> Array:
        slopes = theta[self.layout.n_classes :] @ self.back
        return self.basis.T @ self.layout.residual_scatter(slopes) @ self.basis

    # The restricted likelihood, which has Θ integrated out too

    def deviance(self, theta: Array) -> float:
        """−2 log likelihood, up to a constant. `theta` is the posterior mean."""
        residuals = self.means - self.layout.design @ theta
        misfit = np.vdot(residuals, self._pulls(residuals)) + np.trace(self.within_scatter(theta))
        size = (self.layout.cells.count.sum() - len(theta)) * np.linalg.slogdet(self.back)[1]
        size += log_det_of_roots(self._root).sum()
        groups = 0 if self.Q is None else np.linalg.slogdet(self._spread)[1].sum()
        return misfit + 2 * size + groups - np.log(self.omega).sum()

    def scores(self, theta: Array) -> tuple[Array, Array]:
        """For W, B and C: the scatter of the weighted residuals, and what is expected of it.

        Each is (3, d, d). The second less the first is the gradient of the deviance.
        """
        layout, d, K = self.layout, self.layout.d, self.layout.n_classes
        pulls = self._pulls(self.means - layout.design @ theta)
        # Sets of coefficients whose outer products add up to the covariance of Θ.
        errors = np.linalg.inv(self._root).swapaxes(0, 1).reshape(-1, d, len(theta)).mT
        fitted = self._pulls(layout.design @ errors)

        def absorbed(first: Array, second: Array) -> Array:
            product = first.reshape(-1, d).T @ second.reshape(-1, d)
            return product * np.eye(d) if self.Q is None else product  # its sets mix features

        def expected(precisions: Array, fitted: Array, weights: Any, groups: Any) -> Array:
            weighted = precisions * weights
            shared = (
                0
                if self.Q is None
                else np.einsum("jf,jfh,jh->fh", weighted, self.Q[groups], precisions)
            )
            return np.diag(weighted.sum(axis=0)) - shared - absorbed(fitted * weights, fitted)

        share = 1 / layout.cells.count[:, None]
        within = (layout.cells.count - 1).sum() * np.eye(d)
        within -= absorbed(errors[:, K:], layout.scatter[d:, d:] @ errors[:, K:])
        summed = layout.by_group(pulls)
        found = (
            self.within_scatter(theta) + pulls.T @ (share * pulls),
            summed.T @ summed,
            pulls.T @ pulls,
        )
        return np.array(found), np.array(
            [
                within + expected(self.omega, fitted, share, layout.group_of),
                expected(self.totals, layout.by_group(fitted), 1, slice(None)),
                expected(self.omega, fitted, 1, layout.group_of),
            ]
        )

    def _pulls(self, residuals: Array) -> Array:
        """The cells' residuals (…, J, d), times the inverse of their joint covariance."""
        if self.Q is not None:
            b = np.matvec(self.Q, self.layout.by_group(self.omega * residuals))
            residuals = residuals - b[..., self.layout.group_of, :]
        return self.omega * residuals

    @cached_property
    def _spread(self) -> Array:
        return np.eye(self.layout.d) + self.B * self.totals[:, None]

    @cached_property
    def _precision(self) -> Array:
        """Of Θ: a block (p, p) for each feature, or under B a single one for all."""
        layout, d, K = self.layout, self.layout.d, self.layout.n_classes
        p = layout.design.shape[1]
        weighted = self.omega[:, :, None] * layout.design[:, None]
        blocks = weighted.transpose(1, 2, 0) @ layout.design + self.prior_precision.T[
            ..., None
        ] * np.eye(p)
        blocks[:, K:, K:] += layout.scatter[d:, d:]
        if self.Q is None:
            return blocks
        A = layout.by_group(weighted, 0)
        whole = -A.transpose(1, 2, 0) @ (self.Q.swapaxes(0, 1)[..., None] * A).reshape(
            d, len(A), -1
        )
        whole.reshape(d, p, d, p)[range(d), :, range(d)] += blocks
        return whole.reshape(1, d * p, d * p)

    @cached_property
    def _root(self) -> Array:
        return np.linalg.cholesky(self._precision)
