"""The log-spline densities in PyMC: as NUTS samples them, and as a textbook writes them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.convergence import Convergence
from genclass.core.spline_coordinates import whitening
from genclass.core.spline_fit import Binned, SplinePrior, widths
from genclass.core.splines import N_NODES, N_WAVES, WAVES
from genclass.mcmc import sampler
from genclass.mcmc.loops import Tensor
from genclass.mcmc.sampler import Draws, Settings


def sample_splines(binned: Binned, settings: Settings) -> tuple[Draws, Convergence]:
    """Draws of "theta" (S, D, 2 + M) and "tau" (S, D)."""
    return sampler.sample(_whitened, (), whitening(binned), settings, _parameters)


def observe_splines(prior: SplinePrior, binned: Binned, feature: str) -> None:
    """The priors and the binned counts, in the current model. `feature` names the dimension."""
    model, cells = pm.modelcontext(None), ("class_label", feature)
    model.add_coords({"wave": range(N_WAVES), "node": range(N_NODES)})
    mean, strength, shape, rate = prior.centre_and_variance
    variance = pm.InverseGamma("variance", shape, rate, dims=cells, initval=prior.unit**2)
    centre = pm.Normal(
        "centre", mean, pt.sqrt(variance / strength), dims=cells, initval=prior.origin
    )
    roughness = pm.Uniform("roughness", 0, prior.roughness, dims=cells)
    noise = pm.Normal("weight_noise", dims=(*cells, "wave"))
    weight = pm.Deterministic("weight", roughness[..., None] * noise, dims=(*cells, "wave"))
    gaps = (prior.origin - centre)[..., None] + prior.unit[..., None] * prior.z
    heights = weight @ WAVES.T - gaps**2 / (2 * variance[..., None])
    counts = binned.counts.reshape(prior.z.shape)
    # A multinomial whose counts may be fractions.
    pm.CustomDist(
        "binned",
        pt.special.log_softmax(heights + np.log(widths(prior.z)), axis=-1),
        counts.sum(axis=-1).round(),
        logp=lambda value, log_shares, n: (value * log_shares).sum(axis=-1),
        random=lambda log_shares, n, rng, size: rng.multinomial(n.astype(int), np.exp(log_shares)),
        signature="(g),()->(g)",
        observed=counts,
        dims=(*cells, "node"),
    )


def _parameters(draws: Draws) -> Draws:
    return {"theta": draws["theta"].mT, "tau": draws["tau"]}


def _whitened(
    z: Tensor,
    width: Tensor,
    peak: Tensor,
    axes: Tensor,
    by_axis: Tensor,
    data: Tensor,
    prior: Tensor,
    near: Tensor,
    most: Tensor,
) -> None:
    """The posterior of `Binned`, in the coordinates of `whitening`."""
    information, pull, coupling, lean, wave_totals = (by_axis[i] for i in range(5))
    log_odds, curvature, precision_pull, slope_centre, slope_lean, slope_sd = (
        near[i] for i in range(6)
    )
    D = peak.shape[0]

    odds = pt.exp(log_odds + pm.Flat("tau_noise", shape=(D,)))
    tau = pm.Deterministic("tau", most * odds / (1 + odds))
    penalty = 1 / tau**2
    sd = 1 / pt.sqrt(information + penalty)
    scaled_coupling, scaled_pull = sd * coupling, sd * pull
    precision_sd = 1 / pt.sqrt(curvature - (scaled_coupling**2).sum(axis=0))
    standard = (precision_pull - (scaled_coupling * scaled_pull).sum(axis=0)) * precision_sd
    raw = (standard + pm.Flat("precision_noise", shape=(D,))) / 2
    precision = 2 * precision_sd * pt.softplus(raw)
    noise = pm.Flat("wave_noise", shape=(N_WAVES, D))
    on_axes = sd * (scaled_pull - scaled_coupling * precision + noise)
    slope = slope_centre - slope_lean * precision - (lean * on_axes).sum(axis=0)
    slope += slope_sd * pt.sqrt(precision) * pm.Flat("slope_noise", shape=(D,))
    weights = (axes * on_axes[:, None]).sum(axis=0)
    pm.Deterministic("theta", pt.concatenate([slope[None], precision[None], weights]))
    log_jacobian = pt.log(tau / (1 + odds) * precision_sd * pt.sqrt(precision)) - pt.softplus(-raw)
    log_jacobian += pt.log(sd).sum(axis=0)

    mean, strength, shape, rate = (prior[i] for i in range(4))
    log_prior = (shape - 1.5) * pt.log(precision) - rate * precision
    log_prior -= strength * (slope - mean * precision) ** 2 / (2 * precision)
    log_prior -= N_WAVES * pt.log(tau) + penalty * (on_axes**2).sum(axis=0) / 2

    size, linear_total, square_total = (data[i] for i in range(3))
    heights = (slope - precision / 2 * z) * z + WAVES @ weights
    fit = slope * linear_total + precision * square_total + (wave_totals * on_axes).sum(axis=0)
    fit -= size * (peak + pt.log((width * pt.exp(heights - peak)).sum(axis=0)))
    pm.Potential("posterior", (log_jacobian + log_prior + fit).sum())
