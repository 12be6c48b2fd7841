"""Leave-one-out for models that need only each feature's analysis of variance."""

from collections.abc import Callable

import numpy as np

from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.families.centroids.anova import Anova
from genclass.held_out.folds import weighted_folds

_ROUNDING = 1e-12  # the share of a sum of squares that may be left when a row's part is subtracted


def left_out_by_feature[T](
    rows: Rows, choose: Callable[[Rows], T], log_density: Callable[[Anova, T, Array], Array]
) -> Array:
    """log f_k(x_i) from the table without row i, (n, K), by a setting chosen without i's fold."""
    whole = Anova.of_rows(rows)
    result = np.full((len(rows), rows.n_classes), np.nan)
    for train, test, positions in weighted_folds(rows, 5):
        setting = choose(train)
        for run in blocks(len(test), whole.mean.size):
            X = test.X[run]
            rest = whole.plus(X, test.codes[run], times=-1)
            # A feature that is constant without the row would be no part of a fit without it.
            constant = rest.total <= _ROUNDING * whole.total
            rest = Anova(rest.cells * ~constant, rest.mean, rest.within * ~constant)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = log_density(rest, setting, np.where(constant[:, 0], np.nan, X))
            result[positions[run]] = values
    return result
