"""Compile a PyMC model once for data of every size, and keep the machine code on disk.

This fills in a private record of nutpie and calls PyTensor's cache, so both are pinned. The public
routes cost too much. `compile_pymc_model` with `with_data` fixes the number of variables, so each
new table compiles again, and each new process links again for seconds. `from_pyfunc` returns to
Python for every gradient, which triples the time of a small fit and keeps the chains on one core.
Here the sizes travel with the data, in one buffer.
"""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from nutpie.compile_pymc import CompiledPyMCModel
from pymc.initial_point import make_initial_point_expression
from pytensor.graph import ancestors, graph_replace
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from pytensor.tensor.sharedvar import TensorSharedVariable

from genclass.core.arithmetic import keyed
from genclass.core.rows import Array

type Shapes = dict[str, tuple[int, ...]]

# The two C functions that nutpie calls. It treats a positive result as a divergence.
_LOG_DENSITY = "int64(uint64, CPointer(double), CPointer(double), CPointer(double), voidptr)"
_EXPAND = "int64(uint64, uint64, CPointer(double), CPointer(double), voidptr)"
_SOURCES = {
    _LOG_DENSITY: """
def entry(size, point_at, result_at, value_at, buffer_at):
    try:
        point, result = carray(point_at, size), carray(result_at, size)
        table = carray(buffer_at, {table}, np.int64)
        data = carray(buffer_at, table[0], np.float64)
        outputs = graph({arguments})
        value_at[0], at = outputs[0].item(), 0
        {copies}
        total = value_at[0]
        for slope in result:
            total += slope
        return 0 if np.isfinite(total) else 3
    except Exception:
        return 1
""",
    _EXPAND: """
def entry(size, result_size, point_at, result_at, buffer_at):
    try:
        point, result = carray(point_at, size), carray(result_at, result_size)
        table = carray(buffer_at, {table}, np.int64)
        data = carray(buffer_at, table[0], np.float64)
        outputs, at = graph({arguments}), 0
        {copies}
        return 0
    except Exception:
        return -2
""",
}


class Native:
    """A model in which the `pm.Data` in `data` may change, and any size may depend on them."""

    def __init__(
        self, model: pm.Model, data: Mapping[str, Any], unrecorded: Collection[str] = ()
    ) -> None:
        self._names = list(data)
        free = model.value_vars
        slots = {name: shared.type.clone(dtype="float64")(name) for name, shared in data.items()}
        inputs = [*free, *slots.values()]
        names = model.named_vars.keys() - unrecorded
        recorded = [v for v in model.unobserved_value_vars if v.name in names]
        self._recorded = [variable.name for variable in recorded]
        start = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        start, recorded, [log_density] = (
            unshared(outputs, {data[name]: slot for name, slot in slots.items()})
            for outputs in (start, recorded, [model.logp()])
        )
        stable: Any = pm.pytensorf.rewrite_pregrad(log_density)
        slopes: Any = pt.grad(stable, free)
        with model:
            self._log_density = _c_function(_LOG_DENSITY, inputs, len(free), [stable, *slopes])
            self._expand = _c_function(_EXPAND, inputs, len(free), recorded)
        at_start = graph_replace(recorded, keyed(free, start), strict=False)
        self._start = pytensor.function(
            inputs[len(free) :], [*start, *at_start], mode="FAST_COMPILE", on_unused_input="ignore"
        )

    def with_data(self, data: Mapping[str, Array]) -> tuple[CompiledPyMCModel, Shapes]:
        """What nutpie samples, as one vector "values", and the variables that stand in it."""
        arrays = [data[name] for name in self._names]
        values = self._start(*arrays)
        free = values[: -len(self._recorded)]
        recorded = values[-len(self._recorded) :]
        start = np.concatenate(free, axis=None)
        size = sum(v.size for v in recorded)
        compiled = CompiledPyMCModel(
            compiled_logp_func=self._log_density,
            compiled_expand_func=self._expand,
            initial_point_func=lambda seed: np.random.default_rng(seed).uniform(
                start - 1, start + 1
            ),
            user_data=_buffer(free, arrays),
            _n_dim=len(start),
            n_expanded=size,
            shape_info=(["values"], [slice(size)], [(size,)]),
            _shapes={"values": (size,)},
            **dict.fromkeys(["logp_func", "expand_func"]),
            **{name: {} for name in ("dims", "_coords", "shared_data", "shared_var_keys")},
        )
        return compiled, {n: v.shape for n, v in zip(self._recorded, recorded, strict=True)}


def unshared(outputs: list[Any], slots: dict[Any, Any]) -> list[Any]:
    """With plain inputs for some variables, and constants for other shared ones, such as dims."""
    new = {variable: slot.astype(variable.dtype) for variable, slot in slots.items()}
    by_name = {variable.name: slot for variable, slot in new.items()}  # PyMC may have copied them
    for v in ancestors(outputs, blockers=slots):
        if isinstance(v, TensorSharedVariable):
            new[v] = by_name[v.name] if v.name and v.name in by_name else pt.constant(v.get_value())
    return graph_replace(outputs, list(new.items()), strict=False)


def _buffer(free: Sequence[Array], data: Sequence[Array]) -> Array:
    """The total length; each array's start, stop and shape; then the data's values."""
    table = []
    header = 1 + sum(2 + array.ndim for array in (*free, *data))
    for arrays, at in ((free, 0), (data, header)):
        for array in arrays:
            table += [at, at := at + array.size, *array.shape]
    return np.concatenate([np.array([at, *table], np.int64).view(float), *data], axis=None)


def _c_function(signature: str, inputs: list[Any], n_free: int, outputs: list[Any]) -> Any:
    """The graph as a C function that finds its inputs by the table of `_buffer`."""
    graph = pm.pytensorf.compile(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
    function: Any
    function, key = numba_funcify_and_cache_key(graph.maker.fgraph)
    arguments = []
    at = 1
    for i, variable in enumerate(inputs):
        shape = "".join(f"table[{at + 2 + axis}], " for axis in range(variable.ndim))
        source = "point" if i < n_free else "data"
        arguments.append(f"{source}[table[{at}] : table[{at + 1}]].reshape(({shape}))")
        at += 2 + variable.ndim
    first = signature == _LOG_DENSITY
    copies = "; ".join(f"at = put(result, at, outputs[{i}])" for i in range(first, len(outputs)))
    source = _SOURCES[signature].format(table=at, arguments=", ".join(arguments), copies=copies)
    # As a function of its own, the whole graph would go through the optimiser a second time.
    inlined = numba.njit(inline="always")(function.py_func)
    names = {"__name__": __name__, "np": np, "carray": numba.carray, "put": _put, "graph": inlined}
    key = key and sha256(f"{key}{source}".encode()).hexdigest()
    entry = compile_numba_function_src(source, "entry", names, cache_key=key)
    return numba.cfunc(signature, cache=key is not None)(entry)


@numba.njit
def _put(result: Array, at: int, values: Array) -> int:
    for value in values.flat:
        result[at] = value
        at += 1
    return at
