"""The canonical analysis against R's manova, cancor and lda, and against its definitions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import genclass as gc
from genclass.findings.canonical import canonical_analysis
from genclass.stepwise.estimator import Stepwise
from tests.examples import DATA, load

R = pd.read_csv(DATA / "reference" / "manova.csv").groupby(["data", "quantity"])["value"].agg(list)
X, y = load("wine")


@pytest.mark.parametrize("name", ["iris", "wine"])
@pytest.mark.parametrize(
    "model", [gc.LDA(), gc.BayesianLDA(), gc.LDA(shrinkage=0.5, class_prior="uniform")], ids=repr
)
def test_matches_r(name, model):
    result, theirs = canonical_analysis(model.fit(*load(name))), R[name]
    assert result.canonical_correlation.tolist() == pytest.approx(theirs["cancor"])
    assert result.eigenvalues.tolist() == pytest.approx(theirs["eigenvalue"])
    assert result.wilks_lambda["LD1"] == pytest.approx(theirs["Wilks"][0])
    for test, row in result.tests.iterrows():
        assert row.tolist() == pytest.approx(theirs[test], rel=1e-6, abs=0)
    assert result.features["F"].tolist() == pytest.approx(theirs["F"])
    assert abs(result.coefficients).to_numpy().ravel() == pytest.approx(np.abs(theirs["scaling"]))


def test_the_other_tables_follow_their_definitions():
    model = gc.LDA().set_output(transform="pandas").fit(X, y)
    result, scores = canonical_analysis(model), model.transform(X)
    both = X.join(scores)
    within = both - both.groupby(y).transform("mean")
    pd.testing.assert_frame_equal(result.structure, within.corr().loc[X.columns, scores.columns])
    assert result.centroids.to_numpy() == pytest.approx(scores.groupby(y).mean().to_numpy())
    sd = within[X.columns].std(ddof=3).to_numpy()[:, None]
    assert result.standardised_coefficients.to_numpy() == pytest.approx(model.scalings_ * sd)
    without = canonical_analysis(gc.LDA().fit(X.iloc[:, 1:], y)).wilks_lambda["LD1"]
    expected = (without / result.wilks_lambda["LD1"] - 1) * (178 - 3 - 12) / 2
    assert result.features["F_to_remove"].iloc[0] == pytest.approx(expected)
    assert "standardised_coefficients" in repr(result)
    assert result._repr_html_().count("<table") == 10


@pytest.mark.slow
def test_the_test_of_a_later_discriminant_has_its_level():
    rng, codes, p = np.random.default_rng(0), np.arange(60) % 3, []
    for _ in range(150):
        rows = rng.normal(size=(60, 4)) + np.outer(codes, [4, 0, 0, 0])  # means on one line
        p.append(canonical_analysis(gc.LDA().fit(rows, codes)).functions["p_value"]["LD2"])
    assert np.quantile(p, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.08)


def test_a_redundant_feature_is_left_out():
    result = canonical_analysis(gc.BayesianLDA().fit(X.assign(total=X.sum(axis=1)), y))
    assert result.eigenvalues.tolist() == pytest.approx(R["wine", "eigenvalue"])


def test_it_says_when_the_tests_are_not_exact():
    with pytest.warns(UserWarning, match="rest on the 165 complete rows"):
        result = canonical_analysis(gc.LDA().fit(X.mask(np.eye(*X.shape, dtype=bool)), y))
    pd.testing.assert_frame_equal(
        result.tests, canonical_analysis(gc.LDA().fit(X[13:], y[13:])).tests
    )
    with pytest.warns(UserWarning, match="p-values are too small"):
        assert len(canonical_analysis(Stepwise(max_features=3).fit(X, y)).structure) == 3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: gc.QDA().fit(X, y), "LDA or BayesianLDA"),
        (gc.LDA, "not fitted"),
        (lambda: gc.BayesianLDA().fit(X[::15], y[::15]), "at least 16 rows"),
        (lambda: gc.BayesianLDA().fit(X.assign(leak=y + 0.5), y), "'leak' is constant"),
        (lambda: Stepwise().fit(X, np.arange(178) % 2), "selected no feature"),
    ],
)
def test_refusals(model, message):
    with pytest.raises((TypeError, ValueError, NotFittedError), match=message):
        canonical_analysis(model())


def test_constants_distances_and_box_s_m_are_those_that_spss_and_sas_print_for_iris(tmp_path):
    iris = gc.datasets.iris()
    gc.save(gc.LDA(formula="Species ~ .").fit(iris), tmp_path / "model.nc")
    analysis = canonical_analysis(model := gc.load(tmp_path / "model.nc"))
    assert analysis.constants.abs().to_numpy()[0] == pytest.approx([2.105, 6.661], abs=1e-3)
    distances = analysis.distances
    assert distances["squared_distance"].tolist() == pytest.approx(
        [89.864, 179.385, 17.201], abs=1e-3
    )
    assert distances["F"].tolist() == pytest.approx([550.19, 1098.27, 105.31], abs=0.01)
    assert analysis.box_m.iloc[0, :4].tolist() == pytest.approx(
        [146.663, 7.045, 20, 77566.75], rel=1e-4
    )
    assert canonical_analysis(model.partial_fit(iris)).box_m.isna().all(axis=None)
