"""MixedNB and the exact BayesianMixedNB, against R, SciPy and refits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import genclass as gc
from tests.examples import arrays, gap_from_r, load
from tests.families.naive.test_kernel import refitted

COUNTS = {"visits": "poisson"}
MODELS = [
    gc.MixedNB(densities=COUNTS | {"wait": "kernel"}),
    gc.BayesianMixedNB(densities=COUNTS, smoothing=0.5, random_state=0),
]
both_forms = pytest.mark.parametrize("model", MODELS, ids=["plug-in", "Bayesian"])


def table(n=45, missing_share=0.1):
    """A column of every kind, and a level that only row 7 has."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 3
    X = pd.DataFrame(
        {
            "height": rng.normal(y),
            "colour": np.array(["red", "green", "blue", "white"])[y + rng.integers(2, size=n)],
            "visits": rng.poisson(2 * y),
            "member": pd.array(rng.random(n) < 0.2 + 0.3 * y),
            "wait": rng.gamma(2 + y),
        }
    ).mask(rng.random((n, 5)) < missing_share)
    X.loc[7, "colour"] = "amber"
    return X, np.array(list("abc"))[y]


X, y = table()


@pytest.mark.parametrize("name", ["penguins_mixed", "house_votes"])
def test_raw_tables_match_r(name):
    X, y = load(name)
    model = gc.MixedNB().fit(X, y)
    assert gap_from_r(name, "naive_bayes_laplace1", model.predict_proba(X), model.classes_) < 1e-8
    assert gc.BayesianMixedNB().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("name", ["penguins_mixed", "house_votes"])
def test_raw_tables_can_be_compared(name):
    models = {"plug-in": gc.MixedNB(), "bayes": gc.BayesianMixedNB()}
    assert (gc.compare(*load(name), models).table["error"] < 0.11).all()


@pytest.mark.parametrize(
    ("mixed", "pure"),
    [
        (gc.MixedNB(ddof=0), gc.GaussianNB(ddof=0)),
        (gc.MixedNB(densities="kernel", adjust=2), gc.KernelNB(adjust=2)),
        (gc.BayesianMixedNB(), gc.BayesianGaussianNB()),
        (
            gc.BayesianMixedNB(prior=gc.ReferencePrior()),
            gc.BayesianGaussianNB(prior=gc.ReferencePrior()),
        ),
    ],
)
def test_one_kind_gives_that_model(mixed, pure):
    X, y = (values[::3] for values in arrays("iris"))
    assert_allclose(mixed.fit(X, y).predict_proba(X), pure.fit(X, y).predict_proba(X))
    assert_allclose(gc.typicality(mixed, X), gc.typicality(pure, X))
    assert_allclose(gc.loo_proba(mixed, X, y), gc.loo_proba(pure, X, y), atol=1e-9)


def test_plug_in_is_the_product_of_its_columns():
    model = gc.MixedNB(densities=COUNTS, smoothing=2).fit(X.iloc[:, :3], y)
    new = pd.DataFrame({"height": [0.4], "colour": ["blue"], "visits": [3]})
    for k, (_, own) in enumerate(X.groupby(y)):
        rate = max(own["visits"].sum(), 0.5) / own["visits"].count()  # class a has no event
        blue = ((own["colour"] == "blue").sum() + 2) / (own["colour"].count() + 2 * 5)
        normal = stats.norm(own["height"].mean(), own["height"].std())
        expected = normal.pdf(0.4) * blue * stats.poisson.pmf(3, rate) / 3
        assert model.predict_joint_log_proba(new)[0, k] == pytest.approx(np.log(expected))
        assert model.level_probabilities_["colour"]["blue"].iloc[k] == pytest.approx(blue)
        assert_allclose(model.rates_[k], [np.nan, np.nan, rate])
        assert_allclose(model.means_[k], [normal.mean(), np.nan, np.nan])
        assert_allclose(model.variances_[k], [normal.var(), np.nan, np.nan])


def test_counts_have_a_negative_binomial_predictive():
    model = gc.BayesianMixedNB(densities="poisson").fit(X[["visits"]], y)
    events, rows = X.groupby(y)["visits"].agg(["sum", "count"]).to_numpy().T
    exposure, counts = rows + 1 / X["visits"].mean(), np.array([[0], [4], [500]])
    expected = stats.nbinom.logpmf(counts, events + 1, exposure / (exposure + 1))
    assert_allclose(model.predict_joint_log_proba(counts), expected + np.log(1 / 3))


def test_kinds_go_by_type_name_or_position():
    frame = X.assign(grade=pd.Categorical(np.arange(45) % 4), size=np.arange(45))
    kinds = gc.MixedNB(densities={2: "poisson", "size": "kernel"}).fit(frame, y).kinds_
    assert [kind[0] for kind in kinds.values()] == list("ncpcnck")


@both_forms
def test_any_container_gives_the_same_model(model):
    expected = clone(model).fit(X, y).predict_proba(X)
    by_position = {X.columns.get_loc(name): kind for name, kind in model.densities.items()}
    for table, options in [
        (pl.from_pandas(X), {}),
        (X.astype({"colour": pd.CategoricalDtype(["?", *X["colour"].dropna().unique()])}), {}),
        (X.to_numpy(), {"densities": by_position}),
        (X.assign(label=y), {"formula": "label ~ ."}),
    ]:
        found = clone(model).set_params(**options).fit(table, y).predict_proba(table)
        assert_allclose(found, expected)


@both_forms
def test_a_marginal_is_the_density_with_the_rest_missing(model):
    model = clone(model).fit(X, y)
    matrix, densities = model.design_matrix(X.dropna()), model.densities_
    for j in range(5):
        masked = np.where(np.arange(5) == j, matrix, np.nan)
        alone = densities.marginal(np.array([j])).log_density(matrix[:, [j]])
        assert_allclose(alone, densities.log_density(masked), atol=1e-12)


@both_forms
def test_an_unseen_level_is_missing(model):
    model = clone(model).fit(X, y)
    with pytest.warns(UserWarning, match="'colour' has the value 'pink'"):
        unseen = model.predict_proba(X.assign(colour="pink"))
    assert_allclose(unseen, model.predict_proba(X.assign(colour=None)))
    assert_allclose(unseen, clone(model).fit(X.drop(columns="colour"), y).predict_proba(X))
    assert_allclose(model.predict_proba(X.head(1).map(lambda _: None))[0], model.class_prior_)


@both_forms
def test_weights_are_repeats(model):
    weights = np.random.default_rng(0).integers(4, size=len(y))
    weights[7] = 0
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeated = clone(model).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert "amber" not in weighted.level_probabilities_["colour"]
    assert_allclose(weighted.predict_proba(X.drop(7)), repeated.predict_proba(X.drop(7)))


@pytest.mark.slow
@both_forms
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("formula", [None, "label ~ . - label"])
def test_levels_and_classes_may_arrive_in_any_batch(model, formula):
    frame = X if formula is None else X.assign(label=y)
    whole = clone(model).set_params(formula=formula).fit(frame, y)
    batches = clone(whole)
    for count, i in enumerate(np.argsort(y, kind="stable")[::-1]):
        batches.partial_fit(frame.iloc[[i], :: -1 if count % 2 else 1], y[[i]])
    assert_allclose(batches.predict_proba(frame), whole.predict_proba(frame))
    pd.testing.assert_frame_equal(*(m.level_probabilities_["colour"] for m in (batches, whole)))


@both_forms
def test_a_failed_batch_adds_no_level(model):
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="whole numbers"):
        model.partial_fit(X.assign(colour="pink", visits=-1), y)
    assert "pink" not in model.level_probabilities_["colour"]


def test_a_class_that_is_announced_but_absent():
    model = clone(MODELS[0]).partial_fit(X, y, classes=list("abcd"))
    assert_allclose(model.predict_proba(X)[:, :3], clone(model).fit(X, y).predict_proba(X))
    model = clone(model).set_params(class_prior="uniform").partial_fit(X, y, classes=list("abcd"))
    with pytest.raises(ValueError, match="Class 'd' has no rows"):
        model.predict(X)


@both_forms
def test_a_class_without_values_of_a_column(model):
    incomplete = X.assign(visits=X["visits"].mask(y == "b"))
    if isinstance(model, gc.MixedNB):
        with pytest.raises(gc.NotEstimableError, match="'b' has no observed value of 'visits'"):
            clone(model).fit(incomplete, y)
    else:
        assert clone(model).fit(incomplete, y).rates_[1, 2] == pytest.approx(
            incomplete["visits"].mean()
        )


def test_without_smoothing_a_level_can_rule_a_class_out():
    model = gc.MixedNB(smoothing=0).fit(X, y)
    assert_allclose(model.predict_proba(X.head(1).assign(colour="red")), [[1, 0, 0]])


@pytest.mark.slow
@both_forms
@pytest.mark.filterwarnings("ignore:Column", "ignore:Ignoring")
@pytest.mark.parametrize("rare", [False, True], ids=["formulas", "with a refit"])
def test_leave_one_out_equals_refits(model, rare):
    # Without row 7, the last two are constant: a normal one then takes a refit, with a level less.
    frame = X.assign(flag=X.index == 7, **({"spike": 1.5 * (X.index == 7)} if rare else {}))
    if model.has_intervals:  # a prior that the data choose is chosen by folds, not row by row
        stated = gc.ConjugatePrior(mean=0, mean_strength=1, covariance=1, covariance_strength=3)
        model = clone(model).set_params(prior=stated)
    fitted = clone(model).fit(frame, y)
    if "kernel" not in fitted.kinds_.values():  # kernels have no closed form
        assert np.isnan(fitted.left_out_log_density(fitted.rows(frame, y))).any() == rare
    assert_allclose(gc.loo_proba(model, frame, y), refitted(model, frame, y), atol=1e-9)


def test_leave_one_out_names_a_fit_that_does_not_exist():
    frame = X.assign(visits=X["visits"].mask(y == "a"))
    frame.loc[0, "visits"] = 1
    with pytest.raises(gc.NotEstimableError, match=r"Without row 0.*'visits'"):
        gc.loo_proba(MODELS[0], frame, y)


@both_forms
def test_samples_follow_the_model(model):
    model = clone(model).partial_fit(X, y)  # whose typicality is the model's own, uncalibrated
    points, labels = model.sample(30_000, random_state=0)
    shares = pd.crosstab(labels, points["colour"], normalize="index")
    assert_allclose(shares, model.level_probabilities_["colour"], atol=0.02)
    assert_allclose(points.groupby(labels)["visits"].mean(), model.rates_[:, 2], atol=0.06)
    assert_allclose(points.groupby(labels)["height"].mean(), model.means_[:, 0], atol=0.05)
    own = np.asarray(gc.typicality(model, points[:500]))[labels[:500, None] == model.classes_]
    assert stats.kstest(own, "uniform").pvalue > 0.01


def test_intervals_match_draws_weighted_by_the_new_row():
    frame, new = X[["colour", "visits"]], pd.DataFrame({"colour": ["blue"], "visits": [2]})
    model = clone(MODELS[1]).set_params(draws=10_000, class_prior="uniform").fit(frame, y)
    rng, size = np.random.default_rng(0), (200_000, 3)
    blue = (X["colour"] == "blue").groupby(y).sum()
    shares = rng.beta(blue + 0.5, X["colour"].groupby(y).count() - blue + 4 * 0.5, size)
    events, rows = X.groupby(y)["visits"].agg(["sum", "count"]).to_numpy().T
    rates = rng.gamma(events + 1, 1 / (rows + 1 / X["visits"].mean()), size)
    joint = shares * stats.poisson.pmf(2, rates)
    total = joint.sum(axis=1)
    expected = np.quantile(
        joint / total[:, None], [0.05, 0.95], axis=0, weights=total, method="inverted_cdf"
    )
    result = model.predict_uncertainty(new)
    assert_allclose([result["lower"][0], result["upper"][0]], expected, atol=0.01)


def test_draws_average_to_the_prediction():
    model = clone(MODELS[1]).fit(X, y)
    assert_allclose(
        model.predict_proba_draws(X).mean(axis=(0, 1)), model.predict_proba(X), atol=0.02
    )
    colours = model.level_probabilities_["colour"]
    assert_allclose(
        model.density_draws("colour", colours.columns).mean(axis=(0, 1)).T, colours, atol=0.01
    )
    for name in ("visits", "height"):
        alone = X.head(1).map(lambda _: None).assign(**{name: 1})
        expected = np.exp(model.predict_joint_log_proba(alone)) / model.class_prior_
        assert_allclose(model.density_draws(name, [1]).mean(axis=(0, 1)), expected, atol=0.01)
    with pytest.raises(ValueError, match="'age' is not among"):
        model.density_draws("age", [1])


def test_the_twin_sits_at_the_posterior_means():
    model = clone(MODELS[1]).fit(X, y)
    twin, posterior = model.plug_in(), model.to_datatree().posterior.mean(["chain", "draw"])
    assert (type(twin), twin.smoothing) == (gc.MixedNB, 0.5)
    assert_allclose(twin.rates_[:, 2], posterior["rate"].sel(poisson_feature="visits"), rtol=0.05)
    assert_allclose(twin.means_[:, 4], posterior["mu"].sel(normal_feature="wait"), rtol=0.02)
    red = posterior["theta"].sel(level="colour=red")
    assert_allclose(twin.level_probabilities_["colour"]["red"], red, atol=0.01)
    assert (twin.predict(X) == model.predict(X)).mean() > 0.95


def test_a_stated_prior_may_cover_all_columns_or_the_normal_ones():
    for mean in ([5, 0, 0, 0, 7], [5, 7]):
        prior = gc.ConjugatePrior(mean=mean, mean_strength=1e9)
        model = clone(MODELS[1]).set_params(prior=prior).fit(X, y)
        assert_allclose(model.means_[:, [0, 4]], [[5, 7]] * 3, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gc.MixedNB(densities={"age": "poisson"}), "unknown column 'age'"),
        (gc.MixedNB(densities={9: "poisson"}), "unknown column 9"),
        (gc.MixedNB(densities={"wait": "gamma"}), "unknown kind 'gamma'"),
        (gc.MixedNB(densities=["normal"]), "must be a dict"),
        (gc.MixedNB(densities={"wait": "poisson"}), "'wait' is Poisson.*whole numbers"),
        (gc.MixedNB(densities={"colour": "kernel"}), "'colour' is not numeric"),
        (gc.MixedNB(smoothing=-1), "smoothing must be zero or"),
        (gc.MixedNB(ddof=2), "ddof must be"),
        (gc.BayesianMixedNB(smoothing=0), "smoothing must be a positive"),
        (gc.BayesianMixedNB(prior="flat"), "prior must be"),
        (gc.BayesianMixedNB(densities={"wait": "kernel"}, inference="exact"), "a kernel density"),
        (gc.BayesianMixedNB(prior=gc.LKJPrior(), inference="exact"), "LKJPrior"),
        (gc.BayesianKernelNB(prior=gc.ReferencePrior()), "None or a ConjugatePrior"),
        (gc.BayesianKernelNB(roughness=0), "roughness must be a positive"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@both_forms
def test_bad_values(model):
    model = clone(model).fit(X, y)
    for visits, message in [(2.5, "has 2.5"), (np.inf, "infinity.*'visits'")]:
        with pytest.raises(ValueError, match=message):
            model.predict(X.assign(visits=visits))
    with pytest.raises(ValueError, match="'day' holds dates"):
        model.fit(X.assign(day=pd.date_range("2020", periods=45)), y)


@pytest.mark.parametrize("form", [gc.MixedNB, gc.BayesianMixedNB])
@pytest.mark.parametrize("dtype", [int, float, "Int64"])
def test_columns_of_0_and_1_are_categorical(form, dtype):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    flags = pd.DataFrame(rng.random((200, 5)) < 0.03 + 0.05 * labels[:, None]).add_prefix("f")
    numbers = flags.astype(dtype)
    model = form().fit(numbers, labels)
    assert set(model.kinds_.values()) == {"categorical"}
    assert_allclose(model.predict_proba(numbers), form().fit(flags, labels).predict_proba(flags))
    assert_allclose(gc.loo_proba(form(), numbers, labels), gc.loo_proba(form(), flags, labels))
    assert model.summary().tables["Level probabilities"].index[1] == ("f0", 1)
    with pytest.warns(UserWarning, match="'f0' held only 0 and 1"):
        odd = model.predict_proba(numbers.assign(f0=7))
    assert_allclose(odd, model.predict_proba(numbers.assign(f0=np.nan)))
    assert form(densities={"f0": "normal"}).fit(numbers, labels).kinds_["f0"] == "normal"


@pytest.mark.parametrize("form", [gc.MixedNB, gc.BayesianMixedNB])
def test_a_later_batch_can_show_that_0_and_1_were_measurements(form):
    values, labels = np.array([[0], [1], [1], [0], [1], [0], [3], [2.5]]), np.arange(8) % 2
    model = form().partial_fit(values[:6], labels[:6])
    assert model.kinds_ == {"x0": "categorical"}
    model.partial_fit(values[6:], labels[6:])
    assert_allclose(model.predict_proba(values), form().fit(values, labels).predict_proba(values))
    assert model.kinds_ == {"x0": "normal"}
