"""log f_k(x_i) without row i, (n, K), from completed tables and with no further chain.

Given a completed table, taking a row out is a rank-one downdate, as it is for complete rows. The
other rows' latent variables were drawn with the row in, so each table counts in inverse proportion
to the density that it gives the row in its own class.
"""

from collections.abc import Sequence
from operator import mul, truediv
from typing import Any

import numpy as np
from scipy.special import log_softmax

from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.elliptical import (
    Elliptical,
    Student,
    elliptical_log_density,
)
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components
from genclass.core.latent.ellipsoids import observed_cells, zero_if_empty
from genclass.core.latent.gibbs import State
from genclass.core.latent.posterior import log_predictive
from genclass.core.latent.scales import Scales
from genclass.core.log_space import log_sum_exp
from genclass.core.rows import Array, Rows, one_hot, own_by_class
from genclass.core.structure import Structure
from genclass.families.normal.leave_one_out import sums_of
from genclass.families.normal.sums import Sums


def left_out_of_parts(
    latent: LatentRows,
    states: Sequence[State],
    tables: Sequence[Completion],
    test: Array,
    borrowing: Borrowing | None,
) -> Array:
    """For the rows `test`, their K log densities and last the share of the tables that count.

    Each state is the posterior given its completed table, in which all rows are open.
    """
    components = latent.components
    X = latent.rows.X[test]
    terms = np.empty((len(tables), latent.rows.n_classes, len(test)))
    for own, state, table in zip(terms, states, tables, strict=True):
        codes = table.rows.codes[test]
        scales = 1.0 if table.scales is None else table.scales[test, None]
        left = sums_of(state.posterior, components, borrowing).without(X, codes, scales)
        values = log_predictive(
            left.distance.T, left.size.T, left.kappa.T, left.rows.T, state.dof, observed_cells(X)
        )
        counts = state.weight_counts - one_hot(codes, len(components))
        own[:] = components.log_by_class(
            zero_if_empty(values, X) + np.log(components.within_class(counts)).T, 0
        )
    log_weights = log_softmax(-own_by_class(terms, latent.rows.codes[test]), axis=0)
    effective = 1 / (len(tables) * np.exp(2 * log_weights).sum(axis=0))
    return np.c_[log_sum_exp(terms + log_weights[:, None], 0).T, effective]


def moves_the_others(rows: Rows, structure: Structure, dof: float | None) -> bool:
    """Whether a row gains noticeably from its effect on what EM expects of the other rows."""
    n, d = rows.X.shape
    K = rows.n_classes
    influence = d * (K + (d + 1) / 2 * structure.n_matrices(K)) / n  # on its own log density
    indirect = np.isnan(rows.X).mean() + (2 / (dof + d + 2) if dof else 0)
    return influence * indirect > 0.1


def left_out_of_expectation(
    rows: Rows, components: Components, estimates: Elliptical, ddof: float
) -> Array:
    """The same downdate for EM's estimates, with the other rows' latent variables as they are."""
    dof = estimates.dof[0] if isinstance(estimates, Student) else None
    count = rows.class_count[:, None]
    divisors = components.structure.pool(count - ddof, 1)
    scatter = [*map(mul, estimates.matrices, divisors)]
    weights: Any = 1.0
    if dof is not None:
        latent = LatentRows(rows, components, scales=Scales(dof))
        matrices = [*map(truediv, scatter, components.structure.pool(count, 1))]
        table = latent.expect(latent.parameters(estimates.means, matrices, rows.class_count))
        weights = np.c_[table.scales]
        count = table.moments.cells
    left = Sums(components, estimates.means, count, scatter, divisors).without(
        rows.X, rows.codes, weights
    )
    cells = np.c_[observed_cells(rows.X)]
    geometry = left.distance * left.rows, left.size - cells * np.log(left.rows)
    return zero_if_empty(elliptical_log_density(*geometry, dof, cells).T, rows.X).T
