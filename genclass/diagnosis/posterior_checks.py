"""Checks of a posterior, on ArviZ: convergence, influential rows, and sensitivity to the prior."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import arviz as az
import numpy as np
import pandas as pd

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.lkj import LKJ, LKJPrior
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.errors import listed, type_name
from genclass.core.rows import Array, Rows, in_own_class
from genclass.core.seeds import stream
from genclass.diagnosis.assumptions import Check
from genclass.evaluation.importance import pareto_smoothed
from genclass.evaluation.refitting import good_k

SENSITIVE = 0.05  # ArviZ's threshold
LARGEST_PULL = 2.0  # if prior and data agree, a pull is normal with sd ½ at most
_STANDS_OUT = 10
_PRIOR_TAIL = 1e-3  # on each side, over all the means or variances
_MOST_NUMBERS = 4e7  # in the draws
_MOST_WORK = 5e9  # terms of the likelihood, over all draws
_MOST_SMOOTHED = 100  # rows, or parameters

_BEYOND = 10  # standard errors, as which it counts to lie out of the prior's reach
# The parameters of the densities, as against those of a hierarchical prior.
_PARAMETERS = ("mu", "cov", "theta", "rate", "centre", "variance")


def posterior_checks(model: BayesianClassifier, rows: Rows, row_names: Array) -> Iterator[Check]:
    """`rows` are those of the fit."""
    yield _convergence(model)
    if not model.fit_.has_draws and _is_too_large(model, len(rows)):
        verdict = "Not checked: the model or the table is too large for so many draws. Lower draws."
        yield from (Check(name, None, verdict) for name in ("pareto k", "prior sensitivity"))
        return
    # An exact posterior has no draws of its own, and its verdicts must not depend on a seed.
    sampled = model.posterior_.sampled(model.n_draws, stream(0))
    total = np.zeros(sampled.n_draws)
    spread = np.zeros(len(rows))
    X = model.columns_.take(rows.X)
    # Only a factor of a row's likelihood that varies widely over the draws can have a high k.
    suspects: list[tuple[float, int, Array]] = []
    for run in sampled.blocks(len(rows)):
        for factor in sampled.factors(X[run]):
            own = in_own_class(factor, rows.codes[run])
            total += own.sum(axis=0)
            spread[run] += own.var(axis=1)
            suspects += zip(own.std(axis=1), range(len(rows))[run], map(np.copy, own), strict=True)
            suspects = sorted(suspects, key=lambda suspect: -suspect[0])[:_MOST_SMOOTHED]
    k = np.full(len(rows), -np.inf)
    for _, row, log_likelihood in suspects:
        k[row] = max(k[row], pareto_smoothed(-log_likelihood)[1])
    yield _influence(k, good_k(sampled.n_draws), spread, row_names)
    yield _prior_sensitivity(model, sampled, replace(rows, X=model.fit_.seen(rows.X)), total)


def _convergence(model: BayesianClassifier) -> Check:
    if (run := model.fit_.run) is None:
        return Check("convergence", True, "The posterior is exact: nothing had to converge.")
    success = (
        f"The chains agree, none diverged, and the lowest effective sample size is {run.ess:,.0f}."
    )
    if run.error is not None:
        success = f"The probabilities have a Monte Carlo error of only {run.error:.4f}."
    return Check("convergence", not run.problems, " ".join(run.problems) or success, run.r_hat)


def _influence(k: Array, limit: float, spread: Array, row_names: Array) -> Check:
    """With many parameters every row has a high k, so a row must also stand out by the `spread`,
    or variance, of its log likelihood over the draws.
    """
    high = np.flatnonzero((k > limit) & (spread > _STANDS_OUT * np.median(spread)))
    if not len(high):
        return Check(
            "pareto k", True, "No row moves the posterior far more than the rest.", k.max()
        )
    high = high[np.argsort(-spread[high])]
    verdict = (
        f"The posterior leans heavily on row{'s' * (len(high) > 1)} "
        f"{listed(row_names[high], 5)} (k above {limit:.2g}). Look for a wrong value or "
        "label there: gc.assign names each row's oddest feature."
    )
    return Check("pareto k", False, verdict, k.max())


def _prior_sensitivity(
    model: BayesianClassifier, sampled: SampledPosterior, rows: Rows, log_likelihood: Array
) -> Check:
    """Power-scaling. Sensitivity alone also marks a firm prior that the data agree with, so a
    conflict needs the prior and the likelihood to pull a parameter in opposite directions, or one
    of them to have pulled it out of the other's reach.
    """
    if not (terms := model.log_prior(sampled)):
        return Check("prior sensitivity", None, "Not checked: this model gives no prior density.")
    log_prior = np.sum(list(terms.values()), axis=0)
    if np.ptp(log_prior) < 1e-9:
        return Check("prior sensitivity", True, "The prior is flat.", 0.0)
    names, draws, displacement = _parameters(model, sampled, rows)
    # Raising either to the power α moves a posterior mean by Cov(θ, its logarithm) per unit of α.
    standard = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    logs = np.array([log_prior - log_prior.mean(), log_likelihood - log_likelihood.mean()])
    pulls = logs @ standard / len(draws)
    noise = 3 * logs.std(axis=1, keepdims=True) / np.sqrt(len(draws))
    tension = (np.abs(pulls) - noise).min(axis=0) * (pulls[0] * pulls[1] < 0)
    # A prior that drags the means far enough makes the covariance swell, which hides the pulls.
    tension = np.maximum(tension, displacement / 2)

    chosen = np.union1d(
        *(np.argsort(v)[-_MOST_SMOOTHED // 2 :] for v in (tension, np.abs(pulls[0])))
    )
    to_prior, to_data = _sensitivities(draws[:, chosen], log_prior, log_likelihood)
    sensitive = to_prior >= SENSITIVE
    conflicts = chosen[sensitive & (tension[chosen] > LARGEST_PULL)]
    # The default prior is worth no more than the rows that chose it, so cannot overrule them.
    overruled = chosen[sensitive & (to_data < SENSITIVE) & (model.prior is not None)]
    remedy = (
        f"Check its units, weaken it, or use {type_name(model)} with the default prior."
        if model.prior is not None
        else "The default prior takes the classes to be alike: state one with ConjugatePrior."
    )
    if len(conflicts):
        sensitivity = to_prior[chosen.searchsorted(conflicts)]
        worst = conflicts[np.lexsort((-sensitivity, -tension[conflicts]))]
        verdict = f"The prior fights the data over {listed(names[worst], 3, str)}. {remedy}"
    elif len(overruled):
        verdict = f"The prior, not the data, decides {listed(names[overruled], 3, str)}. {remedy}"
    elif sensitive.any():
        verdict = "The prior has a say in the posterior, and the data do not contradict it."
    else:
        verdict = "The posterior hardly depends on the prior."
    ok = not (len(conflicts) or len(overruled))
    return Check("prior sensitivity", ok, verdict, to_prior.max())


def _sensitivities(draws: Array, log_prior: Array, log_likelihood: Array) -> list[Array]:
    groups = {"posterior": draws, "log_prior": log_prior, "log_likelihood": log_likelihood}
    tree = az.from_dict({group: {"value": values[None]} for group, values in groups.items()})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ's own use of DataTree.ds
        return [az.psense(tree, group=group)["value"].values for group in ("prior", "likelihood")]


def _parameters(
    model: BayesianClassifier, sampled: SampledPosterior, rows: Rows
) -> tuple[Array, Array, Array]:
    """Names (P,), draws (S, P) and each one's `_displacement`, large if `_beyond_prior`.

    Of a covariance matrix, only the variances are taken.
    """
    coords, names, columns, displacements = model._coords(), [], [], []
    for name, (dims, values) in sampled.variables().items():
        if name not in _PARAMETERS or "subclass" in dims:  # subclasses have no fixed order
            continue
        if "other_feature" in dims:
            dims = dims[:-1]
            values = np.linalg.diagonal(values)
        axes = (coords.get(dim, range(n)) for dim, n in zip(dims, values.shape[1:], strict=True))
        names += [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*axes)]
        columns.append(values.reshape(len(values), -1))
        displacement = np.zeros(values.shape[1:])
        if name == "mu":
            own = rows.X[:, np.isin(model.terms, coords[dims[1]])]
            displacement = _displacement(values, replace(rows, X=own))
        is_beyond = _beyond_prior(model, name, values.mean(axis=0))
        displacement = np.maximum(displacement, _BEYOND * is_beyond)
        displacements.append(displacement.ravel())
    draws = np.hstack(columns)
    varies = np.ptp(draws, axis=0) > 0
    return np.array(names)[varies], draws[:, varies], np.concatenate(displacements)[varies]


def _displacement(means: Array, rows: Rows) -> Array:
    """How many standard errors draws (S, K, d) lie from both the class's mean and its median."""
    classes = pd.DataFrame(rows.X).groupby(rows.codes)
    mean, median, error = (
        classes.agg(name).reindex(range(rows.n_classes)).to_numpy()
        for name in ("mean", "median", "sem")
    )
    gap = np.abs(means.mean(axis=0) - [mean, median]).min(axis=0)
    return np.nan_to_num(gap / np.hypot(error, means.std(axis=0)))


def _beyond_prior(model: Any, name: str, posterior_means: Array) -> Array:
    """Whether the data have taken a mean or variance into a stated prior's far tail."""
    prior = model.fit_.distribution
    stated = isinstance(model.prior, ConjugatePrior | LKJPrior)
    if not (stated and isinstance(prior, NormalInverseWishart | LKJ)):
        return np.array(False)
    level = _PRIOR_TAIL / posterior_means.size
    lower, upper = prior.quantiles(np.array([level, 1 - level]))[name]
    beyond = (posterior_means < lower) | (posterior_means > upper)
    return beyond.reshape(posterior_means.shape) if posterior_means.ndim else beyond.any()


def _is_too_large(model: BayesianClassifier, n_rows: int) -> bool:
    K, d, n_draws = model.n_classes, len(model.terms), model.n_draws
    numbers = n_draws * (K * d + model.fit_.form.matrix_entries(K))
    return numbers > _MOST_NUMBERS or n_draws * n_rows * K * d > _MOST_WORK
