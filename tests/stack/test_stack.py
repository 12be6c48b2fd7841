import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import genclass as gc
from genclass.core.rows import Rows
from genclass.held_out.content import row_keys
from genclass.stack.blend import Blend
from genclass.stack.default_members import Learner
from genclass.stack.imputation import imputed
from genclass.stack.learners.radial import _cells
from genclass.storage.disclosure import rows_given_away
from tests.examples import arrays, load


def log_loss(model, X, y):
    codes = np.searchsorted(model.classes_, y)
    return -model.predict_log_proba(X)[np.arange(len(y)), codes].mean()


def labels_from(scores, rng):
    return rng.multinomial(1, special.softmax(scores, axis=1)).argmax(axis=1)


def blend_of(evidence, codes):
    return Blend.of(np.array(evidence), codes, np.ones(len(codes)), np.full(3, 1 / 3))


def test_the_temperature_undoes_overconfidence_and_the_weight_finds_the_better_member():
    rng = np.random.default_rng(0)
    truth = 2 * rng.normal(size=(3000, 3))
    codes = labels_from(truth, rng)
    assert blend_of([5 * truth], codes).temperatures[0] == pytest.approx(5, rel=0.1)
    blend = blend_of([5 * truth, rng.normal(size=truth.shape)], codes)
    assert blend.temperatures[1] > 10
    assert blend.weights[0] > 0.95


def test_members_that_know_different_things_are_multiplied():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(2, 5000, 3))
    blend = blend_of(parts, labels_from(parts.sum(axis=0), rng))
    gaps = special.softmax(blend.evidence(parts), axis=1) - special.softmax(parts.sum(0), axis=1)
    assert np.abs(gaps).mean() < 0.02


@pytest.mark.parametrize("kind", ["boosted-trees", "network", "radial"])
def test_each_learner_finds_a_curved_boundary_and_integrates_out_missing_cells(kind):
    X, y = make_moons(1000, noise=0.2, random_state=0)
    learner = Learner(kind=kind).fit(X[:400], y[:400])
    assert learner.score(X[400:], y[400:]) > 0.93 > gc.LDA().fit(X, y).score(X, y)
    proba = learner.predict_proba([[np.nan, 1.2], [np.nan, -0.7], [np.nan, np.nan]])[:, 0]
    assert proba[0] > 0.8 > 0.2 > proba[1]
    assert proba[2] == pytest.approx(learner.class_prior_[0])
    assert learner.score(*learner.sample(500, random_state=0)) > 0.85
    # Its f(x) is a normal's, also for a fragment of a row.
    whole = stats.multivariate_normal(X[:400].mean(axis=0), np.cov(X[:400].T))
    np.testing.assert_allclose(learner.score_samples(X[:9]), whole.logpdf(X[:9]), atol=0.05)
    alone = stats.norm(whole.mean[1], whole.cov[1, 1] ** 0.5).logpdf(0.5)
    assert learner.score_samples([[np.nan, 0.5]]).item() == pytest.approx(alone, abs=0.05)


@pytest.mark.slow
def test_it_beats_its_normal_members_where_classes_are_not_normal():
    X, y = arrays("spambase")
    losses = [
        log_loss(model.fit(X[::2], y[::2]), X[1::2], y[1::2])
        for model in (gc.Stack(), gc.Stack([gc.BayesianLDA()]), gc.BayesianGaussianNB())
    ]
    assert 1.3 * losses[0] < losses[1] < losses[2]


@pytest.mark.parametrize("n", [30, 31, 200])
def test_random_labels_score_as_guessing_does(n):
    """The first two are on all their principal components, so that all rows are equally far."""
    rng = np.random.default_rng(n)
    X, y = rng.normal(size=(n, 200)), rng.permutation(n) % 3
    X = np.linalg.svd(X - X.mean(axis=0))[0][:, :29]
    proba = gc.loo_proba(gc.Stack(), X, y)
    assert -np.log(proba[np.arange(n), y]).mean() == pytest.approx(np.log(3), abs=0.12)


@pytest.mark.slow
def test_copied_rows_and_groups_are_held_out_together():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 8)).repeat(4, axis=0), (np.arange(60) % 2).repeat(4)
    new, visits = rng.normal(size=(400, 8)), X + 0.05 * rng.normal(size=X.shape)

    def loss(model, X, **groups):
        return log_loss(model.fit(X, y, **groups), new, np.arange(400) % 2)

    assert loss(gc.Stack(), X) < 0.8
    assert loss(gc.Stack(), visits, groups=np.arange(240) // 4) < 0.8 < 1 < loss(gc.Stack(), visits)
    assert loss(gc.Stack([KNeighborsClassifier()]), visits, groups=np.arange(240) // 4) < 0.8
    with pytest.raises(ValueError, match="one value for each"):
        gc.Stack().fit(X, y, groups=np.arange(241))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["penguins_mixed", "house_votes"])
def test_text_and_missing_cells_need_neither_preparation_nor_mcmc(name):
    X, y = load(name)
    stack = gc.Stack().fit(X.iloc[::2], y[::2])
    assert all(member.fit_.run is None for member in stack.members_.values())
    assert all(member.class_count_.sum() == len(y[::2]) for member in stack.members_.values())
    assert stack.score(X.iloc[1::2], y[1::2]) > 0.93
    on_array = gc.Stack().fit(X.to_numpy()[::2], y[::2])
    assert not hasattr(on_array, "feature_names_in_")
    np.testing.assert_allclose(on_array.predict_proba(X.to_numpy()), stack.predict_proba(X))


@pytest.mark.slow
def test_a_factor_with_many_levels_gets_no_dummies_but_still_counts():
    rng = np.random.default_rng(0)
    town = np.arange(2000) % 100
    X = pd.DataFrame({"home town": town.astype(str), "age": rng.normal(size=2000)})
    stack = gc.Stack().fit(X[:1000], town[:1000] % 2)
    assert stack.reference_.features_ == ("age",)
    assert stack.feature_names_in_.tolist() == ["home town", "age"]
    assert stack.score(X[1000:], town[1000:] % 2) > 0.99


@pytest.mark.slow
def test_missingness_is_no_evidence():
    rng, y = np.random.default_rng(0), np.arange(1200) % 2
    X = np.column_stack([rng.normal(size=(1200, 2)), rng.random(1200) < 0.3])
    X[(rng.random(X.shape) < [0, 0.8, 0.8]) & (y == 1)[:, None]] = np.nan
    assert log_loss(gc.Stack().fit(X[:600], y[:600]), X[600:], y[600:]) > 0.66


def test_completed_cells_keep_the_correlations_and_the_levels():
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    X = rng.multivariate_normal(np.zeros(3), 0.95 + 0.05 * np.eye(3), 1000) + y[:, None]
    X = np.column_stack([X, X[:, 0] > 1])
    filled = imputed(Rows(np.where(rng.random(X.shape) < 0.15, np.nan, X), y, 2)).X
    assert set(filled[:, 3]) == {0, 1}
    np.testing.assert_allclose(np.cov(filled.T), np.cov(X.T), atol=0.06)
    assert np.var(filled[:, 0] - filled[:, 1]) == pytest.approx(0.1, rel=0.4)


def test_rows_of_a_symmetric_table_keep_their_own_keys():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], float)
    assert len(set(row_keys(Rows(X, np.array([0, 1, 1, 0, 0]), 2)))) == 4


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0, 0, 1, 1, 1, 1, 1, 2]])
def test_classes_of_one_row(y):
    X = np.arange(len(y))[:, None] ** [1.0, 2]
    stack = gc.Stack().fit(X, y)
    assert stack.predict_proba(X)[-1, -1] > stack.class_prior_[-1]
    assert "one or two rows" in rows_given_away(stack)


@pytest.mark.slow
def test_the_draws_average_to_the_probabilities():
    X, y = arrays("glass")
    stack = gc.Stack(draws=200, random_state=0).fit(X, y)
    new = np.where(np.eye(9, dtype=bool), np.nan, X[::24])
    for shares in None, [0.5, 0, 0.2, 0.1, 0.1, 0.1]:
        draws = stack.predict_proba_draws(new, class_prior=shares).stack(s=["chain", "draw"])
        result = stack.predict_uncertainty(new, class_prior=shares)
        proba = stack.predict_proba(new, class_prior=shares)
        np.testing.assert_allclose(draws.mean("s"), proba, atol=1e-3)
        np.testing.assert_allclose(result["probability"], proba)
        np.testing.assert_allclose(result["lower"], draws.quantile(0.05, "s"), atol=0.01)
        assert ((result["lower"] <= proba) & (proba <= result["upper"])).all()


@pytest.mark.slow
def test_intervals_hold_on_skewed_classes_where_lda_s_do_not():
    rng, y, covered = np.random.default_rng(0), np.arange(300) % 2, []
    for _ in range(4):
        Z = rng.normal(size=(300, 3)) + 0.8 * y[:, None]
        truth = special.expit(0.8 * (Z[200:] - 0.4).sum(axis=1))
        for model in gc.Stack(draws=100, random_state=0), gc.BayesianLDA(draws=100, random_state=0):
            result = model.fit(np.exp(Z[:200]), y[:200]).predict_uncertainty(np.exp(Z[200:]))
            covered.append(
                ((result["lower"][:, 1] < truth) & (truth < result["upper"][:, 1])).mean()
            )
    assert np.mean(covered[::2]) > 0.85 > 0.6 > np.mean(covered[1::2])


@pytest.mark.slow
def test_a_likelihood_ratio_lies_in_its_interval_also_with_interactions():
    penguins = gc.datasets.penguins()
    stack = gc.Stack(formula="species ~ bill_length_mm * sex + island", draws=100).fit(penguins)
    assert "bill_length_mm:sex[male]" in stack.reference_.features_
    ratio = gc.log_likelihood_ratio(stack, penguins[::40], "Adelie", "Gentoo")
    assert (ratio["lower"] - 1e-9 <= ratio["value"]).all()
    assert (ratio["value"] <= ratio["upper"] + 1e-9).all()
    assert ratio["lower"][0] > 0 > ratio["upper"][5]


def test_its_scores_on_held_out_rows_are_those_of_new_rows():
    X, y = arrays("magic")
    stack = gc.Stack().fit(X[::2], y[::2])
    scores, new = stack.held_out_.loc["stack"], (X[1::2], y[1::2])
    assert scores["log_loss"] == pytest.approx(
        log_loss(stack, *new), abs=0.1
    )  # three standard errors
    assert scores["error"] == pytest.approx(1 - stack.score(*new), abs=0.06)
    by_member = stack.summary()["log_loss"]
    assert scores["log_loss"] < by_member["network"] < by_member["bayesian-lda"]


def test_a_large_table_is_tried_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr("genclass.stack.sample._MOST_ROWS", 300)
    rng, y = np.random.default_rng(0), (np.arange(3000) % 50 == 0).astype(int)
    X = rng.normal(size=(3000, 2)) + 2 * y[:, None]
    stack = gc.Stack().fit(X, y)
    np.testing.assert_allclose(
        stack.members_["bayesian-lda"].means_, gc.BayesianLDA().fit(X, y).means_
    )
    truth = special.expit(2 * (X - 1).sum(axis=1) - np.log(49))
    risk = stack.predict_proba(X)[:, 1]
    assert risk.mean() == pytest.approx(0.02, rel=0.2)  # the sample has five times that share
    assert np.corrcoef(risk, truth)[0, 1] > 0.95


def test_without_bayesian_members_it_refuses_intervals():
    stack = gc.Stack([gc.LDA()]).fit(*arrays("iris"))
    assert not hasattr(stack, "predict_uncertainty")
    with pytest.raises(ValueError, match="none of its members is Bayesian"):
        stack.predict_uncertainty(np.ones((1, 4)))


@pytest.mark.slow
def test_its_file_holds_no_rows_and_stops_growing(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for n in (600, 3000):
        X, y = rng.exponential(size=(n, 6)), np.arange(n) % 3
        gc.save(stack := gc.Stack().fit(X, y), path := tmp_path / f"{n}.nc")
        np.testing.assert_array_equal(gc.load(path).predict_proba(X), stack.predict_proba(X))
        sizes.append(path.stat().st_size)
        assert rows_given_away(stack) is None
    assert sizes[1] < 1.05 * sizes[0]
    assert np.bincount(_cells(X[:500], 100)).min() >= 5


def test_a_class_within_one_group_is_warned_of():
    X, y = arrays("iris")
    with pytest.warns(UserWarning, match="one group, which cannot be held out"):
        gc.Stack([gc.LDA()]).fit(X, y, groups=np.maximum(np.arange(150) // 5, 9))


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


@pytest.mark.slow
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


def test_given_members_take_weights_and_groups_and_one_of_them_is_the_reference():
    X, y = arrays("iris")
    members = {"neighbours": KNeighborsClassifier(), "inner": gc.Stack([gc.LDA()]), "qda": gc.QDA()}
    weights = 1 + np.arange(150) % 2
    stack = gc.Stack(members).fit(X, y, weights, groups=np.arange(150) % 10)
    assert stack.members_["neighbours"].n_samples_fit_ == weights.sum()
    assert stack.reference_ is stack.members_["qda"]
    with pytest.raises(ValueError, match="whole numbers"):
        gc.Stack(members).fit(X, y, weights * 0.75)
