"""One verdict from a specimen's rows, and groups in compare, diagnose and the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.ensemble import RandomForestClassifier

import genclass as gc
from genclass.cli import main
from tests.families.multilevel.simulation import Truth

TRUTH = Truth.random(np.random.default_rng(0), d=3, between=0.4, cell=0)


def table(seed, groups=45, size=6, truth=TRUTH):
    X, y, g = truth.rows(np.random.default_rng(seed), groups, size, nested=True)
    return pd.DataFrame(X, columns=list("abc")).assign(label=y, vial=[f"v{seed}-{i}" for i in g])


TRAIN, NEW = table(1), table(2, 12)


def fitted(form, rows=TRAIN, **options):
    return form(formula="label ~ .", **options).fit(rows, groups="vial")


@pytest.mark.parametrize("form", [gc.QDA, gc.BayesianLDA, gc.Stepwise])
def test_an_ordinary_model_averages_the_rows_log_evidence(form):
    model = fitted(form)
    prior = np.log(model.class_prior_)
    evidence = (
        pd.DataFrame(model.predict_log_proba(NEW) - prior).groupby(NEW["vial"], sort=False).mean()
    )
    cases = gc.assign(model, NEW, by="vial")
    assert cases.index.equals(evidence.index)
    assert_allclose(cases["probability"], special.softmax(evidence + prior, axis=1).max(axis=1))
    assert not (
        (cases["lower"] > cases["probability"]) | (cases["upper"] < cases["probability"])
    ).any()
    assert_allclose(
        gc.log_likelihood_ratio(model, NEW, 0, 1, by="vial")["value"], evidence[0] - evidence[1]
    )
    medians = pd.DataFrame(gc.typicality(model, NEW)).groupby(NEW["vial"], sort=False).median()
    assert_allclose(gc.typicality(model, NEW, by=NEW["vial"]), medians)
    assert_allclose(cases["typicality"], medians.to_numpy()[range(12), cases["predicted"]])
    assert gc.class_shares(model, NEW, by="vial")["share"].sum() == pytest.approx(1)


def test_to_the_multilevel_model_a_specimen_is_one_new_group():
    model = fitted(gc.MultilevelDA)
    ratios = gc.log_likelihood_ratio(model, NEW, 0, 1, by="vial")["value"]
    for vial, rows in NEW.groupby("vial"):
        m = len(rows)
        covariance = np.kron(np.eye(m), model.within_covariance_) + np.kron(
            np.ones((m, m)), model.group_covariance_
        )
        a, b = (
            stats.multivariate_normal(np.tile(mean, m), covariance).logpdf(
                rows[["a", "b", "c"]].values.ravel()
            )
            for mean in model.means_[:2]
        )
        assert ratios.sel(row=vial) == pytest.approx(a - b)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3, 30])
def test_the_twin_s_typicality_holds_for_any_number_of_replicates(size):
    model = fitted(gc.BayesianMultilevelDA, table(1, 150), chains=1, random_state=0)
    new = table(3, 600, size)
    typical = gc.typicality(model, new, by="vial")[range(600), np.arange(600) % 3]
    assert 0.02 < (typical < 0.05).mean() < 0.09
    assert 0.4 < (typical < 0.5).mean() < 0.6


@pytest.mark.slow
def test_a_stack_learns_how_far_replicates_repeat_each_other():
    alike, apart = (
        fitted(
            gc.Stack,
            table(
                1,
                90,
                truth=Truth.random(np.random.default_rng(0), 3, between=b, cell=0, distance=0.6),
            ),
        )
        for b in (0.9, 0)
    )
    assert apart.replicate_correlation_ < 0.25 < 0.5 < alike.replicate_correlation_
    assert apart.design_effect_ < 1.5 < 4 < alike.design_effect_


@pytest.mark.slow
def test_compare_scores_specimens_and_includes_the_pair():
    forest = RandomForestClassifier(10)
    models = {"lda": "lda", "multilevel": "multilevel-da", "forest": forest}
    comparison = gc.compare(TRAIN, models=models, formula="label ~ .", by="vial", random_state=0)
    assert comparison.pointwise.indexes["row"].tolist() == TRAIN["vial"].unique().tolist()
    assert not comparison.failures
    assert comparison.table.index[-1] == "forest"
    assert "45 specimens" in comparison.heading
    with pytest.raises(ValueError, match="specimen 'v1-0' has rows of several classes"):
        gc.compare(TRAIN.replace({"v1-1": "v1-0"}), formula="label ~ .", by="vial")
    default = gc.compare(TRAIN[:70], formula="label ~ .", groups="vial", cv=2, random_state=0)
    assert "multilevel-da" in default.pairs.index


@pytest.mark.slow
def test_diagnose_finds_group_effects_and_names_the_remedy():
    lda = gc.LDA(formula="label ~ a + b + c")
    diagnosis = gc.diagnose(lda, TRAIN, groups="vial")
    assert diagnosis.problems == ["group effects"]
    assert "BayesianMultilevelDA" in diagnosis.checks.loc["group effects", "verdict"]
    assert not gc.diagnose(lda, TRAIN, groups=np.arange(len(TRAIN)) % 40).problems
    assert not gc.diagnose(
        fitted(gc.BayesianMultilevelDA, chains=1, random_state=0), TRAIN
    ).problems


@pytest.mark.slow
def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train, new = (rows.assign(sex=np.resize(["f", "m"], len(rows))) for rows in (TRAIN, NEW))
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    roles = "train.csv --target label --groups vial --covariates sex"
    assert main(f"fit {roles} --model multilevel-da -o model.nc".split()) == 0
    model = fitted(gc.MultilevelDA, train, covariates="sex")
    assert main(["predict", "model.nc", "train.csv", "-o", "known.csv"]) == 0
    assert_allclose(
        pd.read_csv("known.csv").filter(like="p_"), model.predict_proba(train), atol=1e-6
    )
    assert main(["predict", "model.nc", "new.csv", "--by", "vial", "-o", "vials.csv"]) == 0
    vials, expected = pd.read_csv("vials.csv"), gc.assign(model, new, by="vial")
    assert vials["vial"].tolist() == expected.index.tolist()
    assert_allclose(vials.filter(like="p_").max(axis=1), expected["probability"], atol=1e-6)
    assert main(f"compare {roles} --by vial --models lda,multilevel-da".split()) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "45 specimens" in printed
    assert "failed" not in printed


@pytest.mark.slow
@pytest.mark.parametrize("form", [gc.LDA, gc.MultilevelDA, gc.Stack])
def test_a_blank_row_is_no_replicate(form):
    model = fitted(form)
    padded = pd.concat([NEW, NEW.assign(a=np.nan, b=np.nan, c=np.nan)])
    columns = ["probability", "typicality"]
    assert_allclose(*(gc.assign(model, X, by="vial")[columns] for X in (NEW, padded)))


def test_a_feature_counts_only_the_replicates_that_have_it():
    model = fitted(gc.MultilevelDA)
    rows = NEW[:4].assign(vial="one")
    rows.iloc[1:, 0] = np.nan
    # The covariance of the features' means, from that of all twelve cells.
    cells = np.kron(np.eye(4), model.within_covariance_) + np.tile(model.group_covariance_, (4, 4))
    averaging = np.tile(np.eye(3), 4) * rows[["a", "b", "c"]].notna().to_numpy().ravel()
    averaging /= averaging.sum(axis=1, keepdims=True)
    a, b = (
        stats.multivariate_normal(mean, averaging @ cells @ averaging.T).logpdf(
            rows.iloc[:, :3].mean()
        )
        for mean in model.means_[:2]
    )
    assert gc.log_likelihood_ratio(model, rows, 0, 1, by="vial")["value"] == pytest.approx(a - b)
    with pytest.raises(ValueError, match="by="):
        model.adapt(rows.drop(columns="label"), groups="vial")
