"""The mix of classes in unlabelled rows, from each row's likelihood L_k under each class."""

import numpy as np
from scipy import special

from genclass.core.rows import Array
from genclass.core.shares import likeliest_shares


def share_intervals(likelihood: Array, count: Array, prob: float) -> tuple[Array, Array, Array]:
    """The likeliest shares and their bounds, for a model fitted to `count` rows of each class.

    The estimate solves mean(g) = 1 for g = L / (L π), so a row moves it by J⁻¹ g / n, where
    J = mean(g gᵀ). That varies over the batch. Its mean in class k is uncertain too, as the mean of
    count[k] training rows would be. The bounds are Wilson's, with what these two variances have
    beyond a binomial's added on.
    """
    n, K = likelihood.shape
    shares = likeliest_shares(likelihood)
    # One row spread over the classes keeps J regular where a class is absent.
    inner = likeliest_shares(likelihood, 1 / K)
    scores = np.vstack([likelihood / (likelihood @ inner)[:, None], np.diag(1 / inner)])
    weights = np.append(np.ones(n), np.full(K, 1 / K)) / (n + 1)
    squares = np.linalg.solve(scores.T * weights @ scores, scores.T) ** 2
    overlap = (squares @ weights - inner) / n
    model = squares @ (weights * (scores @ (inner**2 / count))) - inner**2 / count
    extra = (overlap + model).clip(min=0)

    z2 = special.ndtri((1 + prob) / 2) ** 2
    a = 1 + z2 / n
    centre = (shares + z2 / (2 * n)) / a
    half = np.sqrt((centre**2 - (shares**2 - z2 * extra) / a).clip(min=0))
    return shares, (centre - half).clip(0, shares), (centre + half).clip(shares, 1)
