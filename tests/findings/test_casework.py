"""assign, explain and class_shares, against brute force and known truth."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import genclass as gc
from benchmarks.shares import coverage
from tests.examples import DATA, arrays, load

FORMULA = "species ~ island + sex + poly(bill_length_mm, 2) + log(body_mass_g) * bill_depth_mm"


def by_deletion(model, X, **population):
    """`explain`, with a prediction for each column."""
    whole = model.predict_log_proba(X, **population)
    each, (first, second) = np.arange(len(X)), np.argsort(-whole, axis=1)[:, :2].T
    lost = {}
    for name in X:
        change = whole - model.predict_log_proba(X.assign(**{name: np.nan}), **population)
        lost[name] = change[each, first] - change[each, second]
    return pd.DataFrame(lost, X.index)


@pytest.mark.parametrize(
    "model",
    [
        gc.LDA(),
        gc.QDA(shrinkage=0.3),
        gc.GaussianNB(),
        gc.StudentDA(dof=5),
        gc.KernelNB(),
        gc.BayesianQDA(),
        gc.BayesianGaussianNB(),
        gc.BayesianIsotropicLDA(),
        gc.MixtureDA(n_subclasses=2, random_state=0),
        gc.BayesianShrunkenCentroids(),
    ],
    ids=repr,
)
def test_explain_is_what_deleting_each_cell_does(model):
    X, y = load("wine")
    model.fit(X, y)
    new = X[::9].mask(np.random.default_rng(0).random((20, 13)) < 0.2)
    new.iloc[0, 1:] = new.iloc[1] = np.nan
    assert_allclose(gc.explain(model, new), by_deletion(model, new), atol=1e-7)


def test_explain_on_wide_data_with_a_constant_column():
    rng, y = np.random.default_rng(0), np.arange(12) % 3
    X = pd.DataFrame(rng.normal(y[:, None], size=(12, 40))).add_prefix("g").assign(g3=1.0)
    with pytest.warns(UserWarning, match="constant"):
        model = gc.BayesianLDA().fit(X, y)
    assert_allclose(gc.explain(model, X + 0.5), by_deletion(model, X + 0.5), atol=1e-7)


@pytest.mark.parametrize(
    "model", [gc.LDA(formula=FORMULA), gc.BayesianMixedNB(formula="species ~ .")], ids=str
)
def test_a_factor_or_a_transformed_column_counts_whole(model):
    penguins = gc.datasets.penguins().dropna()
    new = penguins[::20][list(model.fit(penguins).feature_names_in_)]
    found = gc.explain(model, new, class_prior="uniform")
    assert sorted(found) == sorted(new)
    assert_allclose(found, by_deletion(model, new, class_prior="uniform")[list(found)], atol=1e-7)
    odd = new.assign(bill_length_mm=400.0)
    assert set(gc.assign(model, odd)["oddest_feature"]) == {"bill_length_mm"}


def test_the_table_agrees_with_the_methods_that_it_gathers():
    X, y = load("iris")
    model, new = gc.BayesianQDA(random_state=0).fit(X[::3], y[::3]), X.iloc[[134, 3, 70]]
    table, result = gc.assign(model, new, prob=0.8), model.predict_uncertainty(new, prob=0.8)
    each, order = np.arange(3), np.argsort(-model.predict_proba(new), axis=1)
    assert table.index.tolist() == [134, 3, 70]
    assert table["predicted"].tolist() == model.predict(new).tolist()
    assert table["runner_up"].tolist() == model.classes_[order[:, 1]].tolist()
    for name in ("probability", "lower", "upper"):
        assert_allclose(table[name], result[name].to_numpy()[each, order[:, 0]])
    assert_allclose(table["typicality"], gc.typicality(model, new)[each, order[:, 0]])
    assert gc.assign(gc.QDA().fit(X, y), new)["lower"].isna().all()


@pytest.mark.parametrize(
    "model", [gc.LDA(), gc.BayesianLDA(), gc.BayesianQDA(), gc.BayesianGaussianNB(), gc.KernelNB()]
)
def test_typos_fit_no_class_and_the_feature_is_named(model):
    train, new = (pd.read_csv(DATA / "cases" / f"typos_{part}.csv") for part in ("train", "new"))
    table = gc.assign(model.fit(train[["len", "mass"]], train["y"]), new)
    assert table["fits_no_class"].tolist() == [False, True, True, True]
    assert table["oddest_feature"][1:].tolist() == ["mass", "len", "mass"]


def test_the_oddest_feature_may_be_odd_only_beside_the_others():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 4)) + 9 * y[:, None]
    table = gc.assign(gc.LDA().fit(X, y), [[1.5, 1.5, 0, 1.5], [np.nan] * 4])
    assert table["oddest_feature"][0] == "x2"
    assert table["oddest_feature"].isna()[1]
    assert table["fits_no_class"].tolist() == [True, False]


def test_fragments_and_candidates():
    X, y = load("iris")
    model, fragment = gc.BayesianLDA(random_state=0).fit(X, y), X.iloc[[100], :2]
    padded = fragment.reindex(columns=X.columns)
    pd.testing.assert_frame_equal(gc.assign(model, fragment), gc.assign(model, padded))
    with pytest.raises(ValueError, match="misspelling"):
        gc.assign(model, fragment.rename(columns=str.upper))
    only = dict.fromkeys(model.classes_[:1].tolist(), 1.0)
    row = gc.assign(model, X.iloc[[100]], class_prior=only).iloc[0]
    assert (row["typicality"] < 0.01, row["fits_no_class"]) == (True, False)
    assert pd.isna(row["runner_up"])
    with pytest.raises(ValueError, match="two candidates"):
        gc.explain(model, fragment, class_prior=only)


def test_known_densities():
    rule = gc.BayesRule({"a": [stats.expon(), stats.norm()], "b": [stats.gamma(3), stats.norm()]})
    new = np.array([[0.2, 6.0], [30.0, 0.1]])
    assert gc.assign(rule, new)["oddest_feature"].tolist() == ["x1", "x0"]
    ratio = stats.expon.logpdf(new[:, 0]) - stats.gamma(3).logpdf(new[:, 0])
    assert_allclose(gc.explain(rule, new), np.c_[np.abs(ratio), [0, 0]], atol=1e-12)


def test_the_picture_shows_the_weightiest_features():
    X, y = load("wine")
    model, row = gc.LDA().fit(X, y), X.iloc[[70]]
    ax, lost = gc.plot_explanation(model, row, max_features=4), gc.explain(model, row).iloc[0]
    top = lost[lost.abs().nlargest(4).index]
    assert_allclose([bar.get_width() for bar in ax.patches[:4]], top)
    names = [label.get_text().split(" = ")[0] for label in ax.get_yticklabels()]
    assert names == [*top.index, "9 more", "shared"]
    assert len(gc.plot_explanation(model, X.iloc[70, :3]).patches) == 4
    assert len(gc.plot_explanation(model, row.to_numpy()).patches) == 12
    with pytest.raises(ValueError, match="178 rows"):
        gc.plot_explanation(model, X)
    with pytest.raises(ValueError, match="max_features"):
        gc.plot_explanation(model, row, max_features=0)


@pytest.mark.slow
@pytest.mark.parametrize("n", [15, 200])
def test_the_intervals_of_shares_cover_the_population(n):
    assert 0.85 <= coverage(gc.BayesianLDA(), n, 4, 2.0, [0.6, 0.3, 0.1], 300, repeats=100) <= 0.95


def test_classes_that_do_not_overlap_get_wilsons_interval():
    rule = gc.BayesRule({k: stats.norm(100 * k) for k in range(3)})
    table = gc.class_shares(rule, [0.0] * 15 + [100.0] * 5)
    expected = [stats.binomtest(k, 20).proportion_ci(0.9, "wilson") for k in (15, 5, 0)]
    assert_allclose(table, np.c_[[0.75, 0.25, 0], expected], atol=1e-5)


def test_a_batch_with_an_unknown_class_is_warned_of():
    X, y = arrays("penguins")
    known = np.flatnonzero(y != "Chinstrap" if y.dtype == object else y != 1)
    model = gc.BayesianLDA().fit(X[known[::2]], y[known[::2]])
    with warnings.catch_warnings(action="error"):
        gc.class_shares(model, X[known[1::2]])
    with pytest.warns(UserWarning, match="rows fit no class"):
        gc.class_shares(model, X)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        gc.Stack(formula="species ~ .", draws=100, random_state=0),
        gc.Stepwise(gc.BayesianLDA(draws=100), max_features=2, formula="species ~ ."),
        gc.BayesianLDA(formula="species ~ .", warp="auto", draws=100),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_finding_takes_a_model_that_wraps_others(model):
    penguins = gc.datasets.penguins().dropna()
    new = penguins[1::2].drop(columns="species")
    model.fit(penguins[::2])
    table, few = gc.assign(model, new), new[::25]
    assert table["predicted"].tolist() == gc.decide(model, new)["choice"].tolist()
    assert (table["lower"] <= table["upper"]).all()
    assert 0.01 < np.mean(table["typicality"] < 0.05) < 0.1
    assert_allclose(gc.explain(model, few)[list(new)], by_deletion(model, few), atol=1e-6)
    typo = gc.assign(model, few.assign(bill_length_mm=few["bill_length_mm"] * 10))
    assert typo["fits_no_class"].all()
    assert set(typo["oddest_feature"]) == {"bill_length_mm"}
    truth = penguins["species"][1::2].value_counts(normalize=True).sort_index()
    shares = gc.class_shares(model, new)
    assert truth.between(shares["lower"], shares["upper"]).all()
    evidence = gc.log_likelihood_ratio(model, few, "Adelie", "Gentoo")
    scores = model.predict_log_proba(few, class_prior="uniform")
    assert_allclose(evidence["value"], scores[:, 0] - scores[:, 2])
    assert (evidence["lower"] < evidence["upper"]).all()


@pytest.mark.slow
def test_a_stack_with_members_from_elsewhere():
    X, y = load("iris")
    forest = RandomForestClassifier(5, random_state=0)
    model = gc.Stack([gc.LDA(), forest]).fit(X, y)
    assert_allclose(gc.explain(model, X[::20]), by_deletion(model, X[::20]), atol=1e-7)
    with pytest.raises(TypeError, match="No member"):
        gc.typicality(gc.Stack([forest]).fit(X, y), X)
    with pytest.raises(ValueError, match="imputer"):
        gc.explain(gc.Stack([LogisticRegression(max_iter=500)]).fit(X, y), X)


@pytest.mark.slow
def test_a_stack_on_an_array_with_text():
    penguins = gc.datasets.penguins().dropna()[::3]
    X = penguins[["island", "bill_length_mm"]].to_numpy()
    model = gc.Stack(draws=50).fit(X, penguins["species"].to_numpy())
    assert list(gc.explain(model, X[:2])) == ["x0", "x1"]
    assert gc.assign(model, X[:2])["oddest_feature"].isin(["x0", "x1"]).all()


def test_shares_count_the_rows_of_an_earlier_study():
    X, y = arrays("iris")
    first = gc.BayesianLDA().fit(X[::2], y[::2])
    second = gc.BayesianLDA(prior=first.posterior_).fit(X[1:20:2], y[1:20:2])  # of one class
    shares = gc.class_shares(second, X)
    assert_allclose(shares["share"], 1 / 3, atol=0.03)
    assert_allclose(shares, gc.class_shares(first, X), atol=0.02)
    assert_allclose(gc.estimate_class_prior(second, X), shares["share"], atol=1e-3)
    with pytest.raises(gc.NotEstimableError, match="two classes"):
        gc.canonical_analysis(second)


def test_a_calibrated_stepwise_has_the_typicality_of_its_model():
    X, y = arrays("iris")
    stack = gc.Stack([gc.Stepwise()]).fit(X, y)
    assert_allclose(gc.typicality(stack, X), gc.typicality(gc.Stepwise().fit(X, y), X))
