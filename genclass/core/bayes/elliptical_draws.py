"""Draws of the parameters of normal, Student or mixture classes, and the densities under them."""

from collections.abc import Iterator
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import (
    normal_log_density,
)
from genclass.core.latent.components import Components
from genclass.core.latent.ellipsoids import Ellipsoids
from genclass.core.log_space import log
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.core.values import frozen


@frozen
class EllipticalDraws(SampledPosterior):
    """f_k(x | θ_s) = Σ weights[s, c] · N(means[s, c], Σ_sk) over the subclasses c of class k,
    or the t with that scale and dof[s]. Without `subclasses`, each class is a mixture of one.
    """

    structure: Structure
    means: Array  # (S, C, d)
    covariances: Array  # (S, G, d, d) if full, else the variances (S, G, d)
    dof: Array | None = None  # (S,), for Student classes
    others: dict[str, Variable] = field(default_factory=dict)  # the prior's own parameters
    tied: bool = False  # whether the prior may tie the features of a diagonal model together
    subclasses: Array | None = None  # (K,); they have no fixed order from draw to draw
    weights: Any = None  # (S, C), if there are subclasses

    @property
    def n_draws(self) -> int:
        return len(self.means)

    @property
    def by_feature(self) -> bool:
        """Whether each feature is a factor of its own."""
        return self.structure.shape == "diagonal" and not self.tied

    @cached_property
    def components(self) -> Components:
        ones = np.ones(self.means.shape[1], int)
        return Components(self.structure, ones if self.subclasses is None else self.subclasses)

    @cached_property
    def ellipsoids(self) -> Ellipsoids:
        return Ellipsoids(self.components, self.means, self.covariances)

    def at_mean(self) -> ClassDensities:
        return self.ellipsoids.summary(self.weights, self.dof)

    def parameters(self) -> dict[str, Any]:
        return self.ellipsoids.parameters(self.weights, self.dof)

    def quantiles(self, levels: Array) -> dict[str, Array]:
        """Of each whole class's mean and variances."""
        means, variances = self.ellipsoids.class_moments(self.weights)
        return {
            "mu": np.quantile(means, levels, axis=0),
            "cov": np.quantile(variances, levels, axis=0),
        }

    def variables(self) -> dict[str, Variable]:
        cov = self.covariances[:, 0] if self.structure.pooled else self.covariances
        variables = self.others | {
            "mu": (("class_label", "feature"), self.means),
            "cov": (
                cov_dims(self.structure),
                cov[..., 0] if self.structure.is_isotropic else cov,
            ),
        }
        if self.weights is None:
            return variables
        return variables | {
            "mu": (("subclass", "feature"), self.means),
            "weight": (("subclass",), self.weights),
            "class_mean": (
                ("class_label", "feature"),
                self.ellipsoids.class_moments(self.weights)[0],
            ),
        }

    def marginal(self, columns: Array) -> "EllipticalDraws":
        covariances = self.covariances[:, :, columns]
        if self.structure.is_full:
            covariances = covariances[..., columns]
        return replace(self, means=self.means[..., columns], covariances=covariances)

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        groups = codes * (not self.structure.pooled)
        if self.weights is not None:
            # Each class's weights sum to 1, so those of class k cover [k, k + 1) when accumulated.
            cumulative = self.weights.cumsum(axis=1)[draws, :-1]
            codes = (cumulative < (codes + rng.random(len(codes)))[:, None]).sum(axis=1)
        noise = rng.standard_normal((len(codes), self.means.shape[2]))
        if self.structure.is_full:
            for j in reversed(range(noise.shape[1])):  # by rows, so as not to gather n matrices
                noise[:, j] = np.vecdot(self.ellipsoids.roots[draws, groups, j], noise)
        else:
            noise *= np.sqrt(self.covariances[draws, groups])
        if self.dof is not None:
            noise *= np.sqrt(self.dof[draws] / rng.chisquare(self.dof[draws]))[:, None]
        return self.means[draws, codes] + noise

    def factors(self, X: Array) -> Iterator[Array]:
        if self.by_feature:
            yield from self._features(X)
            return
        log_joint = self.ellipsoids.log_density(
            X, None if self.dof is None else self.dof[:, None, None]
        )
        if self.weights is not None:
            log_joint = self.components.log_by_class(log_joint + log(self.weights)[..., None], 1)
        yield log_joint.transpose(1, 2, 0)

    def _features(self, X: Array) -> Iterator[Array]:
        for x, means, variances in zip(X.T, self.means.T, self.covariances.T, strict=True):
            distances = np.square(x[:, None] - np.ascontiguousarray(means)[:, None])
            distances *= np.ascontiguousarray(1 / variances)[:, None]
            factor = normal_log_density(distances, np.log(variances, order="C")[:, None], 1)
            factor[:, np.isnan(x)] = 0
            yield factor


def cov_dims(structure: Structure) -> tuple[str, ...]:
    """Those of `cov` in PyMC and ArviZ, which leave out the axes that a structure ties."""
    one = {"full": ("feature", "other_feature"), "diagonal": ("feature",), "isotropic": ()}
    return ("class_label",) * (not structure.pooled) + one[structure.shape]


def class_coords(labels: Any, features: Any) -> dict[str, Array]:
    """The labels of those dimensions."""
    features = np.array(features)
    return {"class_label": np.array(labels), "feature": features, "other_feature": features}


def as_draws(
    structure: Structure, mu: Array, cov: Array, others: dict[str, Variable]
) -> EllipticalDraws:
    """From draws with those dimensions."""
    cov = cov[:, None] if structure.pooled else cov
    if structure.is_isotropic:
        cov = cov[..., None].repeat(mu.shape[2], axis=2)
    return EllipticalDraws(structure, mu, cov, others=others)
