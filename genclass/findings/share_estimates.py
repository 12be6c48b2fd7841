"""The mix of classes in unlabelled rows, from each row's likelihood L_k under each class."""

import numpy as np
from scipy import special

from genclass.core.arithmetic import normalised
from genclass.core.rows import Array
from genclass.core.shares import likeliest_shares

_GRID = np.linspace(0.01, 0.99, 50)


def share_intervals(likelihood: Array, count: Array, prob: float) -> tuple[Array, Array, Array]:
    """The likeliest shares and their bounds, for a model fitted to `count` rows of each class.

    The estimate solves mean(g) = 1 for g = L / (L π), so a row moves it by J⁻¹ g / n, where
    J = mean(g gᵀ). That varies over the batch. Its mean in class k is uncertain too, as the mean of
    count[k] training rows would be. The bounds are Wilson's, with what these two variances have
    beyond a binomial's added on, and widened to every share that a score test accepts.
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
    lower, upper = (centre - half).clip(0, shares), (centre + half).clip(shares, 1)
    for k in range(K):
        others = normalised(np.delete(inner, k))
        pair = np.array([likelihood[:, k], np.delete(likelihood, k, axis=1) @ others])
        plausible = _plausible(
            pair, np.array([1 / count[k], others**2 @ (1 / np.delete(count, k))]), z2
        )
        lower[k], upper[k] = plausible.min(initial=lower[k]), plausible.max(initial=upper[k])
    return shares, lower, upper


def _plausible(pair: Array, noise: Array, z2: float) -> Array:
    """The shares of the first of two classes that the error of their training rows leaves open.

    The variances above vanish at a share of 0 or 1, which a weak model reaches easily. This score
    test takes them at each share in turn. `noise` is 1 / each class's training rows.
    """
    accepted = []
    for shares in np.c_[_GRID, 1 - _GRID]:
        ratios = pair / (shares @ pair)
        score = ratios[0] - ratios[1]
        variances = [np.cov(score, aweights=weights + 1e-12, ddof=0) for weights in ratios]
        accepted.append(score.mean() ** 2 <= z2 * (shares**2 * noise) @ variances)
    return _GRID[accepted]
