"""The log-spline densities in PyMC."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.convergence import Convergence
from genclass.core.rows import Array, positions_in
from genclass.families.naive.kernel.spline_fit import RELUCTANCE, SplinePrior, widths
from genclass.families.naive.kernel.splines import N_WAVES, TAIL, SplineDraws, waves
from genclass.mcmc import sampler
from genclass.mcmc.distributions import Tensor, custom, open_model, register, times
from genclass.mcmc.labels import labelled
from genclass.mcmc.sampler import Draws, Settings
from genclass.mcmc.terms import Term
from genclass.mcmc.transforms import Scaled


def observe_splines(prior: SplinePrior, feature: str) -> None:
    """The priors, and the features given y, in the current model. `feature` names the dimension."""
    open_model().add_coord("wave", range(N_WAVES))
    cells = "class_label", feature
    constants = _constants(prior, 0, 1)
    nodes = pt.constant(constants["nodes"])
    spans = pt.constant(widths(constants["nodes"]))
    X, y = labelled(feature)

    def weight(spread: Tensor) -> Tensor:
        return pm.Normal("weight", 0, spread, dims=(*cells, "wave"), transform=Scaled())

    def log_density(X: Tensor, y: Tensor, log_shares: Tensor) -> Tensor:
        y = y.astype("int64")
        heights = (log_shares - pt.log(spans))[y]
        each = _spline(pt.where(pt.isnan(X), 0, X), nodes[y], heights, prior.rounding)
        return pt.where(pt.isnan(X), 0, each)

    def draw(y: Tensor, log_shares: Tensor) -> Tensor:
        """A node, and then a point of the span around it."""
        y = y.astype("int64")
        node = (
            y[:, None],
            positions_in(prior.rounding),
            pm.Categorical.dist(logit_p=log_shares[y]),
        )
        ends = nodes[..., :1] + spans.cumsum(axis=-1)
        return pm.Uniform.dist((ends - spans)[node], ends[node])

    def typical(y: Tensor, log_shares: Tensor) -> Tensor:
        return pt.constant(prior.origin)[y.astype("int64")]

    origin = Scaled(prior.origin, prior.unit)
    log_shares = Term(_log_shares, constants).of_constants(cells, origin, weight)
    distribution = custom("LogSpline", 0, log_density, draw, typical, y, log_shares)
    name = "x" if feature == "feature" else "x_kernel"
    register(name, distribution, observed=X, dims=("row", feature))


def _spline(X: Tensor, nodes: Tensor, heights: Tensor, rounding: Array) -> Tensor:
    """The line through the heights (n, d, G), averaged over the interval that rounds to each cell,
    and with the tails of `LogSplines`.
    """
    gaps, rises = pt.diff(nodes), pt.diff(heights)
    width = rounding[:, None] / gaps
    end = (X[..., None] - nodes[..., :-1]) / gaps + width / 2
    low, high = (end - width).clip(0, 1), end.clip(0, 1)
    passed = (high - low) * (high + low) / (2 * width) + ((end - 1) / width).clip(0, 1)
    result = heights[..., 0] + (passed * rises).sum(axis=-1)
    for last, sign in (0, -1), (-1, 1):
        excess = pt.maximum(sign * (X - nodes[..., last]) / gaps[..., last], 0)
        result -= pt.maximum(-sign * rises[..., last], 1) * TAIL * pt.log1p(excess / TAIL)
    return result


def sample_splines(
    prior: SplinePrior, counts: Array, settings: Settings
) -> tuple[SplineDraws, Convergence]:
    def checked(draws: Draws) -> list[Array]:
        return [draws[name] for name in ("centre", "variance", "roughness")]

    # The information of the counts on the waves, beyond what a normal's log density can fit.
    roots = np.sqrt(counts + 1e-3)[..., None]
    normal = np.linalg.qr(roots * prior.z[..., None] ** np.arange(3))[0]
    beyond = roots * waves() - normal @ (normal.mT @ (roots * waves()))
    _, spread, axes = np.linalg.svd(beyond, full_matrices=False)
    data = _constants(prior, prior.origin, prior.unit)
    data |= {"counts": counts, "axes": axes, "information": spread**2}
    draws, convergence = sampler.sample(_posterior, (), data, settings, checked)
    return prior.draws(**draws), convergence


def _posterior(counts: Tensor, axes: Tensor, information: Tensor, **constants: Tensor) -> None:
    def weight(spread: Tensor) -> Tensor:
        """Along the `axes`, the weights keep their prior and are nearly independent."""
        sd = (spread**-2 + information) ** -0.5
        rotated = sd * pm.Flat("weight noise", shape=tuple(information.shape))
        pm.Potential("weight prior", (pt.log(sd / spread) - (rotated / spread) ** 2 / 2).sum())
        return pm.Deterministic("weight", times(rotated, axes))

    pm.Potential("log likelihood", (counts * _log_shares(None, None, weight, **constants)).sum())


def _constants(prior: SplinePrior, origin: Any, unit: Any) -> dict[str, Array]:
    """For the features (x − origin) / unit."""
    mean, strength, shape, rate = prior.centre_and_variance
    ones = np.ones_like(prior.origin)
    nodes = (prior.origin - origin + prior.unit * prior.z.transpose(2, 0, 1)) / unit
    return {
        "mean": (mean - origin) / unit,
        "strength": strength * ones,
        "shape": shape * ones,
        "rate": rate / unit**2,
        "most": prior.roughness * ones,
        "nodes": nodes.transpose(1, 2, 0),
        "log_widths": np.log(widths(prior.z)),
    }


def _log_shares(
    cells: tuple[str, str] | None,
    transform: Scaled | None,
    weight: Callable[[Tensor], Tensor],
    mean: Tensor,
    strength: Tensor,
    shape: Tensor,
    rate: Tensor,
    most: Tensor,
    nodes: Tensor,
    log_widths: Tensor,
) -> Tensor:
    """Make the variables, over the dimensions `cells`. Return the log probability of each node.

    `transform` is that of the centre, and `weight` makes the normal weights of the waves.
    """
    variance = pm.InverseGamma("variance", shape, rate, dims=cells)
    centre = pm.Normal(
        "centre", mean, pt.sqrt(variance / strength), dims=cells, default_transform=transform
    )
    roughness = pm.CustomDist(
        "roughness",
        most,
        dist=lambda most, size: most * pm.Beta.dist(1, RELUCTANCE, size=most.shape),
        transform=pm.distributions.transforms.Interval(bounds_fn=lambda *_: (0, most)),
        dims=cells,
    )
    gaps = nodes - centre[..., None]
    heights = weight(roughness[..., None] * np.ones(N_WAVES)) @ waves().T - gaps**2 / (
        2 * variance[..., None]
    )
    return pt.special.log_softmax(heights + log_widths, axis=-1)
