"""Operations on stacks of small matrices as plain loops, which compile and run several times
faster than calls to LAPACK.
"""

import inspect
from collections.abc import Callable
from typing import Any
from zlib import crc32

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from genclass.core.rows import Array

type Tensor = Any


class Loops(Op):
    """An operation that Numba compiles from `run`. Its result is shaped like its input."""

    __props__ = ()
    run: Callable[..., Any]

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        results = self.run(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = result


@register_funcify_default_op_cache_key(Loops)
def _compiled(op: Loops, **_: Any) -> Any:
    version = crc32(inspect.getsource(op.run).encode())  # the cache must not outlive a change
    return numba.njit(op.run, error_model="numpy", fastmath={"reassoc", "contract"}), version


class _LowerInverse(Loops):
    @staticmethod
    def run(lower: Array) -> Array:
        G, d, _ = lower.shape
        inverse = np.zeros((G, d, d))
        for g in range(G):
            for i in range(d):
                inverse[g, i, i] = 1
                for k in range(i):
                    for j in range(k + 1):
                        inverse[g, i, j] -= lower[g, i, k] * inverse[g, k, j]
                for j in range(i + 1):
                    inverse[g, i, j] /= lower[g, i, i]
        return inverse

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        # Right for changes that keep the input triangular, which are all that occur.
        return [-outputs[0].mT @ cotangents[0] @ outputs[0].mT]


class _Cholesky(Loops):
    @staticmethod
    def run(matrices: Array) -> Array:
        G, d, _ = matrices.shape
        lower = np.zeros((G, d, d))
        for g in range(G):
            for i in range(d):
                for j in range(i + 1):
                    rest = matrices[g, i, j]
                    for k in range(j):
                        rest -= lower[g, i, k] * lower[g, j, k]
                    lower[g, i, j] = np.sqrt(rest) if i == j else rest / lower[g, j, j]
        return lower

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        inverse = lower_inverse(outputs[0])
        return [inverse.mT @ _Mirror()(outputs[0].mT @ cotangents[0]) @ inverse / 2]


class _Mirror(Loops):
    """The symmetric matrices with this lower triangle."""

    @staticmethod
    def run(matrices: Array) -> Array:
        G, d, _ = matrices.shape
        result = np.empty((G, d, d))
        for g in range(G):
            for i in range(d):
                for j in range(i + 1):
                    result[g, i, j] = result[g, j, i] = matrices[g, i, j]
        return result


class _Triangle(Loops):
    """Lower triangular matrices from their diagonals (G, d) and the entries below, (G, pairs)."""

    def make_node(self, *inputs: Tensor) -> Apply:
        G, d = inputs[0].type.shape
        return Apply(self, inputs, [pt.tensor(shape=(G, d, d))])

    @staticmethod
    def run(diagonal: Array, below: Array) -> Array:
        G, d = diagonal.shape
        result = np.zeros((G, d, d))
        for g in range(G):
            for i in range(d):
                result[g, i, i] = diagonal[g, i]
                for j in range(i):
                    result[g, i, j] = below[g, i * (i - 1) // 2 + j]
        return result

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return parts(cotangents[0])


class _Parts(Loops):
    """The inverse of `_Triangle`."""

    def make_node(self, *inputs: Tensor) -> Apply:
        G, d, _ = inputs[0].type.shape
        return Apply(self, inputs, [pt.tensor(shape=(G, d)), pt.tensor(shape=(G, None))])

    @staticmethod
    def run(matrices: Array) -> tuple[Array, Array]:
        G, d, _ = matrices.shape
        diagonal, below = np.empty((G, d)), np.empty((G, d * (d - 1) // 2))
        for g in range(G):
            for i in range(d):
                diagonal[g, i] = matrices[g, i, i]
                for j in range(i):
                    below[g, i * (i - 1) // 2 + j] = matrices[g, i, j]
        return diagonal, below

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        pairs = zip(outputs, cotangents, strict=True)
        return [triangle(*(c if isinstance(c.type, pt.TensorType) else 0 * o for o, c in pairs))]


lower_inverse: Callable[[Tensor], Tensor] = _LowerInverse()
cholesky: Callable[[Tensor], Tensor] = _Cholesky()
triangle: Callable[[Tensor, Tensor], Tensor] = _Triangle()
parts: Callable[[Tensor], Tensor] = _Parts()
