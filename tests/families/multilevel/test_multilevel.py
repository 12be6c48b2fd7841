"""The multilevel pair against lme4, dense linear algebra, NUTS and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.metrics import log_loss

import genclass as gc
from genclass.core.rows import Rows
from genclass.families.multilevel.cells import Layout
from genclass.families.multilevel.gibbs import GroupedGibbs, State, drawn
from genclass.families.multilevel.pilot import Prior
from tests.examples import DATA
from tests.families.multilevel.simulation import Truth

PAIR = [gc.MultilevelDA(), gc.BayesianMultilevelDA(chains=2, random_state=0)]
TRUTH = Truth.random(np.random.default_rng(0), d=2)
X, y, g = TRUTH.rows(np.random.default_rng(1), 10, 6)


def joint_covariance(W, B, C, y, g):
    same_group = g[:, None] == g
    return (
        np.kron(np.eye(len(y)), W)
        + np.kron(same_group, B)
        + np.kron(same_group & (y[:, None] == y), C)
    )


def components(model):
    return model.within_covariance_, model.group_covariance_, model.cell_covariance_


@pytest.mark.parametrize("case", pd.read_csv(DATA / "reference/lmer.csv").itertuples(), ids=str)
def test_on_one_feature_it_is_lmer(case):
    rows = pd.read_csv(DATA / "reference/lmer_rows.csv").query("design == @case.design")
    model = gc.MultilevelDA(formula="label ~ x", covariates="z" if case.covariate else None)
    model.fit(rows, groups="g")
    assert_allclose(np.ravel(components(model)), [case.within, case.group, case.cell], atol=1e-4)
    assert np.diff(model.means_[:2, 0]) == pytest.approx(case.contrast, abs=1e-4)
    assert_allclose(model.slopes_.ravel(), [case.slope] * case.covariate, atol=1e-4)


@pytest.mark.parametrize("nested", [False, True])
def test_no_other_covariances_have_a_higher_restricted_likelihood(nested):
    X, y, g = TRUTH.rows(np.random.default_rng(2), 9, 5, nested)
    design = np.kron(np.eye(3)[y], np.eye(2))
    contrasts = np.linalg.svd(design)[0][:, 6:]

    def deviance(factors):
        factors = factors.reshape(3, 2, 2)
        covariance = contrasts.T @ joint_covariance(*factors @ factors.mT, y, g) @ contrasts
        values = X.ravel() @ contrasts
        return np.linalg.slogdet(covariance)[1] + values @ np.linalg.solve(covariance, values)

    values, axes = np.linalg.eigh(components(gc.MultilevelDA().fit(X, y, groups=g)))
    ours = (axes * np.sqrt(values.clip(0))[:, None]).ravel()
    assert optimize.minimize(deviance, ours + 0.05).fun > deviance(ours) - 1e-5


def test_a_known_group_s_row_is_conditioned_on_that_group_s_rows():
    model = gc.MultilevelDA().fit(X, y, groups=g)
    own, new = g == 3, np.array([0.3, -0.2])
    expected = []
    for k in range(3):
        labels = np.append(y[own], k)
        covariance = joint_covariance(*components(model), labels, 0 * labels)
        joint = stats.multivariate_normal(model.means_[labels].ravel(), covariance)
        expected.append(joint.logpdf(np.append(X[own], new)) + np.log(model.class_prior_[k]))
    assert_allclose(model.predict_proba([new], groups=[3])[0], special.softmax(expected))
    assert_allclose(model.predict_proba([new], groups=["elsewhere"]), model.predict_proba([new]))


@pytest.mark.slow
@pytest.mark.parametrize("model", PAIR, ids=repr)
def test_a_row_s_results_ignore_the_other_rows_and_follow_the_named_column(model):
    frame = pd.DataFrame(X, columns=["a", "b"], index=np.arange(len(X))[::-1] + 100)
    frame = frame.assign(site=[f"s{i}" for i in g], age=np.cos(np.arange(len(X))))
    fitted = type(model)(**model.get_params() | {"covariates": "age"}).fit(frame, y, groups="site")
    mixed = frame.sample(12, random_state=0).replace({"site": {"s0": "new"}})
    for finding in gc.assign, gc.explain, gc.decide:
        alone = pd.concat([finding(fitted, mixed.iloc[[i]]) for i in range(3)])
        pd.testing.assert_frame_equal(finding(fitted, mixed).iloc[:3], alone, atol=1e-6)
    given = fitted.predict_proba(mixed.drop(columns="site"), groups=mixed["site"])
    assert_allclose(given, fitted.predict_proba(mixed))
    assert not np.allclose(given, fitted.predict_proba(mixed.drop(columns="site")), atol=0.01)
    ratio = gc.log_likelihood_ratio(fitted, mixed, 0, 1)["value"]
    assert_allclose(
        ratio, np.log(given[:, 0] / given[:, 1] * np.divide(*fitted.class_prior_[[1, 0]]))
    )


@pytest.mark.slow
@pytest.mark.parametrize(("model", "lda"), [(PAIR[0], gc.LDA()), (PAIR[1], gc.BayesianLDA())])
def test_without_group_effects_it_is_lda(model, lda):
    assert_allclose(model.fit(X, y).predict_proba(X), lda.fit(X, y).predict_proba(X))
    losses = []
    for rng in map(np.random.default_rng, range(6)):
        truth = Truth.random(rng, between=0, cell=0)
        (rows, labels, groups), new = truth.rows(rng, 15, 8), truth.rows(rng, 100, 10)
        fits = (each.fit(rows, labels, groups=groups) for each in (model, lda))
        losses.append([log_loss(new[1], fit.predict_proba(new[0])) for fit in fits])
    assert np.divide(*np.mean(losses, axis=0)) < 1.03


@pytest.mark.slow
@pytest.mark.parametrize("model", PAIR, ids=repr)
def test_adapting_helps_with_labels_and_without_and_after_loading(model, tmp_path):
    rng = np.random.default_rng(0)
    truth = Truth.random(rng, between=0.7, cell=0.05)
    rows, labels, groups = truth.rows(rng, 70, 24)
    old, told = groups < 30, (groups >= 30) & (np.arange(len(rows)) % 2 == 0)
    with pytest.warns(UserWarning, match="each group's name"):
        gc.save(model.fit(rows[old], labels[old], groups=groups[old]), tmp_path / "model.nc")
    loaded, test = gc.load(tmp_path / "model.nc"), ~old & ~told
    known = rows[told], labels[told]
    models = (
        loaded,
        loaded.adapt(known[0], groups=groups[told]),
        loaded.adapt(*known, groups=groups[told]),
    )
    new, unlabelled, labelled = (
        log_loss(labels[test], each.predict_proba(rows[test], groups=groups[test]))
        for each in models
    )
    assert labelled < 0.95 * unlabelled < 0.8 * new
    assert len(loaded.groups_) == 30


@pytest.mark.slow
@pytest.mark.parametrize("model", PAIR, ids=repr)
@pytest.mark.parametrize("table", ["gaps", "single rows", "wide", "constant in groups", "skewed"])
def test_awkward_tables(model, table):
    rng = np.random.default_rng(0)
    truth = Truth.random(rng, d=40 if table == "wide" else 4, distance=2)
    rows, labels, groups = truth.rows(
        rng, *{"single rows": (60, 1.3), "wide": (6, 6)}.get(table, (15, 10))
    )
    new, answers, _ = truth.rows(rng, 300, 1)
    model = type(model)(**model.get_params() | {"warp": "auto" if table == "skewed" else None})
    if table == "gaps":
        rows[rng.random(rows.shape) < 0.2] = rows[groups == 0, 1] = np.nan
    if table == "constant in groups":
        rows[:, 0], new[:, 0] = rng.normal(size=15)[groups], rng.normal(size=300)
    if table == "skewed":
        rows, new = np.exp(rows), np.exp(new)
    fitted = model.fit(rows, labels, groups=groups)
    assert (fitted.predict(new) == answers).mean() > 0.55
    assert np.isfinite(gc.assign(fitted, rows[:5], groups=groups[:5])["typicality"]).all()


@pytest.mark.slow
def test_a_covariate_is_no_evidence_and_far_values_widen_the_interval():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    age = rng.normal(2 * labels)
    frame = pd.DataFrame(
        {"x": age + rng.normal(size=400), "age": age, "sex": ["f", "f", "m", "m"] * 100}
    )
    model = gc.BayesianMultilevelDA(covariates=["age", "sex"], random_state=0).fit(frame, labels)
    assert abs(model.predict_proba(frame) - 0.5).mean() < 0.05
    assert_allclose(model.slopes_.ravel(), [1, 0], atol=0.2)
    frame["x"] += 2 * labels
    new = pd.DataFrame({"x": [2, 22], "age": [1, 21], "sex": "f"})
    found = model.fit(frame, labels).predict_uncertainty(new).isel(label=0)
    near, far = found["upper"] - found["lower"]
    assert far > 3 * near


def test_bad_input_is_named():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(label=y, z=np.arange(len(y)) % 7)
    for options, groups, message in [
        ({}, 0 * g, "at least two groups"),
        ({}, np.where(g == 0, np.nan, g), "missing in some rows"),
        ({}, y, "Each class is one group"),
        ({"covariates": "age"}, g, "lacks the covariate 'age'"),
        ({"covariates": "a"}, g, "both a covariate and a feature"),
    ]:
        with pytest.raises(ValueError, match=message):
            gc.MultilevelDA(formula="label ~ a + b", **options).fit(frame, groups=groups)
    model = gc.MultilevelDA(formula="label ~ .", covariates="z").fit(frame)
    with pytest.raises(ValueError, match="covariate 'z' is missing"):
        model.predict(frame.assign(z=np.nan))
    with pytest.raises(ValueError, match="Fit it with groups"):
        model.adapt(frame, groups=g)
    with pytest.raises(ValueError, match="LDA has no effects for groups"):
        gc.assign(gc.LDA().fit(X, y), X, groups=g)


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_the_sampler_passes_simulation_based_calibration(nested):
    rng = np.random.default_rng(0)
    groups = np.arange(6).repeat([2, 3, 4, 5, 6, 4])
    labels = groups % 2 if nested else np.arange(24) % 2
    z, missing = rng.normal(size=(24, 1)), np.arange(48).reshape(24, 2) % 11 == 0
    rows = Rows(np.zeros((24, 2)), labels, 2, None, groups, z)
    strengths = np.array([5, 0 if nested else 4, 6.0])
    centres = np.multiply.outer(strengths > 0, np.eye(2)) * 1.0
    prior = Prior(centres, strengths, np.ones((3, 2)), np.array([0.5, 2, 1]), 2.0)
    ranks = []
    for _ in range(150):
        W, B, C = true = drawn(prior, np.zeros(3), np.zeros(3), rng)
        theta = (
            1 + rng.multivariate_normal([0, 0], C + W / 2, 3) / prior.mean_strengths[:, None] ** 0.5
        )
        noise = rng.multivariate_normal(np.zeros(48), joint_covariance(W, B, C, labels, groups))
        values = theta[labels] + z @ theta[2:] + noise.reshape(24, 2)
        guessed = replace(rows, X=np.where(missing, 0, values))
        layout = Layout.of(guessed)
        vars(layout)["typical_count"] = 2.0
        gibbs, states = GroupedGibbs(guessed, missing, layout, prior), [State(theta, centres)]
        for _ in range(15 + 57):
            states.append(gibbs.sweep(states[-1], rng))
        draws = np.array([np.append(*state[:2]) for state in states[16::3]])
        ranks.append((draws < np.append(theta, true)).sum(axis=0)[np.append(theta, true) != 0])
    counts = [np.bincount(each // 4, minlength=5) for each in np.transpose(ranks)]
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.01 / len(counts)


@pytest.mark.slow
def test_gibbs_and_its_predictive_agree_with_nuts_on_the_pymc_statement():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(z=np.cos(g + y))
    gibbs, nuts = (
        gc.BayesianMultilevelDA(covariates="z", inference=how, draws=draws, random_state=0).fit(
            frame, y, groups=g
        )
        for how, draws in [("gibbs", 4000), ("nuts", 1000)]
    )
    ours, theirs = (model.to_datatree().posterior for model in (gibbs, nuts))
    for name in "mu", "slope", "within_cov", "group_cov", "cell_cov":
        gap = ours[name].mean(["chain", "draw"]) - theirs[name].mean(["chain", "draw"])
        assert abs(gap / theirs[name].std(["chain", "draw"])).max() < 0.2, name
    for groups in None, g:
        exact = nuts.predict_proba_draws(frame, groups=groups).mean(["chain", "draw"])
        assert abs(gibbs.predict_proba(frame, groups=groups) - exact).mean() < 0.007
    model = gibbs.to_pymc(frame, y, groups=g)
    assert gc.PyMCClassifier(model).columns == ("a", "b", "z", "group")


@pytest.mark.slow
def test_its_intervals_cover_where_lda_s_do_not():
    covered = []
    for rng in map(np.random.default_rng, range(100, 130)):
        truth = Truth.random(rng)
        (rows, labels, groups), new = truth.rows(rng, 20, 15), truth.rows(rng, 40, 1)[0]
        for form in gc.BayesianMultilevelDA, gc.BayesianLDA:
            model = form(class_prior="uniform", chains=2, draws=150, random_state=0)
            found = model.fit(rows, labels, groups=groups).predict_uncertainty(new)
            true = truth.proba(new)
            covered.append(((found["lower"] <= true) & (true <= found["upper"])).mean())
    twin, lda = np.reshape(covered, (-1, 2)).mean(axis=0)
    assert 0.84 < twin < 0.95
    assert lda < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_a_feature_that_is_constant_in_groups_leaves_the_others_alone(nested):
    rng = np.random.default_rng(0)
    rows, labels, groups = Truth.random(rng, d=3).rows(rng, 40, 8, nested)
    wider = np.c_[rows, rng.normal(size=40)[groups]]
    without, with_it = (
        gc.BayesianMultilevelDA(chains=2, random_state=0).fit(X, labels, groups=groups).variances_
        for X in (rows, wider)
    )
    assert_allclose(with_it[:3], without, rtol=0.2)


def test_the_twin_s_plug_in_has_its_posterior_means():
    twin = gc.BayesianMultilevelDA(chains=2, draws=200, random_state=0).fit(X, y, groups=g)
    plain = twin.plug_in()
    assert_allclose(components(plain), components(twin))
    total = sum(components(twin))
    densities = [stats.multivariate_normal(mean, total).logpdf(X) for mean in twin.means_]
    expected = special.softmax(np.transpose(densities) + np.log(twin.class_prior_), axis=1)
    assert_allclose(plain.predict_proba(X), expected)
    assert_allclose(plain.predict_proba(X, groups=g), twin.predict_proba(X, groups=g), atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_the_tree_s_prior_is_pymc_s(nested):
    import pymc as pm

    X, y, g = TRUTH.rows(np.random.default_rng(2), 12, 5, nested)
    twin = gc.BayesianMultilevelDA(chains=2, draws=200, random_state=0).fit(X, y, groups=g)
    ours, model = twin.to_datatree(X, y).prior, twin.to_pymc(X, y, groups=g)
    for name in "mu", "within_cov", "group_cov":
        theirs = pm.draw(model[name], 300, random_seed=0, mode="FAST_COMPILE")
        assert stats.ks_2samp(ours[name][0, :, 0, 0], theirs[:, 0, 0]).pvalue > 1e-3, name
