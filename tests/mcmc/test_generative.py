"""The models of `to_pymc` draw x from y, and the trees' prior groups agree with theirs."""

import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pytensor.graph import ancestors
from scipy import stats

import genclass as gc
from genclass.classifiers.catalogue import FAMILIES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

FEW = {"chains": 1, "draws": 40, "random_state": 0}
rng = np.random.default_rng(0)
y = np.arange(90) % 3
X = pd.DataFrame(rng.normal(size=(90, 3)) + 1.5 * np.eye(3)[y], columns=list("abc"))
MIXED = X.assign(n=rng.poisson(1 + 3 * y), flag=1 * (rng.random(90) < (y + 0.5) / 3))
GAPS = MIXED.mask(rng.random(MIXED.shape) < 0.1)
KINDS = {"densities": {"n": "poisson", "c": "kernel"}}
CASES = {family.name: (family.bayesian(**FEW), X) for family in FAMILIES if family.bayesian} | {
    "subclasses": (gc.BayesianMixtureDA(n_subclasses=2, **FEW), X),
    "kinds": (gc.BayesianMixedNB(**KINDS, **FEW), MIXED),
    "kinds-with-gaps": (gc.BayesianMixedNB(**KINDS, **FEW), GAPS),
    "gaps": (gc.BayesianQDA(**FEW), GAPS),
    "warp": (gc.BayesianLDA(warp="auto", **FEW), np.exp(X)),
    "lkj": (gc.BayesianLDA(prior=gc.LKJPrior(), **FEW), X),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    estimator, table = CASES[request.param]
    return request.param, estimator.fit(table, y), table


@pytest.fixture(autouse=True)
def interpreted(case):
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def test_every_observed_feature_descends_from_y(case):
    _, fit, table = case
    model = fit.to_pymc(table, y)
    others = [variable for variable in model.observed_RVs if variable.name != "y"]
    assert others
    assert all(model["y"] in {*ancestors([variable])} for variable in others)


def test_tables_that_pymc_simulates_are_classified_like_the_model_s_own(case):
    name, fit, table = case
    if table is not X:
        pytest.skip("x is not the whole table")
    tree = pm.sample_posterior_predictive(
        fit.to_datatree(), fit.to_pymc(X, y), random_seed=0, progressbar=False
    )
    ours = fit.to_datatree(X, y)
    expected = fit.score(*fit.sample(4000, random_state=0))
    for drawn in tree.posterior_predictive, ours.posterior_predictive:
        labels, rows = drawn["y"].values.ravel(), drawn["x"].values.reshape(-1, 3)
        assert fit.score(rows, labels) == pytest.approx(expected, abs=0.04), name
        assert (drawn["y"].values == y).mean() < 0.4


def test_the_tree_s_prior_is_pymc_s(case):
    name, fit, table = case
    tree = fit.to_datatree(table, y)
    if name == "shrunken-centroids":
        assert "prior" not in tree
        return
    model = fit.to_pymc(table, y)
    theirs = pm.draw(model.free_RVs, 300, random_seed=0)
    for variable, draws in zip(model.free_RVs, theirs, strict=True):
        ours = tree.prior[variable.name].values[0]
        assert ours.shape[1:] == draws.shape[1:]
        for entry in 0, -1:
            pair = (v.reshape(len(v), -1)[:, entry] for v in (ours, draws))
            assert stats.ks_2samp(*pair).pvalue > 1e-4, variable.name
    assert tree.prior_predictive["x"].shape == (1, 500, *table.shape)


@pytest.mark.parametrize("case", ["lda"], indirect=True)
def test_do_and_set_data_act_on_the_rows(case):
    _, fit, _ = case
    model = fit.to_pymc(X, y)
    known = {"mu": fit.means_, "cov": fit.covariance_, "y": np.full(90, 2)}
    rows = pm.draw(pm.do(model, known)["x"], 20, random_seed=0)
    np.testing.assert_allclose(rows.mean(axis=(0, 1)), fit.means_[2], atol=0.1)
    pm.set_data({"features": X[:7], "codes": y[:7]}, model, coords={"row": range(7)})
    terms = pm.compute_log_likelihood(fit.to_datatree(), model=model, progressbar=False)
    joint = fit.to_datatree(X, y).log_likelihood["joint"][..., :7]
    np.testing.assert_allclose(terms.log_likelihood["x"] + terms.log_likelihood["y"], joint)


@pytest.mark.parametrize("case", ["qda"], indirect=True)
def test_arviz_reads_the_tree(case):
    tree = gc.BayesianQDA(random_state=0).fit(X, y).to_datatree(X, y)
    assert stats.kstest(az.loo_pit(tree)["x"].values.ravel(), "uniform").pvalue > 0.01
    assert az.loo(tree).n_data_points == 90
    assert az.plot_prior_posterior(tree, var_names="pi").viz["figure"].item().axes


@pytest.mark.parametrize("case", ["lda"], indirect=True)
def test_the_workflow_of_exact_and_gibbs_fits_needs_no_pymc(case):
    script = (
        "import sys, genclass as gc; iris = gc.datasets.iris()\n"
        "for form in gc.BayesianLDA, gc.BayesianRDA, gc.BayesianStudentDA:\n"
        "    fit = form(formula='Species ~ .', chains=1, draws=40).fit(iris)\n"
        "    fit.to_datatree(iris), gc.plot_predictive_check(fit, iris, kind='prior')\n"
        "print('pymc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
