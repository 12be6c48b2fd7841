"""Kernel naive Bayes: speed against scikit-learn, and the Bayesian form's speed and log loss.

python -m benchmarks.kernel [speed | nuts | loss]
"""

import sys
import time
import warnings

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.neighbors import KernelDensity

import genclass as gc
from benchmarks.panel import SIZES, split
from tests.examples import PANEL, arrays


def timed(work):
    """The CPU seconds that it takes, and its result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def speed(n=100_000, d=10, n_classes=3, sample=200):
    """Fit and predict n rows. The peer and the exact sum predict only a sample of them."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n)
    X = rng.gamma(3, size=(n, d)) + 0.3 * y[:, None]
    model = gc.KernelNB()
    ours, proba = timed(lambda: model.fit(X, y).predict_proba(X))
    cells = [(k, j, model.bandwidths_[k, j]) for k in range(n_classes) for j in range(d)]

    def from_logs(logs):
        joint = np.reshape(logs, (n_classes, d, sample)).sum(axis=1).T
        return softmax(joint + np.log(model.class_prior_), axis=1)

    def exact_log(k, j, h):
        kernels = stats.norm.logpdf(X[:sample, j, None], X[y == k, j], h)
        return logsumexp(kernels, axis=1, b=1 / kernels.shape[1])

    def peer(**options):
        fitting, fits = timed(
            lambda: [
                (j, KernelDensity(bandwidth=h, **options).fit(X[y == k, j, None]))
                for k, j, h in cells
            ]
        )
        scoring, logs = timed(lambda: [fit.score_samples(X[:sample, [j]]) for j, fit in fits])
        return fitting + scoring * n / sample, from_logs(logs)

    exact = from_logs([exact_log(*cell) for cell in cells])
    results = {
        "KernelNB": (ours, proba[:sample]),
        "KernelDensity": peer(),
        "KernelDensity(rtol=1e-4)": peer(rtol=1e-4),
    }
    print(f"| {n:,} × {d} | CPU seconds | Times KernelNB's | Largest error |\n|---|---|---|---|")
    for name, (seconds, values) in results.items():
        error = np.abs(values - exact).max()
        print(f"| {name} | {seconds:,.2f} | {seconds / ours:,.0f} | {error:.0e} |")


def main():
    speed()
    nuts()


def nuts(repeats=5):
    """The median time to fit iris, once both models are compiled."""
    X, y = arrays("iris")
    models = [gc.BayesianQDA(inference="nuts").fit(X, y), gc.BayesianKernelNB().fit(X, y)]
    times = [[timed(lambda m=m: m.fit(X, y))[0] for m in models] for _ in range(repeats)]
    qda, kernel = np.median(times, axis=0)
    print("| Fit iris | CPU seconds | Ratio |\n|---|---|---|")
    print(f"| BayesianQDA(inference='nuts') | {qda:.2f} | 1 |")
    print(f"| BayesianKernelNB | {kernel:.2f} | {kernel / qda:.1f} |")


def loss(splits=3):
    """Held-out log loss on the panel's sets with up to 13 features, clipped at 1e-15."""
    models = [gc.KernelNB(), gc.BayesianGaussianNB(), gc.BayesianKernelNB(random_state=0)]
    warnings.simplefilter("ignore")  # the table counts the fits that did not converge
    for size, rows_per_class in SIZES.items():
        names = " | ".join(type(model).__name__ for model in models)
        print(f"\n| {size} | {names} | Converged |\n|---|---|---|---|---|")
        means = []
        for name in PANEL:
            X, y = arrays(name)
            if X.shape[1] > 13:
                continue
            y, losses, converged = np.unique(y, return_inverse=True)[1], [], 0
            for seed in range(splits):
                train = split(y, rows_per_class, np.random.default_rng(seed))
                fits = [clone(model).fit(X[train], y[train]) for model in models]
                own = np.arange((~train).sum()), y[~train]
                proba = np.array([fit.predict_proba(X[~train])[own] for fit in fits])
                losses.append(-np.log(np.maximum(proba, 1e-15)).mean(axis=1))
                converged += not fits[-1].convergence_.problems
            means.append(np.mean(losses, axis=0))
            print(f"| {name} | {_cells(means[-1])} | {converged} of {splits} |", flush=True)
        print(f"| geometric mean | {_cells(stats.gmean(means))} | |")


def _cells(values):
    return " | ".join(f"{value:.3f}" for value in values)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "nuts", "loss"]:
        {"speed": speed, "nuts": nuts, "loss": loss}[part]()
        print()
