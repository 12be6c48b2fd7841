"""Intervals on class probabilities, against brute force and against known truth."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import genclass as gc
from tests.examples import NORMAL_TWINS, arrays, load

PRIOR = gc.ConjugatePrior(mean=0, mean_strength=1, covariance=1, covariance_strength=4)


def small_table(d):
    rng = np.random.default_rng(d)
    y = np.repeat([0, 1, 2], [3, 5, 8])
    return rng.normal(size=(16, d)) + 0.7 * rng.normal(size=(3, d))[y], y, rng.normal(size=(2, d))


def log_densities(x, means, covariances):
    """log N(x | μ_k, Σ_k) of the observed values, for each drawn parameter set: (S, K)."""
    seen = ~np.isnan(x)
    if covariances.ndim == 3:
        covariances = covariances[..., None] * np.eye(len(x))
    covariances, gap = covariances[..., seen, :][..., seen], (x - means)[..., seen]
    distance = (gap * np.linalg.solve(covariances, gap[..., None])[..., 0]).sum(axis=-1)
    return -(distance + np.linalg.slogdet(covariances)[1]) / 2


@pytest.mark.slow
@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize("twin", NORMAL_TWINS)
def test_draws_follow_the_posterior_weighted_by_the_new_x(twin, d):
    X, y, new = small_table(d)
    new[1, 0] = np.nan
    model = twin(prior=PRIOR, draws=5000, random_state=0).fit(X, y)
    draws = model.predict_proba_draws(new).to_numpy().reshape(-1, 2, 3)
    rng = np.random.default_rng(1)
    means, covariances = model.posterior_.draw(40_000, rng)
    pi = 1.0 if model.concentration_ is None else rng.dirichlet(model.concentration_, len(means))
    for i, x in enumerate(new):
        joint = log_densities(x, means, covariances) + np.log(pi)
        proba, weights = special.softmax(joint, axis=1), np.exp(joint).sum(axis=1)
        for k in range(3):
            quantiles = np.quantile(draws[:, i, k], [0.05, 0.3, 0.7, 0.95])
            shares = np.average(proba[:, k] <= quantiles[:, None], axis=1, weights=weights)
            np.testing.assert_allclose(shares, [0.05, 0.3, 0.7, 0.95], atol=0.025)
    np.testing.assert_allclose(draws.mean(axis=0), model.predict_proba(new), atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("d", [3, 12, 30])
@pytest.mark.parametrize("twin", [gc.BayesianLDA, gc.BayesianQDA, gc.BayesianGaussianNB])
def test_intervals_cover_truths_drawn_from_the_prior(twin, d):
    from benchmarks.coverage import coverage_under_prior

    assert 0.87 <= coverage_under_prior(twin, d, truths=150) <= 0.93


def test_the_summary_describes_the_draws():
    X, y = load("iris")
    model = gc.BayesianQDA(random_state=0).fit(X[::5], y[::5])
    new = X.iloc[[134, 3, 70, 83]]
    result, draws = model.predict_uncertainty(new, prob=0.8), model.predict_proba_draws(new)
    assert draws.dims == ("chain", "draw", "row", "label")
    assert result["row"].to_numpy().tolist() == [134, 3, 70, 83]
    flat = draws.to_numpy().reshape(-1, 4, 3)
    np.testing.assert_array_equal(result["probability"], model.predict_proba(new))
    np.testing.assert_allclose(result["lower"], np.quantile(flat, 0.1, axis=0), atol=2e-3)
    np.testing.assert_allclose(result["upper"], np.quantile(flat, 0.9, axis=0), atol=2e-3)
    np.testing.assert_allclose(result["aleatoric"], stats.entropy(flat, axis=2).mean(0), atol=0.01)
    entropy = stats.entropy(result["probability"], axis=1)
    np.testing.assert_allclose(result["aleatoric"] + result["epistemic"], entropy)
    agrees = flat.argmax(axis=2) == model.predict_proba(new).argmax(axis=1)
    np.testing.assert_allclose(result["stability"], agrees.mean(axis=0))


@pytest.mark.parametrize("twin", NORMAL_TWINS[:5])
def test_a_row_gets_the_same_interval_alone_and_in_company(twin):
    X, y = arrays("wine")
    model = twin(draws=100, random_state=0).fit(X[::4], y[::4])
    X[5, :3] = X[7] = np.nan
    X[9] *= 1e100
    together = model.predict_uncertainty(X)
    assert all(np.isfinite(values).all() for values in together.values())
    for row in (5, 7, 68):
        alone = model.predict_uncertainty(X[[row]]).isel(row=0)
        np.testing.assert_allclose(alone["upper"], together["upper"][row], rtol=1e-3)


def test_a_row_with_nothing_observed_gets_the_dirichlet_interval():
    X, y, _ = small_table(2)
    result = gc.BayesianLDA(random_state=0).fit(X, y).predict_uncertainty([[np.nan, np.nan]])
    np.testing.assert_allclose(
        result["lower"][0], stats.beta.ppf(0.05, [4, 6, 9], [15, 13, 10]), atol=0.01
    )


def test_a_stated_population_has_no_uncertainty_of_its_own():
    X, y, new = small_table(2)
    model = gc.BayesianQDA(random_state=0).fit(X, y)
    result = model.predict_uncertainty(new, class_prior=[0.5, 0.5, 0])
    assert (result["upper"][:, 2] == 0).all()
    np.testing.assert_allclose(result["lower"][:, 0], 1 - result["upper"][:, 1], atol=1e-6)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_draws_of_all_rows():
    X, y = arrays("iris")
    model = gc.BayesianLDA().fit(X, y)
    model.predict_uncertainty(X[:1])
    tracemalloc.start()
    model.predict_uncertainty(np.tile(X, (20, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3 * 4000 * 8 / 4


def test_all_draws_for_too_many_rows_are_refused():
    X, y = arrays("iris")
    with pytest.raises(MemoryError, match=r"GB.*predict_uncertainty"):
        gc.BayesianLDA(draws=10**7).fit(X, y).predict_proba_draws(np.tile(X, (100, 1)))
    with pytest.raises(ValueError, match="between 0 and 1"):
        gc.BayesianLDA().fit(X, y).predict_uncertainty(X, prob=90)


def test_the_likelihood_ratio_is_free_of_the_class_prior():
    X, y = load("iris")
    results = [
        gc.log_likelihood_ratio(
            gc.BayesianQDA(class_prior=shares, random_state=0).fit(X, y), X, *np.unique(y)[1:]
        )
        for shares in (None, [0.9, 0.1, 0])
    ]
    pd.testing.assert_frame_equal(results[0].to_dataframe(), results[1].to_dataframe())


@pytest.mark.slow
def test_the_likelihood_ratio_equals_scipys_and_its_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    y = np.repeat(["a", "b"], 15)
    for _ in range(200):
        X, new = rng.normal(2.0 * (y == "b"))[:, None], rng.normal([0, 0, 2, 2])[:, None]
        model = gc.BayesianLDA(prior=gc.ReferencePrior(), draws=100, random_state=rng).fit(X, y)
        result, truth = gc.log_likelihood_ratio(model, new, "b", "a"), 2 * new[:, 0] - 2
        covered.append((result["lower"] < truth) & (truth < result["upper"]))
    assert 0.86 < np.mean(covered) < 0.94
    plug_in = gc.QDA().fit(X, y)
    a, b = (stats.norm(X[y == k].mean(), X[y == k].std(ddof=1)).logpdf(new[:, 0]) for k in "ab")
    np.testing.assert_allclose(gc.log_likelihood_ratio(plug_in, new, "b", "a")["value"], b - a)
    with pytest.raises(ValueError, match="two different"):
        gc.log_likelihood_ratio(plug_in, new, "a", "a")
    with pytest.raises(TypeError, match="no class densities"):
        gc.log_likelihood_ratio(object(), new, "a", "b")
