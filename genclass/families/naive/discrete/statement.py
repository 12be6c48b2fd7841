"""Categorical and Poisson columns in PyMC."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.convergence import Convergence
from genclass.core.rows import Array
from genclass.families.naive.discrete.draws import CategoricalDraws, PoissonDraws
from genclass.families.naive.discrete.posteriors import Dirichlet, Gamma
from genclass.mcmc import sampler
from genclass.mcmc.distributions import Tensor, open_model
from genclass.mcmc.labels import labelled, shares
from genclass.mcmc.sampler import Settings


def sample_rates(
    prior: Gamma, events: Array, exposure: Array, settings: Settings
) -> tuple[PoissonDraws, Convergence]:
    log_rates, convergence = _log_rates(prior, events, exposure, settings)
    return PoissonDraws(np.exp(log_rates)), convergence


def sample_levels(
    prior: Dirichlet, counts: Sequence[Array], settings: Settings
) -> tuple[CategoricalDraws, Convergence]:
    """Poisson counts with Gamma(α, 1) rates: over their sum, the rates are the Dirichlet's."""
    events = np.hstack(counts)
    ones = np.ones_like(events)
    log_rates, convergence = _log_rates(
        Gamma(np.hstack(prior.concentrations), ones), events, ones, settings
    )
    return CategoricalDraws.of(log_rates, [table.shape[1] for table in counts]), convergence


def observe_rates(prior: Gamma, feature: str) -> None:
    """`rate`, and `counts` given y, in the current model. `feature` names the dimension."""
    rate = pm.Gamma("rate", prior.events, prior.exposure, dims=("class_label", feature))
    X, y = labelled(feature)
    _observe(pm.Poisson, "counts", rate[y], X, ("row", feature))


def observe_levels(prior: Dirichlet, feature: str) -> None:
    """`theta`, with the levels of all columns side by side, and ``x[name]`` for each column."""
    sizes = [table.shape[1] for table in prior.concentrations]
    theta = shares("theta", np.hstack(prior.concentrations), sizes, "class_label", "level")
    X, y = labelled(feature)
    names: Any = open_model().coords[feature]
    for j, (name, size, end) in enumerate(zip(names, sizes, np.cumsum(sizes), strict=True)):
        # PyMC reserves "/" and "::". Escaped as in a URL, distinct names stay distinct.
        name = name.replace("%", "%25").replace("/", "%2F").replace("::", "%3A%3A")
        table = pm.Deterministic(f"theta[{name}]", theta[:, end - size : end])
        _observe(pm.Categorical, f"x[{name}]", table[y], X[:, j], ("row",))


def _observe(family: Any, name: str, parameter: Tensor, X: Tensor, dims: tuple[str, ...]) -> None:
    """By row, unless some cells are missing: the others then stand in one vector."""
    if (missing := np.isnan(X.eval(mode="FAST_COMPILE"))).any():
        cells = np.nonzero(~missing)
        family(name, parameter[cells], observed=X[cells].astype("int64"))
    else:
        family(name, parameter, observed=X.astype("int64"), dims=dims)


def _log_rates(
    prior: Gamma, events: Array, exposure: Array, settings: Settings
) -> tuple[Array, Convergence]:
    data = {"shape": prior.events, "rate": prior.exposure, "events": events, "exposure": exposure}
    data = {name: values.ravel() for name, values in data.items()}
    draws, convergence = sampler.sample(_poisson, (), data, settings)
    return draws["log_rate"].reshape(-1, *events.shape), convergence


def _poisson(shape: Tensor, rate: Tensor, events: Tensor, exposure: Tensor) -> None:
    count = shape + events
    noise = np.log(np.expm1(1)) + pm.Flat("rate noise", shape=(count.shape[0],)) / pt.sqrt(count)
    # The softplus is a logarithm for small rates, but spares NUTS its steep wall at large ones.
    near = count / (rate + exposure)
    log_rate = pm.Deterministic("log_rate", pt.log(near * pt.softplus(noise)))
    log_jacobian = -pt.softplus(-noise) - log_rate
    log_prior = shape * log_rate - rate * pt.exp(log_rate)
    log_likelihood = events * log_rate - exposure * pt.exp(log_rate)
    pm.Potential("posterior", (log_jacobian + log_prior + log_likelihood).sum())
