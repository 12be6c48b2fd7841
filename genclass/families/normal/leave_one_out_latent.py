"""log f_k(x_i) without row i, (n, K), from completed tables and with no further chain.

Given a completed table, taking a row out is a rank-one downdate, as it is for complete rows. The
other rows' latent variables were drawn with the row in, so each table counts in inverse proportion
to the density that it gives the row in its own class.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.elliptical import (
    Elliptical,
    Student,
    elliptical_log_density,
)
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components
from genclass.core.latent.ellipsoids import Ellipsoids, observed_cells, zero_if_empty
from genclass.core.latent.gibbs import Gibbs, State
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.latent.posterior import ConjugateMixture, log_predictive
from genclass.core.latent.scales import Scales
from genclass.core.log_space import log_sum_exp
from genclass.core.matrices import Matrix
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure


@dataclass(frozen=True, eq=False)
class Fold:
    """Some rows, with the prior under which to leave them out if that is not the fit's own."""

    rows: Array
    prior: NormalInverseWishart | None = None
    loan: "Loan | None" = None


def left_out_of_parts(
    latent: LatentRows,
    posterior: ConjugateMixture,
    priors: Sequence[NormalInverseWishart],
    folds: Iterable[Fold],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The log densities, and the share of the parts that counts for each row. All rows are open.

    A fit keeps no rows, so one more sweep from each part, under its prior, makes the tables.
    """
    gibbs, rows = Gibbs(latent), latent.rows
    tables = [gibbs.complete(State.at(posterior, p, prior), rng) for p, prior in enumerate(priors)]
    terms = np.empty((len(tables), rows.n_classes, len(rows)))
    for fold in folds:
        held = _HeldOut(latent.components, rows.X[fold.rows])
        for own, table, prior in zip(terms, tables, priors, strict=True):
            state = State.given(table, fold.prior or prior)
            own[:, fold.rows] = held.log_predictive(state, table, fold.rows, fold.loan)
    log_weights = -terms[:, rows.codes, np.arange(len(rows))]
    log_weights -= log_sum_exp(log_weights, 0)
    result = log_sum_exp(terms + log_weights[:, None], 0).T
    return result, 1 / (len(tables) * np.exp(2 * log_weights).sum(axis=0))


def moves_the_others(rows: Rows, structure: Structure, dof: float | None) -> bool:
    """Whether a row gains noticeably from its effect on what EM expects of the other rows."""
    (n, d), K = rows.X.shape, rows.n_classes
    influence = d * (K + (d + 1) / 2 * structure.n_matrices(K)) / n  # on its own log density
    indirect = np.isnan(rows.X).mean() + (2 / (dof + d + 2) if dof else 0)
    return influence * indirect > 0.1


def left_out_of_expectation(
    rows: Rows, components: Components, estimates: Elliptical, ddof: float
) -> Array:
    """The same downdate for EM's estimates, with the other rows' latent variables as they are."""
    dof = float(estimates.dof[0]) if isinstance(estimates, Student) else None
    count, owners = rows.class_count[:, None], components.matrix_of
    divisors = components.structure.pool(count - ddof, 1)
    scatter = [matrix * n for matrix, n in zip(estimates.matrices, divisors, strict=True)]
    weights = np.ones(len(rows))
    if dof is not None:
        latent = LatentRows(rows, components, scales=Scales(dof))
        likeliest = components.structure.pool(count, 1)
        matrices = [matrix / n for matrix, n in zip(scatter, likeliest, strict=True)]
        table = latent.expect(latent.parameters(estimates.means, matrices, rows.class_count))
        weights, count = np.asarray(table.scales), table.moments.cells
    held, cells = _HeldOut(components, rows.X), observed_cells(rows.X)
    distances, log_det = held.distances(estimates.means, count, scatter, rows.codes, weights)
    left = divisors[owners] - (owners[:, None] == owners[rows.codes])
    geometry = distances * left, log_det - cells * np.log(left)
    return zero_if_empty(elliptical_log_density(*geometry, dof, cells), rows.X).T


@dataclass(frozen=True, eq=False)
class Loan:
    """What the default prior of each class has borrowed of some rows of the other classes."""

    vectors: list[Array]  # K of (n, d), whose outer products are in its scale
    rows: Array  # (K, 1), which are in its strength

    @classmethod
    def of(
        cls, table: Completion, prior: NormalInverseWishart, borrowing: Borrowing, fold: Array
    ) -> "Loan":
        posterior, rows = prior.update(table.moments), table.rows[fold]
        weights = np.ones((len(fold), 1)) if table.scales is None else table.scales[fold, None]
        kappa = posterior.mean_strength[rows.codes]
        gaps = np.sqrt(weights * kappa / (kappa - weights)) * (rows.X - posterior.mean[rows.codes])
        vectors = [borrowing.lent(gaps, rows.codes, k) for k in range(len(borrowing.shares))]
        return cls(vectors, borrowing.shares)


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Rows that each leave the same full matrices, and are scored on their observed cells."""

    components: Components
    X: Array

    def log_predictive(
        self, state: State, table: Completion, fold: Array, loan: Loan | None
    ) -> Array:
        """(K, n)."""
        components, posterior, codes = self.components, state.posterior, table.rows.codes[fold]
        weights = np.ones(len(fold)) if table.scales is None else table.scales[fold]
        parts = posterior.mean, posterior.mean_strength, posterior.scale
        geometry = self.distances(*parts, codes, weights, loan)
        is_own, owners = np.arange(len(components))[:, None] == codes, components.matrix_of
        lost = np.where(owners[:, None] == owners[codes], 1, loan.rows[owners] if loan else 0)
        kappa, strength = posterior.mean_strength - is_own * weights, posterior.strength[owners]
        dof = None if state.dof is None else np.array(state.dof)
        terms = log_predictive(*geometry, kappa, strength - lost, dof, observed_cells(self.X))
        terms = zero_if_empty(terms, self.X)
        terms += np.log(components.within_class(state.weight_counts - is_own.T)).T
        return components.log_by_class(terms, 0)

    def distances(
        self,
        means: Array,
        kappa: Array,
        scatter: Sequence[Matrix],
        codes: Array,
        weights: Array,
        loan: Loan | None = None,
    ) -> tuple[Array, Array]:
        """Squared distances and log determinants, (C, n), by the Sherman–Morrison formula."""
        components, rows = self.components, np.arange(len(codes))
        whole = Ellipsoids(components, means[None], components.stacked(scatter)[None])
        distances, log_det = (values[0] for values in whole.distances(self.X))
        log_det = log_det * np.ones_like(distances)
        stretch = kappa[codes, 0] / (kappa[codes, 0] - weights)
        gaps = np.where(self._cells.missing, 0, self.X - means[codes])
        own_vectors = np.sqrt(weights * stretch)[:, None] * gaps
        for g, (matrix, served) in enumerate(zip(scatter, components.served, strict=True)):
            is_own = components.matrix_of[codes] == g
            index = rows if loan else rows[is_own]
            vectors = np.where(is_own[:, None], own_vectors, loan.vectors[g] if loan else 0)
            # With its missing cells at their conditional means, a vector pulls on no other.
            vectors = self._cells.means(vectors, [matrix])[index]
            pull = matrix.solve(vectors)
            left = 1 - np.vecdot(pull, vectors)
            left = np.where(left > 1e-9, left, np.nan)
            offsets = (means - means[served][0]) @ pull.T
            cross = np.vecdot(pull, gaps[index]) + offsets[codes[index], np.arange(len(index))]
            distances[served, index] += (cross - offsets[served]) ** 2 / left
            log_det[served, index] += np.log(left)
        distances[codes, rows] *= stretch**2
        return distances, log_det

    @cached_property
    def _cells(self) -> MissingCells:
        return MissingCells(np.isnan(self.X), np.zeros(len(self.X), int))
