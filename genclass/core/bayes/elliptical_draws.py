"""Draws of the means and covariances of normal or Student classes, and the densities under them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.elliptical import (
    Normal,
    Student,
    elliptical_log_density,
    normal_log_density,
    normal_or_student,
)
from genclass.core.latent.missing_cells import observed_distances
from genclass.core.matrices import Dense, Diagonal, inverse
from genclass.core.rows import Array
from genclass.core.structure import Structure


@dataclass(frozen=True, eq=False)
class EllipticalDraws(SampledPosterior):
    """f_k(x | θ_s) is N(means[s, k], covariances[s, k]), or the t with that scale and dof[s]."""

    structure: Structure
    means: Array  # (S, K, d)
    covariances: Array  # (S, G, d, d) if full, else the variances (S, G, d)
    dof: Array | None = None  # (S,), for Student classes
    others: dict[str, Variable] = field(default_factory=dict)  # the prior's own parameters
    tied: bool = False  # whether the prior may tie the features of a diagonal model together

    @property
    def n_draws(self) -> int:
        return len(self.means)

    @property
    def by_feature(self) -> bool:
        """Whether each feature is a factor of its own."""
        return self.structure.shape == "diagonal" and not self.tied

    def at_mean(self) -> Normal | Student:
        layout = Dense if self.structure.is_full else Diagonal
        matrices = tuple(map(layout, self.covariances.mean(axis=0)))
        return normal_or_student(
            self.centres, matrices, None if self.dof is None else self.dof.mean()
        )

    def variables(self) -> dict[str, Variable]:
        cov = self.covariances[:, 0] if self.structure.pooled else self.covariances
        return self.others | {
            "mu": (("class_label", "feature"), self.means),
            "cov": (
                cov_dims(self.structure),
                cov[..., 0] if self.structure.shape == "isotropic" else cov,
            ),
        }

    def marginal(self, columns: Array) -> "EllipticalDraws":
        covariances = self.covariances[:, :, columns]
        if self.structure.is_full:
            covariances = covariances[..., columns]
        return replace(self, means=self.means[..., columns], covariances=covariances)

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        groups = codes * (not self.structure.pooled)
        noise = rng.standard_normal((len(codes), self.means.shape[2]))
        if self.structure.is_full:
            for j in reversed(range(noise.shape[1])):  # by rows, so as not to gather n matrices
                noise[:, j] = np.vecdot(self._roots[draws, groups, j], noise)
        else:
            noise *= np.sqrt(self.covariances[draws, groups])
        if self.dof is not None:
            noise *= np.sqrt(self.dof[draws] / rng.chisquare(self.dof[draws]))[:, None]
        return self.means[draws, codes] + noise

    def factors(self, X: Array) -> Iterator[Array]:
        if self.structure.is_full:
            yield self._full(X)
        elif self.by_feature:
            yield from self._features(X)
        else:
            yield sum(self._features(X), np.zeros(()))

    @cached_property
    def centres(self) -> Array:
        return self.means.mean(axis=0)

    @cached_property
    def log_det(self) -> Array:
        """log |Σ| of full matrices, (S, G)."""
        return 2 * np.log(self._roots.diagonal(axis1=2, axis2=3)).sum(axis=2)

    @cached_property
    def precisions(self) -> Array:
        """Σ⁻¹ of full matrices, (S, G, d, d)."""
        return inverse(self.covariances)

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _polynomial(self) -> tuple[Array, Array, Array]:
        """The squared distance as a polynomial in x − centres[k], so that one matrix product serves
        all draws: its quadratic (G, pairs, S), linear (K, d, S) and constant (K, S) coefficients.
        """
        i, j = np.triu_indices(self.means.shape[2])
        offsets = self.means - self.centres
        slopes = np.matvec(self.precisions, offsets)
        parts = self.precisions[..., i, j] * (1 + (i != j)), -2 * slopes, np.vecdot(slopes, offsets)
        quadratic, linear, constant = (np.moveaxis(part, 0, -1).copy() for part in parts)
        return quadratic, linear, constant

    def _features(self, X: Array) -> Iterator[Array]:
        for x, means, variances in zip(X.T, self.means.T, self.covariances.T, strict=True):
            distances = np.square(x[:, None] - np.ascontiguousarray(means)[:, None])
            distances *= np.ascontiguousarray(1 / variances)[:, None]
            factor = normal_log_density(distances, np.log(variances, order="C")[:, None], 1)
            factor[:, np.isnan(x)] = 0
            yield factor

    def _full(self, X: Array) -> Array:
        incomplete = np.isnan(X).any(axis=1)
        if not incomplete.any():
            return self._complete(X)
        K, G = self.means.shape[1], self.covariances.shape[1]
        served = [slice(K)] if G == 1 else [slice(k, k + 1) for k in range(K)]
        distances, added = observed_distances(X[incomplete], self.means, self.precisions, served)
        log_det = (self.log_det[..., None] + added).transpose(1, 2, 0)
        cells = (~np.isnan(X[incomplete])).sum(axis=1, keepdims=True)
        values = elliptical_log_density(
            distances.transpose(1, 2, 0), log_det, self.dof, cells.clip(1)
        )
        result = np.empty((K, len(X), self.n_draws))
        result[:, incomplete] = np.where(cells > 0, values, 0)
        result[:, ~incomplete] = self._complete(X[~incomplete])
        return result

    def _complete(self, X: Array) -> Array:
        quadratic, linear, constant = self._polynomial
        V, (i, j) = X - self.centres[:, None], np.triu_indices(X.shape[1])
        distances = (V[..., i] * V[..., j]) @ quadratic
        distances += V @ linear
        distances += constant[:, None]
        if self.dof is not None:  # rounding must not reach the logarithm
            np.maximum(distances, 0, out=distances)
        return elliptical_log_density(distances, self.log_det.T[:, None], self.dof, X.shape[1])


def cov_dims(structure: Structure) -> tuple[str, ...]:
    """Those of `cov` in PyMC and ArviZ, which leave out the axes that a structure ties."""
    one = {"full": ("feature", "other_feature"), "diagonal": ("feature",), "isotropic": ()}
    return ("class_label",) * (not structure.pooled) + one[structure.shape]


def as_draws(
    structure: Structure, mu: Array, cov: Array, others: dict[str, Variable]
) -> EllipticalDraws:
    """From draws with those dimensions."""
    cov = cov[:, None] if structure.pooled else cov
    if structure.shape == "isotropic":
        cov = cov[..., None].repeat(mu.shape[2], axis=2)
    return EllipticalDraws(structure, mu, cov, others=others)
