"""How many times lower genclass's held-out log loss is than scikit-learn's, over the panel."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genclass as gc
from benchmarks.panel import losses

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
    "tuned logistic": make_pipeline(
        StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    )
}
CONTESTS = [
    ("BayesianLDA", "default LDA"),
    ("BayesianLDA", "shrinkage LDA"),
    ("BayesianQDA", "shrinkage QDA"),
    ("BayesianGaussianNB", "GaussianNB"),
    ("Stack", "best in hindsight"),
    ("Stack", "tuned logistic"),
]


def ratios(table, ours, peer):
    """Per size and data set: the peer's mean loss over the splits, divided by ours."""
    means = table.groupby(["size", "data"]).mean(skipna=False)
    means["best in hindsight"] = means[list(GENERATIVE_PEERS)].min(axis=1)
    return (means[peer] / means[ours]).dropna()


def overall(table, ours, peer):
    return np.exp(np.log(ratios(table, ours, peer)).groupby("size").mean())


def main():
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
