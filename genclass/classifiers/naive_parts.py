"""What Bayesian naive Bayes does with the columns of each kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from genclass.classifiers.normal import BayesianGaussianNB
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.default_prior import complete
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.bayes.sampled import SampledPosterior, log_mean_exp
from genclass.core.columns import Columns
from genclass.core.naive.by_kind import left_out_counts, left_out_levels, left_out_normal
from genclass.core.naive.discrete_posteriors import Dirichlet, Gamma
from genclass.core.naive.spline_fit import SplinePrior
from genclass.core.naive.splines import N_WAVES
from genclass.core.naive.tallied import KINDS, NAIVE, TalliedMoments
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows

if TYPE_CHECKING:
    from genclass.classifiers.naive_bayes import NaivePosterior
    from genclass.mcmc.sampler import Settings


class Fit(NamedTuple):
    prior: Any  # as a user would state it
    law: Any  # the same, as a distribution
    posterior: Any
    convergence: Convergence | None = None


@dataclass(frozen=True)
class Part:
    """A view of the model on the columns of one kind. Rows and moments have only those."""

    kind: ClassVar[str]
    model: "NaivePosterior"
    columns: Columns

    def fit(self, moments: TalliedMoments) -> Fit:
        raise NotImplementedError

    def left_out(self, rows: Rows, moments: TalliedMoments) -> Array:
        """What a formula gives of log f_k(x_i) fitted without row i, (n, K)."""
        raise NotImplementedError

    def left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        """The rest of it, for importance sampling."""
        yield from ()

    def draws(self) -> SampledPosterior:
        """From an exact posterior."""
        model = self.model
        rng = np.random.default_rng([model.seed_, 2, KINDS.index(self.kind)])
        return self.posterior.sampled(model.chains * model.draws, rng)

    def log_prior(self, draws: Any) -> dict[str, Array]:
        return self.law.log_density_of(draws)

    def observe(self, rows: Rows) -> None:
        """Make the priors and the observed variables in the current PyMC model."""
        raise NotImplementedError

    @property
    def features(self) -> list[str]:
        return [self.model.features_[j] for j in self.columns.kept]

    @property
    def law(self) -> Any:
        return self.model.laws_[self.kind]

    @property
    def posterior(self) -> Any:
        return self.model.posterior_.parts[self.kind]

    @property
    def _dimension(self) -> str:
        return self.model.posterior_.dimension("feature", self.kind)

    @property
    def _stated(self) -> Any:
        stated = self.model.prior or ConjugatePrior()
        if isinstance(stated, ConjugatePrior):
            return stated.checked(len(self.model.classes_), self.columns)
        return stated

    @property
    def _settings(self) -> "Settings":
        settings = self.model._settings(target_accept=0.9)
        return replace(settings, seed=settings.seed + KINDS.index(self.kind))


class NormalPart(Part):
    """`BayesianGaussianNB` does the work, so every prior that it takes serves here too."""

    kind = "normal"

    def fit(self, moments: TalliedMoments) -> Fit:
        normal = self._unfitted()
        normal._densities_from(moments)
        return Fit(normal.prior_, normal.law_, normal.posterior_, vars(normal).get("convergence_"))

    def left_out(self, rows: Rows, moments: TalliedMoments) -> Array:
        if self._unfitted()._why_not_conjugate():
            return np.zeros((len(rows), rows.n_classes))
        return left_out_normal(rows, moments, self._stated)

    def left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        if self._unfitted()._why_not_conjugate():
            yield from self._fitted()._left_out_terms(rows, run)

    def draws(self) -> SampledPosterior:
        return self._fitted()._sampled()

    def log_prior(self, draws: Any) -> dict[str, Array]:
        return self._fitted()._log_prior(draws)

    def observe(self, rows: Rows) -> None:
        self._fitted()._observe_features(rows)

    def _unfitted(self) -> BayesianGaussianNB:
        normal = BayesianGaussianNB()
        shared = [*normal.get_params(), "classes_", "schema_", "seed_"]
        normal.__dict__.update({name: getattr(self.model, name) for name in shared})
        normal.columns_ = self.columns
        return normal

    def _fitted(self) -> BayesianGaussianNB:
        normal = self._unfitted()
        normal.law_, normal.posterior_ = self.law, self.posterior
        normal.inference_ = "nuts" if normal.needs_sampling else "exact"
        return normal


class KernelPart(Part):
    kind = "kernel"

    def fit(self, moments: TalliedMoments) -> Fit:
        from genclass.mcmc.kernel import sample_splines

        require_memory(
            10 * self.model.chains * self.model.draws * moments.mean.size * (N_WAVES + 3),
            f"NUTS on {moments.mean.size:,} smooth densities",
            "Use KernelNB, BayesianGaussianNB or fewer features.",
        )
        prior = complete(self._stated, moments)
        normal = prior.distribution(NAIVE, *moments.mean.shape)
        law = SplinePrior.around(moments, normal, float(self.model.roughness))
        theta, tau, convergence = sample_splines(law.binned(moments), self._settings)
        return Fit(prior, law, law.draws(theta, tau), convergence)

    def left_out(self, rows: Rows, moments: TalliedMoments) -> Array:
        """The row's sway on the prior of μ and σ², as the normal model measures it."""
        chosen_again = left_out_normal(rows, moments, self._stated)
        return chosen_again - left_out_normal(rows, moments, self.model.prior_[self.kind])

    def left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        own = rows.codes[run], np.arange(len(rows.codes[run]))
        for factor in self.posterior.factors(rows.X[run]):
            # The other classes' parameters never saw the row, so weights would only add noise.
            steady = np.repeat(log_mean_exp(factor)[..., None], factor.shape[-1], axis=-1)
            steady[own] = factor[own]
            yield steady, -factor[own]

    def observe(self, rows: Rows) -> None:
        from genclass.mcmc.kernel import observe_splines

        moments = TalliedMoments.of_rows(rows, (self.kind,) * rows.X.shape[1])
        observe_splines(self.law, self.law.binned(moments), self._dimension)


class CategoricalPart(Part):
    kind = "categorical"

    def fit(self, moments: TalliedMoments) -> Fit:
        counts = moments.level_counts
        prior = Dirichlet(tuple(np.full_like(table, self.model.smoothing) for table in counts))
        if self.model.inference != "nuts":
            return Fit(prior, prior, prior.update(counts))
        from genclass.mcmc.mixed import sample_levels

        return Fit(prior, prior, *sample_levels(prior, counts, self._settings))

    def left_out(self, rows: Rows, moments: TalliedMoments) -> Array:
        return left_out_levels(rows, self.model.smoothing)

    def log_prior(self, draws: Any) -> dict[str, Array]:
        return {"theta": self.law.log_density_of(draws)}

    def observe(self, rows: Rows) -> None:
        from genclass.mcmc.mixed import observe_levels

        observe_levels(self.law, rows, self.features)


class PoissonPart(Part):
    kind = "poisson"

    def fit(self, moments: TalliedMoments) -> Fit:
        totals = moments.events_and_exposure
        prior = Gamma.weak(*totals)
        if self.model.inference != "nuts":
            return Fit(prior, prior, prior.update(*totals))
        from genclass.mcmc.mixed import sample_rates

        return Fit(prior, prior, *sample_rates(prior, *totals, self._settings))

    def left_out(self, rows: Rows, moments: TalliedMoments) -> Array:
        return left_out_counts(rows)

    def log_prior(self, draws: Any) -> dict[str, Array]:
        return {"rate": self.law.log_density_of(draws)}

    def observe(self, rows: Rows) -> None:
        from genclass.mcmc.mixed import observe_rates

        observe_rates(self.law, rows, self._dimension)


PARTS = {part.kind: part for part in (NormalPart, KernelPart, CategoricalPart, PoissonPart)}
