"""Tables on which a held-out score could flatter a model, or wrong it."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genclass as gc
from genclass.comparing.logistic import Logistic
from genclass.report import facts
from tests.examples import load

IRIS = gc.datasets.iris()
FLOWERS, SPECIES = IRIS.drop(columns="Species"), IRIS["Species"]


def clustered(n_groups, size, effect):
    rng, group = np.random.default_rng(0), np.arange(n_groups).repeat(size)
    X = rng.normal(size=(n_groups, 10))[group] + 0.3 * rng.normal(size=(len(group), 10))
    return X + effect * (group % 2)[:, None], group % 2, group


@pytest.mark.slow
def test_the_equal_rows_of_a_questionnaire_are_no_copies():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(5600) < 0.35)
    trait = rng.normal(size=5600) + 1.2 * y
    X = 1.0 * (trait[:, None] + 0.45 * rng.normal(size=(5600, 16)) > np.linspace(0, 1.2, 16))
    new = log_loss(y[600:], gc.Stack().fit(X[:600], y[:600]).predict_proba(X[600:]))
    held_out = gc.compare(X[:600], y[:600], ["stack"]).table["log_loss"].item()
    assert held_out == pytest.approx(new, abs=0.04)
    assert gc.Stepwise().fit(X[:600], y[:600]).selected_
    assert gc.compare(*load("house_votes"), ["bayesian-mixed-nb"]).method == "leave-one-out"


@pytest.mark.slow
def test_doubled_yes_no_noise_scores_as_noise():
    X, y = np.random.default_rng(0).integers(2, size=(80, 60)), np.arange(80) % 2
    assert gc.compare(X.repeat(2, 0), y.repeat(2), ["stack"]).table["log_loss"].item() > 0.65


def test_a_split_and_groups_are_taken_as_given():
    X, y = np.tile(FLOWERS, (2, 1)), np.tile(SPECIES, 2)
    split = gc.compare(X, y, ["lda"], cv=(np.arange(150), np.arange(150, 300)))
    assert split.method == "one split"
    grouped = gc.compare(X, y, ["lda"], groups=np.arange(300) % 7)
    assert grouped.method == "7-fold by group"


@pytest.mark.slow
def test_groups_reach_a_stack_in_a_pipeline():
    X, y, group = clustered(40, 8, 0.4)
    models = {"bare": gc.Stack(), "wrapped": make_pipeline(StandardScaler(), gc.Stack())}
    losses = gc.compare(X, y, models, groups=group, cv=4, random_state=0).table["log_loss"]
    assert losses["wrapped"] == pytest.approx(losses["bare"], abs=0.01)
    folds = {"groups": group, "cv": StratifiedGroupKFold(4), "scoring": "neg_log_loss"}
    told = cross_val_score(gc.Stack(), X, y, params={"groups": group}, **folds)
    assert told.mean() > cross_val_score(gc.Stack(), X, y, **folds).mean()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Stepwise passes over")
@pytest.mark.parametrize("model", [gc.Stack(), gc.Stepwise()], ids=repr)
def test_noise_of_which_one_class_has_three_values(model):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(400, 8)), np.arange(400) % 2
    X[np.flatnonzero(y)[3:], 0] = np.nan
    new = model.fit(X, y).predict_proba(rng.normal(size=(2000, 8)))
    assert log_loss(np.arange(2000) % 2, new) == pytest.approx(0.69, abs=0.02)
    assert gc.compare(X, y, [model]).table["log_loss"].item() == pytest.approx(0.69, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("has_groups", [False, True])
def test_nothing_wins_on_noise(has_groups):
    X, y, group = clustered(*(12, 15) if has_groups else (200, 1), effect=0)
    comparison = gc.compare(X, y, groups=group if has_groups else None, random_state=0)
    assert comparison.conclusion.startswith("No model beats guessing")
    assert "best" not in comparison.conclusion


def test_models_that_print_alike_are_numbered():
    priors = [gc.BayesianLDA().fit(FLOWERS[k::5], SPECIES[k::5]).posterior_ for k in (0, 1)]
    models = [gc.BayesianLDA(prior=prior) for prior in priors]
    names = [f"{models[0]!r} #{i}" for i in (1, 2)]
    assert sorted(gc.compare(FLOWERS, SPECIES, models).table.index) == names
    assert list(gc.Stack(models).fit(FLOWERS, SPECIES).members_) == names


@pytest.mark.slow
@pytest.mark.parametrize("model", [gc.Stack([RandomForestClassifier(5)]), gc.Stepwise()], ids=repr)
def test_one_seed_reaches_every_part(model):
    X = FLOWERS.mask(np.eye(150, 4, dtype=bool))
    first, second = (gc.compare(X, SPECIES, [model], cv=3, random_state=0) for _ in range(2))
    assert first.table["elpd"].item() == second.table["elpd"].item()


@pytest.mark.slow
def test_a_foreign_member_gets_the_terms_of_the_formula():
    birds = gc.datasets.penguins().dropna()
    formula = "species ~ island + log(bill_length_mm)"
    stack = gc.Stack([gc.LDA(), LogisticRegression()], formula=formula).fit(birds)
    assert stack.score(birds) > 0.9
    assert stack.feature_names_in_.tolist() == ["island", "bill_length_mm"]


@pytest.mark.slow
def test_loo_of_a_stack_that_takes_a_sample():
    y = np.arange(30_100) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 1)) + 2 * y[:, None]
    assert -gc.loo(gc.Stack([gc.LDA()]), X, y).elpd / len(y) == pytest.approx(0.356, abs=0.01)


@pytest.mark.slow
def test_two_jobs_under_pandas_output():
    with sklearn.config_context(transform_output="pandas"):
        assert not gc.compare(FLOWERS, SPECIES, ["lda", "stack", "logistic"], n_jobs=2).failures


def test_a_copy_of_the_labels_is_left_out_unless_the_formula_names_it():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), "y": np.arange(100) % 2})
    with pytest.warns(UserWarning, match="'y' holds the labels"):
        assert gc.compare(frame, frame["y"].to_numpy(), ["stack"]).table["error"].item() > 0.3
    assert gc.BayesianLDA(formula="~ x + y").fit(frame, frame["y"].to_numpy()).features_[1] == "y"
    with pytest.raises(ValueError, match=r"X has no feature. Column 'y' holds the labels"):
        gc.LDA().fit(frame[["y"]], frame["y"])


def test_a_feature_that_equals_the_labels_in_a_fold_stays():
    y = np.arange(60) % 2
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "test": np.r_[1, y[1:]]})
    assert gc.compare(X, y, ["bayesian-lda"], cv=3).table["error"].item() == 1 / 60


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "d", "gap"), [(20, 2, 2.0), (20, 2, 0.5), (20, 2, 4.0), (30, 10, 2.0)]
)
def test_the_logistic_baseline_is_as_good_as_scikit_learns_default(n, d, gap):
    rng, y = np.random.default_rng(0), np.arange(n + 1000) % 2
    losses = []
    for _ in range(30):
        X = rng.normal(size=(len(y), d)) + gap / np.sqrt(d) * y[:, None]
        fits = (model.fit(X[:n], y[:n]) for model in (Logistic(), LogisticRegression()))
        losses.append([log_loss(y[n:], fit.predict_proba(X[n:])) for fit in fits])
    ours, theirs = np.mean(losses, axis=0)
    assert ours < 1.05 * theirs


def test_a_report_counts_the_tested_rows():
    test = np.r_[0:6, 50:60, 100:110]
    comparison = gc.compare(FLOWERS, SPECIES, ["lda"], cv=(np.delete(range(150), test), test))
    counts = {label: rows for label, rows, *_ in facts.classes(comparison)}
    assert counts == {"setosa": 6, "versicolor": 10, "virginica": 10}


@pytest.mark.slow
def test_equal_rows_do_not_make_noise_predict():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("pqrs"), 1000) for name in "abc"})
    comparison = gc.compare(X, rng.integers(2, size=1000), ["stack"], random_state=0)
    assert comparison.table.loc["stack", "log_loss"] > 0.685
