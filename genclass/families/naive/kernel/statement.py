"""The log-spline densities in PyMC: as NUTS samples them, and as a textbook writes them."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.convergence import Convergence
from genclass.core.rows import Array
from genclass.families.naive.kernel.spline_coordinates import whitening
from genclass.families.naive.kernel.spline_fit import RELUCTANCE, Binned, SplinePrior, widths
from genclass.families.naive.kernel.spline_loops import log_total, shrinking
from genclass.families.naive.kernel.splines import N_NODES, N_WAVES, WAVES, design
from genclass.mcmc import sampler
from genclass.mcmc.distributions import Tensor, custom, register
from genclass.mcmc.sampler import Draws, Settings
from genclass.mcmc.transforms import Scaled

# R-hat and ESS are taken on τ and on the log density at these nodes, less that at the first.
_LANDMARKS = [19, 8, 15, 24, 31]


def sample_splines(binned: Binned, settings: Settings) -> tuple[Array, Array, Convergence]:
    """Draws of θ (D, S, 2 + M) and of τ (D, S)."""
    arguments, axes = whitening(binned)

    kept: Draws = {}
    landmarks = design(binned.z)[:, _LANDMARKS]
    contrasts = (landmarks[:, 1:] - landmarks[:, :1]).mT

    def checked(draws: Draws) -> Draws:
        theta = draws["theta"].transpose(2, 0, 1).copy()
        theta[..., 2:] = theta[..., 2:] @ axes.mT
        kept.update(theta=theta, tau=draws["tau"].T)
        return {"tau": draws["tau"], "shape": (theta @ contrasts).swapaxes(0, 1)}

    settings = replace(settings, tune=200)  # the coordinates leave little to tune
    _, convergence = sampler.sample(_whitened, (), arguments, settings, checked)
    return kept["theta"], kept["tau"], convergence


def observe_splines(prior: SplinePrior, binned: Binned, feature: str) -> None:
    """The priors and the binned counts, in the current model. `feature` names the dimension."""
    model, cells = pm.modelcontext(None), ("class_label", feature)
    model.add_coords({"wave": range(N_WAVES), "node": range(N_NODES)})
    mean, strength, shape, rate = prior.centre_and_variance
    variance = pm.InverseGamma("variance", shape, rate, dims=cells)
    units = Scaled(prior.origin, prior.unit)
    centre = pm.Normal("centre", mean, pt.sqrt(variance / strength), dims=cells, transform=units)
    most = np.full(prior.origin.shape, prior.roughness)
    roughness = pm.CustomDist(
        "roughness",
        most,
        dist=lambda most, size: most * pm.Beta.dist(1, RELUCTANCE, size=size),
        transform=pm.distributions.transforms.Interval(0, prior.roughness),
        dims=cells,
    )
    weight = pm.Normal("weight", 0, roughness[..., None], dims=(*cells, "wave"), transform=Scaled())
    gaps = (prior.origin - centre)[..., None] + prior.unit[..., None] * prior.z
    heights = weight @ WAVES.T - gaps**2 / (2 * variance[..., None])
    counts = binned.counts.reshape(prior.z.shape)
    multinomial = custom(  # whose counts may be fractions
        "Multinomial",
        1,
        lambda value, log_shares, n: (value * log_shares).sum(axis=-1),
        lambda log_shares, n: pm.Multinomial.dist(n.astype(int), pt.exp(log_shares)).astype(float),
        lambda log_shares, n: n[..., None] * pt.exp(log_shares),
        pt.special.log_softmax(heights + np.log(widths(prior.z)), axis=-1),
        counts.sum(axis=-1).round(),
    )
    register("binned", multinomial, observed=counts, dims=(*cells, "node"))


def _whitened(
    terms: Tensor,
    offsets: Tensor,
    size: Tensor,
    by_axis: Tensor,
    prior: Tensor,
    near: Tensor,
    most: Tensor,
) -> None:
    """The posterior of `Binned`, in the coordinates of `whitening`."""
    information, pull, coupling, lean = (by_axis[i] for i in range(4))
    log_odds, curvature, precision_pull = (near[i] for i in range(3))
    slope_centre, slope_lean, slope_sd = (near[i] for i in range(3, 6))
    D = size.shape[0]

    odds = pt.exp(log_odds + pm.Flat("tau_noise", shape=(D,)))
    tau = pm.Deterministic("tau", most * odds / (1 + odds))
    penalty = 1 / tau**2
    sd, log_sd = shrinking(information, penalty)
    scaled_coupling, scaled_pull = sd * coupling, sd * pull
    precision_sd = 1 / pt.sqrt(curvature - (scaled_coupling**2).sum(axis=0))
    standard = (precision_pull - (scaled_coupling * scaled_pull).sum(axis=0)) * precision_sd
    raw = (standard + pm.Flat("precision_noise", shape=(D,))) / 2
    precision = 2 * precision_sd * pt.softplus(raw)
    noise = pm.Flat("wave_noise", shape=(N_WAVES, D))
    on_axes = sd * (scaled_pull - scaled_coupling * precision + noise)
    slope = slope_centre - slope_lean * precision - (lean * on_axes).sum(axis=0)
    slope += slope_sd * pt.sqrt(precision) * pm.Flat("slope_noise", shape=(D,))
    theta = pm.Deterministic("theta", pt.concatenate([slope[None], precision[None], on_axes]))
    log_jacobian = pt.log(tau / (1 + odds) * precision_sd * pt.sqrt(precision)) - pt.softplus(-raw)

    mean, strength, shape, rate = (prior[i] for i in range(4))
    log_prior = (shape - 1.5) * pt.log(precision) - rate * precision
    log_prior -= strength * (slope - mean * precision) ** 2 / (2 * precision)
    log_prior -= (RELUCTANCE - 1) * pt.log1p(odds)
    log_prior -= N_WAVES * pt.log(tau) + penalty * (on_axes**2).sum(axis=0) / 2

    log_likelihood = -size * log_total(theta, terms, offsets)[0]
    pm.Potential("posterior", (log_sd + log_jacobian + log_prior + log_likelihood).sum())
