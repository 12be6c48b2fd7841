"""Quantiles of single parameters under a prior or posterior: by formula, or else from draws.

`levels` are probabilities, which become the first axis of each result.
"""

import numpy as np
from scipy import special

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.lkj import LKJ
from genclass.core.naive.discrete_draws import CategoricalDraws, PoissonDraws
from genclass.core.naive.discrete_posteriors import Dirichlet, Gamma
from genclass.core.rows import Array


def normal_quantiles(
    law: NormalInverseWishart | LKJ | EllipticalDraws, levels: Array
) -> tuple[Array, Array]:
    """Of the means (K, d) and of the covariances' diagonals (G, d)."""
    if isinstance(law, EllipticalDraws):
        variances = law.covariances
        if law.structure.is_full:
            variances = variances.diagonal(axis1=2, axis2=3)
        return np.quantile(law.means, levels, axis=0), np.quantile(variances, levels, axis=0)
    levels = levels[:, None, None]
    if isinstance(law, LKJ):
        scales = law.rate / special.gammainccinv(law.scale_shape, levels)
        return law.mean + law.mean_sd * special.ndtri(levels), scales**2
    # Alone, a variance is Ψ_jj / χ² and a mean is t, both on s + 2 degrees of freedom.
    dof, scale = law.strength + 2, np.array([matrix.diagonal for matrix in law.scale])
    errors = special.stdtrit(dof, levels) * np.sqrt(scale / (dof * law.mean_strength))
    return law.mean + errors, scale / special.chdtri(dof, levels)


def share_quantiles(concentration: Array, levels: Array) -> Array:
    """Of each share in Dirichlet distributions along the last axis."""
    rest = concentration.sum(axis=-1, keepdims=True) - concentration
    return np.array([special.betaincinv(concentration, rest, level) for level in levels])


def level_quantiles(law: Dirichlet | CategoricalDraws, levels: Array) -> list[Array]:
    """Of each categorical column's probabilities, (K, its levels)."""
    if isinstance(law, CategoricalDraws):
        return [np.quantile(np.exp(table), levels, axis=0) for table in law.log_tables]
    return [share_quantiles(counts, levels) for counts in law.concentrations]


def rate_quantiles(law: Gamma | PoissonDraws, levels: Array) -> Array:
    if isinstance(law, PoissonDraws):
        return np.quantile(law.rates, levels, axis=0)
    return special.gammaincinv(law.events, levels[:, None, None]) / law.exposure
