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
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.log_prior import log_prior
from genclass.mcmc import sampler
from genclass.models.elliptical import BayesianElliptical
from genclass.models.fit import Fit
from tests.tables import load

SIX = [
    gc.BayesianLDA,
    gc.BayesianQDA,
    gc.BayesianDiagonalLDA,
    gc.BayesianGaussianNB,
    gc.BayesianIsotropicLDA,
    gc.BayesianMinimumDistance,
]
STATED = gc.ConjugatePrior(
    mean=[0.5, -1, 2], mean_strength=0.7, covariance=[1, 2, 0.5], covariance_strength=2.5
)
LKJ = gc.LKJPrior(eta=1.5, scale_shape=2.5)


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def table(holes=False):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [10, 13])
    X = rng.standard_normal((23, 3)) @ rng.standard_normal((3, 3)) + y[:, None]
    if holes:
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
    """By SciPy, over the means and the precision matrices, or else the variances."""
    structure, strength = posterior.structure, posterior.mean_strength
    if structure.is_full:
        cov = np.reshape(cov, (-1, 3, 3))
        total = sum(
            stats.wishart.logpdf(np.linalg.inv(matrix), dof.item(), np.linalg.inv(scale.dense()))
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
    [*((form, None) for form in SIX), *((form, gc.ReferencePrior()) for form in SIX[:5:2])],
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
        if "log_cov" in point:
            expected += point["log_cov"].sum()
        gaps.append(log_density(point) - expected)
    assert_constant(gaps)


class Caught(Exception):
    """Carries the model that a fit was about to compile."""


def before_sampling(estimator, X, y, monkeypatch, sample_weight=None):
    """The model that NUTS would sample; `estimator` is left with its prior chosen."""

    def catch(model, data):
        raise Caught(model, dict(vars(estimator)))

    def remember(self, prior, moments, likelihood, columns, options):
        estimator.fit_ = Fit(None, columns, prior=prior[0], distribution=prior[1])
        return by_nuts(self, prior, moments, likelihood, columns, options)

    by_nuts = BayesianElliptical.by_nuts

    with monkeypatch.context() as patch, pytest.raises(Caught) as caught:  # noqa: PT012
        patch.setattr(sampler, "_compiled", {})
        patch.setattr(sampler, "Native", catch)
        patch.setattr(BayesianElliptical, "by_nuts", remember)
        estimator.set_params(inference="nuts").fit(X, y, sample_weight)
    model, state = caught.value.args
    vars(estimator).update(state)
    return model


def one_draw(estimator, values):
    """Values of the sampled model as a posterior of one draw."""
    others = {name: ((), np.array([v])) for name, v in values.items() if " " not in name}
    if "shared_cov" in others:
        others["shared_cov"] = ((), values["shared_cov"])
    dof = values.get("dof", getattr(estimator, "dof", None))
    means, covariances = values["class means"][None], values["class covariances"][None]
    dof = None if dof is None else np.array([dof])
    return EllipticalDraws(estimator.structure, means, covariances, dof, others)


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
    *((form(prior=prior), False) for form in SIX[:5] for prior in (STATED, LKJ)),
    *((form(prior=gc.ReferencePrior()), False) for form in SIX[1:5:3]),
    (gc.BayesianLDA(), True),
    (gc.BayesianQDA(prior=LKJ), True),
    (gc.BayesianGaussianNB(), True),
    (gc.BayesianIsotropicLDA(), True),
    (gc.BayesianRDA(), False),
    (gc.BayesianStudentDA(), False),
    (gc.BayesianStudentDA(pooled=False, dof=3.5), True),
]


@pytest.mark.parametrize(
    ("estimator", "holes"), SAMPLED, ids=lambda v: " ".join(str(v).split())[:38]
)
def test_nuts_coordinates_keep_the_posterior(estimator, holes, monkeypatch):
    """Less its numerical Jacobian, the sampled density is prior times SciPy's likelihood."""
    X, y = table(holes)
    weights = np.random.default_rng(2).integers(1, 4, len(y))
    model = before_sampling(estimator, X, y, monkeypatch, weights)
    names = [v.name for v in model.unobserved_RVs if not v.name.endswith(("_noise", "excess_dof"))]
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
    if isinstance(estimator, gc.BayesianRDA) or (holes and estimator.structure.is_full):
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
    X, y = table()
    before_sampling(estimator.set_params(class_prior="uniform"), X, y, monkeypatch)
    model, structure = estimator.to_pymc(X, y), estimator.structure
    log_density = model.compile_logp(jacobian=False)
    extras = ["shared_cov", "class_strength", "shared_strength", "dof", "corr_cholesky"]
    values = values_at(model, ["mu", "cov", *(name for name in extras if name in model)])
    gaps = []
    for point in points(model):
        v = values(point)
        cov, root = v.pop("cov"), v.pop("corr_cholesky", None)
        cov = np.reshape(cov, (-1, 3, 3)) if structure.is_full else np.atleast_2d(cov * np.ones(3))
        v |= {name: v[name][None] for name in {"shared_cov"} & set(v)}
        draw = one_draw(estimator, {"class means": v.pop("mu"), "class covariances": cov} | v)
        expected = sum(estimator.log_prior(draw).values())
        expected += log_likelihood(draw, X, y, np.ones(len(y)))
        if root is not None:  # from the correlations to their Cholesky factor
            expected += (np.log(root.diagonal(axis1=-2, axis2=-1)) * [2, 1, 0]).sum()
        elif structure.is_full:  # from covariances to precisions
            matrices = [*cov, *v.get("shared_cov", [])]
            expected += 4 * np.linalg.slogdet(matrices)[1].sum()
        gaps.append(log_density(point) - expected)
    assert_constant(gaps)


@pytest.mark.parametrize("form", SIX[:5])
def test_prior_predictive_has_the_stated_moments(form):
    prior = replace(STATED, covariance=2.0, covariance_strength=20.5)
    model = form(prior=prior).fit(*table()).to_pymc(*table())
    drawn = pm.sample_prior_predictive(300, model=model, random_seed=0)
    x = drawn.prior_predictive["x"].isel(chain=0, row=0)
    np.testing.assert_allclose(x.mean("draw"), prior.mean, atol=0.4)
    np.testing.assert_allclose(x.var("draw"), 2 * (1 + 1 / 0.7), rtol=0.3)


@pytest.mark.parametrize("form", SIX[1:4:2])
def test_to_pymc_makes_missing_cells_variables(form, monkeypatch):
    estimator, (X, y) = form(), table(holes=True)
    before_sampling(estimator, X, y, monkeypatch)
    with pytest.warns(pm.exceptions.ImputationWarning):
        model = estimator.to_pymc(X, y)
    point = model.initial_point()
    assert point["x_unobserved"].shape == (7,)
    assert np.isfinite(model.compile_logp()(point))


@pytest.mark.parametrize("form", [gc.BayesianQDA, gc.BayesianDiagonalLDA, SIX[-1]])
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
    replicates = tree.posterior_predictive["x"].mean(("chain", "draw")).to_numpy()
    np.testing.assert_allclose(replicates[[0, 50, 100]], fit.means_, atol=0.08)
    assert fit.to_datatree().posterior.equals(tree.posterior)


@pytest.mark.parametrize("form", SIX[:5])
def test_log_prior_is_scipys(form):
    fit = form(prior=STATED, draws=3, chains=1).fit(*table())
    draws = fit.sampled()
    ours = sum(terms.sum(axis=1) for terms in log_prior(fit.fit_.distribution, draws).values())
    for value, mu, cov in zip(ours, draws.means, draws.variables()["cov"][1], strict=True):
        to_precision = 4 * np.linalg.slogdet(cov)[1].sum() if fit.structure.is_full else 0
        assert value + to_precision == pytest.approx(
            exact_log_posterior(fit.fit_.distribution, mu, cov)
        )


@pytest.mark.parametrize("form", SIX)
def test_plug_in_is_normal_at_the_posterior_means(form):
    X, y = table()
    fit = form().fit(X, y)
    twin = fit.plug_in()
    assert f"Bayesian{type(twin).__name__}" == form.__name__
    parts = zip(fit.means_, np.broadcast_to(fit.covariance_, (2, 3, 3)), strict=True)
    joint = np.array([stats.multivariate_normal.pdf(X, *p) for p in parts]).T * fit.class_prior_
    np.testing.assert_allclose(twin.predict_proba(X), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("dof", [None, np.array([3.0, 9.0])])
@pytest.mark.parametrize("form", SIX[:5])
def test_draws_integrate_out_missing_cells(form, dof):
    fit = form(draws=2, chains=1, random_state=0).fit(*table())
    draws = replace(fit.sampled(), dof=dof if fit.structure.is_full else None)
    X, _ = table(holes=True)
    ours = sum(draws.factors(X))
    for s, k in np.ndindex(2, 2):
        dof = None if draws.dof is None else draws.dof[[s]]
        draw = replace(draws, means=draws.means[[s]], covariances=draws.covariances[[s]], dof=dof)
        expected = [log_likelihood(draw, [x], [k], [1]) for x in X]
        np.testing.assert_allclose(ours[k, :, s], expected, atol=1e-9)
    marginal = draws.marginal(np.array([1, 2]))
    np.testing.assert_allclose(marginal.log_density(X[:1, 1:]), draws.log_density(X[:1]))
