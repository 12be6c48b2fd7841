"""The multinomial pair against scikit-learn, SciPy, refits and draws of θ."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import softmax
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import genclass as gc
from benchmarks.text import log_losses
from genclass.cli import main
from tests.examples import texts

PAIR = [gc.MultinomialNB(), gc.BayesianMultinomialNB(random_state=0)]
both = pytest.mark.parametrize("model", PAIR, ids=["plug-in", "twin"])


def documents(n=60, words=30, seed=0, K=3, length=12):
    """The classes' frequencies are the same whatever the seed."""
    theta = np.random.default_rng(99).dirichlet(np.full(words, 1.5), K)
    rng = np.random.default_rng(seed)
    y = np.arange(n) % K
    return rng.multinomial(1 + rng.poisson(length, n), theta[y]), y


def dirichlet(model):
    pooled = model.feature_count_.sum(axis=0) + 1
    return model.feature_count_ + model.strength_ * pooled / pooled.sum()


@parametrize_with_checks(
    PAIR, expected_failed_checks=lambda _: {"check_decision_proba_consistency": "Negative counts."}
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("alpha", [1, 0.01])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_the_plug_in_equals_scikit_learn(alpha, layout):
    (X, y), new = documents(words=200), documents(seed=1, words=200)[0]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = gc.MultinomialNB(alpha=alpha).fit(layout(X), y, weights)
    theirs = naive_bayes.MultinomialNB(alpha=alpha).fit(X, y, weights)
    assert_allclose(ours.feature_log_prob_, theirs.feature_log_prob_, atol=1e-10)
    assert_allclose(ours.predict_proba(layout(new)), theirs.predict_proba(new), atol=1e-10)


def test_plain_frequencies_rule_a_class_out_but_ignore_a_word_that_none_has():
    model = gc.MultinomialNB(alpha=0).fit([[3, 0, 0], [1, 1, 0]], ["a", "b"])
    assert_allclose(model.predict_proba([[1, 0, 5], [9, 1, 0]]), [[2 / 3, 1 / 3], [0, 1]])


def test_the_predictive_is_dirichlet_multinomial():
    (X, y), new = documents(), documents(9, seed=1)[0]
    model = gc.BayesianMultinomialNB(class_prior="uniform").fit(X, y)
    density = [stats.dirichlet_multinomial.logpmf(new, a, new.sum(1)) for a in dirichlet(model)]
    assert_allclose(model.predict_proba(new), softmax(density, axis=0).T, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "length"), [(12, 2), (12, 12), (90, 40)])
def test_intervals_agree_with_weighted_draws_of_theta(n, length):
    (X, y), new = documents(n), documents(12, seed=1, length=length)[0]
    X[0] += 1  # so that every word is seen
    model = gc.BayesianMultinomialNB(class_prior="uniform", draws=25_000, random_state=0).fit(X, y)
    rng = np.random.default_rng(0)
    log_theta = np.log([rng.dirichlet(a, 100_000) for a in dirichlet(model)])
    found = model.predict_uncertainty(new)
    for i, row in enumerate(new):
        log_density = log_theta @ row
        given_the_row = np.broadcast_to(softmax(log_density).sum(axis=0), log_density.shape)
        proba = softmax(log_density, axis=0)
        bounds = np.quantile(proba, [0.05, 0.95], 1, weights=given_the_row, method="inverted_cdf")
        assert_allclose([found["lower"][i], found["upper"][i]], bounds, atol=0.04)


@pytest.mark.parametrize("model", [gc.MultinomialNB(), gc.BayesianMultinomialNB(strength=7)])
def test_leave_one_out_equals_refits(model):
    X, y = documents(24, words=150)  # many words are in one row only
    model = clone(model).set_params(class_prior="uniform")
    refits = [
        clone(model).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0]
        for i in range(len(y))
    ]
    assert_allclose(gc.loo_proba(model, sparse.csr_array(X), y), refits, atol=1e-9)


@pytest.mark.slow
@both
def test_leave_one_out_finds_nothing_in_noise(model):
    tables, y = np.random.default_rng(0).poisson(0.02, (5, 200, 2000)), np.arange(200) % 2
    proba = np.vstack([gc.loo_proba(model, sparse.csr_array(X), y) for X in tables])
    assert 0.44 < (proba.argmax(axis=1) == np.tile(y, 5)).mean() < 0.56
    assert not model.has_intervals or log_loss(np.tile(y, 5), proba) < 0.76


@both
def test_order_names_layout_weights_and_batches_change_nothing(model):
    (X, y), new = documents(), documents(9, seed=1)[0]
    weights = np.arange(len(y)) % 3 + (np.arange(len(y)) % 7 > 0)
    X2, y2 = X.repeat(weights, 0), y.repeat(weights)
    expected = clone(model).fit(X2, y2).predict_proba(new)
    batched = clone(model)
    for rows in np.array_split(np.argsort(-y2), 5):
        batched.partial_fit(sparse.csr_array(X2[rows]), y2[rows])
    for found in (
        batched.predict_proba(new),
        clone(model).fit(X, y, weights).predict_proba(sparse.coo_array(new)),
        clone(model).fit(X2[::-1, ::-1], 5 - y2[::-1]).predict_proba(new[:, ::-1])[:, ::-1],
        [batched.predict_proba(row[None])[0] for row in new],
    ):
        assert_allclose(found, expected, atol=1e-9)


@both
def test_findings_and_saving(model, tmp_path):
    X, y = documents(600)
    frame = pd.DataFrame(X).add_prefix("word")
    model = clone(model).fit(frame, y)
    new = frame[:4].copy()
    new.iloc[2], new.iloc[3] = 0, 40 * (frame.columns == frame.sum().idxmin())
    table = gc.assign(model, new)
    assert table["fits_no_class"].tolist() == [False, False, False, True]
    assert table["oddest_feature"][3] == frame.sum().idxmin()
    assert_allclose(model.predict_proba(new)[2], 1 / 3)
    verdict = table.iloc[0]
    ratio = gc.log_likelihood_ratio(model, new[:1], verdict["predicted"], verdict["runner_up"])
    assert gc.explain(model, new).iloc[0].sum() == pytest.approx(ratio["value"].item())
    gc.save(model, tmp_path / "model.nc")
    for copy in gc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(model)):
        assert gc.assign(copy, new).equals(table)
    assert_allclose(gc.class_shares(model, frame[y < 2]).iloc[:, 0], [0.5, 0.5, 0], atol=0.08)
    assert len(gc.assign(model, sparse.csr_array(X), by=np.arange(600) % 6)) == 6


def test_a_loaded_twin_keeps_its_strength_and_adds_the_counts(tmp_path):
    X, y = documents()
    gc.save(model := gc.BayesianMultinomialNB().fit(X[:50], y[:50]), tmp_path / "model.nc")
    continued = gc.load(tmp_path / "model.nc").partial_fit(X[50:55], y[50:55])
    expected = gc.BayesianMultinomialNB(strength=model.strength_).fit(X, y).predict_proba(X)
    assert_allclose(continued.partial_fit(X[55:], y[55:]).predict_proba(X), expected)


@both
@pytest.mark.parametrize("name", ["sms", "banking"])
def test_typicality_holds_for_real_texts(model, name):
    text, y = texts(name)
    pipeline = make_pipeline(CountVectorizer(), clone(model)).fit(text[::2], y[::2])
    every = gc.typicality(pipeline, text[1::2])
    own = every[np.arange(len(every)), pipeline.classes_.searchsorted(y[1::2])]
    assert 0.03 < (own < 0.05).mean() < 0.075


@pytest.mark.slow
def test_the_twin_beats_scikit_learn_on_messages():
    ours, default, tuned = map(float, log_losses("sms", 0.5, "training", splits=3))
    assert 1.3 * ours < min(default, tuned)


@pytest.mark.slow
def test_findings_name_the_words_of_a_pipeline():
    pipeline = make_pipeline(CountVectorizer(), gc.BayesianMultinomialNB()).fit(*texts("sms"))
    message = ["You have won a prize"]
    assert gc.assign(pipeline, message)["predicted"].item() == "spam"
    assert gc.explain(pipeline, message).iloc[0].idxmax() == "prize"
    bars = gc.plot_explanation(pipeline, message).get_yticklabels()
    assert "prize" in bars[0].get_text()


@pytest.mark.parametrize("last", [PAIR[1], gc.Stack([PAIR[1]])], ids=["twin", "stack"])
def test_a_pipeline_takes_a_series_of_texts_everywhere(last):
    text, y = (values[:300] for values in texts("sms"))
    model = make_pipeline(CountVectorizer(), clone(last)).fit(text, y)
    new = pd.Series(["free entry", "see you later"], [7, 3])
    assert gc.assign(model, new)["predicted"].to_dict() == {7: "spam", 3: "ham"}
    assert gc.explain(model, new).loc[7].idxmax() in ("free", "entry")
    assert len(gc.assign(model, new, by=[1, 1])) == 1
    assert len(gc.assign(gc.recalibrate(model, text, y), new)) == 2
    assert gc.plot_confusion(model, text, y).has_data()
    assert gc.plot_probabilities(model, new).has_data()
    with pytest.raises(ValueError, match="column itself"):
        gc.assign(model, new.to_frame("text"))
    with pytest.raises(ValueError, match="CountVectorizer"):
        clone(last).fit(text, y)


@pytest.mark.slow
def test_compare_stack_and_validate_take_sparse_counts(tmp_path):
    X, y = documents(150)
    X = sparse.csr_matrix(X)
    comparison = gc.compare(X, y, random_state=0)
    assert comparison.pairs.index.tolist() == ["multinomial-nb"]
    assert "150 rows, 30 features" in str(comparison)
    gc.write_report(comparison, tmp_path / "page.html")
    stack = gc.Stack([*PAIR, naive_bayes.BernoulliNB()], random_state=0).fit(X, y)
    new, truth = documents(300, seed=1)
    assert gc.assign(stack, sparse.csr_array(new))["lower"].notna().all()
    validation = gc.validate(stack, sparse.csr_array(new), truth)
    assert validation.table["log_loss"].item() < 0.7 * validation.guessing


@pytest.mark.slow
def test_compare_hands_texts_to_a_pipeline(tmp_path):
    text, y = (values[:400] for values in texts("sms"))
    models = {"words": make_pipeline(CountVectorizer(), gc.BayesianMultinomialNB())}
    comparison = gc.compare(text, y, models=models, random_state=0)
    assert comparison.table["log_loss"].item() < comparison.guessing / 2
    gc.write_report(comparison, tmp_path / "page.html")
    assert_array_equal(
        gc.compare(list(text), y, models=models, random_state=0).table["error"],
        comparison.table["error"],
    )
    with pytest.raises(ValueError, match="CountVectorizer"):
        gc.compare(text, y)


@pytest.mark.parametrize("other", [gc.LDA(), gc.BayesianMixedNB(), gc.Stack(), gc.Stepwise()])
def test_other_models_refuse_sparse_input_and_name_the_pair(other):
    X, y = documents()
    with pytest.raises(TypeError, match="BayesianMultinomialNB"):
        clone(other).fit(sparse.csr_array(X), y)


@both
@pytest.mark.parametrize(("value", "message"), [(-1, "Negative"), (np.nan, "x0.*every count")])
def test_a_refused_batch_leaves_the_model_as_it_was(model, value, message):
    X, y = documents()
    model = clone(model).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(sparse.csr_array(np.where(X == 2, value, X)), y)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.slow
def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = documents(90)
    pd.DataFrame(X).add_prefix("species").assign(site=y).to_csv("plots.csv", index=False)
    for words in (
        "fit plots.csv --target site --model bayesian-multinomial-nb -o model.nc",
        "predict model.nc plots.csv -o verdicts.csv",
        "describe model.nc",
        "compare plots.csv --target site --models multinomial-nb,bayesian-multinomial-nb",
    ):
        assert main(words.split()) == 0
    expected = gc.BayesianMultinomialNB().fit(X, y).predict(X)
    assert_array_equal(pd.read_csv("verdicts.csv")["predicted"], expected)


@pytest.mark.slow
def test_the_pymc_model_has_the_exact_posterior():
    X, y = documents(12, words=4)
    model = gc.BayesianMultinomialNB(class_prior="uniform").fit(X, y)
    statement = model.to_pymc(sparse.csr_array(X), y)
    log_density = statement.compile_logp(jacobian=False, mode="FAST_COMPILE")
    transform = statement.rvs_to_transforms[statement["theta"]]
    gaps = []
    for theta in np.random.default_rng(0).dirichlet(np.ones(4), (3, 3)):
        point = {"theta_simplex__": transform.forward(theta).eval(mode="FAST_COMPILE")}
        gaps.append(log_density(point) - sum(map(stats.dirichlet.logpdf, theta, dirichlet(model))))
    assert np.ptp(gaps) < 1e-8


def test_the_twin_s_frequencies_are_posterior_means():
    model = gc.BayesianMultinomialNB().fit(*documents())
    means = [stats.dirichlet(a).mean() for a in dirichlet(model)]
    assert_allclose(np.exp(model.feature_log_prob_), means)


@both
def test_typicality_holds_authors_out(model):
    """Each author has words of their own, so a new author is odder than a new document."""
    rng, author = np.random.default_rng(0), np.arange(400).repeat(10)
    theta = rng.dirichlet(np.full(200, 0.1), 400)
    X, y, seen = rng.multinomial(40, theta[author]), author % 2, author < 40
    fitted = clone(model).fit(X[seen], y[seen], groups=author[seen])
    own = gc.typicality(fitted, X[~seen])[range((~seen).sum()), y[~seen]]
    assert 0.01 < (own < 0.05).mean() < 0.12
