"""Intervals with many features and classes: as exact draws give them, in little memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import genclass as gc
from genclass.core.bayes import conditioning


def wide_table(n_classes, n_features, rows, gap=0.4):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(n_classes), rows)
    means = gap * rng.normal(size=(n_classes, n_features))
    return rng.normal(means[y]), y, rng.normal(means[:4].repeat(2, axis=0))


@pytest.mark.parametrize("twin", [gc.BayesianGaussianNB, gc.BayesianDiagonalLDA])
@pytest.mark.parametrize(("n_features", "rows"), [(13, [3, 6, 20]), (60, [4, 4, 4]), (30, 50)])
def test_cumulants_give_the_quantiles_of_exact_draws(twin, n_features, rows, monkeypatch):
    X, y, new = wide_table(3, n_features, rows)
    X[::4, 0] = new[1, :5] = new[2] = np.nan
    new[3, 1] = 7
    model = twin(draws=2500, random_state=0).fit(X, y)
    exact = model.predict_proba_draws(new).to_numpy().reshape(-1, *new.shape[:1], 3)
    monkeypatch.setattr(conditioning, "_MANY_MEANS", 0)
    found = model.predict_uncertainty(new)
    assert not np.array_equal(model.predict_proba_draws(new)[0, 0], exact[0])
    np.testing.assert_allclose((exact < found["lower"].to_numpy()).mean(axis=0), 0.05, atol=0.02)
    assert np.median(np.abs((exact > found["upper"].to_numpy()).mean(axis=0) - 0.05)) < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(
    ("twin", "n_classes", "n_features"),
    [
        (gc.BayesianGaussianNB, 50, 384),
        (gc.BayesianDiagonalLDA, 4, 5000),
        (gc.BayesianLDA, 60, 100),
    ],
)
def test_intervals_take_little_memory(twin, n_classes, n_features):
    X, y, new = wide_table(n_classes, n_features, 5)
    model = twin().fit(X, y)
    tracemalloc.start()
    result = model.predict_uncertainty(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert (result["lower"] <= result["upper"]).all()


def test_pooled_classes_share_their_variances_in_every_draw():
    X, y, new = wide_table(2, 10, 30, gap=0.3)
    prior = gc.ConjugatePrior(mean=0, mean_strength=1, covariance=1, covariance_strength=4)
    model = gc.BayesianDiagonalLDA(prior=prior, random_state=0).fit(X, y)
    means, variances = model.posterior_.draw(50_000, np.random.default_rng(0))
    log_density = stats.norm.logpdf(new[0], means, np.sqrt(variances)).sum(axis=2)
    weights = np.exp(log_density).sum(axis=1)
    expected = np.quantile(
        log_density @ [1, -1], [0.05, 0.95], weights=weights, method="inverted_cdf"
    )
    found = gc.log_likelihood_ratio(model, new[:1], 0, 1)
    np.testing.assert_allclose([found["lower"][0], found["upper"][0]], expected, atol=0.12)


def test_an_isotropic_model_with_missing_cells():
    X, y, new = wide_table(2, 4, 12, gap=0.6)
    X[2:11, 0] = X[::5, 1] = new[0, 3] = np.nan
    model = gc.BayesianIsotropicLDA(random_state=0).fit(X, y)
    means, variances = model.fit_.posterior.draw(50_000, np.random.default_rng(0))
    log_density = np.nansum(stats.norm.logpdf(new[0], means, np.sqrt(variances)), axis=2)
    weights = np.exp(log_density).sum(axis=1)
    expected = np.quantile(
        log_density @ [1, -1], [0.05, 0.95], weights=weights, method="inverted_cdf"
    )
    found = gc.log_likelihood_ratio(model, new[:1], 0, 1)
    np.testing.assert_allclose([found["lower"][0], found["upper"][0]], expected, atol=0.12)
