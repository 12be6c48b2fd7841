"""Operations that Numba compiles from plain loops."""

import inspect
from collections.abc import Callable
from typing import Any
from zlib import crc32

import numba
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key


class Loops(Op):
    """An operation that Numba compiles from `run`, a function with several results."""

    __props__ = ()
    run: Callable[..., Any]

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        for storage, result in zip(output_storage, self.run(*inputs), strict=True):
            storage[0] = result


@register_funcify_default_op_cache_key(Loops)
def _compiled(op: Loops, **_: Any) -> Any:
    version = crc32(inspect.getsource(op.run).encode())  # the cache must not outlive a change
    return numba.njit(op.run, error_model="numpy", fastmath={"reassoc", "contract"}), version
