"""The Bayesian form of the normal models."""

from typing import Any

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.on_moments import MomentClassifier
from genclass.classifiers.parameters import NormalParameters
from genclass.core.default_prior import complete
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Normal
from genclass.core.moments import Moments
from genclass.core.priors import ConjugatePrior, ReferencePrior


class NormalBayes(NormalParameters, BayesianClassifier, MomentClassifier):
    """Normal classes with priors on their means, covariances and probabilities."""

    posterior_: Any

    def _densities_from(self, moments: Moments) -> ClassDensities:
        K, d = moments.mean.shape
        if isinstance(self.prior, ReferencePrior):
            self.prior_ = self.prior
            prior = self.prior.distribution(moments)
        else:
            stated = (self.prior or ConjugatePrior()).checked(K, self.columns_)
            self.prior_ = complete(stated, moments)
            prior = self.prior_.distribution(self.structure, K, d)
        self.inference_ = "exact"
        self.posterior_ = prior.update(moments)
        return self.posterior_.predictive()

    def normal(self) -> Normal:
        self._require_fitted()
        return self.posterior_.at_mean()
