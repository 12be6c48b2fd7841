"""Forward selection: its closed form against refits, when it stops, and how it is scored."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import genclass as gc
from genclass.core.rows import Rows
from genclass.core.structure import Structure
from genclass.held_out.folds import Folds
from genclass.stepwise.estimator import Stepwise
from genclass.stepwise.forward import normal_steps
from tests.examples import load


def planted(n=120, d=30, seed=0, shift=1.5):
    """Only x3 and x7 differ between the three classes."""
    rng = np.random.default_rng(seed)
    X, y = pd.DataFrame(rng.normal(size=(n, d))).add_prefix("x"), np.arange(n) % 3
    X["x3"] += shift * (y == 1)
    X["x7"] += shift * (y == 2)
    return X, y


def by_refits(rows, columns, structure, held):
    """log p(k | x) from a chain of ridge regressions, fitted without the rows held[i]."""
    w, K = rows.repeats, rows.n_classes
    X = rows.X - np.average(rows.X, 0, w)
    X /= np.sqrt(np.average(X**2, 0, w))
    scores = np.tile(np.log(rows.class_count), (len(X), 1))
    for (i, k), _ in np.ndenumerate(scores):
        classes = np.arange(K) if structure.pooled else np.array([k])
        fitted = w * np.isin(rows.codes, classes) * ~np.isin(np.arange(len(X)), held[i])
        for step, j in enumerate(columns):
            earlier = X[:, columns[: step * structure.is_full]]
            D, z = np.c_[rows.codes[:, None] == classes, earlier], np.r_[classes == k, earlier[i]]
            gram = D.T * fitted @ D + 0.1 * np.eye(len(z))
            b = np.linalg.solve(gram, D.T * fitted @ X[:, j])
            scatter = 0.1 + fitted @ X[:, j] ** 2 - b @ gram @ b
            dof = 1 + max(fitted.sum() - len(z), 0)
            scale = np.sqrt(scatter / dof * (1 + z @ np.linalg.solve(gram, z)))
            scores[i, k] += stats.t.logpdf(X[i, j], dof, z @ b, scale)
    return special.log_softmax(scores, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("in_folds", [False, True])
@pytest.mark.parametrize("shape", ["full", "diagonal"])
@pytest.mark.parametrize("pooled", [True, False])
def test_the_closed_form_equals_refits(pooled, shape, in_folds):
    rng, codes, structure = np.random.default_rng(1), np.arange(18) % 3, Structure(pooled, shape)
    X = rng.normal(size=(18, 4)) @ rng.normal(size=(4, 4)) + rng.normal(size=(3, 4))[codes]
    rows, terms = Rows(X, codes, 3, rng.uniform(0.5, 1.5, 18)), [[0], [1, 2], [3]]
    folds = Folds(np.arange(18) // 6) if in_folds else None
    held = [range(i // 6 * 6, i // 6 * 6 + 6) if in_folds else [i] for i in range(18)]
    steps = list(normal_steps(rows, terms, structure, folds))
    columns = [j for term, _ in steps for j in terms[term]]
    assert steps[-1][1] == pytest.approx(by_refits(rows, columns, structure, held))
    first = [rows.repeats @ by_refits(rows, t, structure, held)[range(18), codes] for t in terms]
    assert steps[0][0] == np.argmax(first)


@pytest.mark.parametrize(
    "model", [None, gc.LDA(), gc.BayesianQDA(), gc.GaussianNB(), gc.MinimumDistance()], ids=repr
)
def test_finds_the_planted_features_and_is_the_model_on_them(model):
    X, y = planted(d=10, seed=1)
    fit = Stepwise(model).fit(X, y)
    assert sorted(fit.selected_) == ["x3", "x7"] == X.columns[fit.get_support()].tolist()
    assert fit.get_support(indices=True).tolist() == [3, 7]
    assert fit.summary()["feature"].tolist() == fit.selected_
    plain = (model or gc.BayesianLDA()).fit(X[fit.selected_], y)
    assert fit.predict_proba(X[["x7", "x3"]]) == pytest.approx(plain.predict_proba(X))
    assert fit.path_["log_loss"].iloc[-1] == pytest.approx(
        -gc.loo(plain, X[fit.selected_], y).elpd / len(y), rel=0.1
    )


def test_takes_a_classifier_from_another_library():
    X, y = planted(n=60, shift=3)
    fit = Stepwise(LogisticRegression(), max_features=2).fit(X[["x0", "x3", "x7"]].to_numpy(), y)
    assert sorted(fit.selected_) == ["x1", "x2"]
    assert not hasattr(fit, "predict_uncertainty")


def test_finds_features_that_help_only_together():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    size = 10 * rng.normal(size=200)
    X = np.c_[size + 3 * y, size, rng.normal(size=(200, 2))] + 0.3 * rng.normal(size=(200, 4))
    assert {"x0", "x1"} <= set(Stepwise().fit(X, y).selected_)


def test_on_noise_it_selects_nothing_and_gives_the_class_prior():
    X, y = planted(n=60, d=1000, shift=0)
    fit = Stepwise(class_prior=[0.2, 0.3, 0.5]).fit(X, y)
    assert fit.selected_ == []
    assert fit.path_.empty
    assert fit.predict_proba(X[:2]) == pytest.approx(np.tile([0.2, 0.3, 0.5], (2, 1)))


@pytest.mark.slow
def test_it_is_scored_with_the_selection_inside_the_folds():
    scores = [gc.loo(Stepwise(), *planted(60, 300, seed, shift=0)).elpd for seed in range(3)]
    assert -np.mean(scores) / 60 == pytest.approx(np.log(3), abs=0.08)


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_copies_and_groups_are_held_out_together(jitter):
    X, y = planted(n=45, d=100, shift=0)
    X, y, groups = X.loc[X.index.repeat(6)], y.repeat(6), np.arange(45).repeat(6)
    X += jitter * np.random.default_rng(1).normal(size=X.shape)
    assert Stepwise().fit(X, y, groups=groups if jitter else None).selected_ == []
    if jitter:
        assert len(Stepwise(max_features=5).fit(X, y).selected_) == 5


def test_weights_are_repeats():
    X, y = planted(shift=0.9)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = Stepwise().fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    pd.testing.assert_frame_equal(Stepwise().fit(X, y, weights).path_, repeated.path_)


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianMixedNB()], ids=repr)
def test_a_factor_enters_whole_and_cells_may_be_missing(model):
    penguins = gc.datasets.penguins()
    fit = Stepwise(model, formula="species ~ island + sex + log(body_mass_g)").fit(penguins)
    assert {"island", "log(body_mass_g)"} <= set(fit.selected_)
    assert fit.feature_names_in_.tolist() == ["island", "sex", "body_mass_g"]
    assert fit.score(penguins) > 0.8


def test_missingness_is_no_evidence():
    X, y = planted(n=300, d=8)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    X["x0"] = X["x0"].mask((y == 0) & (np.arange(300) < 240))
    assert sorted(Stepwise(gc.LDA()).fit(X, y).selected_) == ["x3", "x7"]


def test_passes_over_a_feature_that_some_class_lacks():
    X, y = planted(d=8)
    X["x0"] = (X["x0"] + 5 * y).mask(y == 0)
    with pytest.warns(UserWarning, match="passes over 'x0'"):
        assert {"x3", "x7"} <= set(Stepwise(gc.LDA()).fit(X, y).selected_)
    with pytest.raises(ValueError, match="No feature has a value in every class"):
        Stepwise().fit(X[["x0"]], y)


def test_a_plug_in_keeps_the_steps_that_its_rows_determine():
    X, y = planted(n=90, d=8, shift=4)
    rows = (y < 2) | (np.arange(90) < 6)  # two rows of the last class
    assert len(Stepwise(gc.QDA()).fit(X[rows], y[rows]).selected_) == 1


def test_the_intervals_say_that_they_ignore_the_selection():
    X, y = planted()
    fit = Stepwise().fit(X, y)
    for result in fit.predict_uncertainty(X[:2]), fit.predict_proba_draws(X[:2]):
        assert "ignore that the features were selected" in result.attrs["note"]


@pytest.mark.slow
def test_stops_after_a_few_of_thousands_of_genes():
    X, y = load("khan")
    train = X.pop("train").astype(bool)
    fit = Stepwise().fit(X[train], y[train])
    assert 2 <= len(fit.selected_) <= 10
    assert fit.score(X[~train], y[~train]) >= 0.75


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Stepwise(max_features=0), "positive whole number"),
        (Stepwise("lda"), "classifier with predict_proba"),
        (Stepwise(), "infinity.*'x5'"),
    ],
)
def test_bad_input(model, message):
    X, y = planted()
    with pytest.raises(ValueError, match=message):
        model.fit(X.assign(x5=np.inf), y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genclass.core.errors.IgnoredColumnWarning")
@parametrize_with_checks([Stepwise()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_class_within_one_group_does_not_spoil_the_search():
    X, y = planted()
    groups = np.where(y == 1, -1, np.arange(len(y)) // 6)
    with pytest.warns(UserWarning, match="class 1 are in one group"):
        assert set(gc.Stepwise().fit(X, y, groups=groups).selected_) == {"x3", "x7"}
