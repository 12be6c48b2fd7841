"""Marginal likelihoods of the default prior's strengths, each on a whole grid at once.

All are up to terms that do not depend on the strength. The grid is the first axis of a result.
"""

import numpy as np
from scipy.special import gammaln

from genclass.core.matrices import Matrix
from genclass.core.rows import Array


def spectrum(scatter: Matrix, unit: Matrix) -> Array:
    """The eigenvalues of unit⁻¹ scatter, perhaps without those that are zero."""
    return np.maximum(np.linalg.eigvalsh(scatter.relative_to(unit)), 0)


def wishart_evidence(values: Array, dof: float, d: int, strength: Array, scale: Array) -> Array:
    """log p(scatter) if Σ ~ InverseWishart(d + 1 + strength, scale · C), from its spectrum in C."""
    posterior_dof = d + 1 + strength + dof
    # Only min(d, dof) factors of the two multivariate gamma functions do not cancel.
    count, step = (int(dof), d) if dof < d and dof == int(dof) else (d, dof)
    top = posterior_dof[:, None] - np.arange(count)
    gammas = (gammaln(top / 2) - gammaln((top - step) / 2)).sum(axis=1)
    misfit = posterior_dof * np.log1p(values / scale[:, None]).sum(axis=1)
    return gammas - (d * dof * np.log(scale) + misfit) / 2


def variance_evidence(squares: Array, dof: Array, prior_dof: Array, scale: Array) -> Array:
    """log p(squares), elementwise, if scale / σ² is χ² with `prior_dof` degrees of freedom."""
    gammas = gammaln((prior_dof + dof) / 2) - gammaln(prior_dof / 2)
    evidence = np.log((scale + squares) / scale)  # twice as fast as log1p
    evidence *= -(prior_dof + dof) / 2
    evidence += gammas - dof / 2 * np.log(scale)
    return evidence


def between_squares(gaps: Array, cells: Array, kappa: Array, centred: bool) -> tuple[Array, Array]:
    """For each κ and feature: what the class means add to the scatter, and the log determinant of
    their covariance. Unless the gaps are `centred` on a known mean, that is integrated out.
    """
    weights = cells * kappa[:, None, None] / (cells + kappa[:, None, None])

    def total(values: Array) -> Array:
        return weights[..., 0] @ values if cells.shape[1] == 1 else (weights * values).sum(axis=1)

    squares = total(gaps**2)
    log_det = -np.log(np.where(cells > 0, weights, 1)).sum(axis=1)
    if centred:
        return squares, log_det
    precision = np.where(cells.any(axis=0), weights.sum(axis=1), 1)
    return np.maximum(squares - total(gaps) ** 2 / precision, 0), log_det + np.log(precision)


def means_evidence(
    gaps: Array, count: Array, scale: Matrix, dof: float, kappa: Array, centred: bool
) -> Array:
    """log p(class means) if μ_k ~ N(centre, Σ/κ) and Σ ~ InverseWishart(dof, scale).

    An unknown centre is integrated out, so that K classes count as K − 1.
    """
    gaps = gaps[count > 0]
    noise = 1 / count[count > 0]
    if not centred:
        centring = np.eye(len(gaps)) - 1 / len(gaps)
        noise, axes = np.linalg.eigh(centring * noise @ centring)
        noise, gaps = noise[1:], axes.T[1:] @ gaps  # the first axis is the centre's
    Z = scale.whiten(gaps)
    observed = np.maximum(np.linalg.eigvalsh(np.diag(noise) + Z @ Z.T), noise.min(initial=np.inf))
    log_det = np.log(noise + 1 / kappa[:, None]).sum(axis=1)
    misfit = np.log(observed + 1 / kappa[:, None]).sum(axis=1) - log_det
    return -(gaps.shape[1] * log_det + (dof + len(gaps)) * misfit) / 2
