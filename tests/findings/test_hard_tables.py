"""Findings and models on tables with rare flags, rare classes and gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import log_loss

import genclass as gc

IRIS = gc.datasets.iris()


@pytest.mark.slow
def test_a_rare_flag_does_not_collapse_bayesian_rda():
    X = np.c_[np.random.default_rng(0).normal(size=(200, 2)), np.isin(np.arange(200), [0, 2, 4])]
    model = gc.BayesianRDA(random_state=0).fit(X, np.arange(200) % 2)
    usual, flagged = model.predict_proba([[0, 0, 0], [0, 0, 1]])[:, 1]
    assert usual == pytest.approx(0.5, abs=0.05)
    assert flagged > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(("n", "d"), [(60, 50), (30, 80)])
def test_bayesian_rda_on_wide_skewed_noise(n, d):
    X, y = np.random.default_rng(0).lognormal(0, 1.5, (n + 500, d)), np.arange(n + 500) % 2
    model = gc.BayesianRDA(random_state=0).fit(X[:n], y[:n])
    assert log_loss(y[n:], model.predict_proba(X[n:])) < 0.8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("gap", [1e7, 1e9])
@pytest.mark.parametrize("K", [2, 3])
def test_bayesian_rda_on_means_that_are_far_apart(gap, K):
    rng, y = np.random.default_rng(0), np.arange(60) % K
    X = rng.normal(size=(60, 4)) + gap * rng.normal(size=(K, 4))[y]
    assert gc.BayesianRDA(random_state=0, draws=50).fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [gc.MixedNB(), gc.BayesianMixedNB()], ids=repr)
def test_typicality_among_many_rare_levels(model):
    levels = ["z"] * 80 + [f"rare {i}" for i in range(20)]
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), "c": levels})
    model.fit(X, np.arange(100) % 2)
    assert gc.assign(model, X)["fits_no_class"].mean() < 0.05
    assert gc.assign(model, X.head(1).assign(x=1000.0))["fits_no_class"].item()


def test_a_calibration_that_is_nan_gives_way_to_the_models_own(tmp_path):
    model = gc.LDA(formula="Species ~ .").fit(IRIS)
    known = model.fit_.calibration()
    broken = replace(known, quantiles=known.quantiles * np.nan)
    gc.save(model.with_fit(replace(model.fit_, calibration=broken), model), tmp_path / "m.nc")
    own = gc.LDA(formula="Species ~ .").partial_fit(IRIS)
    assert_allclose(gc.typicality(gc.load(tmp_path / "m.nc"), IRIS), gc.typicality(own, IRIS))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fit no class")
@pytest.mark.parametrize(("rows", "gap"), [(10, 1.5), (5, 1.5), (15, 0.7)])
def test_shares_of_a_class_that_was_learnt_from_few_rows(rows, gap):
    rng = np.random.default_rng(0)

    def table(*counts):
        y = np.repeat([0, 1], counts)
        return rng.normal(size=(len(y), 4)) + np.outer(y, [gap, 0, 0, 0]), y

    fits = (gc.BayesianLDA().fit(*table(1000, rows)) for _ in range(100))
    found = pd.DataFrame([gc.class_shares(fit, table(500, 500)[0]).iloc[1] for fit in fits])
    assert found.eval("lower <= 0.5 <= upper").mean() >= 0.85
    assert found.eval("upper - lower").quantile(0.05) > 0.15


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The tables and their tests rest")
def test_wilks_holds_its_level_with_missing_cells():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    p_values = []
    for _ in range(150):
        X = rng.normal(size=(100, 1)) + rng.normal(size=(100, 3))
        model = gc.LDA().fit(np.where(rng.random(X.shape) < 0.3, np.nan, X), y)
        p_values.append(gc.canonical_analysis(model).tests.loc["Wilks", "p_value"])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_no_p_value_without_enough_complete_rows_or_with_survey_weights():
    X, y = IRIS.drop(columns="Species"), IRIS["Species"]
    model = gc.LDA().fit(X.mask(np.arange(150)[:, None] % 4 == np.arange(4)), y)
    with pytest.warns(UserWarning, match="too few complete rows"):
        analysis = gc.canonical_analysis(model)
    assert analysis.tests["p_value"].isna().all()
    assert analysis.canonical_correlation.iloc[0] > 0.95
    with pytest.raises(ValueError, match="survey"):
        gc.canonical_analysis(gc.LDA().fit(X, y, sample_weight=np.full(150, 120.5)))


@pytest.mark.slow
def test_unequal_spreads_show_in_ten_rows_a_class_whatever_the_seed():
    few = IRIS.groupby("Species").head(10)
    formula = "Species ~ Petal.Length + Petal.Width"
    for seed in range(4):
        model = gc.BayesianLDA(formula=formula, random_state=seed)
        assert gc.diagnose(model, few, random_state=seed).problems == ["equal covariances"]


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianQDA()], ids=repr)
def test_a_few_gaps_among_many_features_are_integrated_out(model):
    rng, y = np.random.default_rng(0), np.arange(400) % 3
    X = rng.normal(size=(400, 60)) + rng.normal(size=(400, 1)) + 0.1 * y[:, None]
    new = np.where(rng.random((6, 60)) < np.c_[[0, 0.02, 0.1, 0.4, 0.9, 1]], np.nan, X[:6])
    densities = model.fit(X, y).densities_
    for row, found in zip(new[:-1], model.rule().log_density(new), strict=False):
        seen = np.flatnonzero(~np.isnan(row))
        assert_allclose(found, densities.marginal(seen).log_density(row[None, seen])[0])
    assert_allclose(model.predict_proba(new)[-1], model.class_prior_)


@pytest.mark.parametrize("model", [gc.BayesianQDA, gc.BayesianGaussianNB, gc.BayesianRDA])
def test_flags_that_are_constant_in_a_class_say_little(model):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [120, 120, 12])
    X = pd.DataFrame({"x": rng.normal(size=252), "language": rng.choice(["b", "c"], 252)})
    X["flag"] = (rng.random(252) < 0.3) & (y < 2)
    X.loc[0, "language"] = "a"  # the baseline, so that elsewhere the dummies sum to 1
    fitted = model(formula="~ .", chains=1, draws=50, random_state=0).fit(X, y)
    guessing = stats.entropy(np.bincount(y))
    assert -fitted.predict_log_proba(X)[range(252), y].mean() < 1.1 * guessing
