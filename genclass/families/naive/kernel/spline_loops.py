"""The two inner loops of the log-spline model, with their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply

from genclass.core.rows import Array
from genclass.mcmc.distributions import Tensor
from genclass.mcmc.loops import Loops


class _Shrinking(Loops):
    """(information + penalty)^−½, (M, D), and the sum of its logarithms, which takes only one."""

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [tensor.type() for tensor in inputs])

    @staticmethod
    def run(information: Array, penalty: Array) -> tuple[Array, Array]:
        sd, product = np.empty(information.shape), np.ones(len(penalty))
        for m in range(len(sd)):
            for i in range(len(penalty)):
                sd[m, i] = 1 / np.sqrt(information[m, i] + penalty[i])
                product[i] *= sd[m, i]
        return sd, np.log(product)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        slopes = -(outputs[0] ** 2) * (outputs[0] * cotangents[0] + cotangents[1]) / 2
        return [slopes, slopes.sum(axis=0)]


class _LogTotal(Loops):
    """log Σ_g exp(offsets + θ · terms) of each density, and its gradient in θ."""

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [pt.vector(), inputs[0].type()])

    @staticmethod
    def run(theta: Array, terms: Array, offsets: Array) -> tuple[Array, Array]:
        D, P, G = terms.shape
        log_total, gradient, shares = np.empty(D), np.empty((P, D)), np.empty(G)
        for i in range(D):
            for g in range(G):
                shares[g] = offsets[i, g]
            for p in range(P):
                coefficient = theta[p, i]
                for g in range(G):
                    shares[g] += coefficient * terms[i, p, g]
            peak, total = shares[0], 0.0
            for g in range(G):
                peak = max(peak, shares[g])
            for g in range(G):
                shares[g] = np.exp(shares[g] - peak)
                total += shares[g]
            for p in range(P):
                mean = 0.0
                for g in range(G):
                    mean += shares[g] * terms[i, p, g]
                gradient[p, i] = mean / total
            log_total[i] = peak + np.log(total)
        return log_total, gradient

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return [cotangents[0] * outputs[1], *(grad_undefined(self, i, inputs[i]) for i in (1, 2))]


shrinking: Callable[[Tensor, Tensor], Any] = _Shrinking()
log_total: Callable[[Tensor, Tensor, Tensor], Any] = _LogTotal()
