"""How well `assign(unknown=)` finds the rows of classes that were withheld from the fit."""

import warnings

import numpy as np
from sklearn.metrics import roc_auc_score

import genclass as gc
from benchmarks.text import training_rows
from benchmarks.timing import show
from tests.examples import embeddings, load

TABLES = "howells_males", "libras", "digits", "banking", "olive", "vowel", "penbased", "dermatology"


def scores(model, name, size=0.5, splits=4):
    """The AUC of `unknown` and of typicality; the Brier score of `unknown` and of its prior."""
    X, y = embeddings() if name == "banking" else load(name)
    classes, results = np.unique(y), []
    for seed in range(splits):
        withheld = np.isin(y, np.random.default_rng(seed).permutation(classes)[: len(classes) // 3])
        train = training_rows(np.asarray(y), size, seed)
        model.fit(X[train & ~withheld], y[train & ~withheld])
        truth = withheld[~train]
        proba = gc.assign(model, X[~train], unknown=truth.mean())["unknown"]
        oddness = -gc.typicality(model, X[~train]).max(axis=1)
        areas = (roc_auc_score(truth, values) for values in (proba, oddness))
        results.append([*areas, np.mean((proba - truth) ** 2), truth.var()])
    return np.mean(results, axis=0)


def main():
    warnings.simplefilter("ignore")
    header = ["Data", "AUC of `unknown`", "of typicality", "Brier score", "of the prior"]
    for form in gc.BayesianLDA, gc.Stack:
        model = form(draws=10, random_state=0)
        rows = ([name, *(f"{v:.3f}" for v in scores(model, name))] for name in TABLES)
        show(form.__name__, header, rows)


if __name__ == "__main__":
    main()
