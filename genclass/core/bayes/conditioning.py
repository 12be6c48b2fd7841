"""Exact draws of log f_k(x | θ) from a conjugate posterior to which x itself has been added.

No d × d matrix is drawn. With v = x − m_c and ρ = κ_c / (κ_c + 1), adding x to class c gives

    Ψ + ρ v vᵀ,    ν + 1,    κ_c + 1,    x − m_c = ρ v,

and the densities depend on θ only through a few χ² and normal variates, which all rows share.
Draws are in single precision: their rounding is far below their Monte Carlo error.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from genclass.core.bayes.posterior import LogDensityDraws
from genclass.core.bayes.wishart import wishart_root
from genclass.core.densities import missing_patterns
from genclass.core.matrices import squared_norm
from genclass.core.resources import require_memory
from genclass.core.rows import Array

if TYPE_CHECKING:
    from genclass.core.bayes.conjugate import NormalInverseWishart

# (class joined, rows, draws) → log densities (K, rows, draws)
type Joined = Callable[[int, Array, slice], Array]

_FAR = 1e15  # standard deviations; squares of more overflow in single precision


def conditioned(posterior: "NormalInverseWishart", n_draws: int, seed: int) -> LogDensityDraws:
    structure, K = posterior.structure, len(posterior.mean)
    shared = structure.pooled and structure.is_full
    draw, evaluate = (_shared_variates, _shared) if shared else (_radial_variates, _radial)

    @lru_cache(maxsize=4)
    def variates(n_observed: int) -> tuple[Array, Array, Array]:
        marginal = posterior.marginal(np.arange(n_observed))
        return draw(marginal, n_draws, np.random.default_rng(seed))

    def log_density_draws(X: Array, edges: Array) -> Array:
        result = np.zeros((K, len(X), n_draws), np.float32)
        everything = [(np.arange(len(X)), np.arange(X.shape[1]))]
        for rows, columns in everything if structure.shape == "diagonal" else missing_patterns(X):
            if len(columns):
                marginal, observed = posterior.marginal(columns), X[np.ix_(rows, columns)]
                _fill(
                    result, rows, edges[rows], evaluate(marginal, observed, *variates(len(columns)))
                )
        return result

    variates(posterior.n_features)  # before threads would each draw them
    return log_density_draws


def _fill(result: Array, rows: Array, edges: Array, joined: Joined) -> None:
    """Give each row's draws the values for the class that it joins in them."""
    for c in np.flatnonzero(np.diff(edges).any(axis=0)).tolist():
        members = np.flatnonzero(edges[:, c] < edges[:, c + 1])
        starts, stops = edges[members, c].tolist(), edges[members, c + 1].tolist()
        first = min(starts)
        values = joined(c, members, slice(first, max(stops)))
        for i, (row, start, stop) in enumerate(zip(rows[members], starts, stops, strict=True)):
            result[:, row, start:stop] = values[:, i, start - first : stop - first]


def _shared_variates(
    posterior: "NormalInverseWishart", n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """A Wishart root on the q dimensions that the x − m_k span, and the noise of the means."""
    K, d = posterior.mean.shape
    q, kappa = min(K, d), posterior.mean_strength
    root = wishart_root(posterior.dof.item() + 1, q, n_draws, rng).T
    within = rng.standard_normal((q, K, n_draws)) / np.sqrt(kappa)
    outside = 2 * rng.standard_gamma((d - q) / 2, (K, n_draws)) / kappa
    return _single(root), _single(within[:, :, None]), _single(outside[:, None])


def _shared(
    posterior: "NormalInverseWishart", X: Array, root: Array, within: Array, outside: Array
) -> Joined:
    """One full matrix: (x − μ_k)ᵀ Λ (x − μ_k) = |Aᵀ v_k − z_k/√κ_k|² + χ²_{d−q}/κ_k."""
    whiten, centre = posterior.scale[0].whiten, posterior.mean.mean(axis=0)
    gaps = whiten(X - centre)[:, None] - whiten(posterior.mean - centre)
    coordinates = np.linalg.qr(gaps.clip(-_FAR, _FAR).mT, mode="r").transpose(2, 0, 1)  # (K, n, q)

    def joined(c: int, rows: Array, draws: slice) -> Array:
        rho = (posterior.mean_strength[c] / (posterior.mean_strength[c] + 1)).item()
        V = coordinates[:, rows]
        own = V[c].copy()
        stretch = np.sqrt(1 + rho * squared_norm(own))
        # Whiten again, now by I + ρ v vᵀ.
        V -= (rho / (stretch * (1 + stretch)) * (V * own).sum(axis=2))[..., None] * own
        V[c] = np.sqrt(rho) * own / stretch[:, None]  # the other √ρ, with κ + 1, comes last
        flat = _single(V).reshape(-1, V.shape[2])
        distance = outside[..., draws]
        for j, (column, noise) in enumerate(zip(root, within, strict=True)):
            # The root is lower triangular, so its column j starts at row j.
            term = np.dot(flat[:, j:], column[j:, draws]).reshape(len(V), len(rows), -1)
            term -= noise[..., draws]
            distance = np.add(np.square(term, out=term), distance, out=term)
        distance[c] *= rho
        distance *= -0.5
        return distance

    return joined


def _radial_variates(
    posterior: "NormalInverseWishart", n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The coefficients of r², r and 1 in log f, for a class without and with x, about their means.

    (x − μ)ᵀ Λ (x − μ) = (r √a − z/√κ)² + χ²_{p−1}/κ and log|Λ| = Σ_{i<p} log χ²_{ν−i} − log|Ψ|,
    where a is the first of those χ². A diagonal matrix is d such blocks, with p = 1.
    """
    structure, (K, d) = posterior.structure, posterior.mean.shape
    blocks, p = (d, 1) if structure.shape == "diagonal" else (1, d)
    require_memory(
        8 * K * blocks * n_draws, f"{n_draws:,} draws of {K * d:,} means", "Ask for fewer draws."
    )
    G = len(posterior.scale)
    z = rng.standard_normal((K, blocks, n_draws))
    spread = z**2 + 2 * rng.standard_gamma((p - 1) / 2, z.shape)
    tables = np.empty((2, K, 3 * blocks, n_draws), np.float32)
    means = np.empty((2, K, 3 * blocks, 1))
    for has_x in (0, 1):
        added = (has_x or structure.pooled) * (p if structure.shape == "isotropic" else 1)
        dof = (posterior.dof + added)[..., None]
        a = rng.chisquare(dof, (G, blocks, n_draws))
        log_det = np.log(a) * (p if structure.shape == "isotropic" else 1)
        for i in range(1, p if structure.is_full else 1):
            log_det += np.log(rng.chisquare(dof - i, a.shape))
        kappa = (posterior.mean_strength + has_x)[..., None]
        terms = (-a / 2, z * np.sqrt(a / kappa), (log_det - spread / kappa) / 2)
        table = np.concatenate(np.broadcast_arrays(*terms), axis=1)
        means[has_x] = table.mean(axis=2, keepdims=True)
        tables[has_x] = table - means[has_x]
    return tables[0], tables[1], means


def _radial(
    posterior: "NormalInverseWishart", X: Array, without: Array, with_x: Array, means: Array
) -> Joined:
    """Matrices that meet x only through its distance r from each mean."""
    structure, K = posterior.structure, len(posterior.mean)
    scales = posterior.scale * K if structure.pooled else posterior.scale
    radii = np.array([s.whiten(X - m) for s, m in zip(scales, posterior.mean, strict=True)])
    if structure.shape == "diagonal":
        log_scale = np.log([scale.diagonal for scale in scales]) @ ~np.isnan(X.T)
    else:
        log_scale = np.repeat([[scale.log_det] for scale in scales], len(X), axis=1)
        radii = np.sqrt(squared_norm(radii.clip(-_FAR, _FAR)))[..., None]
    observed, radii = ~np.isnan(radii), np.nan_to_num(radii).clip(-_FAR, _FAR)

    def joined(c: int, rows: Array, draws: slice) -> Array:
        rho = posterior.mean_strength[c] / (posterior.mean_strength[c] + 1)
        r, level = radii[:, rows], -log_scale[:, rows] / 2
        stretch = np.sqrt(1 + rho * r[c] ** 2)
        if posterior.structure.pooled:
            r /= stretch
        else:
            r[c] /= stretch
            level[c] -= np.log(stretch).sum(axis=1)
        r[c] *= rho
        terms = np.concatenate([r**2, r, observed[:, rows]], axis=2)
        mean = means[0].copy()
        mean[c] = means[1, c]
        level += (terms @ mean)[..., 0]
        values = _single(terms) @ without[..., draws]
        values[c] = _single(terms[c]) @ with_x[c, :, draws]
        values += _single(level - level[c])[..., None]
        return values

    return joined


def _single(values: Array) -> Array:
    return np.ascontiguousarray(values, dtype=np.float32)
