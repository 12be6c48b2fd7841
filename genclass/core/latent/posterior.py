"""The posterior that a Gibbs run leaves: a mixture of conjugate posteriors.

Each part is the exact posterior given one completed table. The means and covariances are integrated
out within it, so a few dozen parts predict as precisely as thousands of draws of them would.
"""

from dataclasses import field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.bayes import conjugate
from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.posterior import (
    LogDensityDraws,
    Posterior,
    joined_class,
    matching_dirichlet,
)
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities, Form, integrate_missing
from genclass.core.latent.components import Components
from genclass.core.latent.ellipsoids import Ellipsoids, observed_cells, zero_if_empty
from genclass.core.latent.scales import student_log_predictive
from genclass.core.log_space import log_sum_exp, softmax
from genclass.core.moments import per_column
from genclass.core.resources import blocks
from genclass.core.rows import Array, one_hot, positions_in, subset
from genclass.core.seeds import new_seed, stream
from genclass.core.structure import Structure
from genclass.core.values import frozen

# Multiples of these two numbers, modulo 1, cover the unit square evenly in every run of them.
_EVEN = np.array([[0.7548776662466927], [0.5698402909980532]])
_MOST_PARTS = 64  # that make exact draws
_MOST_NUMBERS = 2**23  # in the draws that are made only to be resampled


@frozen
class ConjugateMixture(Posterior, ClassDensities):
    """P equally likely normal–inverse-Wishart parts. As class densities it is the predictive."""

    structure: Structure
    subclasses: Array  # (K,)
    mean: Array  # (P, C, d)
    mean_strength: Array  # (P, C, 1 or d)
    scale: Array  # (P, G, d, d) if full, else the diagonals (P, G, d)
    strength: Array  # (P, G, 1 or d)
    weight_counts: Array  # (P, C): the Dirichlet posterior of the subclass weights in each class
    class_counts: Array | None = None  # (P, K): that of p(y), if unlabelled rows tie it to the rest
    dof: Array | None = None  # (P,), for Student classes
    others: dict[str, Variable] = field(default_factory=dict)  # a value for each part

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def numbers(self) -> int:
        return self.mean[0].size + self.scale[0].size

    @cached_property
    def components(self) -> Components:
        return Components(self.structure, self.subclasses)

    def part(self, p: int) -> NormalInverseWishart:
        scale = self.components.unstacked(self.scale[p])
        return NormalInverseWishart(
            self.components.layout, self.mean[p], self.mean_strength[p], scale, self.strength[p]
        )

    def spaced(self, count: int) -> Array:
        """The positions of that many parts, evenly spaced."""
        return ((np.arange(count) + 0.5) * len(self) / count).astype(int)

    def thinned(self, count: int) -> "ConjugateMixture":
        """At most that many parts."""
        if count >= len(self):
            return self
        kept = self.spaced(count)
        own = [f.name for f in fields(self) if f.name not in ("structure", "subclasses", "others")]
        changes = {name: v[kept] for name in own if (v := getattr(self, name)) is not None}
        return replace(self, **changes, others=self._others(kept))

    def merged(self, count: int) -> "ConjugateMixture":
        """Each of that many runs of parts as one, with the run's mean of μ, E[Σ] and log s."""
        runs = one_hot(positions_in(self) * count // len(self), count).T
        average = partial(np.tensordot, normalised(runs), axes=1)
        strength = np.exp(average(np.log(self.strength)))
        scale = strength[..., None] * average(self._at_means.matrices)
        return replace(self.thinned(count), mean=average(self.mean), scale=scale, strength=strength)

    def marginal(self, columns: Array) -> "ConjugateMixture":
        scale = self.scale[:, :, columns]
        return replace(
            self,
            mean=self.mean[..., columns],
            mean_strength=per_column(self.mean_strength, columns),
            scale=scale[..., columns] if self.structure.is_full else scale,
            strength=per_column(self.strength, columns),
        )

    # The predictive

    def predictive(self) -> ClassDensities:
        return self

    def log_density(self, X: Array) -> Array:
        result = [log_sum_exp(self.log_terms(X[run]), 0) for run in self.blocks(len(X))]
        return np.hstack(result).T

    def log_terms(self, X: Array) -> Array:
        """Each part's term in log f_k(x), (P, K, n)."""
        if self.structure.is_full:
            strength = self.strength[:, self.components.matrix_of]
            cells = observed_cells(X)
            geometry = self.ellipsoids.distances(X)
            dof = None if self.dof is None else self.dof[:, None, None]
            terms = log_predictive(*geometry, self.mean_strength, strength, dof, cells)
            terms = zero_if_empty(terms, X)
        else:
            parts = (self.part(p).predictive() for p in range(len(self)))
            terms = np.array([integrate_missing(f, X).T for f in parts])
        terms += self.log_weights[..., None]
        return self.components.log_by_class(terms, 1)

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        return self._some_draws(max(n, len(self)), len(self), rng).sample(code, n, rng)

    def form(self, n_features: int) -> Form:
        return self.at_mean().form(n_features)

    @cached_property
    def ellipsoids(self) -> Ellipsoids:
        return Ellipsoids(self.components, self.mean, self.scale)

    @cached_property
    def log_weights(self) -> Array:
        """log p(part, subclass | class), (P, C). Parts that favour a class count more for it."""
        parts = np.ones((len(self), len(self.subclasses)))
        if self.class_counts is not None:
            parts = normalised(self.class_counts)
        return np.log(self._weights * (parts / parts.sum(axis=0))[:, self.components.class_of])

    @cached_property
    def _weights(self) -> Array:
        return self.components.within_class(self.weight_counts)

    def blocks(self, n_rows: int) -> list[slice]:
        return blocks(n_rows, len(self) * max(self.mean.shape[1:]), least=64)

    # The parameters

    def at_mean(self) -> ClassDensities:
        return self._at_means.summary(self._weights, self.dof)

    def parameters(self) -> dict[str, Any]:
        return self._at_means.parameters(self._weights, self.dof)

    @property
    def concentration(self) -> Array:
        """The Dirichlet distribution with the mean and the total variance of p(y)'s posterior."""
        assert self.class_counts is not None
        totals = self.class_counts.sum(axis=1, keepdims=True)
        shares = self.class_counts / totals
        return matching_dirichlet(shares, (shares * (1 - shares) / (totals + 1)).mean(axis=0))

    def sampled(self, n: int, rng: np.random.Generator) -> SampledPosterior:
        """n draws, from one part after another, so that they keep the order of the chains."""
        owners = np.arange(n) * len(self) // n
        counts = zip(*np.unique(owners, return_counts=True), strict=True)
        draws = [self.part(p).draw(count, rng) for p, count in counts]
        means, covariances = map(np.concatenate, zip(*draws, strict=True))
        others = self._others(owners)
        if self.class_counts is not None:
            gammas = rng.standard_gamma(self.class_counts[owners])
            others["pi"] = ("class_label",), normalised(gammas)
        dof = subset(self.dof, owners)
        result = EllipticalDraws(self.structure, means, covariances, dof, others, tied=True)
        if not self.components.is_mixture:
            return result
        weights = self.components.within_class(rng.standard_gamma(self.weight_counts[owners]))
        return replace(result, subclasses=self.subclasses, weights=weights)

    def _some_draws(self, n: int, least: int, rng: np.random.Generator) -> SampledPosterior:
        """n draws, or as few as `least` if they would take much memory."""
        return self.sampled(min(n, max(_MOST_NUMBERS // self.numbers, least)), rng)

    @cached_property
    def _at_means(self) -> Ellipsoids:
        """With each part's expected covariances."""
        strength = self.strength[..., None] if self.structure.is_full else self.strength
        return Ellipsoids(self.components, self.mean, self.scale / strength)

    def _others(self, parts: Array) -> dict[str, Variable]:
        return {name: (dims, values[parts]) for name, (dims, values) in self.others.items()}

    # Intervals

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Exact within each part, where it can be and where resampling would waste many draws."""
        d = self.mean.shape[2]
        free = d * d if self.structure.is_full else d
        is_vague = 2 * free > (self.strength.min() + d) or 4 * d > self.mean_strength.min()
        if self.dof is None and not self.components.is_mixture and is_vague:
            return self.thinned(_MOST_PARTS)._conditioned_by_part(n_draws, seed)
        return self._some_draws(n_draws, 500, stream(seed, 2)).conditioned(n_draws, seed)

    def _conditioned_by_part(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Each part makes its share of the draws twice over. A row then takes them from each part
        in proportion to its density there, in the class that it joins.
        """
        P, K, rng = len(self), len(self.subclasses), np.random.default_rng(seed)
        size = 2 * n_draws // P + K
        parts = [self.part(p).conditioned(size, new_seed(rng)) for p in range(P)]
        part_levels, slot_levels = (rng.random((2, 1)) + _EVEN * np.arange(n_draws)) % 1

        def log_density_draws(X: Array, edges: Array) -> Array:
            rows, counts, joined = positions_in(X), np.diff(edges), joined_class(edges)
            slots = (counts > 0) + counts * (size - K) // n_draws
            slots[rows, counts.argmax(axis=1)] += size - slots.sum(axis=1)
            starts = np.hstack([np.zeros_like(slots[:, :1]), slots.cumsum(axis=1)])
            draws = np.array([part(X, starts) for part in parts])
            cumulative = softmax(self.log_terms(X), axis=0).cumsum(axis=0)
            cumulative = (cumulative + np.arange(K)[:, None]).T.reshape(len(X), -1)
            pairs = zip(cumulative, joined, strict=True)
            chosen = np.array([own.searchsorted(c + part_levels) for own, c in pairs]) % P
            own = rows[:, None], joined
            slot = starts[own] + (slot_levels * slots[own]).astype(int)
            return np.ascontiguousarray(np.moveaxis(draws[chosen, :, rows[:, None], slot], 2, 0))

        return log_density_draws


def log_predictive(
    distances: Array, log_det: Array, kappa: Array, strength: Array, dof: Any, cells: Array
) -> Array:
    """log f(x) under normal–inverse-Wishart posteriors, from the distances under Ψ."""
    if dof is not None:
        return student_log_predictive(distances, log_det, kappa, strength, dof, cells)
    return conjugate.log_predictive(distances, log_det, kappa, strength, cells)
