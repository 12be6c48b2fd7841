"""The probability of an unknown class, against SciPy and withheld classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import genclass as gc
from benchmarks.unknown import scores
from genclass.cli import main


def classes(K, n, seed, d=6):
    rng = np.random.default_rng(seed)
    y = np.arange(K * n) % K
    return 2 * rng.normal(size=(K, d))[y] + rng.normal(size=(K * n, d)), y


def test_with_few_classes_it_is_the_stated_density_and_says_so():
    X, y = classes(3, 20, 0, d=2)
    model = gc.LDA().fit(X, y)
    W, B = model.covariance_, np.cov(model.means_.T)
    B = 0.7 * B + 0.3 * np.trace(np.linalg.solve(W, B)) / 2 * W
    ratio = stats.multivariate_normal(model.means_.mean(0), W + B).logpdf(X) - model.score_samples(
        X
    )
    with pytest.warns(UserWarning, match=r"not calibrated.*5 classes"):
        found = gc.assign(model, X, unknown=0.2)
    assert_allclose(found["unknown"], expit(logit(0.2) + np.arcsinh(ratio)))
    assert found.drop(columns="unknown").equals(gc.assign(model, X))


@pytest.mark.slow
@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianQDA, gc.BayesianGaussianNB, gc.Stack])
def test_it_is_calibrated_on_classes_drawn_like_the_known_ones(form, tmp_path):
    X, y = classes(320, 40, 1)
    known = (y < 20) & (np.arange(len(y)) < 320 * 20)
    new = np.r_[np.flatnonzero((y < 20) & ~known), np.flatnonzero(y >= 20)[:400]]
    gc.save(form(draws=10).fit(X[known], y[known]), tmp_path / "model.nc")
    proba = gc.assign(gc.load(tmp_path / "model.nc"), X[new], unknown=0.5)["unknown"]
    truth = y[new] >= 20
    assert abs(proba.mean() - 0.5) < 0.06
    assert truth[proba > 0.8].mean() > 0.8
    assert truth[proba < 0.2].mean() < 0.2
    assert np.mean((proba - truth) ** 2) < 0.16


@pytest.mark.slow
@pytest.mark.parametrize("name", ["libras", "digits"])
@pytest.mark.filterwarnings("ignore:Ignoring")
def test_it_beats_typicality_and_its_prior(name):
    area, of_typicality, brier, of_prior = scores(gc.BayesianLDA(draws=10), name, splits=2)
    assert area > of_typicality
    assert brier < of_prior


def test_an_empty_row_keeps_the_prior_and_a_specimen_gets_one_value():
    X, y = classes(8, 15, 2)
    model = gc.BayesianLDA().fit(X, y)
    rows = np.vstack([np.full(6, np.nan), X[:3]])
    proba = gc.assign(model, rows, unknown=0.1)["unknown"]
    assert proba[0] == pytest.approx(0.1)
    pooled = gc.assign(model, rows[1:], unknown=0.1, by=[1, 1, 1])["unknown"]
    assert pooled.item() == pytest.approx(proba[1:].median())


def test_an_older_file_is_not_calibrated():
    X, y = classes(8, 15, 2)
    model = gc.BayesianLDA().fit(X, y)
    model.fit_ = replace(model.fit_, calibration=replace(model.fit_.calibration(), unknown=None))
    with pytest.warns(UserWarning, match="not calibrated"):
        gc.assign(model, X[:2], unknown=0.1)


def test_refusals():
    X, y = classes(8, 15, 2)
    with pytest.raises(ValueError, match="between 0 and 1"):
        gc.assign(gc.LDA().fit(X, y), X, unknown=10)
    with pytest.raises(ValueError, match=r"no normal classes.*BayesianLDA"):
        gc.assign(gc.KernelNB().fit(X, y), X, unknown=0.1)


@pytest.mark.slow
def test_the_command_line_and_the_case_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = classes(8, 15, 2)
    X = pd.DataFrame(X).add_prefix("x")
    gc.save(model := gc.BayesianLDA().fit(X, y), "model.nc")
    X[:2].to_csv("new.csv", index=False)
    options = ["--unknown", "0.1", "-o", "out.csv", "--report", "page.html"]
    assert main(["predict", "model.nc", "new.csv", *options]) == 0
    expected = gc.assign(model, X[:2], unknown=0.1)["unknown"]
    assert_allclose(pd.read_csv("out.csv")["unknown"], expected, atol=1e-4)
    assert "none of them" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.slow
def test_a_specimen_of_the_multilevel_model_is_calibrated():
    X, y = classes(8, 24, 2)
    model = gc.MultilevelDA().fit(X, y, groups=np.arange(len(y)) % 48)
    assert gc.assign(model, X[[0, 8]], unknown=0.2, by=[1, 1])["unknown"].item() < 0.2
