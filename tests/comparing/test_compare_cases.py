"""Tables on which a naive comparison reaches a wrong conclusion."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.model_selection import LeaveOneGroupOut

import genclass as gc
from genclass.comparing.scores import total_interval
from tests.examples import DATA, load

IRIS = gc.datasets.iris()
X, y = IRIS.drop(columns="Species"), IRIS["Species"]


def case(name):
    return pd.read_csv(DATA / "cases" / f"{name}.csv")


@pytest.mark.slow
def test_copied_noise_is_not_predictable():
    result = gc.compare(
        case("copied_rows"), None, ["qda", "bayesian-qda", "stack"], formula="y ~ ."
    )
    assert result.table["error"].min() > 0.3
    assert result.notes[0].startswith("60 rows are copies")


def test_an_oversampled_minority_is_not_predictable():
    rng = np.random.default_rng(0)
    origin = np.append(np.arange(100), rng.integers(100, 110, 100))
    features, labels = rng.normal(size=(110, 15))[origin], origin >= 100
    result = gc.compare(features, labels, ["bayesian-qda", "logistic"], random_state=0)
    assert result.table["auc"].max() < 0.75


@pytest.mark.slow
def test_a_few_copies_are_held_out_together():
    features, labels = load("pima")
    origin = np.append(np.arange(len(labels)), np.arange(12))
    features, labels = features.iloc[origin].to_numpy(), labels.iloc[origin].to_numpy()
    result = gc.compare(features, labels, ["qda"], random_state=0)
    exact = gc.compare(features, labels, ["qda"], cv=LeaveOneGroupOut())
    proba, one_by_one = result.pointwise["probability"][0], gc.loo_proba(gc.QDA(), features, labels)
    assert result.method == "10-fold by group"
    np.testing.assert_allclose(proba[:12], proba[-12:])
    assert np.abs(proba[:12] - one_by_one[:12]).max() > 0.005
    assert abs(result.table["elpd"] - exact.table["elpd"]).item() < 0.25 * exact.table["se"].item()


@pytest.mark.slow
@pytest.mark.parametrize(("n", "K", "kept"), [(30, 3, 29), (40, 2, 39), (30, 3, 27)])
def test_the_class_that_is_a_row_short_does_not_give_the_label_away(n, K, kept):
    rng, errors = np.random.default_rng(n), []
    for _ in range(2):
        components = PCA(kept).fit_transform(rng.normal(size=(n, 200)))
        models = ["bayesian-qda", "logistic", "stack"]
        result = gc.compare(components, np.arange(n) % K, models, random_state=0)
        errors.append(result.table["error"])
    assert (abs(sum(errors) / 2 - (1 - 1 / K)) < 0.25).all()


def test_one_odd_row_is_floored_and_named_as_the_caller_knows_it():
    data = case("one_odd_row").rename(index=lambda i: i + 1000)
    result = gc.compare(data, None, ["diagonal-lda", "isotropic-lda"], formula="y ~ .")
    assert result.pointwise["elpd"].min() == pytest.approx(np.log(1e-15))
    assert "in row 1101;" in " ".join(result.notes)


@pytest.mark.slow
def test_a_few_disasters_make_a_clear_difference():
    features, labels = load("khan")
    models = ["diagonal-lda", "bayesian-lda"]
    result = gc.compare(features.drop(columns="train"), labels, models)
    assert result.conclusion.startswith("bayesian-lda predicts best")
    gains = np.append(np.random.default_rng(0).normal(0, 0.02, 80), [34, 34, 34])
    assert gains.sum() < 2 * gains.std() * np.sqrt(83)
    assert total_interval(gains[None])[0] > 4


@pytest.mark.parametrize("count", [5, 40, 1500])
def test_the_limits_of_a_difference_cover(count):
    lower, upper = total_interval(np.random.default_rng(0).normal(size=(600, count)))
    assert 0.92 < np.mean((lower < 0) & (upper > 0)) < 0.98


@pytest.mark.parametrize("values", [["a", "b"], [0.3, 1.7]])
def test_missingness_is_no_evidence_but_is_noted(values):
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    noise = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(values, 300)})
    models = ["logistic", "bayesian-mixed-nb"]
    telling = noise.assign(kind=noise["kind"].mask(rng.random(300) < 0.1 + 0.7 * labels))
    result = gc.compare(telling, labels, models)
    assert result.table["log_loss"].min() > 0.65
    assert result.notes[0].startswith("Missingness predicts the class, in 'kind'.")
    assert not gc.compare(noise.mask(rng.random((300, 2)) < 0.3), labels, models).remarks


def test_a_class_of_one_row_gets_one_note_and_the_twins_still_meet():
    data, models = case("mistyped_label"), ["lda", "bayesian-lda", "qda", "bayesian-qda"]
    label = data["Species"].value_counts().idxmin()
    result = gc.compare(data.iloc[:, :4].to_numpy(), data["Species"], models)
    (note,) = result.notes
    assert f"{label!r} has 1 row (row {(data['Species'] == label).idxmax()})" in note
    assert len(result.pairs) == 2
    assert result.pointwise["row"].max() == 149


@pytest.mark.slow
def test_groups_and_labels_are_no_features():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=120), "site": np.arange(120) // 4})
    data["y"] = (data["site"] < 15).astype(int)
    with pytest.warns(UserWarning, match="'site' holds the groups"):
        result = gc.compare(data, None, ["lda", "logistic"], formula="y ~ .", groups=data["site"])
    with pytest.warns(UserWarning, match="'y' holds the labels"):
        named = gc.compare(data, data["y"], ["lda", "logistic"], groups="site")
    for each in result, named:
        assert each.model("lda").features_ == ("x",)
        assert each.table["error"].min() > 0.3


class Spy(ClassifierMixin, BaseEstimator):
    """Its first feature is the group, which no fit may share with the rows that it predicts."""

    def fit(self, X, y, groups=None):
        assert X[:, 0].tolist() == list(groups)
        self.classes_, self.seen_ = np.unique(y), groups
        return self

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        return np.full((len(X), 2), 0.5)


def test_a_model_that_takes_groups_is_given_them():
    rng = np.random.default_rng(0)
    groups, labels = rng.integers(100, 130, 200), rng.integers(0, 2, 200)
    features = np.column_stack([groups, rng.normal(size=200)])
    result = gc.compare(features, labels, {"spy": Spy()}, groups=groups)
    assert result.method == "10-fold by group"
    assert len(result.model("spy").seen_) == 200
    curve = gc.learning_curve([Spy()], features, labels, groups=groups, repeats=3)
    np.testing.assert_allclose(curve["log_loss"], np.log(2))


@pytest.mark.slow
def test_threads_leave_the_warnings_as_they_were():
    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        with joblib.parallel_config("threading"):
            models = ["lda", "qda", "gaussian-nb", "diagonal-lda", "stack"]
            gc.compare(X.assign(flat=1)[::3], y[::3], models, cv=3, n_jobs=4)
        assert warnings.filters == filters
        warnings.warn("later", stacklevel=1)
    assert "'flat'" in str(caught[0].message)
    assert str(caught[-1].message) == "later"


def test_long_names_and_large_scores_fit_the_page():
    features, labels = load("vowel")
    models = {"plug-in " * 9: gc.MinimumDistance(), "b" * 27: gc.BayesianMinimumDistance()}
    assert max(map(len, str(gc.compare(features, labels, models)).splitlines())) <= 100


@pytest.mark.slow
def test_an_imported_posterior_is_scored_by_psis_as_its_exact_form_is_by_refits():
    features, labels = (values[:200] for values in load("pima"))
    features, sites = features.iloc[:, :3], np.arange(200) % 20 + 100
    prior = gc.ConjugatePrior(
        mean=features.mean(), mean_strength=0.01, covariance=100, covariance_strength=1
    )
    exact = gc.BayesianLDA(prior=prior, random_state=0).fit(features, labels)
    tree = exact.to_datatree(features, labels)
    by_row = gc.from_datatree(tree, like=exact)
    by_site = (
        tree.log_likelihood["joint"].groupby(xr.DataArray(sites, dims="row", name="site")).sum()
    )
    tree["log_likelihood"] = xr.DataTree(xr.Dataset({"sites": by_site[..., ::-1]}))
    by_group = gc.from_datatree(tree, like=exact)
    for imported, groups in (by_row, None), (by_group, sites):
        result = gc.compare(features, labels, {"exact": exact, "own": imported}, groups=groups)
        assert np.abs(result.pointwise["elpd"].diff("model")).mean() < 0.004
        assert "never refitted: own" in str(result)
        assert result.model("own") is imported
    in_sample = exact.predict_proba(features)
    assert np.abs(gc.loo_proba(by_row, features, labels) - in_sample).max() > 0.02
    refusals = {
        "for each group": (by_row, {"groups": sites}),
        "has 20 groups": (by_group, {}),
        "only one of the two": (by_group, {"groups": sites + 1}),
        "Leave cv out": (by_row, {"cv": 5}),
        "compute_log_likelihood": (gc.from_datatree(exact.to_datatree(), like=exact), {}),
    }
    for message, (imported, options) in refusals.items():
        with pytest.raises(ValueError, match=message):
            gc.compare(features, labels, ["lda", imported], **options)


def test_a_class_within_one_group_is_named():
    groups = np.where(y == "setosa", -1, np.arange(150) % 4)
    assert "class 'setosa' are held out together" in gc.compare(X, y, "lda", groups=groups).notes[0]


def test_a_model_whose_prior_has_further_classes_fails_alone():
    iris = gc.datasets.iris()
    X, y = iris.drop(columns="Species"), iris["Species"]
    later = gc.BayesianLDA(prior=gc.BayesianLDA().fit(X[::2], y[::2]).posterior_)
    comparison = gc.compare(X[1:100:2], y[1:100:2], {"later": later, "alone": gc.BayesianLDA()})
    assert "classes that these rows lack" in comparison.failures["later"]
    assert np.isfinite(comparison.table.loc["alone", "elpd"])


def test_an_imported_model_notices_rows_in_another_order():
    iris = gc.datasets.iris()
    exact = gc.BayesianLDA(formula="Species ~ .", draws=200, random_state=0).fit(iris)
    imported = gc.from_datatree(exact.to_datatree(iris), like=exact)
    with pytest.warns(UserWarning, match="in the same order"):
        gc.loo(imported, iris.sort_values("Sepal.Width"))
    with pytest.raises(ValueError, match="cannot fit it again"):
        gc.Stack([imported], formula="Species ~ .").fit(iris)
