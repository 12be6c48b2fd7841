"""Posterior draws on the few columns that a plot shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.rows import Array
from genclass.plots.observed import require_classifier


def require_bayesian(model: Any) -> None:
    require_classifier(model)
    if not isinstance(model, BayesianClassifier):
        raise TypeError(
            f"This plot needs a posterior, and {type(model).__name__} has none. Give a Bayesian "
            "form, such as BayesianLDA."
        )


def class_prior_draws(model: BayesianClassifier, count: int) -> Array:
    """(count, K); all alike if p(y) is fixed."""
    if model.concentration_ is None:
        return np.tile(model.class_prior_, (count, 1))
    return np.random.default_rng([model.seed_, 1]).dirichlet(model.concentration_, count)


def log_density_draws(model: BayesianClassifier, columns: Array, X: Array, most: int) -> Array:
    """log f_k(x | θ_s) on these columns, (K, n, S), for up to `most` draws from all chains."""
    sampled = model.sampled(columns)
    chosen = np.linspace(0, sampled.n_draws - 1, min(most, sampled.n_draws)).astype(int)
    if isinstance(sampled, EllipticalDraws):
        dof = None if sampled.dof is None else sampled.dof[chosen]
        means, covariances = sampled.means[chosen], sampled.covariances[chosen]
        return np.asarray(
            sum(replace(sampled, means=means, covariances=covariances, dof=dof).factors(X))
        )
    # Naive Bayes: the features add up, and each takes few values on a grid.
    total = np.zeros((len(model.classes_), len(X), len(chosen)))
    for j, x in enumerate(X.T):
        values, inverse = np.unique(x, return_inverse=True)
        feature = sampled.marginal(np.array([j]))
        assert isinstance(feature, SampledPosterior)
        runs = (values[run, None] for run in feature.blocks(len(values)))
        total += np.hstack([next(feature.factors(run))[..., chosen] for run in runs])[:, inverse]
    return total
