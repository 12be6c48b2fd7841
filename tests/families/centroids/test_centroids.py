"""Nearest shrunken centroids and their Bayesian twin."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import genclass as gc
from genclass.core.rows import Rows
from genclass.families.centroids import threshold as centroids
from genclass.families.centroids.estimators import BayesianShrunkenCentroids, ShrunkenCentroids
from tests.examples import DATA, load
from tests.families.centroids.test_spike_and_slab import planted

FORMS = ShrunkenCentroids, BayesianShrunkenCentroids
PAMR = pd.read_csv(DATA / "reference" / "pamr.csv", dtype={"class": str})


@pytest.mark.parametrize(
    ("name", "threshold"), [("khan", 2), ("khan", 4.34), ("wine", 0), ("wine", 3)]
)
def test_equals_pamr(name, threshold):
    X, y = load(name)
    train = X.pop("train").to_numpy(bool) if name == "khan" else slice(None)
    model = ShrunkenCentroids(threshold=threshold).fit(X[train], y[train].astype(str))
    theirs = PAMR.query("data == @name and threshold == @threshold")
    ours = model.predict_proba(X)[theirs["row"], model.classes_.searchsorted(theirs["class"])]
    assert ours == pytest.approx(theirs["probability"].to_numpy(), abs=1e-9)
    assert model.get_support().sum() == theirs["features"].iloc[0]
    assert (model.scores_.any(axis=0) == model.get_support()).all()


def test_its_own_threshold_misses_at_most_one_of_khans_test_rows():
    X, y = load("khan")
    train = X.pop("train").to_numpy(bool)
    model = ShrunkenCentroids().fit(X[train], y[train])
    assert model.score(X[~train], y[~train]) >= 0.95
    assert len(model.selected_) < 300


def test_classes_that_are_well_apart_keep_no_noise():
    X, y = np.random.default_rng(0).normal(size=(90, 20)), np.arange(90) % 3
    X[:, :3] += 12 * np.eye(3)[y]
    assert ShrunkenCentroids().fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]


def test_the_twin_has_the_lower_log_loss_on_wide_data():
    rows, _ = planted(460, 1000, share=0.03, width=0.6)
    train, test = rows[:60], rows[60:]
    plug_in, bayes = (
        log_loss(test.codes, form().fit(train.X, train.codes).predict_proba(test.X))
        for form in FORMS
    )
    assert bayes < 0.8 * plug_in


@pytest.mark.parametrize("form", FORMS)
def test_selects_by_name_past_a_constant_column_and_missing_cells(form):
    rows, _ = planted(90, 20, share=0, missing=0.05)
    X = pd.DataFrame(rows.X).add_prefix("g").assign(g0=1.0)
    X["g5"] += 8 * (rows.codes == 0)
    X["g9"] += 20 * (rows.codes == 1)
    with pytest.warns(UserWarning, match="Ignoring 'g0'"):
        model = form().fit(X, rows.codes)
    assert model.selected_[:2] == ["g9", "g5"]
    assert not model.get_support()[0]
    assert set(X.columns[model.get_support(indices=True)]) == set(model.selected_)
    assert list(model.summary().tables.values())[1].index.tolist() == model.selected_


@pytest.mark.parametrize(
    "model",
    [ShrunkenCentroids(threshold=1), BayesianShrunkenCentroids(share=0.3, width=1)],
    ids=repr,
)
def test_leave_one_out_at_stated_settings_equals_refits(model):
    rows, _ = planted(21, 6, share=0.5, missing=0.1)
    model = clone(model).set_params(class_prior="uniform")
    refits = cross_val_predict(model, rows.X, rows.codes, cv=LeaveOneOut(), method="predict_proba")
    assert gc.loo_proba(model, rows.X, rows.codes) == pytest.approx(refits)


def test_the_twin_gives_intervals_and_a_tree_for_arviz():
    rows, _ = planted(30, 6, share=0.5)
    model = BayesianShrunkenCentroids(random_state=0).fit(rows.X, rows.codes)
    draws = model.predict_proba_draws(rows.X[:5]).mean(("chain", "draw"))
    assert draws.to_numpy() == pytest.approx(model.predict_proba(rows.X[:5]), abs=0.015)
    tree = model.to_datatree(rows.X, rows.codes)
    included = tree["posterior"]["included"].mean(("chain", "draw"))
    assert included.to_numpy() == pytest.approx(model.inclusion_, abs=0.03)
    assert set(tree["log_prior"]) == {"included", "mu", "cov", "pi"}
    assert model.plug_in().means_ == pytest.approx(model.means_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ShrunkenCentroids(threshold=-1), "threshold"),
        (ShrunkenCentroids(threshold="cv"), "threshold"),
        (BayesianShrunkenCentroids(share=1), "share must"),
        (BayesianShrunkenCentroids(width=0), "width must"),
        (BayesianShrunkenCentroids(inference="gibbs"), "no Gibbs"),
        (BayesianShrunkenCentroids(), "scale them up"),
    ],
)
def test_bad_input(model, message):
    rows, _ = planted(30, 3)
    rows.X[2:, 0] = np.nan
    with pytest.raises(ValueError, match=message):
        model.fit(rows.X, rows.codes, sample_weight=np.where(np.arange(30) < 2, 0.4, 1))


def test_the_threshold_counts_weights_as_repeated_rows_in_any_order():
    rows, _ = planted(60, 40, share=0.2, width=0.6)
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 3, 60)
    repeated = rows[rng.permutation(np.repeat(np.arange(60), weights))]
    weighted = Rows(rows.X, rows.codes, 3, weights.astype(float))
    assert centroids.best_threshold(weighted) == pytest.approx(centroids.best_threshold(repeated))


def test_a_stated_share_and_width_are_kept():
    X, y = load("wine")
    X = X.assign(noise=np.random.default_rng(0).normal(size=len(X)))
    few, many = (BayesianShrunkenCentroids(share=s, width=1.5).fit(X, y) for s in (0.1, 0.5))
    assert (few.share_, few.width_) == pytest.approx((0.1, 1.5))
    odds = [model.inclusion_[-1] / (1 - model.inclusion_[-1]) for model in (few, many)]
    assert odds[1] / odds[0] == pytest.approx(9)
