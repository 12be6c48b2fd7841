"""The weights of a mixture whose components are known."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from genclass.core.arithmetic import normalised
from genclass.core.rows import Array


def likeliest_shares(likelihood: Array, added: float = 0.0, repeats: Any = 1) -> Array:
    """The π that maximise Σ log(L π), with `added` rows known to be of each class.

    At the maximum of mean(log L w) − Σ w the w sum to 1, so bounds are the only constraint.
    """
    K = likelihood.shape[1]
    repeats = np.full(len(likelihood), repeats)
    n = repeats.sum() + K * added

    def loss(weights: Array) -> tuple[float, Array]:
        mixture = likelihood @ weights
        fit = repeats @ np.log(mixture) + added * np.log(weights).sum()
        return weights.sum() - fit / n, 1 - ((repeats / mixture) @ likelihood + added / weights) / n

    return normalised(least_among_positive(loss, np.full(K, 1 / K), 1e-9 / n))


def least_among_positive(
    loss: Callable[[Array], tuple[float, Array]], start: Array, floor: float
) -> Array:
    """Where a convex loss, which comes with its gradient, is least: to nearly all digits."""
    return optimize.minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(floor),
        options={"ftol": 0, "gtol": 1e-10},
    ).x
