"""How many times lower genclass's held-out log loss is than scikit-learn's, over the panel."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genclass as gc
from benchmarks.panel import held_out_loss, losses

GENERATIVE_PEERS = {
    "default LDA": LinearDiscriminantAnalysis(),
    "shrinkage LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "default QDA": QuadraticDiscriminantAnalysis(),
    "shrinkage QDA": make_pipeline(
        StandardScaler(), QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto")
    ),
    "GaussianNB": GaussianNB(),
}
PEERS = GENERATIVE_PEERS | {
    f"logistic tuned for {goal}": make_pipeline(
        StandardScaler(), LogisticRegressionCV(scoring=scoring, max_iter=1000)
    )
    for goal, scoring in (("accuracy", "accuracy"), ("log loss", "neg_log_loss"))
}
CONTESTS = [
    ("BayesianLDA", "default LDA"),
    ("BayesianLDA", "shrinkage LDA"),
    ("BayesianQDA", "shrinkage QDA"),
    ("BayesianGaussianNB", "GaussianNB"),
    ("Stack", "best in hindsight"),
    ("Stack", "logistic tuned for accuracy"),
    ("Stack", "logistic tuned for log loss"),
]


def ratios(table, ours, peer):
    """Per size and data set: the peer's mean loss over the splits, divided by ours."""
    means = table.groupby(["size", "data"]).mean(skipna=False)
    means["best in hindsight"] = means[list(GENERATIVE_PEERS)].min(axis=1)
    return (means[peer] / means[ours]).dropna()


def overall(table, ours, peer):
    return np.exp(np.log(ratios(table, ours, peer)).groupby("size").mean())


def with_a_tight_class(twin, plug_in, n):
    """Two normal classes on 10 features, two of which are 20 times tighter in the second class."""
    y, spreads = np.arange(2 * n + 4000) % 2, np.array([[1] * 10, [0.05] * 2 + [1] * 8])
    train, ratios = np.arange(len(y)) < 2 * n, []
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(len(y), 10)) * spreads[y]
        ratios.append([held_out_loss(form(), X, y, train) for form in (plug_in, twin)])
    return np.divide(*np.mean(ratios, axis=0))


def main():
    for twin, plug_in in (gc.BayesianQDA, gc.QDA), (gc.BayesianGaussianNB, gc.GaussianNB):
        by_rows = {
            n: f"{with_a_tight_class(twin, plug_in, n):.2f}" for n in (15, 30, 100, 300, 1000)
        }
        print(
            f"{twin.__name__} against its plug-in, with a tight class, by rows a class: {by_rows}"
        )
    table = losses(PEERS | {name: getattr(gc, name)() for name, _ in CONTESTS})
    splits = table.index.get_level_values("split")
    for ours, peer in CONTESTS:
        # The jackknife over splits
        partial = pd.DataFrame([overall(table[splits != s], ours, peer) for s in set(splits)])
        noise = partial.std(ddof=0) * np.sqrt(len(partial) - 1)
        print(f"{ours} against {peer}")
        for size, ratio in overall(table, ours, peer).items():
            each = ratios(table, ours, peer)[size]
            lost = ", ".join(f"{name} {value:.2f}" for name, value in each[each < 1].items())
            print(f"  {size}: {ratio:.2f} ± {noise[size]:.2f}; loses on {lost or 'none'}")


if __name__ == "__main__":
    main()
