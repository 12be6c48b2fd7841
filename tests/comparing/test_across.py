"""Many comparisons pooled: against known gains, and a grid over both parameters."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold

import genclass as gc
from genclass.comparing.across import mean_gain
from tests.examples import load

MODELS = ["lda", "bayesian-lda", "qda"]


@pytest.fixture(scope="module")
def comparisons():
    return {
        name: gc.compare(*load(name), models=MODELS) for name in ("iris", "wine", "crabs", "glass")
    }


@pytest.mark.slow
@pytest.mark.parametrize("count", [4, 8, 30])
@pytest.mark.parametrize("spread", [0, 0.03, 0.3])
def test_intervals_cover_a_known_gain(count, spread):
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.01, 0.06, (400, count))
    gains = rng.normal(0.05, np.hypot(errors, spread))
    found = pd.DataFrame(mean_gain(each, 0.9, 0.01) for each in np.dstack([gains, errors]))
    covered = ((found["lower"] < 0.05) & (found["upper"] > 0.05)).mean()
    assert 0.86 < covered < (0.95 if spread > 0.1 else 1)
    assert abs(found["gain"].mean() - 0.05) < 3 * found["gain"].sem()


@pytest.mark.slow
def test_the_posterior_equals_a_grid_over_gain_and_spread():
    gains, errors = np.array([0.1, -0.02, 0.05, 0.2, 0.03]), np.array([0.05, 0.02, 0.1, 0.08, 0.01])
    gain, spread = np.arange(-1, 1, 0.001) + 0.0005, np.arange(0, 2, 0.002)[:, None] + 0.001
    density = stats.halfcauchy.pdf(spread, scale=np.sqrt(gains.var(ddof=1) + np.mean(errors**2)))
    for value, error in zip(gains, errors, strict=True):
        density = density * stats.norm.pdf(value, gain, np.hypot(error, spread))
    mass = density.sum(axis=0) / density.sum()
    found = mean_gain(np.c_[gains, errors], 0.9, 0.01)
    expected = {
        "gain": mass @ gain,
        "better": mass[gain > 0.01].sum(),
        "worse": mass[gain < -0.01].sum(),
    }
    expected["upper"] = gain[mass.cumsum().searchsorted(0.95)]
    assert_allclose([found[name] for name in expected], list(expected.values()), atol=1e-3)


@pytest.mark.slow
def test_a_failure_ranks_last_and_is_left_out_of_its_pairs(comparisons):
    across = gc.compare_across(comparisons)
    assert across.ranks["failed"].to_dict() == {"bayesian-lda": 0, "lda": 0, "qda": 1}
    assert across.ranks["mean_rank"].sum() == 6
    assert sorted(across.pairs["tables"]) == [3, 3, 4]
    assert_allclose(across.pairs[["better", "equal", "worse"]].sum(axis=1), 1)
    assert "bayesian-lda" in across.pairs.to_latex()
    assert {"mean_rank", "better"} <= set(repr(across).split())
    means = gc.plot_ranks(across).collections[1].get_offsets()[:, 0]
    assert_allclose(means, across.ranks["mean_rank"])


def test_one_table_many_times_gives_its_own_gain(comparisons):
    across = gc.compare_across(dict.fromkeys("abc", comparisons["wine"]))
    loss = comparisons["wine"].table["log_loss"]
    assert_allclose(across.pairs["gain"], [loss[b] - loss[a] for a, b in across.pairs.index])


def test_refusals(comparisons):
    for given in list(comparisons.values()), {"iris": comparisons["iris"]}, dict.fromkeys("abc"):
        with pytest.raises(ValueError, match="three tables or more"):
            gc.compare_across(given)
    with pytest.raises(ValueError, match="share under two"):
        gc.compare_across(comparisons | {"iris": gc.compare(*load("iris"), models=["lda"])})


def test_at_mean_is_the_twins_plug_in_on_the_same_folds():
    X, y = load("wine")
    folds, names = KFold(3, shuffle=True, random_state=0), ["bayesian-qda", "bayesian-qda-at-mean"]
    found = gc.compare(X, y, models=names, cv=folds).points(names[1])["probability"]
    for train, test in folds.split(X):
        model = gc.BayesianQDA().fit(X.iloc[train], y.iloc[train]).plug_in()
        assert_allclose(found.sel(row=test), model.predict_proba(X.iloc[test]), atol=1e-6)
    assert gc.compare(X, y, models=names).table["scored_by"].nunique() == 1
    with pytest.raises(ValueError, match="Unknown model 'qda-at-mean'"):
        gc.compare(X, y, models=["qda-at-mean"])


@pytest.mark.parametrize("layout", ["constrained", None])
def test_panels_share_one_legend(layout):
    X, y = load("iris_petals")
    figure, axes = plt.subplots(1, 3, layout=layout)
    for ax, form in zip(axes, (gc.LDA, gc.QDA, gc.GaussianNB), strict=True):
        gc.plot_regions(form().fit(X, y), X, y, ax=ax)
    assert len(figure.legends) + sum(ax.get_legend() is not None for ax in axes) == 1
    plt.close("all")


@pytest.mark.slow
def test_a_long_title_stays_inside_a_narrow_figure(comparisons):
    figure, (left, right) = plt.subplots(1, 2, figsize=(6, 3), layout="constrained")
    gc.plot_ranks(gc.compare_across(comparisons), ax=left)
    gc.plot_comparison(comparisons["iris"], ax=right)
    figure.draw_without_rendering()
    assert right.title.get_window_extent().x1 <= figure.bbox.x1
