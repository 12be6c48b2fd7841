"""Priors by label, and one study's posterior as the next one's prior."""

import numpy as np
import pandas as pd
import pytest

import genclass as gc
from tests.examples import load

X, y = load("iris")
MEANS = X.groupby(y).mean()
FORMS = [gc.BayesianLDA, gc.BayesianQDA, gc.BayesianGaussianNB, gc.BayesianIsotropicLDA]
STATED = gc.ConjugatePrior(mean=3, mean_strength=0.1, covariance=0.3, covariance_strength=4)


def proba(form, **parts):
    return form(prior=gc.ConjugatePrior(**parts)).fit(X, y).predict_proba(X)


@pytest.mark.parametrize("form", [*FORMS, gc.BayesianMixedNB])
@pytest.mark.parametrize(
    ("name", "labelled", "plain"),
    [
        ("mean", MEANS.iloc[::-1, [2, 0, 3, 1]], MEANS),
        ("mean", MEANS.iloc[::-1].T.to_dict(), MEANS),
        ("mean", MEANS.stack().to_xarray().isel(level_1=[2, 0, 3, 1]), MEANS),
        ("mean", X.mean()[::-1], X.mean()),
        ("mean", pd.DataFrame(MEANS.to_numpy()), MEANS),
        ("covariance", X.cov().iloc[::-1, [2, 0, 3, 1]], X.cov()),
        ("covariance", X.var()[::-1].to_dict(), X.var()),
        ("concentration", pd.Series([1, 50, 900], MEANS.index[::-1]), pd.Series([900, 50, 1])),
    ],
)
def test_labelled_parts_are_matched_by_name(form, name, labelled, plain):
    expected = proba(form, mean_strength=50, **{name: plain.to_numpy()})
    np.testing.assert_allclose(proba(form, mean_strength=50, **{name: labelled}), expected)


def test_a_labelled_part_that_lacks_a_name():
    with pytest.raises(ValueError, match="mean has no entry for 'sepal length"):
        proba(gc.BayesianLDA, mean=MEANS.rename(columns={X.columns[0]: "other"}))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("second", [y.index % 3 == 0, y.index >= 140], ids=["all", "one class"])
def test_two_studies_in_turn_equal_one_fit_to_both(form, second, tmp_path):
    earlier = form(prior=STATED).fit(X[~second], y[~second])
    later = form(prior=earlier.posterior_).fit(X[second].iloc[:, ::-1], y[second])
    both = form(prior=STATED).fit(X, y)
    gc.save(later, tmp_path / "later.nc")
    np.testing.assert_allclose(later.class_prior_, both.class_prior_)
    loaded = gc.load(tmp_path / "later.nc")
    np.testing.assert_allclose(loaded.predict_proba(X), both.predict_proba(X), atol=1e-12)
    assert "posterior of 3 classes" in loaded.summary().facts["Prior"]


def test_a_posterior_of_another_study_is_refused():
    earlier = gc.BayesianLDA().fit(X[:100], y[:100]).posterior_
    with pytest.raises(ValueError, match="another covariance structure"):
        gc.BayesianQDA(prior=earlier).fit(X, y)
    with pytest.raises(ValueError, match="other features"):
        gc.BayesianLDA(prior=earlier).fit(X[:100].iloc[:, :3], y[:100])
    with pytest.raises(ValueError, match="Unknown label"):
        gc.BayesianLDA(prior=earlier).fit(X, y)


@pytest.mark.parametrize("last", [X.var(), X.cov()], ids=["variances", "a matrix"])
def test_each_class_may_state_its_covariance_in_a_form_of_its_own(last):
    first, second, third = MEANS.index
    stated = {third: last.iloc[::-1], second: X.std()[::-1].to_dict(), first: 0.3}
    matrices = [0.3 * np.eye(4), np.diag(X.std()), last if last.ndim == 2 else np.diag(last)]
    np.testing.assert_allclose(
        proba(gc.BayesianQDA, covariance=stated), proba(gc.BayesianQDA, covariance=matrices)
    )


def test_the_reference_prior_says_how_many_rows_it_needs():
    with pytest.raises(ValueError, match="more than 8 rows, and there are 6"):
        gc.BayesianLDA(prior=gc.ReferencePrior()).fit(X[::25], y[::25])
