"""Class covariances drawn toward a shared one, and that toward a diagonal, in both forms."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.priors import stated_prior
from genclass.core.columns import Columns, columns_in_use
from genclass.core.errors import among
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.gibbs import State
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows, has_gaps
from genclass.core.structure import PER_CLASS_FULL, Structure
from genclass.core.values import frozen
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.leave_one_out import left_out_toward_diagonal
from genclass.families.regularised import search
from genclass.families.regularised.friedman import fit_regularised
from genclass.families.regularised.hierarchy import Hierarchy, hierarchical_prior, hyperparameters
from genclass.families.regularised.shared_covariance import SharedCovariance
from genclass.held_out.cross_fit import left_out_after_choice
from genclass.models.checks import check_ddof, is_share_or_auto, require_conjugate
from genclass.models.fit import Fit
from genclass.models.model import Model, Options

type Share = float | Literal["auto"]


@frozen
class Regularised(Model):
    """Friedman's estimates, with λ = `pooling` and γ = `shrinkage`."""

    pooling: Share = "auto"
    shrinkage: Share = "auto"
    ddof: float = 1

    structure = PER_CLASS_FULL

    def check(self) -> None:
        check_ddof(self.ddof)
        for name, value in (("pooling", self.pooling), ("shrinkage", self.shrinkage)):
            if not is_share_or_auto(value):
                raise ValueError(f"{name} must be 'auto' or a number in [0, 1], not {value!r}.")

    def fit(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(rows, independent=True)
        rows = columns.rows(rows)
        structure = Structure(self.pooling == 1, "full")
        with among(columns.kept):
            pooling, shrinkage = search.choose(rows, self.ddof, *self._grids)
            densities = fit_regularised(
                rows, structure, self.ddof, pooling, shrinkage, options.rough
            )
        return Fit(densities, columns, chosen={"pooling": pooling, "shrinkage": shrinkage})

    @property
    def _grids(self) -> tuple[Array, Array]:
        return (
            search.POOLINGS if self.pooling == "auto" else np.array([self.pooling]),
            search.SHRINKAGES if self.shrinkage == "auto" else np.array([self.shrinkage]),
        )

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        rows = fit.in_use(rows)
        if has_gaps(rows.X):
            return None
        moments = Moments.of(rows, PER_CLASS_FULL, tails=False)

        def left_out(chosen: tuple[float, float], test: Rows) -> Array:
            pooling, shrinkage = chosen
            shrinkages = np.full(rows.n_classes, shrinkage)
            return left_out_toward_diagonal(
                test, moments, self.ddof, pooling, shrinkages, in_pooled_units=True
            )

        return left_out_after_choice(
            rows,
            lambda train: search.choose(train, self.ddof, *self._grids),
            left_out,
            most_folds=20 if len(rows) < 100 else 10,  # each costs a whole search
        )


@frozen
class BayesianRegularised(BayesianNormal):
    """The two strengths of `Hierarchy` play the parts of λ and γ, and are inferred."""

    is_hierarchical: ClassVar[bool] = True

    def check(self) -> None:
        require_conjugate(self.prior, "BayesianRDA's", "For other priors, use BayesianQDA.")

    why_not_exact = "BayesianRDA"

    def choose_prior(self, moments: Moments, columns: Columns) -> tuple[Any, Any]:
        stated = stated_prior(self.prior, len(moments.count), columns)
        prior = hierarchical_prior(stated, moments)
        hierarchy = Hierarchy.of(prior, moments)
        return prior, hierarchy if stated.covariance_strength else hierarchy.wary_of_tails(moments)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        return _with_shares(super().estimate(moments, columns, options), moments.count)

    def fit_latent(self, latent: LatentRows, columns: Columns, options: Options) -> Fit:
        return _with_shares(super().fit_latent(latent, columns, options), latent.rows.class_count)

    def first_state(self, completion: Completion, prior: Any, rng: np.random.Generator) -> State:
        shared = SharedCovariance.start(prior, completion.moments, rng)
        return State.given(completion, shared.distribution, shared)

    def statement(self, prior: Any) -> Any:
        from genclass.families.regularised import statement

        return statement

    def priors_of(self, posterior: ConjugateMixture, fit: Fit) -> list[NormalInverseWishart]:
        shared, strengths, _ = hyperparameters(posterior)
        return list(map(fit.distribution.given, shared, strengths))


def _with_shares(fit: Fit, count: Array) -> Fit:
    """The weights on Σ₀ and on the diagonal that the strengths amount to."""
    _, s, t = hyperparameters(fit.posterior)
    pooling = s / (s + count.mean())
    shrinkage = t / (t + count.sum())
    chosen = {"pooling": float(pooling.mean()), "shrinkage": float(shrinkage.mean())}
    return replace(fit, chosen=chosen)
