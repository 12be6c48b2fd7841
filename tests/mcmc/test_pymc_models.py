"""The log densities of the PyMC models, evaluated without compiling or sampling."""

import warnings
from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import genclass as gc
from genclass.classifiers.catalogue import FAMILIES
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import as_draws
from genclass.core.bayes.log_prior import log_prior
from genclass.mcmc import sampler
from tests.examples import NORMAL_TWINS, load

pytestmark = pytest.mark.slow

STATED = gc.ConjugatePrior(
    mean=[0.5, -1, 2], mean_strength=0.7, covariance=[1, 2, 0.5], covariance_strength=2.5
)
LKJ = gc.LKJPrior(eta=1.5, scale_shape=2.5)


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def table(missing=False):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [10, 13])
    X = rng.standard_normal((23, 3)) @ rng.standard_normal((3, 3)) + y[:, None]
    if missing:
        X[[0, 1, 1, 12, 13, 13, 13], [0, 1, 2, 2, 0, 1, 2]] = np.nan
    return X, y


def points(model, count=4):
    rng, start = np.random.default_rng(1), model.initial_point()
    return [
        {name: value + 0.3 * rng.standard_normal(value.shape) for name, value in start.items()}
        for _ in range(count)
    ]


def values_at(model, names):
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    function = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
    return lambda point: dict(zip(names, function(point), strict=True))


def assert_constant(gaps):
    assert np.isfinite(gaps).all()
    assert np.ptp(gaps) < 1e-5


def exact_log_posterior(posterior, mu, cov):
    """By SciPy."""
    structure, strength = posterior.structure, posterior.mean_strength
    if structure.is_full:
        cov = np.reshape(cov, (-1, 3, 3))
        total = sum(
            stats.invwishart.logpdf(matrix, dof.item(), scale.dense())
            for matrix, dof, scale in zip(cov, posterior.dof, posterior.scale, strict=True)
        )
        parts = zip(mu, posterior.mean, cov / strength[:, :, None], strict=True)
        return total + sum(stats.multivariate_normal.logpdf(*part) for part in parts)
    scale = np.array([matrix.diagonal for matrix in posterior.scale])
    scale = scale[:, :1] if structure.shape == "isotropic" else scale
    total = stats.invgamma.logpdf(cov, posterior.dof / 2, scale=scale / 2).sum()
    return total + stats.norm.logpdf(mu, posterior.mean, np.sqrt(cov / strength)).sum()


@pytest.mark.parametrize(
    ("form", "prior"),
    [
        *((form, None) for form in NORMAL_TWINS),
        *((form, gc.ReferencePrior()) for form in NORMAL_TWINS[:5:2]),
    ],
)
def test_to_pymc_is_the_conjugate_posterior(form, prior):
    fit = form(prior=prior).fit(*table())
    model = fit.to_pymc(*table())
    log_density, values = model.compile_logp(jacobian=False), values_at(model, ["mu", "cov", "pi"])
    gaps = []
    for point in points(model):
        mu, cov, pi = values(point).values()
        expected = exact_log_posterior(fit.posterior_, mu, cov)
        if fit.concentration_ is not None:
            expected += stats.dirichlet.logpdf(pi, fit.concentration_)
        gaps.append(log_density(point) - expected)
    assert_constant(gaps)


def without_sampling(estimator, X, y, monkeypatch, sample_weight=None, **options):
    """Fit to a few made-up draws, and return the model that NUTS would have sampled."""
    models = []

    def run(model, data, settings, checked=None):
        models.append(model)
        values = values_at(model, [v.name for v in model.unobserved_RVs])
        draws = [values(point) for point in points(model)]
        draws = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
        draws = {name: values for name, values in draws.items() if not name.endswith(" noise")}
        return draws, Convergence(1, 4, 0, 0, {"diverging": np.zeros((1, 4))})

    with monkeypatch.context() as patch:
        patch.setattr(sampler, "_compiled", {})
        patch.setattr(sampler, "Native", lambda model, *_: model)
        patch.setattr(sampler, "run", run)
        estimator.set_params(inference="nuts", chains=1, draws=4).fit(
            X, y, sample_weight, **options
        )
    return models[-1]


def one_draw(estimator, values):
    """Values of the variables as a posterior of one draw."""
    values = {name: np.array([value]) for name, value in values.items()}
    structure, dof = estimator.fit_.posterior.structure, getattr(estimator, "dof", None)
    dof = values.get("dof", None if dof is None else np.array([dof]))
    means, cov = values.pop("mu"), values.pop("cov")
    others = {name: ((), value) for name, value in values.items()}
    return replace(as_draws(structure, means, cov, others), dof=dof)


def log_likelihood(draw, X, y, weights):
    """By SciPy, on the cells that each row has."""
    total = 0
    for x, k, weight in zip(X, y, weights, strict=True):
        cov = draw.covariances[0, 0 if draw.structure.pooled else k]
        if (seen := ~np.isnan(x)).any():
            given = x[seen], draw.means[0, k, seen], (cov if cov.ndim == 2 else np.diag(cov))
            given = *given[:2], given[2][seen][:, seen]
            if draw.dof is None:
                total += weight * stats.multivariate_normal.logpdf(*given)
            else:
                total += weight * stats.multivariate_t.logpdf(*given, draw.dof[0])
    return total


def free_entries(draw, lkj):
    """The parameters over which the prior's density is written."""
    entries, structure = [draw.means], draw.structure
    cov = draw.covariances[..., : 1 if structure.shape == "isotropic" else None]
    sd = np.sqrt(cov.diagonal(axis1=2, axis2=3) if structure.is_full else cov)
    if not structure.is_full:
        entries += [sd if lkj else cov]
    elif lkj:
        entries += [sd, (cov / sd[..., None] / sd[..., None, :])[..., *np.tril_indices(3, -1)]]
    else:
        entries += [cov[..., *np.tril_indices(3)]]
    entries += [v[:, *np.tril_indices(3)] if v.ndim == 3 else v for _, v in draw.others.values()]
    return np.concatenate(entries, axis=None)


def slopes(function, point):
    """Central differences, (inputs, outputs)."""
    rows = []
    for name, value in point.items():
        for step in 1e-5 * np.eye(value.size).reshape(value.size, *value.shape):
            up, down = (function(point | {name: value + sign * step}) for sign in (1, -1))
            rows.append((up - down) / 2e-5)
    return np.array(rows)


SAMPLED = [
    *((form(prior=prior), False) for form in NORMAL_TWINS[:5] for prior in (STATED, LKJ)),
    *((form(prior=gc.ReferencePrior()), False) for form in NORMAL_TWINS[1:5:3]),
    (gc.BayesianLDA(), True),
    (gc.BayesianQDA(prior=LKJ), True),
    (gc.BayesianGaussianNB(), True),
    (gc.BayesianIsotropicLDA(), True),
    (gc.BayesianRDA(), False),
    (gc.BayesianStudentDA(), False),
    (gc.BayesianStudentDA(pooled=False, dof=3.5), True),
]


@pytest.mark.parametrize(
    ("estimator", "missing"), SAMPLED, ids=lambda v: " ".join(str(v).split())[:38]
)
def test_nuts_coordinates_keep_the_posterior(estimator, missing, monkeypatch):
    """Less its numerical Jacobian, the sampled density is prior times SciPy's likelihood."""
    X, y = table(missing)
    weights = np.random.default_rng(2).integers(1, 4, len(y))
    model = without_sampling(estimator, X, y, monkeypatch, weights)
    names = [v.name for v in model.unobserved_RVs if not v.name.endswith(" noise")]
    log_density, values = model.compile_logp(), values_at(model, names)

    def entries(point):
        return free_entries(one_draw(estimator, values(point)), estimator.prior is LKJ)

    gaps = []
    for point in points(model, 2):
        draw = one_draw(estimator, values(point))
        expected = sum(estimator.log_prior(draw).values()) + log_likelihood(draw, X, y, weights)
        gaps.append(log_density(point) - expected - np.linalg.slogdet(slopes(entries, point))[1])
    assert_constant(gaps)
    # Between them these use every hand-written gradient.
    if isinstance(estimator, gc.BayesianRDA) or (missing and estimator._model().structure.is_full):
        gradient = model.compile_dlogp()(point)
        np.testing.assert_allclose(gradient, slopes(log_density, point), atol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        gc.BayesianQDA(prior=LKJ),
        gc.BayesianLDA(prior=LKJ),
        gc.BayesianGaussianNB(prior=LKJ),
        gc.BayesianIsotropicLDA(prior=LKJ),
        gc.BayesianRDA(),
        gc.BayesianStudentDA(pooled=False),
    ],
    ids=lambda v: type(v).__name__,
)
def test_to_pymc_is_the_sampled_posterior(estimator, monkeypatch):
    """With the Jacobians of its transforms, and the missing cells integrated out."""
    X, y = table(missing=True)
    without_sampling(estimator.set_params(class_prior="uniform"), X, y, monkeypatch)
    model = estimator.to_pymc(X, y)
    log_density, values = model.compile_logp(), values_at(model, [v.name for v in model.free_RVs])

    def entries(point):
        return free_entries(one_draw(estimator, values(point)), estimator.prior is LKJ)

    gaps = []
    for point in points(model, 2):
        draw = one_draw(estimator, values(point))
        expected = sum(estimator.log_prior(draw).values()) + log_likelihood(draw, X, y, [1] * 23)
        gaps.append(log_density(point) - expected - np.linalg.slogdet(slopes(entries, point))[1])
    assert_constant(gaps)


@pytest.mark.parametrize("form", NORMAL_TWINS[:5])
def test_prior_predictive_has_the_stated_moments(form):
    prior = replace(STATED, covariance=2.0, covariance_strength=20.5)
    model = form(prior=prior).fit(*table()).to_pymc(*table())
    drawn = pm.sample_prior_predictive(300, model=model, random_seed=0)
    x = drawn.prior_predictive["x"].isel(chain=0, row=0)
    np.testing.assert_allclose(x.mean("draw"), prior.mean, atol=0.4)
    np.testing.assert_allclose(x.var("draw"), 2 * (1 + 1 / 0.7), rtol=0.3)


def test_lkj_draws_have_the_stated_correlations_and_scales(monkeypatch):
    estimator = gc.BayesianLDA(prior=replace(LKJ, scale=[1, 2, 3]))
    without_sampling(estimator, *table(), monkeypatch)
    cov = pm.draw(estimator.to_pymc(*table())["cov"], 600, random_seed=0)
    sd = np.sqrt(cov.diagonal(axis1=1, axis2=2))
    shape = LKJ.eta + 1 / 2  # each correlation is Beta(eta − 1 + d/2) on (−1, 1)
    correlation = stats.beta(shape, shape, -1, 2)
    assert stats.kstest(cov[:, 0, 2] / sd[:, 0] / sd[:, 2], correlation.cdf).pvalue > 0.01
    assert stats.kstest(sd[:, 1], stats.invgamma(2.5, scale=1.5 * 2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("form", "class_prior"), [(gc.BayesianQDA, [0.3, 0.7]), (gc.BayesianGaussianNB, None)]
)
def test_unlabelled_rows_have_their_class_summed_out(form, class_prior, monkeypatch):
    (X, y), estimator = table(missing=True), form(class_prior=class_prior)
    U = X[[0, 5, 12]] + 0.3
    sampled = without_sampling(estimator, X, y, monkeypatch, unlabelled=U)
    names = ["mu", "cov", *["pi"] * (class_prior is None)]
    for model, name in ((sampled, "log likelihood"), (estimator.to_pymc(X, y, unlabelled=U), None)):
        term = model.logp([model[name or "x_unlabelled"]])
        log_density = model.compile_fn(term, inputs=model.value_vars, on_unused_input="ignore")
        values, gaps = values_at(model, names), []
        for point in points(model, 3):
            draw = one_draw(estimator, at := values(point))
            each = [[log_likelihood(draw, [u], [k], [1]) for k in (0, 1)] for u in U]
            expected = np.log(np.exp(each) @ at.get("pi", class_prior)).sum()
            expected += log_likelihood(draw, X, y, [1] * 23) if name else 0
            gaps.append(log_density(point) - expected)
        assert_constant(gaps)


def test_shrunken_centroids_have_their_indicators_summed_out():
    """Moving a logistic variable across its threshold changes `mu`, and nothing else."""
    X, y = table(missing=True)
    y = y + (np.arange(23) > 18)
    fit = gc.BayesianShrunkenCentroids(share=0.3, width=1.2, class_prior="uniform").fit(X, y)
    model = fit.to_pymc(X, y)
    log_density, values = model.compile_logp(), values_at(model, ["included", "cov"])
    point, gaps = points(model, 1)[0], []
    for logistic in (-30, 30):
        point["mu_summed__"][0] = logistic
        assert (values(point)["included"] == (logistic < 0)).all()
        gaps.append(log_density(point))
    assert_constant(gaps)


@pytest.mark.parametrize("form", [gc.BayesianQDA, gc.BayesianGaussianNB])
def test_to_pymc_in_single_precision(form):
    fit = form().fit(*table(missing=True))
    with pytensor.config.change_flags(floatX="float32"):
        model = fit.to_pymc(*table(missing=True))
        assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@pytest.mark.parametrize(
    "estimator", [gc.BayesianQDA(prior=LKJ), gc.BayesianRDA(), gc.BayesianShrunkenCentroids()]
)
def test_a_single_feature(estimator, monkeypatch):
    X, y = table()
    for model in (
        without_sampling(estimator, X[:, :1], y, monkeypatch),
        estimator.to_pymc(X[:, :1], y),
    ):
        assert np.isfinite(model.compile_logp()(model.initial_point()))


def by_hand(K, d):
    sd = pm.HalfNormal("sd", dims=("class_label", "feature"))
    return pm.Normal("mu", 0, 3, shape=(K, d)), sd[..., None] * (np.eye(d) + 1) * sd[:, None]


@pytest.mark.parametrize(
    "estimator",
    [
        *(form() for form in NORMAL_TWINS[:5]),
        *(
            form(prior=prior)
            for form in NORMAL_TWINS[1:5:3]
            for prior in (gc.ReferencePrior(), LKJ)
        ),
        gc.BayesianQDA(prior=by_hand),
        gc.BayesianRDA(),
        gc.BayesianStudentDA(),
        gc.BayesianStudentDA(pooled=False, dof=4),
        gc.BayesianShrunkenCentroids(),
        gc.BayesianMixtureDA(n_subclasses=2),
        gc.BayesianMixtureDA(n_subclasses=2, pooled=False),
    ],
    ids=lambda v: " ".join(str(v).split())[:38],
)
def test_pymc_reads_the_tree(estimator, monkeypatch):
    """The tree has every free variable, so nothing is drawn from the prior in its place."""
    X, y = table(missing=True)
    without_sampling(estimator, X, y, monkeypatch)
    tree, model = estimator.to_datatree(X, y), estimator.to_pymc(X, y)
    options = {"model": model, "progressbar": False, "extend_inferencedata": False}
    terms = pm.compute_log_likelihood(tree, **options)
    total = terms["y"] + terms["x"].sum([dim for dim in terms["x"].dims if dim == "feature"])
    np.testing.assert_allclose(total, tree.log_likelihood["joint"])
    if not isinstance(estimator.prior, gc.LKJPrior):  # whose density is over other variables
        terms = pm.stats.compute_log_prior(tree, **options).values()
        total = sum(values.sum(values.dims[2:]) for values in terms)
        np.testing.assert_allclose(total, sum(tree.log_prior.values()))
    tree.posterior["cov"] = tree.posterior["cov"] * 1e-12
    options["model"] = pm.do(model, {"y": y})
    x = pm.sample_posterior_predictive(tree, **options).posterior_predictive["x"]
    if not callable(estimator.prior):  # the first and the last row lie on a mean of their class
        first, last = np.array_split(tree.posterior["mu"].values, 2, axis=2)
        for row, means in ((x.values[:, :, :1], first), (x.values[:, :, -1:], last)):
            assert np.abs(row - means).max(axis=3).min(axis=2).max() < 1e-3


@pytest.mark.parametrize("form", [f.bayesian for f in FAMILIES if f.name != "kernel-nb"])
def test_the_tree_of_every_default_fit_has_the_free_variables(form):
    X, y = table(missing=True)
    fit = form(random_state=0).fit(X, y)
    draws, model = fit.to_datatree().posterior, fit.to_pymc(X, y)
    for name in (variable.name for variable in model.free_RVs):
        assert draws[name].dims[2:] == model.named_vars_to_dims.get(name, ())


@pytest.mark.parametrize("form", [gc.BayesianQDA, gc.BayesianDiagonalLDA, NORMAL_TWINS[-1]])
def test_arviz_reads_the_tree(form):
    X, y = load("iris_petals")
    fit = form(random_state=0, draws=250).fit(X, y)
    tree = fit.to_datatree(X, y)
    summary = az.summary(tree, var_names="mu", round_to="none")
    assert summary.loc["mu[virginica, Petal.Length]", "mean"] == pytest.approx(
        fit.means_[2, 1], abs=0.01
    )
    assert 1 < az.loo(tree).p < 25
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        assert az.psense_summary(tree).loc["mu[setosa, Petal.Width]", "likelihood"] > 0.03
    rows, codes = (tree.posterior_predictive[name].values for name in "xy")
    means = [rows[codes == k].mean(axis=0) for k in range(3)]
    np.testing.assert_allclose(means, fit.means_, atol=0.08)
    assert fit.to_datatree().posterior.equals(tree.posterior)


@pytest.mark.parametrize("form", NORMAL_TWINS[:5])
def test_log_prior_is_scipys(form):
    fit = form(prior=STATED, draws=3, chains=1).fit(*table())
    draws = fit.sampled()
    ours = sum(terms.sum(axis=1) for terms in log_prior(fit.fit_.distribution, draws).values())
    for value, mu, cov in zip(ours, draws.means, draws.variables()["cov"][1], strict=True):
        assert value == pytest.approx(exact_log_posterior(fit.fit_.distribution, mu, cov))


@pytest.mark.parametrize("form", NORMAL_TWINS)
def test_plug_in_is_normal_at_the_posterior_means(form):
    X, y = table()
    fit = form().fit(X, y)
    twin = fit.plug_in()
    assert f"Bayesian{type(twin).__name__}" == form.__name__
    parts = zip(fit.means_, np.broadcast_to(fit.covariance_, (2, 3, 3)), strict=True)
    joint = np.array([stats.multivariate_normal.pdf(X, *p) for p in parts]).T * fit.class_prior_
    np.testing.assert_allclose(twin.predict_proba(X), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("dof", [None, np.array([3.0, 9.0])])
@pytest.mark.parametrize("form", NORMAL_TWINS[:5])
def test_draws_integrate_out_missing_cells(form, dof):
    fit = form(draws=2, chains=1, random_state=0).fit(*table())
    draws = replace(fit.sampled(), dof=dof if fit.structure.is_full else None)
    X, _ = table(missing=True)
    ours = sum(draws.factors(X))
    for s, k in np.ndindex(2, 2):
        dof = None if draws.dof is None else draws.dof[[s]]
        draw = replace(draws, means=draws.means[[s]], covariances=draws.covariances[[s]], dof=dof)
        expected = [log_likelihood(draw, [x], [k], [1]) for x in X]
        np.testing.assert_allclose(ours[k, :, s], expected, atol=1e-9)
    marginal = draws.marginal(np.array([1, 2]))
    np.testing.assert_allclose(marginal.log_density(X[:1, 1:]), draws.log_density(X[:1]))
