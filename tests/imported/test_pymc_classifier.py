"""A PyMC model of one's own as a classifier."""

import pickle
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import genclass as gc
from genclass.mcmc import sampler
from tests.imported import extensions
from tests.imported.extensions import FEATURES, table

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pymc-classifier")]

SHORT = {"chains": 2, "draws": 500, "random_state": 0}
X, y = table("sites", 60, 0)
FIT = gc.BayesianLDA(random_state=0).fit(X[FEATURES], y)


@pytest.fixture(scope="module")
def plain():
    return gc.PyMCClassifier(FIT.to_pymc(X[FEATURES], y), random_state=0).fit(X, y)


def test_it_agrees_with_the_fit_that_it_came_from(plain):
    new = table("sites", 50, 1)[0]
    ours, exact = plain.predict_uncertainty(new), FIT.predict_uncertainty(new[FEATURES])
    for name, error in ("probability", 0.01), ("lower", 0.025), ("upper", 0.025):
        np.testing.assert_allclose(ours[name], exact[name], atol=error)
    prior = {"no": 0.9, "yes": 0.1}
    expected = FIT.predict_proba(new[FEATURES], class_prior=prior)
    np.testing.assert_allclose(plain.predict_proba(new, class_prior=prior), expected, atol=0.01)
    np.testing.assert_allclose(plain.class_prior_, FIT.class_prior_, atol=0.01)
    np.testing.assert_allclose(plain.predict_proba(new[:1]), ours["probability"][:1])
    assert plain.to_datatree().posterior["mu"].sel(class_label="no").shape == (4, 1000, 2)


def test_psis_is_close_to_exact_leave_one_out_under_the_same_prior(plain):
    exact = gc.loo(gc.BayesianLDA(prior=FIT.prior_), X[FEATURES], y)
    assert gc.loo(plain, X, y).elpd == pytest.approx(exact.elpd, abs=0.1 * exact.se)


def test_refits_to_other_rows_compile_nothing(plain, monkeypatch):
    plain.predict(X)
    monkeypatch.setattr(sampler, "Native", None)
    monkeypatch.setattr(pm.pytensorf, "compile", None)
    expected = (
        gc.BayesianLDA(prior=FIT.prior_).fit(X[FEATURES][:25], y[:25]).predict_proba(X[FEATURES])
    )
    np.testing.assert_allclose(
        clone(plain).fit(X[:25], y[:25]).predict_proba(X), expected, atol=0.02
    )


def test_it_pickles_and_plots_but_does_not_save(plain, tmp_path):
    copy = pickle.loads(pickle.dumps(plain))
    np.testing.assert_allclose(copy.predict_proba(X), plain.predict_proba(X))
    assert "least certain" in gc.plot_probabilities(plain, X, y, class_prior="uniform").get_title()
    assert gc.class_shares(plain, X)["share"].sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="joblib"):
        gc.save(plain, tmp_path / "model.nc")
    with pytest.raises(TypeError, match="predict_uncertainty"):
        gc.assign(plain, X)


@pytest.mark.parametrize("kind", ["covariate", "sites", "tails"])
def test_an_extension_wins_on_its_own_truth(kind):
    X, y = table(kind, 120, 0)
    model = gc.PyMCClassifier(getattr(extensions, kind)(X, y), **SHORT)
    unextended = gc.BayesianLDA(formula="~ a + b")
    comparison = gc.compare(X, y, {"own": model, "lda": unextended}, random_state=0)
    assert comparison.table.index[0] == "own"
    assert comparison.table.loc["own", "scored_by"].startswith("PSIS")
    new, labels = table(kind, 1000, 1)
    own, lda = (log_loss(labels, comparison.model(n).predict_proba(new)) for n in ("own", "lda"))
    assert own < 0.8 * lda
    if kind == "sites":
        with pytest.raises(ValueError, match=r"no effect for site 'moon'.*site_level"):
            comparison.model("own").predict(new.assign(site="moon"))
    if kind == "tails":
        assert "sd_noise" in comparison.model("own").to_datatree().posterior


@pytest.mark.parametrize(
    ("estimator", "table", "cause"),
    [
        (gc.BayesianLDA(), X[FEATURES].mask(X[FEATURES] > 4), "missing cells"),
        (gc.BayesianLDA(warp="auto"), np.exp(X[FEATURES]), "warped"),
        (gc.BayesianLDA(formula="~ a + I(b**2)"), X, "formula's terms"),
        (gc.BayesianMixedNB(), X, "text columns"),
    ],
)
def test_it_refuses_features_that_are_not_the_table_s(estimator, table, cause):
    with pytest.raises(ValueError, match=cause):
        gc.PyMCClassifier(estimator.fit(table, y).to_pymc(table, y)).fit(table, y)


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        (lambda m: pm.Normal("z", m["mu"][0, 0], observed=[1.0, 2.0]), "'z' is observed, but not"),
        (lambda m: pm.Normal("z", observed=X["a"].to_numpy(), dims="row"), "fixed values"),
        (lambda m: pm.Potential("z", m["features"].sum()), "Potential"),
        (lambda m: pm.Normal("z", dims="row"), "value for each row"),
        (lambda m: pm.Bernoulli("z", 0.5), "discrete"),
    ],
)
def test_a_model_that_cannot_classify_says_what_to_change(addition, message):
    with FIT.to_pymc(X[FEATURES], y) as model:
        addition(model)
    with pytest.raises(ValueError, match=message):
        gc.PyMCClassifier(model).fit(X, y)


def test_missing_names_columns_and_cells_are_named(plain):
    with pytest.raises(ValueError, match="class_label"):
        gc.PyMCClassifier(pm.Model()).fit(X, y)
    with pytest.raises(ValueError, match="column 'b', which X lacks"):
        plain.predict(X[["a"]])
    with pytest.raises(ValueError, match="'a' has a missing"):
        plain.predict(X.assign(a=np.nan))


@pytest.mark.filterwarnings("ignore")
def test_a_row_may_not_depend_on_the_others():
    coords = {"class_label": ["no", "yes"], "feature": FEATURES, "row": range(60)}
    with pm.Model(coords=coords) as model:
        features = pm.Data("features", X[FEATURES], dims=("row", "feature"))
        codes = pm.Data("codes", 1 * (y == "yes"), dims="row")
        mean = pm.Normal("mu") * pm.Bernoulli("y", 0.5, observed=codes, dims="row")[:, None]
        pm.Normal("x", mean + features.mean(0), observed=features, dims=("row", "feature"))
    with pytest.raises(ValueError, match="cannot score a row on its own"):
        gc.PyMCClassifier(model, chains=1, draws=20).fit(X, y)


def test_from_datatree_refuses_to_lose_a_variable():
    tree = FIT.to_datatree()
    tree["posterior/slope"] = tree.posterior["pi"]
    with pytest.raises(ValueError, match=r"'slope'.*PyMCClassifier.*ignore=\['slope'\]"):
        gc.from_datatree(tree, like=FIT)
    assert gc.from_datatree(tree, like=FIT, ignore=["slope"]).score(X[FEATURES], y) > 0.5


def test_another_process_can_refit_it(plain, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps((plain, X, y)))
    script = (
        "import pickle; m, X, y = pickle.load(open('model', 'rb'))\n"
        "print(*m.fit(X, y).predict_proba(X)[:, 0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()
    # Cached machine code rounds unlike new code, so one seed may give other draws.
    np.testing.assert_allclose(np.array(printed, float), plain.predict_proba(X)[:, 0], atol=0.01)


def test_an_array_has_the_order_of_the_fit(plain):
    turned = clone(plain).fit(X[["b", "a"]], y)
    np.testing.assert_allclose(turned.predict_proba(X[["b", "a"]].values), turned.predict_proba(X))


def test_data_that_were_standardised_beforehand_are_noticed():
    standard = (X[FEATURES] - X[FEATURES].mean()) / X[FEATURES].std()
    model = gc.BayesianLDA().fit(standard, y).to_pymc(standard, y)
    with pytest.raises(ValueError, match="holds a transform"):
        gc.PyMCClassifier(model).fit(X, y)
