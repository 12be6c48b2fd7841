"""Flat on the means, with p(Σ) ∝ |Σ|^(−(d + 1)/2), or p(σ²) ∝ 1/σ² for each free variance."""

import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.moments import Moments
from genclass.families.normal.statement.coordinates import Coordinates
from genclass.mcmc.distributions import Tensor, improper, log_det, precision_root
from genclass.mcmc.terms import Term

nearby = NormalInverseWishart.update


def term(prior: NormalInverseWishart, moments: Moments | None = None) -> Term:
    return Term(state, {})


def state(coordinates: Coordinates) -> tuple[Tensor, Tensor]:
    mu, cov = coordinates.typical
    if coordinates.structure.is_full:
        jeffreys = improper(
            lambda cov: (cov.shape[-1] + 1) * log_det(precision_root(cov)), cov, ndim=2
        )
    else:
        jeffreys = improper(lambda cov: -pt.log(cov), cov)
    cov = coordinates.covariances("cov", jeffreys)
    return coordinates.means(improper(pt.zeros_like, mu), cov), cov
