"""Every classifier that needs no MCMC, wide data, and intervals."""

import tracemalloc

import numpy as np
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import genclass as gc
from benchmarks.timing import seconds, show, simulated
from tests.examples import arrays, exact_classifiers


def every_classifier():
    tables = arrays("iris"), simulated(20_000, 20, 5)
    for model in [*exact_classifiers(), NearestCentroid(priors="empirical")]:
        yield [type(model).__name__, *(t for table in tables for t in milliseconds(model, *table))]


def milliseconds(model, X, y):
    fit = seconds(lambda: model.fit(X, y), 0.2)
    return 1e3 * fit, 1e3 * seconds(lambda: model.predict_proba(X), 0.2)


def wide():
    X, y = simulated(100, 5000, 2)
    peer = seconds(lambda: LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X, y))
    for model in gc.BayesianLDA(), gc.BayesianQDA():
        ours = seconds(lambda model=model: model.fit(X, y))
        tracemalloc.start()
        model.fit(X, y).predict_uncertainty(X[:5])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield type(model).__name__, 1e3 * ours, peer / ours, peak / 1e6
    yield "compare", 1e3 * seconds(lambda: gc.compare(X, y)), np.nan, np.nan


def by_drawn_parameters(model, X, count):
    """Class probabilities under each of `count` parameter sets that were drawn in advance."""
    means, covariances = model.posterior_.draw(count, np.random.default_rng(0))

    def evaluate():
        for mu, sigma in zip(means, covariances, strict=True):
            roots = np.linalg.inv(np.linalg.cholesky(sigma)).mT
            whitened = X @ roots - mu[:, None] @ roots
            log_det = np.linalg.slogdet(sigma)[1][:, None]
            softmax(-(np.vecdot(whitened, whitened) + log_det) / 2, axis=0)

    return seconds(evaluate)


def intervals():
    for K in (2, 5):
        X, y = simulated(10_000, 50, K)
        for model in gc.BayesianLDA().fit(X, y), gc.BayesianQDA().fit(X, y):
            ours = seconds(lambda model=model, X=X: model.predict_uncertainty(X))
            peer = by_drawn_parameters(model, X, 100) * model.chains * model.draws / 100
            yield type(model).__name__, K, ours, peer / ours


def main():
    header = ["iris: fit", "predict", "20,000 × 20: fit", "predict"]
    show("Every classifier, in ms", ["", *header], every_classifier())
    show("100 × 5,000", ["", "ms", "against shrinkage LDA", "peak MB"], wide())
    show("predict_uncertainty, 10,000 × 50", ["", "classes", "s", "ratio"], intervals())


if __name__ == "__main__":
    main()
