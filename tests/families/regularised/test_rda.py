"""RDA against its corners, its formula, and refits without each row."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_sample_weight_equivalence_on_dense_data

import genclass as gc
from genclass.core.rows import Rows
from genclass.families.regularised import search as friedman_search
from genclass.families.regularised.search import SHRINKAGES, held_out_losses
from genclass.held_out.folds import deal
from tests.examples import arrays

CORNERS = [(0, 0, gc.QDA), (1, 0, gc.LDA), (1, 1, gc.DiagonalLDA)]


def noise(n, d, K=2, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d)), np.arange(n) % K


def refitted(model, X, y, rows):
    """log f_k(x_i) from a fit without row i."""
    fits = (clone(model).fit(np.delete(X, i, 0), np.delete(y, i)) for i in rows)
    return np.array([fit.rule().log_density(X[[i]])[0] for fit, i in zip(fits, rows, strict=True)])


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize(("pooling", "shrinkage", "corner"), CORNERS)
def test_corners(name, ddof, pooling, shrinkage, corner):
    X, y = arrays(name)
    rda = gc.RDA(pooling=pooling, shrinkage=shrinkage, ddof=ddof).fit(X, y)
    expected = corner(ddof=ddof).fit(X, y)
    assert np.abs(rda.predict_proba(X) - expected.predict_proba(X)).max() < 1e-10
    np.testing.assert_allclose(rda.covariance_, expected.covariance_)


@pytest.mark.parametrize(("pooling", "shrinkage", "corner"), CORNERS[:2])
def test_corners_with_missing_cells(pooling, shrinkage, corner):
    X, y = arrays("iris")
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    rda = gc.RDA(pooling=pooling, shrinkage=shrinkage).fit(X, y)
    np.testing.assert_allclose(rda.predict_proba(X), corner().fit(X, y).predict_proba(X), atol=1e-7)


def test_the_formula():
    X, y = arrays("wine")
    scatter = np.array([np.cov(X[y == k].T) * (np.sum(y == k) - 1) for k in np.unique(y)])
    dof = np.bincount(y) - 1
    pooled = np.diag(scatter.sum(axis=0)) / dof.sum()
    fitted = gc.RDA(pooling=0.3, shrinkage=0.2).fit(X, y).covariance_
    for k in range(3):
        mixed = (0.7 * scatter[k] + 0.3 * scatter.sum(axis=0)) / (0.7 * dof[k] + 0.3 * dof.sum())
        target = np.diag(pooled) * np.mean(np.diag(mixed) / pooled)
        np.testing.assert_allclose(fitted[k], 0.8 * mixed + 0.2 * target)


@pytest.mark.parametrize("shape", [(30, 4), (20, 60)])
@pytest.mark.parametrize("pooling", [0, 0.3, 1])
def test_the_search_scores_what_fits_score(shape, pooling):
    X, y = noise(*shape)
    rows, shrinkages = Rows(X, y, 2), np.array([1, 0.3, 0])
    losses = held_out_losses(rows[5:], rows[:5], 1, np.array([pooling]), shrinkages)
    for found, shrinkage in zip(losses.T, shrinkages, strict=True):
        if shrinkage == 0 and shape[1] > shape[0]:
            assert np.isnan(found).all()
            continue
        model = gc.RDA(pooling=pooling, shrinkage=shrinkage).fit(X[5:], y[5:])
        np.testing.assert_allclose(found, -model.predict_log_proba(X[:5])[range(5), y[:5]])


def test_the_search_finds_the_structure():
    X, y = noise(600, 8)
    X[:, 0] += y
    diagonal = gc.RDA().fit(X, y)
    assert (diagonal.pooling_, diagonal.shrinkage_) == (1, 1)
    X[:, 1] = X[:, 1] * 0.2 + (X[:, 0] - y)
    linear = gc.RDA().fit(X, y)
    assert linear.pooling_ >= 0.6
    assert linear.shrinkage_ <= 0.03
    X[y == 1, 1] *= -1
    assert gc.RDA().fit(X, y).pooling_ <= 0.03
    assert gc.RDA(shrinkage=0.25).fit(X, y).shrinkage_ == 0.25


def test_many_rows_are_sampled(monkeypatch):
    X, y = noise(2000, 3)
    X[y == 1, 0] *= 4
    monkeypatch.setattr(friedman_search, "MOST_ROWS", 100)
    assert gc.RDA().fit(X, y).pooling_ <= 0.1


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_leave_one_out_without_refits():
    (X, y), model = arrays("vehicle"), gc.RDA(pooling=0.4, shrinkage=0.2, ddof=0)
    X = np.c_[X, np.arange(len(y)) == 0]  # a column that row 0 takes with it
    rows = list(range(0, len(y), 100))
    expected = log_softmax(refitted(model, X, y, rows) + np.log(np.unique_counts(y).counts), axis=1)
    np.testing.assert_allclose(gc.loo_proba(model, X, y)[rows], np.exp(expected), atol=1e-3)
    assert np.isnan(model.fit(X, y).left_out_log_density(model.rows(X, y))[:, 0]).sum() == 1


@pytest.mark.slow
def test_a_row_is_left_out_under_the_choice_of_the_other_folds():
    X, y = (values[::3] for values in arrays("vehicle"))
    model = gc.RDA().fit(X, y)
    rows, found = model.rows(X, y), gc.loo_proba(model, X, y)
    for train, (i, *_) in deal(rows, None, 10)[0]:
        chosen = gc.RDA().fit(X[train], y[train])
        refit = gc.RDA(pooling=chosen.pooling_, shrinkage=chosen.shrinkage_)
        refit.fit(np.delete(X, i, 0), np.delete(y, i))
        expected = refit.predict_proba(X[[i]], class_prior=model.class_prior_)[0]
        np.testing.assert_allclose(found[i], expected, atol=1e-3)


@pytest.mark.slow
def test_leave_one_out_redoes_the_search_on_few_rows():
    X, y = noise(20, 3, seed=1)
    expected = np.exp(log_softmax(refitted(gc.RDA(), X, y, range(20)), axis=1))
    np.testing.assert_allclose(gc.loo_proba(gc.RDA(), X, y), expected, atol=0.005)


@pytest.mark.parametrize(("pooling", "shrinkage"), [(1, 0.5), (0.3, 0.3), (0, 0.9), (0.1, 1)])
def test_leave_one_out_takes_the_row_out_of_the_target(pooling, shrinkage):
    (X, y), model = noise(30, 200), gc.RDA(pooling=pooling, shrinkage=shrinkage)
    found = model.fit(X, y).left_out_log_density(model.rows(X, y))
    expected = refitted(model, X, y, range(30))
    assert np.abs(np.diff(found) - np.diff(expected)).max() < 0.1 * np.diff(expected).std()


def test_among_many_classes_the_closest_decide():
    X, y = noise(900, 6, K=30)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[:, 1:3] += np.c_[0.3 * (y % 2), y // 2 * (5 + y // 2)]
    assert gc.RDA().fit(X, y).shrinkage_ <= 0.01


def test_a_row_without_which_there_is_no_fit():
    X, y = noise(10, 4)
    with pytest.raises(gc.NotEstimableError, match="singular"):
        gc.loo_proba(gc.RDA(pooling=0, shrinkage=0), X, y)


def test_wide_noise_does_not_look_separable():
    X, y = noise(40, 2000)
    model = gc.RDA().fit(X, y)
    assert model.shrinkage_ == SHRINKAGES.max()
    assert np.isfinite(model.predict_log_proba(X)).all()


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_units_and_repeats(missing_share):
    X, y = arrays("iris")
    rng = np.random.default_rng(0)
    X[rng.random(X.shape) < missing_share] = np.nan
    weights = rng.integers(0, 4, len(y))
    expected = gc.RDA().fit(X.repeat(weights, 0), y.repeat(weights)).predict_proba(X)
    moved = X * [1e-8, 1, 1e6, 1] + [0, 1e6, 0, 0]
    found = gc.RDA().fit(moved, y, sample_weight=weights).predict_proba(moved)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_repeats_on_wide_data():
    check_sample_weight_equivalence_on_dense_data("RDA", gc.RDA())


def test_degenerate_columns_and_classes():
    X, y = arrays("iris")
    with pytest.warns(UserWarning, match="Ignoring 'x4'"):
        padded = gc.RDA().fit(np.c_[X, np.ones(150)], y)
    np.testing.assert_allclose(padded.means_[:, :4], gc.RDA().fit(X, y).means_)
    copied, telling = np.c_[X, X[:, 0]], np.c_[y, noise(150, 1)[0]]
    assert gc.RDA().fit(copied, y).score(copied, y) > 0.95
    assert gc.RDA().fit(telling, y).score(telling, y) == 1
    assert gc.RDA().fit(X[:101], y[:101]).predict(X[100:101]) == 2
    with pytest.raises(gc.NotEstimableError, match="Class 2 has 1 row"):
        gc.RDA(pooling=0).fit(X[:101], y[:101])
    with pytest.raises(gc.NotEstimableError, match="too few"):
        gc.RDA().fit(X[::50], y[::50])


@pytest.mark.parametrize("bad", [{"pooling": 2}, {"shrinkage": None}, {"pooling": "best"}])
def test_bad_arguments(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be 'auto' or a number"):
        gc.RDA(**bad).fit(*noise(10, 2))
