"""What Bayesian normal and Student classes share: priors on means and covariances, and samplers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.lkj import LKJ, LKJPrior
from genclass.core.bayes.log_prior import log_prior
from genclass.core.bayes.posterior import Posterior, matching_dirichlet
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior, stated_prior
from genclass.core.columns import Columns
from genclass.core.default_prior.borrowing import Borrowing
from genclass.core.default_prior.choice import Choice, complete
from genclass.core.latent.chains import announce
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components
from genclass.core.latent.gibbs import Gibbs, State
from genclass.core.latent.pilot import Pilot, prior_moments
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.moments import Moments
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows, all_finite
from genclass.core.seeds import stream
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.normal.leave_one_out_latent import left_out_of_parts, moves_the_others
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import deal
from genclass.models.fit import Fit
from genclass.models.gibbs import by_gibbs
from genclass.models.model import (
    BayesianModel,
    ImportanceTerm,
    Options,
    refitted_log_density,
)
from genclass.models.unlabelled import unlabelled, warn_if_overruled

if TYPE_CHECKING:
    from genclass.mcmc.terms import Term

_MOST_PARTS, _PRIOR_FOLDS = 64, 5
# Beyond this, leave-one-out keeps the prior of the full fit, which one row then hardly moves.
_MOST_ROWS_TO_CHOOSE_AGAIN = 2000

_LEAST_EFFECTIVE = 0.2  # the share of the parts that must count, for three rows in four


type FirstCompletion = Callable[[np.random.Generator], Completion]


@frozen
class BayesianElliptical(BayesianModel):
    structure: Structure
    prior: Any = None

    takes_unlabelled: ClassVar[bool] = True
    is_hierarchical: ClassVar[bool] = False

    def check(self) -> None:
        if isinstance(self.prior, Posterior) and not isinstance(self.prior, Earlier):
            raise ValueError(
                "Only an exact posterior of a normal model can be a prior, and not one that was "
                "sampled or fitted with warp='auto'. Fit both studies together."
            )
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
        return self.why_not_conjugate

    @property
    def why_not_conjugate(self) -> str | None:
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
            prior = complete(stated_prior(self.prior, K, columns), moments)
        return prior, prior.distribution(self.structure, K, d)

    # Fitting rows that have something latent. They are on the columns in use.

    def latent(self, rows: Rows, columns: Columns, options: Options) -> LatentRows:
        components = Components.one_each(self.structure, rows.n_classes)
        return LatentRows(rows, components, unlabelled(options, columns))

    def fit_latent(self, latent: LatentRows, columns: Columns, options: Options) -> Fit:
        is_gibbs = self.takes_gibbs(latent, options)
        pilot = self.pilot(latent, columns, options)
        prior = self.prior_given(latent, columns, moments := pilot.for_prior())
        if is_gibbs:
            start = self.start(latent, columns, options) or (lambda _: pilot.completion)
            fit = by_gibbs(
                Gibbs(latent, self.is_hierarchical),
                lambda rng: self.first_state(start(rng), prior[1], rng),
                prior,
                columns,
                options,
            )
        else:
            fit = self.latent_by_nuts(latent, prior, moments, columns, options)
        warn_if_overruled(fit, latent.rows, options)
        return fit

    def latent_by_nuts(
        self, latent: LatentRows, prior: Any, moments: Moments, columns: Columns, options: Options
    ) -> Fit:
        from genclass.families.normal.statement.likelihoods import of_rows

        return self.by_nuts(prior, moments, of_rows(latent), columns, options)

    def takes_gibbs(self, latent: LatentRows, options: Options) -> bool:
        """Whether Gibbs sampling is what is asked for, or applies. If so, any long wait is told."""
        if cause := self.why_not_conjugate:
            if options.inference == "gibbs":
                raise ValueError(
                    f"inference='gibbs' needs a conjugate prior, which {cause} is not. Use "
                    "inference='auto' or 'nuts'."
                )
            return False
        if options.inference == "nuts":
            return False
        if not (options.inference == "gibbs" or latent.membership or latent.has_whole_rows):
            return False
        announce(latent, options.chains, self.is_hierarchical)
        return True

    def pilot(self, latent: LatentRows, columns: Columns, options: Options) -> Pilot:
        """The rows whose moments choose the prior."""
        return Pilot.of(latent, partial(self.pilot_prior, latent, columns))

    def prior_given(
        self, latent: LatentRows, columns: Columns, moments: Moments
    ) -> tuple[Any, Any]:
        """`choose_prior`, from the moments of the components."""
        return self.choose_prior(moments, columns)

    def pilot_prior(
        self, latent: LatentRows, columns: Columns, moments: Moments
    ) -> NormalInverseWishart:
        """For EM: the model's own prior if that is proper and conjugate, else the default."""
        if isinstance(self.prior, ConjugatePrior | Earlier | None) and not self.is_hierarchical:
            return self.prior_given(latent, columns, moments)[1]
        return complete(ConjugatePrior(), moments).distribution(self.structure, *moments.mean.shape)

    def start(
        self, latent: LatentRows, columns: Columns, options: Options
    ) -> FirstCompletion | None:
        """Where each chain begins, unless all begin at the pilot's completion."""
        return None

    def first_state(self, completion: Completion, prior: Any, rng: np.random.Generator) -> State:
        return State.given(completion, prior.for_components(completion.components))

    def statement(self, prior: Any) -> Any:
        """The module that states this prior in PyMC: see `statement.priors`."""
        from genclass.families.normal.statement.priors import statement_of

        return statement_of(prior)

    def by_nuts(
        self,
        prior: tuple[Any, Any],
        moments: Moments,
        likelihood: Sequence["Term"],
        columns: Columns,
        options: Options,
    ) -> Fit:
        from genclass.families.normal.statement.nuts import sample_classes, sample_custom

        _require_room(moments, options.chains * options.draws)
        distribution = prior[1]
        settings = options.nuts()
        if callable(distribution):
            coords = options.coords(columns)
            result = sample_custom(distribution, self.structure, coords, likelihood, settings)
        else:
            if isinstance(distribution, LKJ):
                distribution.require_proper(moments)
            result = sample_classes(
                self.statement(distribution), distribution, moments, likelihood, settings
            )
        return with_class_shares(Fit.bayesian(columns, *prior, *result), options)

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.normal.statement.generative import observe_classes

        assert fit.normal is not None
        latent = self.latent(fit.in_use(rows), fit.columns, options)
        observe_classes(self.statement(fit.distribution), fit.distribution, fit.normal, latent)

    def prior_draws(self, fit: Fit, options: Options, rng: np.random.Generator) -> Any:
        if isinstance(self.prior, ReferencePrior):
            return None
        if not self.why_not_conjugate:
            return super().prior_draws(fit, options, rng)
        from genclass.families.normal.statement.coordinates import Named
        from genclass.families.normal.statement.generative import drawn_prior

        assert fit.normal is not None
        coordinates = Named(self.structure, fit.normal, np.ones(len(options.labels)))
        prior, coords = fit.distribution, options.coords(fit.columns)
        return drawn_prior(
            self.statement(prior), prior, coordinates, coords, options.draws, options.seed
        )

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:

        if callable(fit.distribution):
            from genclass.families.normal.statement.function import log_density

            values = {name: values for name, (_, values) in draws.others.items()}
            coords = options.coords(fit.columns)
            return log_density(fit.distribution, self.structure, coords, values)
        return {name: v.sum(axis=1) for name, v in log_prior(fit.distribution, draws).items()}

    # Leaving rows out

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if not isinstance(fit.posterior, ConjugateMixture):
            return np.zeros((len(rows), rows.n_classes))  # importance sampling does all
        latent = self.latent(fit.in_use(rows), fit.columns, options)
        # A prior that borrows the other classes' rows holds them as EM completed them.
        borrows = not self.structure.pooled and self._chooses_prior
        dof = fit.parameters.get("dof")
        is_held = borrows and (
            latent.membership or moves_the_others(latent.rows, self.structure, dof)
        )
        if not is_held and options.unlabelled is None:
            result = self._left_out_of_parts(fit, replace(latent, all_open=True), options)
            if all_finite(result) and np.quantile(result[:, -1], 0.25) > _LEAST_EFFECTIVE:
                return result[:, :-1]
        # One row moves the posterior too far for importance weights, so short runs are made.
        return refitted_log_density(self, rows, deal(rows)[0], replace(options, rough=True))

    def _left_out_of_parts(self, fit: Any, latent: LatentRows, options: Options) -> Array:
        """A fit keeps no rows, so one more sweep from each of its parts completes the table."""
        posterior = fit.posterior.thinned(_MOST_PARTS)
        rng = stream(options.seed, 4)
        priors, gibbs, (n, d) = self.priors_of(posterior, fit), Gibbs(latent), latent.rows.X.shape
        tables = [
            gibbs.complete(State.at(posterior, p, prior), rng) for p, prior in enumerate(priors)
        ]
        K = latent.rows.n_classes

        @np.errstate(invalid="ignore")
        def left_out(chosen: tuple[Any, Borrowing | None], test: Array) -> Array:
            states = list(map(State.given, tables, chosen[0]))
            return left_out_of_parts(latent, states, tables, test, chosen[1])

        if not self._chooses_prior or latent.membership:
            return left_out((priors, None), np.arange(n))
        stated = stated_prior(self.prior, K, fit.columns)
        table = self.pilot(latent, fit.columns, options).completion
        whole = prior_moments(latent, table)

        def choose(train: Array) -> tuple[Any, Borrowing | None]:
            others = prior_moments(latent, table.only(train))
            choice = Choice.of(stated, others if Columns.varying(others).keeps_all else whole)
            return repeat(choice.prior(whole).distribution(self.structure, K, d)), choice.borrowing

        if self.choice_is_settled(n, d):
            return left_out(choose(np.arange(n)), np.arange(n))
        return cross_fit(choose, left_out, deal(latent.rows, count=_PRIOR_FOLDS)[0], K + 1)

    def choice_is_settled(self, n: int, d: int) -> bool:
        """Whether a prior that has seen the left-out row flatters the log loss by 0.002 at most.

        A pooled model gains about 2 / n. With a covariance for each class it is up to 0.02.
        """
        return self.structure.pooled and n >= max(20 * d, 1000)

    @property
    def _chooses_prior(self) -> bool:
        """Whether the rows choose any of a conjugate prior, once and for all."""
        stated = self.prior or ConjugatePrior()
        return isinstance(stated, ConjugatePrior) and not (stated.is_whole or self.is_hierarchical)

    def priors_of(self, posterior: ConjugateMixture, fit: Fit) -> list[NormalInverseWishart]:
        """The prior of each part."""
        return [fit.distribution.for_components(posterior.components)] * len(posterior)

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        """The weights also turn the prior into the one that the other rows would have chosen."""
        terms = super().importance_terms(fit, rows, options)
        chosen = isinstance(self.prior, ConjugatePrior | LKJPrior | None)
        if not (fit.has_draws and chosen and len(rows) <= _MOST_ROWS_TO_CHOOSE_AGAIN):
            yield from terms
            return
        latent = self.latent(fit.in_use(rows), fit.columns, options)
        pilot = self.pilot(latent, fit.columns, options)
        last = None
        for run, factor, log_weights in terms:
            if run != last:
                changes = iter(self._prior_changes(fit, pilot, run))
                last = run
            yield run, factor, log_weights + next(changes)

    def _prior_changes(self, fit: Fit, pilot: Pilot, run: slice) -> Array:
        """log p₋ᵢ(θ_s) − log p(θ_s), (factors, n, S); NaN where the others give no prior."""

        draws: Any = fit.posterior
        fitted: Any = sum(log_prior(fit.distribution, draws).values())
        changes = np.full((run.stop - run.start, *fitted.shape), np.nan)
        for change, i in zip(changes, range(run.start, run.stop), strict=True):
            moments = pilot.for_prior(without=i)
            if Columns.varying(moments).keeps_all:
                distribution = self.choose_prior(moments, fit.columns)[1]
                change[:] = sum(log_prior(distribution, draws).values()) - fitted
        return np.moveaxis(changes, 2, 0)


def with_class_shares(fit: Fit, options: Options) -> Fit:
    """If NUTS drew p(y), with the counts of the classes that its draws amount to."""
    draws: Any = fit.posterior
    if "pi" not in draws.others:
        return fit
    return replace(fit, count=matching_dirichlet(draws.others["pi"][1]) - options.concentration)


def _require_room(moments: Moments, n_draws: int) -> None:
    K, d = moments.mean.shape
    per_draw = K * d + moments.structure.n_matrices(K) * d ** (1 + moments.structure.is_full)
    require_memory(
        8 * n_draws * per_draw,
        f"NUTS with {n_draws:,} draws on {d:,} features",
        "Use an exact posterior (BayesianLDA or BayesianQDA on complete rows, with the default "
        "prior), a diagonal model or fewer features.",
    )
