"""How many new members have a typicality below 0.05 in their own class, and what that costs."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import genclass as gc
from genclass.models.calibrating import calibrate
from tests.examples import EVERYDAY, PANEL, load


def normal_classes(n, d, correlation=0.0, K=3):
    """A function from a seed to n training rows a class with their labels, and 100 new ones."""

    def split(seed):
        rng = np.random.default_rng(seed)
        means, loadings = rng.normal(size=(K, d)) * 2 / np.sqrt(d), rng.normal(size=(3, d))
        y = np.concatenate([np.arange(K).repeat(n), np.arange(K).repeat(100)])
        X = rng.normal(means[y]) + correlation * rng.normal(size=(len(y), 3)) @ loadings
        X *= rng.lognormal(size=d)
        return X[: K * n], y[: K * n], X[K * n :], y[K * n :]

    return split


def real_table(name):
    """The same for random halves of a table."""
    X, y = load(name)
    X = X.loc[:, X.notna().mean() > 0.5].drop(columns=["train"], errors="ignore")
    X = X.dropna(axis=1) if name == "howells_males" else X

    def split(seed):
        train = y.groupby(y).sample(frac=0.5, random_state=seed).index
        return X.loc[train], y[train], X.drop(train), y.drop(train)

    return split


def own_typicality(model, X, y):
    return gc.typicality(model, X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]


def share_below(model, split, repeats):
    """Of new rows as they are, and with 40% of their cells missing."""
    shares = []
    for seed in range(repeats):
        X, y, new, labels = split(seed)
        rng, d = np.random.default_rng(seed), X.shape[1]
        lost = np.array([rng.permutation(d) < 0.4 * d for _ in range(5)])[np.arange(len(new)) % 5]
        fragments = pd.DataFrame(new).mask(lost)
        model.fit(X, y)
        shares.append([np.mean(own_typicality(model, Z, labels) < 0.05) for Z in (new, fragments)])
    return np.mean(shares, axis=0)


def calibration_table(models):
    splits = [real_table(name) for name in [*PANEL, *EVERYDAY, "howells_males"]]
    print("| Model | 20 × 50 | Howells | Tables: median | in 3–8% | with missing cells |")
    print("|---" * 6 + "|")
    for model in models:
        results = []
        for split in [normal_classes(20, 50), *splits]:
            try:
                results.append(share_below(model, split, 30 if not results else 6))
            except gc.NotEstimableError:
                results.append([np.nan, np.nan])
        wide, *tables = 100 * np.array(results)
        real = pd.DataFrame(tables).dropna()
        inside = [f"{column.between(3, 8).sum()} of {len(real)}" for _, column in real.items()]
        cells = [f"{value:.1f}%" for value in (wide[0], tables[-1][0], real[0].median())]
        print(f"| `{model}` |", " | ".join(cells + inside), "|", flush=True)


def cost_table():
    print(
        "| Model | Rows × features | Fit, ms | Its share for calibrating | Put off, ms |\n"
        + "|---" * 5
        + "|"
    )
    for model in (gc.LDA(), gc.BayesianQDA(), gc.BayesianGaussianNB()):
        for n, d in (
            (50, 4),
            (330, 100),
            (3400, 12),
            (10_000, 12),
            (3400, 384),
            (27_000, 150),
            (330_000, 20),
        ):
            X, y, *_ = normal_classes(n, d)(0)
            rows, fit = model.fit(X, y).rows(X, y), replace(model.fit_, calibration=None)
            whole = fastest(model.fit, X, y)
            arguments = model._model(), fit, rows, model.options()
            added = fastest(calibrate, *arguments)
            later = fastest(lambda *arguments: bool(calibrate(*arguments)), *arguments) - added
            cells = f"{whole:.1f} | {added / whole:.0%} | {max(later, 0):.1f}"
            print(f"| `{model}` | {3 * n:,} × {d} | {cells} |", flush=True)


def fastest(function, *arguments):
    times = []
    for _ in range(4):
        start = time.process_time()
        function(*arguments)
        times.append(1000 * (time.process_time() - start))
    return min(times)


def main():
    warnings.simplefilter("ignore")
    plug_ins = [gc.LDA(), gc.QDA(shrinkage="auto"), gc.GaussianNB(), gc.KernelNB()]
    calibration_table([*plug_ins, gc.BayesianLDA(), gc.BayesianQDA(), gc.BayesianGaussianNB()])
    cost_table()


if __name__ == "__main__":
    main()
