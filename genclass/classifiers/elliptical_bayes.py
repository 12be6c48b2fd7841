"""What the Bayesian normal and Student classifiers share: their priors, and NUTS."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.bayes.completed import Completed
from genclass.core.bayes.default_prior import complete
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.lkj import LKJ, LKJPrior
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.moments import Moments
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

if TYPE_CHECKING:
    from genclass.mcmc.terms import Term

# Beyond this, leave-one-out keeps the prior of the full fit, which one row then hardly moves.
_MOST_ROWS_TO_CHOOSE_AGAIN = 2000


class EllipticalBayes(BayesianClassifier):
    """Priors on class means and covariances."""

    structure: ClassVar[Structure]
    law_: Any  # `prior_` as a distribution on the columns in use, or the user's function

    # The prior

    def _check_parameters(self) -> None:
        known = isinstance(self.prior, ConjugatePrior | ReferencePrior | LKJPrior | None)
        if isinstance(self.prior, type) or not (known or callable(self.prior)):
            raise ValueError(
                "prior must be None, ConjugatePrior(…), ReferencePrior(), LKJPrior(…) or a "
                f"function that makes the PyMC variables, not {self.prior!r}. For the "
                "probabilities of the classes, use class_prior."
            )
        super()._check_parameters()

    def _why_not_conjugate(self) -> str | None:
        if isinstance(self.prior, LKJPrior):
            return "LKJPrior"
        return "a prior function" if callable(self.prior) else None

    def _choose_prior(self, moments: Moments) -> tuple[Any, Any]:
        """The prior with what it leaves out chosen from the moments, and its law."""
        K, d = moments.mean.shape
        if callable(self.prior):
            return self.prior, self.prior
        if isinstance(self.prior, ReferencePrior):
            return self.prior, self.prior.distribution(moments)
        if isinstance(self.prior, LKJPrior):
            lkj = self.prior.completed(moments, self.columns_)
            return lkj, lkj.distribution(self.structure, K, d)
        prior = complete((self.prior or ConjugatePrior()).checked(K, self.columns_), moments)
        return prior, prior.distribution(self.structure, K, d)

    # Sampling

    def _rows_in_use(self, rows: Rows, columns: Columns) -> Rows:
        """Start a fit that needs the rows themselves."""
        self._fit_class_prior(rows.class_count)
        self.columns_ = columns
        return replace(rows, X=columns.take(rows.X))

    def _completed(self, rows: Rows) -> Completed:
        """The rows whose moments choose the prior."""
        if self.structure.is_full and np.isnan(rows.X).any():
            return Completed.of(rows, self.structure)
        return Completed(self.structure, rows)

    def _sample(self, moments: Moments, likelihood: Sequence["Term"]) -> EllipticalDraws:
        from genclass.mcmc.elliptical import sample_classes, sample_custom

        _require_room(moments, self.chains * self.draws)
        if callable(self.law_):
            coords = {dim: values for dim, values in self._coords().items() if dim != "row"}
            result = sample_custom(self.law_, self.structure, coords, likelihood, self._settings())
        else:
            if isinstance(self.law_, LKJ):
                self.law_.require_proper(moments)
            result = sample_classes(self.law_, moments, likelihood, self._settings())
        self.inference_ = "nuts"
        self.posterior_, self.convergence_ = result
        return self.posterior_

    # The posterior in other forms

    def _log_prior(self, sampled: Any) -> dict[str, Array]:
        from genclass.core.bayes.log_prior import log_prior

        if callable(self.law_):
            from genclass.mcmc.custom import custom_log_prior

            draws = {name: values for name, (_, values) in sampled.others.items()}
            return custom_log_prior(self.law_, self.structure, self._coords(), draws)
        return {name: terms.sum(axis=1) for name, terms in log_prior(self.law_, sampled).items()}

    def _observe_features(self, rows: Rows) -> None:
        from genclass.mcmc.generative import observe, priors

        observe(*priors(self.law_, self.structure), rows, self.structure)

    def _twin(self) -> GenerativeClassifier:
        from genclass.classifiers.catalogue import FAMILIES  # it imports every classifier

        twins: dict[Any, Any] = {family.bayesian: family.plug_in for family in FAMILIES}
        return next(twins[form] for form in type(self).__mro__ if form in twins)()

    def _left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        """The weights also turn the prior into the one that the other rows would have chosen."""
        changes = self._prior_changes(rows, run)
        for f, (factor, log_weights) in enumerate(super()._left_out_terms(rows, run)):
            yield factor, log_weights if changes is None else log_weights + changes[..., f]

    def _prior_changes(self, rows: Rows, run: slice) -> Array | None:
        """log p₋ᵢ(θ_s) − log p(θ_s), (n, S, factors); NaN where the others give no prior."""
        from genclass.core.bayes.log_prior import log_prior

        fixed = callable(self.prior) or isinstance(self.prior, ReferencePrior)
        if fixed or len(rows) > _MOST_ROWS_TO_CHOOSE_AGAIN:
            return None
        completed, changes = self._completed(rows), []
        fitted: Any = sum(log_prior(self.law_, self.posterior_).values())
        for i in range(len(rows))[run]:
            moments = completed.for_prior(without=i)
            if Columns.varying(moments).keeps_all:
                law = self._choose_prior(moments)[1]
                changes.append(sum(log_prior(law, self.posterior_).values()) - fitted)
            else:
                changes.append(np.full_like(fitted, np.nan))
        return np.array(changes)


def _require_room(moments: Moments, n_draws: int) -> None:
    structure, (K, d) = moments.structure, moments.mean.shape
    per_draw = K * d + structure.n_matrices(K) * d ** (1 + structure.is_full)
    require_memory(
        8 * n_draws * per_draw,
        f"NUTS with {n_draws:,} draws on {d:,} features",
        "Use an exact posterior (BayesianLDA or BayesianQDA on complete rows, with the default "
        "prior), a diagonal model or fewer features.",
    )
