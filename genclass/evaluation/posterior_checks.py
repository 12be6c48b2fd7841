"""Checks of a posterior, on ArviZ: convergence, influential rows, and sensitivity to the prior."""

import warnings
from collections.abc import Iterator

import arviz as az
import numpy as np

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.parameters import NormalParameters
from genclass.core.errors import listed
from genclass.core.rows import Array, Rows
from genclass.core.sampled import SampledPosterior
from genclass.evaluation.assumptions import Check
from genclass.evaluation.importance import pareto_smoothed

LARGEST_K = 0.7
SENSITIVE = 0.05  # ArviZ's threshold
LARGEST_PULL = 2.0  # a prior that agrees with the data gives half a standard normal at most
_MOST_NUMBERS = 2e7  # in the draws
_MOST_SMOOTHED = 200  # rows, or parameters

# The parameters of the densities, as against those of a hierarchical prior.
_PARAMETERS = ("mu", "cov", "theta", "rate", "centre", "variance")


def posterior_checks(model: BayesianClassifier, rows: Rows, row_names: Array) -> Iterator[Check]:
    """`rows` are those of the fit, on the columns in use."""
    yield _convergence(model)
    if model.inference_ == "exact" and _size_of_draws(model) > _MOST_NUMBERS:
        verdict = "Not checked: draws of so many parameters would take too much memory."
        yield from (Check(name, None, verdict) for name in ("pareto k", "prior sensitivity"))
        return
    sampled = model._sampled()
    total, spread = np.zeros(sampled.n_draws), np.empty(len(rows))
    for run in sampled.blocks(len(rows)):
        log_likelihood = sum(_log_likelihoods(sampled, rows[run]), np.zeros(()))
        total += log_likelihood.sum(axis=0)
        spread[run] = log_likelihood.std(axis=1)
    # Only a row whose likelihood varies widely over the draws can have a high k.
    suspects = np.sort(np.argsort(spread)[-_MOST_SMOOTHED:])
    yield _influence(model, sampled, rows[suspects], row_names[suspects])
    yield _prior_sensitivity(model, sampled, total)


def _convergence(model: BayesianClassifier) -> Check:
    if model.inference_ == "exact":
        return Check("convergence", True, "The posterior is exact: nothing had to converge.")
    run = model.convergence_
    success = (
        f"The chains agree, none diverged, and the lowest effective sample size is {run.ess:,.0f}."
    )
    return Check("convergence", not run.problems, " ".join(run.problems) or success, run.r_hat)


def _influence(
    model: BayesianClassifier, sampled: SampledPosterior, rows: Rows, row_names: Array
) -> Check:
    k = np.full(len(rows), -np.inf)
    for run in sampled.blocks(len(rows)):
        for factor in _log_likelihoods(sampled, rows[run]):
            k[run] = np.maximum(k[run], [pareto_smoothed(-values)[1] for values in factor])
    if k.max() <= LARGEST_K:
        return Check("pareto k", True, "No single row sways the posterior.", k.max())
    high = np.argsort(-k)[: np.count_nonzero(k > LARGEST_K)]
    verdict = (
        f"The posterior leans heavily on row{'s' * (len(high) > 1)} "
        f"{listed(row_names[high].tolist(), 5)} (k above {LARGEST_K}). If these are outliers, "
        "correct them or try BayesianStudentDA. If there are many, the rows are few for this "
        "many parameters: a simpler model, such as BayesianDiagonalLDA, may predict better."
    )
    return Check("pareto k", False, verdict, k.max())


def _prior_sensitivity(
    model: BayesianClassifier, sampled: SampledPosterior, log_likelihood: Array
) -> Check:
    """Power-scaling. Sensitivity alone also marks a firm prior that the data agree with, so a
    conflict needs the prior and the likelihood to pull a parameter in opposite directions.
    """
    log_prior = sum(model._log_prior(sampled).values(), np.zeros(sampled.n_draws))
    names, draws = _parameters(model, sampled)
    # Raising either to the power α moves a posterior mean by Cov(θ, its logarithm) per unit of α.
    standard = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    terms = np.array([log_prior - log_prior.mean(), log_likelihood - log_likelihood.mean()])
    pulls = terms @ standard / len(draws)
    noise = 3 * terms.std(axis=1, keepdims=True) / np.sqrt(len(draws))
    tension = (np.abs(pulls) - noise).min(axis=0) * (pulls[0] * pulls[1] < 0)

    chosen = np.union1d(
        *(np.argsort(v)[-_MOST_SMOOTHED // 2 :] for v in (tension, np.abs(pulls[0])))
    )
    to_prior, to_data = _sensitivities(draws[:, chosen], log_prior, log_likelihood)
    sensitive = to_prior >= SENSITIVE
    conflicts = chosen[sensitive & (tension[chosen] > LARGEST_PULL)]
    # The default prior is worth no more than the rows that chose it, so cannot overrule them.
    overruled = chosen[sensitive & (to_data < SENSITIVE) & (model.prior is not None)]
    remedy = (
        f"Check its units, weaken it, or use {type(model).__name__} with the default prior."
        if model.prior is not None
        else "The default prior takes the classes to be alike: state one with ConjugatePrior."
    )
    if len(conflicts):
        worst = conflicts[np.argsort(-tension[conflicts])]
        verdict = f"The prior fights the data over {_some(names[worst])}. {remedy}"
    elif len(overruled):
        verdict = f"The prior, not the data, decides {_some(names[overruled])}. {remedy}"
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


def _parameters(model: BayesianClassifier, sampled: SampledPosterior) -> tuple[Array, Array]:
    """Names (P,) and draws (S, P). Of a covariance matrix, only the variances."""
    coords, names, columns = model._coords(), [], []
    for name, (dims, values) in sampled.variables().items():
        if name not in _PARAMETERS:
            continue
        if "other_feature" in dims:
            dims, values = dims[:-1], values.diagonal(axis1=-2, axis2=-1)
        for cell in np.ndindex(values.shape[1:]):
            place = (
                str(coords[dim][i] if dim in coords else i)
                for dim, i in zip(dims, cell, strict=True)
            )
            names.append(f"{name}[{', '.join(place)}]" if dims else name)
        columns.append(values.reshape(len(values), -1))
    draws = np.hstack(columns)
    varies = np.ptp(draws, axis=0) > 0
    return np.array(names)[varies], draws[:, varies]


def _log_likelihoods(sampled: SampledPosterior, rows: Rows) -> Iterator[Array]:
    """Each factor of log f_y(x | θ_s), (n, S)."""
    for factor in sampled.factors(rows.X):
        yield factor[rows.codes, np.arange(len(rows))]


def _size_of_draws(model: BayesianClassifier) -> int:
    K, d = len(model.classes_), len(model.columns_.kept)
    matrices = 0
    if isinstance(model, NormalParameters) and model.posterior_.structure.is_full:
        matrices = model.posterior_.structure.n_matrices(K)
    return model.chains * model.draws * (K * d + matrices * d * d)


def _some(names: Array) -> str:
    rest = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + rest
