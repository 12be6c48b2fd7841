"""Student classes as normal ones in which each row has its own precision u ~ Gamma(ν/2, ν/2).

Given a row with d cells at squared distance δ, u ~ Gamma((ν + d)/2, (ν + δ)/2).
So far rows count little.
"""

import numpy as np
from scipy import optimize, special

from genclass.core.latent.slice_sampler import slice_step
from genclass.core.log_space import log_sum_exp
from genclass.core.rows import Array, positions_in
from genclass.core.values import frozen

# ν − 1 ~ Gamma(shape, rate). If ν could near zero, tied rows would make the posterior improper.
LEAST_DOF, DOF_PRIOR = 1.0, (2.0, 0.1)

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@frozen
class Scales:
    dof: float | None = None  # unless it is to be learnt
    most_dof: float = 1000.0  # that EM may choose

    def expect(self, distances: Array, cells: Array, weights: Array) -> tuple[Array, float]:
        """The mean of each u, and the ν that makes the distances likeliest."""
        dof = self.dof or _likeliest_dof(distances, cells, weights, self.most_dof)
        return (dof + cells) / (dof + distances), dof

    def draw(
        self, distances: Array, cells: Array, weights: Array, dof: float, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """A step for ν with the u integrated out, since given them it could hardly move; then u."""
        if self.dof is None:
            dof = _next_dof(distances, cells, weights, dof, rng)
        return 2 * rng.standard_gamma((dof + cells) / 2) / (dof + distances), dof


def student_log_predictive(
    distances: Array, log_det: Array, kappa: Array, strength: Array, dof: Array, cells: Array
) -> Array:
    """log f(x) for a Student row under a normal–inverse-Wishart posterior, from distances under Ψ.

    Given u, x is t with m = s + 2 degrees of freedom and scale Ψ (1/u + 1/κ) / m. The integral over
    log u is by Gauss–Hermite quadrature about the integrand's peak.
    """
    m = strength + 2
    half = dof / 2

    def peak(distances: Array) -> Array:
        """Where it would be if κ were infinite: the root of a quadratic."""
        a, b, c = dof * distances, dof + (m - dof) * distances, dof + cells
        root = np.sqrt(b * b + 4 * a * c)
        return np.where(b > 0, 2 * c / (root + np.abs(b)), (root - b) / np.maximum(2 * a, 1e-300))

    near = np.minimum(distances, 1e100)
    near = near / (1 + peak(near) / kappa)
    u = peak(near)
    curvature = half * u + (m + cells) / 2 * near * u / (1 + near * u) ** 2
    centre = np.log(u)
    sd = np.minimum(curvature**-0.5, 3)
    terms = []
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        log_u = centre + sd * node
        u = np.exp(log_u)
        spread = 1 / u + 1 / kappa
        kernel = cells * np.log(spread) + (m + cells) * np.log(1 + distances / spread)
        terms.append(half * (log_u - u) - kernel / 2 + (np.log(weight) + node**2 / 2))
    gammas = special.gammaln((m + cells) / 2) - special.gammaln(m / 2) - special.gammaln(half)
    constant = gammas + half * np.log(half) - (cells * np.log(np.pi) + log_det) / 2
    return log_sum_exp(np.array(terms), 0) + np.log(sd) + constant


def _likeliest_dof(distances: Array, cells: Array, weights: Array, most: float) -> float:
    rows_by_size = np.bincount(cells, weights)
    sizes = positions_in(rows_by_size)

    def slope(log_dof: float) -> float:
        nu = np.exp(log_dof)
        constant = rows_by_size @ (special.digamma((nu + sizes) / 2) - special.digamma(nu / 2))
        decay = (distances - cells) / (nu + distances) - np.log1p(distances / nu)
        return constant + weights @ decay

    low, high = np.log([LEAST_DOF, most])
    if slope(high) >= 0:
        return most
    if slope(low) <= 0:
        return LEAST_DOF
    return np.exp(optimize.brentq(slope, low, high, xtol=1e-13))


def _next_dof(
    distances: Array, cells: Array, weights: Array, dof: float, rng: np.random.Generator
) -> float:
    rows_by_size = np.bincount(cells, weights)
    shape, rate = DOF_PRIOR
    sizes = positions_in(rows_by_size)

    def log_density(log_excess: float) -> float:
        nu = LEAST_DOF + np.exp(log_excess)
        peaks = special.gammaln((nu + sizes) / 2) - special.gammaln(nu / 2) - sizes / 2 * np.log(nu)
        likelihood = rows_by_size @ peaks - (weights * (nu + cells)) @ np.log1p(distances / nu) / 2
        return likelihood + shape * log_excess - rate * (nu - LEAST_DOF)

    here = np.log(max(dof - LEAST_DOF, 1e-9))  # EM may have ended on the bound
    return LEAST_DOF + np.exp(slice_step(log_density, here, 3, rng))
