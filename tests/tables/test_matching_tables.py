"""A new table's columns and levels are matched to those of training, or the mismatch is named."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import genclass as gc
from genclass.core.errors import IgnoredColumnWarning, UnseenLevelWarning
from genclass.tables.levels import unseen_levels

pytestmark = pytest.mark.filterwarnings("error")

IRIS, PENGUINS = gc.datasets.iris(), gc.datasets.penguins().dropna()
X, Y = IRIS.iloc[:, :4], IRIS["Species"]
NUMBERED = pd.DataFrame(X.to_numpy())


@pytest.mark.parametrize("fitted", [[2, 0, 1], [0, 1, 2], [2, 1, 0], [1, 2, 3]])
def test_integer_names_are_matched_by_label(fitted):
    model = gc.LDA().fit(NUMBERED[fitted], Y)
    expected = model.predict_proba(NUMBERED[fitted].to_numpy())
    for order in (sorted(fitted), sorted(fitted, reverse=True), np.roll(fitted, 1)):
        assert_allclose(model.predict_proba(NUMBERED[order]), expected)
    with pytest.raises(ValueError, match="lacks the column"):
        model.predict(NUMBERED[[1, 2, 3] if 0 in fitted else [0, 1, 2]])


def test_labels_that_only_one_table_has_are_not_matched():
    shuffled = NUMBERED[[2, 0, 3, 1]]
    assert gc.LDA().fit(shuffled.to_numpy(), Y).score(shuffled, Y) == 0.98
    assert gc.LDA().fit(X, Y).score(NUMBERED, Y) == 0.98
    assert gc.LDA().fit(NUMBERED, Y).score(X, Y) == 0.98


@pytest.mark.parametrize("model", [gc.LDA(), gc.MixedNB(), gc.LDA(formula="~ .")], ids=repr)
def test_arrow_decimals_are_numbers(model):
    incomplete = X.mask(np.eye(*X.shape, dtype=bool))
    decimals = incomplete.map(lambda x: Decimal(str(x)), na_action="ignore")
    decimals = pa.Table.from_pandas(decimals).to_pandas(types_mapper=pd.ArrowDtype)
    expected = model.fit(incomplete, Y).predict_proba(incomplete)
    assert_allclose(model.fit(decimals, Y).predict_proba(decimals), expected, atol=1e-9)


def coded(levels, n=30):
    rng, codes = np.random.default_rng(0), np.arange(n) % 2
    flipped = codes ^ (rng.random(n) < 0.2)
    columns = {"x": rng.normal(size=n), "code": [levels[c] for c in codes], "y": flipped}
    return pd.DataFrame(columns).assign(side=rng.choice(["l", "r"], n))


@pytest.mark.parametrize(
    "model",
    [
        gc.MixedNB(formula="y ~ x + C(code)"),
        gc.MixedNB(formula="y ~ C(code):side"),
        gc.LDA(formula="y ~ x + C(code)"),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["01", "02"], [1, 2]),
        ([1, 2], ["01", "2.0"]),
        (["FALSE", "TRUE"], [0, 1]),
        (["FALSE", "TRUE"], [False, True]),
        ([False, True], ["false", "1"]),
    ],
)
def test_other_spellings_of_a_level(model, trained, new):
    expected = model.fit(coded(trained)).predict_proba(coded(trained))
    assert_allclose(model.predict_proba(coded(new)), expected)


def test_a_spelling_that_fits_two_levels_is_new():
    model = gc.MixedNB(formula="y ~ code").fit(coded(["2", "02"]))
    with pytest.warns(UnseenLevelWarning, match="'002'"):
        assert_allclose(model.predict_proba(coded(["2", "002"]))[1], model.class_prior_)


@pytest.mark.parametrize("form", [gc.MixedNB, gc.LDA])
def test_a_column_without_a_known_value(form):
    model = form(formula="y ~ x + code").fit(coded(["no", "yes"]))
    with pytest.raises(ValueError, match=r"No value of column 'code'.*0, 1.*'no', 'yes'"):
        model.predict(coded([0, 1], 20))
    for few in (coded([0, 1], 19), coded(["no", "maybe"]), coded(["maybe", "maybe"])):
        with pytest.warns(UnseenLevelWarning):
            model.predict(few)
    with unseen_levels("ignore"):
        found = model.predict_proba(coded([0, 1]))
    assert_allclose(found, model.predict_proba(coded([None, None])))


@pytest.mark.parametrize("formula", [None, "~ .", "~ log(Sepal.Length) + Petal.Width:Sepal.Width"])
@pytest.mark.parametrize("absent", [["Petal.Width"], ["Sepal.Length", "Sepal.Width"]])
def test_a_fragment_needs_no_empty_columns(formula, absent):
    model = gc.BayesianQDA(formula=formula).fit(X, Y)
    expected = model.predict_proba(X.assign(**dict.fromkeys(absent, np.nan)))
    fragment = X.drop(columns=absent).assign(sample_id=X.index)
    assert_allclose(model.predict_proba(fragment), expected)
    with pytest.warns(IgnoredColumnWarning, match="treated as missing. It also has 'Species'"):
        assert_allclose(model.predict_proba(fragment.assign(Species=Y)), expected)


def test_a_fragment_beside_the_columns_that_the_formula_passed_over():
    model = gc.MixedNB(formula="species ~ bill_length_mm + sex + island").fit(PENGUINS)
    found = model.predict_proba(PENGUINS.drop(columns=["bill_length_mm", "sex"]))
    assert_allclose(found, model.predict_proba(PENGUINS.assign(bill_length_mm=np.nan, sex=None)))


@pytest.mark.parametrize("formula", [None, "~ ."])
@pytest.mark.parametrize(
    "name", ["petal_width", "Petal.Widht", "Width.Petal", "Petal.W", "Petal.Width (cm)", "breadth"]
)
def test_a_misspelt_name_is_an_error(formula, name):
    model = gc.LDA(formula=formula).fit(X, Y)
    with pytest.raises(ValueError, match=r"lacks the column 'Petal\.Width'") as error:
        model.predict(IRIS.rename(columns={"Petal.Width": name}))
    assert repr(name) in str(error.value)


def test_another_table_is_no_fragment():
    model = gc.LDA().fit(X, Y)
    with pytest.raises(ValueError, match="no other feature, only 'Species'"):
        model.predict(IRIS[["Species"]])
    with pytest.raises(ValueError, match="another table"):
        model.predict(PENGUINS.assign(**{"Petal.Width": 1.0}))


def test_a_class_prior_may_name_only_the_candidates():
    model = gc.LDA().fit(X, Y)
    found = model.predict_proba(X, class_prior={"virginica": 0.75, "versicolor": 0.25})
    assert_allclose(found, model.predict_proba(X, class_prior=[0, 0.25, 0.75]))
    with pytest.raises(ValueError, match=r"no value for 'setosa'.*sum to 1"):
        model.predict(X, class_prior={"virginica": 0.5, "versicolor": 0.25})


@pytest.mark.parametrize("given", [np.asarray, list, lambda column: column.rename("other")])
@pytest.mark.parametrize("kind", [int, str, "category"])
def test_groups_leave_the_features_in_whatever_form_they_come(given, kind):
    table = IRIS.assign(plant=pd.Series(np.arange(150) // 5).astype(kind))
    with pytest.warns(UserWarning, match="'plant' holds the groups"):
        model = gc.Stepwise(formula="Species ~ .").fit(table, groups=given(table["plant"]))
    assert model.features_ == tuple(X)


def test_labels_from_polars_leave_the_features():
    table = pytest.importorskip("polars").from_pandas(IRIS)
    with pytest.warns(UserWarning, match="'Species' holds the labels"):
        assert gc.BayesianLDA(formula="~ .").fit(table, table["Species"]).features_ == tuple(X)


@pytest.mark.parametrize("given", [np.asarray, list])
@pytest.mark.parametrize("kind", [str, "category"])
def test_text_labels_without_a_name_leave_the_features(given, kind):
    table = IRIS.astype({"Species": kind})
    with pytest.warns(UserWarning, match="'Species' holds the labels"):
        model = gc.BayesianLDA(formula="~ .").fit(table, given(table["Species"]))
    assert model.features_ == tuple(X)
