"""What the speed benchmarks share: made-up tables, a stopwatch and a Markdown table."""

import time

import numpy as np
import pandas as pd


def simulated(n, d, K, seed=0):
    """Normal classes with correlated features, in random order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % K)
    X = rng.standard_normal((n, d))
    X[:, 1:] += 0.5 * X[:, :1]
    means = rng.normal(0, 2 / np.sqrt(d), (K, d))
    for start in range(0, n, 100_000):
        X[start : start + 100_000] += means[y[start : start + 100_000]]
    return X, y


def as_frame(X, y):
    """The same table with named columns and text labels."""
    labels = np.array([f"class {k:03}" for k in range(y.max() + 1)], dtype=object)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(labels[y], dtype="str")


def seconds(work, budget=0.5):
    """The fastest of as many runs as fit in the budget: at least two, unless one takes 3 s."""
    times = []
    while sum(times) < budget or (len(times) < 2 and sum(times) < 3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(ratios):
    return np.exp(np.nanmean(np.log(ratios)))


def show(title, header, rows):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return "–" if np.isnan(value) else f"{value:,.0f}" if value >= 20 else f"{value:.2g}"

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
