"""How many times lower the Bayesian forms' held-out log loss is than scikit-learn's."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genclass as gc
from benchmarks.panel import losses
from tests.examples import EVERYDAY, PANEL, load
from tests.normal_classes import log_loss, tight_class

PEERS = {
    "default LDA": LinearDiscriminantAnalysis(),
    "shrinkage LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "shrinkage QDA": make_pipeline(
        StandardScaler(), QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto")
    ),
    "GaussianNB": GaussianNB(),
}
CONTESTS = [
    ("BayesianLDA", "default LDA"),
    ("BayesianLDA", "shrinkage LDA"),
    ("BayesianQDA", "shrinkage QDA"),
    ("BayesianGaussianNB", "GaussianNB"),
]
TWINS = {name: getattr(gc, name)() for name, _ in CONTESTS}


def ratios(table, ours, peer):
    """Per size and data set: the peer's mean loss over the splits, divided by ours."""
    means = table.groupby(["size", "data"]).mean(skipna=False)
    return (means[peer] / means[ours]).dropna()


def overall(table, ours, peer):
    return np.exp(np.log(ratios(table, ours, peer)).groupby("size").mean())


def against_peers(table):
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


def against_guessing(table):
    means = table.loc["half the data"].groupby("data").mean()
    guessing = [stats.entropy(load(name)[1].value_counts()) for name in means.index]
    for name in TWINS:
        worse = means.index[means[name] > guessing]
        print(f"On half the data, {name} is worse than guessing on: {', '.join(worse) or 'none'}")


def with_a_tight_class(twin, plug_in, n):
    found = [[log_loss(f(), *tight_class(n, seed)) for f in (plug_in, twin)] for seed in range(10)]
    return np.divide(*np.mean(found, axis=0))


def main():
    for pair in (gc.BayesianQDA, gc.QDA), (gc.BayesianGaussianNB, gc.GaussianNB):
        by_rows = {n: f"{with_a_tight_class(*pair, n):.2f}" for n in (15, 30, 100, 300, 1000)}
        print(f"{pair[0].__name__} against its plug-in, with a tight class, by rows: {by_rows}")
    for title, names in ("The panel", PANEL), ("Everyday tables", EVERYDAY):
        print(f"\n{title}")
        table = losses(PEERS | TWINS, names=names)
        against_peers(table)
        against_guessing(table)


if __name__ == "__main__":
    main()
