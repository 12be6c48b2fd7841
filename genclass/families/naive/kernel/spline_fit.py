"""The log-spline model ready for NUTS: nodes, binned counts, prior, and the posterior's shape."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import log_softmax

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.matrices import diagonals
from genclass.core.rows import Array
from genclass.core.tally import Tally
from genclass.families.naive.kernel.splines import N_NODES, N_WAVES, SplineDraws, design, locate
from genclass.families.naive.tallied import TalliedMoments

_REACH = 7.0  # of the nodes, in standard deviations, unless the values reach further
RELUCTANCE = 3  # τ / roughness ~ Beta(1, this): without evidence, a density stays near the normal
_RANKS = np.linspace(-1, 1, N_NODES)


@dataclass(frozen=True, eq=False)
class SplinePrior:
    """(μ, σ²) ~ `normal`, τ / `roughness` ~ Beta(1, 3) and w_m ~ N(0, τ²), per class and feature.

    The nodes are origin + unit · z.
    """

    normal: NormalInverseWishart
    roughness: float
    rounding: Array  # (d,): the least gap between two values
    origin: Array  # (K, d)
    unit: Array  # (K, d)
    z: Array  # (K, d, G)

    @classmethod
    def around(
        cls, moments: TalliedMoments, normal: NormalInverseWishart, roughness: float
    ) -> "SplinePrior":
        """Put the nodes where each class has its values, or else where the prior expects them."""
        posterior = normal.update(moments)
        variances = diagonals(posterior.scale) / (posterior.dof - 1)
        rounding = np.array([_least_gap(Tally.merged(t).values) for t in moments.tallies])
        origin = posterior.mean
        unit = np.sqrt(variances * (1 + 1 / posterior.mean_strength) + rounding**2 / 12)
        z = np.empty((*origin.shape, N_NODES))
        for k, j in np.ndindex(origin.shape):
            tally = _standard(moments.tallies[j][k], origin[k, j], unit[k, j])
            z[k, j] = _nodes(tally, rounding[j] / unit[k, j])
        return cls(normal, roughness, rounding, origin, unit, z)

    def binned(self, moments: TalliedMoments) -> "Binned":
        counts = np.empty_like(self.z)
        for k, j in np.ndindex(self.origin.shape):
            tally = _standard(moments.tallies[j][k], self.origin[k, j], self.unit[k, j])
            counts[k, j] = _shared(tally, self.z[k, j], self.rounding[j] / self.unit[k, j])
        mean, strength, shape, rate = self.centre_and_variance
        standard = ((mean - self.origin) / self.unit, strength, shape, rate / self.unit**2)
        return Binned(
            self.z.reshape(-1, N_NODES),
            counts.reshape(-1, N_NODES),
            self.roughness,
            *(np.broadcast_to(part, self.origin.shape).flatten() for part in standard),
        )

    @property
    def centre_and_variance(self) -> tuple[Array, Array, Array, Array]:
        """m, κ, α and β in σ² ~ InverseGamma(α, β) and μ ~ N(m, σ²/κ)."""
        normal = self.normal
        scale = diagonals(normal.scale)
        return normal.mean, normal.mean_strength, normal.dof / 2, scale / 2

    def draws(self, coefficients: Array, roughness: Array) -> SplineDraws:
        """From draws (D, S, …) of `Binned`'s densities."""
        shape = (*self.origin.shape, roughness.shape[1])
        parts = coefficients.reshape(*shape, -1), roughness.reshape(shape)
        return SplineDraws(self.origin, self.unit, self.z, *parts)

    def log_density_of(self, draws: SplineDraws) -> dict[str, Array]:
        mean, strength, shape, rate = self.centre_and_variance
        centre, variance, roughness, weight = (values for _, values in draws.variables().values())
        terms = {
            "centre": stats.norm.logpdf(centre, mean, np.sqrt(variance / strength)),
            "variance": stats.invgamma.logpdf(variance, shape, scale=rate),
            "roughness": stats.beta.logpdf(roughness, 1, RELUCTANCE, scale=self.roughness),
            "weight": stats.norm.logpdf(weight, scale=roughness[..., None]).sum(axis=-1),
        }
        return {name: values.sum(axis=(1, 2)) for name, values in terms.items()}


@dataclass(frozen=True, eq=False)
class Binned:
    """D densities on their standard scales, with θ = (μ/σ², 1/σ², w).

    Each value is shared between the nodes beside it, and the counts are multinomial with
    probabilities ∝ width · exp(design · θ). However many values are tied, that is bounded.
    """

    z: Array  # (D, G)
    counts: Array  # (D, G)
    roughness: float
    mean: Array  # (D,): these four are the prior on μ and σ²
    strength: Array
    shape: Array
    rate: Array

    def laplace(self) -> tuple[Array, Array, Array, Array]:
        """θ and τ near their modes, with the gradient and curvature there of all but w's prior.

        Given τ the log posterior is concave, so Newton's steps alternate with MacKay's for τ.
        """
        theta = np.zeros((len(self.z), 2 + N_WAVES))
        theta[:, 1], tau = 1, np.full(len(self.z), self.roughness / 2)
        is_wave = np.arange(2 + N_WAVES) >= 2
        for _ in range(200):
            gradient, curvature = self._derivatives(theta)
            penalty = is_wave / tau[:, None] ** 2
            covariance = np.linalg.inv(curvature + penalty[..., None] * np.eye(len(is_wave)))
            ascent = gradient - penalty * theta
            step = np.matvec(covariance, ascent)
            theta = self._improved(theta, step, penalty)
            # In logit(τ/r) the mode has |w|²/τ² + 1 = determined weights + 3τ/(r − τ).
            determined = N_WAVES - (penalty * covariance.diagonal(axis1=1, axis2=2)).sum(axis=1)
            upward = (penalty * theta**2).sum(axis=1) + 1
            odds = tau / (self.roughness - tau)
            change = (upward / (determined + RELUCTANCE * odds)) ** 0.5
            tau = self.roughness / (1 + 1 / (odds * change.clip(0.5, 2)))
            if max(np.vecdot(step, ascent).max(), np.abs(change - 1).max()) < 0.01:
                break
        return theta, tau, *self._derivatives(theta)

    def _improved(self, theta: Array, step: Array, penalty: Array) -> Array:
        """Halve each density's step until it goes uphill."""
        before = self._objective(theta, penalty)
        for _ in range(40):
            with np.errstate(invalid="ignore", divide="ignore"):
                worse = ~(self._objective(theta + step, penalty) >= before - 1e-6)
            if not worse.any():
                break
            step[worse] /= 2
        return theta + step * ~worse[:, None]

    def _log_shares(self, theta: Array) -> Array:
        return log_softmax(np.matvec(design(self.z), theta) + np.log(widths(self.z)), axis=1)

    def _objective(self, theta: Array, penalty: Array) -> Array:
        slope, precision = theta[:, :2].T
        gap = self.strength * (slope - self.mean * precision) ** 2 / precision
        prior = (self.shape - 0.5) * np.log(precision) - self.rate * precision - gap / 2
        fit = np.vecdot(self.counts, self._log_shares(theta))
        return fit + prior - np.vecdot(penalty, theta**2) / 2

    def _derivatives(self, theta: Array) -> tuple[Array, Array]:
        shares, terms = np.exp(self._log_shares(theta)), design(self.z)
        terms -= np.vecmat(shares, terms)[:, None]
        gradient = np.vecmat(self.counts, terms)
        curvature = terms.mT @ (
            terms * (self.counts.sum(axis=1, keepdims=True) * shares)[..., None]
        )
        precision, mu = theta[:, 1], theta[:, 0] / theta[:, 1]
        gradient[:, 0] -= self.strength * (mu - self.mean)
        gradient[:, 1] += (self.shape - 0.5) / precision - self.rate
        gradient[:, 1] += self.strength * (mu**2 - self.mean**2) / 2
        across = (
            np.column_stack([np.ones_like(mu), -mu]) * np.sqrt(self.strength / precision)[:, None]
        )
        curvature[:, :2, :2] += across[:, :, None] * across[:, None]
        curvature[:, 1, 1] += (self.shape - 0.5) / precision**2
        return gradient, curvature


def widths(nodes: Array) -> Array:
    """The trapezoid rule's weights."""
    padded = np.concatenate([nodes[..., :1], nodes, nodes[..., -1:]], axis=-1)
    return (padded[..., 2:] - padded[..., :-2]) / 2


def _least_gap(values: Array) -> float:
    """Not counting the gaps that only floating point opens, as between 0.3 and 0.1 + 0.2."""
    gaps = np.diff(values)
    return gaps[gaps > 1e-9 * gaps.max()].min()


def _standard(tally: Tally, origin: Array, unit: Array) -> Tally:
    return Tally((tally.values - origin) / unit, tally.counts)


def _shared(tally: Tally, nodes: Array, rounding: Array) -> Array:
    """Spread each value over the interval that rounds to it, then between the nodes."""
    parts = int(8 * rounding / np.diff(nodes).min()) + 1
    offsets = rounding * ((np.arange(parts) + 0.5) / parts - 0.5)
    cell, share = locate(nodes, np.add.outer(tally.values, offsets).ravel())
    counts, share = tally.counts.repeat(parts) / parts, share.clip(0, 1)
    below = np.bincount(cell, counts * (1 - share), N_NODES)
    return below + np.bincount(cell + 1, counts * share, N_NODES)


def _nodes(tally: Tally, rounding: Array) -> Array:
    """Close together between the quartiles, and ever further apart toward the tails."""
    centre, core, reach = 0.0, 1.0, _REACH
    if tally.size:
        lower, median, upper = tally.quantiles(np.array([0.25, 0.5, 0.75]))
        trust = tally.size / (tally.size + 20)  # the quartiles of a few rows are mostly noise
        centre = trust * median
        if upper - lower > 1e-9:
            core += trust * (min((upper - lower + rounding) / 1.349, 1) - 1)
        reach = max(reach, 1.5 * (np.abs(tally.values - centre).max() + rounding))
    core *= 1.5
    return centre + core * np.sinh(np.arcsinh(reach / core) * (0.75 * _RANKS + 0.25 * _RANKS**3))
