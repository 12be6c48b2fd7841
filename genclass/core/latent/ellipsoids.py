"""Distances from many sets of means and matrices at once, on the cells that each row has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.elliptical import elliptical_log_density
from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.missing_cells import observed_distances
from genclass.core.matrices import Matrix, inverse
from genclass.core.rows import Array
from genclass.core.structure import POOLED_FULL


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """S sets of parameters. Every result is (S, C, n), or broadcasts to that."""

    components: Components
    means: Array  # (S, C, d)
    matrices: Array  # (S, G, d, d) if full, else their diagonals (S, G, d)

    @classmethod
    def at(cls, components: Components, parameters: Parameters) -> "Ellipsoids":
        return cls(
            components, parameters.means[None], components.stacked(parameters.matrices)[None]
        )

    @classmethod
    def of(cls, means: Array, matrix: Matrix) -> "Ellipsoids":
        """Around these means, with one full matrix."""
        components = Components.one_each(POOLED_FULL, len(means))
        return cls(components, means[None], matrix.dense()[None, None])

    def log_density(self, X: Array, dof: float | None = None) -> Array:
        """Normal, or Student with that many degrees of freedom."""
        return zero_if_empty(elliptical_log_density(*self.distances(X), dof, observed_cells(X)), X)

    def distances(self, X: Array) -> tuple[Array, Array]:
        """Squared Mahalanobis distances, and the log determinants of the observed blocks."""
        components = self.components
        if components.structure.is_full:
            distances, added = observed_distances(X, self.means, self.precisions, components.served)
            log_det = self.log_det[..., None] + added
        else:
            observed, centre = ~np.isnan(X), self.means[0].mean(axis=0)
            V, offsets = np.where(observed, X - centre, 0).T, self.means - centre
            slopes = offsets / self.matrices
            distances = (
                (slopes * offsets) @ observed.T - 2 * slopes @ V + (1 / self.matrices) @ V**2
            )
            log_det = np.log(self.matrices) @ observed.T
        return distances, log_det if components.structure.pooled else log_det[
            :, components.class_of
        ]

    @cached_property
    def log_det(self) -> Array:
        """Of full matrices, (S, G)."""
        return 2 * np.log(np.linalg.cholesky(self.matrices).diagonal(axis1=2, axis2=3)).sum(axis=2)

    @cached_property
    def precisions(self) -> Array:
        return inverse(self.matrices)


def observed_cells(X: Array) -> Any:
    """How many each row has, but at least one: (n,), or (1,) if none is missing."""
    missing = np.isnan(X)
    return np.maximum((~missing).sum(axis=1), 1) if missing.any() else np.array([X.shape[1]])


def zero_if_empty(log_density: Array, X: Array) -> Array:
    """A row without any cell has density 1. Rows are the last axis, which is changed in place."""
    log_density[..., np.isnan(X).all(axis=1)] = 0
    return log_density
