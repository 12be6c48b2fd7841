import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import genclass as gc
from genclass.core.errors import UnseenLevelWarning
from tests.examples import arrays

FORMS = [gc.LDA, gc.QDA, gc.GaussianNB, gc.BayesianLDA, gc.BayesianQDA, gc.BayesianMixedNB]


@pytest.mark.parametrize("form", FORMS)
def test_an_array_gives_the_model_in_memory(form):
    X, y = arrays("wine")  # sorted by class, so that blocks lack classes
    weights = np.arange(len(y)) % 3
    blocks = da.from_array(X, chunks=((0, 20, 0, 1, 57, 40, 60), 5))
    model = form().fit(blocks, da.from_array(y, chunks=50), sample_weight=weights)
    expected = form().fit(X, y, sample_weight=weights)
    for method in ("predict_proba", "score_samples"):
        lazy = getattr(model, method)(blocks)
        assert isinstance(lazy, da.Array)
        np.testing.assert_allclose(lazy.compute(), getattr(expected, method)(X), atol=1e-9)
    np.testing.assert_array_equal(model.predict(blocks).compute(), expected.predict(X))


def test_a_frame_is_read_once_and_prediction_reads_nothing():
    iris, reads = gc.datasets.iris(), []

    def part(i):
        reads.append(i)
        return iris.iloc[30 * i : 30 * i + 30]

    frame = dd.from_delayed([dask.delayed(part)(i) for i in range(5)], meta=iris.iloc[:0])
    model = gc.BayesianQDA().fit(frame.drop(columns="Species"), frame["Species"])
    lazy = model.predict_proba(frame)
    assert sorted(reads) == list(range(5))
    expected = gc.BayesianQDA(formula="Species ~ .").fit(iris).predict_proba(iris)
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-10)
    by_formula = gc.BayesianQDA(formula="Species ~ .").fit(frame)
    np.testing.assert_allclose(by_formula.predict_proba(iris), expected, atol=1e-10)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # Dask's, on text in an array
def test_parts_of_one_parquet_table_that_dask_splits_differently(tmp_path):
    iris = gc.datasets.iris()
    dd.from_pandas(iris, npartitions=8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    X, y = frame.drop(columns="Species"), frame["Species"]
    expected = gc.LDA(formula="Species ~ .").fit(iris).means_
    for pair in (X.values, y.values), (X, y.values), (X, iris["Species"]), (X, y):
        np.testing.assert_allclose(gc.LDA().fit(*pair).means_, expected)


@pytest.mark.parametrize(
    "model",
    [
        gc.LDA(formula="species ~ log(bill_length_mm - 4) + island + C(sex)"),
        gc.BayesianMixedNB(formula="species ~ ."),
    ],
)
@pytest.mark.filterwarnings("error")
def test_prediction_with_transforms_and_text_is_as_in_memory(model):
    penguins = gc.datasets.penguins().dropna()
    lazy = model.fit(penguins).predict_proba(dd.from_pandas(penguins, npartitions=3))
    np.testing.assert_allclose(lazy.compute(), model.predict_proba(penguins), atol=1e-12)


def test_a_block_that_holds_only_a_new_level():
    penguins = gc.datasets.penguins().sort_values("island", ignore_index=True)
    model = gc.MixedNB(formula="species ~ .").fit(penguins[penguins["island"] != "Biscoe"])
    with pytest.warns(UnseenLevelWarning, match="'Biscoe'"):
        blocks = model.predict_proba(dd.from_pandas(penguins, npartitions=4)).compute()
    with pytest.warns(UnseenLevelWarning, match="'Biscoe'"):
        np.testing.assert_allclose(blocks, model.predict_proba(penguins))


def test_a_rule_of_known_densities_takes_blocks():
    rule = gc.BayesRule({k: stats.multivariate_normal([k, 0]) for k in range(2)})
    X = np.random.default_rng(0).normal(size=(9, 2))
    lazy = rule.predict_proba(da.from_array(X, chunks=4))
    np.testing.assert_allclose(lazy.compute(), rule.predict_proba(X))


def never(shape):
    def fail():
        raise AssertionError("The rows were read.")

    return da.from_delayed(dask.delayed(fail)(), shape, float)


@pytest.mark.parametrize(
    "call",
    [
        *(form().fit for form in (gc.KernelNB, gc.RDA, gc.StudentDA, gc.Stack)),
        gc.compare,
        lambda X, y: gc.loo(gc.LDA(), X, y),
    ],
)
def test_what_needs_all_rows_refuses_without_reading(call):
    with pytest.raises(ValueError, match=r"X\.compute\(\)"):
        call(never((10, 2)), np.arange(10) % 2)


@pytest.mark.parametrize("formula", ["species ~ island", "species ~ scale(body_mass_g)"])
def test_formulas_that_learn_from_all_rows_are_refused(formula):
    with pytest.raises(ValueError, match="all the rows"):
        gc.LDA(formula=formula).fit(dd.from_pandas(gc.datasets.penguins(), npartitions=3))


def test_faults_are_named():
    X, y = arrays("iris")
    with pytest.raises(ValueError, match="150 rows, but y"):
        gc.LDA().fit(da.from_array(X), y[1:])
    with pytest.raises(ValueError, match="must be a table"):
        gc.LDA().fit(da.from_array(X[:, 0]), y)
    iris = dd.from_pandas(gc.datasets.iris(), npartitions=3)
    with pytest.raises(ValueError, match="150 rows, but y"):
        gc.LDA().fit(iris.drop(columns="Species"), y[1:])
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="missing values"):
        gc.LDA().fit(da.from_array(X, chunks=50), y)
    model = gc.GaussianNB().fit(da.from_array(X, chunks=50), y)
    np.testing.assert_allclose(model.variances_, gc.GaussianNB().fit(X, y).variances_)


def slowly(block):
    time.sleep(0.1)
    return block


@pytest.mark.slow
def test_a_cluster_survives_the_loss_of_a_worker():
    X, y = arrays("wine")
    blocks = da.from_array(X, chunks=(5, -1)).map_blocks(slowly, meta=X[:0])
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        fitted = []
        fit = threading.Thread(target=lambda: fitted.append(gc.BayesianQDA().fit(blocks, y)))
        fit.start()

        def holder():
            workers = cluster.scheduler.workers.values()
            return next(
                (w for w in workers if any("_block" in str(t.key) for t in w.has_what)), None
            )

        while (victim := holder()) is None:
            assert fit.is_alive()
            time.sleep(0.01)
        cluster.workers[victim.name].process.process.kill()
        assert not fitted
        fit.join()
        assert victim.address not in client.scheduler_info()["workers"]
        proba = fitted[0].predict_proba(da.from_array(X, chunks=(90, -1))).compute()
    np.testing.assert_allclose(proba, gc.BayesianQDA().fit(X, y).predict_proba(X), atol=1e-10)
