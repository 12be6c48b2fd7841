"""Run Gibbs chains until the class probabilities are precise, or the work reaches a cap.

The run goes in rounds, each twice as long as the last, and all but the last count as warm-up. The
work is reckoned from the size of the problem and never from the clock, so a seed repeats the run.
"""

import time
from typing import Any, Protocol

import numpy as np

from genclass.core.bayes.convergence import (
    LARGEST_ERROR,
    LEAST_ESS,
    Convergence,
    mixing,
)
from genclass.core.errors import warn
from genclass.core.latent.completion import LatentRows
from genclass.core.progress import progress
from genclass.core.resources import require_memory
from genclass.core.rows import Array
from genclass.core.values import frozen

_USUAL_DRAWS = 4000  # the aim and the cap are for chains · draws of this size
_AIM = 0.003  # the Monte Carlo error that is aimed at, so that the worst rows have about 0.01

_WARM_UP, _SHORTEST = 15, 24  # sweeps of each chain
_FIRST_ROUND = 256  # sweeps over all chains
_SLOWEST = 8
_WORK_A_SECOND = 3e9
_CAP = 0.7 * _WORK_A_SECOND  # on a round; eight times as high while the error would be warned of
_STUCK = 1.5  # an R-hat at which the chains lie in different modes, and more sweeps would not help
_LONG_WAIT = 120  # seconds


class Sampler(Protocol):
    """Its `mixture` of some states has a length, the `numbers` of one part, and `thinned`."""

    @property
    def work(self) -> float: ...  # multiplications in a sweep, roughly
    @property
    def is_slow(self) -> bool: ...  # to forget where it started
    @property
    def has_modes(self) -> bool: ...
    def sweep(self, state: Any, rng: np.random.Generator, tune: bool = False) -> Any: ...
    def trace(self, state: Any) -> Array: ...
    def mixture(self, states: list[Any]) -> Any: ...
    def probed(self, posterior: Any, chains: int, aim: float, rng: np.random.Generator) -> Any:
        """The parts that suffice for prediction, and the Monte Carlo error of its probabilities."""


@frozen
class Chains:
    count: int
    draws: int  # the most that a round may take from each chain

    @property
    def effort(self) -> float:
        return self.count * self.draws / _USUAL_DRAWS

    def run(
        self, gibbs: Sampler, states: list[Any], rng: np.random.Generator
    ) -> tuple[Any, Any, Convergence]:
        """The posterior; the fewer parts that suffice for prediction; and the checks."""
        began = time.perf_counter()
        work = self.count * gibbs.work
        warm_up = _WARM_UP * (2 if gibbs.is_slow else 1)
        for _ in progress(range(warm_up), warm_up, "Gibbs warm-up"):
            states = [gibbs.sweep(state, rng, tune=True) for state in states]
        first = max(int(min(_FIRST_ROUND / self.count, self.effort * _CAP / work / 4)), _SHORTEST)
        length = min(first, self.draws)
        aim = _AIM / np.sqrt(self.effort)
        while True:
            states, posterior, traces = self._round(gibbs, states, length, rng)
            predictive, error = gibbs.probed(posterior, self.count, min(aim, _AIM), rng)
            r_hat, ess = mixing([_slowest(traces)], self.count)
            is_stuck = r_hat > _STUCK and gibbs.has_modes
            cap = self.effort * _CAP * (8 if error > LARGEST_ERROR and not is_stuck else 1)
            if (
                (error <= aim and ess >= LEAST_ESS)
                or length == self.draws
                or 2 * length * work > cap
            ):
                break
            length = min(2 * length, self.draws)
        # More parts describe the parameters better, so keep those that take little room.
        kept = max(len(predictive), _parts_within(2**16, posterior, 32 if gibbs.is_slow else 8))
        posterior = posterior.thinned(self.count * -(-kept // self.count))
        seconds = time.perf_counter() - began
        stats = {"sweep": np.indices(traces.shape[1:])[1]}
        return posterior, predictive, Convergence(r_hat, ess, 0, seconds, stats, "gibbs", error)

    def _round(
        self, gibbs: Sampler, states: list[Any], length: int, rng: np.random.Generator
    ) -> tuple[list[Any], Any, Array]:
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


def announce(latent: LatentRows, chains: int, is_hierarchical: bool) -> None:
    """Before any work is done, refuse what will not fit in memory, and say if it takes minutes."""
    d = latent.rows.n_features
    remedy = "A diagonal model such as BayesianDiagonalLDA takes seconds, as do fewer features."
    if len(latent.open) > 100 * d:
        remedy = "With so many rows, the plug-in form gives nearly the same answer far sooner."
    if latent.components.structure.is_full:
        numbers = (100 + 10 * chains) * len(latent.components.served) * d**2
        require_memory(numbers, f"Gibbs sampling on {d:,} features", remedy)
    sweeps = chains * (_WARM_UP + _SHORTEST) + 30  # and about as many steps of EM
    if (seconds := sweeps * sweep_work(latent, is_hierarchical) / _WORK_A_SECOND) > _LONG_WAIT:
        warn(
            f"Gibbs sampling on {d:,} features "
            f"will take about {seconds / 60:,.0f} minutes. {remedy}"
        )


def sweep_work(latent: LatentRows, is_hierarchical: bool) -> float:
    """Multiplications, roughly: d³ for each matrix and d² for each open row.

    The overhead of NumPy's calls counts as 50 more features, and as two more matrices.
    """
    n, d = latent.open.X.shape
    width = 50 + d * latent.components.structure.is_full
    matrices = 2 + len(latent.components.served) * (5 if is_hierarchical else 1)
    return (d + 50) * width * (matrices * width + n)


def _parts_within(numbers: float, posterior: Any, least: int) -> int:
    return max(int(numbers // posterior.numbers), least)


def _slowest(traces: Array) -> Array:
    """The few quantities that change least from one sweep to the next, as (chains · sweeps, …)."""
    spread = traces.std(axis=(1, 2))
    varying = np.flatnonzero(spread > 1e-9 * np.abs(traces).max(axis=(1, 2)))
    change = np.square(np.diff(traces[varying])).sum(axis=(1, 2)) / spread[varying] ** 2
    return traces.reshape(len(traces), -1)[varying[np.argsort(change)[:_SLOWEST]]].T
