"""Leave-one-out of the models that choose something from the data: its time, and how far its score
lies from that of a refit without each row.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.base import clone

import genclass as gc
from benchmarks.timing import show, simulated
from tests.examples import arrays, load

MODELS = [
    *(form() for form in (gc.BayesianLDA, gc.BayesianQDA, gc.BayesianDiagonalLDA)),
    gc.BayesianGaussianNB(),
    gc.RDA(),
    *(form(shrinkage="auto") for form in (gc.LDA, gc.QDA)),
]


def noise(n, d, seed):
    return np.random.default_rng(seed).normal(size=(n, d)), np.arange(n) % 2


def errors_from_refits(model, X, y):
    """The difference in the summed log score, in standard errors."""
    model = clone(model).set_params(class_prior=clone(model).fit(X, y).class_prior_)
    codes = np.unique(y, return_inverse=True)[1]
    fits = (clone(model).fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(len(y)))
    refitted = np.vstack([fit.predict_proba(X[[i]]) for i, fit in enumerate(fits)])
    quick, slow = (
        np.log(np.maximum(proba[np.arange(len(y)), codes], 1e-15))
        for proba in (gc.loo_proba(model, X, y), refitted)
    )
    return float((quick - slow).sum() / (slow.std() * np.sqrt(len(y))))


def accuracy():
    tables = {name: arrays(name) for name in ("iris", "wine", "glass", "sonar")}
    tables |= {f"noise, {n} × {d}": noise(n, d, n) for n, d in [(40, 100), (60, 1000), (200, 10)]}
    tables["rare columns"] = tuple(values[::8] for values in arrays("spambase"))
    rows = ([name, *(errors_from_refits(m, *t) for m in MODELS)] for name, t in tables.items())
    show("Standard errors from refits", ["Table", *map(repr, MODELS)], rows)


def speed():
    skulls, population = load("howells_males")
    tables = {
        "Howells": (skulls.dropna(axis=1), population),
        "333 × 129, 3 classes": simulated(333, 129, 3),
        "1,000 × 384, 50 classes": simulated(1000, 384, 50),
    }

    def cpu_seconds(model, X, y):
        start = time.process_time()
        gc.loo(model, X, y)
        return time.process_time() - start

    rows = ([name, *(cpu_seconds(m, *t) for m in MODELS)] for name, t in tables.items())
    show("CPU seconds", ["Table", *map(repr, MODELS)], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[part]()
