"""Typicality is uniform on new members, and costs no refit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import genclass as gc
from benchmarks.typicality import normal_classes, own_typicality, real_table, share_below
from genclass.core.typicality.oddness import chi_squared_score
from genclass.models.typicality import Typicality
from tests.examples import arrays, load


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        gc.LDA(),
        gc.QDA(shrinkage=0.2),
        gc.RDA(pooling=0.5, shrinkage=0.3),
        gc.GaussianNB(),
        gc.BayesianLDA(),
        gc.BayesianQDA(),
        gc.BayesianDiagonalLDA(),
        gc.BayesianGaussianNB(),
    ],
    ids=repr,
)
def test_one_member_in_twenty_is_below_5_percent_with_more_features_than_rows_a_class(model):
    shares = share_below(model, normal_classes(20, 50), repeats=15)
    assert ((shares > 0.03) & (shares < 0.08)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (gc.LDA(), "howells_males"),
        (gc.BayesianQDA(), "vehicle"),
        (gc.StudentDA(), "breast_cancer"),
        (gc.KernelNB(), "pima"),
        (gc.MixedNB(), "penguins_mixed"),
        (gc.BayesianMixedNB(), "house_votes"),
    ],
    ids=str,
)
def test_and_on_real_tables(model, name):
    whole, fragments = share_below(model, real_table(name), 2 if "howells" in name else 10)
    assert 0.03 < whole < 0.08
    assert 0.02 < fragments < 0.08


@pytest.mark.parametrize("ddof", [0, 1])
def test_batches_give_a_plug_in_hotellings_distribution(ddof):
    X, y, new, _ = normal_classes(8, 5)(0)
    new = new[:40]
    new[20:, :2] = np.nan
    found = gc.typicality(gc.QDA(ddof=ddof).partial_fit(X, y), new)[:, 0]
    for rows, own in ((slice(20), X[y == 0]), (slice(20, 40), X[y == 0, 2:])):
        n, d = own.shape
        gaps = new[rows, -d:] - own.mean(axis=0)
        t2 = np.vecdot(gaps @ np.linalg.inv(np.cov(own.T)), gaps) * n / (n + 1)
        assert_allclose(found[rows], stats.f.sf(t2 * (n - d) / (d * (n - 1)), d, n - d))


@pytest.mark.parametrize("model", [gc.LDA(), gc.GaussianNB(), gc.BayesianQDA(), gc.KernelNB()])
def test_without_a_calibration_it_is_uniform_under_the_model(model):
    X, y = model.partial_fit(*normal_classes(300, 4)(0)[:2]).sample(900, random_state=1)
    X[::2, [1, 3]] = np.nan
    assert model.fit_.calibration is None
    assert stats.kstest(own_typicality(model, X, y), "uniform").pvalue > 0.01


@pytest.mark.parametrize("model", [gc.QDA(), gc.StudentDA(), gc.BayesianLDA(), gc.KernelNB()])
def test_weights_are_repeats(model):
    X, y = arrays("iris")
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = gc.typicality(model.fit(X, y, weights), X)
    repeated = gc.typicality(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), X)
    assert_allclose(weighted, repeated, atol=1e-4)


@pytest.mark.parametrize("model", [gc.QDA(), gc.BayesianGaussianNB(), gc.KernelNB()])
def test_it_falls_with_the_distance_and_is_1_for_an_empty_row(model):
    X, y = arrays("iris")
    ray = X[y == y[0]].mean(axis=0) + np.geomspace(0.2, 1e6, 60)[:, None]
    values = gc.typicality(model.fit(X, y), ray)[:, 0]
    assert (np.diff(values) <= 0).all()
    assert values[0] > 0.01 > 1e-6 > values[-1]
    assert gc.typicality(model, [[np.nan] * 4]).tolist() == [[1, 1, 1]]


def test_scores_keep_growing_where_the_tail_underflows():
    x = np.geomspace(1e-3, 1e12, 5000)
    scores = chi_squared_score(x, np.array(300))
    assert (np.diff(scores) > 0).all()
    usual = (x > 200) & (x < 1500)
    assert_allclose(scores[usual], stats.norm.isf(stats.chi2.sf(x[usual], 300)))


def test_a_class_with_its_own_spread_gets_its_own_quantiles():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [2000, 30])
    X, new = rng.normal(size=(2, len(y), 5)) * (1 + y[:, None])
    values = own_typicality(gc.LDA().fit(X, y), new, y)
    assert np.median(values[y == 1]) > 0.2


def test_the_calibration_holds_no_rows_and_does_not_grow():
    sizes = []
    for n in (400, 8000):
        calibration = Typicality(gc.LDA().fit(*normal_classes(n, 3)(0)[:2]).fit_).calibration
        assert calibration
        sizes.append(sum(np.size(values) for values in vars(calibration).values()))
    assert sizes[0] == sizes[1] < 60


def test_counts_and_a_rare_level():
    rng, y = np.random.default_rng(0), np.arange(1200) % 2
    X = pd.DataFrame({"visits": rng.poisson(6 + 4 * y), "x": rng.normal(y)})
    X["level"] = rng.choice(list("abc"), len(y), p=[0.6, 0.395, 0.005])
    for form in (gc.MixedNB, gc.BayesianMixedNB):
        model = form(densities={"visits": "poisson"}).fit(X[:600], y[:600])
        assert stats.kstest(own_typicality(model, X[600:], y[600:]), "uniform").statistic < 0.07
        odd = pd.DataFrame({"visits": [60, 6], "x": 0.0, "level": ["a", "c"]})
        assert gc.assign(model, odd)["oddest_feature"].tolist() == ["visits", "level"]


def test_a_saved_model_keeps_it(tmp_path):
    X, y = load("wine")
    gc.save(model := gc.BayesianLDA().fit(X, y), tmp_path / "model.nc")
    assert_allclose(gc.typicality(gc.load(tmp_path / "model.nc"), X), gc.typicality(model, X))


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianQDA(), gc.KernelNB()])
@pytest.mark.parametrize("n", [10, 200])
def test_work_that_is_put_off_ignores_later_changes_to_the_table(model, n):
    X, y, new, _ = normal_classes(n, 4)(0)
    expected = gc.typicality(model.fit(X, y), new)
    model.fit(X, y)
    X[:], y[:] = 0, 0
    assert_allclose(gc.typicality(model, new), expected)


def test_a_pickle_holds_no_rows():
    X, y, new, _ = normal_classes(30, 4)(0)
    stored = pickle.dumps(model := gc.BayesianLDA().fit(X, y))
    assert not any(value.tobytes() in stored for value in X.flat)
    assert_allclose(gc.typicality(pickle.loads(stored), new), gc.typicality(model, new))


def test_too_few_rows_leave_the_models_own(tmp_path):
    X, y, new, _ = normal_classes(2, 2)(0)
    gc.save(gc.BayesianLDA().fit(X, y), tmp_path / "model.nc")
    own = gc.typicality(gc.BayesianLDA().partial_fit(X, y), new)
    assert_allclose(gc.typicality(gc.load(tmp_path / "model.nc"), new), own)


def test_levels_that_occur_once():
    X, y = load("iris")
    X["name"] = [f"flower {i:03}" for i in range(150)]
    assert np.mean(own_typicality(gc.MixedNB().fit(X, y), X, y) < 0.05) < 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        gc.MixtureDA(n_subclasses=3, random_state=0),
        gc.BayesianMixtureDA(n_subclasses=2, pooled=False, draws=200, random_state=0),
        gc.BayesianStudentDA(draws=200, random_state=0),
        gc.BayesianKernelNB(draws=200, chains=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore")  # the runs are short
def test_mixtures_and_samplers(model):
    rng, y = np.random.default_rng(0), np.arange(2300) % 2
    X = rng.standard_t(6, (len(y), 3)) + y[:, None] + [5, 0, 0] * rng.integers(2, size=(len(y), 1))
    model.fit(X[:300], y[:300])
    assert stats.kstest(own_typicality(model, X[300:], y[300:]), "uniform").statistic < 0.08
    row = gc.assign(model, [[5, 0, 40]]).iloc[0]
    assert (row["oddest_feature"], row["fits_no_class"]) == ("x2", True)


@pytest.mark.slow
def test_unlabelled_rows_take_their_share_of_the_leverage():
    shares = []
    for seed in range(8):
        X, y, new, labels = normal_classes(15, 8, correlation=0.5)(seed)
        model = gc.LDA().fit(X, y, unlabelled=new[::2])
        shares.append(np.mean(own_typicality(model, new[1::2], labels[1::2]) < 0.05))
    assert 0.02 < np.mean(shares) < 0.08
