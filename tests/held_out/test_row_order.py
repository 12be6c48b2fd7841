"""No result that holds rows out, or takes a sample of them, depends on their order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genclass as gc
from genclass.core.rows import Rows
from genclass.held_out.content import row_keys, subsampled
from tests.examples import load

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring")
CHOOSING = [
    *(gc.BayesianLDA(), gc.BayesianQDA(), gc.BayesianGaussianNB(), gc.LDA(warp="auto"), gc.RDA()),
    *(gc.LDA(shrinkage="auto"), gc.ShrunkenCentroids(), gc.BayesianShrunkenCentroids()),
    *(gc.KernelNB(), gc.Stack(), gc.Stepwise()),
]


def both_orders(X, y):
    order = np.random.default_rng(0).permutation(len(y))
    return (X, y), (X.iloc[order], y.iloc[order])


def long_table(n, d):
    rng = np.random.default_rng(0)
    y = pd.Series(rng.integers(2, size=n))
    return pd.DataFrame(rng.standard_t(6, (n, d)) + y.to_numpy()[:, None] / 2).add_prefix("x"), y


@pytest.mark.slow
@pytest.mark.parametrize("model", CHOOSING, ids=repr)
def test_leave_one_out(model):
    X, y = load("wine")
    first, second = (
        pd.DataFrame(gc.loo_proba(model, X, y), X.index).sort_index()
        for X, y in both_orders(X[::2], y[::2])
    )
    assert_allclose(first, second, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("model", CHOOSING, ids=repr)
def test_typicality(model):
    X, y = load("wine")
    first, second = (gc.typicality(model.fit(*t), X) for t in both_orders(X, y))
    assert_allclose(first, second, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n", "d"),
    [(gc.LDA(), 60_000, 20), (gc.QDA(), 3000, 5), (gc.RDA(), 12_000, 3), (gc.Stack(), 31_000, 2)],
    ids=repr,
)
def test_long_tables_are_sampled_by_content(model, n, d):
    X, y = long_table(n, d)
    first, second = (
        np.c_[model.fit(*table).predict_proba(X[:50]), gc.typicality(model, X[:50])]
        for table in both_orders(X, y)
    )
    assert_allclose(first, second, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"cv": 4}, {"groups": "site"}], ids=str)
def test_compare(options):
    X, y = load("penguins_mixed")
    X, y = X.dropna()[::2], y[X.dropna().index[::2]]
    X = X.assign(site=X.index % 23) if "groups" in options else X
    models = ["lda", "bayesian-qda", "bayesian-mixed-nb", "mixture-da", "logistic", "stack"]
    first, second = (
        gc.compare(*table, models, random_state=0, **options).table.select_dtypes("number")
        for table in both_orders(X, y)
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-3)


def test_learning_curve():
    first, second = (
        gc.learning_curve(["lda"], *table, sizes=[30, 60], repeats=3, random_state=0)["log_loss"]
        for table in both_orders(*long_table(5000, 3))
    )
    assert_allclose(first, second)


@pytest.mark.slow
@pytest.mark.parametrize("n", [200, 2500])
def test_diagnose(n):
    first, second = (gc.diagnose(gc.LDA(), *t).checks for t in both_orders(*long_table(n, 3)))
    pd.testing.assert_frame_equal(first, second)


def test_the_rows_that_a_plot_shows():
    def shown(X, y):
        ax = gc.plot_regions(gc.LDA().fit(X, y), X, y)
        return sorted(
            x for c in ax.collections if c.get_gid() == "rows" for x, _ in c.get_offsets()
        )

    first, second = (shown(*table) for table in both_orders(*long_table(2500, 2)))
    assert first == second


@pytest.mark.slow
def test_a_long_sample_is_systematic_in_the_order_of_the_keys():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600_000, 2))
    X[::3] = 0  # a third of the rows are one row
    X[1::30, 0] = np.nan
    rows = Rows(X, rng.integers(2, size=len(X)), 2)
    sample, shuffled = (subsampled(r, 500) for r in (rows, rows[rng.permutation(len(X))]))
    np.testing.assert_array_equal(sample.X, shuffled.X)
    assert sample.class_count.tolist() == [500, 500]
    assert (sample.X == 0).all(axis=1).mean() == pytest.approx(1 / 3, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("d", [2, 7, 41])
def test_the_keys_of_a_long_table_ignore_its_memory_layout(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_100_000 // d, d)).astype(np.float32)
    order = rng.permutation(len(X))
    tables = X.astype(float), np.asfortranarray(X, float), X, np.c_[X, X][:, :d]
    first, *others = (row_keys(Rows(table, order % 2, 2)) for table in tables)
    np.testing.assert_array_equal(others, [first] * 3)
    np.testing.assert_array_equal(row_keys(Rows(X[order], order % 2, 2)), first[order])
