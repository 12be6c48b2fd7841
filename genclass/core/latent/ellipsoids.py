"""Many sets of means and matrices at once, and the mixture of normals that is one such set."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.densities import ClassDensities, Form
from genclass.core.elliptical import elliptical_log_density, normal_or_student
from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.missing_cells import observed_distances
from genclass.core.log_space import log
from genclass.core.matrices import Matrix, blocks_on, inverse, log_det_of_roots
from genclass.core.rows import Array, has_gaps, is_observed, n_observed, positions_of
from genclass.core.structure import POOLED_FULL, Structure
from genclass.core.values import frozen


@frozen
class Ellipsoids:
    """S sets of parameters. Every result is (S, C, n), or broadcasts to that."""

    components: Components
    means: Array  # (S, C, d)
    matrices: Array  # (S, G, d, d) if full, else their diagonals (S, G, d)

    @classmethod
    def at(cls, components: Components, parameters: "Parameters | NormalMixture") -> "Ellipsoids":
        return cls(
            components,
            parameters.means[None],
            components.structure.stacked(parameters.matrices)[None],
        )

    @classmethod
    def of(cls, means: Array, matrix: Matrix) -> "Ellipsoids":
        """Around these means, with one full matrix."""
        components = Components.one_each(POOLED_FULL, len(means))
        return cls(components, means[None], matrix.dense()[None, None])

    def log_density(self, X: Array, dof: Any = None) -> Array:
        """Normal, or Student with that many degrees of freedom."""
        return zero_if_empty(elliptical_log_density(*self.distances(X), dof, observed_cells(X)), X)

    def moved(self, shifts: Array) -> "Ellipsoids":
        """With each set's means shifted by a row of `shifts`. No matrix is inverted again."""
        other = replace(self, means=self.means + shifts[:, None])
        vars(other).update(precisions=self.precisions, log_det=self.log_det)
        return other

    def distances(self, X: Array) -> tuple[Array, Array]:
        """Squared Mahalanobis distances, and the log determinants of the observed blocks."""
        components = self.components
        if components.structure.is_full:
            distances, added = observed_distances(X, self.means, self.precisions, components.served)
            log_det = self.log_det[..., None] + added
        else:
            observed = is_observed(X)
            centre = self.means[0].mean(axis=0)
            V = np.where(observed, X - centre, 0).T
            offsets = self.means - centre
            slopes = offsets / self.matrices
            distances = (
                (slopes * offsets) @ observed.T - 2 * slopes @ V + (1 / self.matrices) @ V**2
            )
            log_det = np.log(self.matrices) @ observed.T
        return distances, log_det if components.structure.pooled else log_det[
            :, components.class_of
        ]

    def summary(self, weights: Any, dof: Array | None) -> ClassDensities:
        """The densities at the mean of the parameters. That would merge the subclasses of a
        mixture, which has `weights` (S, C), so it takes the set in which they are tightest.
        """
        components = self.components
        if not self.components.is_mixture:
            matrices = components.unstacked(self.matrices.mean(axis=0))
            return normal_or_student(
                self.means.mean(axis=0), matrices, None if dof is None else dof.mean()
            )
        s = self.log_det.sum(axis=1).argmin()
        return NormalMixture(
            components.subclasses, self.means[s], components.unstacked(self.matrices[s]), weights[s]
        )

    def parameters(self, weights: Any, dof: Array | None) -> dict[str, Any]:
        """Their means over the sets, as in `ClassDensities.parameters`."""
        if not self.components.is_mixture:
            return self.summary(weights, dof).parameters()
        means, variances = self.class_moments(weights)
        return {"means": means.mean(axis=0), "variances": variances.mean(axis=0)}

    def class_moments(self, weights: Any) -> tuple[Array, Array]:
        """Each whole class's mean and variances, (S, K or 1, d)."""
        components = self.components
        within = self.matrices
        within = np.linalg.diagonal(within) if components.structure.is_full else within
        if not self.components.is_mixture:
            return self.means, within
        centres = components.by_class(weights[..., None] * self.means, 1)
        gaps = self.means - centres[:, components.class_of]
        return centres, within + components.by_class(weights[..., None] * gaps**2, 1)

    @cached_property
    def roots(self) -> Array:
        """The Cholesky factors of full matrices."""
        return np.linalg.cholesky(self.matrices)

    @cached_property
    def log_det(self) -> Array:
        """Of full matrices, (S, G)."""
        return 2 * log_det_of_roots(self.roots)

    @cached_property
    def precisions(self) -> Array:
        return inverse(self.matrices)


def observed_cells(X: Array) -> Any:
    """How many each row has, but at least one: (n,), or (1,) if none is missing."""
    return n_observed(X).clip(1) if has_gaps(X) else np.array([X.shape[1]])


def zero_if_empty(log_density: Array, X: Array) -> Array:
    """A row without any cell has density 1. Rows are the last axis, which is changed in place."""
    log_density[..., np.isnan(X).all(axis=1)] = 0
    return log_density


@frozen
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
        return Ellipsoids.at(self.components, self)

    def log_density(self, X: Array) -> Array:
        return self.components.log_by_class(self.log_terms(X), 0).T

    def log_terms(self, X: Array) -> Array:
        """Each subclass's term in its class's density, (C, n)."""
        return self._ellipsoids.log_density(X)[0] + log(self.weights)[:, None]

    def marginal(self, columns: Array) -> "NormalMixture":
        return replace(
            self, means=self.means[:, columns], matrices=blocks_on(self.matrices, columns)
        )

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        own = positions_of(self.components.class_of, code)
        matrix = self.matrices[self.components.matrix_of[own[0]]]
        noise = matrix.colour(rng.standard_normal((n, self.means.shape[1])))
        return self.means[rng.choice(own, n, p=self.weights[own])] + noise

    def form(self, n_features: int) -> Form:
        return Form(("mixture",) * n_features, "full", self.components.structure.pooled)

    def parameters(self) -> dict[str, Any]:
        return self._ellipsoids.parameters(self.weights[None], None)
