"""diagnose names the fault that was simulated, and no other."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import genclass as gc
from benchmarks.diagnosis import simulate, stated
from genclass.core.bayes.convergence import Convergence
from genclass.evaluation import assumptions
from tests.tables import load


@pytest.fixture(autouse=True)
def fewest_replicates_that_can_fail(monkeypatch):
    monkeypatch.setattr(assumptions, "REPLICATES", 99)


@pytest.mark.parametrize(
    "model",
    [
        gc.LDA(),
        gc.KernelNB(),
        gc.StudentDA(),
        gc.BayesianQDA(random_state=0),
        gc.BayesianIsotropicLDA(random_state=0),
        gc.BayesianMixedNB(random_state=0),
        stated(0),
    ],
)
def test_it_is_quiet_when_the_model_is_true(model):
    diagnosis = gc.diagnose(model, *simulate("none", 1))
    assert diagnosis.checks["ok"].tolist() == [True] * len(diagnosis.checks)
    assert not hasattr(model, "classes_")


def test_p_values_are_uniform_when_the_model_is_true(monkeypatch):
    monkeypatch.setattr(assumptions, "REPLICATES", 3)
    p_values = []
    for seed in range(100):
        X, y = simulate("none", seed, n=20)
        X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
        p_values.append(
            gc.diagnose(gc.IsotropicLDA(), X, y, random_state=1000 + seed).checks["p_value"]
        )
    for check in np.transpose(p_values):
        assert stats.chisquare(np.bincount((4 * check).astype(int), minlength=5)[1:]).pvalue > 0.002


@pytest.mark.parametrize(
    ("model", "fault", "check", "advice"),
    [
        (gc.LDA(), "unequal covariances", "equal covariances", "class 0 most of all. Try QDA"),
        (gc.BayesianLDA(random_state=0), "unequal covariances", "equal covariances", "BayesianQDA"),
        (gc.LDA(), "heavy tails", "tails", "Try StudentDA."),
        (gc.QDA(), "heavy tails", "tails", "Try StudentDA(pooled=False)."),
        (gc.QDA(), "two modes", "shape", "KernelNB"),
        (gc.GaussianNB(), "correlated", "independence", "'x0' and 'x1'"),
        (gc.KernelNB(), "correlated", "independence", "Try QDA"),
        (stated(30), "none", "prior sensitivity", "fights the data"),
    ],
)
def test_it_names_the_fault_and_the_remedy(model, fault, check, advice):
    diagnosis = gc.diagnose(model, *simulate(fault, 1))
    assert diagnosis.problems == [check]
    assert advice in diagnosis.checks.loc[check, "verdict"]


def test_the_remedy_passes():
    assert gc.diagnose(gc.StudentDA(), *simulate("heavy tails", 1)).problems == []
    assert gc.diagnose(gc.QDA(), *simulate("unequal covariances", 1)).problems == []


def test_rounding_is_no_fault():
    X, y = simulate("none", 1, n=1000, d=2)
    assert gc.diagnose(gc.LDA(), (2 * X).round(), y).problems == []


def test_unequal_units_under_an_isotropic_model():
    X, y = simulate("none", 1)
    diagnosis = gc.diagnose(gc.MinimumDistance(), X * [1, 1, 3, 1], y)
    assert diagnosis.problems == ["equal variances"]
    assert "'x2' spreads 3" in diagnosis.checks.loc["equal variances", "verdict"]


def test_counts_and_categories():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = pd.DataFrame({name: rng.choice(list("abc"), 300) for name in ("first", "second")})
    X["visits"] = rng.poisson(3 + y)
    model = gc.MixedNB(densities={"visits": "poisson"})
    assert gc.diagnose(model, X, y).problems == []
    X["second"] = X["second"].mask(X["first"] == "b", "b")  # no trend in the levels' order
    X["visits"] = rng.negative_binomial(2, 0.3, 300)
    assert gc.diagnose(model, X, y).problems == ["independence", "dispersion"]


def test_a_flat_prior_on_categories():
    checks = gc.diagnose(gc.BayesianMixedNB(random_state=0), *load("house_votes")).checks
    assert checks.loc[["independence", "prior sensitivity"], "ok"].tolist() == [False, True]


def test_a_prior_that_overrules_the_data():
    prior = gc.ConjugatePrior(covariance=1, covariance_strength=1e5)
    diagnosis = gc.diagnose(gc.BayesianLDA(prior=prior, random_state=0), *simulate("none", 1))
    assert "not the data, decides cov[x" in diagnosis.checks.loc["prior sensitivity", "verdict"]


def test_a_prior_that_drags_the_means_away():
    prior = gc.ConjugatePrior(mean=8, mean_strength=1e4)
    diagnosis = gc.diagnose(gc.BayesianLDA(prior=prior, random_state=0), *simulate("none", 1))
    assert "fights the data over mu[" in diagnosis.checks.loc["prior sensitivity", "verdict"]


@pytest.mark.parametrize("model", [gc.BayesianQDA, gc.BayesianIsotropicLDA])
def test_a_prior_that_the_data_overrule(model):
    prior = gc.ConjugatePrior(covariance=0.01, covariance_strength=20)
    diagnosis = gc.diagnose(model(prior=prior, random_state=0), *simulate("none", 1))
    assert re.search("fights the data over .*cov", diagnosis.checks["verdict"].iloc[-1])


def test_an_influential_row_is_named_and_text_stays_text():
    X, y = simulate("none", 1, n=30)
    X[7] += 15
    X = pd.DataFrame(X, [f"<b{i}>" for i in range(90)])
    diagnosis = gc.diagnose(gc.BayesianQDA(random_state=0), X, y)
    assert "pareto k" in diagnosis.problems
    assert "'<b7>'" in str(diagnosis)
    assert "&lt;b7&gt;" in diagnosis._repr_html_()
    assert "<b7>" not in diagnosis._repr_html_()


def test_a_posterior_held_as_draws():
    X, y = simulate("heavy tails", 1)
    fit = gc.BayesianLDA(random_state=0).fit(X, y)
    fit.fit_ = replace(fit.fit_, posterior=fit.sampled())
    fit.fit_ = replace(
        fit.fit_, run=Convergence(1.2, 50, 0, 1.0, {"diverging": np.zeros((4, 1000))})
    )
    checks = gc.diagnose(fit, X, y).checks
    assert checks.loc[["tails", "equal covariances", "convergence"], "ok"].tolist() == [0, 1, 0]
    assert "R-hat is 1.200" in checks.loc["convergence", "verdict"]


def test_what_cannot_be_checked_says_so():
    X, y = simulate("none", 1, n=20, d=2000, K=2)
    wide = gc.diagnose(gc.BayesianLDA(), X, y)
    assert wide.problems == []
    assert wide.checks["ok"].isna().tolist() == [False] * 4 + [True] * 2
    few = gc.diagnose(gc.DiagonalLDA(), *simulate("none", 1, n=2))
    assert few.checks["ok"].isna().all()
    assert "skipped" in str(few)


def test_bad_input():
    X, y = simulate("none", 1)
    with pytest.raises(TypeError, match="no class densities"):
        gc.diagnose(GaussianNB(), X, y)
    fit = gc.LDA().fit(X, y)
    X[0, 1] = np.inf
    with pytest.raises(ValueError, match=r"infinity.*'x1'"):
        gc.diagnose(fit, X, y)
