"""Predictive checks, and the posterior of a boundary on one feature."""

import numpy as np
import pytest
from scipy import stats

import genclass as gc

FEW = gc.datasets.iris().groupby("Species").head(10)


def verdicts(axes):
    return {cell: ax.texts[0].get_text() for cell, ax in np.ndenumerate(axes) if ax.texts}


@pytest.mark.slow
def test_the_check_finds_setosa_too_tight_for_lda_and_not_for_a_true_model():
    lda = gc.BayesianLDA(formula="Species ~ .", random_state=0).fit(FEW)
    found = verdicts(gc.plot_predictive_check(lda, FEW))
    assert found == {(0, 2): "rows too tight", (0, 3): "rows too tight"}
    marked = 0
    for seed in range(5):  # 60 panels, of which 2% are marked by chance
        X, y = lda.plug_in().sample(60, random_state=seed)
        X = X.mask(np.arange(X.size).reshape(X.shape) % 7 == 0)
        model = gc.BayesianLDA(chains=1, draws=100, random_state=0).fit(X, y)
        marked += len(verdicts(gc.plot_predictive_check(model, X, y)))
    assert marked <= 3


def test_features_keep_the_order_that_was_asked_for():
    model = gc.BayesianQDA(formula="Species ~ .", random_state=0).fit(FEW)
    axes = gc.plot_predictive_check(model, FEW, features=["Petal.Width", "Sepal.Length"])
    middles = [np.median([line.get_xdata() for line in ax.lines[:-1]]) for ax in axes[0]]
    np.testing.assert_allclose(middles, [0.22, 4.86], atol=0.25)


def test_a_check_says_what_it_lacks():
    model = gc.BayesianLDA(prior=gc.ReferencePrior(), formula="Species ~ .").fit(FEW)
    with pytest.raises(ValueError, match="improper"):
        gc.plot_predictive_check(model, FEW, kind="prior")
    with pytest.raises(ValueError, match="labelled rows"):
        gc.plot_predictive_check(model, FEW.drop(columns="Species"))


@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianQDA])
def test_each_drawn_boundary_is_where_that_draw_s_classes_tie(form):
    data = gc.datasets.two_normals()[3:]
    model = form(formula="class ~ x", class_prior=[0.3, 0.7], random_state=0).fit(data)
    points = model.boundary(*model.classes_).draws.values.reshape(4000, -1, 1)
    draws = model.sampled()
    sd = np.sqrt(draws.covariances.reshape(4000, 1, -1))
    joint = stats.norm.logpdf(points, draws.means.mT, sd) + np.log([0.3, 0.7])
    known = ~np.isnan(points[..., 0])
    assert known.mean() > 0.99
    np.testing.assert_allclose(joint[known, 0], joint[known, 1], rtol=1e-6)


@pytest.mark.slow
def test_the_interval_on_a_boundary_covers():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    covered = []
    for _ in range(200):
        model = gc.BayesianLDA(class_prior="uniform", draws=100, random_state=0)
        lower, upper = model.fit(rng.normal(2 * y)[:, None], y).boundary(0, 1).interval()
        covered.append(lower < 1 < upper)
    assert 0.85 < np.mean(covered) < 0.97


@pytest.mark.slow
def test_the_bayesian_plots_take_one_feature():
    data = gc.datasets.two_normals()
    model = gc.BayesianLDA(formula="class ~ x", random_state=0).fit(data)
    ax = gc.plot_posterior_boundaries(model, data, draws=200)
    (drawn,) = (c for c in ax.collections if c.get_gid() == "draw")
    cuts = np.array(drawn.get_segments())[:, 0, 0]
    expected = model.boundary(*model.classes_).interval().ravel()
    np.testing.assert_allclose(np.quantile(cuts, [0.05, 0.95]), expected, atol=0.08)
    assert gc.plot_uncertainty(model, data).get_ylabel() == "epistemic uncertainty (nats)"
    assert gc.plot_plug_in_and_bayes(model, data)[0].get_ylabel() == "class probability"
