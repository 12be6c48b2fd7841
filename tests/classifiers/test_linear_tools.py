"""scikit-learn's tools for linear models, on both forms."""

import numpy as np
import pytest
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import roc_auc_score

import genclass as gc

LINEAR = [gc.LDA, gc.DiagonalLDA, gc.IsotropicLDA, gc.MinimumDistance]
LINEAR += [getattr(gc, f"Bayesian{form.__name__}") for form in LINEAR]
pytestmark = pytest.mark.parametrize("form", LINEAR)


def signal_then_noise(K):
    rng, y = np.random.default_rng(K), np.arange(240) % K
    return rng.normal(size=(240, 4)) + y[:, None] * [2, 1, 0, 0], y


@pytest.mark.parametrize("K", [2, 3])
def test_selectors_pick_the_signal_wherever_the_origin_is(form, K):
    X, y = signal_then_noise(K)
    ranking = RFE(form(), n_features_to_select=1).fit(X, y).ranking_
    assert ranking[:2].tolist() == [1, 2]
    for shifted in X + 100 * np.eye(4)[:, None]:
        assert (RFE(form(), n_features_to_select=1).fit(shifted, y).ranking_ == ranking).all()
        assert np.flatnonzero(SelectFromModel(form()).fit(shifted, y).get_support()).max() < 2
        scores = form().fit(shifted, y).decision_function(shifted)
        np.testing.assert_allclose(scores, form().fit(X, y).decision_function(X), atol=1e-8)


def test_the_decision_function(form):
    X, y = signal_then_noise(3)
    model = form().fit(X, y)
    np.testing.assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    linear = model.plug_in() if model.has_intervals else model
    expected = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(linear.decision_function(X), expected, atol=1e-9)

    two = form().fit(X, y == 2)
    proba = two.predict_proba(X)
    np.testing.assert_allclose(two.decision_function(X), np.log(proba[:, 1] / proba[:, 0]))
    assert roc_auc_score(y == 2, two.decision_function(X)) > 0.9
