"""The default prior: empirical Bayes, from the class moments alone."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from genclass.core.matrices import Dense, Diagonal, LowRank, Matrix
from genclass.core.moments import Moments, ratio
from genclass.core.priors import ConjugatePrior, as_matrix
from genclass.core.rows import Array


def complete(prior: ConjugatePrior, moments: Moments) -> ConjugatePrior:
    """Choose from the data whatever the prior leaves out."""
    dof = np.maximum(moments.cells - 1, 0).sum(axis=0)
    variances = (moments.within.diagonal + moments.total_variance) / (dof + 1)
    pick = lambda a, b: b if a is None else a
    return ConjugatePrior(
        mean=pick(prior.mean, moments.grand_mean),
        mean_strength=pick(prior.mean_strength, 0.1),
        covariance=pick(prior.covariance, variances),
        covariance_strength=pick(prior.covariance_strength, 3.0),
        concentration=pick(prior.concentration, 1.0),
    )
