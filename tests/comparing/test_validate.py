"""Frozen models on new rows: against R, against simulation, and through the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss

import genclass as gc
from benchmarks.validation import covered
from genclass.cli import main
from tests.examples import DATA

BIRDS = gc.datasets.penguins().dropna().rename(columns={"bill_length_mm": "bill"})
EARLY, LATE = BIRDS[::2], BIRDS[1::2]
MODEL = gc.BayesianLDA(formula="species ~ bill", random_state=0).fit(EARLY)


def test_the_limits_are_those_of_proc_and_glm():
    rows = pd.read_csv(DATA / "reference/validation_rows.csv")
    model = gc.BayesRule({0: stats.norm(-1), 1: stats.norm(1)})  # whose log odds are 2x
    found = gc.validate(model, rows[["x"]].to_numpy(), rows["y"]).table.iloc[0]
    for name, expected in pd.read_csv(DATA / "reference/validation.csv", index_col=0).iterrows():
        assert_allclose(
            found[[name, f"{name}_lower", f"{name}_upper"]].astype(float), expected, atol=1e-5
        )


@pytest.mark.slow
@pytest.mark.parametrize("design", [(200, 1, 1.2), (80, 4, 1.2)])
def test_the_limits_cover(design):
    rng = np.random.default_rng(1)
    assert_allclose(np.mean([covered(rng, *design) for _ in range(800)], axis=0), 0.95, atol=0.03)


def test_nothing_is_refitted_and_one_slope_serves_all_classes():
    foreign = LogisticRegression().fit(EARLY[["bill"]], EARLY["species"])
    table = gc.validate({"ours": MODEL, "theirs": foreign}, LATE).table
    assert table.loc["theirs", "log_loss"] == pytest.approx(
        log_loss(LATE["species"], foreign.predict_proba(LATE[["bill"]]))
    )
    balanced = balanced_accuracy_score(LATE["species"], MODEL.predict(LATE))
    assert table.loc["ours", "balanced_error"] == pytest.approx(1 - balanced)
    own, labels = MODEL.predict_log_proba(LATE), pd.get_dummies(LATE["species"]).to_numpy()
    best = optimize.minimize(
        lambda v: -special.log_softmax(v[0] * own + v[1:], 1)[labels].sum(), np.ones(4)
    )
    assert table.loc["ours", "slope"] == pytest.approx(best.x[0], abs=1e-3)
    assert table["intercept"].isna().all()
    with pytest.warns(UserWarning, match="discards the fit.*validate"):
        gc.compare(LATE, models=[MODEL])


def test_subgroups_are_validations_of_their_own():
    result = gc.validate(MODEL, LATE, subgroups="island")
    alone = gc.validate(MODEL, LATE[LATE["island"] == "Dream"])
    found = result.subgroups.loc["BayesianLDA"]
    assert found.loc["Dream", "auc_lower"] == pytest.approx(alone.table["auc_lower"].item())
    assert found.loc["Dream", "guessing"] == pytest.approx(alone.guessing)
    assert "No row is of class 'Gentoo'" in repr(alone)
    assert "Torgersen: One class only" in repr(result)
    pd.testing.assert_frame_equal(
        gc.operating_points(result, label="Adelie", subgroup="Dream"),
        gc.operating_points(alone, label="Adelie"),
    )


def test_the_net_benefit_of_a_union():
    result, either = gc.validate(MODEL, LATE), ["Chinstrap", "Gentoo"]
    flagged, ill = MODEL.predict_proba(LATE)[:, 0] <= 0.8, LATE["species"] != "Adelie"
    expected = (flagged & ill).mean() - (flagged & ~ill).mean() / 4
    points = gc.operating_points(result, label=either, thresholds=0.2)
    assert points["net_benefit"].item() == pytest.approx(expected)
    for plot in gc.plot_roc, gc.plot_reliability, gc.plot_decision_curve:
        ax = plot(result, label=either)
        assert "Chinstrap or Gentoo" in " ".join((ax.get_xlabel() + ax.get_ylabel()).split())


def test_a_union_is_a_mixture_in_the_likelihood_ratio():
    density = np.exp(MODEL.predict_joint_log_proba(LATE)) / MODEL.class_prior_
    shares = {"Adelie": 0.2, "Chinstrap": 0.2, "Gentoo": 0.6}
    found = gc.log_likelihood_ratio(
        MODEL, LATE, ["Chinstrap", "Gentoo"], "Adelie", class_prior=shares
    )
    assert_allclose(found["value"], np.log(density[:, 1:] @ [0.25, 0.75] / density[:, 0]))
    assert ((found["lower"] < found["value"]) & (found["value"] < found["upper"])).all()


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (MODEL, LATE.replace({"Gentoo": "Emperor"}), "never saw class 'Emperor'"),
        (MODEL, LATE[:0], "no rows"),
        (gc.LDA(formula="species ~ bill"), LATE, "fitted classifiers.*compare"),
    ],
)
def test_bad_input(model, rows, message):
    for function in gc.validate, gc.recalibrate:
        with pytest.raises(ValueError, match=message):
            function(model, rows)


def test_recalibration_finds_the_truth_and_few_rows_change_little():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(20_000) < 0.2)
    X = (2 * y - 1 + 2**0.5 * rng.normal(size=len(y)))[:, None]
    model = gc.BayesRule({0: stats.norm(-1), 1: stats.norm(1)})
    many, few = (gc.recalibrate(model, X[:n], y[:n]) for n in (len(y), 2))
    assert_allclose([1 / many.temperatures_[0], many.class_prior_[1]], [0.5, 0.2], atol=0.02)
    assert np.abs(few.predict_proba(X) - model.predict_proba(X)).mean() < 0.08
    reversed_labels = gc.recalibrate(model, X, 1 - y)
    assert np.ptp(reversed_labels.predict_proba(X)[:, 0]) < 0.05


@pytest.mark.slow
def test_the_command_line(tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    EARLY[["species", "bill"]].to_csv("early.csv", index=False)
    LATE.replace({"Dream": "<i>Dream"}).to_csv("late.csv", index=False)
    run("fit early.csv --target species --model bayesian-lda -o m.nc")
    found = json.loads(
        run("validate m.nc late.csv --target species --subgroups island --json --report v.html")
    )
    assert found["table"][0]["slope"] == pytest.approx(
        gc.validate(MODEL, LATE).table["slope"].item()
    )
    assert len(found["subgroups"]) == 3
    page = (tmp_path / "v.html").read_text()
    assert "&lt;i&gt;Dream" in page
    assert "<i>" not in page
    facts = json.loads(run("describe m.nc --json"))
    assert facts["classes"]["Adelie"]["rows"] == (EARLY["species"] == "Adelie").sum()
    assert facts["held_out"]["log_loss"] == pytest.approx(
        -gc.loo(MODEL, EARLY).elpd / len(EARLY), rel=0.05
    )


def test_another_mix_of_three_classes_is_a_fault_of_calibration():
    shares = {"Adelie": 0.05, "Chinstrap": 0.9, "Gentoo": 0.05}
    shifted = gc.BayesianLDA(formula="species ~ bill", class_prior=shares).fit(EARLY)
    assert "too high for Chinstrap" in gc.validate(shifted, LATE).conclusion
    assert "Chinstrap" not in gc.validate(MODEL, LATE).conclusion


def test_a_foreign_model_s_own_class_shares_are_found():
    rare = pd.concat([EARLY, *[EARLY[EARLY["sex"] == "male"]] * 3])
    foreign = LogisticRegression().fit(rare[["bill"]], rare["sex"])
    model = gc.recalibrate(foreign, LATE, "sex")
    assert model.class_prior_[1] == pytest.approx((LATE["sex"] == "male").mean(), abs=0.04)
    assert model.predict_proba(LATE, class_prior="uniform").mean(axis=0) == pytest.approx(
        0.5, abs=0.05
    )
