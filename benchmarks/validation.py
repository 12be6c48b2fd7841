"""How often validation's limits cover; what recalibration gains; and a case report's accuracy.

python -m benchmarks.validation
"""

import numpy as np
import pandas as pd
from scipy import special, stats

import genclass as gc
from genclass.comparing.scores import LIMITED, scores
from genclass.findings.description import simulated_accuracy
from tests.examples import load


def covered(rng, patients, visits, distance, share=0.3):
    """Whether each pair of limits holds the truth, for a calibrated model of two normal classes."""
    groups = np.arange(patients).repeat(visits)
    y = (rng.random(patients) < share)[groups] * 1
    x = distance * y + (rng.normal(size=patients)[groups] + rng.normal(size=len(y))) / 2**0.5
    odds = special.logit(share) + distance * (x - distance / 2)
    found = scores(special.log_expit(np.c_[-odds, odds]), y, groups if visits > 1 else None)
    truths = stats.norm.cdf(distance / 2**0.5), 1, 0
    return [
        found[f"{n}_lower"] <= t <= found[f"{n}_upper"]
        for n, t in zip(LIMITED, truths, strict=True)
    ]


def recalibration(rng):
    """Log loss by the number of new rows, where the model is right and where it is not."""
    model = gc.BayesRule({0: stats.norm(0, 1), 1: stats.norm(1.5, 1)})

    def rows(n, share, sd):
        y = 1 * (rng.random(n) < share)
        return (1.5 * y + sd * rng.normal(size=n))[:, None], y

    for name, truth in {"right": (0.5, 1), "wrong": (0.2, 1.5)}.items():
        test = rows(5000, *truth)
        for n in 20, 100, 500:
            models = [model, *(gc.recalibrate(model, *rows(n, *truth)) for _ in range(40))]
            loss = [-m.predict_log_proba(test[0])[range(5000), test[1]].mean() for m in models]
            print(f"{name}, {n} rows: {loss[0]:.3f} before, {np.mean(loss[1:]):.3f} after")


def fragments(rng):
    X, y = load("howells_males")
    X = X.dropna(axis="columns")
    model = gc.BayesianLDA().fit(X[::2], y[::2])
    for size in 4, 8, 20, 57:
        part = X[1::2][rng.choice(X.columns, size, replace=False)]
        simulated = simulated_accuracy(model, part[:1], model.class_prior_, 0)[0]
        print(f"{size} features: simulated {simulated:.2f}, real {model.score(part, y[1::2]):.2f}")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    designs = [
        (n, v, d) for n, v in [(50, 1), (100, 1), (500, 1), (40, 5), (150, 5)] for d in (1, 2.3)
    ]
    shares = [np.mean([covered(rng, *design) for _ in range(2000)], axis=0) for design in designs]
    print(pd.DataFrame(shares, pd.MultiIndex.from_tuples(designs), LIMITED).round(3))
    recalibration(rng)
    fragments(rng)
