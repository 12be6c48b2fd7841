"""Marginal likelihoods of the conjugate prior's two strengths, each on a whole grid at once.

All are up to terms that do not depend on the strength.
"""

import numpy as np
from scipy.special import gammaln

from genclass.core.matrices import Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import Structure


def scatter_evidence(
    scatter: Matrix, dof: Array, centre: Matrix, strength: Array, scale: Array, structure: Structure
) -> Array:
    """log p(scatter) for each pair (s, c), if Σ ~ InverseWishart(p + 1 + s, c · centre)."""
    d, s, c = len(centre.diagonal), strength[:, None], scale[:, None]
    if structure.is_full:
        values = np.maximum(np.linalg.eigvalsh(scatter.relative_to(centre)), 0)
        nu, steps = d + 1 + s, np.arange(d, dtype=float)
    elif structure.shape == "diagonal":
        values, nu, steps = scatter.diagonal / centre.diagonal, 2 + s, np.zeros(1)
    else:
        values = (scatter.diagonal / centre.diagonal).sum(keepdims=True)
        nu, steps, c, dof, d = 2 + d * s, np.zeros(1), d * c, d * dof, 1
    gammas = gammaln((nu + dof - steps) / 2) - gammaln((nu - steps) / 2)
    misfit = ((nu + dof) / 2 * np.log1p(values / c)).sum(axis=1)
    return d * (gammas - dof / 2 * np.log(c)).mean(axis=1) - misfit


def means_evidence(
    moments: Moments, centre: Array | None, covariance: Matrix, strength: float, kappa: Array
) -> Array:
    """log p(class means) for each κ, if μ_k ~ N(centre, Σ/κ) and E[Σ] = covariance.

    An unknown centre is integrated out, so that K classes count as K − 1.
    """
    present, d = moments.count > 0, moments.n_features
    gaps = moments.mean - (moments.grand_mean if centre is None else centre)
    gaps = np.where(moments.cells > 0, gaps, 0)[present]
    noise = 1 / np.maximum(moments.cells[present].mean(axis=1), 1e-9)
    if centre is None:
        contrasts = _helmert(len(gaps))
        noise, axes = np.linalg.eigh(contrasts * noise @ contrasts.T)
        gaps = axes.T @ contrasts @ gaps
    Z, rows = covariance.whiten(gaps) / np.sqrt(strength), strength + len(gaps)
    variances = noise + 1 / kappa[:, None]
    log_det = np.log(variances).sum(axis=1)
    if moments.structure.is_full:
        observed = np.maximum(np.linalg.eigvalsh(np.diag(noise) + Z @ Z.T), noise.min())
        misfit = (d + 1 + rows) * (np.log(observed + 1 / kappa[:, None]).sum(axis=1) - log_det)
    elif moments.structure.shape == "diagonal":
        misfit = (2 + rows) * np.log1p(1 / variances @ Z**2).sum(axis=1)
    else:
        misfit = (2 + d * rows) * np.log1p(1 / variances @ (Z**2).mean(axis=1))
    return -(d * log_det + misfit) / 2


def _helmert(K: int) -> Array:
    """K − 1 orthonormal rows that each sum to zero."""
    k = np.arange(1, K)[:, None]
    return (np.tri(K - 1, K) - k * np.eye(K - 1, K, 1)) / np.sqrt(k * (k + 1))
