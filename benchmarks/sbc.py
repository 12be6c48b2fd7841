"""Simulation-based calibration of NUTS: ``python -m benchmarks.sbc [repeats]``.

Parameters and rows are drawn from the model of `to_pymc`, and fitted. If the sampler is right, the
rank of each true value among the posterior draws is uniform.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

import genclass as gc

CODES = np.repeat([0, 1], [6, 10])
N_FEATURES, DRAWS, THIN, BINS = 3, 297, 3, 10
CONJUGATE = gc.ConjugatePrior(mean=0, mean_strength=0.5, covariance=1, covariance_strength=3)
LKJ = gc.LKJPrior(mean=0, mean_sd=2, scale=1)

MODELS = {  # with the share of cells that are missing
    "LDA": (gc.BayesianLDA(prior=CONJUGATE), 0),
    "QDA": (gc.BayesianQDA(prior=CONJUGATE), 0),
    "naive Bayes": (gc.BayesianGaussianNB(prior=CONJUGATE), 0),
    "QDA, LKJ prior": (gc.BayesianQDA(prior=LKJ), 0),
    "LDA, 20% of cells missing": (gc.BayesianLDA(prior=CONJUGATE), 0.2),
    "RDA": (gc.BayesianRDA(prior=CONJUGATE), 0),
    "Student": (gc.BayesianStudentDA(prior=CONJUGATE), 0),
}


def quantities(draws, X, scalars):
    """What is ranked, (quantities, S). The likelihood is the one most sensitive to faults."""
    cov = draws.covariances[:, 0]
    spreads = [cov[:, 0, 0], cov[:, 2, 2], cov[:, 1, 2]] if cov.ndim == 3 else [cov[:, 0]]
    likelihood = sum(draws.factors(X))[CODES, np.arange(len(X))].sum(axis=0)
    return np.array([draws.means[:, 0, 0], draws.means[:, 1, 2], *spreads, likelihood, *scalars])


def ranks(model, missing, repeats, seed):
    """The ranks (repeats, quantities) from 0 to 99, and the share of divergent transitions."""
    rng = np.random.default_rng(0)
    model.set_params(inference="nuts", chains=1, draws=DRAWS, random_state=0)
    X = rng.standard_normal((len(CODES), N_FEATURES))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        generative = pm.do(model.fit(X, CODES).to_pymc(X, CODES), {"y": CODES})
        tree = pm.sample_prior_predictive(repeats, model=generative, random_seed=seed)
    result, divergences = [], 0
    for i, X in enumerate(tree.prior_predictive["x"].to_numpy()[0]):
        X = np.where(rng.random(X.shape) < missing, np.nan, X)
        draws = model.set_params(random_state=i).fit(X, CODES).posterior_
        true = {name: values.to_numpy()[:, i] for name, values in tree.prior.items()}
        cov = np.broadcast_to(true["cov"], (1, *draws.covariances.shape[1:]))
        truth = replace(draws, means=true["mu"], covariances=cov, dof=true.get("dof"))
        scalars = [name for name, (dims, _) in draws.others.items() if not dims]
        drawn = quantities(draws, X, [draws.others[name][1] for name in scalars])[:, ::THIN]
        result.append((drawn < quantities(truth, X, [true[name] for name in scalars])).sum(axis=1))
        divergences += model.convergence_.divergences
    return np.array(result), divergences / (repeats * DRAWS)


def main(repeats=200, seed=1):
    print("| Model | Quantities | 90% intervals cover | Least p, adjusted | Divergent |")
    print("|---|---|---|---|---|")
    warnings.simplefilter("ignore", ConvergenceWarning)  # one short chain never reaches the ESS
    for name, (model, missing) in MODELS.items():
        found, divergent = ranks(model, missing, repeats, seed)
        counts = [np.bincount(column * BINS // 100, minlength=BINS) for column in found.T]
        p = min(1, len(counts) * stats.chisquare(counts, axis=1).pvalue.min())  # Bonferroni
        covered = np.mean((found >= 5) & (found < 95))
        print(f"| {name} | {len(counts)} | {covered:.1%} | {p:.2f} | {divergent:.2%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
