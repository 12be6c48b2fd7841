import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import log_loss

import genclass as gc
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from genclass.core.warp import ANCHORS, Warp
from genclass.models.bayesian_normal import BayesianNormal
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
    assert [ANCHORS[a] for a in warp.anchor] == ["minimum", "maximum", "median"]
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
    left_out = model.left_out_log_density(rows)[7]
    others = rows[np.arange(60) != 7]
    refit = model.set_params(warp=None).fit(others.X, others.codes)
    np.testing.assert_allclose(left_out, refit.rule().log_density(rows.X[7:8])[0])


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
