"""The one way to deal folds, to cross-fit, to sample rows, and to take a row out of a matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genclass.core.errors import NotEstimableError, warn
from genclass.core.matrices import Dense
from genclass.core.rows import Rows
from genclass.held_out.content import subsample
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.downdate import downdate
from genclass.held_out.folds import Folds, deal

seeds = pytest.mark.parametrize("seed", range(5))


def some_rows(seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(range(4), rng.integers(2, 30, 4)))
    return Rows(rng.normal(size=(len(codes), 3)), codes, 4), rng


@seeds
def test_each_class_is_spread_evenly_whatever_the_order_and_the_names(seed):
    rows, rng = some_rows(seed)
    fold, order = deal(rows, count=5)[0].fold, rng.permutation(len(rows))
    for k in range(4):
        assert np.ptp(np.bincount(fold[rows.codes == k], minlength=5)) <= 1
    changed = Rows(3 * rows.X[order, ::-1] + 1, 3 - rows.codes[order], 4)
    assert_array_equal(deal(changed, count=5)[0].fold, fold[order])


@seeds
def test_a_group_stays_whole(seed):
    rows, rng = some_rows(seed)
    groups = rng.permutation(len(rows)) % 7
    for train, test in deal(rows, groups, 3)[0]:
        assert not set(groups[train]) & set(groups[test])


@seeds
def test_a_weight_is_dealt_as_its_repeats_are(seed):
    rows, rng = some_rows(seed)
    weights = rng.integers(1, 8, len(rows))
    origin = np.arange(len(rows)).repeat(weights)
    folds, positions, pieces = deal(Rows(rows.X, rows.codes, 4, weights * 1.0), count=5)
    assert_allclose(
        np.bincount(5 * positions + folds.fold, pieces),
        np.bincount(5 * origin + deal(rows[origin], count=5)[0].fold),
    )


@seeds
def test_even_folds_test_each_row_once_and_train_on_equal_class_sizes(seed):
    rows, _ = some_rows(seed)
    folds = deal(rows, even=True)[0]
    assert len(folds.tested) == len(rows)
    assert len({tuple(np.bincount(rows.codes[train])) for train, _ in folds}) == 1
    assert not any(np.isin(test, train).any() for train, test in folds)


def test_cross_fit_tolerates_what_it_is_told_to_and_warns_once():
    def fit(train):
        warn("the same in every fold")
        if 0 not in train:
            raise NotEstimableError("It needs row 0.")
        return train.sum()

    folds = Folds(np.array([0, 1, 1, 2, -1]))
    with pytest.warns(UserWarning, match="every fold") as given:
        sums = cross_fit(fit, lambda s, _: s, folds, tolerated=NotEstimableError, warns=True)
    assert len(given) == 1
    assert_array_equal(sums, [np.nan, 7, 7, 7, np.nan])
    with pytest.raises(NotEstimableError):
        cross_fit(fit, lambda s, _: s, folds)


def test_a_sample_follows_the_weights_and_keeps_a_small_class():
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(20_005, 1)), np.repeat([0, 1], [20_000, 5])
    picked, _ = subsample(Rows(X, codes, 2, np.where(X[:, 0] > 0, 3.0, 1.0)), 2000)
    assert np.bincount(codes[picked]).tolist() == [2000, 5]
    assert np.mean(X[picked] > 0) == pytest.approx(0.75, abs=0.03)


@seeds
@pytest.mark.parametrize("change", ["none", "missing cell", "diagonal"])
def test_the_downdate_equals_a_new_factorisation(seed, change):
    rng = np.random.default_rng(seed)
    V, X, means = rng.normal(size=(12, 4)), rng.normal(size=(12, 4)), rng.normal(size=(2, 4))
    diagonal = 0.3 * np.eye(4)[np.arange(12) % 4] * (change == "diagonal")
    X[0, 1] = np.nan if change == "missing cell" else X[0, 1]
    M = V.T @ V + np.eye(4)
    distances, log_det = downdate(Dense(M), X, means, V, diagonal if diagonal.any() else None)
    for i, x in enumerate(X):
        seen = ~np.isnan(x)
        left, gaps = (M - np.outer(V[i], V[i]) - np.diag(diagonal[i]))[seen][:, seen], x - means
        assert_allclose(distances[i], np.diag(gaps[:, seen] @ np.linalg.solve(left, gaps.T[seen])))
        assert_allclose(log_det[i], np.linalg.slogdet(left)[1])
