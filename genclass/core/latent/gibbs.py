"""One sweep of the Gibbs sampler: draw the parameters, complete the table, update the prior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.latent.chains import sweep_work
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import SUBCLASS_CONCENTRATION
from genclass.core.latent.membership import UNLABELLED
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.latent.probes import Probes
from genclass.core.matrices import diagonals
from genclass.core.rows import Array, is_observed, subset
from genclass.core.values import frozen


@frozen
class State:
    """The conjugate posterior given one completed table, which is all that a sweep needs."""

    prior: NormalInverseWishart
    posterior: NormalInverseWishart
    count: Array  # (C,) rows
    dof: float | None = None
    shared: Any = None  # the state of a hyperprior, which sets the prior: see Bayesian RDA

    @classmethod
    def given(
        cls,
        completion: Completion,
        prior: NormalInverseWishart,
        shared: Any = None,
    ) -> "State":
        posterior = prior.update(completion.moments)
        count = completion.count
        if completion.scales is not None:  # a row counts u times for its mean, but once for Σ
            rows = prior.structure.pool(count[:, None], prior.n_features)
            posterior = replace(posterior, strength=prior.strength + rows)
        return cls(prior, posterior, count, completion.dof, shared)

    @classmethod
    def at(cls, posterior: ConjugateMixture, p: int, prior: NormalInverseWishart) -> "State":
        """The state in which part p was kept."""
        count = np.maximum(posterior.weight_counts[p] - SUBCLASS_CONCENTRATION, 0)
        return cls(prior, posterior.part(p), count, subset(posterior.dof, p))

    @property
    def weight_counts(self) -> Array:
        return self.count + SUBCLASS_CONCENTRATION


@frozen
class Gibbs:
    """A `Sampler` for `Chains`."""

    latent: LatentRows
    is_hierarchical: bool = False

    @property
    def work(self) -> float:
        return sweep_work(self.latent, self.is_hierarchical)

    @property
    def is_slow(self) -> bool:
        return self.is_hierarchical or self.latent.membership is not None

    @property
    def has_modes(self) -> bool:
        return self.latent.components.is_mixture

    def probed(
        self, posterior: ConjugateMixture, chains: int, aim: float, rng: np.random.Generator
    ) -> tuple[ConjugateMixture, float]:
        probes = Probes.of(self.latent, posterior, chains, rng)
        return probes.predictive(posterior, aim, self.is_hierarchical)

    def sweep(self, state: State, rng: np.random.Generator, tune: bool = False) -> State:
        completion = self.complete(state, rng)
        if state.shared is None:
            return State.given(completion, state.prior)
        shared = state.shared.step(completion.moments, rng, tune)
        return State.given(completion, shared.distribution, shared)

    def complete(self, state: State, rng: np.random.Generator) -> Completion:
        """Draw the parameters, and given them the latent variables."""
        latent = self.latent
        components = self.latent.components
        if not len(latent.open):
            return Completion(components, latent.known, latent.open)
        means, covariances = state.posterior.draw(1, rng)
        matrices = components.unstacked(covariances[0])
        means = means[0]
        if self._unseen is not None:  # drawn given the filled cells, these means would creep
            prior = state.prior
            gaps, noise = self._unseen.draw(means - prior.mean, matrices, rng)
            means = prior.mean + gaps + noise / np.sqrt(prior.mean_strength)
        parameters = latent.parameters(means, matrices, state.count, rng.standard_gamma)
        parameters = replace(parameters, dof=state.dof)
        return latent.draw(parameters, rng)

    def mixture(self, states: Sequence[State]) -> ConjugateMixture:
        latent = self.latent
        components = self.latent.components
        parts = [state.posterior for state in states]
        count = np.array([s.count for s in states])
        dof = None if latent.scales is None else np.array([state.dof for state in states], float)
        shared = [state.shared.variables for state in states if state.shared]
        others = {
            name: (dims, np.array([variables[name][1] for variables in shared]))
            for name, (dims, _) in (shared[0] if shared else {}).items()
        }
        if dof is not None and latent.scales and latent.scales.dof is None:
            others["dof"] = (), dof
        counts = None if latent.unlabelled is None else latent.unlabelled.concentration
        return ConjugateMixture(
            components.structure,
            components.subclasses,
            np.array([part.mean for part in parts]),
            np.array(np.broadcast_arrays(*(part.mean_strength for part in parts))),
            np.array([components.structure.stacked(part.scale) for part in parts]),
            np.array(np.broadcast_arrays(*(part.strength for part in parts))),
            np.array([state.weight_counts for state in states]),
            None if counts is None else counts + components.by_class(count),
            dof,
            others,
        )

    def trace(self, state: State) -> Array:
        """Quantities by which to judge mixing, none of which depends on the subclasses' order."""
        components = self.latent.components
        posterior = state.posterior
        weights = components.within_class(state.weight_counts)
        values = [
            components.by_class(weights[:, None] * posterior.mean, 0),
            diagonals(posterior.scale) / posterior.strength,
            components.by_class(state.count),
            state.dof or 0,
            state.shared.log_excess if state.shared else 0,
        ]
        return np.concatenate(values, axis=None)

    @cached_property
    def _unseen(self) -> MissingCells | None:
        """For each component, the columns of which none of its possible rows has a value."""
        latent = self.latent
        components = self.latent.components
        seen = np.zeros((len(components.subclasses) + 1, latent.rows.n_features), bool)
        np.logical_or.at(seen, latent.open.codes, is_observed(latent.open.X))
        unseen = ~(seen[components.class_of] | seen[UNLABELLED] | (latent.known.count > 0)[:, None])
        if not (components.structure.is_full and unseen.any()):
            return None
        return MissingCells(unseen, components.matrix_of)
