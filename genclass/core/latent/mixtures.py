"""Classes that are mixtures of normal subclasses: at one value of the parameters, or at draws."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities, Form
from genclass.core.latent.components import Components
from genclass.core.latent.ellipsoids import Ellipsoids
from genclass.core.log_space import log
from genclass.core.matrices import Dense, Matrix
from genclass.core.resources import blocks
from genclass.core.rows import Array
from genclass.core.structure import Structure


@dataclass(frozen=True, eq=False)
class NormalMixture(ClassDensities):
    """f_k = Σ weights[c] · N(means[c], Σ_k), over the subclasses c of class k."""

    subclasses: Array  # (K,)
    means: Array  # (C, d)
    matrices: tuple[Matrix, ...]  # one for all classes, or one each
    weights: Array  # (C,), which sum to 1 in each class

    @cached_property
    def components(self) -> Components:
        return Components(Structure(len(self.matrices) == 1, "full"), self.subclasses)

    @cached_property
    def _ellipsoids(self) -> Ellipsoids:
        matrices = self.components.stacked(self.matrices)
        return Ellipsoids(self.components, self.means[None], matrices[None])

    def log_density(self, X: Array) -> Array:
        log_joint = self._ellipsoids.log_density(X)[0] + log(self.weights)[:, None]
        return self.components.log_by_class(log_joint, 0).T

    def marginal(self, columns: Array) -> "NormalMixture":
        matrices = tuple(matrix.select(columns) for matrix in self.matrices)
        return replace(self, means=self.means[:, columns], matrices=matrices)

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        own = np.flatnonzero(self.components.class_of == code)
        matrix = self.matrices[self.components.matrix_of[own[0]]]
        noise = matrix.colour(rng.standard_normal((n, self.means.shape[1])))
        return self.means[rng.choice(own, n, p=self.weights[own])] + noise

    def form(self, n_features: int) -> Form:
        return Form(("mixture",) * n_features, "full", self.components.structure.pooled)

    def parameters(self) -> dict[str, Any]:
        within = np.array([matrix.diagonal for matrix in self.matrices])
        means, variances = self.components.class_moments(self.means, within, self.weights)
        return {"means": means, "variances": variances}


@dataclass(frozen=True, eq=False)
class MixtureDraws(SampledPosterior):
    """The same at S draws of the parameters, in which the subclasses have no fixed order."""

    structure: Structure
    subclasses: Array  # (K,)
    means: Array  # (S, C, d)
    covariances: Array  # (S, G, d, d)
    weights: Array  # (S, C)
    others: dict[str, Variable] = field(default_factory=dict)

    @property
    def n_draws(self) -> int:
        return len(self.means)

    @cached_property
    def components(self) -> Components:
        return Components(self.structure, self.subclasses)

    @cached_property
    def _ellipsoids(self) -> Ellipsoids:
        return Ellipsoids(self.components, self.means, self.covariances)

    @cached_property
    def _noise(self) -> EllipticalDraws:
        origins = np.zeros((self.n_draws, len(self.subclasses), self.means.shape[2]))
        return EllipticalDraws(self.structure, origins, self.covariances)

    def factors(self, X: Array) -> Iterator[Array]:
        result, log_weights = [], log(self.weights)[..., None]
        for run in blocks(len(X), self.n_draws * max(self.means.shape[1:]), least=8):
            log_joint = self._ellipsoids.log_density(X[run]) + log_weights
            result.append(self.components.log_by_class(log_joint, 1).transpose(1, 2, 0))
        yield np.concatenate(result, axis=1)

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        # Each class's weights sum to 1, so those of class k cover [k, k + 1) when accumulated.
        cumulative = self.weights.cumsum(axis=1)[draws, :-1]
        chosen = (cumulative < (codes + rng.random(len(codes)))[:, None]).sum(axis=1)
        return self.means[draws, chosen] + self._noise.replicate(codes, draws, rng)

    def variables(self) -> dict[str, Variable]:
        return self.others | {
            "mu": (("subclass", "feature"), self.means),
            "weight": (("subclass",), self.weights),
            "cov": self._noise.variables()["cov"],
            "class_mean": (("class_label", "feature"), self._class_moments[0]),
        }

    def marginal(self, columns: Array) -> "MixtureDraws":
        covariances = self._noise.marginal(columns).covariances
        return replace(self, means=self.means[..., columns], covariances=covariances)

    def at_mean(self) -> NormalMixture:
        """At the draw with the tightest subclasses: a mean over draws would merge them."""
        s = self._ellipsoids.log_det.sum(axis=1).argmin()
        matrices = tuple(map(Dense, self.covariances[s]))
        return NormalMixture(self.subclasses, self.means[s], matrices, self.weights[s])

    def parameters(self) -> dict[str, Any]:
        means, variances = self._class_moments
        return {"means": means.mean(axis=0), "variances": variances.mean(axis=0)}

    def quantiles(self, levels: Array) -> dict[str, Array]:
        """Of each whole class's mean and variances."""
        means, variances = (np.quantile(values, levels, axis=0) for values in self._class_moments)
        return {"mu": means, "cov": variances}

    @cached_property
    def _class_moments(self) -> tuple[Array, Array]:
        within = self.covariances.diagonal(axis1=2, axis2=3)
        return self.components.class_moments(self.means, within, self.weights)
