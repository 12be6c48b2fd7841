"""What Bayesian normal and Student classes share: priors on means and covariances, and NUTS."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from genclass.core.bayes.completed import Completed
from genclass.core.bayes.default_prior import complete
from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.lkj import LKJ, LKJPrior
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.moments import Moments
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, ImportanceTerm, Options

if TYPE_CHECKING:
    from genclass.mcmc.terms import Term

# Beyond this, leave-one-out keeps the prior of the full fit, which one row then hardly moves.
_MOST_ROWS_TO_CHOOSE_AGAIN = 2000


@dataclass(frozen=True)
class BayesianElliptical(BayesianModel):
    structure: Structure
    prior: Any = None

    def check(self) -> None:
        known = isinstance(self.prior, ConjugatePrior | ReferencePrior | LKJPrior | Earlier | None)
        if isinstance(self.prior, type) or not (known or callable(self.prior)):
            raise ValueError(
                "prior must be None, ConjugatePrior(…), ReferencePrior(), LKJPrior(…), the exact "
                "posterior_ of a normal model, or a function that makes the PyMC variables, not "
                f"{repr(self.prior)[:80]}. For the probabilities of the classes, use class_prior."
            )
        if isinstance(self.prior, Earlier) and self.prior.structure != self.structure:
            raise ValueError(
                "The prior is the posterior of a model with another covariance structure. Use the "
                "same classifier for both studies."
            )

    @property
    def why_not_exact(self) -> str | None:
        if isinstance(self.prior, LKJPrior):
            return "LKJPrior"
        return "a prior function" if callable(self.prior) else None

    def choose_prior(self, moments: Moments, columns: Columns) -> tuple[Any, Any]:
        """The prior with what it leaves out chosen from the moments, and its distribution."""
        K, d = moments.mean.shape
        if callable(self.prior) or isinstance(self.prior, Earlier):
            return self.prior, self.prior
        if isinstance(self.prior, ReferencePrior):
            return self.prior, self.prior.distribution(moments)
        if isinstance(self.prior, LKJPrior):
            prior: Any = self.prior.completed(moments, columns)
        else:
            prior = complete((self.prior or ConjugatePrior()).checked(K, columns), moments)
        return prior, prior.distribution(self.structure, K, d)

    def completed(self, rows: Rows) -> Completed:
        """The rows whose moments choose the prior."""
        if self.structure.is_full and np.isnan(rows.X).any():
            return Completed.of(rows, self.structure)
        return Completed(self.structure, rows)

    def by_nuts(
        self,
        prior: tuple[Any, Any],
        moments: Moments,
        likelihood: Sequence["Term"],
        columns: Columns,
        options: Options,
    ) -> Fit:
        from genclass.mcmc.elliptical import sample_classes, sample_custom

        _require_room(moments, options.chains * options.draws)
        distribution, settings = prior[1], options.nuts()
        if callable(distribution):
            coords = options.coords(columns)
            result = sample_custom(distribution, self.structure, coords, likelihood, settings)
        else:
            if isinstance(distribution, LKJ):
                distribution.require_proper(moments)
            result = sample_classes(distribution, moments, likelihood, settings)
        return Fit.bayesian(columns, *prior, *result)

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.mcmc.generative import observe, priors

        observe(*priors(fit.distribution, self.structure), fit.in_use(rows), self.structure)

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        from genclass.core.bayes.log_prior import log_prior

        if callable(fit.distribution):
            from genclass.mcmc.custom import custom_log_prior

            values = {name: values for name, (_, values) in draws.others.items()}
            coords = options.coords(fit.columns)
            return custom_log_prior(fit.distribution, self.structure, coords, values)
        return {name: v.sum(axis=1) for name, v in log_prior(fit.distribution, draws).items()}

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        return np.zeros((len(rows), rows.n_classes))

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        """The weights also turn the prior into the one that the other rows would have chosen."""
        terms = super().importance_terms(fit, rows, options)
        chosen = isinstance(self.prior, ConjugatePrior | LKJPrior | None)
        if not (fit.has_draws and chosen and len(rows) <= _MOST_ROWS_TO_CHOOSE_AGAIN):
            yield from terms
            return
        completed, last = self.completed(fit.in_use(rows)), None
        for run, factor, log_weights in terms:
            if run != last:
                changes, last = iter(self._prior_changes(fit, completed, run)), run
            yield run, factor, log_weights + next(changes)

    def _prior_changes(self, fit: Fit, completed: Completed, run: slice) -> Array:
        """log p₋ᵢ(θ_s) − log p(θ_s), (factors, n, S); NaN where the others give no prior."""
        from genclass.core.bayes.log_prior import log_prior

        draws: Any = fit.posterior
        fitted: Any = sum(log_prior(fit.distribution, draws).values())
        changes = np.full((run.stop - run.start, *fitted.shape), np.nan)
        for change, i in zip(changes, range(run.start, run.stop), strict=True):
            moments = completed.for_prior(without=i)
            if Columns.varying(moments).keeps_all:
                distribution = self.choose_prior(moments, fit.columns)[1]
                change[:] = sum(log_prior(distribution, draws).values()) - fitted
        return np.moveaxis(changes, 2, 0)


def _require_room(moments: Moments, n_draws: int) -> None:
    structure, (K, d) = moments.structure, moments.mean.shape
    per_draw = K * d + structure.n_matrices(K) * d ** (1 + structure.is_full)
    require_memory(
        8 * n_draws * per_draw,
        f"NUTS with {n_draws:,} draws on {d:,} features",
        "Use an exact posterior (BayesianLDA or BayesianQDA on complete rows, with the default "
        "prior), a diagonal model or fewer features.",
    )
