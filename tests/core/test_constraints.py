"""Columns that obey an exact linear constraint, as landmarks and compositions do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import genclass as gc

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring")


def landmarks():
    rng, y = np.random.default_rng(0), np.arange(900) % 3

    def noise(*shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    Z = np.exp(2j * np.pi * np.arange(8) / 8) + 0.02 * noise(3, 8)[y] + 0.04 * noise(900, 8)
    Z -= Z.mean(axis=1, keepdims=True)
    Z /= np.linalg.norm(Z, axis=1, keepdims=True)
    Z *= np.exp(-1j * np.angle(Z @ Z.mean(axis=0).conj()))[:, None]
    return np.c_[Z.real, Z.imag], y


def compositions():
    rng, y = np.random.default_rng(0), np.arange(1200) % 3
    centres = np.log([[60, 15, 10, 8, 5, 2], [58, 17, 9, 9, 5, 2.3], [61, 14, 11, 7, 5.5, 1.7]])
    X = np.exp(centres[y] + 0.1 * rng.normal(size=(1200, 6)))
    return 100 * X / X.sum(axis=1, keepdims=True), y


def test_rounding_new_landmarks_does_no_harm():
    X, y = landmarks()
    model = gc.BayesianQDA().fit(X[:300], y[:300])
    exact, rounded = (
        log_loss(y[300:], model.predict_proba(Z)) for Z in (X[300:], X[300:].round(4))
    )
    assert rounded == pytest.approx(exact, abs=0.005)
    assert exact < 0.8


@pytest.mark.slow
@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianQDA(), gc.Stack()], ids=repr)
def test_compositions_that_total_a_little_less(model):
    X, y = compositions()
    new = X[300:] * np.random.default_rng(1).normal(0.995, 0.005, (900, 1))
    model.fit(X[:300], y[:300])
    assert model.score(new, y[300:]) > model.score(X[300:], y[300:]) - 0.02
    assert gc.assign(model, new[:300])["fits_no_class"].mean() < 0.03


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianQDA(warp="auto")], ids=repr)
@pytest.mark.parametrize("column", range(6))
def test_a_redundant_column_stands_in_for_a_missing_one(model, column):
    X, y = compositions()
    gaps = X.copy()
    gaps[::2, column] = np.nan
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(gaps), expected, atol=1e-9)
    if model.warp is None:  # in training too
        assert_allclose(model.fit(gaps, y).predict_proba(X), expected, atol=1e-7)


def test_the_nearest_point_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(4, 6))
    X, y = rng.normal(size=(50, 4)) @ basis, np.arange(50) % 2
    surface = gc.LDA().fit(X, y).columns_.surface
    new = rng.normal(size=(4, 6))
    for i in range(4):
        new[i, :i] = np.nan
    for row, found in zip(new, surface.nearest(new), strict=True):
        seen = ~np.isnan(row)
        factors = np.linalg.lstsq((basis / surface.unit).T[seen], (row / surface.unit)[seen])[0]
        assert_allclose(found, factors @ basis if seen.sum() >= 4 else row, atol=1e-9)


@pytest.mark.parametrize("copies", [1, 4])
def test_a_wide_table_keeps_all_its_columns(copies):
    X, y = np.random.default_rng(0).normal(size=(20, 30)), np.arange(20) % 3
    assert gc.BayesianQDA().fit(X.repeat(copies, 0), y.repeat(copies)).columns_.keeps_all


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_trace_part_does_not_hide_a_constant_sum(order):
    rng = np.random.default_rng(0)
    parts = rng.lognormal(np.log([50, 25, 10, 5, 1, 0.005]), 0.3, (60, 6))
    parts *= 100 / parts.sum(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="exactly related"):
        model = gc.LDA().fit(parts[:, order], np.arange(60) % 3)
    assert len(model.columns_.kept) == 5


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_the_covariance_covers_the_ignored_columns_too():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    parts = rng.normal(size=(60, 2)) + labels[:, None]
    table = np.c_[parts, parts.sum(axis=1), np.ones(60)]
    expected = [np.cov(table[labels == k].T) for k in (0, 1)]
    np.testing.assert_allclose(gc.QDA().fit(table, labels).covariance_, expected, atol=1e-10)
