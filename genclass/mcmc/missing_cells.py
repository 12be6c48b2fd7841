"""Integrate missing cells out of a row's density, in compiled code.

With precision P, the distance of a row's observed cells is the least rᵀ P r over its missing ones,
and log |Σ_oo| = log |Σ| + log |P_mm|. So a row with m missing cells costs one m × m inverse.
These plain loops spare each row the calls to LAPACK, which would take longer than the arithmetic.
"""

import inspect
from typing import Any
from zlib import crc32

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from genclass.core.rows import Array
from genclass.mcmc.distributions import Tensor


def integrate_out(
    residuals: Tensor, missing: Tensor, precisions: Tensor, groups: Tensor
) -> tuple[Tensor, Tensor]:
    """Residuals (n, d) with the missing ones at that minimum, and each row's log |P_mm|."""
    residuals = pt.where(missing, 0, residuals)
    inputs = residuals, missing, groups, pt.zeros_like(residuals[:, 0]), precisions
    filling, log_det, _ = _Fill().make_node(*map(pt.as_tensor, inputs)).outputs
    return residuals + filling, log_det


def _fill(
    residuals: Array, missing: Array, groups: Array, weights: Array, P: Array
) -> tuple[Array, Array, Array]:
    """Each row's −P_mm⁻¹ P_mo r_o and log |P_mm|, and the weighted sum of P_mm⁻¹."""
    n, d = residuals.shape
    filling, log_det, slope = np.zeros((n, d)), np.zeros(n), np.zeros(P.shape)
    cell = np.empty(d, np.int64)
    block = np.empty((d, d + 1))
    for i in range(n):
        g = min(groups[i], len(P) - 1)
        m = 0
        for j in range(d):
            cell[m] = j
            m += missing[i, j] > 0
        for a in range(m):  # [P_mm | P_mo r_o]
            block[a, m] = 0
            for b in range(m):
                block[a, b] = P[g, cell[a], cell[b]]
            for j in range(d):
                block[a, m] += P[g, cell[a], j] * residuals[i, j]
        for a in range(m):  # Gauss–Jordan, in place, to [P_mm⁻¹ | P_mm⁻¹ P_mo r_o]
            pivot = block[a, a]
            block[a, a] = 1
            log_det[i] += np.log(pivot)
            for b in range(m + 1):
                block[a, b] /= pivot
            for c in range(m):
                if c != a:
                    share = block[c, a]
                    block[c, a] = 0
                    for b in range(m + 1):
                        block[c, b] -= share * block[a, b]
        for a in range(m):
            filling[i, cell[a]] = -block[a, m]
            for b in range(m):
                slope[g, cell[a], cell[b]] += weights[i] * block[a, b]
    return filling, log_det, slope


class _Fill(Op):
    __props__ = ()

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        for storage, result in zip(output_storage, _fill(*inputs), strict=True):
            storage[0] = result

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [inputs[0].type(), inputs[3].type(), inputs[4].type()])

    def pullback(self, inputs: Tensor, outputs: Tensor, cotangents: Tensor) -> list[Tensor]:
        slope = self.make_node(*inputs[:3], cotangents[1], inputs[4]).outputs[2]
        return [*(disconnected_type() for _ in range(4)), slope]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        # The filling minimises the distance, so a change in it changes nothing to first order.
        return [*[[False] * 3] * 4, [False, True, False]]


@register_funcify_default_op_cache_key(_Fill)
def _compiled(op: _Fill, **_: Any) -> Any:
    version = crc32(inspect.getsource(_fill).encode())  # the cache must not outlive a change
    return numba.njit(_fill, error_model="numpy", fastmath={"reassoc", "contract"}), version
