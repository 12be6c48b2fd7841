"""The default prior on wide, unequal and everyday data, and what it must not depend on."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genclass as gc
from genclass.core.default_prior.choice import complete
from genclass.core.moments import Moments
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from tests.examples import DATA, load
from tests.normal_classes import log_loss, means_apart, normal_classes, tight_class

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring")

POOLED = [gc.BayesianLDA, gc.BayesianDiagonalLDA]
PER_CLASS = [gc.BayesianQDA, gc.BayesianGaussianNB]
STRUCTURES = [
    Structure(pooled, shape) for pooled in (True, False) for shape in ("full", "diagonal")
] + [Structure(True, "isotropic")]


def error(model, X, y, new_X, new_y):
    return 1 - model.fit(X, y).score(new_X, new_y)


@pytest.mark.parametrize("twin", [*POOLED, *PER_CLASS, gc.BayesianIsotropicLDA])
@pytest.mark.parametrize(("sizes", "d"), [((100, 100), 500), ((50, 50), 5000), ((40, 8), 1000)])
def test_wide_noise_is_not_taken_for_signal(twin, sizes, d):
    data = normal_classes(sizes, np.zeros((2, d)), new=300)
    assert log_loss(twin(), *data) < 1.08 * stats.entropy(np.bincount(data[3]))


@pytest.mark.parametrize("twin", POOLED + PER_CLASS)
def test_one_strong_feature_among_thousands_is_not_taken_for_noise(twin):
    means = np.outer([0, 30], np.eye(1, 2000))
    assert log_loss(twin(), *normal_classes([20, 20], means, new=100)) < 0.01


@pytest.mark.parametrize(("twin", "pooled"), [*zip(PER_CLASS, POOLED, strict=True)])
def test_a_small_class_on_wide_data_is_found(twin, pooled):
    data = normal_classes([200, 20], means_apart(2, 384, 4))
    assert log_loss(twin(), *data) < 1.3 * log_loss(pooled(), *data) < 0.25


@pytest.mark.parametrize("twin", PER_CLASS)
@pytest.mark.parametrize("n", [13, 40])
def test_friedmans_classes_of_unequal_scale(twin, n):
    means = np.eye(3, 40, -1) * [[0], [3], [4]]
    assert error(twin(), *normal_classes([n] * 3, means, [[1], [2], [3]])) < 0.1


@pytest.mark.parametrize("twin", [gc.BayesianLDA, gc.BayesianQDA])
def test_khans_tumours(twin):
    X, y = load("khan")
    train, y = X.pop("train").to_numpy(bool), np.unique(y, return_inverse=True)[1]
    assert log_loss(twin(), X[train], y[train], X[~train], y[~train]) < 0.05


@pytest.mark.parametrize("twin", PER_CLASS)
@pytest.mark.parametrize("sizes", [(3, 3), (3, 12), (10, 10)])
def test_a_slightly_wider_class_does_not_take_every_row(twin, sizes):
    data = normal_classes(sizes, np.zeros((2, 2000)), [[1], [1.1]], new=200)
    assert log_loss(twin(), *data) < 0.8 * stats.entropy(sizes)


@pytest.mark.parametrize(("n", "d"), [(40, 30), (20, 200)])
def test_variances_that_differ_feature_by_feature(n, d):
    spreads = np.random.default_rng(0).lognormal(0, 2 / np.sqrt(d), (2, d))
    data = normal_classes([n, n], np.zeros((2, d)), spreads)
    assert log_loss(gc.BayesianQDA(), *data) < 1.5 * log_loss(gc.GaussianNB(), *data)


def waveform(seed):
    """Breiman's mixtures of two of three triangular waves."""
    rng, waves = np.random.default_rng(seed), np.maximum(6 - abs(np.c_[[10, 14, 6]] - range(21)), 0)
    y, u = rng.integers(3, size=1300), rng.random((1300, 1))
    X = u * waves[[0, 0, 1]][y] + (1 - u) * waves[[1, 2, 2]][y] + rng.normal(size=(1300, 21))
    return X[:300], y[:300], X[300:], y[300:]


def test_waveform():
    assert (
        sum(error(gc.BayesianQDA(), *w) - error(gc.QDA(), *w) for w in map(waveform, range(5))) < 0
    )


@pytest.mark.parametrize("twin", PER_CLASS)
def test_rare_levels_cost_little(twin):
    X = pd.get_dummies(
        pd.read_csv(DATA / "cases" / "rare_levels.csv"), drop_first=True, dtype=float
    )
    y = X.pop("y")
    assert log_loss(twin(), X[::2], y[::2], X[1::2], y[1::2].to_numpy()) < 0.45


@pytest.mark.parametrize("twin", PER_CLASS)
@pytest.mark.parametrize("zero_inflated", [False, True])
@pytest.mark.parametrize("n", [30, 300])
def test_rare_columns_cost_little(twin, zero_inflated, n):
    X, y, new_X, new_y = normal_classes([n] * 3, 2.3 * np.eye(3), new=2000)
    rng = np.random.default_rng(1)

    def with_rare(X):
        size = len(X), 6
        return np.c_[X, (rng.random(size) < 0.02) * rng.lognormal(0, zero_inflated, size)]

    without = log_loss(twin(), X, y, new_X, new_y)
    assert log_loss(twin(), with_rare(X), y, with_rare(new_X), new_y) < without + 0.15


@pytest.mark.parametrize(
    ("twin", "plug_in", "turned"),
    [
        (gc.BayesianQDA, gc.QDA, False),
        (gc.BayesianQDA, gc.QDA, True),
        (gc.BayesianGaussianNB, gc.GaussianNB, False),
    ],
)
@pytest.mark.parametrize("n", [15, 30, 100])
def test_a_tight_class_is_not_swamped(twin, plug_in, turned, n):
    turn, losses = stats.ortho_group.rvs(10, random_state=0) if turned else np.eye(10), []
    for X, y, new_X, new_y in (tight_class(n, seed) for seed in range(5)):
        losses.append([log_loss(f(), X @ turn, y, new_X @ turn, new_y) for f in (twin, plug_in)])
    assert np.divide(*np.sum(losses, axis=0)) < 1.5


@pytest.mark.parametrize("sizes", [(200, 10), (200, 60)])
def test_columns_that_are_sums_of_others_favour_no_class(sizes):
    X, y, new_X, new_y = normal_classes(sizes, means_apart(2, 6, 2), new=2000)
    with_sums = np.c_[np.eye(6), np.eye(6, 3) + np.eye(6, 3, -1)]
    without = log_loss(gc.BayesianQDA(), X, y, new_X, new_y)
    assert log_loss(gc.BayesianQDA(), X @ with_sums, y, new_X @ with_sums, new_y) < 1.2 * without


def awkward(d, seed=0):
    """Heavy tails, a dummy, unequal scales and a tight direction."""
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [50, 9, 4])
    X = rng.normal(size=(len(y), d)) * (1 + y[:, None]) + y[:, None]
    X[:, 0], X[:, 1] = rng.standard_t(2, len(y)), np.arange(len(y)) % 25 == 0
    X[y == 0, 2] *= 0.01
    return X, y


@pytest.mark.parametrize("twin", POOLED + PER_CLASS)
@pytest.mark.parametrize("d", [5, 200])
def test_units_origin_and_order_do_not_matter(twin, d):
    (X, y), rng = awkward(d), np.random.default_rng(1)
    rows, columns = rng.permutation(len(y)), rng.permutation(d)
    other = ((X + 100) * 10.0 ** rng.integers(-30, 30, d))[:, columns]
    expected = twin().fit(X, y).predict_log_proba(X)
    found = twin().fit(other[rows], 2 - y[rows]).predict_log_proba(other)[:, ::-1]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("twin", POOLED + PER_CLASS)
def test_batches_and_weights_equal_one_fit(twin):
    X, y = awkward(5)
    repeats = 1 + np.arange(len(y)) % 3
    expected = twin().fit(X.repeat(repeats, axis=0), y.repeat(repeats)).predict_log_proba(X)
    model = twin()
    for part in (slice(0, None, 2), slice(1, 30, 2), slice(31, None, 2)):
        model.partial_fit(X[part], y[part], classes=[0, 1, 2], sample_weight=repeats[part])
    np.testing.assert_allclose(model.predict_log_proba(X), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("shape", ["full", "diagonal"])
def test_the_tails_are_central_moments(shape):
    rng, y = np.random.default_rng(0), np.arange(60_000) % 2
    X = rng.lognormal(size=(len(y), 12)) + np.linspace(0, 9, len(y))[:, None]
    if shape == "diagonal":
        X[rng.random(X.shape) < 0.1] = np.nan
    expected = [
        [np.nansum((x - np.nanmean(x, axis=0)) ** power, axis=0) for x in (X[::2], X[1::2])]
        for power in (3, 4)
    ]
    np.testing.assert_allclose(Moments.of(Rows(X, y, 2), Structure(False, shape)).tails, expected)


@pytest.mark.parametrize("shape", ["full", "diagonal"])
def test_normal_tails_have_no_effect(shape):
    X, y, *_ = normal_classes([30, 12], means_apart(2, 6, 2), [[1], [2]])
    priors = (
        complete(gc.ConjugatePrior(), Moments.of(Rows(X, y, 2), Structure(False, shape), tails))
        for tails in (True, False)
    )
    np.testing.assert_array_equal(*(prior.covariance for prior in priors))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("structure", STRUCTURES, ids=str)
def test_any_moments_give_a_proper_prior(structure):
    """With empty classes, single rows, ties, missing cells and fractional weights."""
    for seed in range(80):
        rng = np.random.default_rng(seed)
        K, d = rng.integers(2, 5), rng.choice([1, 2, 7, 40])
        y = np.append(np.repeat(range(K), rng.choice([0, 0, 1, 2, 3, 20], K)), rng.choice(K, 2))
        X = rng.normal(size=(len(y), d)).round(rng.choice([0, 5])) + 3 * y[:, None]
        X[:, 0] = y if seed % 5 == 0 else X[:, 0]
        if not structure.is_full and seed % 2:
            X[rng.random(X.shape) < 0.4] = np.nan
        weights = rng.uniform(0.01, 2, len(y)) if seed % 3 == 0 else None
        moments = Moments.of(Rows(X, y, K, weights), structure)
        prior = complete(gc.ConjugatePrior(), moments).distribution(structure, K, d)
        assert np.isfinite(prior.update(moments).predictive().log_density(np.ones((1, d)))).all()
