"""The log-spline model ready for NUTS: nodes, binned counts and prior."""

import numpy as np
from scipy import stats

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.matrices import diagonals
from genclass.core.rows import Array
from genclass.core.tally import Tally, shared_with_next
from genclass.core.values import frozen
from genclass.families.naive.kernel.splines import N_NODES, N_WAVES, SplineDraws, locate
from genclass.families.naive.tallied import TalliedMoments

_REACH = 7.0  # of the nodes, in standard deviations, unless the values reach further
RELUCTANCE = 3  # τ / roughness ~ Beta(1, this): without evidence, a density stays near the normal
_RANKS = np.linspace(-1, 1, N_NODES)


@frozen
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

    def binned(self, moments: TalliedMoments) -> Array:
        """The counts (K, d, G), with each value shared between the nodes beside it.

        They are multinomial with probabilities ∝ width · density, which is bounded however many
        values are tied.
        """
        counts = np.empty_like(self.z)
        for k, j in np.ndindex(self.origin.shape):
            tally = _standard(moments.tallies[j][k], self.origin[k, j], self.unit[k, j])
            counts[k, j] = _shared(tally, self.z[k, j], self.rounding[j] / self.unit[k, j])
        return counts

    @property
    def centre_and_variance(self) -> tuple[Array, Array, Array, Array]:
        """m, κ, α and β in σ² ~ InverseGamma(α, β) and μ ~ N(m, σ²/κ)."""
        normal = self.normal
        scale = diagonals(normal.scale)
        return normal.mean, normal.mean_strength, normal.dof / 2, scale / 2

    def draws(self, centre: Array, variance: Array, roughness: Array, weight: Array) -> SplineDraws:
        """From draws (S, K, d, …) of the model's variables, on the standard scale z."""
        normal = np.stack([centre / variance, 1 / variance], axis=-1)
        coefficients = np.moveaxis(np.concatenate([normal, weight], axis=-1), 0, 2).copy()
        return SplineDraws(
            self.origin, self.unit, self.z, coefficients, np.moveaxis(roughness, 0, 2)
        )

    def sampled(self, n: int, rng: np.random.Generator) -> SplineDraws:
        centre, variance = self.normal.draw(n, rng)
        roughness = self.roughness * rng.beta(1, RELUCTANCE, centre.shape)
        weight = roughness[..., None] * rng.standard_normal((*centre.shape, N_WAVES))
        centre = (centre - self.origin) / self.unit
        return self.draws(centre, variance / self.unit**2, roughness, weight)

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
    return shared_with_next(tally.counts.repeat(parts) / parts, cell, share.clip(0, 1), N_NODES)


def _nodes(tally: Tally, rounding: Array) -> Array:
    """Close together between the quartiles, and ever further apart toward the tails."""
    centre, core, reach = 0.0, 1.0, _REACH
    if tally.size:
        lower, median, upper = tally.quartiles
        trust = tally.size / (tally.size + 20)  # the quartiles of a few rows are mostly noise
        centre = trust * median
        if upper - lower > 1e-9:
            core += trust * (min((upper - lower + rounding) / 1.349, 1) - 1)
        reach = max(reach, 1.5 * (np.abs(tally.values - centre).max() + rounding))
    core *= 1.5
    return centre + core * np.sinh(np.arcsinh(reach / core) * (0.75 * _RANKS + 0.25 * _RANKS**3))
