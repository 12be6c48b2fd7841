"""Run NUTS: compile once, sample, and check the result, which nutpie does not."""

import math
import pickle
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from genclass.core.bayes.convergence import LEAST_ESS, Convergence, mixing
from genclass.core.bayes.sampled import Variable
from genclass.core.progress import step
from genclass.core.resources import SCIPY_BLAS
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.mcmc.native import Native

type Draws = dict[str, Array]  # by name, each (chains · draws, …), one chain after another
type Checked = Callable[[Draws], Iterable[Array]]

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
_CAREFUL = 0.97
_compiled: dict[Hashable, Native] = {}
_lock = RLock()


@frozen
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
    checked: Checked = dict.values,
) -> tuple[Draws, Convergence]:
    """Sample the model whose variables `build(*shape, **data)` makes.

    `build` runs inside a `pm.Model`, once for each `shape`. It gets the data as `pm.Data` whose
    lengths are unknown unless they are 1, so one compilation serves tables of every size. `checked`
    gives the quantities whose chains must agree.
    """
    key = build, shape, *((name, *_known_lengths(value)) for name, value in data.items())
    with pytensor_in_use():
        if key not in _compiled:
            _compiled[key] = compiled(lambda **inputs: build(*shape, **inputs), data)
    return run(_compiled[key], data, settings, checked)


@contextmanager
def pytensor_in_use() -> Iterator[None]:
    """In double precision, and one thread at a time, since PyTensor's settings are global."""
    with _lock, pytensor.config.change_flags(floatX="float64"):
        yield


@pytensor_in_use()
def compiled(
    build: Callable[..., Any], data: Mapping[str, Any], coords: dict[str, Array] | None = None
) -> Native:
    """The model whose variables `build(**data)` makes."""
    with pm.Model(coords=coords, check_bounds=False) as model:
        build(**(inputs := tensors(data)))
    return native(model, inputs)


@pytensor_in_use()
def native(model: pm.Model, inputs: Mapping[str, Any], unrecorded: Collection[str] = ()) -> Native:
    folder = pytensor.config.base_compiledir / "numba"
    try:
        with step("Compiling the model for NUTS"):
            return Native(model, inputs, unrecorded)
    except (EOFError, pickle.UnpicklingError, OSError) as error:
        raise OSError(
            f"The folder of compiled models is damaged or cannot be written ({error}). Delete "
            f"{folder}, which PyMC fills again, or name another folder by setting the environment "
            "variable PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from error


def tensors(data: Mapping[str, Any]) -> dict[str, Any]:
    """The data as floats in the current model."""
    return {
        name: pm.Data(name, np.asarray(value, dtype=float), shape=_known_lengths(value))
        for name, value in data.items()
    }


def named_draws(
    model: pm.Model, draws: Draws, known: Mapping[str, Any] = {}
) -> dict[str, Variable]:
    """With the dimensions that the model gives them, or that are `known`, or else ArviZ's."""

    def dims(name: str) -> tuple[str, ...]:
        stated = model.named_vars_to_dims.get(name) or known.get(name)
        stated = stated or [None] * (draws[name].ndim - 1)
        return tuple(dim or f"{name}_dim_{i}" for i, dim in enumerate(stated))

    return {name: (dims(name), values) for name, values in draws.items()}


def _known_lengths(value: Any) -> tuple[int | None, ...]:
    return tuple(1 if length == 1 else None for length in np.shape(value))


def run(
    model: Native,
    data: Mapping[str, Any],
    settings: Settings,
    checked: Checked = dict.values,
) -> tuple[Draws, Convergence]:
    """Sample a compiled model, and warn if the draws cannot be trusted."""
    with pytensor_in_use():
        ready, shapes = model.with_data({k: np.asarray(v, dtype=float) for k, v in data.items()})
    start = time.perf_counter()
    trace = _trace(ready, settings)
    seconds = time.perf_counter() - start
    values = np.concatenate(trace.posterior["values"].to_numpy())
    parts = np.split(values, np.cumsum([*map(math.prod, shapes.values())])[:-1], axis=1)
    pairs = zip(shapes.items(), parts, strict=True)
    draws = {
        name: part.reshape(len(part), *shape).copy()
        for (name, shape), part in pairs
        if not name.endswith(" noise")  # the sampler's own coordinates
    }
    stats = {ours: trace.sample_stats[theirs].to_numpy() for ours, theirs in _STATS.items()}
    convergence = Convergence(
        *mixing(checked(draws), settings.chains), int(stats["diverging"].sum()), seconds, stats
    )
    # Smaller steps usually cure a few divergences, or a chain that sticks in a narrow tail. Many
    # divergences mean a fault that they would only slow.
    diverged = stats["diverging"].mean()
    stuck = convergence.ess < LEAST_ESS <= len(values) / 10
    if settings.target_accept < _CAREFUL and (diverged or stuck) and diverged < 0.1:
        return run(model, data, replace(settings, target_accept=_CAREFUL), checked)
    convergence.warn_of_problems("NUTS did not converge.", ConvergenceWarning)
    return draws, convergence


def _trace(model: Any, settings: Settings) -> Any:
    limits = (p["num_threads"] for p in threadpool_info() if SCIPY_BLAS not in p["filepath"])
    cores = min([settings.chains, *limits])
    with step("NUTS", settings.chains * (settings.tune + settings.draws)) as current:

        def count(chains: Any) -> None:
            current.done = sum(chain.finished_draws for chain in chains)

        # Not blocking, since nutpie would answer an interrupt with the draws that it has so far.
        sampler = nutpie.sample(
            model,
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=cores,
            seed=settings.seed,
            target_accept=settings.target_accept,
            save_warmup=False,
            blocking=False,
            progress_bar=False,
            progress_callback=count,
        )
        try:
            return sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
