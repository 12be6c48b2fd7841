"""Frames as laboratories and R users bring them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import genclass as gc
from tests.examples import DATA

IRIS = gc.datasets.iris()
GRADES = ["low", "medium", "high"]
GRADED = IRIS.assign(Species=pd.Categorical.from_codes(np.arange(150) // 50, GRADES))


def normal(n):
    return np.random.default_rng(0).normal(size=n)


@pytest.mark.parametrize(
    "model",
    [gc.LDA(), gc.MixedNB(), gc.Stack(), gc.Stepwise(), gc.QDA(formula="~ Rb + log(Sr)")],
    ids=repr,
)
def test_a_value_below_its_limit_is_half_the_limit(model):
    train, new = (pd.read_csv(DATA / f"cases/lod_{name}.csv") for name in ("train", "new"))
    y, truth = train.pop("source"), new.pop("source")
    clean = [t.assign(Sr=t["Sr"].replace("<6", "3").astype(float)) for t in (train, new)]
    expected = clone(model).fit(clean[0], y).predict_proba(clean[1])
    with pytest.warns(UserWarning, match="'Sr' .* half its limit"):
        fitted = clone(model).fit(train, y)
    with pytest.warns(UserWarning, match="'Sr' .* half its limit"):
        assert_allclose(fitted.predict_proba(new), expected)
    assert_allclose(fitted.predict_proba(new[1:2]), expected[1:2])  # with no limit in sight
    assert fitted.score(clean[1], truth) > 0.9


def test_a_limit_without_a_number_names_its_remedy():
    table = pd.read_csv(DATA / "cases/lod_train.csv").replace("<6", "<LOD")
    with pytest.raises(ValueError, match=r"'<LOD' in row 0.*write that limit"):
        gc.Stack(formula="source ~ .").fit(table)


def test_bands_stay_categories():
    X = pd.DataFrame({"age": ["<30", "30-50", "over 50"] * 20, "x": normal(60)})
    model = gc.LDA(formula="~ .").fit(X, np.arange(60) % 2)
    assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1])


def test_row_numbers_are_left_out():
    with pytest.warns(UserWarning, match="'rownames' .* identifiers"):
        model = gc.LDA(formula="Species ~ .").fit(IRIS.assign(rownames=range(150)))
    assert len(model.features_) == 4


@pytest.mark.filterwarnings("ignore:.*not seen in training", "ignore:Ignoring")
def test_two_new_values_in_an_almost_empty_column_count_as_missing():
    X = pd.DataFrame({"x": normal(200), "finish": [*"aaaaadddddd", *[None] * 187, "b", "c"]})
    model = gc.Stack().fit(X[:150], np.arange(150) % 2)
    assert_allclose(model.predict_proba(X[150:]), model.predict_proba(X[150:].assign(finish=None)))


def test_many_levels_in_a_frame_without_names():
    X = pd.DataFrame({0: normal(420), 1: [f"level {i % 70}" for i in range(420)]})
    assert gc.Stack().fit(X, np.arange(420) % 2).score(X, np.arange(420) % 2) > 0.95


def test_a_list_of_priors_is_refused_where_the_levels_are_not_sorted():
    model = gc.LDA(class_prior=[0.7, 0.2, 0.1], formula="Species ~ .")
    with pytest.raises(ValueError, match="'low', 'medium', 'high', or their sorted order"):
        model.fit(GRADED)
    with pytest.raises(ValueError, match="plain list"):
        gc.compare(GRADED, models=[model])
    assert model.fit(IRIS.astype({"Species": "category"})).class_prior_[0] == pytest.approx(0.7)


def test_tables_and_plots_follow_the_levels():
    model = gc.BayesianLDA(formula="Species ~ .").fit(GRADED)
    tables = model.summary().tables
    assert model.classes_.tolist() == sorted(GRADES)
    assert tables["Class means"].index.tolist() == GRADES
    assert tables["Class means"].loc["low", "Petal.Width"] == pytest.approx(0.25, abs=0.01)
    assert tables["Variances"].index.tolist() == [*GRADES, "(pooled)"]
    assert tables["Class means: 90% intervals"].columns.unique(0).tolist() == GRADES
    comparison = gc.compare(GRADED, models=["lda"], formula="Species ~ .")
    assert comparison.recall.iloc[0].to_dict() == {"low": 1, "medium": 0.96, "high": 0.98}
    assert comparison.recall.columns.tolist() == GRADES
    ax = gc.plot_confusion(comparison)
    assert [label.get_text() for label in ax.get_yticklabels()] == GRADES
    assert [text.get_text() for text in ax.texts] == ["50", "48", "2", "1", "49"]
    figure = gc.plot_regions(model, GRADED).figure
    (legend,) = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    assert [text.get_text() for text in legend.get_texts()][:3] == GRADES


@pytest.mark.slow
@pytest.mark.parametrize("method", ["to_datatree", "to_pymc"])
def test_a_weighted_fit_is_described_by_its_repeated_rows(method):
    weights = 1 + np.arange(150) % 3
    model = gc.BayesianLDA(formula="Species ~ .", draws=10).fit(IRIS, sample_weight=weights)
    with pytest.raises(ValueError, match="fitted with weights"):
        getattr(model, method)(IRIS)
    result = getattr(model, method)(IRIS.loc[IRIS.index.repeat(weights)])
    assert len((result if method == "to_pymc" else result["observed_data"]).coords["row"]) == 300


def test_counts_as_weights_and_constant_columns_leave_a_selection_as_it_is():
    table = pd.read_csv(DATA / "cases/titanic_counts.csv")
    counts, model = table.pop("Freq"), gc.Stepwise(formula="Survived ~ .")
    expected = model.fit(table.loc[table.index.repeat(counts)]).selected_
    assert len(expected) == 3
    assert model.fit(table, sample_weight=counts).selected_ == expected
    birds = gc.datasets.penguins().dropna().sample(60, random_state=22)
    X = birds.select_dtypes("number")
    padded = X.assign(**{f"k{j}": 1.0 for j in range(20)})
    first, second = (gc.Stepwise().fit(each, birds["sex"]).selected_ for each in (X, padded))
    assert first == second


@pytest.mark.slow
def test_a_stack_predicts_a_table_of_none_but_its_rare_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=80), "state": [*"ab" * 10, *"cdefghijklmnopq" * 4]})
    model = gc.Stack(random_state=0).fit(X, np.arange(80) // 2 % 2)
    with pytest.warns(UserWarning, match="too seldom"):
        assert np.isfinite(model.predict_proba(X[20:])).all()
