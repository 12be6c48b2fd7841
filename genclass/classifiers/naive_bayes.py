"""The Bayesian form of naive Bayes on columns of several kinds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.naive import NaiveBayes, check_number
from genclass.core.default_prior import complete
from genclass.core.discrete_posteriors import Dirichlet, Gamma
from genclass.core.moments import Moments
from genclass.core.naive import left_out_counts, left_out_levels
from genclass.core.priors import ConjugatePrior, ReferencePrior
from genclass.core.product import Product, ProductPosterior
from genclass.core.rows import Array, Rows
from genclass.core.tallied import NAIVE, TalliedMoments


class NaivePosterior(BayesianClassifier, NaiveBayes):
    """Each kind of column has its own prior, and so its own posterior."""

    smoothing: float = 1.0
    posterior_: ProductPosterior

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("smoothing", self.smoothing)

    def _stated_prior(self, kind: str) -> ConjugatePrior:
        columns = replace(self.columns_, kept=self._columns_of(kind))
        return (self.prior or ConjugatePrior()).checked(len(self.classes_), columns)

    def _densities_from(self, moments: Moments) -> Product:
        assert isinstance(moments, TalliedMoments)
        self.prior_, parts = {}, {}
        for kind, columns in moments.by_kind().items():
            with self._naming_errors_in(kind):
                self.prior_[kind], parts[kind] = self._conjugate(kind, columns)
        self.inference_ = "exact"
        self.posterior_ = ProductPosterior(moments.kinds, parts)
        return self.posterior_.predictive()

    def _conjugate(self, kind: str, moments: TalliedMoments) -> tuple[Any, Any]:
        if kind == "categorical":
            counts = moments.level_counts
            levels = Dirichlet(tuple(np.full_like(table, self.smoothing) for table in counts))
            return levels, levels.update(counts)
        if kind == "poisson":
            rates = Gamma.weak(*moments.events_and_exposure)
            return rates, rates.update(*moments.events_and_exposure)
        if isinstance(self.prior, ReferencePrior):
            return self.prior, self.prior.distribution(moments).update(moments)
        prior = complete(self._stated_prior(kind), moments)
        return prior, prior.distribution(NAIVE, *moments.mean.shape).update(moments)

    def _estimates(self) -> Mapping[str, Any]:
        return self.posterior_.at_mean().parts

    def _left_out_part(self, kind: str, rows: Rows, moments: TalliedMoments) -> Array | None:
        if kind == "categorical":
            return left_out_levels(rows, self.smoothing)
        if kind == "poisson":
            return left_out_counts(rows)
        from genclass.core.leave_one_out import left_out_conjugate

        return left_out_conjugate(rows, moments, self._stated_prior(kind))
