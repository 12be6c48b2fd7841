"""Run NUTS: compile once per shape, sample, and check the result, which nutpie does not."""

import time
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pymc as pm
from arviz_stats.base import array_stats
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from genclass.core.convergence import Convergence
from genclass.core.rows import Array

type Draws = dict[str, Array]  # by name, each (chains · draws, …), one chain after another

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
_compiled: dict[Hashable, Any] = {}


@dataclass(frozen=True)
class Settings:
    draws: int
    chains: int
    seed: int
    target_accept: float = 0.8
    tune: int = 400


def sample(
    build: Callable[..., None],
    shape: tuple[Hashable, ...],
    data: Mapping[str, Any],
    settings: Settings,
    derive: Callable[[Draws], Draws] = dict,
) -> tuple[Draws, Convergence]:
    """Sample the model whose variables `build(*shape, **data)` makes.

    `build` runs inside a `pm.Model`, once for each `shape`, and gets the data as `pm.Data`. So
    `shape` must hold all that fixes the size of a variable. `derive` turns the draws of the model's
    variables into those that are checked and returned.
    """
    if (build, shape) not in _compiled:
        with pm.Model(check_bounds=False) as model:
            build(*shape, **{name: pm.Data(name, value) for name, value in data.items()})
        _compiled[build, shape] = nutpie.compile_pymc_model(model)
    return run(_compiled[build, shape].with_data(**data), settings, derive)


def run(
    compiled: Any, settings: Settings, derive: Callable[[Draws], Draws] = dict
) -> tuple[Draws, Convergence]:
    """Sample a model that nutpie has compiled, and warn if the draws cannot be trusted."""
    start = time.perf_counter()
    trace = _trace(compiled, settings)
    seconds = time.perf_counter() - start
    variables = trace.posterior.data_vars.items()
    draws = derive({name: np.concatenate(values.to_numpy()) for name, values in variables})
    stats = {ours: trace.sample_stats[theirs].to_numpy() for ours, theirs in _STATS.items()}
    convergence = Convergence(
        *_mixing(draws, settings.chains), int(stats["diverging"].sum()), seconds, stats
    )
    if problems := convergence.problems:
        warnings.warn(" ".join(["NUTS did not converge.", *problems]), ConvergenceWarning, 2)
    return draws, convergence


def _trace(compiled: Any, settings: Settings) -> Any:
    total = settings.chains * (settings.tune + settings.draws)
    with tqdm(desc="NUTS", total=total, unit="draw", delay=3, leave=False, disable=None) as bar:
        # Not blocking, since nutpie would answer an interrupt with the draws that it has so far.
        sampler = nutpie.sample(
            compiled,
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            seed=settings.seed,
            target_accept=settings.target_accept,
            save_warmup=False,
            blocking=False,
            progress_bar=False,
            progress_callback=lambda chains: bar.update(
                sum(chain.finished_draws for chain in chains) - bar.n
            ),
        )
        try:
            return sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise


def _mixing(draws: Draws, chains: int) -> tuple[float, float]:
    """The largest R-hat and the lowest bulk ESS."""
    values = np.hstack([array.reshape(len(array), -1) for array in draws.values()]).T
    values = values[np.unique(values[:, :: max(values.shape[1] // 8, 1)], True, axis=0)[1]]
    varying = np.ptp(values, axis=1) > 0  # such as the diagonal of a correlation matrix
    values = values[varying] if varying.any() else values
    chains = max(chains, 2)  # a single chain is compared with itself, half against half
    values = values[:, : values.shape[1] // chains * chains].reshape(len(values), chains, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(array_stats.rhat(values).max()), float(array_stats.ess(values).min())
