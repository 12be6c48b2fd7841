"""Draws of log f_k(x | θ) from a conjugate posterior to which x itself has been added.

No d × d matrix is drawn. With v = x − m_c and ρ = κ_c / (κ_c + 1), adding x to class c gives

    Ψ + ρ v vᵀ,    ν + 1,    κ_c + 1,    x − m_c = ρ v,

and the densities depend on θ only through a few χ² and normal variates, which all rows share.
The draws are exact, except that a sum over many independent features is drawn from its cumulants.
They are in single precision: their rounding is far below their Monte Carlo error.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from genclass.core.bayes.posterior import LogDensityDraws
from genclass.core.matrices import diagonals, squared_norm
from genclass.core.resources import require_memory
from genclass.core.rows import Array, is_observed, missing_patterns, positions_in

# (class joined, rows, draws) → log densities (K, rows, draws)
type Joined = Callable[[int, Array, slice], Array]

_FAR = 1e15  # standard deviations; squares of more overflow in single precision
# Beyond both, independent features get no variates of their own: those take 100 kB for each mean.
_MANY_MEANS, _MANY_FEATURES = 512, 12


type Conjugate = Any  # a `NormalInverseWishart`, whose module imports this one


def conditioned(posterior: Conjugate, n_draws: int, seed: int) -> LogDensityDraws:
    K, d = posterior.mean.shape
    draw, evaluate = _method(posterior)

    @lru_cache(maxsize=4)
    def variates(n_observed: int) -> tuple[Any, ...]:
        marginal = posterior.marginal(np.arange(n_observed))
        return draw(marginal, n_draws, np.random.default_rng(seed))

    def log_density_draws(X: Array, edges: Array) -> Array:
        result = np.zeros((K, len(X), n_draws), np.float32)
        everything = [(positions_in(X), np.arange(d))]
        for rows, columns in everything if _is_by_feature(posterior) else missing_patterns(X):
            if len(columns):
                marginal = posterior.marginal(columns)
                observed = X[np.ix_(rows, columns)]
                _fill(
                    result, rows, edges[rows], evaluate(marginal, observed, *variates(len(columns)))
                )
        return result

    variates(d)  # before threads would each draw them
    return log_density_draws


def _method(posterior: Conjugate) -> tuple[Callable[..., tuple[Any, ...]], Callable[..., Joined]]:
    """How to draw the variates, and how to turn them into log densities."""
    structure = posterior.structure
    K, d = posterior.mean.shape
    if structure.pooled and structure.is_full:
        return _shared_variates, _shared
    if structure.shape == "diagonal" and K * d > _MANY_MEANS and d > _MANY_FEATURES:
        return _normal_variates, _summed
    return _radial_variates, _radial


def _is_by_feature(posterior: Conjugate) -> bool:
    """Missing cells leave an isotropic model's means with another strength in each feature."""
    return posterior.structure.shape == "diagonal" or posterior.mean_strength.shape[1] > 1


def _fill(result: Array, rows: Array, edges: Array, joined: Joined) -> None:
    """Give each row's draws the values for the class that it joins in them."""
    for c in np.flatnonzero(np.diff(edges).any(axis=0)).tolist():
        members = np.flatnonzero(edges[:, c] < edges[:, c + 1])
        starts = edges[members, c].tolist()
        stops = edges[members, c + 1].tolist()
        first = min(starts)
        values = joined(c, members, slice(first, max(stops)))
        for i, (row, start, stop) in enumerate(zip(rows[members], starts, stops, strict=True)):
            result[:, row, start:stop] = values[:, i, start - first : stop - first]


def _shared_variates(
    posterior: Conjugate, n_draws: int, rng: np.random.Generator
) -> tuple[list[Array], Array, Array]:
    """The columns of Bartlett's triangular root A of a Wishart matrix, on the dimensions that the
    x − m_k span; and the noise of each mean, along its own x − m_k and across it.
    """
    (K, d), dof, kappa = posterior.mean.shape, posterior.dof.item() + 1, posterior.mean_strength
    q = min(K, d)
    root = [rng.standard_normal((q - j, n_draws), np.float32) for j in range(q)]
    for j, column in enumerate(root):
        column[0] = np.sqrt(rng.chisquare(dof - j, n_draws))
    along = rng.standard_normal((K, n_draws)) / np.sqrt(kappa)
    across = 2 * rng.standard_gamma((d - 1) / 2, (K, n_draws)) / kappa
    return root, _single(along[:, None]), _single(across[:, None])


def _shared(
    posterior: Conjugate, X: Array, root: list[Array], along: Array, across: Array
) -> Joined:
    """One full matrix: (x − μ_k)ᵀ Λ (x − μ_k) = (|Aᵀ v_k| − z_k/√κ_k)² + χ²_{d−1}/κ_k."""
    whiten = posterior.scale[0].whiten
    centre = posterior.mean.mean(axis=0)
    gaps = whiten(X - centre)[:, None] - whiten(posterior.mean - centre)
    coordinates = np.linalg.qr(gaps.clip(-_FAR, _FAR).mT, mode="r").transpose(2, 0, 1)  # (K, n, q)

    def joined(c: int, rows: Array, draws: slice) -> Array:
        rho = posterior.row_weight[c].item()
        V = coordinates[:, rows]
        own = V[c].copy()
        stretch = np.sqrt(1 + rho * squared_norm(own))
        # Whiten again, now by I + ρ v vᵀ.
        V -= (rho / (stretch * (1 + stretch)) * (V * own).sum(axis=2))[..., None] * own
        V[c] = np.sqrt(rho) * own / stretch[:, None]  # the other √ρ, with κ + 1, comes last
        flat = _single(V).reshape(-1, V.shape[2])
        distance = np.zeros((len(flat), draws.stop - draws.start), np.float32)
        for j, column in enumerate(root):
            term = np.dot(flat[:, j:], column[:, draws])
            distance += np.square(term, out=term)
        distance = np.sqrt(distance, out=distance).reshape(len(V), len(rows), -1)
        distance -= along[..., draws]
        np.square(distance, out=distance)
        distance += across[..., draws]
        distance[c] *= rho
        distance *= -0.5
        return distance

    return joined


def _radii(posterior: Conjugate, X: Array) -> Callable[[int, Array], tuple[Array, Array, Array]]:
    """For matrices that meet x only through its distance from each mean, in each diagonal block.

    Given the class that some rows join, the function returns those distances (K, rows, blocks),
    whether each was observed, and −½ log|Ψ| (K, rows).
    """
    structure = posterior.structure
    K = len(posterior.mean)
    scales = posterior.scale * K if structure.pooled else posterior.scale
    radii = np.array([s.whiten(X - m) for s, m in zip(scales, posterior.mean, strict=True)])
    if _is_by_feature(posterior):
        log_scale = np.log(diagonals(scales)) @ is_observed(X.T)
    else:
        log_scale = np.repeat([[scale.log_det] for scale in scales], len(X), axis=1)
        radii = np.sqrt(squared_norm(radii.clip(-_FAR, _FAR)))[..., None]
    observed = is_observed(radii)
    radii = np.nan_to_num(radii).clip(-_FAR, _FAR)

    def after_joining(c: int, rows: Array) -> tuple[Array, Array, Array]:
        rho = posterior.row_weight[c]
        r = radii[:, rows]
        level = -log_scale[:, rows] / 2
        added = rho * r[c] ** 2
        stretch = np.sqrt(1 + (added if structure.shape == "diagonal" else added.sum(1)[:, None]))
        if structure.pooled:
            r /= stretch
        else:
            r[c] /= stretch
            level[c] -= np.log(stretch).sum(axis=1)
        r[c] *= rho
        return r, observed[:, rows], level

    return after_joining


def _radial_variates(
    posterior: Conjugate, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The coefficients of r², r and 1 in log f, for a class without and with x, about their means.

    (x − μ)ᵀ Λ (x − μ) = (r √a − z/√κ)² + χ²_{p−1}/κ and log|Λ| = Σ_{i<p} log χ²_{ν−i} − log|Ψ|,
    where a is the first of those χ². A diagonal matrix is d such blocks, with p = 1.
    """
    structure = posterior.structure
    K, d = posterior.mean.shape
    blocks, p = (d, 1) if _is_by_feature(posterior) else (1, d)
    require_memory(
        8 * K * blocks * n_draws, f"{n_draws:,} draws of {K * d:,} means", "Ask for fewer draws."
    )
    G = len(posterior.scale)
    z = rng.standard_normal((K, blocks, n_draws))
    spread = z**2 + 2 * rng.standard_gamma((p - 1) / 2, z.shape)
    tables = np.empty((2, K, 3, blocks, n_draws), np.float32)
    means = np.empty((2, K, 3, blocks, 1))
    repeats = d if structure.is_isotropic else 1  # features that share each variance

    def precision(added: int) -> tuple[Array, Array]:
        dof = (posterior.dof + added * repeats)[..., None]
        a = rng.chisquare(dof, (G, 1 if repeats > 1 else blocks, n_draws))
        others = range(1, p if structure.is_full else 1)
        return a, min(repeats, p) * np.log(a) + sum(
            np.log(rng.chisquare(dof - i, a.shape)) for i in others
        )

    # Pooled classes all have the matrix that x has joined.
    precisions = [precision(1)] * 2 if structure.pooled else map(precision, (0, 1))
    for has_x, (a, log_det) in enumerate(precisions):
        kappa = (posterior.mean_strength + has_x)[..., None]
        for i, term in enumerate((-a / 2, z * np.sqrt(a / kappa), (log_det - spread / kappa) / 2)):
            means[has_x, :, i] = term.mean(axis=2, keepdims=True)
            np.subtract(term, means[has_x, :, i], out=tables[has_x, :, i])
    without, with_x = tables.reshape(2, K, -1, n_draws)
    return without, with_x, means.reshape(2, K, -1, 1)


def _radial(posterior: Conjugate, X: Array, without: Array, with_x: Array, means: Array) -> Joined:
    """Each block has its own variates, so that log f is one matrix product."""
    after_joining = _radii(posterior, X)

    def joined(c: int, rows: Array, draws: slice) -> Array:
        r, observed, level = after_joining(c, rows)
        terms = np.concatenate([r**2, r, observed], axis=2)
        mean = means[0].copy()
        mean[c] = means[1, c]
        level += (terms @ mean)[..., 0]
        values = _single(terms) @ without[..., draws]
        values[c] = _single(terms[c]) @ with_x[c, :, draws]
        values += _single(level - level[c])[..., None]
        return values

    return joined


def _normal_variates(
    posterior: Conjugate, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Noise (2, K, S); and for a class without and with x, α = ν/2 and the first three cumulants
    of ½ log χ²_ν.
    """
    alpha = (posterior.dof + np.array([posterior.structure.pooled, 1])[:, None, None]) / 2
    distinct, where = np.unique(alpha, return_inverse=True)  # polygamma is slow
    cumulants = np.array([special.polygamma(i, distinct) / 2 ** (i + 1) for i in range(3)])
    noise = rng.standard_normal((2, len(posterior.mean), n_draws), np.float32)
    return noise, alpha, cumulants[:, where]


def _summed(posterior: Conjugate, X: Array, noise: Array, alpha: Array, of_log: Array) -> Joined:
    """Many independent features: Σ_j ½ log a_j − ½ (r_j √a_j − z_j/√κ)², from its cumulants.

    Classes that share the a_j are jointly normal. Others are independent, and keep their skewness
    by Wilson and Hilferty's cube.
    """
    after_joining = _radii(posterior, X)
    K = len(posterior.mean)

    def joined(c: int, rows: Array, draws: slice) -> Array:
        r, observed, level = after_joining(c, rows)
        own = (np.arange(K) == c)[:, None, None]
        z = noise[0, :, None, draws]
        shape = np.where(own, alpha[1, :, None], alpha[0, :, None])
        square = r**2
        error = observed / (posterior.mean_strength[:, None] + own)  # the variance of a mean
        level -= (shape * square + error / 2).sum(axis=2)
        variance = (error * (2 * shape * square + error / 2)).sum(axis=2)
        if posterior.structure.pooled:
            loadings = np.linalg.qr((np.sqrt(shape) * (square - square[c])).transpose(1, 2, 0), "r")
            values = _single(loadings.transpose(2, 0, 1)) @ noise[1, : loadings.shape[1], draws]
            values += _single(np.sqrt(variance))[..., None] * z
        else:
            logs = (np.where(own, of_log[:, 1, :, None], of_log[:, 0, :, None]) * observed).sum(3)
            total = square + error
            level += logs[0]
            variance += logs[1] + (square * (shape * square - 1)).sum(axis=2)
            third = logs[2] + (
                1.5 * (total**2 - error**2) - 2 * shape * (total**3 - error**3) - error**3
            ).sum(axis=2)
            bend = _single(third / np.maximum(variance, 1e-100) ** 1.5 / 6)[..., None]
            z = z - bend
            values = _single(np.sqrt(variance))[..., None] * z * (1 + bend * z * (1 + bend * z / 3))
        values += _single(level - level[c])[..., None]
        return values

    return joined


def _single(values: Array) -> Array:
    return np.ascontiguousarray(values, dtype=np.float32)
