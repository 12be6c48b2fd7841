"""NUTS against the model of the tutorials: ``python -m benchmarks.nuts``.

Both are LDA under the same LKJ prior, sampled by nutpie with 4 chains of 400 + 1,000 draws on the
same cores. The score is the lowest bulk ESS of the means and covariances per second of sampling.
"""

import os
import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm

import genclass as gc
from tests.examples import arrays


def simulated(n, d=10, K=3):
    rng = np.random.default_rng(0)
    mixing, means = rng.standard_normal((d, d)), rng.standard_normal((K, d))
    y = np.arange(n) % K
    return means[y] + rng.standard_normal((n, d)) @ mixing, y


def fitted(X, y):
    return gc.BayesianLDA(prior=gc.LKJPrior(), random_state=0).fit(X, y)


def tutorial(X, y, prior):
    """Its lowest ESS per second."""
    classes, codes = np.unique(y, return_inverse=True)
    d, shape = X.shape[1], prior.scale_shape
    with pm.Model() as model:
        mu = pm.Normal("mu", prior.mean, prior.mean_sd, shape=(len(classes), d))
        sd = pm.InverseGamma.dist(shape, (shape - 1) * prior.scale)
        chol, _, _ = pm.LKJCholeskyCov("chol", n=d, eta=prior.eta, sd_dist=sd, store_in_trace=False)
        pm.Deterministic("cov", chol @ chol.T)
        pm.MvNormal("x", mu[codes], chol=chol, observed=X)
    compiled = nutpie.compile_pymc_model(model)
    # A large table takes minutes a chain. One chain a core gives the same ESS per second.
    chains = 4 if len(X) < 1000 else min(4, os.cpu_count())
    start = time.perf_counter()
    trace = nutpie.sample(
        compiled, draws=1000, tune=400, chains=chains, seed=0, save_warmup=False, progress_bar=False
    )
    seconds = time.perf_counter() - start
    ess = az.ess(trace, var_names=["mu", "cov"])
    return min(ess[name].min().item() for name in ("mu", "cov")) / seconds


def main():
    fitted(*arrays("iris"))
    print("| Rows × 10 features | Seconds of sampling | Seconds for the whole fit |\n|---|---|---|")
    for n in (5_000, 500_000):
        X, y = simulated(n)
        start = time.perf_counter()
        seconds = fitted(X, y).convergence_.seconds
        print(f"| {n:,} | {seconds:.2f} | {time.perf_counter() - start:.2f} |")

    print("\n| Data | Tutorial, ESS/s | genclass, ESS/s | Ratio |\n|---|---|---|---|")
    tables = {"iris": arrays("iris"), "wine": arrays("wine"), "5,000 × 10": simulated(5_000)}
    for name, (X, y) in tables.items():
        fit = fitted(X, y)
        ours, theirs = fit.convergence_.ess / fit.convergence_.seconds, tutorial(X, y, fit.prior_)
        print(f"| {name} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
