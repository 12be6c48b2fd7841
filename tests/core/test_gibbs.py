"""Gibbs sampling, against importance sampling from the prior, SciPy and refits."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import genclass as gc
from genclass.core.latent import chains
from genclass.core.latent.scales import student_log_predictive
from genclass.evaluation.leave_one_out import left_out
from genclass.families.mixture import model as mixture
from genclass.tables.labelled import Labelled
from tests.core.test_missing import with_missing
from tests.examples import arrays
from tests.latent_models import CASES, PRIOR

pytestmark = pytest.mark.slow

SHORT = {"chains": 2, "draws": 400, "random_state": 0}
quiet = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def correlated(n, d, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    covariance = 0.5 ** np.abs(np.subtract.outer(range(d), range(d)))
    return rng.multivariate_normal(np.zeros(d), covariance, n) + 2 * np.eye(3, d)[y], y


@quiet
@pytest.mark.parametrize("name", CASES)
def test_the_predictive_is_that_of_weighted_draws_from_the_prior(name, monkeypatch):
    """With eight rows in two dimensions, weighting by the likelihood is a sound sampler too."""
    monkeypatch.setattr(mixture, "_capped", lambda count, rows, least: np.full(2, count))
    case, rng, y = CASES[name], np.random.default_rng(0), np.array([0, 0, 1, 1, 1, 0, 0, 1])
    X = np.c_[[-1.2, -0.3, 0.9, 1.5, -0.8, -1.6, 0.2, 2.6], [0.5, 1.1, -0.9, -0.2, 0.4, 1, -1, -2]]
    data, new = case.hidden(X / 2, y, rng), np.array([[0, 0], [1, 0.5], [-1, -1], [np.nan, 1]])
    draws = case.from_prior(20_000, 2, rng)
    terms = [(draws.pi * draws.density(x))[:, k] for x, k in zip(data["X"], data["y"], strict=True)]
    terms += [np.vecdot(draws.pi, draws.density(x)) for x in data["unlabelled"]]
    weights = np.prod(terms, axis=0) / np.prod(terms, axis=0).sum()
    joint = np.array([draws.pi * draws.density(x) for x in new])
    expected = weights @ joint
    error = np.sqrt(weights**2 @ (joint - expected[:, None]) ** 2)
    model = clone(case.model).set_params(chains=2, draws=1000, random_state=0).fit(**data)
    assert model.inference_ == "gibbs"
    found = np.exp(model.predict_joint_log_proba(new))
    # Gibbs sampling has an error too, of about 3% in a density.
    assert (np.abs(found - expected) < 3.5 * np.hypot(error, 0.03 * expected)).all()


@pytest.mark.parametrize(("d", "dof", "strength"), [(1, 1.2, 3), (4, 20, 18), (60, 4, 300)])
@pytest.mark.parametrize("far", [0, 1, 30, 1e4])
def test_the_student_predictive_is_the_integral_over_the_scale(d, dof, strength, far):
    m, kappa = strength + 2, strength / 3
    x = np.full(d, np.sqrt(far / m))

    def log_integrand(v):
        given = stats.multivariate_t(np.zeros(d), (np.exp(-v) + 1 / kappa) / m, m)
        return given.logpdf(x) + stats.gamma.logpdf(np.exp(v), dof / 2, scale=2 / dof) + v

    grid = np.linspace(-22, 4, 200)
    values = np.array([log_integrand(v) for v in grid])
    expected = np.log(integrate.trapezoid(np.exp(values - values.max()), grid)) + values.max()
    arguments = map(np.array, (x @ x, 0.0, kappa, strength, dof, d))
    assert student_log_predictive(*arguments) == pytest.approx(expected, abs=0.02)


def test_a_run_repeats_is_checked_and_says_so_in_the_summary(recwarn):
    X, y = arrays("iris")
    H = with_missing(X, 0.1)
    model = gc.BayesianLDA(random_state=0).fit(H, y)
    run = model.convergence_
    assert (run.method, run.problems, len(recwarn)) == ("gibbs", [], 0)
    assert run.r_hat < 1.02 and run.ess > 300 and run.error < 0.003  # noqa: PT018
    assert "Gibbs, 4 ×" in str(model.summary())
    once, again = (gc.BayesianLDA(**SHORT).fit(H, y).predict_proba(H) for _ in range(2))
    np.testing.assert_array_equal(once, again)
    assert 0 < np.sqrt(np.mean((once - model.predict_proba(H)) ** 2)) < 0.005
    assert "disagree" in replace(run, r_hat=1.3, error=0.008).problems[0]


def test_an_imprecise_run_warns():
    X, y = arrays("vowel")
    with pytest.warns(ConvergenceWarning, match="Monte Carlo error of 0.*times the chains"):
        gc.BayesianMixtureDA(n_subclasses=3, chains=2, draws=10).fit(X[::3], y[::3])


def rough_loo(model, X, y):
    """From short runs, as in `compare`."""
    return np.exp(left_out(model, Labelled.of(X, y), rough=True).log_proba)


def test_a_long_wait_is_announced(monkeypatch):
    monkeypatch.setattr(chains, "_LONG_WAIT", 0)
    with pytest.warns(UserWarning, match="will take about .* BayesianDiagonalLDA"):
        gc.BayesianStudentDA().fit(*arrays("iris"))


@quiet
def test_units_do_not_matter_and_weights_are_repeats():
    X, y = arrays("iris")
    H, weights = with_missing(X, 0.15), np.random.default_rng(1).integers(1, 4, len(y))
    model = gc.BayesianStudentDA(**SHORT)
    expected = model.fit(H.repeat(weights, 0), y.repeat(weights)).predict_proba(H)
    moved = H * [1e-8, 1, 1e6, 1] + [0, 1e7, 0, 0]
    found = model.fit(moved, y, sample_weight=weights).predict_proba(moved)
    assert model.inference_ == "gibbs"
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gc.BayesianLDA(inference="exact"), "rows have missing values, and a full covariance"),
        (gc.BayesianLDA(inference="gibbs", prior=gc.LKJPrior()), "needs a conjugate prior"),
    ],
)
def test_a_method_that_does_not_apply_is_refused(model, message):
    X, y = arrays("iris")
    with pytest.raises(ValueError, match=message):
        model.fit(with_missing(X, 0.1), y)


@quiet
@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianQDA])
def test_a_row_without_any_cell_leaves_the_exact_intervals(form):
    """Its cells are drawn, and parts differ by them, but their mixture is the exact posterior."""
    (X, y), new = correlated(90, 12), with_missing(correlated(8, 12, seed=1)[0], 0.1)
    model = form(prior=PRIOR, class_prior="uniform", random_state=0)
    exact = model.fit(X, y).predict_proba_draws(new).values.reshape(4000, -1)
    model.fit(np.vstack([X, np.full(12, np.nan)]), np.append(y, 0))
    found = model.predict_proba_draws(new).values.reshape(4000, -1)
    assert model.inference_ == "gibbs"
    assert stats.ks_2samp(exact, found).statistic.max() < 0.08


@quiet
@pytest.mark.parametrize(
    "name", ["Student", "RDA, missing cells", "Mixture", "Naive Bayes, unlabelled rows"]
)
def test_draws_samples_and_marginals_agree_with_the_predictive(name):
    case, rng, y = CASES[name], np.random.default_rng(0), np.arange(40) % 2
    data = case.hidden(case.from_prior(1, 3, rng).rows(y, rng), y, rng)
    model = clone(case.model).set_params(**SHORT).fit(**data)
    posterior, new = model.fit_.posterior, data["X"][:8]
    draws = posterior.sampled(4000, rng)
    densities = np.exp(draws.log_density(new)), np.exp(posterior.log_density(new))
    np.testing.assert_allclose(*densities, rtol=0.1, atol=1e-5)
    mean = model.predict_proba_draws(new).mean(axis=(0, 1))
    np.testing.assert_allclose(mean, model.predict_proba(new), atol=0.04)
    samples = posterior.sample(1, 3000, rng), draws.sample(1, 3000, rng)
    assert stats.ks_2samp(*(sample.sum(axis=1) for sample in samples)).pvalue > 0.001
    for densities in (posterior, draws):
        marginal = densities.marginal(np.array([0, 2])).log_density(np.array([[0.5, 1]]))
        np.testing.assert_allclose(marginal, densities.log_density(np.array([[0.5, np.nan, 1]])))
        assert not densities.log_density(np.full((1, 3), np.nan)).round(12).any()
    np.testing.assert_allclose(draws.parameters()["means"], model.means_, atol=0.05)
    lower, upper = posterior.quantiles(np.array([0.05, 0.95]))["mu"]
    assert ((lower < model.means_) & (model.means_ < upper)).all()


@quiet
@pytest.mark.slow
def test_the_stated_monte_carlo_error_is_the_spread_between_seeds():
    X, y = correlated(60, 4)
    X = with_missing(X, 0.2)
    fits = [gc.BayesianLDA(random_state=seed).fit(X, y) for seed in range(8)]
    spread = np.var([fit.predict_proba(X) for fit in fits], axis=0, ddof=1).sum(axis=1).mean() / 2
    stated = np.mean([fit.convergence_.error for fit in fits])
    assert 0.5 < stated / np.sqrt(spread) < 2


@quiet
def test_on_wide_data_the_merged_posterior_predicts_better_than_its_parts():
    X, y = correlated(660, 80)
    model = gc.BayesianRDA(random_state=0, draws=100).fit(X[:60], y[:60])
    merged, parts = (
        special.log_softmax(densities.log_density(X[60:]), axis=1)[np.arange(600), y[60:]].mean()
        for densities in (model.densities_, model.posterior_)
    )
    assert len(model.densities_) == 1 < len(model.posterior_)
    assert merged > parts


@quiet
@pytest.mark.slow
def test_rda_on_many_features_is_precise():
    (X, y), new = correlated(120, 40), correlated(200, 40, seed=1)[0]
    fits = [gc.BayesianRDA(chains=2, draws=1000, random_state=seed).fit(X, y) for seed in (0, 1)]
    assert len(fits[0].densities_) == 1
    assert np.sqrt(np.mean(np.subtract(*(fit.predict_proba(new) for fit in fits)) ** 2)) < 0.025


@quiet
@pytest.mark.parametrize(
    "name", ["LDA, missing cells", "Student per class, missing cells", "RDA", "Mixture"]
)
def test_leaving_a_row_out_agrees_with_a_refit(name):
    case, rng, y = CASES[name], np.random.default_rng(1), np.arange(24) % 2
    X = case.hidden(case.from_prior(1, 3, rng).rows(y, rng), y, rng)["X"]
    model = clone(case.model).set_params(class_prior="uniform", **SHORT)
    # The importance weights of the most influential row are noisy, so it gets several runs.
    models = [clone(model).set_params(random_state=s) for s in range(8 if name == "RDA" else 4)]
    found = np.mean([gc.loo_proba(each, X, y) for each in models], axis=0)
    i = np.abs(found - model.fit(X, y).predict_proba(X))[:, 0].argmax()  # the most influential
    refits = [
        each.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]]) for each in models
    ]
    np.testing.assert_allclose(found[i], np.mean(refits, axis=0)[0], atol=0.06)


@pytest.mark.parametrize(
    "model",
    [
        gc.BayesianQDA(),
        gc.BayesianRDA(),
        *(gc.BayesianMixtureDA(n_subclasses=2, pooled=pooled) for pooled in (True, False)),
    ],
)
def test_leave_one_out_finds_nothing_in_noise(model):
    X, y = with_missing(np.random.default_rng(0).normal(size=(60, 25)), 0.05), np.arange(60) % 2
    proba = rough_loo(clone(model).set_params(random_state=0), X, y)
    assert -np.log(proba[np.arange(60), y]).mean() > 0.65


def test_one_missing_cell_leaves_leave_one_out_nearly_exact():
    """On so many features, a row that stayed in the other classes' priors would show at once."""
    X, y = correlated(90, 30)
    H, model = X.copy(), gc.BayesianQDA(random_state=0)
    H[0, -1] = np.nan
    assert np.abs(rough_loo(model, H, y) - gc.loo_proba(model, X, y)).mean() < 0.02


def test_poor_importance_weights_give_way_to_folds(monkeypatch):
    X, y = arrays("iris")
    model = gc.BayesianStudentDA(random_state=0)
    by_weights = gc.loo(model, X, y).elpd
    monkeypatch.setattr("genclass.families.normal.elliptical_model._LEAST_EFFECTIVE", 1)
    assert 0 < abs(gc.loo(model, X, y).elpd - by_weights) < 2


@pytest.mark.parametrize("model", [gc.LDA(), gc.QDA(), gc.StudentDA(), gc.StudentDA(pooled=False)])
def test_leaving_a_row_out_of_em_is_close_to_a_refit(model):
    X, y = correlated(240, 3)
    H = with_missing(X, 0.1)
    model = clone(model).set_params(class_prior="uniform").fit(H, y)
    assert model.left_out_log_density(model.rows(H, y)) is not None
    found = gc.loo_proba(model, H, y)
    change = np.abs(found - model.predict_proba(H)).max(axis=1)
    for i in change.argsort()[-3:]:
        refit = clone(model).fit(np.delete(H, i, 0), np.delete(y, i))
        assert np.abs(refit.predict_proba(H[[i]]) - found[i]).max() < 0.3 * change[i]


@pytest.mark.slow
def test_no_default_fit_here_loads_pymc():
    script = """
import sys, numpy as np, genclass as gc
X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
X[0, 0] = np.nan
for form in (gc.BayesianLDA, gc.BayesianRDA, gc.BayesianStudentDA, gc.BayesianMixtureDA):
    form(chains=1, draws=30).fit(X, y).predict_uncertainty(X[:2])
gc.BayesianQDA(chains=1, draws=30).fit(X, y, unlabelled=X + 1).to_datatree()
sys.exit(bool({"pymc", "pytensor", "nutpie"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)
