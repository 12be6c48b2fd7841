"""The Bayesian form of the normal models."""

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.elliptical_bayes import EllipticalBayes
from genclass.classifiers.on_moments import MomentClassifier
from genclass.classifiers.parameters import NormalParameters
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError, warn
from genclass.core.leave_one_out import left_out_conjugate
from genclass.core.moments import Moments
from genclass.core.plug_in.em import columns_in_use
from genclass.core.rows import Array, Rows


class NormalBayes(NormalParameters, EllipticalBayes, MomentClassifier):
    """Normal classes with priors on their means, covariances and probabilities."""

    def _densities_from(self, moments: Moments) -> ClassDensities:
        self.prior_, self.law_ = self._choose_prior(moments)
        if self.needs_sampling:
            from genclass.mcmc.likelihoods import normal

            return self._sample(moments, [normal(moments)])
        self.inference_ = "exact"
        self.posterior_ = self.law_.update(moments)
        return self.posterior_.predictive()

    def _columns_with_holes(self, rows: Rows) -> Columns:
        return columns_in_use(rows, independent=False)

    def _fit_incomplete(self, rows: Rows) -> None:
        rows = self._rows_in_use(rows, self._columns_with_holes(rows))
        incomplete = np.isnan(rows.X).any(axis=1)
        if not incomplete.any():  # only ignored columns have holes
            with self._naming_errors(self.columns_):
                self.densities_ = self._densities_from(Moments.of(rows, self.structure))
            return
        cause = f"{incomplete.sum():,} of {len(rows):,} rows have missing values"
        if self.inference == "exact":
            raise NotEstimableError(
                f"{cause}, and a full covariance then has no exact posterior. Use "
                "inference='auto' or 'nuts', or a diagonal model such as BayesianGaussianNB."
            )
        with self._naming_errors(self.columns_):
            if isinstance(self.prior, ReferencePrior):
                self._require_proper(rows[~incomplete])
            moments = self._completed(rows).moments()
            self.prior_, self.law_ = self._choose_prior(moments)
            if not self.needs_sampling:
                warn(
                    f"{cause}, so the posterior is not conjugate: sampling it by NUTS, which takes "
                    "longer. Set inference='nuts' to do so without this notice."
                )
            from genclass.mcmc.likelihoods import normal_with_holes

            self.densities_ = self._sample(moments, normal_with_holes(rows, self.structure))

    def _require_proper(self, complete_rows: Rows) -> None:
        """An improper prior is safe only if the complete rows alone make the posterior proper."""
        try:
            self.prior.distribution(Moments.of(complete_rows, self.structure))
        except NotEstimableError as error:
            message = f"Counting only the complete rows: {error}"
            raise NotEstimableError(message, error.code, error.columns) from None

    def _left_out_log_density(self, rows: Rows) -> Array:
        stated = self.prior or ConjugatePrior()
        if isinstance(stated, ConjugatePrior):
            stated = stated.checked(rows.n_classes, self.columns_)
        return left_out_conjugate(*self._in_use(rows), stated)

    def normal(self) -> Normal:
        self._require_fitted()
        return self.posterior_.at_mean()

    def _sampled(self) -> EllipticalDraws:
        if self.inference_ == "nuts":
            return self.posterior_
        rng = np.random.default_rng([self.seed_, 2])
        return EllipticalDraws(self.structure, *self.posterior_.draw(self.chains * self.draws, rng))

    def _plug_in(self) -> GenerativeClassifier:
        twin = self._twin()
        twin.densities_ = self.normal()
        return twin
