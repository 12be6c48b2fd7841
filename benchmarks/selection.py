"""Feature selection: speed against scikit-learn, log loss on wide data, and calibration."""

import time

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import genclass as gc
from benchmarks.timing import show
from tests.examples import load

# Rows, features, classes, features that differ, their shift, and the correlation within tens.
WIDE = [
    (60, 1000, 2, 20, 1.0, 0),
    (30, 5000, 2, 50, 1.0, 0),
    (60, 1000, 3, 30, 0.8, 0),
    (100, 500, 4, 10, 1.0, 0),
    (40, 1000, 2, 1000, 0.15, 0),
    (60, 1000, 2, 40, 1.0, 0.6),
]
BINS = [0.05, 0.2, 0.5, 0.8, 0.95]


def against_scikit_learn(count=10, repeats=3):
    X, y = load("howells_males")
    X = X.select_dtypes("number").dropna(axis=1)
    peers = {
        f"SequentialFeatureSelector, by {scoring}": make_pipeline(
            SequentialFeatureSelector(
                LinearDiscriminantAnalysis(), n_features_to_select=count, scoring=scoring
            ),
            LinearDiscriminantAnalysis(),
        )
        for scoring in ("accuracy", "neg_log_loss")
    }
    ours = {
        "Stepwise(LDA())": gc.Stepwise(gc.LDA(), max_features=count),
        "Stepwise()": gc.Stepwise(max_features=count),
    }
    for name, model in (ours | peers).items():
        results = []
        for seed in range(repeats):
            train, test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
            start = time.process_time()
            model.fit(train, y_train)
            seconds = time.process_time() - start
            results.append((seconds, log_loss(y_test, model.predict_proba(test))))
        seconds, loss = np.mean(results, axis=0)
        yield name, f"{seconds:.2f}", f"{loss:.3f}"


def planted(n, d, K, count, shift, correlation, rng, from_slab=False):
    """Each of the first `count` features is shifted in one class, or has normal class means."""
    means, y = np.zeros((K, d)), np.arange(n) % K
    means[:, :count] = shift * (rng.integers(K, size=count) == np.arange(K)[:, None])
    if from_slab:
        means[:, :count] = shift * rng.normal(size=(K, count)) / np.sqrt(2)
    common = np.sqrt(correlation) * rng.normal(size=(n, d // 10)).repeat(10, axis=1)
    return means[y] + common + np.sqrt(1 - correlation) * rng.normal(size=(n, d)), y


def wide_log_loss(repeats=10):
    rng = np.random.default_rng(0)
    models = gc.ShrunkenCentroids(), gc.BayesianShrunkenCentroids(), gc.Stepwise()
    for n, *case in WIDE:
        losses = []
        for _ in range(repeats):
            X, y = planted(n + 200, *case, rng)
            losses.append(
                [log_loss(y[n:], m.fit(X[:n], y[:n]).predict_proba(X[n:])) for m in models]
            )
        yield *map(str, (n, *case)), *(f"{loss:.2f}" for loss in np.mean(losses, axis=0))


def calibration(repeats=20):
    rng = np.random.default_rng(0)
    for name, from_slab in (("normal", True), ("all of one size", False)):
        inclusion, differs = [], []
        for n, d, K, count, *rest in WIDE[:4] * repeats:
            X, y = planted(n, d, K, count, *rest, rng, from_slab)
            inclusion += gc.BayesianShrunkenCentroids().fit(X, y).inclusion_.tolist()
            differs += (np.arange(d) < count).tolist()
        bins = np.digitize(inclusion, BINS)
        stated, true = (np.bincount(bins, v) / np.bincount(bins) for v in (inclusion, differs))
        yield name, *(f"{a:.2f}: {b:.2f}" for a, b in zip(stated, true, strict=True))


def noise(repeats=5):
    rng = np.random.default_rng(0)
    models = {
        "plug-in": gc.ShrunkenCentroids(),
        "twin": gc.BayesianShrunkenCentroids(),
        "stepwise": gc.Stepwise(),
    }
    for n, d, K in ((40, 2000, 2), (60, 1000, 3), (200, 50, 2)):
        tables = (rng.normal(size=(n, d)) for _ in range(repeats))
        elpd = sum(gc.compare(X, np.arange(n) % K, models).table["elpd"] for X in tables)
        losses = np.log(K), *(-elpd[list(models)] / (n * repeats))
        yield f"{n} × {d:,}, {K} classes", *(f"{loss:.2f}" for loss in losses)


if __name__ == "__main__":
    forms = ["ShrunkenCentroids", "BayesianShrunkenCentroids", "Stepwise"]
    header = ["Rows", "Features", "Classes", "Differing", "Shift", "Correlation", *forms]
    show("Log loss on new rows", header, wide_log_loss())
    header = ["Effects", *(f"up to {edge}" for edge in [*BINS, 1])]
    show("Mean inclusion: share that truly differ", header, calibration())
    show("Log loss in compare, on noise", ["Table", "Guessing", *forms], noise())
    header = ["Search", "CPU seconds", "Held-out log loss"]
    show("Ten of Howells's 57 complete measurements", header, against_scikit_learn())
