"""What users assume of every classifier. A family joins by its entry in the catalogue."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

import genclass as gc
from genclass.classifiers.catalogue import classifiers
from tests.examples import fits_slowly, random_table

pytestmark = pytest.mark.filterwarnings(
    "ignore:Ignoring", "ignore::sklearn.exceptions.ConvergenceWarning"
)
MODELS = [form() for form in classifiers().values()]
MODELS += [gc.Stack(), gc.Stepwise(), gc.BayesianLDA(warp="auto"), gc.QDA(shrinkage="auto")]


def cases():
    """Three tables for each classifier, or one if it needs a sampler."""
    for model in MODELS:
        is_sampled = getattr(model, "needs_sampling", False)
        group = [pytest.mark.xdist_group(repr(model))] * is_sampled
        for seed in range(1 if is_sampled else 3):
            marks = group + [pytest.mark.slow] * (is_sampled or seed > 0 or fits_slowly(model))
            yield pytest.param((model, seed), id=f"{model!r}-{seed}", marks=marks)


class Case:
    """A classifier, a table, and its probabilities for some new rows."""

    def __init__(self, model, seed):
        is_bayesian = hasattr(model, "predict_uncertainty")
        self.model = clone(model).set_params(**{"random_state": 0} if is_bayesian else {})
        self.X, self.y, self.new, self.rng = random_table(seed)
        self.fitted = self.fit(self.X, self.y)
        self.proba = self.fitted.predict_proba(self.new)

    def fit(self, X, y, **options):
        return clone(self.model).fit(X, y, **options)

    def check(self, fitted, new, classes=slice(None), expected=None):
        """To six digits, or within Monte Carlo error if a sampler ran."""
        inference = getattr(getattr(fitted, "model_", fitted), "inference_", "exact")
        tolerance = 1e-6 if inference == "exact" else 0.05
        expected = self.proba if expected is None else expected
        assert_allclose(fitted.predict_proba(new)[:, classes], expected, atol=tolerance)


@pytest.fixture(scope="module", params=cases())
def case(request):
    return Case(*request.param)


def test_the_order_of_the_rows(case):
    case.check(case.fit(case.X[::-1], case.y[::-1]), case.new)


@pytest.mark.slow
def test_the_order_of_rows_with_missing_cells(case):
    X, order = case.X.copy(), np.random.default_rng(0).permutation(len(case.y))
    X[::7, 0] = np.nan
    expected = case.fit(X, case.y).predict_proba(case.new)
    case.check(case.fit(X[order], case.y[order]), case.new, expected=expected)


def test_the_order_of_the_columns(case):
    case.check(case.fit(case.X[:, ::-1], case.y), case.new[:, ::-1])


def test_the_names_of_the_labels(case):
    case.check(case.fit(case.X, np.array(list("zyxw"))[case.y]), case.new, slice(None, None, -1))


def test_the_units(case):
    # Isotropic features share a variance, and shrunken centroids an offset, so they share a unit.
    is_shared = case.fitted.__dict__.get("fit_") and case.fitted.fit_.form.shape == "isotropic"
    is_shared = is_shared or isinstance(case.model, gc.ShrunkenCentroids)
    units = 10 ** np.random.default_rng(0).uniform(-6, 6, 1 if is_shared else case.X.shape[1])
    case.check(case.fit((case.X + 5) * units, case.y), (case.new + 5) * units)


def test_a_constant_column(case):
    X, new = (np.insert(table, 1, 0.1, axis=1) for table in (case.X, case.new))
    case.check(case.fit(X, case.y), new)


@pytest.mark.parametrize(
    "gap", [0, pytest.param(np.nan, marks=pytest.mark.slow)], ids=["complete", "with missing cells"]
)
def test_whole_weights_are_repeats(case, gap):
    X = case.X.copy()
    X[::7, 0] += gap
    weights = np.random.default_rng(0).integers(1, 4, len(case.y))
    weights[0] = 0
    expected = case.fit(X.repeat(weights, 0), case.y.repeat(weights)).predict_proba(case.new)
    case.check(case.fit(X, case.y, sample_weight=weights), case.new, expected=expected)


def test_a_row_alone_or_in_a_batch(case):
    new = case.new.copy()
    new[0, 0] = np.nan
    alone = [case.fitted.predict_proba(row[None])[0] for row in new]
    assert_allclose(alone, case.fitted.predict_proba(new), atol=1e-9)
    assert_allclose(gc.typicality(case.fitted, new[1:2]), gc.typicality(case.fitted, new)[1:2])


@pytest.mark.filterwarnings("ignore:For .* effective draws")
def test_one_seed_twice(case):
    again = case.fit(case.X, case.y)
    assert_array_equal(again.predict_proba(case.new), case.proba)
    assert gc.assign(again, case.new).equals(gc.assign(case.fitted, case.new))


@pytest.mark.filterwarnings("ignore:For .* effective draws")
def test_saving(case, tmp_path):
    gc.save(case.fitted, tmp_path / "model.nc")
    for copy in gc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(case.fitted)):
        assert_array_equal(copy.predict_proba(case.new), case.proba)
        assert gc.assign(copy, case.new).equals(gc.assign(case.fitted, case.new))


@pytest.mark.slow
def test_masked_cells_are_missing(case):
    X, new = case.X.copy(), case.new.copy()
    X[::7, 0] = new[0, 0] = -9999
    X, new = (np.ma.masked_equal(table, -9999) for table in (X, new))
    expected = case.fit(X.filled(np.nan), case.y).predict_proba(new.filled(np.nan))
    assert_array_equal(case.fit(X, case.y).predict_proba(new), expected)
    with pytest.raises(ValueError, match=r"missing labels \(NaN\) in rows 3,"):
        case.fit(case.X, np.ma.masked_where(np.arange(len(case.y)) == 3, case.y))


def test_a_column_that_equals_the_labels_is_left_out(case):
    X, new = (pd.DataFrame(table).add_prefix("x") for table in (case.X, case.new))
    with pytest.warns(UserWarning, match="'copy' holds the labels"):
        case.check(case.fit(X.assign(copy=case.y), case.y), new)


@pytest.mark.parametrize("role", ["y", "sample_weight", "groups"])
def test_a_series_in_another_order_is_refused(case, role):
    given = {"y": case.y, role: pd.Series(case.y + 1)[::-1]}
    with pytest.raises(ValueError, match=r"loc\[X.index\].*to_numpy"):
        case.fit(pd.DataFrame(case.X), **given)


def test_levels_in_an_order_of_their_own(case):
    levels = np.unique(case.y)[::-1].tolist()
    fitted = case.fit(case.X, pd.Categorical(case.y, levels))
    case.check(fitted, case.new)
    shares = dict.fromkeys(levels, 1 / len(levels))
    assert np.isfinite(fitted.predict_proba(case.new, class_prior=shares)).all()
    with pytest.raises(ValueError, match="class_prior is a plain list"):
        fitted.predict_proba(case.new, class_prior=list(shares.values()))
    with pytest.raises(ValueError, match="costs is a plain list"):
        gc.decide(fitted, case.new, 1 - np.eye(len(levels)))
    assert gc.class_shares(fitted, case.X).index.tolist() == levels
    assert np.isfinite(gc.log_likelihood_ratio(fitted, case.new, 0, 1)["value"]).all()


def test_survey_weights_are_refused_wherever_uncertainty_is_stated(case):
    weights = np.random.default_rng(0).uniform(50, 500, len(case.y))
    if case.model.has_intervals:
        with pytest.raises(ValueError, match=r"survey.*sample_weight.mean"):
            case.fit(case.X, case.y, sample_weight=weights)
    else:
        assert case.fit(case.X, case.y, sample_weight=weights).score(case.X, case.y) > 0


def test_an_exact_constraint_is_no_evidence(case):
    fitted = getattr(case.fitted, "reference_", case.fitted)
    if not hasattr(fitted, "fit_") or fitted.fit_.form.shape != "full":
        pytest.skip("it takes the features one by one")
    X, new = (np.c_[table, 100 - table.sum(axis=1)] for table in (case.X, case.new))
    fitted, mirrored = case.fit(X, case.y), case.fit(X[:, ::-1], case.y)
    rounded = new.round(4)
    assert_allclose(fitted.predict_proba(rounded), fitted.predict_proba(new), atol=0.01)
    assert_allclose(gc.typicality(fitted, rounded), gc.typicality(fitted, new), atol=0.01)
    if X.shape[1] > 2:  # of a column and its mirror image, either may be kept
        rounded[:4, 0] = rounded[:2, -1] = np.nan
        case.check(mirrored, rounded[:, ::-1], expected=fitted.predict_proba(rounded))


@pytest.mark.parametrize("model", [m for m in MODELS if type(m) is not gc.Stepwise], ids=repr)
@pytest.mark.slow
def test_typicality_holds_groups_out(model):
    """With few sites for its features, a fit knows its own sites far better than new ones."""
    rng, site = np.random.default_rng(0), np.arange(212).repeat(10)
    X, y = 2 * rng.normal(size=(212, 8))[site] + rng.normal(size=(len(site), 8)), site % 2
    seen = site < 12
    short_runs = {"random_state": 0, "draws": 200} if model.has_intervals else {}
    model = clone(model).set_params(**short_runs)
    fitted = model.fit(X[seen], y[seen], groups=site[seen].astype(str).astype(object))
    assert (gc.typicality(fitted, X[~seen]).max(axis=1) < 0.01).mean() < 0.08


def test_the_bars_of_an_explanation_sum_to_the_log_likelihood_ratio(case):
    row = case.new[:1]
    verdict = gc.assign(case.fitted, row).iloc[0]
    ratio = gc.log_likelihood_ratio(case.fitted, row, verdict["predicted"], verdict["runner_up"])
    bars = gc.plot_explanation(case.fitted, row, max_features=1).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(ratio["value"].item(), abs=1e-6)


def test_a_recalibrated_model_has_every_finding_and_saves(case, tmp_path):
    model = gc.recalibrate(case.fitted, case.X, case.y)
    evidence = case.fitted.predict_log_proba(case.new) - np.log(case.fitted.class_prior_)
    expected = softmax(np.log(model.class_prior_) + evidence / model.temperatures_, axis=1)
    with warnings.catch_warnings(action="ignore"):  # that some files give rows away
        gc.save(model, tmp_path / "model.nc")
    assert_allclose(gc.load(tmp_path / "model.nc").predict_proba(case.new), expected, atol=1e-8)
    with warnings.catch_warnings(action="ignore"):  # that a sampler's draws are few
        table = gc.assign(model, case.new[:2])
    assert table["lower"].notna().all() == case.fitted.has_intervals
    assert_allclose(gc.typicality(model, case.new), gc.typicality(case.fitted, case.new))
