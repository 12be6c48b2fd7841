"""Run Gibbs chains until the class probabilities are precise, or more sweeps would not pay.

The run goes in rounds, each longer than the last, and all but the last count as warm-up. Time is
reckoned from the size of the problem and never from the clock, so that a seed repeats the run.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from genclass.core.bayes.convergence import LARGEST_ERROR, LARGEST_R_HAT, LEAST_ESS, Convergence
from genclass.core.errors import warn
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.gibbs import Gibbs, State
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.latent.probes import Probes
from genclass.core.progress import progress
from genclass.core.resources import require_memory
from genclass.core.rows import Array

# From traces (quantities, chains, draws), the largest R-hat and the lowest ESS.
type Mixing = Callable[[Array], tuple[float, float]]

_USUAL_DRAWS = 4000  # the aim and the seconds below are for chains · draws of this size
_AIM = 0.003  # the Monte Carlo error that is aimed at, so that the worst rows have about 0.01
_SECONDS_TO_BEGIN = 0.2
_SECONDS_TO_MIX, _SECONDS_TO_AIM, _SECONDS_TO_PASS = 0.6, 1.5, 10.0
_STUCK = 1.5  # an R-hat

_WARM_UP, _SHORTEST = 15, 24  # sweeps of each chain
_SLOWEST = 8
_LONG_WAIT = 120  # seconds


@dataclass(frozen=True)
class Chains:
    count: int
    draws: int  # the most that a round may take from each chain
    mixing: Mixing

    @property
    def effort(self) -> float:
        return self.count * self.draws / _USUAL_DRAWS

    def run(
        self, gibbs: Gibbs, states: list[State], rng: np.random.Generator
    ) -> tuple[ConjugateMixture, ConjugateMixture, Convergence]:
        """The posterior; the fewer parts that suffice for prediction; and the checks."""
        began, is_hierarchical = time.perf_counter(), states[0].shared is not None
        cost = self.count * sweep_seconds(gibbs.latent, is_hierarchical)
        warm_up = _WARM_UP * (2 if gibbs.latent.membership or is_hierarchical else 1)
        for _ in progress(range(warm_up), warm_up, "Gibbs warm-up"):
            states = [gibbs.sweep(state, rng, tune=True) for state in states]
        length = int(np.clip(self.effort * _SECONDS_TO_BEGIN / cost, _SHORTEST, 250))
        length, aim = min(length, self.draws), _AIM / np.sqrt(self.effort)
        while True:
            states, posterior, traces = self._round(gibbs, states, length, rng)
            probes = Probes.of(gibbs.latent, posterior, self.count, rng)
            predictive, error = probes.predictive(posterior, min(aim, _AIM), is_hierarchical)
            r_hat, ess = self.mixing(_slowest(traces))
            longer = self._next_length(length, cost, error / aim, r_hat, ess)
            if longer < 2 * length:
                break
            length = longer
        # More parts describe the parameters better, so keep those that take little room.
        kept = max(len(predictive), _parts_within(2**16, posterior, 32 if is_hierarchical else 8))
        posterior = posterior.thinned(self.count * -(-kept // self.count))
        seconds, stats = time.perf_counter() - began, {"sweep": np.indices(traces.shape[1:])[1]}
        return posterior, predictive, Convergence(r_hat, ess, 0, seconds, stats, "gibbs", error)

    def _round(
        self, gibbs: Gibbs, states: list[State], length: int, rng: np.random.Generator
    ) -> tuple[list[State], ConjugateMixture, Array]:
        """The last states, the posterior from evenly spaced sweeps, and the traces of all."""
        most = _parts_within(2**22 * max(self.effort, 1), gibbs.mixture(states[:1]), 32)
        count = int(np.clip(min(most, 512 * max(self.effort, 1)) // self.count, 2, length))
        due, kept, traces = set((np.arange(count) + 1) * length // count - 1), [], []
        for sweep in progress(range(length), length, "Gibbs sampling"):
            states = [gibbs.sweep(state, rng) for state in states]
            traces.append([gibbs.trace(state) for state in states])
            if sweep in due:
                kept.append(states)
        by_chain = [state for chain in zip(*kept, strict=True) for state in chain]
        return states, gibbs.mixture(by_chain), np.transpose(traces)

    def _next_length(
        self, length: int, cost: float, excess: float, r_hat: float, ess: float
    ) -> int:
        """As long as the last round suggests, within the time that its shortfall is worth."""
        is_mixed = r_hat < LARGEST_R_HAT and ess >= LEAST_ESS
        if (excess <= 1 and is_mixed) or (excess < 0.1 and r_hat < 1.1):
            return 0
        seconds = _SECONDS_TO_MIX if excess <= 1 and r_hat < 1.05 else _SECONDS_TO_AIM
        factor = np.nanmax([2, 1.5 * excess**2, 2 * LEAST_ESS / ess])
        longer = min(factor * length, self.effort * seconds / cost)
        # Chains that are stuck, each in its own mode, gain nothing from more time.
        if (shortfall := excess * _AIM / LARGEST_ERROR) > 1 and r_hat < _STUCK:
            needed = min(2 * shortfall**2 * length, self.effort * _SECONDS_TO_PASS / cost)
            longer = max(longer, needed)
        return int(min(longer, self.draws))


def announce(latent: LatentRows, chains: int, is_hierarchical: bool) -> None:
    """Before any work is done, refuse what will not fit in memory, and say if it takes minutes."""
    components, d = latent.components, latent.rows.X.shape[1]
    remedy = "A diagonal model such as BayesianDiagonalLDA takes seconds, as do fewer features."
    if len(latent.open) > 100 * d:
        remedy = "With so many rows, the plug-in form gives nearly the same answer far sooner."
    if components.structure.is_full:
        numbers = (100 + 10 * chains) * len(components.served) * d**2
        require_memory(numbers, f"Gibbs sampling on {d:,} features", remedy)
    sweeps = chains * (_WARM_UP + _SHORTEST) + 30  # and about as many steps of EM
    if (seconds := sweeps * sweep_seconds(latent, is_hierarchical)) > _LONG_WAIT:
        warn(
            f"Gibbs sampling on {d:,} features "
            f"will take about {seconds / 60:,.0f} minutes. {remedy}"
        )


def sweep_seconds(latent: LatentRows, is_hierarchical: bool = False) -> float:
    """Roughly, on one core."""
    components, (n, d) = latent.components, latent.open.X.shape
    G, C = len(components.served), len(components)
    if not components.structure.is_full:
        return 3e-4 + 5e-5 * C + 1e-8 * n * (3 * d + 2 * C)
    matrix = 6e-5 + 5e-8 * d**2 + 4e-10 * d**3
    missing = np.isnan(latent.open.X).sum(axis=1)
    cells = 6e-5 * G * len(np.unique(missing[missing > 0])) + 2e-8 * (missing**2).sum()
    rows = n * (2e-8 * d + 2e-10 * d**2)
    if latent.membership:
        rows += n * (2e-8 * C + G * (1e-8 * d + 1e-10 * d**2)) + cells * G
    extra = (latent.scales is not None) * (2e-4 + 1e-4 * G + 1e-7 * n)
    return 2e-4 + G * matrix + rows + cells + extra + is_hierarchical * (1.5e-3 + 2 * G * matrix)


def _parts_within(numbers: float, posterior: ConjugateMixture, least: int) -> int:
    return max(int(numbers // (posterior.mean[0].size + posterior.scale[0].size)), least)


def _slowest(traces: Array) -> Array:
    """The few quantities that change least from one sweep to the next, for their spread."""
    spread = traces.std(axis=(1, 2))
    varying = np.flatnonzero(spread > 1e-9 * np.abs(traces).max(axis=(1, 2)))
    change = np.square(np.diff(traces[varying])).sum(axis=(1, 2)) / spread[varying] ** 2
    return traces[varying[np.argsort(change)[:_SLOWEST]]]
