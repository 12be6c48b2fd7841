"""Simulation-based calibration of the log-spline model behind `BayesianKernelNB`.

Draw a density from the prior and values from the density. If NUTS finds the posterior, the truth's
rank among its draws is uniform. The first table keeps the nodes that generated the values. The
second fits the classifier itself, which chooses its nodes and its prior from them.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

import genclass as gc
from genclass.core.rows import Rows
from genclass.families.naive.kernel.spline_fit import SplinePrior
from genclass.families.naive.kernel.statement import sample_splines
from genclass.families.naive.tallied import NAIVE, TalliedMoments
from genclass.mcmc.sampler import Settings

K, D = 4, 5  # one run fits K · D independent densities
RUNS = 20
POINTS = (-1.5, 0.0, 0.7)
STATED = gc.ConjugatePrior(mean=0, mean_strength=4, covariance=1, covariance_strength=10)


def moments_of(X, codes):
    return TalliedMoments.of_rows(Rows(X, codes, K), ("kernel",) * D)


def fixed_prior():
    """With the nodes of standard normal values."""
    values = stats.norm.ppf(np.linspace(0.001, 0.999, 999)).repeat(K)
    moments = moments_of(np.tile(values[:, None], D), np.arange(len(values)) % K)
    prior = SplinePrior.around(moments, STATED.distribution(NAIVE, K, D), 3.0)
    return replace(prior, origin=np.zeros((K, D)), unit=np.ones((K, D)), rounding=np.zeros(D))


def simulated(prior, n, rng):
    """The true parameters as one draw, and n values from each of their densities."""
    truth, codes = prior.sampled(1, rng), np.arange(K * n) % K
    return truth, truth.replicate(codes, np.zeros(K * n, int), rng), codes


def log_densities(draws):
    """Each (S, K, D)."""
    values = np.array(list(draws.factors(np.tile(np.array(POINTS)[:, None], D)))).T
    return {f"log f({x:g})": values[:, i] for i, x in enumerate(POINTS)}


def quantities(draws):
    named = {name: values for name, (_, values) in draws.variables().items()}
    weight = named.pop("weight")
    return named | {"weight 1": weight[..., 0], "weight 8": weight[..., 7]} | log_densities(draws)


def with_known_nodes(prior, X, codes, seed):
    settings = Settings(1000, 4, seed, target_accept=0.9)
    return quantities(sample_splines(prior, prior.binned(moments_of(X, codes)), settings)[0])


def with_defaults(prior, X, codes, seed):
    model = gc.BayesianKernelNB(random_state=seed).fit(X, codes)
    return log_densities(model.posterior_.parts["kernel"])


def main(sizes=(10, 200)):
    prior = fixed_prior()
    for title, fit in (("Known nodes", with_known_nodes), ("Defaults", with_defaults)):
        print(
            f"| {title} | Rows | p of uniform ranks | Inside the 90% interval |\n|---|---|---|---|"
        )
        for n in sizes:
            ranks = {}
            for seed in range(RUNS):
                truth, X, codes = simulated(prior, n, np.random.default_rng([n, seed]))
                true = quantities(truth)
                for name, draws in fit(prior, X, codes, seed).items():
                    ranks.setdefault(name, []).extend((draws < true[name]).mean(axis=0).ravel())
            for name, shares in ranks.items():
                inside = np.mean(np.abs(np.array(shares) - 0.5) < 0.45)
                p = stats.kstest(shares, "uniform").pvalue
                print(f"| {name} | {n} | {p:.2f} | {inside:.0%} |", flush=True)
        print()


if __name__ == "__main__":
    main()
