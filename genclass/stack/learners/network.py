"""A neural network with one hidden layer, for boundaries that are oblique and curved."""

import numpy as np

from genclass.core.log_space import softmax
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.stack.learners.folded import Folded

_UNITS = 48
_BATCH = 256
_EPOCHS, _STEPS = 16, (50, 800)  # the fewest and the most
_DECAY = 0.2  # the precision of the normal prior on every weight
_RATE, _MOMENTUM, _MEMORY = 0.12, 0.8, 0.95  # of Adam


@frozen
class Network:
    """scores = output · max(0, hidden · z + bias)."""

    hidden: Array  # (F, units, d)
    bias: Array  # (F, units, 1)
    output: Array  # (F, K, units)

    @classmethod
    def of(cls, rows: Folded, rng: np.random.Generator, effort: int) -> "Network":
        hidden, output = _trained(
            np.pad(rows.Z, ((0, 0), (0, 1)), constant_values=1), rows, rng, effort
        )
        return cls(hidden[..., :-1].copy(), hidden[..., -1:].copy(), output.mT.copy())

    def project(self, Z: Array) -> Array:
        return self.hidden @ Z.T

    def scores(self, projected: Array, squared_lengths: Array) -> Array:
        return self.output @ np.maximum(projected + self.bias, 0)


def _trained(Z: Array, rows: Folded, rng: np.random.Generator, effort: int) -> list[Array]:
    """The two layers' weights, (F, units, d + 1) and (F, units, K)."""
    F = len(rows.weights)
    n, d = Z.shape
    K = len(rows.indicators)
    count = -(-n // _BATCH)
    batches = [
        (Z[i::count].copy(), rows.indicators[:, i::count].copy(), rows.weights[..., i::count])
        for i in range(count)
    ]
    weights, gradient, mean, square = np.zeros((4, F, max(_UNITS, K), d + K), np.float32)
    hidden, output = np.split(weights, [d], axis=2)
    hidden[:] = rng.standard_normal(hidden.shape) / (2 * np.sqrt(d))
    steps = effort * int(np.clip(_EPOCHS * count, *_STEPS))
    for step in range(1, steps + 1):
        batch, indicators, repeats = batches[step % count]
        units = hidden @ batch.mT
        np.maximum(units, 0, out=units)
        error = softmax(output.mT @ units + rows.log_shares, axis=1) - indicators
        error *= repeats * count
        gradient[..., d:] = units @ error.mT
        gradient[..., :d] = (output @ error * (units > 0)) @ batch
        gradient += _DECAY / effort**2 * weights
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient * gradient - square)
        rate = _RATE * min(1, 2 * (1 - step / steps) + 0.02) * (_STEPS[0] * effort / steps) ** 0.4
        rate *= (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        weights -= rate * mean / (np.sqrt(square) + 1e-3)
    return [hidden, output]
