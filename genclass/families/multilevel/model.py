"""The multilevel model in both forms. It is for rows with groups or covariates."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.core.bayes.priors import ConjugatePrior, stated_prior
from genclass.core.columns import Columns, columns_in_use
from genclass.core.errors import NotEstimableError, among
from genclass.core.moments import observed_moments
from genclass.core.plug_in.estimates import require_cells
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_FULL
from genclass.core.values import frozen
from genclass.families.multilevel.densities import GroupedDraws, GroupedNormal
from genclass.families.multilevel.gibbs import GroupedGibbs, State, drawn
from genclass.families.multilevel.parameters import NEW, Parameters, as_reported
from genclass.families.multilevel.pilot import Pilot
from genclass.families.multilevel.reml import by_reml
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.models.checks import require_conjugate
from genclass.models.fit import Fit
from genclass.models.gibbs import run_chains
from genclass.models.model import BayesianModel, Model, Options
from genclass.models.warped import in_data_units


@frozen
class Multilevel(Model):
    """x = μ_k + Γz + b_g + c_gk + e, with normal b, c and e whose covariances come from REML."""

    structure = POOLED_FULL

    def fit(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(rows, independent=True)
        with among(columns.kept):
            require_cells(observed_moments(rows := columns.rows(rows), pooled=True))
            pilot = _pilot(rows, ConjugatePrior(), options)
            source = Parameters.of(pilot.layout, [by_reml(pilot, options.rough)])
        return Fit(GroupedNormal.of(source), columns)


@frozen
class BayesianMultilevel(BayesianModel):
    """The same, with the priors of `pilot.Prior`."""

    prior: Any = None
    groups: tuple[str, Array] = ("group", np.empty(0))  # names for PyMC: the column, and its levels
    covariates: tuple[tuple[str, ...], Any] = ((), 0)  # likewise, with their means

    structure = POOLED_FULL

    def check(self) -> None:
        require_conjugate(
            self.prior, "With groups or covariates,", "For another, change the model from to_pymc."
        )

    why_not_exact = "a model with groups or covariates"

    def fit(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(rows, independent=True)
        stated = stated_prior(self.prior, rows.n_classes, columns)
        with among(columns.kept):
            pilot = _pilot(rows := columns.rows(rows), stated, options)
        chosen, prior = pilot.prior(stated)
        if options.inference == "nuts":
            from genclass.families.multilevel.statement import sample

            source, run = sample(prior, pilot, rows, options)
        else:
            gibbs = GroupedGibbs(pilot.rows, np.isnan(rows.X), pilot.layout, prior)
            source, _, run = run_chains(
                gibbs, lambda _: State(pilot.theta, pilot.components), options
            )
        return Fit.bayesian(columns, chosen, prior, GroupedDraws(source), run)

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.multilevel.statement import observe

        observe(fit.distribution, source_of(fit).mean, rows, self.groups, self.covariates)

    def prior_draws(self, fit: Fit, options: Options, rng: np.random.Generator) -> Any:
        prior, source = fit.distribution, source_of(fit)
        components = np.array(
            [drawn(prior, np.zeros(3), np.zeros(3), rng) for _ in range(options.draws)]
        )
        roots = np.linalg.cholesky(components[:, 2] + components[:, 0] / prior.typical_count)
        noise = rng.standard_normal((options.draws, *prior.mean.shape)) @ roots.mT
        theta = prior.mean + noise / np.sqrt(prior.mean_strengths)[:, None]
        components = components[:, as_reported(source.is_nested)]
        return GroupedDraws(replace(source, theta=theta, components=components))


def source_of(fit: Fit) -> Parameters:
    holder: Any = fit.inner.posterior or fit.inner.densities
    return holder.source


def in_setting(
    fit: Fit, source: Parameters, group: int = NEW, replicates: Array | float = 1
) -> Fit:
    """The fit with these parameters, for rows of that group or for means of so many rows."""
    if fit.posterior:
        posterior = GroupedDraws(source, group, replicates)
        inner = replace(fit, densities=posterior.predictive(), posterior=posterior)
    else:
        inner = replace(fit, densities=GroupedNormal.of(source, group, replicates))
    return in_data_units(inner, fit.warp)


def _pilot(rows: Rows, stated: ConjugatePrior, options: Options) -> Pilot:
    d, missing = rows.n_features, np.isnan(rows.X)
    require_memory(
        200 * d**2, f"A multilevel model of {d:,} features", "Use fewer features, or Stack."
    )
    if missing.any():  # a first guess, as if the rows were independent
        normal, columns = BayesianNormal(POOLED_FULL), Columns.all(d)
        latent = normal.latent(replace(rows, groups=None, covariates=None), columns, options)
        rows = replace(rows, X=rows.X.copy())
        rows.X[latent.is_latent] = normal.pilot(latent, columns, options).completion.rows.X
    pilot = Pilot.of(rows, missing, stated)
    layout = pilot.layout
    if rows.groups is not None and layout.is_nested and len(layout.design) <= rows.n_classes:
        raise NotEstimableError(
            "Each class is one group, so the groups' effects cannot be told from the classes'. "
            "Give each class rows from several groups, or leave groups out."
        )
    return pilot
