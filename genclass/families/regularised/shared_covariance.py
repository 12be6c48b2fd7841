"""A Markov chain for Bayesian RDA's shared covariance Σ₀ and its strengths s and t.

The class covariances are integrated out, since given them Σ₀ could hardly move when s is large.
The chain moves in standard normal noise z, from which Bartlett's construction would draw Σ₀⁻¹ if
its posterior were the nearest Wishart for the current s and t. So the strengths can change with z
held fixed, by slice sampling, and z can change in long steps of Hamiltonian Monte Carlo.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.sampled import Variable
from genclass.core.latent.slice_sampler import slice_step
from genclass.core.matrices import log_det_of_roots
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.families.regularised.hierarchy import STRENGTH_SD, Hierarchy, named

_MOST_LEAPS = 12


@frozen
class SharedCovariance:
    """A state of the chain."""

    hierarchy: Hierarchy
    basis: Array  # in which the classes' typical covariance is I, and the target is diagonal
    z: Array  # (d, d), lower triangular
    log_excess: Array  # of s and t over their floor
    count: Array  # (K,): the rows with which the coordinates were set up
    angle: float = 0.6  # of one leap; a quarter turn would give an independent draw

    @classmethod
    def start(
        cls, hierarchy: Hierarchy, moments: Moments, rng: np.random.Generator
    ) -> "SharedCovariance":
        d = moments.n_features
        log_excess = np.log(hierarchy.median_strength) + rng.standard_normal(2)
        z = np.tril(rng.standard_normal((d, d)))
        return cls(hierarchy, np.eye(d), z, log_excess, moments.count).recentred(moments)

    def recentred(self, moments: Moments) -> "SharedCovariance":
        """With coordinates that suit the current s. Only the warm-up may change them."""
        centre = self.hierarchy.harmonic_mean(moments, self.strengths[0])
        unit = np.sqrt(centre.diagonal())
        scaling = np.outer(unit, unit)
        basis = linalg.eigh(self.hierarchy.target / scaling, centre / scaling)[1] / unit[:, None]
        return replace(self, basis=basis, count=moments.count)

    @property
    def strengths(self) -> Array:
        return self.hierarchy.least_strengths + np.exp(self.log_excess)

    @cached_property
    def covariance(self) -> Array:
        colour = np.linalg.inv(self.basis @ _Coordinates(self).root(self.z))
        return colour.T @ colour

    @property
    def distribution(self) -> NormalInverseWishart:
        """The classes' prior, given this state."""
        return self.hierarchy.given(self.covariance, self.strengths[0])

    @property
    def variables(self) -> dict[str, Variable]:
        return named(self.covariance, *self.strengths)

    def step(self, moments: Moments, rng: np.random.Generator, tune: bool) -> "SharedCovariance":
        scatter = self.basis.T @ self.hierarchy.scatter(moments) @ self.basis
        state = self
        for which in np.eye(2):
            state = state._next_strength(which, scatter, moments.count, rng)
        z, acceptance = _Coordinates(state).next_noise(scatter, moments.count, rng)
        angle = np.clip(self.angle * np.exp((acceptance - 0.8) / 2), 0.02, 0.9)
        state = replace(state, z=z, angle=angle if tune else self.angle)
        return state.recentred(moments) if tune and rng.random() < 0.2 else state

    def _next_strength(
        self, which: Array, scatter: Array, count: Array, rng: np.random.Generator
    ) -> "SharedCovariance":
        def moved(shift: float) -> SharedCovariance:
            return replace(self, log_excess=self.log_excess + shift * which)

        def log_density(shift: float) -> float:
            return _Coordinates(moved(shift)).log_density(self.z, scatter, count)

        return moved(slice_step(log_density, 0, 3, rng))


class _Coordinates:
    """The map from z to a triangular root L of Σ₀⁻¹ in the basis, at given strengths."""

    def __init__(self, state: SharedCovariance) -> None:
        self.state, (self.s, self.t), d = state, state.strengths, len(state.z)
        self.j = np.arange(d)
        self.class_dof, self.shared_dof = d + 1 + self.s, d + 1 + self.t
        self.target = np.vecdot(state.basis.T, state.basis.T @ state.hierarchy.target)
        # The rows that the classes are worth to Σ₀.
        worth = (self.class_dof * state.count / (self.class_dof + state.count)).sum()
        self.unit = (self.t * self.target + worth * self.class_dof / self.s) ** -0.5
        self.chi2_dof = self.shared_dof + worth - self.j

    def root(self, z: Array) -> Array:
        bartlett = z.copy()
        bartlett[self.j, self.j] = np.exp(self._log_diagonal(z))
        return self.unit[:, None] * bartlett

    def log_density(self, z: Array, scatter: Array, count: Array) -> float:
        """Of z and the log excess strengths, given the rows."""
        L, d, N = self.root(z), len(z), count.sum()
        try:
            roots = np.linalg.cholesky(np.eye(d) + L.T @ scatter @ L / self.s)
        except np.linalg.LinAlgError:  # rounding, far out in a tail
            return -np.inf
        dof = self.class_dof + count
        classes = self._log_gamma(dof).sum() - len(count) * self._log_gamma(self.class_dof)
        classes -= N * d / 2 * np.log(self.s) + dof @ log_det_of_roots(roots)
        shared = self.shared_dof * d / 2 * np.log(self.t / 2) - self._log_gamma(self.shared_dof)
        shared += self.shared_dof / 2 * np.log(self.target).sum()
        shared -= self.t / 2 * self.target @ np.vecdot(L, L)
        # The powers of |Σ₀⁻¹| in the prior and the likelihood, with the Jacobian of the map.
        powers = (self.shared_dof + N) * np.log(self.unit).sum() - np.log(self.chi2_dof).sum() / 2
        powers += (self.shared_dof + N - self.j) @ self._log_diagonal(z)
        gaps = (self.state.log_excess - np.log(self.state.hierarchy.median_strength)) / STRENGTH_SD
        return classes + shared + powers - gaps @ gaps / 2

    def next_noise(
        self, scatter: Array, count: Array, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """The normal part of the motion is an exact rotation, and leaps correct for the rest."""
        start = self.state.z
        angle = self.state.angle * rng.uniform(0.8, 1.2)
        z = start
        momentum = np.tril(rng.standard_normal(start.shape))
        energy = np.square(momentum).sum() / 2 - self.log_density(z, scatter, count)
        cos = np.cos(angle)
        sin = np.sin(angle)

        def half_kick(z: Array) -> Array:
            return angle / 2 * (self._gradient(z, scatter, count) + z)

        with np.errstate(all="ignore"):  # a diverging path is rejected
            try:
                kick = half_kick(z)
                for _ in range(min(round(1.7 / self.state.angle), _MOST_LEAPS)):
                    momentum = momentum + kick
                    z, momentum = cos * z + sin * momentum, cos * momentum - sin * z
                    kick = half_kick(z)
                    momentum = momentum + kick
            except np.linalg.LinAlgError:
                return start, 0
            gain = energy + self.log_density(z, scatter, count) - np.square(momentum).sum() / 2
        acceptance = np.exp(min(gain, 0)) if np.isfinite(gain) else 0
        return z if rng.random() < acceptance else start, acceptance

    def _gradient(self, z: Array, scatter: Array, count: Array) -> Array:
        L = self.root(z)
        j = self.j
        pulled = L.T @ scatter / self.s
        terms = np.linalg.solve(np.eye(len(z)) + pulled @ L, pulled)
        by_root = (
            np.tensordot(self.class_dof + count, terms, 1).T + self.t * self.target[:, None] * L
        )
        result = -np.tril(by_root) * self.unit[:, None]
        by_log_diagonal = self.shared_dof + count.sum() - j - by_root[j, j] * L[j, j]
        result[j, j] = by_log_diagonal / np.sqrt(2 * self.chi2_dof)
        return result

    def _log_diagonal(self, z: Array) -> Array:
        return np.log(self.chi2_dof) / 2 + z.diagonal() / np.sqrt(2 * self.chi2_dof)

    def _log_gamma(self, dof: Array) -> Array:
        """log Γ_d(dof / 2), up to a constant."""
        return special.gammaln((np.asarray(dof)[..., None] - self.j) / 2).sum(axis=-1)
