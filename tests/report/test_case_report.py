"""The page for a case."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genclass as gc
from genclass.findings.description import simulated_accuracy

BIRDS = gc.datasets.penguins().replace({"Adelie": "<b>Adelie"})


def page(tmp_path, model, X, **options):
    gc.write_case_report(model, X, path := tmp_path / "case.html", **options)
    source = path.read_text()
    assert "<b>Adelie" not in source
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source.split("<body>")[1])).split())


@pytest.mark.slow
@pytest.mark.parametrize("form", [gc.LDA, gc.BayesianMixedNB, gc.Stack, gc.Stepwise])
def test_the_page_says_what_the_findings_do(form, tmp_path):
    model = form(formula="species ~ .").fit(BIRDS.dropna())
    case = BIRDS.loc[[296], ["bill_length_mm", "bill_depth_mm"]].set_axis(["F-1"])
    shares = {"<b>Adelie": 0.5, "Chinstrap": 0.5}
    verdict = gc.assign(model, case, class_prior=shares).iloc[0]
    text = page(tmp_path, model, case, class_prior=shares)
    assert (
        f"class is {verdict['predicted']} , with probability {verdict['probability']:.2f}" in text
    )
    ratio = verdict["probability"] / (1 - verdict["probability"])
    assert float(re.search(r"ratio is ([\d.]+)", text)[1]) == pytest.approx(ratio, rel=0.05)
    assert "Case F-1" in text
    assert "bill_length_mm 42.4" in text
    assert re.search("Missing: island.*body_mass_g", text)
    assert "Gentoo 119 ruled out" in text
    assert "simulated from the model" in text


@pytest.mark.slow
def test_specimens_strangers_and_too_many_cases(tmp_path):
    model = gc.LDA(formula="species ~ bill_length_mm + body_mass_g").fit(BIRDS)
    rows = BIRDS.loc[[0, 1, 2]].assign(bird=["a", "a", "b"], body_mass_g=[3000, 4000, 90_000])
    first, second = page(tmp_path, model, rows, by="bird").split("Case ")[1:]
    assert "the means of 2 replicates bill_length_mm 39.3 body_mass_g 3500" in first
    assert "resembles none" in second
    assert "resembles none" not in first
    with pytest.raises(ValueError, match="344 cases"):
        page(tmp_path, model, BIRDS)


def test_the_simulated_accuracy_is_the_bayes_rate_of_the_measured_features():
    model = gc.BayesRule({k: stats.multivariate_normal([2 * k, 5 * k]) for k in (0, 1)})
    for row, rate in ([0, np.nan], stats.norm.cdf(1)), ([np.nan, np.nan], 0.5):
        found = simulated_accuracy(model, pd.DataFrame([row]), model.class_prior_, 0)
        assert found == pytest.approx((rate, rate), abs=0.015)


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_a_composition_counts_once_and_not_at_all_without_a_part(tmp_path):
    parts = ["bill_length_mm", "bill_depth_mm", "body_mass_g"]
    model = gc.LDA(formula=f"sex ~ clr({', '.join(parts)})").fit(BIRDS.dropna())
    ratio = gc.log_likelihood_ratio(model, BIRDS[:1], "male", "female")["value"].item()
    assert gc.explain(model, BIRDS[:1]).to_numpy().sum() == pytest.approx(abs(ratio))
    assert "39.1 (not used)" in page(tmp_path, model, BIRDS[:1][parts[:2]])
