"""The normal–inverse-Wishart family, which is both the prior and the posterior."""

from dataclasses import replace
from operator import add, truediv
from typing import Self

import numpy as np
from scipy import special

from genclass.core.bayes.conditioning import conditioned
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.posterior import LogDensityDraws, Posterior
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import IndependentStudent, Normal, Student, student_log_density
from genclass.core.latent.components import Components
from genclass.core.matrices import Diagonal, Matrix, adjoined, blocks_on, diagonals, require_dense
from genclass.core.moments import Moments, per_column
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.core.values import frozen


@frozen
class NormalInverseWishart(Posterior):
    """μ_k | Σ ~ N(mean_k, Σ / κ_k) and Σ ~ InverseWishart(p + 1 + s, Ψ), so that E[Σ] = Ψ / s.

    A full matrix has p = d. Each free variance of a diagonal or isotropic one is the same with
    p = 1, an inverse gamma. Counted by s, a block of Σ is distributed as the whole.
    """

    structure: Structure
    mean: Array  # (K, d)
    mean_strength: Array  # κ: (K, 1), or (K, d) if it differs by feature
    scale: tuple[Matrix, ...]  # Ψ: G matrices
    strength: Array  # s: (G, 1), or (G, d) if it differs by feature

    @property
    def n_features(self) -> int:
        return self.mean.shape[1]

    @property
    def dof(self) -> Array:
        """ν = p + 1 + s."""
        return (self.n_features if self.structure.is_full else 1) + 1 + self.strength

    def update(self, moments: Moments) -> "NormalInverseWishart":
        """The posterior: κ + n, s + n, and Ψ + scatter + κn/(κ + n) · (x̄ − m)(x̄ − m)ᵀ."""
        structure = self.structure
        mean_strength = self.mean_strength + moments.cells
        share = moments.cells / mean_strength
        gap = moments.mean - self.mean
        scatter = structure.plus_outer(moments.scatter, np.sqrt(self.mean_strength * share) * gap)
        return NormalInverseWishart(
            structure,
            self.mean + share * gap,
            mean_strength,
            adjoined(map(add, map(structure.tie, scatter), self.scale), self.scale),
            self.strength + structure.pool(moments.cells, self.n_features),
        )

    def for_components(self, components: Components) -> "NormalInverseWishart":
        """Every subclass's mean gets the prior of its class's mean."""
        owner = components.class_of
        return replace(
            self,
            structure=components.layout,
            mean=self.mean[owner],
            mean_strength=self.mean_strength[owner],
        )

    @property
    def row_weight(self) -> Array:
        """ρ = κ / (κ + 1): one more row x adds ρ (x − m)(x − m)ᵀ to its class's scale."""
        return self.mean_strength / (self.mean_strength + 1)

    def predictive(self) -> ClassDensities:
        """A new point's density: t with s + 2 degrees of freedom, scale Ψ (1 + 1/κ)/(s + 2)."""
        K = len(self.mean)
        dof = self.strength + np.full((K, 1), 2)
        spread = (1 + 1 / self.mean_strength) / dof
        if self.structure.is_full:
            return Student(self.mean, self.scale, dof[:, 0], spread[:, 0])
        variances = spread * diagonals(self.scale)
        if self.structure.is_isotropic:
            return Student(self.mean, tuple(map(Diagonal, variances)), dof[:, 0], np.ones(K))
        return IndependentStudent(self.mean, variances, dof * np.ones_like(variances))

    def at_mean(self) -> Normal:
        """Normal densities at the expected means and covariances."""
        return Normal(self.mean, tuple(map(truediv, self.scale, self.strength)))

    def marginal(self, columns: Array) -> "NormalInverseWishart":
        return self if len(columns) == self.n_features else self._select(columns)

    def _select(self, columns: Array) -> Self:
        """These columns, in any order."""
        return replace(
            self,
            mean=self.mean[:, columns],
            mean_strength=per_column(self.mean_strength, columns),
            scale=blocks_on(self.scale, columns),
            strength=per_column(self.strength, columns),
        )

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Exact draws of log f_k(x | θ), given x too."""
        return conditioned(self, n_draws, seed)

    def quantiles(self, levels: Array) -> dict[str, Array]:
        """Alone, a variance is Ψ_jj / χ² and a mean is t, both on s + 2 degrees of freedom."""
        dof = self.strength + 2
        scale = diagonals(self.scale)
        levels = levels[:, None, None]
        errors = special.stdtrit(dof, levels) * np.sqrt(scale / (dof * self.mean_strength))
        return {"mu": self.mean + errors, "cov": scale / special.chdtri(dof, levels)}

    def sampled(self, n: int, rng: np.random.Generator) -> EllipticalDraws:
        return EllipticalDraws(self.structure, *self.draw(n, rng))

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Means (n, K, d), with covariances (n, G, d, d) or, unless full, variances (n, G, d)."""
        K, d = self.mean.shape
        noise = rng.standard_normal((n, K, d)) / np.sqrt(self.mean_strength)
        if not self.structure.is_full:
            free = 1 if self.structure.is_isotropic else d
            chi2 = rng.chisquare(self.dof, (n, len(self.scale), free))
            variances = diagonals(self.scale) / chi2
            return self.mean + np.sqrt(variances) * noise, variances
        require_dense(d, 3 * n * len(self.scale))
        roots = np.stack(
            [
                scale.colour(np.linalg.inv(wishart_root(dof.item(), d, n, rng)))
                for scale, dof in zip(self.scale, self.dof, strict=True)
            ],
            axis=1,
        )
        own = roots if self.structure.pooled else roots[:, self.structure.matrix_of(K)]
        return self.mean + np.vecmat(noise, own), roots.mT @ roots


def log_predictive(
    distance: Array, log_det: Array, kappa: Array, strength: Array, d: int | Array
) -> Array:
    """The density of `predictive` for full matrices, from distances and determinants under Ψ."""
    dof = strength + 2
    spread = (1 + 1 / kappa) / dof
    return student_log_density(distance / spread, log_det + d * np.log(spread), dof, d)


def wishart_root(dof: float, d: int, n: int, rng: np.random.Generator) -> Array:
    """Bartlett's triangular A (n, d, d), with A Aᵀ ~ Wishart(dof, I)."""
    root = np.tril(rng.standard_normal((n, d, d)), -1)
    root[:, range(d), range(d)] = np.sqrt(rng.chisquare(dof - np.arange(d), (n, d)))
    return root
