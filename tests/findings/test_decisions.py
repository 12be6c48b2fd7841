"""Choices under costs, and class shares in unlabelled rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB

import genclass as gc
from tests.examples import DATA, arrays, load

RULE = gc.BayesRule({"a": stats.norm(-1.25), "b": stats.norm(1.25)})


@pytest.mark.parametrize(
    ("model", "expected"), [(gc.LDA, [9432, 138, 235, 195]), (gc.QDA, [9342, 119, 325, 214])]
)
@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1], [4, 0]],
        {("Yes", "No"): 4},
        pd.DataFrame([[0, 4], [1, 0]], ["Yes", "No"], ["Yes", "No"]),
    ],
)
def test_default_counts_from_costs(model, expected, costs):
    data = pd.read_csv(DATA / "islr_default.csv.gz")
    choice = gc.decide(model(formula="default ~ balance + student").fit(data), data, costs)[
        "choice"
    ]
    assert confusion_matrix(choice, data["default"]).ravel().tolist() == expected


@pytest.mark.parametrize("model", [gc.BayesianLDA(), LogisticRegression(max_iter=500)])
def test_rejection_is_chows_rule(model):
    X, y = load("iris")
    X.index += 1000
    risk = 1 - model.fit(X, y).predict_proba(X).max(axis=1)
    plain, careful = gc.decide(model, X), gc.decide(model, X, reject_cost=0.1)
    assert plain["choice"].tolist() == model.predict(X).tolist()
    assert careful.index.tolist() == X.index.tolist()
    assert 0 < careful["rejected"].sum() < 150
    np.testing.assert_array_equal(careful["rejected"], risk > 0.1)
    np.testing.assert_array_equal(careful["choice"].isna(), risk > 0.1)
    np.testing.assert_allclose(careful["expected_cost"], np.minimum(risk, 0.1), atol=1e-12)


def test_choices_may_be_actions_in_another_population():
    costs = pd.DataFrame({"leave": [0, 10], "test": [1, 1], "treat": [10, 0]}, ["a", "b"])
    assert gc.decide(RULE, [-3, 0, 3], costs)["choice"].tolist() == ["leave", "test", "treat"]
    assert gc.decide(RULE, [0], costs, class_prior=[0.99, 0.01])["choice"].tolist() == ["leave"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"costs": [1, 2]}, "must be \\(2, 2\\)"),
        ({"costs": [[0, np.inf], [1, 0]]}, "finite"),
        ({"costs": {("a", "b"): "high"}}, "table of numbers"),
        ({"costs": {"a": 2}}, "pair"),
        ({"costs": {("a", "c"): 2}}, "Unknown label 'c'"),
        ({"costs": pd.DataFrame({"a": [1]}, ["a"])}, "one row for each true class"),
        ({"reject_cost": np.nan}, "reject_cost"),
    ],
)
def test_bad_costs(arguments, message):
    with pytest.raises(ValueError, match=message):
        gc.decide(RULE, [0], **arguments)


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianQDA(), gc.KernelNB(), GaussianNB()])
def test_a_shift_to_90_10_is_recovered(model):
    model.fit(*RULE.sample(4000, random_state=0))
    X, _ = gc.BayesRule(RULE.densities, [0.9, 0.1]).sample(5000, random_state=1)
    assert gc.estimate_class_prior(model, X)["a"] == pytest.approx(0.9, abs=0.02)
    assert np.mean(model.predict(X) == "a") < 0.85  # counting predictions is biased


def test_the_shares_maximise_the_likelihood():
    x = np.random.default_rng(0).normal(0.4, 1.5, 300)
    a, b = (distribution.pdf(x) for distribution in RULE.densities.values())
    expected = optimize.brentq(lambda p: np.sum((a - b) / (p * a + (1 - p) * b)), 0.01, 0.99)
    shares = gc.estimate_class_prior(RULE, x)
    assert shares["a"] == pytest.approx(expected, abs=1e-7)
    assert RULE.predict_proba(x, class_prior=shares)[:, 0].mean() == pytest.approx(expected)
    assert gc.estimate_class_prior(RULE, [-50.0] * 999 + [50.0])["b"] == pytest.approx(1e-3)


@pytest.mark.parametrize(
    "function", [gc.typicality, gc.estimate_class_prior, gc.class_shares, gc.assign, gc.explain]
)
def test_a_model_without_densities_is_refused(function):
    X, y = arrays("iris")
    with pytest.raises(TypeError, match="such as LDA"):
        function(LogisticRegression(max_iter=500).fit(X, y), X)
