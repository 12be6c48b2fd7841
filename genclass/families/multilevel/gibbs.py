"""One sweep: Θ with the effects integrated out; the effects; the missing cells; the covariances."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from genclass.core.bayes.conjugate import wishart_root
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.matrices import Dense
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.rule import posterior
from genclass.core.values import frozen
from genclass.families.multilevel.cells import Layout
from genclass.families.multilevel.densities import GroupedDraws
from genclass.families.multilevel.marginal import Marginal
from genclass.families.multilevel.parameters import Parameters
from genclass.families.multilevel.pilot import Prior, fitted_rows

_PROBES, _BATCHES = 256, 8


class State(NamedTuple):
    theta: Array
    components: Array
    layout: Layout | None = None  # with the last draws of any missing cells


@frozen
class GroupedGibbs:
    """A `Sampler` for `Chains`."""

    rows: Rows  # with a guess in each missing cell
    missing: Array
    layout: Layout
    prior: Prior

    has_modes = is_slow = False

    @property
    def work(self) -> float:
        (J, p), d = self.layout.design.shape, self.layout.d
        coupled = (d * p) ** 2 * (d * p / 3 + self.layout.dof[1]) if self.layout.dof[1] else 0
        return (d + 50) ** 2 * (8 * (d + 50) + J + len(self.rows) * self.missing.any()) + coupled

    def sweep(self, state: State, rng: np.random.Generator, tune: bool = False) -> State:
        prior, layout = self.prior, state.layout or self.layout
        marginal = Marginal(layout, state.components, prior.mean, prior.mean_strengths)
        theta = marginal.coefficients(rng)
        b, c = marginal.effects(theta, rng)
        if self._gaps:
            means = fitted_rows(marginal, theta, b, c, self.rows)
            filled, noise = self._gaps.draw(self.rows.X - means, [Dense(state.components[0])], rng)
            marginal.layout = layout = Layout.of(replace(self.rows, X=means + filled + noise))
        e = layout.cells.mean[:, : layout.d] @ marginal.basis - layout.design @ theta
        e = np.sqrt(layout.cells.count[:, None]) * (e - b[layout.group_of] - c)
        # Θ varies about its prior mean as a cell does, so it has a c and an e of its own.
        gaps = np.sqrt(prior.mean_strengths[:, None]) * (theta - marginal.centre)
        own = marginal.cell_effects(gaps, prior.typical_count, rng)
        parts = np.vstack([e, np.sqrt(prior.typical_count) * (gaps - own)]), b, np.vstack([c, own])
        scatters = np.array([V.T @ V for V in parts])
        scatters[0] += marginal.within_scatter(theta)
        counts = np.array([layout.cells.count.sum() + len(theta), *map(len, parts[1:])])
        components = drawn(prior, marginal.back.T @ scatters @ marginal.back, counts, rng)
        return State(theta @ marginal.back, components, layout)

    def trace(self, state: State) -> Array:
        return np.append(state.theta, np.linalg.diagonal(state.components))

    def mixture(self, states: list[State]) -> Parameters:
        result = Parameters.of(self.layout, [state[:2] for state in states])
        means = [(state.layout or self.layout).cells.mean for state in states]
        return replace(result, cells=replace(result.cells, mean=np.mean(means, axis=0)))

    def probed(
        self, draws: Parameters, chains: int, aim: float, rng: np.random.Generator
    ) -> tuple[Parameters, float]:
        """All the draws, and the error of the probabilities of simulated rows, by batch means."""
        shares = self.rows.class_shares
        whole = GroupedDraws(draws)
        X = whole.replicate(rng.choice(len(shares), _PROBES, p=shares), np.zeros(_PROBES, int), rng)
        runs = np.array_split(positions_in(draws), min(_BATCHES, len(draws)))
        proba = [posterior(GroupedDraws(draws[run]).log_density(X), shares) for run in runs]
        return draws, float(
            np.sqrt(np.var(proba, axis=0).sum(axis=1).mean() / 2 / max(len(runs) - 1, 1))
        )

    @cached_property
    def _gaps(self) -> MissingCells | None:
        return MissingCells(self.missing) if self.missing.any() else None


def drawn(prior: Prior, scatters: Array, counts: Array, rng: np.random.Generator) -> Array:
    """W, B and C, given the scatters of so many values of e, b and c."""
    result = np.zeros_like(prior.centres)
    d = result.shape[-1]
    for i in np.flatnonzero(prior.strengths):
        root = np.linalg.cholesky(prior.strengths[i] * prior.centres[i] + scatters[i])
        root = np.linalg.solve(
            wishart_root(d + 1 + prior.strengths[i] + counts[i], d, 1, rng)[0], root.T
        )
        result[i] = root.T @ root
    return result
