"""StudentDA against SciPy's likelihood, simulation, and the normal models."""

import numpy as np
import pytest
from scipy import stats

import genclass as gc
from tests.examples import arrays, load

both = pytest.mark.parametrize("pooled", [True, False])


def simulate(n, dof, missing_share=0.0, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    scale = np.array([[1, 0.5, 0], [0.5, 2, 0], [0, 0, 1]])
    X = stats.multivariate_t(shape=scale, df=dof).rvs(n, rng) + 2 * y[:, None]
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y, scale


def log_likelihood(X, y, means, scales, dof):
    total, observed = 0.0, ~np.isnan(X)
    for k, seen in ((k, seen) for k in range(2) for seen in np.unique(observed, axis=0)):
        rows = X[(y == k) & (observed == seen).all(axis=1)][:, seen]
        if rows.size:
            scale = np.broadcast_to(scales, (2, 3, 3))[k][np.ix_(seen, seen)]
            total += stats.multivariate_t(means[k, seen], scale, dof).logpdf(rows).sum()
    return total


@both
@pytest.mark.parametrize("missing_share", [0, 0.2])
def test_the_fit_maximises_the_likelihood(pooled, missing_share):
    X, y, _ = simulate(200, 4, missing_share)
    fit = gc.StudentDA(pooled=pooled, ddof=0).fit(X, y)
    best, rng = log_likelihood(X, y, fit.means_, fit.scale_, fit.dof_), np.random.default_rng(0)
    own = fit.predict_joint_log_proba(X)[np.arange(200), y] - np.log(0.5)
    assert own.sum() == pytest.approx(best)
    for _ in range(3):
        shift, bend = 1e-4 * rng.normal(size=(2, 3)), 1e-4 * rng.normal(size=fit.scale_.shape)
        for sign in (1, -1):
            assert log_likelihood(X, y, fit.means_ + sign * shift, fit.scale_, fit.dof_) < best
            scale = fit.scale_ + sign * (bend + bend.mT)
            assert log_likelihood(X, y, fit.means_, scale, fit.dof_) < best
    for factor in (0.999, 1.001):
        assert log_likelihood(X, y, fit.means_, fit.scale_, fit.dof_ * factor) < best


@pytest.mark.parametrize("dof", [1.5, 5])
def test_it_recovers_the_truth(dof):
    X, y, scale = simulate(10_000, dof)
    fit = gc.StudentDA().fit(X, y)
    assert fit.dof_ == pytest.approx(dof, rel=0.08)
    np.testing.assert_allclose(fit.scale_, scale, atol=0.08)
    if dof > 2:
        np.testing.assert_allclose(fit.variances_, X[y == 0].var(axis=0), rtol=0.12)
    else:
        assert np.isposinf(fit.variances_).all()


def test_the_estimate_of_dof_is_bounded():
    X, y, _ = simulate(400, 0.5)
    assert gc.StudentDA().fit(X, y).dof_ == 1
    assert gc.StudentDA().fit(np.random.default_rng(0).random(X.shape), y).dof_ == 1000


@pytest.mark.parametrize(("pooled", "limit"), [(True, gc.LDA), (False, gc.QDA)])
def test_a_large_dof_gives_the_normal_model(pooled, limit):
    X, y = arrays("wine")
    student = gc.StudentDA(dof=1e10, pooled=pooled).fit(X, y)
    expected = limit().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(student.predict_proba(X), expected, atol=1e-6)


@both
@pytest.mark.parametrize("size", [20, 1e4, 1e9])
def test_gross_outliers_cost_less_than_two_points(pooled, size):
    X, y = arrays("iris")
    clean = gc.StudentDA(pooled=pooled).fit(X, y).score(X, y)
    for seed in range(5):
        rng, spoilt = np.random.default_rng(seed), X.copy()
        spoilt[rng.choice(150, 8, replace=False)] += size * rng.standard_normal((8, 4))
        assert gc.StudentDA(pooled=pooled).fit(spoilt, y).score(X, y) > clean - 0.02
        assert gc.LDA().fit(spoilt, y).score(X, y) < clean - 0.02  # a normal model does not


@pytest.mark.filterwarnings("error")
def test_one_wild_row_does_not_make_the_columns_dependent():
    X, y = arrays("iris")
    X[0] = 1e12
    assert gc.StudentDA().fit(X, y).score(X[1:], y[1:]) > 0.97


@both
@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_units_and_repeats(pooled, missing_share):
    X, y, _ = simulate(100, 3, missing_share)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = gc.StudentDA(pooled=pooled)
    expected = model.fit(X.repeat(weights, 0), y.repeat(weights)).predict_proba(X)
    moved = X * [1e-8, 1, 1e6] + [0, 1e8, 0]
    found = model.fit(moved, y, sample_weight=weights).predict_proba(moved)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_useless_columns_are_ignored():
    X, y = arrays("iris")
    wider = np.c_[X, X[:, 0] + X[:, 1], np.ones(150)]
    with pytest.warns(UserWarning, match="Ignoring 'x4', 'x5'"):
        proba = gc.StudentDA().fit(wider, y).predict_proba(wider)
    np.testing.assert_allclose(proba, gc.StudentDA().fit(X, y).predict_proba(X), atol=1e-8)


@both
def test_a_collapse_is_named(pooled):
    X, y, _ = simulate(200, 4)
    X[4:, 2] = 0
    with pytest.raises(gc.NotEstimableError, match=r"no maximum: in most rows of .*class.*'x2'"):
        gc.StudentDA(pooled=pooled).fit(X, y)
    assert gc.StudentDA(pooled=pooled, dof=500).fit(X, y).score(X, y) > 0.7


def test_a_class_in_a_subspace_is_named():
    with pytest.raises(gc.NotEstimableError, match="class 'Tabl' is singular"):
        gc.StudentDA(pooled=False).fit(*load("glass"))


@pytest.mark.parametrize("bad", [{"dof": 0}, {"dof": np.inf}, {"dof": "auto"}, {"pooled": "no"}])
def test_bad_arguments(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        gc.StudentDA(**bad).fit(*arrays("iris"))
