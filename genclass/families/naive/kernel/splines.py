"""Log-spline densities: a normal's log density plus a smooth curve, linear between 40 nodes.

    log f(node g) = −(x_g − μ)² / 2σ² + Σ_m w_m · waves[g, m] − log Z

Beyond the last nodes it falls as a power of the distance. So Z has a closed form.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ByFeature, ClassDensities
from genclass.core.log_space import log_mean_exp
from genclass.core.rows import Array, positions_in, positions_of
from genclass.core.values import frozen

N_NODES, N_WAVES = 40, 14
TAIL = 4  # the least exponent of a tail
_KNEE = 6  # the wave from which on the amplitudes fall


def waves(n_nodes: int = N_NODES, n_waves: int = N_WAVES, knee: float = _KNEE) -> Array:
    """Sines in the node's rank, with a Matérn-3/2 spectrum and variance 1 at the middle.

    They fade toward the ends, where no values would hold them and NUTS would diverge.
    """
    m = np.arange(1, n_waves + 1)
    amplitudes = 1 / (1 + (m / knee) ** 2)
    amplitudes *= np.sqrt(2) / np.linalg.norm(amplitudes)
    angle = np.linspace(0, np.pi, n_nodes)[:, None]
    return amplitudes * np.sin(m * angle) * np.sin(angle)


def locate(nodes: Array, x: Array) -> tuple[Array, Array]:
    """The interval of each x, and how far along it x lies: outside [0, 1] beyond the last nodes."""
    cell = np.searchsorted(nodes[1:-1], x)
    return cell, (x - nodes[cell]) / np.diff(nodes)[cell]


@frozen
class LogSplines(ByFeature, ClassDensities):
    """f_k(x) = Π_j f_kj(x_j), where log f_kj joins its heights at the nodes by straight lines."""

    nodes: Array  # (K, d, G)
    heights: Array  # (K, d, G)
    tail: float = TAIL

    @classmethod
    def normalised(cls, nodes: Array, heights: Array, tail: float) -> "LogSplines":
        return cls(nodes, heights - _log_total(nodes, heights, tail)[..., None], tail)

    def log_density(self, X: Array) -> Array:
        result = np.zeros((len(self.nodes), len(X)))
        falls = _falls(self.heights)
        for j, x in enumerate(np.ascontiguousarray(X.T)):
            for k, nodes in enumerate(self.nodes[:, j]):
                values = np.interp(x, nodes, self.heights[k, j])
                values -= _beyond(nodes, x, self.tail) @ falls[k, j]
                result[k] += np.where(np.isnan(x), 0, values)
        return result.T

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        features = zip(self.nodes[code], self.heights[code], strict=True)
        return np.column_stack(
            [simulate(nodes, heights[None], self.tail, n, rng) for nodes, heights in features]
        )


@frozen
class SplineDraws(ByFeature, SampledPosterior):
    """Each density has its own standard scale, z = (x − origin) / unit."""

    origin: Array  # (K, d)
    unit: Array  # (K, d)
    z: Array  # (K, d, G): the nodes
    coefficients: Array  # (K, d, S, 2 + M): μ/σ², 1/σ² and w
    roughness: Array  # (K, d, S)
    knee: float = _KNEE
    tail: float = TAIL

    @property
    def n_draws(self) -> int:
        return self.roughness.shape[-1]

    @property
    def nodes(self) -> Array:
        return self.origin[..., None] + self.unit[..., None] * self.z

    @cached_property
    def _design(self) -> Array:
        """The terms at the nodes, (K, d, G, 2 + M)."""
        z = self.z[..., None]
        each = waves(z.shape[2], self.coefficients.shape[3] - 2, self.knee) * np.ones_like(z)
        return np.concatenate([z, -(z**2) / 2, each], axis=-1)

    def heights(self, k: int, j: int, draws: Array | slice = slice(None)) -> Array:
        """log f + log Z at the nodes, (S, G)."""
        return self.coefficients[k, j, draws] @ self._design[k, j].T

    @cached_property
    def _norms_and_falls(self) -> Array:
        """log Z, and the slopes of the two tails: (K, d, S, 3)."""
        result = np.empty((*self.roughness.shape, 3))
        for k, j in np.ndindex(self.origin.shape):
            heights = self.heights(k, j)
            result[k, j, :, 0] = _log_total(self.z[k, j], heights, self.tail) + np.log(
                self.unit[k, j]
            )
            result[k, j, :, 1:] = _falls(heights)
        return result

    def factors(self, X: Array) -> Iterator[Array]:
        for j, x in enumerate(X.T):
            factor = np.empty((len(self.z), len(x), self.n_draws))
            for k, nodes in enumerate(self.z[:, j]):
                z = (x - self.origin[k, j]) / self.unit[k, j]
                terms = self._design[k, j]
                cell, share = locate(nodes, z)
                between = terms[cell] + share.clip(0, 1)[:, None] * np.diff(terms, axis=0)[cell]
                lowering = np.column_stack([np.ones(len(z)), _beyond(nodes, z, self.tail)])
                np.matmul(between, self.coefficients[k, j].T, out=factor[k])
                factor[k] -= lowering @ self._norms_and_falls[k, j].T
            factor[:, np.isnan(x)] = 0
            yield factor

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        X = np.empty((len(codes), self.origin.shape[1]))
        for k, j in np.ndindex(self.origin.shape):
            rows = positions_of(codes, k)
            used, which = np.unique(draws[rows], return_inverse=True)
            X[rows, j] = simulate(
                self.nodes[k, j], self.heights(k, j, used), self.tail, len(rows), rng, which
            )
        return X

    def variables(self) -> dict[str, Variable]:
        coefficients = np.moveaxis(self.coefficients, 2, 0)
        precision = coefficients[..., 1]
        dims = ("class_label", "feature")
        return {
            "centre": (dims, self.origin + self.unit * coefficients[..., 0] / precision),
            "variance": (dims, self.unit**2 / precision),
            "roughness": (dims, np.moveaxis(self.roughness, 2, 0)),
            "weight": ((*dims, "wave"), coefficients[..., 2:]),
        }

    def parameters(self) -> dict[str, Any]:
        return {"roughness": self.roughness.mean(axis=-1)}

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return {}  # its parameters mean little one by one

    def at_mean(self) -> LogSplines:
        heights = np.matvec(self._design, self.coefficients.mean(axis=2))
        return LogSplines.normalised(self.nodes, heights, self.tail)

    def predictive(self) -> LogSplines:
        """The mean density at the nodes, so that a prediction costs the same as one draw's."""
        heights = np.empty_like(self.z)
        for k, j in np.ndindex(self.origin.shape):
            heights[k, j] = log_mean_exp(self.heights(k, j).T - self._norms_and_falls[k, j, :, 0])
        return LogSplines.normalised(self.nodes, heights, self.tail)


def simulate(
    nodes: Array,
    heights: Array,
    tail: float,
    n: int,
    rng: np.random.Generator,
    which: Array | int = 0,
) -> Array:
    """n points, of which point i is from the log-spline with heights[which[i]]."""
    shares = _masses(nodes, heights - heights.max(axis=1, keepdims=True), tail).cumsum(axis=1)
    # With spline s moved to [s, s + 1], one search serves them all.
    shares = shares / shares[:, -1:] + positions_in(heights)[:, None]
    piece = shares.ravel().searchsorted(which + rng.random(n), side="right") % shares.shape[1]
    cell = (piece - 1).clip(0, len(nodes) - 2)
    rise = heights[which, cell + 1] - heights[which, cell]
    u = rng.random(n)
    fall = np.maximum(np.abs(rise), 1e-100)
    from_top = -np.log1p(u * np.expm1(-fall)) / fall
    excess = tail * np.expm1(-np.log1p(-u) / (tail * _falls(heights)[which, piece.clip(0, 1)] - 1))
    cases = [piece == 0, piece == len(nodes), rise > 0]
    share = np.select(cases, [-excess, 1 + excess, 1 - from_top], from_top)
    return nodes[cell] + share * np.diff(nodes)[cell]


def _falls(heights: Array) -> Array:
    """Each tail's first slope: its fall over the width of the last interval, (…, 2)."""
    return np.maximum(heights[..., [1, -2]] - heights[..., [0, -1]], 1)


def _beyond(nodes: Array, x: Array, tail: float) -> Array:
    """How many such widths x lies below and above the nodes, (n, 2), bending to a logarithm."""
    ends = nodes[[0, -1], None]
    excess = np.maximum((x - ends) / (ends - nodes[[1, -2], None]), 0)
    return tail * np.log1p(excess.T / tail)


def _masses(nodes: Array, heights: Array, tail: float) -> Array:
    """The integral over the lower tail, each interval and the upper tail, (…, G + 1)."""
    widths = np.diff(nodes)
    density = np.exp(heights)
    rise = np.diff(heights)
    means = (density[..., 1:] + density[..., :-1]) / 2
    inner = widths * np.divide(np.diff(density), rise, out=means, where=np.abs(rise) > 1e-5)
    tails = density[..., [0, -1]] * widths[..., [0, -1]] / (_falls(heights) - 1 / tail)
    return np.concatenate([tails[..., :1], inner, tails[..., 1:]], axis=-1)


def _log_total(nodes: Array, heights: Array, tail: float) -> Array:
    peak = heights.max(axis=-1)
    return peak + np.log(_masses(nodes, heights - peak[..., None], tail).sum(axis=-1))
