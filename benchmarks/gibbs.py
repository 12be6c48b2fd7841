"""The Gibbs sampler: ``python -m benchmarks.gibbs [speed] [calibration] [left-out]``.

`speed` times default fits, and takes their Monte Carlo error from two seeds. `calibration` draws
parameters and rows from a stated prior: if the sampler is right, each true value's rank among the
posterior draws is uniform. `left-out` sets leave-one-out beside refits on 20 folds.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import genclass as gc
from benchmarks.mixtures import line, log_loss
from tests.examples import arrays, load
from tests.latent_models import CASES

RANKS, BINS = 19, 5


def correlated(n, d, seed):
    """Three classes whose neighbouring features have a correlation of 0.5."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    covariance = 0.5 ** np.abs(np.subtract.outer(range(d), range(d)))
    return rng.multivariate_normal(np.zeros(d), covariance, n) + 2 * np.eye(3, d)[y], y


def jobs():
    X, y = correlated(1000, 100, 0)
    X[3, 4] = np.nan
    yield (
        "BayesianLDA, 1,000 × 100, one missing cell",
        gc.BayesianLDA,
        X,
        y,
        correlated(500, 100, 1)[0],
    )
    X, y = load("pbc_visits")
    X = pd.get_dummies(X.drop(columns="patient"), drop_first=True).astype(float)
    yield "BayesianLDA, pbc_visits", gc.BayesianLDA, X, y, X
    X, y = load("howells_males")
    yield "BayesianLDA, howells_males", gc.BayesianLDA, X, y, X
    for form in (gc.BayesianStudentDA, gc.BayesianRDA):
        yield f"{form.__name__}, 300 × 60", form, *correlated(300, 60, 0), correlated(500, 60, 1)[0]


def speed():
    line("Fit", "CPU seconds", "R-hat", "Error reported", "Error seen", "99th percentile", "Worst")
    for name, form, X, y, new in jobs():
        other = form(random_state=0).fit(X, y)
        began = time.process_time()
        model = form(random_state=1).fit(X, y)
        seconds, run = time.process_time() - began, model.convergence_
        errors = np.abs(model.predict_proba(new) - other.predict_proba(new)).max(axis=1) / np.sqrt(
            2
        )
        seen = np.sqrt(np.mean(errors**2)), np.quantile(errors, 0.99), errors.max()
        line(name, f"{seconds:.1f}", run.r_hat, run.error, *seen)


def ranks(case, seed):
    rng = np.random.default_rng(seed)
    while True:  # selecting on the labels, which are data, leaves the ranks uniform
        truth = case.from_prior(1, 3, rng)
        y = (rng.random(60 if case.unlabelled else 30) < truth.pi[0, 1]).astype(int)
        if np.bincount(y[:30], minlength=2).min() >= 10:
            break
    X = truth.rows(y, rng)
    model = case.model.set_params(chains=1, draws=400, random_state=seed)
    draws = model.fit(**(data := case.hidden(X, y, rng))).fit_.posterior.sampled(RANKS, rng)
    variables = {name: values for name, (_, values) in draws.variables().items()}
    means, own = variables.get("class_mean", variables["mu"]), (data["y"], np.arange(30))
    variances = np.einsum("sjj->sj", cov) if (cov := draws.covariances[:, 0]).ndim == 3 else cov
    centres = np.einsum("kr,krd->kd", truth.weights[0], truth.means[0])
    likelihood = np.log([truth.density(x)[0] for x in data["X"]]).T[own].sum()
    pairs = [
        (means[:, 0, 2], centres[0, 2]),
        (means[:, 1, 0], centres[1, 0]),
        (variances[:, 0], truth.cov[0, 0, 0, 0]),
        (variances[:, 2], truth.cov[0, 0, 2, 2]),
        (sum(draws.factors(data["X"]))[own].sum(axis=0), likelihood),
    ]
    pairs += [(variables["dof"], truth.dof[0])] if "dof" in variables else []
    pairs += [(variables["pi"][:, 0], truth.pi[0, 0])] if "pi" in variables else []
    return [(drawn < true).sum() for drawn, true in pairs]


def calibration(repeats=100):
    line("Model", "90% intervals cover", "Least p, adjusted")
    for name, case in CASES.items():
        found = np.array([ranks(case, seed) for seed in range(repeats)])
        counts = [np.bincount(column * BINS // (RANKS + 1), minlength=BINS) for column in found.T]
        p = min(1, len(counts) * stats.chisquare(counts, axis=1).pvalue.min())  # Bonferroni
        line(name, f"{np.mean((found > 0) & (found < RANKS)):.1%}", f"{p:.2f}")


def left_out():
    line("Table", "Model", "Leave-one-out", "Refits")
    folds, rng = StratifiedKFold(20, shuffle=True, random_state=0), np.random.default_rng(0)
    mixture = gc.BayesianMixtureDA(n_subclasses=3)
    for name in ("wine", "crabs", "sonar", "vowel"):
        X, y = arrays(name)
        X[rng.random(X.shape) < 0.05] = np.nan
        y = np.unique(y, return_inverse=True)[1]
        for model in (
            gc.BayesianLDA(),
            gc.BayesianQDA(),
            gc.BayesianStudentDA(),
            gc.BayesianRDA(),
            mixture,
        ):
            model.set_params(random_state=0)
            refits = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
            line(
                name,
                type(model).__name__,
                log_loss(gc.loo_proba(model, X, y), y),
                log_loss(refits, y),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"speed": speed, "calibration": calibration, "left-out": left_out}
    for part in sys.argv[1:] or parts:
        parts[part]()
