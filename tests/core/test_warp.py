import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import log_loss

import genclass as gc
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from genclass.core.warp import Warp
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.models.model import Options
from genclass.models.warped import with_warp

OPTIONS = Options(np.array([0.5, 0.5]))
MODEL = with_warp(BayesianNormal(Structure(pooled=True, shape="full"), None), "auto")


def shapes(n, seed=0):
    """Columns that are normal, log-normal, its mirror image, heavy-tailed, binary and constant."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    z = rng.normal(size=(n, 4)) + y[:, None] * [8, 1, 1, 0]
    columns = z[:, 0], np.exp(z[:, 1]), -np.exp(z[:, 2]), np.sinh(2 * z[:, 3]), z[:, 3] > 1, 0 * y
    return Rows(np.column_stack(columns), y, 2)


def test_each_shape_gets_its_warp_and_comes_out_nearly_normal():
    rows = shapes(2000)
    warp = Warp.of(rows)
    assert warp.columns.tolist() == [1, 2, 3]
    assert warp.anchor.tolist() == [0, 2, 1]  # minimum, maximum, median
    Z = warp.forward(rows.X)
    assert np.abs(stats.skew(Z[::2, :4])).max() < 0.4
    assert np.abs(stats.kurtosis(Z[::2, :4])).max() < 1
    np.testing.assert_allclose(Z.mean(axis=0), rows.X.mean(axis=0))
    np.testing.assert_allclose(Z.std(axis=0), rows.X.std(axis=0))
    np.testing.assert_allclose(warp.inverse(Z), rows.X, atol=1e-9)


@pytest.mark.parametrize("n", [10, 40, 400])
def test_normal_features_are_seldom_warped(n):
    rng, y = np.random.default_rng(n), np.arange(n) % 2
    X = rng.normal(size=(n, 500)) + np.outer(y, rng.uniform(0, 6, 500))
    assert len(Warp.of(Rows(X, y, 2)).columns) < 20


def test_ties_do_not_pull_the_scale_below_the_resolution():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.exponential(3, (600, 1))) * (rng.random((600, 1)) < 0.3)
    assert Warp.of(Rows(counts, np.arange(600) % 2, 2)).scale.item() >= 1


def test_weights_are_repeats_and_missing_cells_are_skipped():
    rows, repeats = shapes(200), np.random.default_rng(1).integers(1, 4, 200)
    rows.X[:30, 1] = np.nan
    weighted = Warp.of(Rows(rows.X, rows.codes, 2, repeats.astype(float)))
    repeated = Warp.of(rows[np.repeat(np.arange(200), repeats)])
    np.testing.assert_allclose(weighted.forward(rows.X), repeated.forward(rows.X))
    column = rows.on(np.array([1]))
    np.testing.assert_allclose(Warp.of(column).scale, Warp.of(column[30:]).scale)


def test_the_density_is_in_the_units_of_the_data():
    fit = MODEL.fit(shapes(300), OPTIONS)
    marginal = fit.densities.marginal(np.array([1]))
    grid = np.sinh(np.linspace(-9, 9, 20_001))
    below = integrate.cumulative_trapezoid(np.exp(marginal.log_density(grid[:, None])[:, 1]), grid)
    assert below[-1] == pytest.approx(1, abs=1e-3)
    simulated = fit.densities.sample(1, 2000, np.random.default_rng(0))[:, 1]
    assert stats.kstest(simulated, lambda x: np.interp(x, grid[1:], below)).pvalue > 0.01


def test_the_draws_average_to_the_predictive():
    rows = shapes(100)
    fit = MODEL.fit(rows, OPTIONS)
    X, draws = fit.in_use(rows).X[:6], fit.posterior.sampled(4000, np.random.default_rng(0))
    own = np.arange(6), rows.codes[:6]
    np.testing.assert_allclose(
        draws.log_density(X)[own], fit.densities.log_density(X)[own], atol=0.1
    )


def test_a_left_out_row_has_no_say_in_its_warp():
    rows = shapes(60).on(np.array([0, 4]))
    rows.X[7, 0] = 500  # which alone gets the column warped
    prior = gc.ConjugatePrior(
        mean=[0, 0], mean_strength=0.1, covariance=[1, 1], covariance_strength=2
    )
    model = gc.BayesianLDA(prior=prior, warp="auto", class_prior="uniform")
    assert model.fit(rows.X, rows.codes).warp_["transform"].iloc[0] != "identity"
    left_out = gc.loo_proba(model, rows.X, rows.codes)[7]
    others = rows[np.arange(60) != 7]
    refit = model.set_params(warp=None).fit(others.X, others.codes)
    np.testing.assert_allclose(left_out, refit.predict_proba(rows.X[7:8])[0])


@pytest.mark.parametrize("form", [gc.LDA, gc.BayesianLDA, gc.QDA, gc.BayesianGaussianNB])
def test_warping_nearly_reaches_the_fit_to_the_logarithms(form):
    rng, y = np.random.default_rng(0), np.arange(2300) % 2
    Z = rng.normal(size=(2300, 3)) + y[:, None]
    warped, raw, logs = (
        log_loss(y[300:], form(warp=warp).fit(X[:300], y[:300]).predict_proba(X[300:]))
        for warp, X in (("auto", np.exp(Z)), (None, np.exp(Z)), (None, Z))
    )
    assert warped < 1.03 * logs < 0.95 * raw


def test_an_unknown_warp_is_refused():
    with pytest.raises(ValueError, match="None or 'auto'"):
        with_warp(MODEL.model, "log").check()


def test_an_earlier_posterior_cannot_be_warped():
    rows = shapes(40).on(np.arange(2))
    earlier = gc.BayesianLDA().fit(rows.X, rows.codes).posterior_
    with pytest.raises(ValueError, match="cannot be warped"):
        gc.BayesianLDA(prior=earlier, warp="auto").fit(rows.X, rows.codes)


@pytest.mark.slow
def test_a_sampled_fit_is_that_to_features_warped_beforehand():
    rows, unlabelled = shapes(80).on(np.arange(1, 3)), shapes(40, seed=1).X[:, 1:3]
    rows.X[::9, 0] = np.nan
    X, y, warp = rows.X, rows.codes, Warp.of(rows)
    settings = {"draws": 100, "chains": 2, "random_state": 0}
    auto = gc.BayesianLDA(warp="auto", **settings).fit(X, y, unlabelled=unlabelled)
    before = gc.BayesianLDA(**settings).fit(
        Z := warp.forward(X), y, unlabelled=warp.forward(unlabelled)
    )
    assert auto.inference_ == "gibbs"
    np.testing.assert_allclose(
        auto.predict_uncertainty(X)["lower"], before.predict_uncertainty(Z)["lower"]
    )
    np.testing.assert_allclose(auto.means_, before.means_)
    assert str(auto.summary()).count("\n") >= str(before.summary()).count("\n")
    # Each fold has its own warp and its own run of the sampler.
    assert np.abs(gc.loo_proba(auto, X, y) - gc.loo_proba(before, Z, y)).mean() < 0.02


def test_the_tree_s_log_likelihood_and_replicates_are_in_the_units_of_the_data():
    rows = shapes(200).on(np.arange(1, 3))
    X, y, warp = rows.X, rows.codes, Warp.of(rows)
    auto, before = (
        gc.BayesianLDA(warp=how, draws=20, random_state=0).fit(table, y).to_datatree(table, y)
        for how, table in (("auto", X), (None, warp.forward(X)))
    )
    (ours,), (theirs,) = (tree["log_likelihood"].data_vars.values() for tree in (auto, before))
    np.testing.assert_allclose(ours, theirs + warp.log_jacobian(X))
    replicated = auto["posterior_predictive"]["x"].to_numpy()
    np.testing.assert_allclose(warp.forward(replicated), before["posterior_predictive"]["x"])
