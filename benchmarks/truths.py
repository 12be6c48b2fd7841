"""How often 90% intervals hold the true class probability, when the classes are not normal.

The interval score is the width plus 20 times any miss, so that width alone cannot improve it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats

import genclass as gc

KINDS = "normal", "unequal normal", "skewed", "heavy-tailed", "mixture", "binary columns"
SETTINGS = list(product(KINDS, (20, 150)))


@dataclass
class Truth:
    """Each class is a mixture of normals or t's, perhaps exponentiated or with 0/1 columns."""

    parts: list
    rates: np.ndarray
    is_skewed: bool

    @classmethod
    def of(cls, kind, rng, K, d=5, apart=0.7):
        binary = 2 * (kind == "binary columns")
        d, shared = d - binary, covariance(d - binary, rng)

        def part(mean):
            if kind == "heavy-tailed":
                return stats.multivariate_t(mean, shared, df=3)
            if kind == "mixture":
                return stats.multivariate_normal(mean + 1.2 * rng.normal(size=d), shared)
            own = covariance(d, rng) if kind == "unequal normal" else shared
            return stats.multivariate_normal(mean, own)

        means = apart * rng.normal(size=(K, d))
        parts = [[part(mean) for _ in range(3 if kind == "mixture" else 1)] for mean in means]
        return cls(parts, rng.uniform(0.1, 0.9, (K, binary)), kind == "skewed")

    def sample(self, n, rng):
        """n rows of each class, their labels, and their true class probabilities."""
        y = np.repeat(np.arange(len(self.parts)), n)
        drawn = [np.vstack([part.rvs(n, rng) for part in own]) for own in self.parts]
        Z = np.vstack([rng.permutation(rows)[:n] for rows in drawn])
        B = rng.random(self.rates[y].shape) < self.rates[y]
        scores = [
            special.logsumexp([part.logpdf(Z) for part in own], axis=0)
            + stats.bernoulli.logpmf(B, rates).sum(axis=1)
            for own, rates in zip(self.parts, self.rates, strict=True)
        ]
        X = np.hstack([np.exp(Z) if self.is_skewed else Z, B])
        return X, y, special.softmax(scores, axis=0).T


def covariance(d, rng):
    return stats.wishart.rvs(3 * d, np.eye(d) / (3 * d), random_state=rng)


def trials(kind, n, repeats, **shape):
    """Training rows, new rows and their true probabilities, for two and three classes in turn."""
    for repeat in range(repeats):
        rng = np.random.default_rng([KINDS.index(kind), n, repeat])
        truth = Truth.of(kind, rng, 2 + repeat % 2, **shape)
        (X, y, _), (new, _, proba) = truth.sample(n, rng), truth.sample(30, rng)
        yield X, y, new, proba


def measures(model, new, truth):
    result = model.predict_uncertainty(new)
    lower, upper = result["lower"].to_numpy(), result["upper"].to_numpy()
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    width = (upper - lower).mean()
    return {"coverage": (miss == 0).mean(), "width": width, "score": width + 20 * miss.mean()}


def main(repeats=40):
    models = {
        "Stack": gc.Stack(draws=250, random_state=0),
        "BayesianLDA": gc.BayesianLDA(draws=250, random_state=0),
    }
    records = [
        {"truth": kind, "rows": n, "model": name} | measures(model.fit(X, y), new, proba)
        for kind, n in SETTINGS
        for X, y, new, proba in trials(kind, n, repeats)
        for name, model in models.items()
    ]
    table = pd.DataFrame(records).pivot_table(index=["truth", "rows"], columns="model", sort=False)
    print(table.round(2), table.agg(["mean", "min"]).round(3), sep="\n\n")


if __name__ == "__main__":
    main()
