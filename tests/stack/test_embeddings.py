"""Many features with nearly one variance, and rules without noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import genclass as gc
from benchmarks.text import training_rows
from genclass.stack.learners import model as learners
from tests.examples import embeddings


def table(d, spread):
    rng = np.random.default_rng(0)
    y = np.arange(30) % 3
    X = rng.normal(size=(30, d)) + rng.normal(size=(3, d))[y] / 3
    return X * np.exp(spread * rng.normal(size=d)), y


@pytest.mark.slow
@pytest.mark.parametrize(("d", "spread", "is_shared"), [(100, 0, 1), (99, 0, 0), (300, 0.5, 0)])
def test_only_many_like_variances_are_shared(d, spread, is_shared):
    X, y = table(d, spread)
    centre = gc.BayesianLDA().fit(X, y).prior_.covariance
    assert (np.log(centre).std() < 0.12) == is_shared
    assert ("angular" in gc.Stack().fit(X, y).members_) == is_shared


def test_a_feature_in_quite_another_unit_keeps_its_own_variance():
    X, y = table(2000, 0)
    X[:, 0] *= 30
    own = gc.DiagonalLDA().fit(X, y).variances_[0]
    assert gc.BayesianLDA().fit(X, y).prior_.covariance[0] == pytest.approx(own, rel=0.2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Ignoring")
def test_the_members_for_embeddings_lead_and_are_saved(tmp_path):
    X, y = (values[:600] for values in embeddings())
    train = training_rows(y, 5, 0)
    stack = gc.Stack().fit(X[train], y[train])
    assert stack.summary()["log_loss"].idxmin() in ("angular", "round-bayesian-qda")
    gc.save(stack, tmp_path / "stack.nc")
    proba = gc.load(tmp_path / "stack.nc").predict_proba(X[~train])
    assert_allclose(proba, stack.predict_proba(X[~train]))
    lda = gc.Stack([gc.BayesianLDA()]).fit(X[train], y[train]).predict_proba(X[~train])
    assert log_loss(y[~train], proba) < log_loss(y[~train], lda)


@pytest.mark.slow
def test_a_learner_that_finds_a_rule_is_trained_for_longer(monkeypatch):
    X = np.random.default_rng(1).uniform(size=(4000, 6))
    y = ((X[:, 0] > 0.3) & (X[:, 1] < 0.6)) | (X[:, 2] > 0.85)

    def loss():
        return log_loss(y[600:], gc.Stack().fit(X[:600], y[:600]).predict_proba(X[600:]))

    longer = loss()
    monkeypatch.setattr(learners, "_LEAD", 0)
    assert longer < loss()
