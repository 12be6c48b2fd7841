"""Mixtures and unlabelled rows, beside R: ``python -m benchmarks.mixtures [part …]``.

The parts are `waveform`, `panel`, `normal` and `unlabelled`. R's figures need `Rscript` on the
path, with the packages mda and mclust.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

import genclass as gc
from benchmarks.timing import geometric_mean
from tests.examples import PANEL, arrays


def waveform(n, rng):
    """Breiman's three classes: random blends of two of three triangular waves, with noise."""
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - np.array([[11], [15], [7]])), 0)
    y, blend = rng.integers(3, size=n), rng.random((n, 1))
    first, second = waves[np.array([0, 0, 1])[y]], waves[np.array([1, 2, 2])[y]]
    return blend * first + (1 - blend) * second + rng.standard_normal((n, 21)), y


def shifted_normals(n, rng):
    y = np.arange(n) % 2
    return rng.standard_normal((n, 10)) + 1.5 * y[:, None] * (np.arange(10) < 4), y


def halves(name, seed):
    X, y = arrays(name)
    y = np.unique(y, return_inverse=True)[1]
    X, T, y, t = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    varying = X.std(axis=0) > 0
    return X[:, varying], y, T[:, varying], t


def few_labels(name, seed):
    """Five labelled rows a class; the rest of the training half loses its labels."""
    X, y, T, t = halves(name, seed)
    known = np.concatenate([np.flatnonzero(y == k)[:5] for k in np.unique(y)])
    return X, np.where(np.isin(range(len(y)), known), y, np.nan), T, t


def in_r(peer, splits):
    """The probabilities for each split (X, y, test rows, their labels); None where R fails."""
    if not shutil.which("Rscript"):
        return [None] * len(splits)
    with tempfile.TemporaryDirectory() as folder:
        for i, (X, y, T, _) in enumerate(splits):
            np.savetxt(f"{folder}/{i}.train.csv", np.c_[X, y], delimiter=",")
            np.savetxt(f"{folder}/{i}.test.csv", T, delimiter=",")
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, peer, folder], check=True, capture_output=True)
        files = [Path(folder, f"{i}.proba.csv") for i in range(len(splits))]
        return [np.genfromtxt(file, delimiter=",") if file.exists() else None for file in files]


def ours(model, splits, use_unlabelled=True):
    result = []
    for X, y, T, _ in splits:
        known = ~np.isnan(y)
        more = X[~known] if use_unlabelled else None
        try:
            result.append(
                model.fit(X[known], y[known].astype(int), unlabelled=more).predict_proba(T)
            )
        except gc.NotEstimableError:
            result.append(None)
    return result


def log_loss(proba, y):
    return -np.log(proba[np.arange(len(y)), y].clip(1e-15)).mean()


def error(proba, y):
    return np.mean(proba.argmax(axis=1) != y)


def mean(score, results, splits):
    """Over the splits on which there is a result."""
    values = [score(p, split[3]) for p, split in zip(results, splits, strict=True) if p is not None]
    values = [value for value in values if np.isfinite(value)]
    return np.mean(values) if values else np.nan


def line(*cells):
    texts = [f"{c:.3f}".replace("nan", "fails") if isinstance(c, float) else str(c) for c in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def on_waveform(samples=30):
    rngs = map(np.random.default_rng, range(samples))
    splits = [(*waveform(300, rng), *waveform(2000, rng)) for rng in rngs]
    line("Waveform", "Error", "Log loss")
    models = {
        "LDA": gc.LDA(),
        "BayesianLDA": gc.BayesianLDA(),
        "MixtureDA(n_subclasses=3)": gc.MixtureDA(n_subclasses=3),
        "BayesianMixtureDA(n_subclasses=3)": gc.BayesianMixtureDA(n_subclasses=3, random_state=0),
    }
    results = {"mda": in_r("mda", splits)} | {n: ours(m, splits) for n, m in models.items()}
    for name, result in results.items():
        line(name, mean(error, result, splits), mean(log_loss, result, splits))


def on_tables(columns, split, repeats):
    """Log losses by table, and each column's ratio to the last."""
    line("Table", *columns)
    losses = []
    for name in PANEL:
        splits = [split(name, seed) for seed in range(repeats)]
        losses.append([mean(log_loss, fit(splits), splits) for fit in columns.values()])
        line(name, *losses[-1])
    line(
        "Over the last column",
        *(geometric_mean(c / np.array(losses)[:, -1]) for c in np.transpose(losses)),
    )


def on_panel():
    columns = {
        "mda": lambda splits: in_r("mda", splits),
        "MclustDA": lambda splits: in_r("MclustDA", splits),
        "MixtureDA": lambda splits: ours(gc.MixtureDA(), splits),
        "BayesianLDA": lambda splits: ours(gc.BayesianLDA(), splits),
        "BayesianMixtureDA": lambda splits: ours(gc.BayesianMixtureDA(random_state=0), splits),
    }
    on_tables(columns, halves, 1)


UNLABELLED = {
    "MclustSSC": lambda splits: in_r("MclustSSC", splits),
    "LDA, with": lambda splits: ours(gc.LDA(), splits),
    "BayesianLDA, without": lambda splits: ours(gc.BayesianLDA(), splits, use_unlabelled=False),
    "BayesianLDA, with": lambda splits: ours(gc.BayesianLDA(random_state=0), splits),
}


def on_normal_classes(samples=20):
    splits = []
    for rng in map(np.random.default_rng, range(samples)):
        X, y = shifted_normals(510, rng)
        splits.append((X, np.where(np.arange(510) < 10, y, np.nan), *shifted_normals(2000, rng)))
    line("Two normal classes", "Log loss")
    for name, fit in UNLABELLED.items():
        line(name, mean(log_loss, fit(splits), splits))


PARTS = {
    "waveform": on_waveform,
    "panel": on_panel,
    "normal": on_normal_classes,
    "unlabelled": lambda: on_tables(UNLABELLED, few_labels, 2),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
