"""Integrate missing cells out of a row's density, in compiled code.

With precision P, the distance of a row's observed cells is the least rᵀ P r over its missing ones,
and log |Σ_oo| = log |Σ| + log |P_mm|. So a row costs one factorisation of the size of its hole.
"""

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply

from genclass.core.rows import Array
from genclass.mcmc.loops import Loops, Tensor


def integrate_holes(
    residuals: Tensor, missing: Tensor, weights: Tensor, precision: Tensor
) -> tuple[Tensor, Tensor]:
    """Residuals (K, n, d) with the missing ones at that minimum, and Σ weight · log |P_mm|."""
    residuals = residuals * (1 - missing)
    filling, log_det, _ = _Fill().make_node(residuals, missing, weights, precision).outputs
    return residuals + filling, log_det


def _fill(residuals: Array, missing: Array, weights: Array, P: Array) -> tuple[Array, Array, Array]:
    """−P_mm⁻¹ P_mo r_o for each row, the weighted sum of log |P_mm|, and that of P_mm⁻¹."""
    K, n, d = residuals.shape
    filling, log_det, slope = np.zeros(residuals.shape), 0.0, np.zeros(P.shape)
    hole, block = np.empty(d, np.int64), np.empty((d, d + 1))
    for k in range(K):
        g = min(k, len(P) - 1)
        for i in range(n):
            m = 0
            for j in range(d):
                hole[m] = j
                m += missing[k, i, j] > 0
            for a in range(m):  # [P_mm | P_mo r_o]
                block[a, m] = 0
                for b in range(m):
                    block[a, b] = P[g, hole[a], hole[b]]
                for j in range(d):
                    block[a, m] += P[g, hole[a], j] * residuals[k, i, j]
            for a in range(m):  # Gauss–Jordan, in place, to [P_mm⁻¹ | P_mm⁻¹ P_mo r_o]
                pivot, block[a, a] = block[a, a], 1
                log_det += weights[k, i] * np.log(pivot)
                for b in range(m + 1):
                    block[a, b] /= pivot
                for c in range(m):
                    if c != a:
                        share, block[c, a] = block[c, a], 0
                        for b in range(m + 1):
                            block[c, b] -= share * block[a, b]
            for a in range(m):
                filling[k, i, hole[a]] = -block[a, m]
                for b in range(m):
                    slope[g, hole[a], hole[b]] += weights[k, i] * block[a, b]
    return filling, np.array(log_det), slope


class _Fill(Loops):
    run = staticmethod(_fill)

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [inputs[0].type(), pt.dscalar(), inputs[3].type()])

    def pullback(self, inputs: Tensor, outputs: Tensor, cotangents: Tensor) -> list[Tensor]:
        return [*(disconnected_type() for _ in range(3)), cotangents[1] * outputs[2]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        # The filling minimises the distance, so a change in it changes nothing to first order.
        return [*[[False] * 3] * 3, [False, True, False]]
