"""What a change does to every classifier's log loss, typicality and coverage.

    python -m benchmarks.regression record FILE.csv [MODEL ...]
    python -m benchmarks.regression ratios BEFORE.csv AFTER.csv

It uses only the public interface, so an older genclass on the path can record the first file.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

import genclass as gc
from benchmarks import coverage, truths
from benchmarks.panel import SIZES, split
from tests.examples import EVERYDAY, PANEL, arrays

NORMAL = ["LDA", "QDA", "DiagonalLDA", "GaussianNB", "IsotropicLDA", "MinimumDistance"]
QUICK = [*NORMAL, "ShrunkenCentroids", "MixedNB"]
SAMPLED = ["RDA", "StudentDA", "MixtureDA"]

# Each model with its number of splits of each table.
MODELS = {name: (getattr(gc, name)(), 4) for own in QUICK for name in (own, f"Bayesian{own}")}
MODELS |= {name: (getattr(gc, name)(), 2) for name in [*SAMPLED, "KernelNB", "Stack", "Stepwise"]}
MODELS |= {f"Bayesian{name}": (getattr(gc, f"Bayesian{name}")(), 1) for name in SAMPLED}
MODELS |= {
    "LDA-shrunk": (gc.LDA(shrinkage="auto"), 4),
    "QDA-shrunk": (gc.QDA(shrinkage="auto"), 4),
    "BayesianLDA-warped": (gc.BayesianLDA(warp="auto"), 2),
    "BayesianQDA-warped": (gc.BayesianQDA(warp="auto"), 2),
    "BayesianLDA-gaps": (gc.BayesianLDA(), 1),
    "Stack-gaps": (gc.Stack(), 1),
}


def held_out(model, X, y, train):
    """The log loss, the share of members whose typicality is under 0.05, and the fit's seconds."""
    start = time.process_time()
    try:
        model.fit(X[train], y[train])
    except gc.NotEstimableError:
        return {}
    seconds, own = time.process_time() - start, (np.arange((~train).sum()), y[~train])
    loss = -np.log(np.maximum(model.predict_proba(X[~train])[own], 1e-15)).mean()
    few = np.flatnonzero(~train)[:: max((~train).sum() // 200, 1)]
    low = gc.typicality(model, X[few])[np.arange(len(few)), y[few]] < 0.05
    return {"log loss": loss, "atypical": low.mean(), "seconds": seconds}


def on_real_tables(name):
    model, splits = MODELS[name]
    model = clone(model).set_params(**{k: 0 for k in model.get_params() if k == "random_state"})
    for table in PANEL + EVERYDAY:
        X, labels = arrays(table)
        y = np.unique(labels, return_inverse=True)[1]
        if name.endswith("gaps"):
            X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
        for size, rows in SIZES.items():
            for seed in range(splits):
                train = split(y, rows, np.random.default_rng(seed))
                for measure, value in held_out(model, X, y, train).items():
                    yield name, measure, size, table, value


def coverages():
    for row in coverage.coverage_by_default(repeats=60).to_numpy():
        yield f"Bayesian {row[0]}", "coverage", "normal", str(row[1:-1]), row[-1]
    stack = gc.Stack(draws=250, random_state=0)
    for kind, n in truths.SETTINGS:
        for X, y, new, proba in truths.trials(kind, n, 12):
            share = truths.measures(stack.fit(X, y), new, proba)["coverage"]
            yield "Stack", "coverage", "any", f"{kind}, {n}", share


def record(path, *names):
    warnings.simplefilter("ignore")
    rows = []
    for name in names or [*MODELS, "coverage"]:
        rows += coverages() if name == "coverage" else on_real_tables(name)
        table = pd.DataFrame(rows, columns=["model", "measure", "size", "table", "value"])
        table.to_csv(path, index=False)


def ratios(*paths):
    keys = ["measure", "model", "size", "table"]
    runs = [pd.read_csv(path).groupby(keys)["value"].mean() for path in paths]
    both = pd.concat(runs, axis=1, keys=["before", "after"]).dropna()
    for measure, part in both.groupby("measure"):
        if measure in ("log loss", "seconds"):
            logs = np.log(part["after"] / part["before"])
            table = np.exp(logs.groupby(["model", "size"]).agg(["mean", "max"]).unstack())
        else:
            by_table = part.groupby(["model", "table"]).mean().groupby("model")
            table = by_table.agg(["mean", "min" if measure == "coverage" else "max"])
        print(f"\n{measure}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    {"record": record, "ratios": ratios}[sys.argv[1]](*sys.argv[2:])
