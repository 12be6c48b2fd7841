"""A few sentence embeddings a class: genclass beside a logistic regression with a temperature."""

import warnings

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import genclass as gc
from benchmarks.text import training_rows
from benchmarks.timing import show
from tests.examples import embeddings


def scores(size, splits=3):
    """Each model's log loss and accuracy."""
    logistic = LogisticRegression(C=100, max_iter=1000)
    tempered = CalibratedClassifierCV(
        logistic, method="temperature", cv=min(size, 5), ensemble=False
    )
    models = {"`Stack`": gc.Stack(), "`BayesianLDA`": gc.BayesianLDA(), "Logistic": tempered}
    X, y = embeddings()
    masks = [training_rows(y, size, seed) for seed in range(splits)]

    def on_split(model, train):
        proba = model.fit(X[train], y[train]).predict_proba(X[~train])
        return log_loss(y[~train], proba), np.mean(model.classes_[proba.argmax(1)] == y[~train])

    return {n: np.mean([on_split(m, train) for train in masks], axis=0) for n, m in models.items()}


def main():
    warnings.simplefilter("ignore")  # three dimensions are constant
    rows = (
        [size, name, *(f"{value:.3f}" for value in values)]
        for size in (2, 5, 20)
        for name, values in scores(size).items()
    )
    show("Banking77", ["Rows a class", "Model", "Log loss", "Accuracy"], rows)


if __name__ == "__main__":
    main()
