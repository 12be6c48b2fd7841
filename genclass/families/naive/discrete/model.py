"""Independent categorical and count features, in both forms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from genclass.core.checks import check_number
from genclass.core.columns import Columns
from genclass.core.plug_in.estimates import require_cells
from genclass.core.rows import Array, Rows, is_observed
from genclass.core.values import frozen
from genclass.families.naive.discrete.densities import (
    Categorical,
    Poisson,
    left_out_categorical,
    left_out_totals,
    negative_binomial_log_mass,
    poisson_log_mass,
    poisson_rates,
)
from genclass.families.naive.discrete.posteriors import Dirichlet, Gamma
from genclass.families.naive.tallied import NAIVE
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, MomentModel, Options


class ColumnModel(MomentModel):
    """Features that are independent within a class. `Product` gives it their tallies."""

    structure = NAIVE


@frozen
class Levels(ColumnModel):
    """p(level | k) = (its rows + smoothing) / (all rows + smoothing · levels)."""

    smoothing: float = 1.0

    def check(self) -> None:
        check_number("smoothing", self.smoothing, zero=True)

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        if self.smoothing == 0:
            require_cells(moments)
        return Fit(Categorical.smoothed(moments.level_counts, self.smoothing), columns)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if self.smoothing == 0 and fit.moments_in_use.cells.min() < 2:
            return None
        return by_column(fit, rows, partial(left_out_categorical, smoothing=self.smoothing))


@frozen
class BayesianLevels(Levels, BayesianModel):
    """θ ~ Dirichlet(smoothing), whose predictive is the smoothed frequency."""

    dimension: str = "feature"  # in PyMC

    def check(self) -> None:
        check_number("smoothing", self.smoothing)

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        counts = moments.level_counts
        prior = Dirichlet(tuple(np.full_like(table, self.smoothing) for table in counts))
        if options.inference != "nuts":
            fit = super().estimate(moments, columns, options)
            return replace(fit, prior=prior, distribution=prior, posterior=prior.update(counts))
        from genclass.families.naive.discrete.statement import sample_levels

        settings = options.nuts(seed=options.seed + 2, target_accept=0.9)
        return Fit.bayesian(columns, prior, prior, *sample_levels(prior, counts, settings))

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        return {"theta": fit.distribution.log_density_of(draws)}

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.naive.discrete.statement import observe_levels

        observe_levels(fit.distribution, self.dimension)


@frozen
class Counts(ColumnModel):
    """x | k ~ Poisson(the class's mean)."""

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        require_cells(moments)
        return Fit(Poisson(poisson_rates(*moments.events_and_exposure)), columns)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        def left_out(x: Array, codes: Array, K: int) -> Array:
            return poisson_log_mass(x[:, None], poisson_rates(*left_out_totals(x, codes, K)))

        return None if fit.moments_in_use.cells.min() < 2 else by_column(fit, rows, left_out)


@frozen
class BayesianCounts(ColumnModel, BayesianModel):
    """λ ~ Gamma(1, 1 / the mean over all classes), whose predictive is a negative binomial."""

    dimension: str = "feature"  # in PyMC

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        events, exposure = moments.events_and_exposure
        prior = Gamma.weak(events, exposure)
        if options.inference != "nuts":
            return Fit.bayesian(columns, prior, prior, prior.update(events, exposure))
        from genclass.families.naive.discrete.statement import sample_rates

        settings = options.nuts(seed=options.seed + 3, target_accept=0.9)
        return Fit.bayesian(columns, prior, prior, *sample_rates(prior, events, exposure, settings))

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        def left_out(x: Array, codes: Array, K: int) -> Array:  # the row leaves the prior too
            events, exposure = (total.T for total in left_out_totals(x, codes, K))
            posterior = Gamma.weak(events, exposure).update(events, exposure)
            return negative_binomial_log_mass(x, posterior.events, posterior.exposure).T

        return by_column(fit, rows, left_out)

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        return {"rate": fit.distribution.log_density_of(draws)}

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.naive.discrete.statement import observe_rates

        observe_rates(fit.distribution, self.dimension)


def by_column(fit: Fit, rows: Rows, left_out: Callable[[Array, Array, int], Array]) -> Array:
    """Add up `left_out(x, codes, K)` over the columns in use, each on the rows that have it."""
    result = np.zeros((len(rows), rows.n_classes))
    for column in fit.columns.take(rows.X).T:
        observed = is_observed(column)
        x = column[observed]
        terms = left_out(x, rows.codes[observed], rows.n_classes)
        # A fit without the row ignores the column, if that row alone made it vary.
        values, counts = np.unique(x, return_counts=True)
        if len(values) == 2:
            terms[np.isin(x, values[counts == 1])] = 0
        result[observed] += terms
    return result
