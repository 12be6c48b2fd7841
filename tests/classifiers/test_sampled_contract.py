"""What the classifiers that need MCMC must do: the others' contract, within Monte Carlo error."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

import genclass as gc
from tests.examples import random_table, sampled_classifiers

pytestmark = [
    pytest.mark.filterwarnings("ignore:Ignoring", "ignore:For .* effective draws"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
MODELS = [
    pytest.param(
        model, id=type(model).__name__, marks=[pytest.mark.xdist_group("kernel")] * compiles
    )
    for model in sampled_classifiers()
    for compiles in [isinstance(model, gc.BayesianKernelNB)]
]
pytestmark += [pytest.mark.parametrize("model", MODELS), pytest.mark.slow]
# It asks for seven equal digits. The conformance suite holds the same within the error.
TO_THE_DIGIT = "check_sample_weight_equivalence_on_dense_data"


def test_scikit_learn_checks(model):
    for estimator, check in estimator_checks_generator(model):
        if check.func.__name__ not in (TO_THE_DIGIT, "check_array_api_input"):
            check(estimator)


def test_the_predictions_agree_with_each_other(model):
    X, y, new, _ = random_table(1)
    X[0, 0] = new[0, 0] = np.nan
    fitted = clone(model).fit(X, y)
    proba = fitted.predict_proba(new)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(new)), proba, atol=1e-12)
    np.testing.assert_array_equal(fitted.predict(new), proba.argmax(axis=1))
    draws = fitted.predict_proba_draws(new)
    np.testing.assert_allclose(draws.mean(["chain", "draw"]), proba, atol=0.1)
    assert "R-hat" in fitted.summary().facts["Posterior"]
