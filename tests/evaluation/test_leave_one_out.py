import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genclass as gc
from tests.examples import arrays, gap_from_r, load
from tests.normal_classes import means_apart, normal_classes

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring")

PLUG_INS = [gc.LDA, gc.QDA, gc.DiagonalLDA, gc.GaussianNB, gc.IsotropicLDA, gc.MinimumDistance]
TWINS = [getattr(gc, "Bayesian" + form.__name__) for form in PLUG_INS]
STATED = gc.ConjugatePrior(mean=1, mean_strength=0.5, covariance=2, covariance_strength=3)


def by_refits(model, X, y):
    """Log probabilities from n ordinary fits, with p(y) fixed."""
    shares = clone(model).fit(X, y).class_prior_
    if "class_prior" in model.get_params():
        model = clone(model).set_params(class_prior=shares)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fits = (clone(model).fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(len(y)))
        return np.vstack([fit.predict_log_proba(X[[i]]) for i, fit in enumerate(fits)])


def table(sizes=(14, 9, 21), d=4, missing_share=0.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(len(sizes)), sizes))
    X = rng.normal(size=(len(y), d)) * rng.uniform(0.5, 2, (len(sizes), d))[y] + y[:, None] * 0.7
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y


def assert_equals_refits(model, X, y):
    expected = np.exp(by_refits(model, X, y))
    np.testing.assert_allclose(gc.loo_proba(model, X, y), expected, rtol=0, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        *(form(ddof=ddof) for form in PLUG_INS for ddof in (0, 1)),
        *(form(prior=prior) for form in TWINS for prior in (STATED, gc.ReferencePrior())),
        gc.LDA(shrinkage=1.0),
        gc.QDA(shrinkage=1.0),
        gc.LDA(n_components=1),
        gc.LDA(class_prior=[0.5, 0.5, 0]),
    ],
    ids=repr,
)
def test_equals_refits(model):
    assert_equals_refits(model, *table())


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [gc.LDA(), *(form() for form in PLUG_INS[2:]), *(form(prior=STATED) for form in TWINS[2:])],
    ids=repr,
)
def test_equals_refits_with_missing_cells(model):
    X, y = table(missing_share=0.1)
    X[3] = np.nan
    assert_equals_refits(model, X, y)


@pytest.mark.slow
@pytest.mark.parametrize("form", [gc.LDA, gc.GaussianNB, gc.IsotropicLDA, *TWINS[:4]])
def test_a_row_that_alone_makes_a_column_vary(form):
    X, y = table(sizes=(150, 140))
    X[:, 0], X[y == 0, 1], X[5, 0] = 1.0, 2.0, 3.0
    assert_equals_refits(form(prior=STATED) if form in TWINS else form(), X, y)


@pytest.mark.parametrize("form", TWINS[:2])
def test_equals_refits_on_wide_data(form):
    assert_equals_refits(form(prior=STATED), *table(sizes=(6, 5), d=40))


@pytest.mark.parametrize("form", TWINS[:5])
@pytest.mark.parametrize("d", [1, 40])
def test_the_default_prior_equals_refits_with_a_fold_for_each_row(form, d):
    X, y = table(sizes=(12, 6, 2), d=d)
    X[y == 0] *= 0.01  # in one feature, so tight that the borrowed rows are narrowed
    assert_equals_refits(form(), X, y)


@pytest.mark.parametrize("form", TWINS[:5])
def test_an_earlier_posterior_equals_refits(form):
    earlier = form().fit(*table(seed=1)).posterior_
    assert_equals_refits(form(prior=earlier), *table())


TABLES = {
    "iris": lambda: [values[::2] for values in arrays("iris")],
    "sonar": lambda: [values[::3] for values in arrays("sonar")],
    "rare columns": lambda: [values[::20] for values in arrays("spambase")],
    "noise": lambda: (np.random.default_rng(0).normal(size=(40, 100)), np.repeat([0, 1], 20)),
    "wide and unequal": lambda: normal_classes(
        [25, 5, 8], means_apart(3, 150, 6), [[1], [1], [1.2]]
    )[:2],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [*(form() for form in TWINS[:5]), gc.LDA(shrinkage="auto"), gc.QDA(shrinkage="auto")],
    ids=repr,
)
@pytest.mark.parametrize("data", TABLES)
def test_what_is_chosen_does_not_see_the_row(model, data):
    X, y = TABLES[data]()
    own = np.arange(len(y)), np.unique(y, return_inverse=True)[1]
    found = np.log(gc.loo_proba(model, X, y)[own].clip(1e-15))
    exact = by_refits(model, X, y)[own].clip(np.log(1e-15))
    assert abs(found.sum() - exact.sum()) < 0.25 * exact.std() * np.sqrt(len(y)) + 1e-9


@pytest.mark.parametrize("form", TWINS[:5])
def test_a_long_table_takes_no_refit(form, monkeypatch):
    # With the usual six folds, the prior's choice alone moves these log odds by up to 0.25.
    monkeypatch.setattr("genclass.held_out.cross_fit._ROWS_TIMES_FOLDS", 460 * 20)
    X, y = table(sizes=(260, 200), d=3)
    X[:, 0], X[3, 1] = np.arange(len(y)) == 5, 40
    model, rows = form().fit(X, y), [3, 5, 17]
    found = model.left_out_log_density(model.rows(X, y))
    assert np.isfinite(found).all()
    for i in rows:
        refit = form().fit(np.delete(X, i, 0), np.delete(y, i)).rule().log_density(X[[i]])
        np.testing.assert_allclose(np.diff(found[i]), np.diff(refit[0]), rtol=0.1, atol=0.05)


@pytest.mark.parametrize("name", ["iris_petals", "wine", "crabs", "vehicle", "breast_cancer"])
@pytest.mark.parametrize("form", [gc.LDA, gc.QDA])
def test_matches_mass(form, name):
    X, y = load(name)
    proba = gc.loo_proba(form(), X, y)
    assert gap_from_r(name, f"{form.__name__.lower()}_loo", proba, np.unique(y)) < 1e-8


def test_elpd_sums_the_log_probabilities_of_the_labels():
    X, y = table()
    result, own = gc.loo(gc.QDA(), X, y), np.log(gc.loo_proba(gc.QDA(), X, y)[range(len(y)), y])
    np.testing.assert_allclose(result.elpd_i, own)
    assert result.se == pytest.approx(stats.sem(own) * len(y))
    assert result.p > 0


def test_a_class_of_one_row():
    X, y = table(sizes=(10, 10, 1))
    assert np.isfinite(gc.loo(gc.BayesianQDA(), X, y).elpd)
    with pytest.raises(gc.NotEstimableError, match="Class 2 has 1 row"):
        gc.loo(gc.LDA(), X, y)


def test_a_class_that_is_singular_without_one_row():
    with pytest.raises(gc.NotEstimableError, match=r"Without row \d+.*class 1 is singular"):
        gc.loo(gc.QDA(), *table(sizes=(10, 5)))


@pytest.mark.slow
def test_other_classifiers_are_refitted():
    X, y = table()
    expected = cross_val_predict(
        LogisticRegression(), X, y, cv=LeaveOneOut(), method="predict_proba"
    )
    np.testing.assert_allclose(gc.loo_proba(LogisticRegression(), X, y), expected)


def test_a_pipeline_holds_the_class_prior_fixed():
    X, y = table()
    pipeline = make_pipeline(StandardScaler(), gc.LDA())
    np.testing.assert_allclose(gc.loo_proba(pipeline, X, y), gc.loo_proba(gc.LDA(), X, y))
