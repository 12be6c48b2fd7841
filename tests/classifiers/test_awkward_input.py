"""Inputs that break other libraries, for every classifier that needs no MCMC."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import genclass as gc
from genclass.core.errors import NotEstimableError
from genclass.families.naive.base import NaiveBayes
from tests.examples import arrays, exact_classifiers, load

MODELS = exact_classifiers()
X, y = (values[::2] for values in load("iris"))
X, y = X.set_axis(list("abcd"), axis=1), y.to_numpy()
NOISE = np.random.default_rng(0).normal(size=len(y))


def where(condition):
    return pytest.mark.parametrize("model", [m for m in MODELS if condition(m)], ids=repr)


def is_isotropic(model):
    return "Isotropic" in repr(model) or "Minimum" in repr(model)


def is_bayesian(model):
    return hasattr(model, "inference") or isinstance(model, gc.Stack)


every_model = where(lambda model: True)


def proba(model, X, y=y, **options):
    return clone(model).fit(X, y, **options).predict_proba(X)


@every_model
@pytest.mark.parametrize(
    ("change", "tolerance"),
    [
        pytest.param(lambda X: X / 100, 1e-6, id="small"),
        pytest.param(lambda X: X / 1e8, 1e-6, id="tiny"),
        pytest.param(lambda X: X + 1e8, 1e-4, id="offset"),
        pytest.param(lambda X: (10 * X).round().astype("int16"), 1e-6, id="integers"),
        pytest.param(lambda X: (10 * X).round().astype("float32").to_numpy(), 1e-6, id="float32"),
        pytest.param(lambda X: np.asfortranarray(X), 1e-9, id="fortran"),
        pytest.param(lambda X: np.repeat(X.to_numpy(), 2, 1)[:, ::2], 1e-9, id="strided"),
        pytest.param(lambda X: X.to_numpy().tolist(), 1e-9, id="lists"),
        pytest.param(pl.from_pandas, 1e-9, id="polars"),
    ],
)
def test_the_same_table_in_another_form(model, change, tolerance):
    np.testing.assert_allclose(proba(model, change(X)), proba(model, X), atol=tolerance)


# As in pamr, shrunken centroids add the median spread of all features to each one's.
@where(lambda model: not (is_isotropic(model) or isinstance(model, gc.ShrunkenCentroids)))
def test_a_huge_noise_column(model):
    expected = proba(model, X.assign(noise=NOISE))
    np.testing.assert_allclose(proba(model, X.assign(noise=1e6 * NOISE)), expected, atol=1e-6)


@every_model
def test_read_only_input_is_not_changed(model):
    values = np.array(X)
    values.flags.writeable = False
    proba(model, values)
    np.testing.assert_array_equal(values, X)


@every_model
@pytest.mark.parametrize("value", [0, 0.1, 1e8 / 3])
def test_a_constant_column(model, value):
    with pytest.warns(UserWarning, match="'flat'"):
        result = proba(model, X.assign(flat=value))
    np.testing.assert_allclose(result, proba(model, X), atol=1e-9)


@every_model
@pytest.mark.parametrize("extra", [X["a"], X["a"] + X["c"]], ids=["copy", "sum"])
@pytest.mark.filterwarnings("ignore:Ignoring")
def test_a_redundant_column(model, extra):
    if type(model) in (gc.LDA, gc.QDA):
        with pytest.warns(UserWarning, match="'extra'"):
            np.testing.assert_allclose(
                proba(model, X.assign(extra=extra)), proba(model, X), atol=1e-8
            )
    else:
        assert clone(model).fit(X.assign(extra=extra), y).score(X.assign(extra=extra), y) > 0.8


@every_model
def test_a_column_that_restates_the_label(model):
    table = pd.DataFrame({"leak": pd.factorize(y)[0] + 0.5, "noise": 0.1 * NOISE})
    if type(model) in (gc.LDA, gc.QDA, gc.StudentDA, gc.MultilevelDA):
        with pytest.raises(gc.NotEstimableError, match="'leak'"):
            proba(model, table)
    else:
        assert clone(model).fit(table, y).score(table, y) == 1


SMALL_CLASSES = {
    "one row": np.array([[9.0, 1, 9, 4]]),
    "fewer rows than features": 9 + np.eye(4)[:3],
    "on a line": 9 + np.outer(np.arange(8), [1, 2, 1, 3]) / 10,
}


@pytest.mark.slow
@pytest.mark.parametrize("rows", SMALL_CLASSES.values(), ids=list(SMALL_CLASSES))
def test_a_class_that_has_no_covariance(rows):
    table, labels = np.vstack([X, rows]), np.append(y.astype(str), ["odd"] * len(rows))
    for model in filter(is_bayesian, MODELS):
        assert (clone(model).fit(table, labels).predict(rows) == "odd").all()
    with pytest.raises(gc.NotEstimableError, match=rf"'odd'.*{len(rows)} row.*Bayesian"):
        gc.QDA().fit(table, labels)
    result = gc.compare(table, labels, ["qda", "bayesian-qda", "bayesian-lda"])
    assert sum("'odd'" in note for note in result.notes) == 1
    # A class of one row cannot be held out, so the comparison goes on without it.
    assert result.table["rank"].dropna().tolist() == [0, 1] + [2] * (len(rows) == 1)


@pytest.mark.slow
@where(lambda model: hasattr(model, "inference"))
def test_wide_noise(model):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    errors = [
        gc.loo_proba(model, rng.normal(size=(40, 2000)), labels).argmax(1) != labels for _ in "ab"
    ]
    assert 0.3 < np.mean(errors) < 0.7


@where(lambda model: type(model) not in (gc.QDA, gc.StudentDA))  # those estimates do not exist
@pytest.mark.filterwarnings("ignore:Ignoring")
def test_pixels_that_are_constant_within_a_class(model):
    pixels, digits = (values[:400] for values in arrays("digits"))
    assert np.isfinite(clone(model).fit(pixels, digits).predict_log_proba(pixels)).all()


@every_model
def test_a_point_far_away(model):
    fitted, far = (
        clone(model).fit(X, y),
        X.iloc[:2] + np.array([[1e6], [-1e6]]) * X.std().to_numpy(),
    )
    scores = fitted.predict_log_proba(far)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(fitted.predict_proba(far).sum(axis=1), 1)
    if not is_bayesian(model) and not isinstance(model, gc.StudentDA):  # those have heavy tails
        assert scores.min() < -1e4


@where(lambda model: "class_prior" in model.get_params())
def test_class_priors(model):
    for bad, message in [
        ([-0.1, 0.6, 0.5], "negative"),
        ([0.5, 0.5], "length 2"),
        ([0.5, 0.5, 0.5], "sum to 1"),
        ({"rose": 1.0}, "unknown label 'rose'"),
        ({y[0]: 0.5}, "no value"),
        ("equal", "'uniform'"),
    ]:
        with pytest.raises(ValueError, match=message):
            proba(clone(model).set_params(class_prior=bad), X)
    result = proba(clone(model).set_params(class_prior=np.array([0, 0.5, 0.5])), X)
    assert (result[:, 0] == 0).all()
    np.testing.assert_allclose(result.sum(axis=1), 1)


@where(
    lambda model: (
        "class_prior" in model.get_params()
        and not isinstance(model, NaiveBayes)
        and not isinstance(model, gc.Stack)
    )
)
def test_the_class_prior_leaves_the_covariance_alone(model):
    skewed = clone(model).set_params(class_prior=[0.8, 0.1, 0.1]).fit(X, y)
    spread = "covariance_" if hasattr(skewed, "covariance_") else "variances_"
    np.testing.assert_allclose(getattr(skewed, spread), getattr(clone(model).fit(X, y), spread))


@every_model
@pytest.mark.parametrize("absent", [np.nan, None, pd.NA])
def test_missing_values_at_prediction(model, absent):
    fitted = clone(model).fit(X, y)
    new = X.iloc[:3].astype(object)
    new.iloc[0, :], new.iloc[1, 2] = absent, absent
    result = fitted.predict_proba(new)
    np.testing.assert_allclose(result[0], fitted.class_prior_)
    np.testing.assert_allclose(result[2], fitted.predict_proba(X.iloc[[2]])[0])
    assert result[1].argmax() == 0


def with_infinity():
    table = X.copy()
    table.iloc[4, 1] = np.inf
    return table


@every_model
@pytest.mark.parametrize(
    ("table", "labels", "options", "message"),
    [
        (X, np.where(np.arange(len(y)) == 7, None, y), {}, "missing labels.* 7"),
        (X, np.zeros(len(y), int), {}, "only one class"),
        (X, NOISE, {}, "continuous"),
        (X, y[1:], {}, "75 rows, but y has 74"),
        (with_infinity(), y, {}, "infinity.*'b'"),
        (X, y, {"sample_weight": np.full(len(y), 1 / len(y))}, "Rescale"),
        (X, y, {"sample_weight": -np.ones(len(y))}, "at least 0"),
        (X.set_axis(list("abca"), axis=1), y, {}, "several columns named 'a'"),
    ],
)
def test_faults_are_named_and_lose_nothing(model, table, labels, options, message):
    fitted = clone(model).fit(X.iloc[::2], y[::2])
    before = fitted.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        fitted.fit(table, labels, **options)
    np.testing.assert_array_equal(fitted.predict_proba(X), before)


@where(lambda model: "Mixed" not in repr(model) and not isinstance(model, gc.Stack))
def test_text_in_a_numeric_model(model):
    with pytest.raises(ValueError, match=r"'note'.*MixedNB"):
        proba(model, X.assign(note=y.astype(str)))


@every_model
def test_labels_come_back_as_given(model):
    codes = pd.factorize(y)[0]
    for labels in (
        np.array([-7, 3, 400])[codes],
        codes > 0,
        pd.Categorical.from_codes(codes, ["z", "é", "NA", "unused"]),
        pd.Series(codes, dtype="Int64"),
    ):
        predicted = clone(model).fit(X, labels).predict(X).tolist()
        assert predicted[0] == labels[0]
        assert type(predicted[0]) is type(np.asarray(labels).tolist()[0])


@pytest.mark.parametrize("n_classes", [127, 128, 129, 300])
def test_many_classes_that_appear_late(n_classes):
    labels = np.arange(300_000) * n_classes // 300_000
    model = gc.DiagonalLDA().fit(labels[:, None] + np.resize([0.1, -0.1], (300_000, 1)), labels)
    np.testing.assert_allclose(model.means_[:, 0], np.arange(n_classes), atol=1e-3)


@every_model
def test_columns_are_matched_by_name(model):
    fitted = clone(model).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X[list("dcab")]), fitted.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks the column 'b'.*'B'"):
        fitted.predict(X.rename(columns={"b": "B"}))
    with pytest.raises(ValueError, match=r"infinity.*'b'"):
        fitted.predict(with_infinity())


@pytest.mark.slow
def test_jobs_beyond_the_memory_are_refused_at_once():
    rows = np.broadcast_to(np.arange(200_000.0), (400_000, 200_000))
    with pytest.raises(MemoryError, match=r"200,000 features would need [\d,]+ GB.*diagonal"):
        gc.LDA().fit(rows, np.arange(400_000) % 2)
    with pytest.raises(MemoryError, match=r"10,000,000 rows would need.*predict_uncertainty"):
        gc.BayesianLDA().fit(X, y).predict_proba_draws(np.broadcast_to(1.0, (10**7, 4)))


@every_model
def test_score_refuses_labels_that_cannot_be_those_of_the_rows(model):
    names = np.array(["a", "b", "c"])[y]
    fitted = clone(model).fit(X, names)
    with pytest.raises(ValueError, match=f"{len(X)} rows, but y has 1 labels"):
        fitted.score(X, y[:1])
    with pytest.raises(ValueError, match="y holds 0, 1, 2, but the classes are"):
        fitted.score(X, y)
    assert fitted.score(X[:2], ["another", "a"]) == 0.5


@where(lambda model: "inference" in model.get_params())
@pytest.mark.parametrize("inference", [object(), np.array(["auto"]), None, "NUTS"])
def test_inference_must_be_a_known_word(model, inference):
    with pytest.raises(ValueError, match="inference must be"):
        clone(model).set_params(inference=inference).fit(X, y)


@every_model
@pytest.mark.parametrize("formula", [None, "~ ."])
def test_labels_that_are_a_column_of_x_are_no_feature(model, formula):
    frame = X.assign(kind=y)
    with pytest.warns(UserWarning, match="'kind' holds the labels"):
        fitted = clone(model).set_params(formula=formula).fit(frame, frame["kind"])
    assert "kind" not in fitted.feature_names_in_


@pytest.mark.slow
@every_model
@pytest.mark.filterwarnings("ignore:Stepwise passes over")
def test_a_class_without_any_value_of_a_column(model):
    gaps = X.assign(a=X["a"].mask(y == y[0]))
    if is_bayesian(model) or isinstance(model, gc.ShrunkenCentroids | gc.Stepwise):
        assert np.isfinite(clone(model).fit(gaps, y).predict_proba(X)).all()
    else:
        with pytest.raises(NotEstimableError, match="no observed value of 'a'"):
            clone(model).fit(gaps, y)
