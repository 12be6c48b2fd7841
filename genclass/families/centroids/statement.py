"""The spike-and-slab prior of Bayesian shrunken centroids, with its indicators summed out.

A feature's class means have a flat level, and contrasts that are N(0, width² σ²) with probability
`share` and zero otherwise. NUTS cannot move between the two cases, so each feature has a logistic
variable instead, and is included when that is below its posterior log odds given σ². The density
of these coordinates is smooth, since both cases then give the sum over the indicator.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform, log
from scipy import linalg, special

from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import EllipticalDraws, as_draws, class_coords
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen
from genclass.families.normal.statement import likelihoods
from genclass.families.normal.statement.coordinates import CELLS
from genclass.families.normal.statement.generative import observe_rows
from genclass.families.normal.statement.likelihoods import Classes
from genclass.mcmc import sampler
from genclass.mcmc.distributions import LOG_2PI, Tensor, improper, register


def observe(share: float, width: float, rows: Rows) -> None:
    """`mu`, `cov`, `included` and x | y, in the current model."""
    observe_rows(_state(share, width, Moments.of(rows, POOLED_DIAGONAL)))


def sample(
    moments: Moments, share: float, width: float, settings: sampler.Settings
) -> tuple[EllipticalDraws, Convergence]:
    def build() -> None:
        classes = _state(share, width, moments)
        pm.Potential("log likelihood", likelihoods.normal(moments).of_constants(classes))

    coords = class_coords(*map(range, moments.mean.shape))
    draws, convergence = sampler.run(sampler.compiled(build, {}, coords), {}, settings)
    included: dict[str, Any] = {"included": (("feature",), draws["included"].astype(int))}
    return as_draws(POOLED_DIAGONAL, draws["mu"], draws["cov"], included), convergence


def _state(share: float, width: float, moments: Moments) -> Classes:
    def differs(mu: Tensor) -> Tensor:
        return pt.neq(mu.max(axis=0), mu.min(axis=0))

    def log_density(mu: Tensor, cov: Tensor) -> Tensor:
        K = len(moments.mean)
        slab = width**2 * cov
        contrasts = -((K - 1) * (LOG_2PI + pt.log(slab)) + K * mu.var(axis=0) / slab) / 2
        return pt.where(differs(mu), np.log(share) + contrasts, np.log1p(-share)).sum()

    jeffreys = improper(lambda variances: -pt.log(variances), moments.total_variance)
    cov = register("cov", jeffreys, dims=("feature",), default_transform=log)
    means = improper(log_density, moments.mean, cov, ndim=2)
    mu = register("mu", means, dims=CELLS, default_transform=_Summed.of(share, width, moments))
    pm.Deterministic("included", differs(mu).astype(float), dims="feature")
    return Classes(POOLED_DIAGONAL, mu, cov)


@frozen
class _Summed(Transform):
    """From (K + 1, d) values: the logistic variable, the level, and K − 1 contrasts."""

    prior_log_odds: Array  # (d,), with the slab's penalty for its width
    grand_mean: Array  # (d,)
    size: Array  # (d,)
    axes: Array  # (K − 1, K, d): contrasts that are independent a posteriori
    sd: Array  # (K − 1, d), in units of σ
    estimate: Array  # (K − 1, d), in units of `sd`
    name = "summed"

    @classmethod
    def of(cls, share: float, width: float, moments: Moments) -> "_Summed":
        n = (moments.cells + 0 * moments.mean).T
        H = linalg.helmert(len(moments.mean))
        size = np.maximum(n.sum(axis=1), np.finfo(float).tiny)
        # Each contrast is moved so as to leave the mean over the rows where it is.
        H = H - (n @ H.T / size[:, None])[..., None]
        information, rotation = np.linalg.eigh(H * n[:, None] @ H.mT)
        axes = rotation.mT @ H
        sd = (information + width**-2) ** -0.5
        estimate = sd * np.matvec(axes, n * (moments.mean - moments.grand_mean).T)
        log_odds = special.logit(share) + np.log(sd / width).sum(axis=1)
        return cls(log_odds, moments.grand_mean, size, axes.transpose(1, 2, 0), sd.T, estimate.T)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        sigma = pt.sqrt(inputs[-1])
        included = value[0] < self._log_odds(inputs[-1])
        contrasts = included * self.sd * (self.estimate + sigma * value[2:])
        level = self.grand_mean + sigma * value[1] / np.sqrt(self.size)
        return level + (contrasts[:, None] * self.axes).sum(axis=0)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        """The map has no inverse. This is where sampling starts."""
        return pt.zeros((len(self.axes) + 2, len(self.size)))

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        log_sigma = pt.log(inputs[-1]) / 2
        log_odds = self._log_odds(inputs[-1])
        slab = pt.softplus(-log_odds) + (np.log(self.sd) + log_sigma).sum(axis=0)
        # Contrasts that are not in use keep the distribution that they have when they are.
        spike = pt.softplus(log_odds) - (LOG_2PI + value[2:] ** 2).sum(axis=0) / 2
        logistic = -pt.softplus(value[0]) - pt.softplus(-value[0])
        return (logistic + log_sigma + pt.where(value[0] < log_odds, slab, spike)).sum()

    def _log_odds(self, cov: Tensor) -> Tensor:
        return self.prior_log_odds + np.square(self.estimate).sum(axis=0) / (2 * cov)
