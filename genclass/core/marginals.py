"""Posterior quantiles of single parameters: by formula where it is conjugate, else from draws.

`levels` are probabilities, which become the first axis of each result.
"""

import numpy as np
from scipy import special

from genclass.core.conjugate import NormalInverseWishart
from genclass.core.discrete_posteriors import Gamma
from genclass.core.elliptical_draws import EllipticalDraws
from genclass.core.rows import Array


def normal_quantiles(
    posterior: NormalInverseWishart | EllipticalDraws, levels: Array
) -> tuple[Array, Array]:
    """Of the means (K, d) and of the covariances' diagonals (G, d)."""
    if isinstance(posterior, EllipticalDraws):
        variances = posterior.covariances
        if posterior.structure.is_full:
            variances = variances.diagonal(axis1=2, axis2=3)
        return np.quantile(posterior.means, levels, axis=0), np.quantile(variances, levels, axis=0)
    # Alone, a variance is Ψ_jj / χ² and a mean is t, both on s + 2 degrees of freedom.
    dof, levels = posterior.strength + 2, levels[:, None, None]
    scale = np.array([matrix.diagonal for matrix in posterior.scale])
    errors = special.stdtrit(dof, levels) * np.sqrt(scale / (dof * posterior.mean_strength))
    return posterior.mean + errors, scale / special.chdtri(dof, levels)


def share_quantiles(concentration: Array, levels: Array) -> Array:
    """Of each share in Dirichlet distributions along the last axis."""
    rest = concentration.sum(axis=-1, keepdims=True) - concentration
    return np.array([special.betaincinv(concentration, rest, level) for level in levels])


def rate_quantiles(posterior: Gamma, levels: Array) -> Array:
    return special.gammaincinv(posterior.events, levels[:, None, None]) / posterior.exposure
