"""What the classifiers that need MCMC must do: the others' contract, within Monte Carlo error."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

import genclass as gc
from tests.tables import sampled_classifiers
from tests.test_contract import random_table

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
# It asks for seven equal digits. `test_what_must_not_matter` holds the same within the error.
TO_THE_DIGIT = "check_sample_weight_equivalence_on_dense_data"


def test_scikit_learn_checks(model):
    for estimator, check in estimator_checks_generator(model):
        if check.func.__name__ not in (TO_THE_DIGIT, "check_array_api_input"):
            check(estimator)


def test_what_must_not_matter(model):
    X, y, new, rng = random_table(0)
    model = clone(model).set_params(draws=1000, chains=4)
    weights, rows = rng.integers(1, 3, len(y)), rng.permutation(len(y))
    features, units = rng.permutation(X.shape[1]), 10 ** rng.uniform(-6, 6, X.shape[1])
    expected = clone(model).fit(X.repeat(weights, 0), y.repeat(weights)).predict_proba(new)

    def changed(X):
        return ((X + 5) * units)[:, features]

    renamed = np.array(list("zyxw"))[y]
    model.fit(changed(X)[rows], renamed[rows], sample_weight=weights[rows])
    np.testing.assert_allclose(model.predict_proba(changed(new))[:, ::-1], expected, atol=0.05)


def test_a_fit_repeats_and_its_predictions_agree(model, tmp_path):
    X, y, new, _ = random_table(1)
    X[0, 0] = new[0, 0] = np.nan
    fitted = clone(model).fit(X, y)
    proba = fitted.predict_proba(new)
    gc.save(fitted, tmp_path / "model.nc")
    copies = pickle.loads(pickle.dumps(fitted)), gc.load(tmp_path / "model.nc")
    for other in (clone(model).fit(X, y), *copies):
        np.testing.assert_array_equal(other.predict_proba(new), proba)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(new)), proba, atol=1e-12)
    np.testing.assert_array_equal(fitted.predict(new), proba.argmax(axis=1))
    draws = fitted.predict_proba_draws(new)
    np.testing.assert_allclose(draws.mean(["chain", "draw"]), proba, atol=0.1)
    assert "R-hat" in fitted.summary().facts["Posterior"]
