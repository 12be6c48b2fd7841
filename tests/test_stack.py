import numpy as np
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

import genclass as gc
from genclass.core.stacking import Blend
from tests.tables import arrays, load


def test_the_temperature_undoes_overconfidence_and_the_weight_finds_the_better_member():
    rng = np.random.default_rng(0)
    truth = 2 * rng.normal(size=(3000, 3))
    codes = rng.multinomial(1, special.softmax(truth, axis=1)).argmax(axis=1)
    evidence = np.array([5 * truth, rng.normal(size=truth.shape)])
    blend = Blend.of(evidence, codes, np.ones(3000))
    assert blend.temperatures[0] == pytest.approx(5, rel=0.1)
    assert blend.temperatures[1] > 10
    assert blend.weights[0] > 0.95
    assert blend.temperature == pytest.approx(1, rel=0.1)


def test_its_own_score_has_not_seen_the_label_of_the_row():
    X, y = (values[::5] for values in arrays("iris"))
    relabelled = y.copy()
    relabelled[12] = y[-1]
    # With the class shares, which are held fixed, divided out
    before, after = (
        gc.loo_proba(gc.Stack([gc.LDA()], class_prior="uniform"), X, labels)[12]
        for labels in (y, relabelled)
    )
    np.testing.assert_allclose(before, after, atol=1e-9)


@pytest.mark.parametrize("name", ["penguins_mixed", "house_votes"])
def test_text_and_holes_need_neither_preparation_nor_mcmc(name):
    X, y = load(name)
    stack = gc.Stack().fit(X.iloc[::2], y[::2])
    assert [member.inference_ for member in stack.members_.values()] == ["exact"] * 4
    assert stack.score(X.iloc[1::2], y[1::2]) > 0.93


@pytest.mark.filterwarnings("error:Column")
def test_a_level_of_incomplete_rows_only_is_not_called_unseen():
    X, y = (values[::4].copy() for values in load("penguins_mixed"))
    X.loc[X.index[1], ["island", "body_mass_g"]] = "Atlantis", np.nan
    stack = gc.Stack().fit(X, y)
    assert stack.score(X, y) > 0.95
    assert stack.summary()["weight"].sum() == pytest.approx(1)


def test_any_classifier_can_be_a_member_and_one_that_cannot_fit_sits_out():
    X, y = (values[::13] for values in arrays("iris"))
    with pytest.warns(UserWarning, match="leaves out qda"):
        stack = gc.Stack({"qda": gc.QDA(), "logistic": LogisticRegression()}).fit(X, y)
    assert list(stack.members_) == ["logistic"]
    assert stack.score(*arrays("iris")) > 0.85
    with pytest.raises(gc.NotEstimableError, match="singular"):
        gc.Stack([gc.QDA()]).fit(X, y)
    with pytest.raises(ValueError, match="empty"):
        gc.Stack([]).fit(X, y)


def test_the_members_get_the_formula_and_fractional_weights():
    iris, weights = gc.datasets.iris(), np.linspace(0.5, 1.5, 150)
    stack = gc.Stack({"lda": gc.LDA()}, formula="Species ~ Petal.Width")
    member = stack.fit(iris, sample_weight=weights).members_["lda"]
    expected = gc.LDA(formula=stack.formula).fit(iris, sample_weight=weights)
    np.testing.assert_allclose(member.means_, expected.means_)


def test_lda_leads_logistic_regression_and_both_forms_reach_the_bayes_error():
    shared = 0.6 + 0.4 * np.eye(5)
    means = {"a": np.zeros(5), "b": np.array([1.5, -0.5, 0, 0, 0])}
    truth = gc.BayesRule({k: stats.multivariate_normal(m, shared) for k, m in means.items()})
    models = {
        "lda": gc.LDA(),
        "bayes": gc.BayesianLDA(draws=100),
        "logistic": LogisticRegression(alpha=1e-4),
    }
    curve = gc.learning_curve(models, truth, sizes=[4, 60, 4000], repeats=30, random_state=0)
    mean = curve.drop_vars("reason").mean("repeat")
    excess = mean["excess_error"].to_pandas()
    assert excess.loc["lda", 60] < excess.loc["logistic", 60]
    assert (excess[4000] < 1e-3).all()
    assert mean["error"].sel(model="lda", size=4000) == pytest.approx(curve.bayes_error, abs=0.005)
    assert 0.8 < mean["coverage"].sel(model="bayes", size=4000) < 0.97
    assert np.isnan(excess.loc["lda", 4])
    assert "singular" in curve["reason"].sel(model="lda", size=4)[0].item()


def test_a_curve_on_a_table_uses_the_same_splits_for_all():
    models = {"one": gc.LDA(), "two": gc.LDA(), "bayes": gc.BayesianLDA()}
    curve = gc.learning_curve(models, *load("wine"), repeats=3, random_state=0)
    loss = curve["log_loss"]
    np.testing.assert_array_equal(loss.sel(model="one"), loss.sel(model="two"))
    assert loss.sel(model="bayes").notnull().all()
    assert loss.sel(model="bayes")[-1].mean() < loss.sel(model="bayes")[0].mean()


@pytest.mark.parametrize("options", [{"sizes": [0.5]}, {"sizes": [150]}, {"repeats": 0}])
def test_faulty_sizes_are_named(options):
    with pytest.raises(ValueError, match="whole number"):
        gc.learning_curve(["lda"], *load("iris"), **options)
