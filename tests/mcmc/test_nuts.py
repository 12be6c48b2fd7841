"""Fits by NUTS. Each kind of model compiles once, so the tests share few kinds."""

import _thread
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import genclass as gc
from genclass.core.bayes.convergence import Convergence
from genclass.evaluation.importance import importance_left_out, pareto_smoothed
from genclass.mcmc import sampler
from tests.examples import arrays

pytestmark = [pytest.mark.xdist_group("nuts"), pytest.mark.slow]

X, y = arrays("iris")
INCOMPLETE = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
NUTS = {"inference": "nuts", "random_state": 0}


@cache
def on_iris(form):
    return form(**NUTS).fit(X, y)


def refitted_log_density(form, X, y, rows, **parameters):
    """log f_k(x_i) from exact fits without row i."""
    fits = [form(**parameters).fit(np.delete(X, i, 0), np.delete(y, i)) for i in rows]
    return np.vstack(
        [fit.densities_.log_density(X[[i]]) for fit, i in zip(fits, rows, strict=True)]
    )


# test_pymc_models.py checks the densities of the other structures, without compiling them.
@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianQDA, gc.BayesianGaussianNB])
def test_nuts_agrees_with_the_exact_posterior(form):
    fit, exact = on_iris(form), form(random_state=0).fit(X, y)
    assert (fit.inference_, fit.convergence_.problems) == ("nuts", [])
    for rows in (X, INCOMPLETE[::10], X[:1]):
        np.testing.assert_allclose(fit.predict_proba(rows), exact.predict_proba(rows), atol=0.02)
    np.testing.assert_allclose(fit.means_, exact.means_, atol=0.006)
    np.testing.assert_allclose(fit.variances_, exact.variances_, rtol=0.02)
    ours, theirs = (model.predict_uncertainty(X[50::4]) for model in (fit, exact))
    np.testing.assert_allclose(ours["lower"], theirs["lower"], atol=0.05)
    np.testing.assert_allclose(ours["upper"], theirs["upper"], atol=0.05)
    draws = fit.predict_proba_draws(X[50::4]).mean(("chain", "draw"))
    np.testing.assert_allclose(draws, ours["probability"], atol=0.02)


def assert_same_posterior(nuts, gibbs, rows):
    assert (nuts.inference_, nuts.convergence_.problems, gibbs.inference_) == ("nuts", [], "gibbs")
    gaps = nuts.predict_proba(rows) - gibbs.predict_proba(rows)
    assert np.sqrt(np.mean(gaps**2)) < 0.01
    assert np.abs((nuts.means_ - gibbs.means_) / X.std(axis=0)).max() < 0.03
    np.testing.assert_allclose(nuts.class_prior_, gibbs.class_prior_, atol=0.01)
    ours, theirs = (fit.to_datatree().posterior for fit in (nuts, gibbs))
    for name in {"cov", "pi", "dof", "class_strength"} & set(ours):
        for level in (0.25, 0.75):
            a, b = (draws[name].quantile(level, ("chain", "draw")) for draws in (ours, theirs))
            assert np.abs(a - b).max() < 0.15 * np.abs(a).max()


@pytest.mark.parametrize("form", [gc.BayesianRDA, gc.BayesianStudentDA])
def test_nuts_agrees_with_gibbs(form):
    nuts, gibbs = (
        form(inference=m, draws=4000, random_state=0).fit(X[::3], y[::3]) for m in ("nuts", "gibbs")
    )
    assert_same_posterior(nuts, gibbs, X)


def test_nuts_agrees_with_gibbs_on_missing_cells_and_unlabelled_rows():
    nuts, gibbs = (
        gc.BayesianQDA(inference=m, draws=4000, random_state=0).fit(
            INCOMPLETE[::4], y[::4], unlabelled=INCOMPLETE[51::4]
        )
        for m in ("nuts", "gibbs")
    )
    assert_same_posterior(nuts, gibbs, X)
    assert nuts.class_prior_[0] < 0.25  # none of the unlabelled rows is of the first class
    assert nuts.to_datatree().posterior["pi"].values.std() == nuts.posterior_.others["pi"][1].std()


def test_nuts_agrees_with_gibbs_on_a_mixture():
    petals, outer = X[::3, 2:], y[::3] != y[50]
    nuts, gibbs = (
        gc.BayesianMixtureDA(n_subclasses=2, chains=4, draws=3000, inference=m, random_state=0).fit(
            petals, outer, unlabelled=X[1::15, 2:]
        )
        for m in ("nuts", "gibbs")
    )
    assert not nuts.convergence_.problems
    gaps = nuts.predict_proba(X[:, 2:]) - gibbs.predict_proba(X[:, 2:])
    assert np.sqrt(np.mean(gaps**2)) < 0.01
    np.testing.assert_allclose(nuts.means_, gibbs.means_, atol=0.05)
    back = gc.from_datatree(nuts.to_datatree(), like=nuts)
    np.testing.assert_allclose(back.predict_proba(petals), nuts.predict_proba(petals), atol=1e-3)
    assert importance_left_out(nuts, nuts.rows(petals, outer))[0].shape == (50, 2)


def test_nuts_agrees_with_the_exact_spike_and_slab():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [8, 12, 20])
    table = rng.standard_normal((40, 6)) + labels[:, None] * [0, 0, 0.3, 0.5, 0.7, 2]
    table = np.where(rng.random(table.shape) < 0.1, np.nan, table * np.geomspace(1e-6, 1e6, 6))
    nuts, exact = (gc.BayesianShrunkenCentroids(**s).fit(table, labels) for s in (NUTS, {}))
    assert not nuts.convergence_.problems
    np.testing.assert_allclose(nuts.inclusion_, exact.inclusion_, atol=0.03)
    np.testing.assert_allclose(nuts.predict_proba(table), exact.predict_proba(table), atol=0.02)


def test_the_way_through_pymc_and_back():
    rows = X[::5], y[::5]
    exact = gc.BayesianLDA(random_state=0).fit(*rows)
    tree = pm.sample(model=exact.to_pymc(*rows), chains=4, random_seed=0, quiet=True)
    back = gc.from_datatree(tree, like=exact)
    assert not back.convergence_.problems
    np.testing.assert_allclose(back.predict_proba(X), exact.predict_proba(X), atol=0.03)
    np.testing.assert_allclose(back.concentration_, exact.concentration_, rtol=0.1)


@pytest.mark.parametrize("limit", [1, 2])
def test_the_chains_keep_to_the_thread_limit(limit, monkeypatch):
    start, cores = sampler.nutpie.sample, []

    def note(*arguments, **options):
        cores.append(options["cores"])
        return start(*arguments, **options)

    monkeypatch.setattr(sampler.nutpie, "sample", note)
    with threadpool_limits(limit):
        fit = gc.BayesianLDA(**NUTS).fit(X, y)
    assert cores == [limit]
    np.testing.assert_array_equal(fit.means_, on_iris(gc.BayesianLDA).means_)


def test_three_threads_in_single_precision(monkeypatch):
    """The model is stated anew, as in a new process, and PyTensor's settings are left alone."""

    def settings():
        return pytensor.config.floatX, pytensor.config.mode, pytensor.config.traceback__limit

    expected = on_iris(gc.BayesianLDA).means_
    monkeypatch.setattr(sampler, "_compiled", {})
    with pytensor.config.change_flags(floatX="float32"), ThreadPoolExecutor(3) as pool:
        before = settings()
        fits = list(pool.map(lambda _: gc.BayesianLDA(**NUTS).fit(X, y), range(3)))
        assert settings() == before
    for fit in fits:
        np.testing.assert_array_equal(fit.means_, expected)


def test_a_damaged_cache_names_its_remedy(monkeypatch):
    def read_an_empty_file(*arguments):
        return pickle.loads(b"")

    monkeypatch.setattr(sampler, "_compiled", {})
    monkeypatch.setattr(sampler, "Native", read_an_empty_file)
    with pytest.raises(OSError, match=r"damaged.*Delete .*base_compiledir"):
        gc.BayesianLDA(**NUTS).fit(X, y)


def test_a_home_that_cannot_be_written_names_its_remedy(tmp_path):
    (home := tmp_path / "file").touch()
    environment = os.environ | {"HOME": str(home), "PYTENSOR_FLAGS": ""}
    command = [sys.executable, "-c", "import genclass.mcmc"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "PYTENSOR_FLAGS=base_compiledir=FOLDER" in result.stderr.splitlines()[-1]


def test_a_fit_repeats_and_other_tables_compile_nothing(monkeypatch):
    first = on_iris(gc.BayesianLDA)
    monkeypatch.delattr(sampler, "Native")
    again = gc.BayesianLDA(**NUTS).fit(X, y)
    np.testing.assert_array_equal(again.posterior_.means, first.posterior_.means)
    other = gc.BayesianLDA(inference="nuts", random_state=1).fit(X, y)
    assert not np.array_equal(other.posterior_.means, first.posterior_.means)
    assert gc.BayesianLDA(**NUTS).fit(X[50:, :2], y[50:]).means_.shape == (2, 2)


def test_units_and_offsets_do_not_matter():
    wine, labels = arrays("wine")
    units = np.resize([1e6, 1e12, 1e-8, 1], wine.shape[1])
    moved = wine * units + 1e8 * (units == 1)
    fit, exact = gc.BayesianLDA(**NUTS).fit(moved, labels), gc.BayesianLDA().fit(moved, labels)
    assert not fit.convergence_.problems
    np.testing.assert_allclose(fit.variances_, exact.variances_, rtol=0.02)
    incomplete = np.where(np.eye(*moved.shape, dtype=bool), np.nan, moved)
    np.testing.assert_allclose(
        fit.predict_proba(incomplete), exact.predict_proba(incomplete), atol=0.03
    )


def test_far_points_and_empty_rows():
    fit = on_iris(gc.BayesianQDA)
    log_proba = fit.predict_log_proba([[1e6] * 4, [np.nan] * 4])
    assert np.isfinite(log_proba).all()
    assert log_proba.min() < -1e6
    np.testing.assert_allclose(np.exp(log_proba).sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(log_proba[1]), fit.class_prior_)


def test_a_fit_survives_pickling_and_saving(tmp_path):
    fit = on_iris(gc.BayesianQDA)
    gc.save(fit, tmp_path / "model.nc")
    for copy in (pickle.loads(pickle.dumps(fit)), gc.load(tmp_path / "model.nc")):
        np.testing.assert_array_equal(
            copy.predict_proba(INCOMPLETE[:9]), fit.predict_proba(INCOMPLETE[:9])
        )
        assert "sample_stats" in copy.to_datatree()


def test_simulated_rows_have_the_fitted_moments():
    fit = on_iris(gc.BayesianQDA)
    points, labels = fit.sample(30_000, random_state=0)
    np.testing.assert_allclose(np.cov(points[labels == y[-1]].T), fit.covariance_[2], atol=0.02)


def test_arviz_plots_the_trace():
    assert az.plot_trace(on_iris(gc.BayesianLDA).to_datatree(), var_names="pi", backend="none")


@pytest.mark.parametrize("chains", [1, 2])
def test_a_short_run_warns(chains):
    with pytest.warns(ConvergenceWarning, match=r"effective sample size.*draws=1000"):
        fit = gc.BayesianLDA(**NUTS, draws=20, chains=chains).fit(X, y)
    assert importance_left_out(fit, fit.rows(X, y))[1].shape == (150,)


def test_divergences_are_a_problem():
    [problem] = Convergence(1.0, 4000, 3, 1.0, {"diverging": np.zeros((4, 1000))}).problems
    assert "3 of 4,000 transitions diverged" in problem


def test_an_interrupt_raises_and_leaves_no_fit(monkeypatch, request):
    # A shell starts its background jobs with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    on_iris(gc.BayesianLDA)
    start = sampler.nutpie.sample

    def start_then_interrupt(*arguments, **options):
        running = start(*arguments, **options)
        threading.Timer(0.2, _thread.interrupt_main).start()
        return running

    monkeypatch.setattr(sampler.nutpie, "sample", start_then_interrupt)
    model = gc.BayesianLDA(**NUTS, draws=300_000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "posterior_")


@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianGaussianNB])
def test_importance_sampling_matches_refits(form):
    fit, rows = on_iris(form), np.arange(50, 150, 5)
    log_density, k = importance_left_out(fit, fit.rows(X, y))
    own = np.arange(len(rows)), rows // 50
    expected = refitted_log_density(form, X, y, rows)[own]
    np.testing.assert_allclose(log_density[rows][own], expected, atol=0.1)
    assert k.max() < 0.7


def test_importance_sampling_leaves_the_row_out_of_the_prior():
    """Classes with one covariance give QDA a strong prior, centred on the rows themselves."""
    rng = np.random.default_rng(0)
    noise, labels = rng.standard_normal((60, 4)), np.arange(60) % 2
    fit = gc.BayesianQDA(**NUTS).fit(noise, labels)
    own = np.arange(60), labels
    ours = importance_left_out(fit, fit.rows(noise, labels))[0][own].sum()
    honest, leaky = (
        refitted_log_density(gc.BayesianQDA, noise, labels, range(60), prior=prior)[own].sum()
        for prior in (None, fit.prior_)
    )
    assert leaky - honest > 3
    assert ours == pytest.approx(honest, abs=1)


def test_weights_that_cannot_be_smoothed():
    assert pareto_smoothed(np.full(100, np.nan))[1] == np.inf
    assert pareto_smoothed(np.zeros(100))[1] == -np.inf


def test_lkj_prior_fits_a_class_of_one_row():
    fit = gc.BayesianGaussianNB(prior=gc.LKJPrior(), random_state=0).fit(X[:101], y[:101])
    assert not fit.convergence_.problems
    np.testing.assert_allclose(fit.means_[0], X[:50].mean(axis=0), atol=0.01)
    np.testing.assert_allclose(fit.prior_.mean, X[:101].mean(axis=0))


def test_lkj_prior_refuses_a_class_in_a_subspace():
    flat = X.copy()
    flat[:50, 3] = flat[:50, 0] + flat[:50, 1]
    with pytest.raises(gc.NotEstimableError, match=r"improper: in class 0.*'x3'"):
        gc.BayesianQDA(prior=gc.LKJPrior()).fit(flat, y)


def conjugate_by_hand(K, d):
    variance = pm.InverseGamma("variance", 3, 0.5, dims="feature")
    return pm.Normal("mu", 3, pm.math.sqrt(variance / 0.1), shape=(K, d)), variance


def test_a_prior_function_gives_its_posterior():
    fit = gc.BayesianDiagonalLDA(prior=conjugate_by_hand, random_state=0).fit(X, y)
    same = gc.ConjugatePrior(mean=3, mean_strength=0.1, covariance=0.25, covariance_strength=4)
    exact = gc.BayesianDiagonalLDA(prior=same).fit(X, y)
    np.testing.assert_allclose(fit.predict_proba(X), exact.predict_proba(X), atol=0.02)
    tree = fit.to_datatree(X, y)
    assert tree.posterior["variance"].dims == ("chain", "draw", "feature")
    by_formula = exact.log_prior(fit.posterior_)["cov"]
    np.testing.assert_allclose(tree.log_prior["variance"].to_numpy().ravel(), by_formula)
    assert {"variance", "mu", "x", "y"} <= set(fit.to_pymc(X, y).named_vars)
    assert importance_left_out(fit, fit.rows(X, y))[1].max() < 0.7


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gc.BayesianLDA(prior="lkj"), "prior must be None, ConjugatePrior"),
        (gc.BayesianLDA(prior=gc.LKJPrior), "prior must be None, ConjugatePrior"),
        (gc.BayesianLDA(prior=gc.LKJPrior(), inference="exact"), "which LKJPrior does not have"),
        (gc.BayesianLDA(prior=gc.LKJPrior(eta=0)), "eta must be finite and positive"),
        (gc.BayesianLDA(prior=gc.LKJPrior(scale=[1, 2])), r"scale has shape \(2,\)"),
        (gc.BayesianLDA(prior=gc.LKJPrior(scale_shape=1)), "scale_shape must be above 1"),
        (gc.BayesianLDA(prior=lambda K, d: None), r"return the pair \(mu, cov\)"),
        (gc.BayesianQDA(prior=conjugate_by_hand), r"shape \(4,\).*needs \(3, 4, 4\)"),
        (gc.BayesianLDA(prior=lambda K, d: (pm.Normal("y"), 1)), "uses the name 'y'"),
        (gc.BayesianLDA(prior=lambda K, d: (pm.Poisson("n", 1), 1)), "discrete variable 'n'"),
        (gc.BayesianLDA(inference="slice"), "inference must be"),
        (gc.BayesianLDA(draws=0), "draws must be a positive whole number"),
        (gc.BayesianRDA(prior=gc.LKJPrior()), "None or a ConjugatePrior"),
        (gc.BayesianRDA(inference="exact"), "which BayesianRDA does not have"),
        (gc.BayesianStudentDA(dof=-1), "dof must be"),
        (gc.BayesianStudentDA(prior=gc.ReferencePrior()), "improper"),
    ],
)
def test_bad_parameters_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_rda_infers_how_alike_the_covariances_are():
    rng = np.random.default_rng(0)
    labels, noise = np.arange(240) % 3, rng.standard_normal((240, 4))
    mixing = rng.standard_normal((3, 4, 4))
    diagonal, shared, separate = (
        gc.BayesianRDA(draws=2000, **NUTS).fit(points, labels)
        for points in (noise, noise @ mixing[0], np.vecmat(noise, mixing[labels]))
    )
    assert separate.pooling_ < 0.1 < 0.5 < shared.pooling_
    assert shared.shrinkage_ < 0.05 < 0.3 < diagonal.shrinkage_
    assert not any(fit.convergence_.problems for fit in (diagonal, shared, separate))
    assert separate.plug_in().pooling_ == separate.pooling_
    assert shared.to_datatree().posterior["shared_cov"].shape == (4, 2000, 4, 4)


@pytest.mark.parametrize("form", [gc.BayesianRDA, gc.BayesianStudentDA])
def test_degenerate_columns_converge(form):
    """A copy, the label, a rare dummy, and a class on a line."""
    table = np.c_[X, X[:, 0], y, np.arange(150) % 50 == 0]
    table[:50, 1:4] = X[:50, :1] * [0.7, 0.3, 0.05]
    with pytest.warns(UserWarning, match="Ignoring 'x4'"):
        fit = form(**NUTS).fit(table, y)
    assert not fit.convergence_.problems
    assert fit.score(table, y) == 1


def test_student_ignores_gross_outliers():
    rng = np.random.default_rng(0)
    dirty = X.copy()
    dirty[rng.choice(150, 8, replace=False)] += 50 * rng.standard_normal((8, 4))
    clean, fit = on_iris(gc.BayesianStudentDA), gc.BayesianStudentDA(**NUTS).fit(dirty, y)
    assert fit.score(X, y) >= clean.score(X, y) - 0.02
    assert gc.BayesianLDA().fit(dirty, y).score(X, y) < 0.9
    assert fit.dof_ < 3 < 5 < clean.dof_
    np.testing.assert_allclose(fit.means_, clean.means_, atol=0.1)
    assert fit.plug_in().score(X, y) > 0.95
    assert "dof" in fit.to_datatree(dirty[:5], y[:5]).log_prior


def test_missing_cells_without_sampling():
    with pytest.raises(gc.NotEstimableError, match=r"missing values.*no exact posterior"):
        gc.BayesianQDA(inference="exact").fit(INCOMPLETE, y)
    few = np.where(np.arange(150)[:, None] % 4 == np.arange(4), np.nan, X)
    with pytest.raises(gc.NotEstimableError, match="Counting only the complete rows"):
        gc.BayesianLDA(prior=gc.ReferencePrior()).fit(few, y)
    with pytest.warns(UserWarning, match="Ignoring 'x4'"):
        fit = gc.BayesianLDA().fit(np.c_[X, np.full(150, np.nan)], y)
    assert fit.inference_ == "exact"
