"""A mixture of normal subclasses in each class, in both forms."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np

from genclass.core.bayes.priors import ConjugatePrior, stated_prior
from genclass.core.columns import Columns, columns_in_use
from genclass.core.default_prior.choice import complete
from genclass.core.elliptical import Normal
from genclass.core.errors import among
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.components import SUBCLASS_CONCENTRATION, Components
from genclass.core.latent.ellipsoids import NormalMixture
from genclass.core.latent.pilot import Pilot, posterior_mean
from genclass.core.latent.start import as_extra_class, partition
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import Shrinkage
from genclass.core.rows import Array, Rows
from genclass.core.rule import log_posterior
from genclass.core.seeds import stream
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.mixture.em import fit_mixture
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.elliptical_model import (
    BayesianElliptical,
    FirstCompletion,
    with_class_shares,
)
from genclass.families.normal.model import NormalModel
from genclass.held_out.content import row_keys
from genclass.held_out.folds import dealt_rows
from genclass.held_out.scores import row_scores
from genclass.models.checks import check_pooled, require_conjugate
from genclass.models.fit import Fit
from genclass.models.model import (
    BayesianModel,
    ImportanceTerm,
    Model,
    Options,
    refitted_log_density,
)
from genclass.models.unlabelled import unlabelled, warn_if_overruled

type Subclasses = int | Literal["auto"]

# The rows that a class needs for each subclass. With fewer, the means would be rows in disguise.
LEAST_ROWS = 5
_TRIED = (1, 2, 3, 4, 6, 8)
_TRIED_BY_BAYES = (1, 3, 12)  # spare subclasses stay empty, so a coarse grid will do
_LEAST_ROWS_IF_AUTO = 8
_FOLDS, _ENOUGH_ROWS = 4, 400  # no further fold is tested once that many rows are


@frozen
class Mixture(Model):
    """x | k ~ Σ_r w_kr N(μ_kr, Σ_k) by EM."""

    structure: Structure
    n_subclasses: Subclasses = "auto"
    ddof: float = 1
    shrinkage: Shrinkage = "auto"
    seed: Any = None

    takes_unlabelled: ClassVar[bool] = True

    def check(self) -> None:
        NormalModel(self.structure, self.ddof, self.shrinkage).check()
        _check(self.structure, self.n_subclasses)

    def fit(self, rows: Rows, options: Options) -> Fit:
        rows = rows[row_keys(rows).argsort()]  # for the random starts
        shrinkage = None if (self.n_subclasses, self.shrinkage) == (1, "auto") else self.shrinkage
        whole = NormalModel(self.structure, self.ddof, shrinkage).fit(
            rows, replace(options, rough=self.n_subclasses != 1)
        )
        counts = _TRIED if self.n_subclasses == "auto" else [self.n_subclasses]
        candidates = np.unique([_capped(count, rows) for count in counts], axis=0)
        rng = None if self.seed is None else np.random.default_rng(self.seed)
        assert whole.normal is not None
        columns = whole.columns
        classes = Components.one_each(self.structure, rows.n_classes)
        latent = LatentRows(columns.rows(rows), classes, unlabelled(options, columns))
        fit = fit_mixture(latent, whole.normal, candidates, self.ddof, shrinkage, rng)
        count = None if options.unlabelled is None else fit.latent.components.by_class(fit.count)
        result = _counted(Fit(fit.densities, columns, count=count), fit.densities.subclasses)
        warn_if_overruled(result, latent.rows, options)
        return result


@frozen
class BayesianMixture(BayesianElliptical):
    """The same, with the conjugate prior on every subclass and a Dirichlet on their weights."""

    n_subclasses: Subclasses = "auto"
    least_rows: int = LEAST_ROWS

    def check(self) -> None:
        _check(self.structure, self.n_subclasses)
        require_conjugate(
            self.prior, "BayesianMixtureDA's", "For other priors, use BayesianLDA or BayesianQDA."
        )

    why_not_exact = "BayesianMixtureDA"

    def subclasses(self, rows: Rows) -> Array:
        return _capped(self.n_subclasses, rows, self.least_rows)

    def latent(self, rows: Rows, columns: Columns, options: Options) -> LatentRows:
        components = Components(self.structure, self.subclasses(rows))
        return LatentRows(rows, components, unlabelled(options, columns))

    def fit(self, rows: Rows, options: Options) -> Fit:
        if self.n_subclasses == "auto":
            return _best_held_out(list(map(self._with, _TRIED_BY_BAYES)), rows, options).fit(
                rows, options
            )
        if self.subclasses(rows).max() == 1:
            return _counted(replace(self._normal.fit(rows, options), moments=None), np.ones(1))
        # Subclasses would gain nothing from a redundant column but a distance of zero along it.
        columns = columns_in_use(as_extra_class(rows, unlabelled(options)), independent=True)
        with among(columns.kept):
            latent = self.latent(columns.rows(rows), columns, options)
            return _counted(self.fit_latent(latent, columns, options), latent.components.subclasses)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        """With the number of subclasses that all rows chose."""
        if fit.chosen["subclasses"] == 1:
            normal = self._normal
            return normal.left_out(fit if fit.run else normal.fit(rows, options), rows, options)
        return BayesianElliptical.left_out(self.settled(fit), fit, rows, options)

    def settled(self, fit: Fit) -> "BayesianMixture":
        return self._with(fit.chosen["subclasses"]) if self.n_subclasses == "auto" else self

    def _with(self, count: int) -> "BayesianMixture":
        return replace(self, n_subclasses=count, least_rows=_LEAST_ROWS_IF_AUTO)

    def pilot(self, latent: LatentRows, columns: Columns, options: Options) -> Pilot:
        choose = partial(self.pilot_prior, latent, columns)
        first = self.start(latent, columns, options)(stream(options.seed, 5))
        prior = choose(first.moments).for_components(latent.components)
        return Pilot.of(latent, choose, posterior_mean(latent, prior, first))

    def start(self, latent: LatentRows, columns: Columns, options: Options) -> FirstCompletion:
        """Each chain cuts the classes in its own way."""
        normal = self._normal
        labelled = replace(options, unlabelled=None)
        classes = normal.pilot(normal.latent(latent.rows, columns, labelled), columns, labelled)
        return partial(partition, latent.rows, latent.components, classes.parameters)

    def prior_given(
        self, latent: LatentRows, columns: Columns, moments: Moments
    ) -> tuple[Any, Any]:
        """The prior is chosen as if the subclasses were the classes of LDA."""
        K = latent.rows.n_classes
        stated = stated_prior(self.prior, K, columns)
        common = stated
        if not self.structure.pooled:  # each class may then have its own
            common = replace(stated, covariance=None, covariance_strength=None)
        chosen = complete(_for_subclasses(common, latent.components), moments.pooled())
        chosen = replace(chosen, **_stated_parts(stated))
        return chosen, chosen.distribution(self.structure, K, moments.n_features)

    def latent_by_nuts(
        self,
        latent: LatentRows,
        prior: tuple[Any, Any],
        moments: Moments,
        columns: Columns,
        options: Options,
    ) -> Fit:
        from genclass.families.mixture.statement import sample_mixtures

        within = prior[1].for_components(latent.components).update(moments).at_mean()
        means = within.means[latent.components.first]
        result = sample_mixtures(prior[1], replace(within, means=means), latent, options.nuts())
        return with_class_shares(Fit.bayesian(columns, *prior, *result), options)

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.mixture.statement import observe_mixtures

        if not isinstance(estimate := fit.estimate, NormalMixture):
            return self._normal.observe(fit, rows, options)
        latent = LatentRows(fit.in_use(rows), estimate.components, unlabelled(options, fit.columns))
        classes = Normal(fit.parameters["means"], estimate.matrices)
        return observe_mixtures(fit.distribution, classes, latent)

    def prior_draws(self, fit: Fit, options: Options, rng: np.random.Generator) -> Any:
        if not isinstance(fit.estimate, NormalMixture):
            return super().prior_draws(fit, options, rng)
        components = fit.estimate.components
        draws = fit.distribution.for_components(components).sampled(options.draws, rng)
        gammas = rng.standard_gamma(SUBCLASS_CONCENTRATION, draws.means.shape[:2])
        mixed = {"subclasses": components.subclasses, "weights": components.within_class(gammas)}
        return replace(draws, structure=self.structure, **mixed)

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Iterator[ImportanceTerm]:
        """After NUTS, under the prior that all rows chose."""
        return BayesianModel.importance_terms(self, fit, rows, options)

    @property
    def _normal(self) -> BayesianNormal:
        return BayesianNormal(self.structure, self.prior)


def _best_held_out(models: list[BayesianMixture], rows: Rows, options: Options) -> BayesianMixture:
    """The first, unless another beats its held-out log loss by half a standard error.

    The likelihood could not choose: subclasses also gather outliers, of which they make too much.
    """
    sizes = [model.subclasses(rows).sum() for model in models]
    models = [models[i] for i in np.unique(sizes, return_index=True)[1]]
    if rows.n_features >= len(rows) or len(models) == 1:
        return models[0]
    rows, folds = dealt_rows(rows, _FOLDS)
    options = replace(options, rough=True, inference="auto")
    folds = folds.restricted_to(folds.fold < _FOLDS * _ENOUGH_ROWS / rows.class_count.sum())
    test = rows[folds.tested]
    scores = []
    for model in models:
        log_density = refitted_log_density(model, rows, folds, options)[folds.tested]
        scores.append(row_scores(log_posterior(log_density, options.class_prior), test.codes))
    gains = np.array(scores) - scores[0]
    errors = np.sqrt((gains - gains.mean(axis=1, keepdims=True)) ** 2 @ test.repeats)
    return models[(gains @ test.repeats - errors / 2).argmax()]


def _check(structure: Structure, count: Any) -> None:
    is_count = isinstance(count, Integral) and not isinstance(count, bool) and int(count) >= 1
    if not (is_count or (isinstance(count, str) and count == "auto")):
        raise ValueError(f"n_subclasses must be 'auto' or a positive whole number, not {count!r}.")
    check_pooled(structure.pooled)


def _capped(count: Any, rows: Rows, least_rows: int = LEAST_ROWS) -> Array:
    return (rows.class_count // least_rows).clip(1, count).astype(int)


def _counted(fit: Fit, subclasses: Array) -> Fit:
    return replace(fit, chosen={"subclasses": int(subclasses.max())})


def _stated_parts(prior: ConjugatePrior) -> dict[str, Any]:
    return {name: value for name, value in vars(prior).items() if value is not None}


def _for_subclasses(prior: ConjugatePrior, components: Components) -> ConjugatePrior:
    """With what it says of each class's mean said of each of its subclasses."""

    def spread(values: Any, ndim: int) -> Any:
        return np.take(values, components.class_of, 0) if np.ndim(values) == ndim else values

    return replace(prior, mean=spread(prior.mean, 2), mean_strength=spread(prior.mean_strength, 1))
