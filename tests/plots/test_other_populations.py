"""Plots agree with the tables that stand beside them."""

import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

import genclass as gc

FEW = gc.datasets.iris()[::5]
SHARES = {"setosa": 0.05, "versicolor": 0.05, "virginica": 0.9}
PLOTS = "regions pairs posterior_boundaries uncertainty plug_in_and_bayes densities discriminants"
PLOTS += " probabilities reliability roc confusion"


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def pixels(drawn):
    figure = np.ravel(drawn)[0].figure
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


@pytest.mark.slow
@pytest.mark.parametrize("name", PLOTS.split())
def test_a_class_prior_draws_what_a_fit_with_it_would(name):
    plot = getattr(gc, f"plot_{name}")
    own, other = (
        gc.BayesianLDA(
            formula="Species ~ Sepal.Length + Sepal.Width", class_prior=p, random_state=0
        )
        for p in (None, SHARES)
    )
    found = pixels(plot(own.fit(FEW), FEW, class_prior=SHARES))
    assert_array_equal(found, pixels(plot(other.fit(FEW), FEW)))
    assert not np.array_equal(found, pixels(plot(own, FEW)))
    assert "class_prior" in inspect.signature(plot).parameters


@pytest.mark.slow
@pytest.mark.parametrize("plot", [gc.plot_biplot, gc.plot_fisher_probabilities])
def test_on_the_discriminants_it_moves_only_the_boundaries(plot):
    model = gc.LDA(formula="Species ~ .").fit(FEW)
    usual, other = plot(model, FEW), plot(model, FEW, class_prior=SHARES)
    assert usual.get_xlim() == other.get_xlim()
    assert not np.array_equal(pixels(usual), pixels(other))


@pytest.mark.parametrize("form", [gc.Stack, gc.Stepwise])
def test_the_probabilities_are_those_of_the_case_table(form):
    model, case = form(formula="Species ~ .").fit(FEW), FEW.loc[[70]]
    ax = gc.plot_probabilities(model, case, class_prior=SHARES)
    shown = max(line.get_xdata()[0] for line in ax.lines if line.get_gid() == "probability")
    assert_allclose(shown, gc.assign(model, case, class_prior=SHARES)["probability"])


@pytest.mark.slow
def test_new_and_held_out_rows_share_one_scale():
    rng, y = np.random.default_rng(0), np.arange(60) % 4
    X = rng.normal(size=(60, 200)) + 2 * rng.normal(size=(60, 5)) @ rng.normal(size=(5, 200))
    X = pd.DataFrame(X + 3 * rng.normal(size=(4, 200))[y])
    ax = gc.plot_biplot(gc.BayesianLDA().fit(X, y), X, y, new=X.groupby(y).mean())
    marks = {c.get_gid(): np.asarray(c.get_offsets()) for c in ax.collections}
    assert "without it" in ax.get_title()
    assert np.abs(marks["new"] - marks["centroids"]).max() < 0.5
