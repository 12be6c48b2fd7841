"""How often 90% intervals hold the true class probability."""

import itertools

import numpy as np
import pandas as pd
from scipy import special, stats

import genclass as gc

ROWS_PER_CLASS = 15
MODELS = {"LDA": gc.BayesianLDA, "QDA": gc.BayesianQDA, "naive Bayes": gc.BayesianGaussianNB}


def coverage(model, means, covariances, rng):
    """Fit to one training set from these equally likely classes, and try 40 new rows."""
    K, d = means.shape
    classes = [stats.multivariate_normal(*pair) for pair in zip(means, covariances, strict=True)]
    X = np.vstack([c.rvs(ROWS_PER_CLASS, rng).reshape(-1, d) for c in classes])
    new = np.vstack([c.rvs(40 // K, rng).reshape(-1, d) for c in classes])
    truth = special.softmax([c.logpdf(new) for c in classes], axis=0).T
    model.set_params(draws=100, random_state=rng).fit(X, np.repeat(range(K), ROWS_PER_CLASS))
    result = model.predict_uncertainty(new)
    inside = (result["lower"].to_numpy() <= truth) & (truth <= result["upper"].to_numpy())
    # Near 1, rounding makes any interval look right. The second class's bounds stay informative.
    runner_up = result["probability"].to_numpy().argsort(axis=1)[:, -2]
    return inside[np.arange(len(new)), runner_up].mean()


def coverage_under_prior(twin, d, truths=1000):
    """With three classes drawn, by SciPy, from the stated prior that the model then uses."""
    rng, kappa, strength, shares = np.random.default_rng(d), d / 3, 2.0 * d, []
    prior = gc.ConjugatePrior(
        mean=0, mean_strength=kappa, covariance=1, covariance_strength=strength
    )
    for _ in range(truths):
        if twin.structure.is_full:
            distribution = stats.invwishart(d + 1 + strength, strength * np.eye(d))
            covariances = distribution.rvs(3, rng)
        else:
            distribution = stats.invgamma((2 + strength) / 2, scale=strength / 2)
            covariances = distribution.rvs((3, d, 1), rng) * np.eye(d)
        if twin.structure.pooled:
            covariances[1:] = covariances[0]
        means = np.array([rng.multivariate_normal(np.zeros(d), c / kappa) for c in covariances])
        shares.append(coverage(twin(prior=prior, class_prior="uniform"), means, covariances, rng))
    return np.mean(shares)


def fixed_truth(K, d, distance, correlation, equal):
    """Classes all `distance` standard deviations apart; unless `equal`, with their own spreads."""
    shared = correlation ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    axes = stats.ortho_group.rvs(d, random_state=0)[:K] @ np.linalg.cholesky(shared).T
    spreads = np.ones((K, d)) if equal else np.random.default_rng(1).lognormal(0, 0.3, (K, d))
    return distance / np.sqrt(2) * axes, [shared * np.outer(s, s) for s in spreads]


def coverage_by_default(repeats=200):
    """Under the default prior, on every fixed truth for which the model is right."""
    records = []
    settings = itertools.product(MODELS, (0, 0.7), (True, False), (5, 15), (2, 3), (1, 2, 4))
    for name, correlation, equal, d, K, distance in settings:
        if (name == "LDA" and not equal) or (name == "naive Bayes" and correlation):
            continue
        rng, truth = np.random.default_rng(0), fixed_truth(K, d, distance, correlation, equal)
        share = np.mean([coverage(MODELS[name](), *truth, rng) for _ in range(repeats)])
        features = "correlated" if correlation else "independent"
        records.append((name, features, "equal" if equal else "unequal", d, K, distance, share))
    columns = ["model", "features", "covariances", "d", "K", "distance", "coverage"]
    return pd.DataFrame(records, columns=columns)


def main():
    print("Truth drawn from the prior\n")
    drawn = {d: {n: coverage_under_prior(m, d) for n, m in MODELS.items()} for d in (3, 12, 30)}
    print((100 * pd.DataFrame(drawn)).round(1).rename_axis(columns="d"))
    print("\nDefault prior, fixed truths\n")
    table = coverage_by_default()
    table["coverage"] *= 100
    index = ["model", "features", "covariances", "d"]
    print(table.pivot(index=index, columns=["K", "distance"], values="coverage").round(0))
    print(table.groupby("model")["coverage"].agg(["min", "mean", "max"]).round(1))


if __name__ == "__main__":
    main()
