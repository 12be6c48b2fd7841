"""Friedman's two shrinkages, chosen by the leave-one-out log loss of the labels.

In units of the pooled standard deviations the target is a multiple of the identity. So one
eigendecomposition per class and λ serves every γ, and a row leaves by Sherman and Morrison's
formula. The row also leaves the target, without which wide data would look separable. That part is
exact at γ = 0 and γ = 1 and interpolated between them: close enough to choose by, not to report.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import xlogy

from genclass.core.columns import DEPENDENT
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.components import Components
from genclass.core.matrices import Dense, squared_norm
from genclass.core.moments import Moments, ratio
from genclass.core.plug_in.estimates import VARIANCE_FLOOR, variance_floor
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.families.normal.em import expected_moments, with_ridge
from genclass.families.regularised.friedman import borrowed
from genclass.held_out.folds import folds

# The simplest model comes first, and so wins a tie.
POOLINGS = np.array([1, 0.6, 0.3, 0.1, 0.03, 0])
SHRINKAGES = np.array([1, 0.75, 0.5, 0.3, 0.2, 0.1, 0.03, 0.01, 0.001, 0])
MOST_SCORED = 5000  # rows of a class; more would not change the choice by much
_FEW_ROWS = 400  # among which each row moves the others' losses too, so folds search anew
_MOST_WORK = 1e9  # multiplications for each λ, beyond which only some classes are compared
_LEAST_CLASSES = 8
_TIE = 1.0  # nats over all rows: a smaller gain is no evidence against the simpler model

_PER_CLASS = Structure(pooled=False, shape="full")


def choose(rows: Rows, ddof: float, poolings: Array, shrinkages: Array) -> tuple[float, float]:
    """The λ and γ of least loss."""
    _, loss = _losses(rows, ddof, poolings, shrinkages)
    first, second = divmod(_best(loss.sum(axis=1)), len(shrinkages))
    return float(poolings[first]), float(shrinkages[second])


def choose_without_each(
    rows: Rows, ddof: float, poolings: Array, shrinkages: Array
) -> tuple[Array, Array]:
    """For each row, the λ and γ that are chosen without it."""
    if len(rows) > _FEW_ROWS or len(poolings) == len(shrinkages) == 1:
        scored, loss = _losses(rows, ddof, poolings, shrinkages)
        total = loss.sum(axis=1)
        best = np.full(len(rows), _best(total))
        best[scored] = _best(total[:, None] - loss)
        return poolings[best // len(shrinkages)], shrinkages[best % len(shrinkages)]
    chosen = np.full((len(rows), 2), [poolings[0], shrinkages[0]], float)
    for fold in folds(rows.codes):
        others = rows.without(fold)
        if len(varying := np.flatnonzero(np.ptp(others.X, axis=0))):
            chosen[fold] = choose(others.on(varying), ddof, poolings, shrinkages)
    return chosen[:, 0], chosen[:, 1]


def _losses(rows: Rows, ddof: float, poolings: Array, shrinkages: Array) -> tuple[Array, Array]:
    """The rows that are scored, and their weighted losses under each pair of λ and γ."""
    scored, weights = _scored_rows(rows)
    if len(poolings) == len(shrinkages) == 1 or len(scored) == 0:
        return scored[:0], np.empty((len(poolings) * len(shrinkages), 0))
    search = Search.of(rows, ddof, shrinkages)
    compared = np.isin(rows.codes[scored], search.compared)
    scored, weights = scored[compared], weights[compared] / compared.mean()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return scored, np.vstack([search.losses(pooling, scored) for pooling in poolings]) * weights


@dataclass(frozen=True, eq=False)
class Search:
    """The rows and their moments in units of the pooled standard deviations."""

    rows: Rows  # X holds the residuals from the class means
    compared: Array  # the K classes that are told apart; the others only lend their scatter
    count: Array  # (K,)
    dof: Array  # (K + 1,): the last is for all other classes, as in `squares` and `scatter`
    means: Array  # (K, d)
    squares: Array  # (K + 1, d): the diagonals of the scatters
    floor: Array  # (d,): the least variance
    basis: Array | None  # (d, m): on wide data, orthonormal columns that span the rows
    scatter: Array  # (K + 1, m, m), on that basis
    shrinkages: Array  # (G,)

    @classmethod
    def of(cls, rows: Rows, ddof: float, shrinkages: Array) -> "Search":
        residuals, moments = _residuals(rows)
        (n, d), dof = residuals.shape, moments.count - ddof
        floor = variance_floor(moments)
        unit = np.maximum(moments.within.diagonal / max(dof.sum(), 1e-9), floor)
        root = np.sqrt(unit)
        rows = replace(rows, X=residuals / root)
        means = (moments.mean - moments.grand_mean) / root
        basis, scatters = None, moments.scatter
        if n + rows.n_classes < d and not any(isinstance(m, Dense) for m in scatters):
            basis = np.linalg.qr(np.vstack([rows.X, means]).T)[0]
            scatters = Moments.of(replace(rows, X=rows.X @ basis), _PER_CLASS, tails=False).scatter
        compared = _closest_classes(means, moments.count, len(scatters[0].diagonal))

        def gathered(values: Sequence[Any]) -> Array:
            rest = [values[k] for k in np.delete(np.arange(len(values)), compared).tolist()]
            return np.array([*(values[k] for k in compared), sum(rest, 0 * values[0])])

        scatter = gathered(scatters) / (np.outer(root, root) if basis is None else 1)
        squares = gathered([matrix.diagonal for matrix in moments.scatter]) / unit
        count, means, dof = moments.count[compared], means[compared], gathered(list(dof))
        rows = replace(rows, codes=compared.searchsorted(rows.codes))
        return cls(
            rows, compared, count, dof, means, squares, floor / unit, basis, scatter, shrinkages
        )

    def losses(self, pooling: float, scored: Array) -> Array:
        """−log p(y_i | x_i, the other rows) at the class frequencies, (G, n). NaN if singular."""
        (K, d), losses = self.means.shape, []
        values, vectors = np.linalg.eigh(
            borrowed(self.scatter, pooling)[: 1 if pooling == 1 else K]
        )
        for run in blocks(len(scored), K * max(d, 4 * len(self.shrinkages)), least=64):
            rows = self.rows[scored[run]]
            scores = self._log_density(rows, pooling, values, vectors)
            scores += np.log(self.count)[:, None, None]
            scores -= scores.max(axis=0)
            own = scores[rows.codes, :, np.arange(len(rows))].T
            losses.append(np.log(np.exp(scores).sum(axis=0)) - own)
        return np.hstack(losses)

    def _log_density(self, rows: Rows, pooling: float, values: Array, vectors: Array) -> Array:
        """log f_k(x_i) without row i, (K, G, n), less a term common to the classes."""
        (K, d), gamma = self.means.shape, self.shrinkages[:, None]
        removed = np.minimum(rows.repeats, 1)
        stretch = self.count[rows.codes] / (self.count[rows.codes] - removed)
        is_own = rows.codes == np.arange(K)[:, None]
        # The row takes `leaving` · v vᵀ from each class's scatter, for its residual v.
        part = np.where(is_own, 1, pooling) * removed
        leaving, dof = part * stretch, borrowed(self.dof, pooling)[:K, None] - part
        gaps = rows.X + (self.means[rows.codes] - self.means[:, None])
        gaps[is_own] *= stretch[np.nonzero(is_own)[1], None]

        size, log_growth, log_shrink = self._target(rows, pooling, gaps, leaving)

        # Eigenvalues (K, G, m) with the row still in. Off the basis, all are γ · size.
        spectrum = (1 - gamma) * values[:, None] + gamma * size
        unspanned = d - values.shape[1]
        least = np.where(gamma == 0, DEPENDENT, 0)
        inverse = np.where(spectrum > least * size, 1 / spectrum, np.nan)
        v, r = (self._on_basis(V, vectors).mT for V in (rows.X, gaps))
        downdate, vv, rv, rr = (1 - gamma) * leaving[:, None], v * v, r * v, r * r
        remaining = 1 - downdate * (inverse @ vv)
        remaining[remaining <= least] = np.nan
        cross = inverse @ rv
        lever = downdate * cross / remaining  # Σ⁻¹ r without the row is Σ⁻¹ (r + lever · v) with it
        distance = inverse @ rr + lever * cross
        log_det = np.log(remaining) - np.log(inverse).sum(axis=2, keepdims=True)
        log_det += xlogy(unspanned, gamma * size)

        # The change in the target counts by the target's share in the distance, and in the volume.
        twice = gamma * size * inverse**2
        due = twice @ rr + lever * (2 * (twice @ rv) + lever * (twice @ vv))
        distance *= dof[:, None] * np.exp(np.clip(ratio(due, distance), 0, 1) * log_growth[:, None])
        share = (gamma * size * inverse.sum(axis=2, keepdims=True) + unspanned) / d
        log_det += d * (share * log_shrink[:, None] - np.log(dof)[:, None])
        return -(distance + log_det) / 2

    def _target(
        self, rows: Rows, pooling: float, gaps: Array, leaving: Array
    ) -> tuple[Array, Array, Array]:
        """The size of each class's target, (K, 1, 1), and the logarithms (K, n) of the factors on
        the distance under it and on its volume per feature once the row has left it and the units.
        """
        squares, total = borrowed(self.squares, pooling)[:-1], self.squares.sum(axis=0)
        size = np.maximum(squares, self.floor).mean(axis=1, keepdims=True)
        own_squares = rows.X**2
        units = total - leaving[rows.codes, np.arange(len(rows)), None] * own_squares
        units = np.where(units > DEPENDENT * total, units, total)  # a column that only it varies
        units = np.maximum(units / (self.dof.sum() - rows.repeats.clip(max=1))[:, None], self.floor)
        after = squares @ (1 / units).T - leaving * (own_squares / units).sum(axis=1)
        log_ratio = np.log(np.maximum(after / (len(total) * size), VARIANCE_FLOOR))
        lengths = squared_norm(gaps)
        widening = np.einsum("knj,knj,nj->kn", gaps, gaps, 1 / units) / lengths
        log_growth = np.log(np.where(lengths > 0, widening, 1)) - log_ratio
        return size[:, None], log_growth, log_ratio + np.log(units).mean(axis=1)

    def _on_basis(self, V: Array, vectors: Array) -> Array:
        return (V if self.basis is None else V @ self.basis) @ vectors


def _residuals(rows: Rows) -> tuple[Array, Moments]:
    """With the class moments. Missing cells are filled once, under a pooled covariance."""
    moments = Moments.of(rows, _PER_CLASS, tails=False)
    if moments.is_finite:
        return rows.X - moments.mean[rows.codes], moments
    pooled = expected_moments(rows, Structure(pooled=True, shape="full"))
    within = pooled.within / pooled.count.sum()
    covariance = with_ridge(within, np.array(1 / pooled.count.sum()), variance_floor(pooled))
    latent = LatentRows(rows, Components.one_each(_PER_CLASS, rows.n_classes), all_open=True)
    matrices = [covariance] * rows.n_classes
    filled = latent.expect(latent.parameters(pooled.mean, matrices, pooled.count))
    return filled.rows.X - filled.moments.mean[rows.codes], filled.moments


def _closest_classes(means: Array, count: Array, size: int) -> Array:
    """All classes or, if that is too much work, those that lie closest to another."""
    K, rows = np.arange(1, len(means) + 1), min(count.mean(), MOST_SCORED)
    work = K * size**2 * (K * rows + size)
    affordable = max(int((work < _MOST_WORK).sum()), _LEAST_CLASSES)
    if affordable >= len(means):
        return K - 1
    distances = squareform(pdist(means)) + np.diag(np.full(len(means), np.inf))
    first = np.argsort(distances.min(axis=1))
    with_neighbours = np.c_[first, distances.argmin(axis=1)[first]].ravel()
    return np.sort(list(dict.fromkeys(with_neighbours.tolist()))[:affordable])


def _scored_rows(rows: Rows) -> tuple[Array, Array]:
    """The rows whose class remains without them, sampled if many, and what each stands for."""
    rng, weights = np.random.default_rng(0), np.zeros(len(rows))
    for code, count in enumerate(rows.class_count):
        members = np.flatnonzero(rows.codes == code)
        size = min(len(members), MOST_SCORED)
        if size > 1 or count > 1:
            weights[rng.choice(members, size, replace=False)] = len(members) / size
    scored = np.flatnonzero(weights)
    return scored, (weights * rows.repeats)[scored]


def _best(loss: Array) -> Array:
    """The first candidate, along the first axis, that is within a tie of the least loss."""
    loss = np.where(np.isnan(loss), np.inf, loss)
    return (loss <= loss.min(axis=0) + _TIE).argmax(axis=0)
