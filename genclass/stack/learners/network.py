"""A neural network with one hidden layer, for boundaries that are oblique and curved."""

from dataclasses import dataclass

import numpy as np

from genclass.core.matrices import Matrix, low_rank
from genclass.core.rows import Array
from genclass.stack.learners.folded import Folded, softmax

_UNITS = 48
_BATCH = 256
_EPOCHS, _STEPS = 16, (50, 800)  # the fewest and the most
_DECAY = 0.2  # the precision of the normal prior on every weight
_RATE, _MOMENTUM, _MEMORY = 0.12, 0.8, 0.95  # of Adam


@dataclass(frozen=True, eq=False)
class Network:
    """scores = output · max(0, hidden · z + bias)."""

    hidden: Array  # (F, units, d)
    bias: Array  # (F, units, 1)
    output: Array  # (F, K, units)

    @classmethod
    def of(cls, rows: Folded, rng: np.random.Generator) -> "Network":
        """Trained on features that are whitened within the classes, which takes far fewer steps."""
        (F, _, n), d = rows.weights.shape, rows.Z.shape[1]
        metrics = [_within(rows, f) for f in range(F)]
        Z = np.ones((F, n, d + 1), np.float32)
        Z[..., :d] = [metric.whiten(rows.Z) for metric in metrics]
        hidden, output = _trained(Z, rows, rng)
        # Whitening is linear, so the hidden layer absorbs it.
        absorbed = [m.solve(m.colour(w[:, :d])) for m, w in zip(metrics, hidden, strict=True)]
        return cls(np.array(absorbed, np.float32), hidden[..., d:].copy(), output.mT.copy())

    def scores(self, Z: Array) -> Array:
        return self.output @ np.maximum(self.hidden @ Z.T + self.bias, 0)


def _within(rows: Folded, fold: int) -> Matrix:
    """The covariance within the classes, shrunk toward its diagonal."""
    weights, (K, _), d = rows.weights[fold], rows.indicators.shape, rows.Z.shape[1]
    means = rows.indicators * weights @ rows.Z / rows.class_count[fold]
    n = float(weights.sum())
    dof, shrinkage = max(n - K, 0) + 2, min(0.9, 0.1 + d / (d + n))
    residuals = ((rows.Z - rows.indicators.T @ means) * np.sqrt(weights.T / dof)).astype(float)
    base = shrinkage * np.vecdot(residuals.T, residuals.T) + 2 / dof
    return low_rank(base, np.sqrt(1 - shrinkage) * residuals)


def _trained(Z: Array, rows: Folded, rng: np.random.Generator) -> list[Array]:
    """The two layers' weights, (F, units, d + 1) and (F, units, K)."""
    (F, n, d), K = Z.shape, len(rows.indicators)
    count = -(-n // _BATCH)
    batches = [
        (Z[:, i::count].copy(), rows.indicators[:, i::count].copy(), rows.weights[..., i::count])
        for i in range(count)
    ]
    weights, gradient, mean, square = np.zeros((4, F, max(_UNITS, K), d + K), np.float32)
    hidden, output = np.split(weights, [d], axis=2)
    hidden[:] = rng.standard_normal(hidden.shape) / (2 * np.sqrt(d))
    steps = int(np.clip(_EPOCHS * count, *_STEPS))
    for step in range(1, steps + 1):
        batch, indicators, repeats = batches[step % count]
        units = hidden @ batch.mT
        np.maximum(units, 0, out=units)
        error = softmax(output.mT @ units + rows.log_shares) - indicators
        error *= repeats * count
        gradient[..., d:] = units @ error.mT
        gradient[..., :d] = (output @ error * (units > 0)) @ batch
        gradient += _DECAY * weights
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient * gradient - square)
        rate = _RATE * min(1, 2 * (1 - step / steps) + 0.02) * (_STEPS[0] / steps) ** 0.4
        rate *= (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        weights -= rate * mean / (np.sqrt(square) + 1e-3)
    return [hidden, output]
