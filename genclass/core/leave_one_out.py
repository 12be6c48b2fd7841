"""log f_k(x_i) with row i left out, (n, K), by undoing that row's update.

Let u = x_i − m_c be the row's gap from its class mean, which rests on κ rows. Without the row, the
gap is t · u and the scatter is Ψ − t · uuᵀ, where t = κ / (κ − 1). Where that would lose digits,
the result is NaN: refit without the row.

What a model chooses from the data cannot be undone so. It is chosen anew for each of a few folds,
without that fold's rows, and each of them then leaves a fit to all rows under that choice.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from genclass.core.bayes.borrowing import Borrowing
from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.default_prior import Choice
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.elliptical import normal_log_density, student_log_density
from genclass.core.layout import gather
from genclass.core.matrices import Matrix, squared_norm
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import VARIANCE_FLOOR, degrees_of_freedom
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

_LEAST_LEFT = 1e-4  # a downdate that leaves a smaller share of a scatter loses too many digits
FOLDS = 20


def left_out_plug_in(rows: Rows, moments: Moments, ddof: float) -> Array:
    """For the plug-in estimates without shrinkage."""
    structure, d = moments.structure, moments.n_features
    scatter = [structure.tie(matrix) for matrix in moments.scatter]
    full_dof = degrees_of_freedom(moments, ddof)

    def log_density(block: _Downdate) -> Array:
        if structure.is_full:
            distance, log_det = block.full()
            dof = full_dof.T - block.lost_rows[:, 0]
            return normal_log_density(distance * dof, log_det - d * np.log(dof), d)
        floor = VARIANCE_FLOOR * total_variance_without(block.X, moments)
        if structure.shape == "isotropic":
            floor = floor.min(axis=1, keepdims=True)
        result = []
        for k, (_, gap, left, lost) in enumerate(block.per_feature()):
            dof = _positive(full_dof[0 if structure.pooled else k] - lost)
            variance = np.maximum(left / dof, floor)
            result.append(block.sum(normal_log_density(gap**2 / variance, np.log(variance), 1)))
        return np.array(result).T

    return _by_class(rows, structure, moments.mean, moments.cells, scatter, log_density)


def left_out_conjugate(
    rows: Rows, moments: Moments, stated: ConjugatePrior | ReferencePrior | NormalInverseWishart
) -> Array:
    """For the posterior predictive, under a prior whose unstated parts come from the data."""
    structure, (K, d) = moments.structure, moments.mean.shape
    if isinstance(stated, ReferencePrior):
        stated = stated.distribution(moments)
    elif isinstance(stated, ConjugatePrior) and stated.is_whole:
        stated = stated.distribution(structure, K, d)
    if isinstance(stated, NormalInverseWishart):
        result = left_out_predictive(rows, stated.update(moments))
        result[np.isnan(total_variance_without(rows.X, moments)).any(axis=1)] = np.nan
        return result
    result = np.full((len(rows), K), np.nan)
    for fold, others in moments_without_folds(rows, structure, tails=moments.tails is not None):
        if not others.total_variance.any():
            continue
        columns = Columns.varying(others)  # a fit would ignore the rest
        whole = moments.select(columns.kept)
        choice = Choice.of(stated.checked(K, columns), others.select(columns.kept))
        posterior = choice.prior(whole).distribution(structure, *whole.mean.shape).update(whole)
        held = replace(rows[fold], X=columns.take(rows.X[fold]))
        result[fold] = left_out_predictive(held, posterior, choice.borrowing)
    return result


def folds(codes: Array, count: int = FOLDS) -> list[Array]:
    """The rows of each fold. Every class is dealt out evenly."""
    order = np.argsort(codes, kind="stable")
    return [order[start::count] for start in range(min(count, len(codes)))]


def moments_without_folds(
    rows: Rows, structure: Structure, tails: bool = False
) -> Iterator[tuple[Array, Moments]]:
    """Each fold, with the moments of the other rows."""
    (n, d), K, each = rows.X.shape, rows.n_classes, folds(rows.codes)
    if n < 5 * FOLDS * K or n < FOLDS * d * structure.n_matrices(K) * structure.is_full:
        for fold in each:  # the rows take less room than the moments of the folds would
            yield fold, Moments.of(rows[np.delete(np.arange(n), fold)], structure, tails)
        return
    parts = [Moments.of(rows[fold], structure, tails) for fold in each]
    empty = Moments.empty(structure, K, d)
    before = accumulate(parts[:-1], Moments.merge, initial=empty)
    after = list(accumulate(parts[:0:-1], Moments.merge, initial=empty))[::-1]
    yield from zip(each, map(Moments.merge, before, after), strict=True)


def left_out_predictive(
    rows: Rows, posterior: NormalInverseWishart, borrowing: Borrowing | None = None
) -> Array:
    """For these of the rows that gave a posterior, under a prior that has not seen them unless it
    is by `borrowing`.
    """
    structure, (K, d) = posterior.structure, posterior.mean.shape

    def log_density(block: _Downdate) -> Array:
        if structure.is_full:
            distance, log_det = block.full()
            kappa = posterior.mean_strength[:, 0] - (np.arange(K) == block.code)
            dof = _positive(posterior.strength[:, 0] - block.lost_rows[:, 0]) + 2
            spread = (1 + 1 / kappa) / dof
            return student_log_density(distance / spread, log_det + d * np.log(spread), dof, d)
        result = []
        for k, (kappa, gap, left, lost) in enumerate(block.per_feature()):
            dof = _positive(posterior.strength[0 if structure.pooled else k] - lost) + 2
            scale = left * (1 + 1 / kappa) / dof
            terms = gap**2 / scale, np.log(scale)
            if structure.shape == "diagonal":
                result.append(block.sum(student_log_density(*terms, dof, 1)))
            else:
                distance, log_det = map(block.sum, terms)
                result.append(student_log_density(distance, log_det, dof.ravel(), block.sum(1)))
        return np.array(result).T

    kappa, scale = posterior.mean_strength, posterior.scale
    return _by_class(rows, structure, posterior.mean, kappa, scale, log_density, borrowing)


def moments_without(rows: Rows, which: Array, structure: Structure) -> Iterator[Moments]:
    """The moments of all rows but one, for each of `which`, with no subtraction to lose digits."""
    for run in np.split(which, range(256, len(which), 256)):
        others = np.delete(np.arange(len(rows)), run)
        if len(others) < 256:
            for i in run:
                yield Moments.of(rows[np.arange(len(rows)) != i], structure)
            continue
        # One of the others stays with the run, so that no part is empty.
        rest = Moments.of(rows[others[1:]], structure)
        for i in run:
            yield rest.merge(Moments.of(rows[np.append(run[run != i], others[0])], structure))


@dataclass(frozen=True, eq=False)
class _Downdate:
    """Rows X of class `code`, each taken out of the same means and scatters."""

    X: Array
    code: int
    structure: Structure
    means: Array
    kappa: Array
    scatter: Sequence[Matrix]
    borrowing: Borrowing | None

    @cached_property
    def gap(self) -> Array:
        return self.X - self.means[self.code]

    @cached_property
    def observed(self) -> Array | None:
        missing = np.isnan(self.X)
        return ~missing if missing.any() else None

    @property
    def stretch(self) -> Array:
        return self.kappa[self.code] / _positive(self.kappa[self.code] - 1)

    @cached_property
    def lost_rows(self) -> Array:
        """What the row counted for in each class's strength, (K, 1 or d)."""
        return self._own_or(self.borrowing.shares if self.borrowing else None)

    @cached_property
    def lost_scatter(self) -> Array:
        """The row's weight in each class's scatter, (K, 1 or d)."""
        if self.borrowing is None:
            return self.lost_rows
        scales = self.borrowing.scales
        return self._own_or(self.borrowing.weights * scales / scales[self.code])

    def _own_or(self, borrowed: Array | None) -> Array:
        held = self.structure.pooled | (np.arange(len(self.means)) == self.code)
        return np.where(held[:, None], 1.0, 0.0 if borrowed is None else borrowed)

    def sum(self, terms: Array | int) -> Array:
        """Add over each row's observed features."""
        observed = True if self.observed is None else self.observed
        return np.broadcast_to(terms, self.X.shape).sum(axis=1, where=observed)

    def full(self) -> tuple[Array, Array]:
        """Distances from the K means, and log determinants, by the Sherman–Morrison formula."""
        K, stretch = len(self.means), self.stretch.item()
        distance, log_det = np.empty((2, K, len(self.X)))
        for g, scatter in enumerate(self.scatter):
            served = slice(K) if self.structure.pooled else slice(g, g + 1)
            weight = stretch * self.lost_scatter[g]
            # The gap from mean k is v = u + offset_k.
            u = scatter.whiten(self.gap)
            offsets = scatter.whiten(self.means[self.code] - self.means[served])
            uu, cross = squared_norm(u), offsets @ u.T
            vv, uv = uu + 2 * cross + squared_norm(offsets)[:, None], uu + cross
            tightening = self.borrowing and self.borrowing.tightenings[g]
            if tightening is not None and g != self.code:  # class g borrowed the row as u T
                lent = scatter.whiten(self.gap @ tightening)
                uu, uv = squared_norm(lent), np.vecdot(lent, u + offsets)
            left = _positive(1 - weight * uu, _LEAST_LEFT)
            distance[served] = vv + weight * uv**2 / left
            log_det[served] = scatter.log_det + np.log(left)
        distance[self.code] *= stretch**2
        return distance.T, log_det.T

    def per_feature(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For each class: its κ, the gaps, the scatter that is left, and the values it lost."""
        square, lost = self.stretch * self.gap**2, np.ones(1)
        if self.structure.shape == "isotropic":
            square, lost = self.sum(square)[:, None], self.sum(1)[:, None]
        for k, weight in enumerate(self.lost_scatter):
            left = self.scatter[0 if self.structure.pooled else k].diagonal
            if weight.any():
                left = left - weight * square
            own = k == self.code
            gap = self.stretch * self.gap if own else self.X - self.means[k]
            yield self.kappa[k] - own, gap, left, lost * self.lost_rows[k]


def _by_class(
    rows: Rows,
    structure: Structure,
    means: Array,
    kappa: Array,
    scatter: Sequence[Matrix],
    log_density: Callable[[_Downdate], Array],
    borrowing: Borrowing | None = None,
) -> Array:
    result = np.empty((len(rows), rows.n_classes), order="F")

    def fill(members: Array) -> None:
        code = rows.codes[members[0]]
        X = gather(rows.X, members)
        block = _Downdate(X, code, structure, means, kappa, scatter, borrowing)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = log_density(block)
        result[members] = np.where(np.isfinite(values), values, np.nan)

    classes = [np.flatnonzero(rows.codes == k) for k in np.flatnonzero(rows.class_count)]
    width = rows.X.shape[1] + rows.n_classes
    in_threads(fill, [own[run] for own in classes for run in blocks(len(own), width, least=256)])
    return result


def total_variance_without(X: Array, moments: Moments) -> Array:
    """Each feature's variance over all other rows; NaN if it may be constant there."""
    cells, total = moments.cells.sum(axis=0), moments.total_variance
    left = (cells * total - cells / (cells - 1) * (X - moments.grand_mean) ** 2) / (cells - 1)
    return np.where(np.isnan(X), total, _positive(left, _LEAST_LEFT * total))


def _positive(values: Array, least: Array | float = 0.0) -> Array:
    return np.where(values > least, values, np.nan)
