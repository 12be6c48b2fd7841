"""The plug-in normal models against R's MASS and naivebayes, and against textbook counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

import genclass as gc
from tests.examples import DATA, gap_from_r, load

SETS = ["iris_petals", "wine", "crabs", "vehicle", "breast_cancer"]
MODELS = {
    "lda": gc.LDA(),
    "qda": gc.QDA(),
    "gaussian_nb": gc.GaussianNB(),
    "lda_mle": gc.LDA(ddof=0),
    "qda_mle": gc.QDA(ddof=0),
    "lda_equal_priors": gc.LDA(class_prior="uniform"),
}


def counts(predicted, true):
    return confusion_matrix(predicted, true).ravel().tolist()


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("model", MODELS)
def test_probabilities_match_r(name, model):
    X, y = load(name)
    fit = MODELS[model].fit(X, y)
    assert gap_from_r(name, model, fit.predict_proba(X), fit.classes_) < 1e-8


@pytest.mark.parametrize(
    ("model", "threshold", "expected"),
    [
        (gc.LDA(), 0.5, [9644, 252, 23, 81]),
        (gc.LDA(), 0.2, [9432, 138, 235, 195]),
        (gc.QDA(), 0.2, [9342, 119, 325, 214]),
    ],
)
def test_default_counts(model, threshold, expected):
    data = pd.read_csv(DATA / "islr_default.csv.gz")
    X = pd.DataFrame({"balance": data["balance"], "student": data["student"] == "Yes"})
    flagged = model.fit(X, data["default"]).predict_proba(X)[:, 1] > threshold
    assert counts(flagged, data["default"] == "Yes") == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (gc.LDA(), [35, 35, 76, 106]),
        (gc.QDA(), [30, 20, 81, 121]),
        (gc.GaussianNB(), [28, 20, 83, 121]),
    ],
)
def test_smarket_counts(model, expected):
    data = pd.read_csv(DATA / "islr_smarket.csv")
    train, test = data[data["Year"] < 2005], data[data["Year"] == 2005]
    model.fit(train[["Lag1", "Lag2"]], train["Direction"])
    assert counts(model.predict(test), test["Direction"]) == expected


def test_iris_split():
    X, X_test, y, y_test = train_test_split(
        *load_iris(return_X_y=True), test_size=0.3, random_state=42
    )
    assert np.sum(gc.GaussianNB(ddof=0).fit(X, y).predict(X_test) == y_test) == 44
