"""What summary() shows, for every classifier that fits without NUTS."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genclass as gc
from genclass.classifiers.catalogue import classifiers
from genclass.core.bayes.convergence import Convergence
from tests.examples import load

QUICK = {n: c for n, c in classifiers().items() if not getattr(c(), "needs_sampling", False)}


@pytest.mark.parametrize("name", QUICK)
def test_users_text_stays_text(name):
    X, y = load("iris_petals")
    X, y = X.set_axis(["<i>{0}", "b&c"], axis=1), y.astype(str).replace("setosa", "<script>")
    with pytest.warns(UserWarning, match="Ignoring"):
        summary = QUICK[name]().fit(X.assign(**{"<u>": 1.0}), y).summary()
    text, html = str(summary), summary._repr_html_()
    assert text.startswith(f"{QUICK[name].__name__}: 150 rows, 3 classes, 3 features")
    assert all(part in text for part in ("<i>{0}", "<script>", "Ignored: '<u>'"))
    assert not any(part in html for part in ("<i>", "<script>", "<u>", "b&c"))
    assert "&lt;script&gt;" in html
    assert ("Posterior" in summary.facts) == name.startswith("bayesian")


def test_what_mass_prints():
    formula = "Species ~ Petal.Width + Petal.Length"
    summary = gc.LDA(formula=formula).fit(gc.datasets.iris()).summary()
    tables = summary.tables
    assert summary.facts == {"Formula": formula, "p(y)": "the class frequencies"}
    assert tables["Classes"]["rows"].tolist() == [50, 50, 50]
    means = [[0.246, 1.462], [1.326, 4.260], [2.026, 5.552]]
    np.testing.assert_allclose(tables["Class means"], means)
    scalings = tables["Coefficients of linear discriminants"].abs()
    np.testing.assert_allclose(scalings, [[2.402394, 5.042599], [1.544371, 2.161222]], atol=1e-6)
    assert "0.9947" in str(summary)


def test_class_variances_survive_batching():
    X, y = load("wine")
    model = gc.LDA()
    for start in range(0, len(y), 25):
        model.partial_fit(X[start : start + 25], y[start : start + 25])
    np.testing.assert_allclose(model.summary().tables["Variances"][:3], X.groupby(y).var())


@pytest.mark.parametrize("model", [gc.LDA, gc.DiagonalLDA, gc.QDA, gc.MixedNB, gc.KernelNB])
def test_class_and_pooled_variances_of_the_textbook(model):
    data = gc.datasets.two_normals()
    tables = model().fit(data[["x"]], data["class"]).summary().tables
    variances = tables["Sample variances" if model is gc.KernelNB else "Variances"]
    np.testing.assert_allclose(variances["x"], [0.6421, 0.8149, 0.7285], atol=5e-5)


def test_where_the_values_came_from():
    X, y = load("iris")
    X, y = X[20:], y[20:]

    def facts(model):
        return model.fit(X, y).summary().facts

    assert facts(gc.QDA(class_prior=[0.5, 0.3, 0.2]))["p(y)"] == "given"
    assert facts(gc.MinimumDistance())["p(y)"] == "equal for all classes"
    assert facts(gc.LDA(shrinkage="auto"))["shrinkage"] == "auto"
    assert facts(gc.RDA(pooling=0.5))["pooling"] == "0.5 (given)"
    assert facts(gc.StudentDA())["dof"].endswith("(from the data)")
    assert facts(gc.BayesianLDA(prior=gc.ReferencePrior()))["Prior"] == "ReferencePrior()"
    bayes = gc.BayesianLDA(prior=gc.ConjugatePrior(mean_strength=0.5))
    assert "mean_strength=0.5," in facts(bayes)["Prior"]
    assert "Dirichlet" in bayes.plug_in().summary().facts["p(y)"]


@pytest.mark.parametrize("model", [gc.BayesianQDA, gc.BayesianDiagonalLDA, gc.BayesianIsotropicLDA])
def test_exact_intervals_are_those_of_draws(model):
    X, y = load("iris")
    fit = model(draws=10_000, random_state=0).fit(X[::5], y[::5])
    exact = fit.summary().tables
    run = Convergence(1.0, 5000, 0, 1.0, {"diverging": np.zeros((4, 10_000))})
    fit.fit_ = replace(fit.fit_, posterior=fit.sampled(), run=replace(run, divergences=3))
    drawn = fit.summary()
    for name in ("Class means: 90% intervals", "Variances: 90% intervals"):
        pd.testing.assert_frame_equal(exact[name], drawn.tables[name], rtol=0.015, atol=0.003)
    assert "3 of 40,000 transitions diverged" in drawn.facts["Posterior"]
    np.testing.assert_allclose(exact["Classes"].iloc[0, 2:], stats.beta(11, 22).interval(0.9))


def test_mixed_columns():
    X, y = load("penguins_mixed")
    X["visits"] = np.random.default_rng(0).poisson(3, len(y))
    model = gc.BayesianMixedNB(densities={"visits": "poisson"}, random_state=0).fit(X, y)
    tables = model.summary().tables
    assert tables["Level probabilities"].loc[("island", "Biscoe"), "Gentoo"] == 125 / 127
    levels = tables["Level probabilities: 90% intervals"].loc[("island", "Biscoe"), "Gentoo"]
    np.testing.assert_allclose(levels, stats.beta(125, 2).interval(0.9))
    events = X["visits"][y == "Gentoo"].sum()
    rates = tables["Rates: 90% intervals"].loc["visits", "Gentoo"]
    np.testing.assert_allclose(rates, stats.gamma(events, scale=1 / 124).interval(0.9), rtol=0.005)
    assert "Level probabilities" in model.plug_in().summary().tables
    drawn = replace(model.posterior_, parts=model.sampled().parts)  # as after NUTS
    model.fit_ = replace(model.fit_, posterior=drawn)
    for name in ("Level probabilities: 90% intervals", "Rates: 90% intervals"):
        drawn = model.summary().tables[name]
        pd.testing.assert_frame_equal(drawn, tables[name], rtol=0.01, atol=0.01)


def test_quantiles_of_the_lkj_prior():
    distribution = gc.LKJPrior(mean=1, mean_sd=2, scale=3).distribution(gc.LDA.structure, 2, 1)
    means, variances = distribution.quantiles(np.array([0.05, 0.95])).values()
    np.testing.assert_allclose(means[:, 0, 0], stats.norm(1, 2).interval(0.9))
    np.testing.assert_allclose(variances[:, 0, 0] ** 0.5, stats.invgamma(3, scale=6).interval(0.9))


def test_known_densities():
    normal = gc.BayesRule({"a": stats.norm(0, 2), "b": stats.norm(1, 2)}).summary()
    assert normal.tables["Variances"]["x0"].tolist() == [4, 4]
    other = gc.BayesRule({"a": stats.expon(), "b": stats.norm()}, [0.2, 0.8]).summary()
    assert other.tables["Classes"]["p(y)"].tolist() == [0.2, 0.8]


def test_wide_data_give_a_short_display():
    X = np.random.default_rng(0).normal(size=(20, 3000))
    summary = gc.BayesianLDA().fit(X, np.arange(20) % 2).summary()
    assert summary.tables["Class means"].shape == (2, 3000)
    assert len(str(summary).splitlines()) < 300


@pytest.mark.parametrize("form", [gc.LDA, gc.BayesianQDA])
def test_many_classes_fit_a_screen(form):
    X, y = load("howells_males")
    summary = form().fit(X.dropna(axis=1), y).summary()
    lines = str(summary).splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 130
    assert summary.tables["Class means"].shape == (30, X.dropna(axis=1).shape[1])
