"""BayesianKernelNB, and NUTS on mixed columns."""

import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.base import clone

import genclass as gc
from genclass.families.naive.kernel.splines import LogSplines
from tests.examples import arrays, load
from tests.families.naive.test_kernel import refitted
from tests.families.naive.test_mixed import COUNTS, table

pytestmark = [
    pytest.mark.xdist_group("kernel"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.slow,
]
X, y = load("iris")
MODEL = gc.BayesianKernelNB(random_state=0)


@pytest.fixture(scope="module")
def iris():
    return clone(MODEL).fit(X, y)


def evaluated(model, output):
    return model.compile_fn(
        output, inputs=model.value_vars, mode="FAST_COMPILE", on_unused_input="ignore"
    )


def test_a_log_spline_integrates_to_one_and_samples_itself():
    # Flat, falling and rising pieces, and tails that hold much of the mass.
    nodes, heights = np.array([[[0.0, 1, 3, 4, 6]]]), np.array([[[1.0, 1, -2, 2, 0.5]]])
    spline, x = LogSplines.normalised(nodes, heights, 4), np.sinh(np.linspace(-9, 9, 200_001))
    cdf = integrate.cumulative_trapezoid(np.exp(spline.log_density(x[:, None])[:, 0]), x, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-6)
    points = spline.sample(0, 50_000, np.random.default_rng(0))[:, 0]
    assert stats.kstest(points, lambda p: np.interp(p, x, cdf)).pvalue > 0.01


def test_it_converges_in_every_parameter(iris):
    posterior = iris.to_datatree().posterior.to_dataset()
    assert set(posterior) == {"centre", "variance", "roughness", "weight", "pi"}
    assert max(values.max() for values in az.rhat(posterior).values()) < 1.01
    assert (iris.inference_, iris.convergence_.problems) == ("nuts", [])
    assert iris.score(X, y) > 0.94


def test_every_draw_is_a_density(iris):
    x = 1.3 + 0.2 * np.sinh(np.linspace(-8, 8, 1500))
    draws = iris.density_draws(X.columns[3], x).isel(chain=0)
    assert_allclose(draws.integrate("value"), 1, atol=0.005)


def test_two_modes_lie_inside_the_bands():
    """One sample's errors go together along x, so the coverage is taken over six."""
    rng = np.random.default_rng(0)
    truth = stats.Mixture([stats.Normal(mu=-2, sigma=0.7), stats.Normal(mu=1.5, sigma=1)])
    values = np.vstack([truth.sample((400, 6), rng=rng), rng.normal(0, 2, (400, 6))])
    model = clone(MODEL).fit(values, np.repeat([0, 1], 400))
    x = np.linspace(-3.5, 3.5, 71)
    draws = [model.density_draws(feature, x) for feature in model.features_]
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=(1, 2))
    true = np.column_stack([truth.pdf(x), stats.norm.pdf(x, 0, 2)])
    assert (((lower < true) & (true < upper)).mean(axis=(0, 1)) > 0.9).all()
    assert (upper[:, 31, 0] < lower[:, [15, 50], 0].min(axis=1)).all()  # the dip is certain
    assert model.roughness_[1].mean() < model.roughness_[0].mean() / 3


def test_without_roughness_it_is_gaussian_naive_bayes():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = rng.normal(y[:, None], size=(24, 2))
    smooth = clone(MODEL).set_params(roughness=1e-4).fit(X, y)
    assert_allclose(
        smooth.predict_proba(X), gc.BayesianGaussianNB().fit(X, y).predict_proba(X), atol=0.01
    )


def test_a_fit_samples_the_model_of_to_pymc():
    values, labels = X.iloc[40:110:2, [3]], y[40:110:2]
    model = clone(MODEL).fit(values, labels)
    with model.to_pymc(values, labels):
        theirs = pm.sample(2000, nuts_sampler="nutpie", random_seed=0, progressbar=False).posterior
    ours = model.to_datatree().posterior
    for name in "centre", "variance", "roughness", "weight":
        gap = ours[name].median(["chain", "draw"]) - theirs[name].median(["chain", "draw"])
        assert abs(gap / theirs[name].std(["chain", "draw"])).max() < 0.2


def test_the_posterior_in_other_forms(iris, tmp_path):
    proba, few = iris.predict_proba(X), X[::15]
    assert_allclose(iris.predict_proba_draws(few).mean(axis=(0, 1)), proba[::15], atol=0.02)
    bounds = iris.predict_uncertainty(X.iloc[[77]]).isel(row=0, label=1)
    assert bounds["lower"] + 0.02 < bounds["probability"] < bounds["upper"] - 0.02
    assert type(iris.plug_in()) is gc.KernelNB
    assert_allclose(iris.plug_in().predict_proba(X), proba, atol=0.08)
    gc.save(iris, tmp_path / "model.nc")
    for copy in (gc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(iris))):
        assert (copy.predict_proba(X) == proba).all()
    tree = iris.to_datatree(few, y[::15])
    rows, codes = (tree.posterior_predictive[name].values for name in "xy")
    medians = [np.median(rows[codes == k], axis=0) for k in range(3)]
    assert_allclose(medians, X.groupby(y).median(), atol=0.15)
    points, labels = iris.sample(3000, random_state=0)
    assert_allclose(points.groupby(labels).median(), X.groupby(y).median(), atol=0.15)
    options = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    some = iris.to_datatree().isel(draw=[0])
    theirs = pm.compute_log_likelihood(some, model=iris.to_pymc(X, y), **options).log_likelihood
    ours = iris.to_datatree(X, y).log_likelihood["joint"].isel(draw=[0])
    assert abs(theirs["x"].sum("feature") + theirs["y"] - ours).mean() < 0.15


@pytest.mark.parametrize("kernel_columns", [True, False])
def test_pymc_reads_the_tree(kernel_columns, iris):
    """It has every free variable, and PyMC gives them the density that `log_prior` states."""
    data = (X, y) if kernel_columns else table()
    model = iris if kernel_columns else gc.BayesianMixedNB(densities=COUNTS).fit(*data)
    tree, stated = model.to_datatree(*data).isel(chain=[0], draw=[0, 1]), model.to_pymc(*data)
    options = {"model": stated, "progressbar": False, "extend_inferencedata": False}
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        prior = pm.stats.compute_log_prior(tree, **options)
        likelihood = pm.compute_log_likelihood(tree, **options)
        replicates = pm.sample_posterior_predictive(tree, **options).posterior_predictive
    for name, terms in prior.items():
        assert_allclose(terms.sum(terms.dims[2:]), tree.log_prior[name], atol=1e-8)
    assert set(likelihood) == set(replicates) == {v.name for v in stated.observed_RVs}
    assert all(np.isfinite(terms).all() for terms in likelihood.values())


def test_predictions_far_away_and_with_missing_cells(iris):
    far = iris.predict_log_proba(X[::50] + 1e6)
    assert np.isfinite(far).all()
    assert_allclose(np.exp(far).sum(axis=1), 1)
    one = X.head(2).map(lambda _: np.nan).assign(**{X.columns[2]: [4.9, np.nan]})
    density = iris.density_draws(X.columns[2], [4.9]).mean(axis=(0, 1, 2)).values
    alone = iris.densities_.marginal(np.array([2])).log_density(np.array([[4.9]]))
    assert_allclose(np.exp(alone[0]), density, atol=0.005)
    assert_allclose(iris.predict_proba(one), [density / density.sum(), [1 / 3] * 3], atol=0.005)


def test_units_do_not_matter(iris):
    moved = X * [1e-8, 1, 1e6, 1e12] + [0, 1e8, 0, 0]
    assert_allclose(
        clone(MODEL).fit(moved, y).predict_proba(moved), iris.predict_proba(X), atol=0.02
    )


def test_weights_are_repeats():
    X, y = (values[::5] for values in arrays("iris"))
    X, weights = X[:, :1], np.arange(30) % 4
    weighted = clone(MODEL).fit(X, y, sample_weight=weights)
    repeated = clone(MODEL).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=0.02)


def test_awkward_columns_and_a_class_of_one_row():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 60, 1])
    X = np.column_stack([y, np.where(y == 1, np.nan, rng.lognormal(size=121)), np.ones(121)])
    with pytest.warns(UserWarning, match="Ignoring 'x2'"):
        model = clone(MODEL).fit(X, y)
    assert model.score(X[:120], y[:120]) == 1
    assert model.predict(X[120:], class_prior="uniform") == 2


def test_rounding_is_not_taken_for_structure():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    X = rng.binomial(3, 0.3 + 0.3 * y)[:, None]
    masses = stats.binom.pmf(np.arange(4)[:, None], 3, [0.3, 0.6])
    proba = clone(MODEL).fit(X, y).predict_proba(np.arange(4)[:, None])
    assert_allclose(proba, masses / masses.sum(axis=1, keepdims=True), atol=0.05)


@pytest.mark.filterwarnings("ignore:Column 'colour'")
def test_leave_one_out_agrees_with_refits():
    X, y = table(30)
    model = gc.BayesianMixedNB(densities=COUNTS | {"wait": "kernel"}, random_state=0)
    found, in_sample = gc.loo_proba(model, X, y), clone(model).fit(X, y).predict_proba(X)
    rows = np.abs(found - in_sample).max(axis=1).argsort()[-3:].tolist()
    assert np.abs(found - in_sample)[rows].max(axis=1).min() > 0.15
    assert_allclose(found[rows], refitted(model, X, y, rows), atol=0.04)


@pytest.fixture(scope="module")
def exact_and_nuts():
    exact = gc.BayesianMixedNB(densities=COUNTS, random_state=0).fit(*table())
    return exact, clone(exact).set_params(inference="nuts").fit(*table())


def test_nuts_finds_the_exact_posterior_of_mixed_columns(exact_and_nuts):
    (X, y), (exact, nuts) = table(), exact_and_nuts
    assert (exact.inference_, nuts.inference_) == ("exact", "nuts")
    assert_allclose(nuts.predict_proba(X), exact.predict_proba(X), atol=0.03)
    trees = [model.to_datatree(X, y) for model in exact_and_nuts]
    assert trees[1].sample_stats["diverging"].shape == (4, 1000)
    for name in ("theta", "rate", "mu"):
        quartiles = (
            tree.posterior[name].quantile([0.25, 0.75], ["chain", "draw"]) for tree in trees
        )
        assert_allclose(*quartiles, rtol=0.05, atol=0.025)
    assert_allclose(nuts.rates_, exact.rates_, rtol=0.06)
    assert_allclose(*(m.predict_uncertainty(X[:6])["upper"] for m in exact_and_nuts), atol=0.04)
    assert_allclose(gc.loo_proba(nuts, X, y), gc.loo_proba(exact, X, y))
    assert "Rates: 90% intervals" in str(nuts.summary())


def test_the_mixed_pymc_model_has_the_datatree_s_density():
    X, y = table(missing_share=0)
    X = X.rename(columns={"member": "yes/no"})
    model = gc.BayesianMixedNB(densities=COUNTS, draws=3, chains=1, random_state=0).fit(X, y)
    tree, pymc = model.to_datatree(X, y), model.to_pymc(X, y)
    pymc = pm.model.transform.conditioning.remove_value_transforms(pymc)
    logp = evaluated(pymc, pymc.logp())
    expected = sum(tree.log_prior.values()) + tree.log_likelihood["joint"].sum("row")
    for draw in range(3):
        at = {name: values[0, draw].values for name, values in tree.posterior.items()}
        assert logp(at) == pytest.approx(expected[0, draw].item())
