"""Fit by Gibbs sampling, with the run checked by ArviZ."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from genclass.core.bayes.convergence import Convergence
from genclass.core.columns import Columns
from genclass.core.latent.chains import Chains, Sampler
from genclass.core.latent.gibbs import Gibbs
from genclass.core.seeds import stream
from genclass.models.fit import Fit
from genclass.models.model import Options

type Start = Callable[[np.random.Generator], Any]

_FEW_DRAWS = 24


def by_gibbs(
    gibbs: Gibbs, start: Start, prior: tuple[Any, Any], columns: Columns, options: Options
) -> Fit:
    """`prior` is the stated prior and its distribution. `start` begins each chain."""
    posterior, predictive, run = run_chains(
        replace(gibbs, latent=gibbs.latent.one_by_one()), start, options
    )
    fit = replace(Fit.bayesian(columns, *prior, posterior, run), densities=predictive)
    if gibbs.latent.unlabelled is None or options.concentration is None:
        return fit
    return replace(fit, count=posterior.concentration - options.concentration)


def run_chains(gibbs: Sampler, start: Start, options: Options) -> tuple[Any, Any, Convergence]:
    """`Chains.run`, with a warning if they do not converge."""
    rng = stream(options.seed, 3)
    chains = Chains(options.chains, options.draws)
    if options.rough:  # errors in single rows cancel in a sum
        chains = Chains(min(options.chains, 1 + gibbs.has_modes), _FEW_DRAWS)
    posterior, predictive, run = chains.run(gibbs, [start(rng) for _ in range(chains.count)], rng)
    if not options.rough:
        run.warn_of_problems("Gibbs sampling did not converge.", ConvergenceWarning)
    return posterior, predictive, run
