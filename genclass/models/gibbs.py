"""Fit by Gibbs sampling, with the run checked by ArviZ."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from genclass.core.columns import Columns
from genclass.core.errors import warn
from genclass.core.latent.chains import Chains
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.gibbs import Gibbs, State
from genclass.models.fit import Fit
from genclass.models.model import Options

type Start = Callable[[np.random.Generator], State]

_FEW_DRAWS = 24


def by_gibbs(
    latent: LatentRows, start: Start, prior: tuple[Any, Any], columns: Columns, options: Options
) -> Fit:
    """`prior` is the stated prior and its distribution. `start` begins each chain."""
    gibbs = Gibbs(latent.one_by_one())
    rng = np.random.default_rng([options.seed, 3])
    chains = Chains(options.chains, options.draws)
    if options.rough:  # errors in single rows cancel in a sum
        chains = Chains(min(options.chains, 1 + latent.components.is_mixture), _FEW_DRAWS)
    states = [start(rng) for _ in range(chains.count)]
    posterior, predictive, run = chains.run(gibbs, states, rng)
    if (problems := run.problems) and not options.rough:
        warn(" ".join(["Gibbs sampling did not converge.", *problems]), ConvergenceWarning)
    fit = replace(Fit.bayesian(columns, *prior, posterior, run), densities=predictive)
    if latent.unlabelled is None or options.concentration is None:
        return fit
    return replace(fit, count=posterior.concentration - options.concentration)
