"""Fit and prediction of LDA, QDA and naive Bayes, against scikit-learn's fastest solver."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import genclass as gc
from benchmarks.timing import as_frame, geometric_mean, seconds, show, simulated
from tests.examples import arrays

PEERS = {  # the default solver first
    "LDA": [LinearDiscriminantAnalysis(solver=solver) for solver in ("svd", "lsqr", "eigen")],
    "QDA": [QuadraticDiscriminantAnalysis(solver=solver) for solver in ("svd", "eigen")],
    "GaussianNB": [GaussianNB(var_smoothing=0)],
}
SHAPES = [
    (10_000, 2, 2),
    (10_000, 20, 5),
    (30_000, 12, 2),
    (10_000_000, 2, 2),
    (1_000_000, 20, 5),
    (100_000, 20, 100),
    (80_000, 150, 2),
    (200_000, 100, 10),
    (20_000, 500, 10),
]


def tables():
    yield "iris", *arrays("iris")
    for n, d, K in SHAPES:
        X, y = simulated(n, d, K)
        yield f"{n:,} × {d}, {K}", X, y
        if (d, K) == (20, 5):
            yield f"{n:,} × {d}, {K}; frame, text labels", *as_frame(X, y)


def contest(name, X, y):
    """Ratios for fit and prediction, and for the Bayesian form's two against the default solver."""
    ours, twin = getattr(gc, name)(ddof=0), getattr(gc, f"Bayesian{name}")()
    peer = np.array([times(model, X, y) for model in PEERS[name]])
    fit, predict = times(ours, X, y)
    np.testing.assert_allclose(
        ours.predict_proba(X[:2000]), PEERS[name][0].predict_proba(X[:2000]), atol=1e-6
    )
    bayes = times(twin, X, y)
    if len(X) == 150 and name == "LDA":
        print(
            f"On iris, BayesianLDA().fit takes {bayes[0] / peer[0, 0]:.2f} of scikit-learn's time"
        )
    return peer[:, 0].min() / fit, peer[:, 1].min() / predict, peer[0].sum() / sum(bayes)


def times(model, X, y):
    return seconds(lambda: model.fit(X, y)), seconds(lambda: model.predict_proba(X))


def over_bare_product(n, d, K):
    """LDA's and QDA's prediction time over that of the matrix products that the peer needs."""
    X, y = simulated(n, d, K)
    lda, qda, weights = gc.LDA().fit(X, y), gc.QDA().fit(X, y), np.ones((d, d))
    return (
        seconds(lambda: lda.predict_proba(X)) / seconds(lambda: X @ weights[:K].T),
        seconds(lambda: qda.predict_proba(X)) / (K * seconds(lambda: X @ weights)),
    )


def main():
    rows = [
        [title, *(r for name in PEERS for r in contest(name, X, y))] for title, X, y in tables()
    ]
    large = np.array([row[1:] for row in rows[1:]])
    rows.append(["geometric mean, without iris", *map(geometric_mean, large.T)])
    header = [
        f"{name} {step}" for name in ("LDA", "QDA", "NB") for step in ("fit", "predict", "Bayes")
    ]
    show("Normal models", ["rows × features, classes", *header], rows)
    show(
        "Prediction time over that of the bare matrix products",
        ["rows × features, classes", "LDA", "QDA"],
        ([f"{n:,} × {d}, {K}", *over_bare_product(n, d, K)] for n, d, K in SHAPES[-3:]),
    )


if __name__ == "__main__":
    main()
