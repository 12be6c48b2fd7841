"""Naive Bayes kind by kind: the plug-in estimates, and leave-one-out in both forms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genclass.core.bayes.default_prior import complete
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities
from genclass.core.leave_one_out import left_out_conjugate, left_out_plug_in, moments_without
from genclass.core.moments import Moments, ratio
from genclass.core.naive.bandwidths import Bandwidth
from genclass.core.naive.discrete import (
    Categorical,
    Poisson,
    left_out_categorical,
    left_out_totals,
    negative_binomial_log_mass,
    poisson_log_mass,
    poisson_rates,
)
from genclass.core.naive.discrete_posteriors import Gamma
from genclass.core.naive.kernels import KernelDensities, left_out_kernel
from genclass.core.naive.tallied import NAIVE, TalliedMoments
from genclass.core.plug_in.estimates import estimate, require_cells
from genclass.core.rows import Array, Rows


@dataclass(frozen=True)
class Estimator:
    """The plug-in settings. Each method takes columns of one kind."""

    bandwidth: Bandwidth
    smoothing: float = 1.0
    ddof: float = 1

    def densities(self, kind: str, moments: TalliedMoments) -> ClassDensities:
        if kind == "normal":
            return estimate(moments, self.ddof)
        if kind != "categorical" or self.smoothing == 0:
            require_cells(moments)
        if kind == "kernel":
            return KernelDensities.of(moments, self.bandwidth)
        if kind == "poisson":
            return Poisson(poisson_rates(*moments.events_and_exposure))
        counts = [table + self.smoothing for table in moments.level_counts]
        return Categorical(tuple(ratio(c, c.sum(axis=1, keepdims=True)) for c in counts))

    def left_out(self, kind: str, rows: Rows, moments: TalliedMoments) -> Array | None:
        """log f_k(x_i) fitted without row i, (n, K); None if some such fit does not exist."""
        if kind == "normal":
            return left_out_plug_in(rows, moments, self.ddof)
        if (kind != "categorical" or self.smoothing == 0) and moments.cells.min() < 2:
            return None
        if kind == "kernel":
            return by_column(rows, partial(left_out_kernel, bandwidth=self.bandwidth))
        if kind == "poisson":
            return by_column(rows, _left_out_poisson)
        return left_out_levels(rows, self.smoothing)


def left_out_normal(rows: Rows, moments: Moments, stated: ConjugatePrior | ReferencePrior) -> Array:
    """The t predictive. Rows that sway the prior are refitted here, on these columns alone."""
    result = left_out_conjugate(rows, moments, stated)
    if isinstance(stated, ConjugatePrior):
        which = np.flatnonzero(np.isnan(result).any(axis=1))
        for i, others in zip(which, moments_without(rows, which, NAIVE), strict=False):
            if others.total_variance.all() and Columns.varying(others).keeps_all:
                prior = complete(stated, others).distribution(NAIVE, *others.mean.shape)
                result[i] = prior.update(others).predictive().log_density(rows.X[i : i + 1])[0]
    return result


def left_out_levels(rows: Rows, smoothing: float) -> Array:
    """The same in both forms: the Dirichlet's predictive is the smoothed frequency."""
    return by_column(rows, partial(left_out_categorical, smoothing=smoothing))


def left_out_counts(rows: Rows) -> Array:
    """The negative binomial predictive, with the row out of the default prior too."""

    def left_out(x: Array, codes: Array, n_classes: int) -> Array:
        events, exposure = (total.T for total in left_out_totals(x, codes, n_classes))
        law = Gamma.weak(events, exposure).update(events, exposure)
        return negative_binomial_log_mass(x, law.events, law.exposure).T

    return by_column(rows, left_out)


def by_column(rows: Rows, left_out: Callable[[Array, Array, int], Array]) -> Array:
    """Add up `left_out(x, codes, K)` over the columns, each on the rows that have it."""
    result = np.zeros((len(rows), rows.n_classes))
    for x in rows.X.T:
        observed = np.flatnonzero(~np.isnan(x))
        terms = left_out(x[observed], rows.codes[observed], rows.n_classes)
        # A fit without the row ignores the column, if that row alone made it vary.
        values, counts = np.unique(x[observed], return_counts=True)
        if len(values) == 2:
            terms[np.isin(x[observed], values[counts == 1])] = 0
        result[observed] += terms
    return result


def on_columns(rows: Rows, columns: Array) -> Rows:
    return replace(rows, X=rows.X[:, columns])


def _left_out_poisson(x: Array, codes: Array, n_classes: int) -> Array:
    return poisson_log_mass(x[:, None], poisson_rates(*left_out_totals(x, codes, n_classes)))
