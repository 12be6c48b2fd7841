"""The default prior: empirical Bayes, from the class moments alone. See docs/priors.md."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.core.bayes.evidence import means_evidence, scatter_evidence
from genclass.core.bayes.priors import ConjugatePrior, as_matrix
from genclass.core.matrices import Diagonal, LowRank, Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array

_STEPS = np.linspace(0, 1, 32)
_MEAN_STRENGTHS = 1e-3 * 1e4**_STEPS  # up to 10: more would merge classes that are merely close
_FIRM = 4.0  # the strength from which on a class's precision is centred on the shared one
# Set by simulated coverage: more fails classes of unequal covariance, and less fails equal ones.
_LEAST_IF_FULL = 3.2


def complete(prior: ConjugatePrior, moments: Moments) -> ConjugatePrior:
    """Choose from the data whatever the prior leaves out."""
    centre, strength, shared, weight = _as_if_pooled(prior, moments)
    if not moments.structure.pooled:
        centre, strength = _per_class(prior, moments, shared)
    mean: Any = prior.mean
    kappa = prior.mean_strength or _likely(
        _MEAN_STRENGTHS, means_evidence(moments, mean, shared, weight.mean(), _MEAN_STRENGTHS)
    )
    return replace(
        prior,
        mean=_common_mean(moments, kappa) if mean is None else mean,
        mean_strength=kappa,
        covariance=_as_stated(centre) if prior.covariance is None else prior.covariance,
        covariance_strength=strength,
        concentration=1.0 if prior.concentration is None else prior.concentration,
    )


def borrowed_share(prior: ConjugatePrior, moments: Moments) -> Array:
    """The weight with which the pooled scatter enters each class's prior scale matrix."""
    if moments.structure.pooled or prior.covariance is not None:
        return np.zeros(1)
    *_, shared, weight = _as_if_pooled(prior, moments)
    centre, strength = _per_class(prior, moments, shared)
    return strength * centre.diagonal[0] / shared.diagonal[0] / weight


def _as_if_pooled(prior: ConjugatePrior, moments: Moments) -> tuple[Matrix, float, Matrix, Array]:
    """The centre and strength of one shared covariance: in its prior, then in its posterior."""
    structure, dof = moments.structure, _dof(moments).sum(axis=0)
    centre = _averaged(_stated_covariance(prior, moments) or _unit(moments, dof), moments)
    if structure.shape == "isotropic":
        dof = dof.mean(keepdims=True)
    strength = prior.covariance_strength if structure.pooled else None
    if strength is None:
        # A centre that was estimated from n rows is not worth more than those rows.
        grid = _between(0.1, max(moments.count.sum(), moments.n_features))
        evidence = scatter_evidence(moments.within, dof, centre, grid, grid, structure)
        strength = _likely(grid, evidence)
    shared = (_averaged(moments.within, moments) + strength * centre) / (strength + dof)
    return centre, strength, shared, strength + dof


def _stated_covariance(prior: ConjugatePrior, moments: Moments) -> Matrix | None:
    if prior.covariance is None:
        return None
    return as_matrix(prior.covariance, moments.structure, moments.n_features)


def _unit(moments: Moments, dof: Array) -> Matrix:
    """The variances within the classes, moved toward those over all rows if the rows are few.

    A feature whose spread within the classes looks small is then often just lucky.
    """
    within = (moments.within.diagonal + moments.total_variance) / (dof + 1)  # never zero
    return Diagonal(within * (moments.total_variance / within) ** (_fading(dof + 1, 50) / 2))


def _fading(rows: Any, plenty: float) -> Any:
    """1 up to `plenty` rows, and then quickly less."""
    return np.minimum(1, plenty / rows) ** 2


def _per_class(prior: ConjugatePrior, moments: Moments, shared: Matrix) -> tuple[Matrix, float]:
    """The expected class covariance and its strength."""
    p = moments.n_features if moments.structure.is_full else 1
    stated, strength = _stated_covariance(prior, moments), prior.covariance_strength
    centre = stated or shared

    def widening(s: Any) -> Any:
        # Prediction uses the precision, so that is what is centred: E[Σ⁻¹] = shared⁻¹. A weak
        # prior lets go of this, or it would inflate a class that is far tighter than the others.
        return 1.0 if stated else 1 + (p + 1) / np.maximum(s, _FIRM)

    if strength is None:
        rows = moments.count[moments.count > 0].mean()
        plenty = 5 * (p + 3)  # rows a class, from which on it may overrule the others
        least = _LEAST_IF_FULL if moments.structure.is_full else _FIRM
        least *= _fading(rows, plenty)
        # The centre has seen each class already. Trusted further, it makes intervals too short.
        grid = _between(least, max(rows / 3, moments.n_features / 5, _FIRM))
        evidence = [
            scatter_evidence(scatter, dof, centre, grid, grid * widening(grid), moments.structure)
            for scatter, dof in zip(moments.scatter, _dof(moments), strict=True)
        ]
        strength = _likely(grid, np.sum(evidence, axis=0))
    return centre * widening(strength), strength


def _common_mean(moments: Moments, kappa: float) -> Array:
    """The class means, each weighted by its precision about the common centre."""
    weights = moments.cells / (kappa + moments.cells)
    gaps = moments.mean - moments.grand_mean
    return moments.grand_mean + (weights * gaps).sum(axis=0) / weights.sum(axis=0)


def _likely(grid: Array, log_evidence: Array) -> float:
    """The posterior mean on the log scale. Unlike the maximum, it moves smoothly with the data."""
    weights = np.exp(log_evidence - log_evidence.max())
    return float(np.exp(weights @ np.log(grid) / weights.sum()))


def _between(least: float, most: float) -> Array:
    return least * (most / least) ** _STEPS


def _dof(moments: Moments) -> Array:
    return np.maximum(moments.cells - 1, 0)


def _averaged(matrix: Matrix, moments: Moments) -> Matrix:
    """Averaged over the features, if they share one variance."""
    if moments.structure.shape != "isotropic":
        return matrix
    return moments.structure.tie(matrix) / moments.n_features


def _as_stated(covariance: Any) -> Any:
    """As a user would write it, unless that would build a d × d matrix on wide data."""
    return covariance if isinstance(covariance, LowRank) else covariance.values
