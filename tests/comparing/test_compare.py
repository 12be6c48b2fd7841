import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, RepeatedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import genclass as gc
from genclass.comparing.candidates import candidates
from genclass.comparing.logistic import Logistic
from genclass.comparing.scores import calibration_range, scores
from genclass.tables.labelled import Labelled
from tests.examples import arrays, load

IRIS = gc.datasets.iris()
X, y = IRIS.drop(columns="Species"), IRIS["Species"]


@pytest.fixture(scope="module")
def default():
    return gc.compare(IRIS.iloc[::4], formula="Species ~ .", random_state=0)


@pytest.mark.slow
def test_the_default_has_both_forms_and_the_baselines(default):
    names = set(default.table.index)
    assert {"lda", "bayesian-lda", "bayesian-qda", "rda", "logistic", "stack"} <= names
    assert default.table["elpd"].is_monotonic_decreasing
    assert default.table["weight"].sum() == pytest.approx(1, abs=1e-4)
    assert "bayesian-kernel-nb" in default.skipped
    assert {"lda", "qda", "gaussian-nb", "rda", "student-da"} <= set(default.pairs.index)
    for text in (str(default), default._repr_html_()):
        assert all(name in text for name in names)
        assert "within noise" in text


def test_the_table_is_arviz_on_loo(default):
    import arviz as az

    models = {"lda": gc.LDA(), "bayesian-qda": gc.BayesianQDA(), "gaussian-nb": gc.GaussianNB()}
    expected = az.compare({k: gc.loo(m, X, y) for k, m in models.items()}, round_to="none")
    table = gc.compare(X, y, models).table
    assert table.columns[: expected.shape[1]].tolist() == expected.columns.tolist()
    numbers = ["elpd", "se", "p", "elpd_diff", "dse", "weight"]
    np.testing.assert_allclose(table[numbers], expected[numbers], atol=5e-3)


def test_the_scores_are_scikit_learns():
    features, labels = load("crabs")
    result = gc.compare(features, labels, ["gaussian-nb"])
    row, proba = result.table.iloc[0], result.pointwise["probability"].to_numpy()[0]
    assert row["log_loss"] == pytest.approx(metrics.log_loss(labels, proba))
    assert row["brier"] == pytest.approx(metrics.brier_score_loss(labels, proba))
    assert row["auc"] == pytest.approx(metrics.roc_auc_score(labels, proba, multi_class="ovr"))
    assert row["error"] == pytest.approx(np.mean(np.unique(labels)[proba.argmax(1)] != labels))
    assert result.conclusion.startswith("No model beats guessing")
    assert result.guessing == pytest.approx(np.log(4))
    assert gc.compare(features, labels, ["lda"]).conclusion == "Only lda was scored."


@pytest.mark.slow
def test_errors_and_the_calibration_range_match_simulation():
    rng, records, inside = np.random.default_rng(0), [], []
    for _ in range(300):
        proba = rng.dirichlet(np.ones(3), 200)
        codes = rng.multinomial(1, proba).argmax(axis=1)
        records.append(scores(np.log(proba), codes))
        low, high = calibration_range(np.log(proba))
        inside.append(low <= records[-1]["calibration"] <= high)
    table = pd.DataFrame(records)
    for name in ("error", "log_loss", "brier", "auc"):
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.15)
    assert 0.84 < np.mean(inside) < 0.96


def test_twins_are_found_by_class_and_their_rows_by_name():
    features, labels = load("sonar")
    features = features.iloc[::2].rename(index="r{}".format)
    result = gc.compare(features, labels[::2], {"old": gc.LDA(), "new": gc.BayesianLDA()})
    pair, points = result.pairs.iloc[0], result.pointwise
    gains = points["elpd"].sel(model="new") - points["elpd"].sel(model="old")
    assert pair["elpd_diff"] == pytest.approx(gains.sum().item())
    assert pair["dse"] == pytest.approx(stats.sem(gains) * len(gains))
    assert pair["rows"][0] == abs(points["probability"].diff("model"))[0, :, 0].idxmax().item()
    assert result.conclusion.startswith("new predicts best")
    assert "Full Bayes beats the plug-in" in result.conclusion


def test_a_prior_that_fights_the_data_loses():
    prior = gc.ConjugatePrior(mean=0, mean_strength=1000)
    models = [gc.LDA(), gc.BayesianLDA(prior=prior), "qda", "bayesian-qda"]
    conclusion = gc.compare(X, y, models).conclusion
    assert "The plug-in beats full Bayes" in conclusion
    assert "the other twins are within noise" in conclusion


@pytest.mark.slow
def test_other_classifiers_join_and_the_table_says_how():
    models = {"knn": KNeighborsClassifier(1), "svc": SVC(), "lda": gc.LDA()}
    result = gc.compare(IRIS.iloc[::2], models=models, formula="Species ~ .")
    assert result.table["scored_by"].tolist()[:2] == ["LOO", "LOO by refits"]
    assert "probability 0" in result.table.loc["knn", "note"]


def test_a_classifier_without_probabilities_is_scored_by_its_errors():
    folds = KFold(5, shuffle=True, random_state=0)
    result = gc.compare(X, y, {"svc": SVC(), "lda": gc.LDA()}, cv=folds)
    predicted = cross_val_predict(SVC(), X, y, cv=folds)
    assert result.table.loc["svc", "error"] == pytest.approx(np.mean(predicted != y))
    assert result.table.loc["svc", ["elpd", "brier", "auc", "weight"]].isna().all()
    assert result.pointwise["probability"].sel(model="svc").isnull().all()
    expected = metrics.recall_score(y, predicted, average=None)
    np.testing.assert_allclose(result.recall.loc["svc"], expected)
    assert gc.compare(X[::5], y[::5], {"svc": SVC()}).conclusion.startswith("svc has the lowest")


def test_the_labels_never_reach_a_model_without_a_formula():
    data = X.assign(code=np.random.default_rng(0).integers(0, 2, len(X)))
    table = gc.compare(data, models=[gc.LDA(formula="code ~ ."), "gaussian-nb"]).table
    assert table["error"].min() > 0.3


def test_folds_are_scikit_learns():
    folds = KFold(5, shuffle=True, random_state=0)
    result = gc.compare(X, y, ["qda"], cv=folds)
    expected = cross_val_predict(gc.QDA(), X, y, cv=folds, method="predict_proba")
    np.testing.assert_allclose(result.pointwise["probability"][0], expected, atol=1e-12)
    assert result.table["scored_by"].tolist() == ["5-fold"]
    np.testing.assert_allclose(result.model("qda").means_, gc.QDA().fit(X, y).means_)


def test_one_split_scores_its_test_rows_only():
    train, test = np.arange(150) % 3 > 0, np.arange(150) % 3 == 0
    expected = gc.LDA().fit(X[train], y[train]).predict_proba(X[test])
    for cv in ((train, test), [(np.flatnonzero(train), np.flatnonzero(test))]):
        result = gc.compare(X, y, "lda", cv=cv)
        np.testing.assert_allclose(result.pointwise["probability"][0], expected, atol=1e-12)
        assert "one split on 50 rows" in result.heading


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(3)])
def test_groups_stop_repeated_measurements_from_helping(cv):
    rng, groups = np.random.default_rng(0), np.repeat(range(30), 6)
    features, labels = rng.normal(size=(30, 25))[groups], groups % 2
    features += 0.01 * rng.normal(size=features.shape)
    apart = gc.compare(features, labels, ["bayesian-lda"], groups=groups, cv=cv, random_state=0)
    assert gc.compare(features, labels, ["bayesian-lda"]).table["error"].item() < 0.1
    assert apart.table["error"].item() > 0.25
    per_group = apart.pointwise["elpd"][0].to_numpy().reshape(30, 6).sum(axis=1)
    assert apart.table["se"].item() == pytest.approx(stats.sem(per_group) * 30)


def test_a_seed_repeats_the_run_in_any_number_of_processes():
    first = gc.compare(X, y, ["lda", "qda"], cv=3)
    again = gc.compare(X, y, ["lda", "qda"], cv=3, random_state=first.seed, n_jobs=2)
    pd.testing.assert_frame_equal(first.table, again.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["lad"]}, "Unknown model 'lad'.*'lda'"),
        ({"models": [gc.LDA]}, "Give an instance"),
        ({"models": []}, "empty"),
        ({"y": None}, "Give the labels"),
        ({"y": y[1:]}, "149 labels"),
        ({"X": X.to_numpy(), "formula": "a ~ b"}, "data frame"),
        ({"X": X.replace(5.1, np.inf)}, "infinity"),
        ({"y": "Species"}, "formula='Species ~ .'"),
        ({"X": X.assign(when=pd.Timestamp("2020"))}, "'when' holds dates"),
        (
            {
                "X": IRIS,
                "models": [gc.LDA(formula="Species ~ ."), gc.LDA(formula="Sepal.Width ~ .")],
            },
            "different labels",
        ),
        ({"cv": "five"}, "number of folds"),
        ({"cv": (range(100), range(90, 150))}, "also trains on"),
        ({"cv": RepeatedKFold()}, "none twice"),
        ({"cv": KFold(), "groups": np.arange(150) % 7}, "splits a group"),
        ({"groups": [1, 2]}, "one value for each"),
        ({"groups": np.ones(150)}, "two groups"),
    ],
)
def test_faults_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gc.compare(**({"X": X, "y": y, "models": ["lda"]} | options))


def test_a_comparison_in_which_nothing_fits():
    result = gc.compare(X.iloc[::25], y[::25], ["qda"])
    assert result.conclusion == "No model was scored."
    assert "singular" in str(result)


@pytest.mark.slow
def test_twins_meet_on_text_and_missing_cells_without_pymc():
    code = """if True:
        import sys, genclass as gc
        penguins = gc.datasets.penguins().iloc[::3].drop(columns="island")
        pairs = gc.compare(penguins, formula="species ~ .").pairs.index
        assert {"lda", "qda", "mixed-nb", "rda"} <= set(pairs), pairs
        assert not {"pymc", "pytensor", "numba"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("n", "d", "levels", "present", "absent"),
    [
        (300, 5, 0, ["rda", "bayesian-student-da", "gaussian-nb"], ["mixed-nb", "diagonal-lda"]),
        (60, 900, 0, ["bayesian-lda", "shrunken-centroids"], ["bayesian-rda", "student-da"]),
        (300, 5, 3, ["qda", "bayesian-rda", "mixed-nb"], ["gaussian-nb"]),
        (9000, 2, 900, ["bayesian-mixed-nb", "logistic"], ["lda", "bayesian-qda", "rda"]),
    ],
)
def test_the_default_suits_the_table(n, d, levels, present, absent):
    features = pd.DataFrame(np.zeros((n, d))).add_prefix("x")
    if levels:
        features["site"] = (np.arange(n) % levels).astype(str)
    table = Labelled.of(features, np.arange(n) % 3)
    chosen, everything = (candidates(name, table) for name in (None, "all"))
    assert set(present) <= set(chosen.models)
    assert not set(absent) & set(chosen.models)
    assert set(chosen.skipped) - set(everything.models) == {"bayesian-kernel-nb"}


@pytest.mark.slow
@pytest.mark.parametrize("formula", [None, "Species ~ ."])
def test_a_column_that_a_class_never_has_does_not_part_the_twins(formula):
    features = X.assign(**{"Sepal.Width": X["Sepal.Width"].mask(y == "setosa")})
    result = gc.compare(features, y, ["lda", "bayesian-lda"], formula=formula)
    expected = gc.loo(gc.LDA(), X.drop(columns="Sepal.Width"), y).elpd
    assert result.table.loc["lda", "elpd"] == pytest.approx(expected)
    assert len(result.model("bayesian-lda").features_) == 4
    assert "plug-ins are scored without these columns" in result.notes[1]


@pytest.mark.slow
def test_twins_are_held_out_alike():
    features, labels = load("pima")
    features = features.iloc[:240, :2].astype(float).mask(np.eye(240, 2, dtype=bool))
    table = gc.compare(
        features, labels[:240], ["lda", "bayesian-lda", "rda", "bayesian-rda"], random_state=0
    ).table["scored_by"]
    assert table.sort_index().tolist() == ["LOO", "10-fold", "LOO", "10-fold"]


@pytest.mark.slow
def test_unlabelled_rows_are_shown_to_help_or_to_hurt():
    rng, labels = np.random.default_rng(0), np.arange(624) % 2
    features = rng.normal(size=(624, 14)) + 0.9 * labels[:, None]
    models, few = ["lda", "logistic"], slice(24)
    result = gc.compare(
        features[few], labels[few], models, unlabelled=features[24:], random_state=0
    )
    assert result.unlabelled["verdict"].to_dict() == {"lda": "they help"}
    assert result.conclusion.endswith("The unlabelled rows help for lda.")
    expected = gc.LDA().fit(features[few], labels[few], unlabelled=features[24:]).means_
    np.testing.assert_allclose(result.model("lda + unlabelled").means_, expected)
    strangers = rng.normal(size=(600, 2)) - 9
    misled = gc.compare(
        3 * labels[:60, None] + features[:60, :2], labels[:60], "lda", unlabelled=strangers
    )
    assert misled.unlabelled["verdict"].item() == "they hurt"
    with pytest.raises(ValueError, match="None of these models learns"):
        gc.compare(features, labels, "logistic", unlabelled=features)


@pytest.mark.slow
def test_the_bayesian_forms_take_part_on_wide_data():
    features = np.random.default_rng(0).normal(size=(16, 600))
    table = gc.compare(features, np.arange(16) % 2).table
    assert table.loc[["bayesian-lda", "bayesian-qda", "logistic"], "elpd"].notna().all()


def test_likely_slips_are_warned_about():
    with pytest.warns(UserWarning, match="'name'.* identifier"):
        gc.compare(X.assign(name=X.index.astype(str)), y, "mixed-nb")
    with pytest.raises(ValueError, match="another order"):
        gc.compare(X.iloc[::-1], y, "lda")


def test_a_model_that_is_worse_than_guessing_is_named():
    features = np.random.default_rng(0).normal(size=(24, 18))
    notes = gc.compare(features, np.arange(24) % 2, ["lda", "bayesian-lda"]).notes
    assert notes[-1].endswith("guessing by the class shares: lda.")


def test_a_warning_that_all_models_give_comes_once():
    with pytest.warns(UserWarning, match="'flat'") as caught:
        gc.compare(X.assign(flat=1), y, ["gaussian-nb", "diagonal-lda"])
    assert len(caught) == 1


@pytest.mark.slow
def test_on_noise_nothing_beats_chance_or_falls_far_below_it():
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    noise = enumerate(rng.normal(size=(16, 20, 4)))
    tables = [gc.compare(X, labels, "all", random_state=seed).table for seed, X in noise]
    by_model = pd.concat(tables).groupby("model")[["log_loss", "error"]]
    mean, error = by_model.mean(), by_model.sem()
    assert (mean["log_loss"] > np.log(2) - 2 * error["log_loss"]).all()
    assert mean["error"].between(0.38, 0.65).all()


def scikit_learns_average(ours, X, y, new, **options):
    each = [
        make_pipeline(StandardScaler(), LogisticRegression(alpha=fit.penalty, tol=1e-9, **options))
        .fit(X, y)
        .predict_proba(new)
        for fit in ours.fits_
    ]
    return np.tensordot(np.exp(ours.log_weights_), each, 1)


@pytest.mark.parametrize("name", ["pima", "wine", "vowel"])
def test_logistic_is_scikit_learns_averaged_over_penalties(name):
    features, labels = (values[::3] for values in arrays(name))
    ours = Logistic().fit(features, labels)
    expected = scikit_learns_average(ours, features, labels, features, solver="newton-cholesky")
    np.testing.assert_allclose(ours.predict_proba(features), expected, atol=1e-3)


def test_logistic_is_scikit_learns_on_wide_data_with_many_classes():
    features, labels = np.random.default_rng(0).normal(size=(70, 90)), np.arange(70) % 7
    ours = Logistic().fit(features[:49], labels[:49])
    expected = scikit_learns_average(ours, features[:49], labels[:49], features)
    np.testing.assert_allclose(ours.predict_proba(features), expected, atol=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pima", "penguins", "wine"])
def test_one_newton_step_is_close_to_refits(name):
    features, labels = (values[::3] for values in arrays(name))
    codes, rows = np.unique(labels, return_inverse=True)[1], np.arange(len(labels))
    refitted = cross_val_predict(
        Logistic(), features, codes, cv=LeaveOneOut(), method="predict_proba"
    )
    count = np.bincount(codes)[codes]
    refitted[rows, codes] *= count / (count - 1)  # p(y) is held fixed
    expected = np.log(refitted[rows, codes] / refitted.sum(axis=1)).sum()
    stepped = gc.loo(Logistic(), features, labels)
    assert abs(stepped.elpd - expected) < max(0.25 * stepped.se, 0.5)  # a clear gap needs 4
