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
from genclass.diagnosis import assumptions
from genclass.diagnosis.overconfidence import excess_errors, own_rows
from genclass.diagnosis.remedies import Trial
from tests.examples import load


@pytest.mark.slow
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


@pytest.mark.slow
def test_p_values_are_uniform_when_the_model_is_true(monkeypatch):
    monkeypatch.setattr(assumptions, "REPLICATES", 3)
    monkeypatch.setattr(Trial, "log_proba", None)
    p_values = []
    for seed in range(100):
        X, y = simulate("none", seed, n=20)
        X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
        p_values.append(
            gc.diagnose(gc.IsotropicLDA(), X, y, random_state=1000 + seed).checks["p_value"][:-1]
        )
    for check in np.transpose(p_values):
        assert stats.chisquare(np.bincount((4 * check).astype(int), minlength=5)[1:]).pvalue > 0.002


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "fault", "check", "words"),
    [
        (gc.LDA(), "unequal covariances", "equal covariances", r"class 0 most of all. Try .DA:"),
        (gc.BayesianLDA(), "unequal covariances", "equal covariances", "Try Bayesian.DA:"),
        (gc.LDA(), "heavy tails", "tails", "Try StudentDA:"),
        (gc.QDA(), "heavy tails", "tails", r"Try StudentDA\(pooled=False\):"),
        (gc.QDA(), "two modes", "shape", "Try (KernelNB|MixtureDA)"),
        (gc.GaussianNB(), "correlated", "independence", "'x0' and 'x1'.*Try .DA:"),
        (gc.KernelNB(), "correlated", "independence", "Try .DA:"),
    ],
)
def test_it_names_the_fault_and_the_remedy(model, fault, check, words):
    diagnosis = gc.diagnose(model, *simulate(fault, 1, n=300, spread=0.8))
    assert diagnosis.problems == [check]
    assert re.search(words, diagnosis.checks.loc[check, "verdict"])


@pytest.mark.slow
def test_a_remedy_that_scores_no_better_is_not_advised():
    X, y = load("iris")
    assert gc.loo(gc.QDA(), X, y).elpd < gc.loo(gc.LDA(), X, y).elpd
    verdict = gc.diagnose(gc.LDA(), X, y).checks.loc["equal covariances", "verdict"]
    assert "differ in covariance" in verdict
    assert "QDA" not in verdict


@pytest.mark.slow
def test_a_warp_is_advised_for_skew_and_then_passes():
    X, y = simulate("none", 1, spread=0.7)
    assert (
        "Try warp='auto'" in gc.diagnose(gc.LDA(), np.exp(X / 2), y).checks.loc["shape", "verdict"]
    )
    assert gc.diagnose(gc.BayesianLDA(warp="auto", random_state=0), np.exp(X / 2), y).problems == []


@pytest.mark.slow
def test_a_departure_that_is_sure_but_small_passes():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 30)) / np.sqrt(rng.chisquare(60, (2000, 1)) / 60) + y[:, None]
    tails = gc.diagnose(gc.LDA(), X, y).checks.loc["tails"]
    assert tails["p_value"] <= 0.01
    assert tails["ok"]
    assert "too little to matter" in tails["verdict"]


def test_a_dummy_is_not_held_to_be_normal():
    X, y = simulate("none", 1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, rare=np.arange(300) % 25 == 0)
    assert gc.diagnose(gc.LDA(formula="y ~ ."), frame).problems == []


def overconfidence(model, X, y):
    return excess_errors(*own_rows(model, X, y)[:2])[2]


@pytest.mark.slow
@pytest.mark.parametrize("model", [gc.GaussianNB(), gc.BayesianGaussianNB(draws=50)])
def test_an_overconfident_model_is_sent_to_stack(model):
    X, y = (table[::3] for table in load("vehicle"))
    verdict = gc.diagnose(model.fit(X, y), X, y).checks.loc["confidence", "verdict"]
    for sentence in (verdict, overconfidence(model, X, y)):
        assert re.search("overconfident.*Use Stack", sentence)


def test_a_true_model_with_a_wrong_label_or_its_own_shares_is_not_overconfident():
    for seed in range(10):
        X, y = simulate("none", seed, spread=0.5 + seed / 4)
        y[0] = 1
        assert overconfidence(gc.LDA(class_prior=[0.98, 0.01, 0.01]).fit(X, y), X, y) is None


def test_overfitting_shows_only_on_rows_that_are_left_out():
    X, y = simulate("none", 0, n=30, d=50, K=2, spread=0.1)
    assert (model := gc.LDA().fit(X, y)).score(X, y) > 0.95
    assert "overconfident" in overconfidence(model, X, y)


@pytest.mark.slow
def test_a_prior_in_the_wrong_place():
    diagnosis = gc.diagnose(stated(30), *simulate("none", 1))
    assert diagnosis.problems == ["prior sensitivity"]
    assert "fights the data" in diagnosis.checks.loc["prior sensitivity", "verdict"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_counts_and_categories():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = pd.DataFrame({name: rng.choice(list("abc"), 300) for name in ("first", "second")})
    X["visits"] = rng.poisson(3 + y)
    model = gc.MixedNB(densities={"visits": "poisson"})
    assert gc.diagnose(model, X, y).problems == []
    X["second"] = X["second"].mask(X["first"] == "b", "b")  # no trend in the levels' order
    X["visits"] = rng.negative_binomial(2, 0.3, 300)
    assert gc.diagnose(model, X, y).problems == ["independence", "dispersion"]


@pytest.mark.slow
def test_a_flat_prior_on_categories():
    checks = gc.diagnose(gc.BayesianMixedNB(random_state=0), *load("house_votes")).checks
    assert checks.loc[["independence", "prior sensitivity"], "ok"].tolist() == [False, True]


@pytest.mark.slow
def test_a_prior_that_overrules_the_data():
    prior = gc.ConjugatePrior(covariance=1, covariance_strength=1e5)
    diagnosis = gc.diagnose(gc.BayesianLDA(prior=prior, random_state=0), *simulate("none", 1))
    assert "not the data, decides cov[x" in diagnosis.checks.loc["prior sensitivity", "verdict"]


@pytest.mark.slow
def test_a_prior_that_drags_the_means_away():
    prior = gc.ConjugatePrior(mean=8, mean_strength=1e4)
    diagnosis = gc.diagnose(gc.BayesianLDA(prior=prior, random_state=0), *simulate("none", 1))
    assert "fights the data over mu[" in diagnosis.checks.loc["prior sensitivity", "verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("model", [gc.BayesianQDA, gc.BayesianIsotropicLDA])
def test_a_prior_that_the_data_overrule(model):
    prior = gc.ConjugatePrior(covariance=0.01, covariance_strength=20)
    diagnosis = gc.diagnose(model(prior=prior, random_state=0), *simulate("none", 1))
    assert re.search("fights the data over .*cov", diagnosis.checks["verdict"].iloc[-1])


@pytest.mark.slow
def test_an_influential_row_is_named_and_text_stays_text():
    X, y = simulate("none", 1, n=30)
    X[7] += 15
    X = pd.DataFrame(X, [f"<b{i}>" for i in range(90)])
    diagnosis = gc.diagnose(gc.BayesianQDA(random_state=0), X, y)
    assert "pareto k" in diagnosis.problems
    assert "'<b7>'" in str(diagnosis)
    assert "&lt;b7&gt;" in diagnosis._repr_html_()
    assert "<b7>" not in diagnosis._repr_html_()


@pytest.mark.slow
def test_a_posterior_held_as_draws():
    X, y = simulate("heavy tails", 0)
    fit = gc.BayesianLDA(random_state=0).fit(X, y)
    fit.fit_ = replace(fit.fit_, posterior=fit.sampled())
    fit.fit_ = replace(
        fit.fit_, run=Convergence(1.2, 50, 0, 1.0, {"diverging": np.zeros((4, 1000))})
    )
    checks = gc.diagnose(fit, X, y).checks
    assert checks.loc[["tails", "equal covariances", "convergence"], "ok"].tolist() == [0, 1, 0]
    assert "R-hat is 1.200" in checks.loc["convergence", "verdict"]


@pytest.mark.slow
def test_what_cannot_be_checked_says_so():
    X, y = simulate("none", 1, n=20, d=2000, K=2)
    wide = gc.diagnose(gc.BayesianLDA(), X, y)
    assert wide.problems == []
    assert wide.checks["ok"].isna().tolist() == [False] * 5 + [True] * 2
    few = gc.diagnose(gc.DiagonalLDA(), *simulate("none", 1, n=2))
    assert few.checks["ok"].drop("confidence").isna().all()
    assert "skipped" in str(few)


def test_bad_input():
    X, y = simulate("none", 1)
    with pytest.raises(TypeError, match="cannot check a GaussianNB"):
        gc.diagnose(GaussianNB(), X, y)
    fit = gc.LDA().fit(X, y)
    X[0, 1] = np.inf
    with pytest.raises(ValueError, match=r"infinity.*'x1'"):
        gc.diagnose(fit, X, y)


@pytest.mark.slow
def test_a_gibbs_run_and_a_mixture_are_checked():
    X, y = simulate("two modes", 1, K=2)
    X[0, 1] = np.nan
    checks = gc.diagnose(gc.BayesianMixtureDA(n_subclasses=2, random_state=0), X, y).checks
    assert checks.loc[["shape", "confidence", "convergence"], "ok"].all()
    assert "Monte Carlo error" in checks.loc["convergence", "verdict"]


@pytest.mark.slow
def test_a_stack_and_a_stepwise_get_the_checks_that_apply():
    iris = gc.datasets.iris()
    stack = gc.diagnose(gc.Stack(formula="Species ~ .", random_state=0), iris)
    assert stack.checks["ok"].to_dict() == {"confidence": True}
    stepwise = gc.diagnose(gc.Stepwise(formula="Species ~ .").fit(iris), iris)
    assert "equal covariances" in stepwise.problems
    assert stepwise.checks.loc["confidence", "ok"]
