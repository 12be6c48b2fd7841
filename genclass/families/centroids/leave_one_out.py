"""Leave-one-out for models that need only each feature's analysis of variance."""

from collections.abc import Callable

import numpy as np

from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.families.centroids.anova import Anova
from genclass.held_out.cross_fit import left_out_after_choice

_ROUNDING = 1e-12  # the share of a sum of squares that may be left when a row's part is subtracted


def left_out_by_feature[T](
    rows: Rows, choose: Callable[[Rows], T], log_density: Callable[[Anova, T, Array], Array]
) -> Array:
    """log f_k(x_i) from the table without row i, (n, K), by a setting chosen without i's fold."""
    whole = Anova.of_rows(rows)

    @np.errstate(divide="ignore", invalid="ignore")
    def of_block(setting: T, block: Rows) -> Array:
        rest = whole.plus(block.X, block.codes, times=-1)
        # A feature that is constant without the row would be no part of a fit without it.
        constant = rest.total <= _ROUNDING * whole.total
        rest = Anova(rest.cells * ~constant, rest.mean, rest.within * ~constant)
        return log_density(rest, setting, np.where(constant[:, 0], np.nan, block.X))

    def left_out(setting: T, test: Rows) -> Array:
        return np.vstack(
            [of_block(setting, test[run]) for run in blocks(len(test), whole.mean.size)]
        )

    return left_out_after_choice(rows, choose, left_out, most_folds=5)
