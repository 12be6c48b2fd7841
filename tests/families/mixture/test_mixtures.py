"""Subclasses and unlabelled rows, against SciPy, scikit-learn and known truths."""

import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

import genclass as gc
from tests.core.test_missing import with_missing
from tests.examples import arrays

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHORT = {"chains": 4, "draws": 30, "random_state": 0}
CORNERS = 2.5 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])


def crossed(n, seed=0):
    """Each class is two opposite corners of a square, so no line separates them."""
    rng, corner = np.random.default_rng(seed), np.arange(n) % 4
    return CORNERS[corner] + rng.standard_normal((n, 2)), corner // 2


def shifted(n, rng):
    y = np.arange(n) % 2
    return rng.standard_normal((n, 10)) + 1.5 * y[:, None] * (np.arange(10) < 4), y


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize("pooled", [True, False])
def test_the_subclasses_are_found(pooled):
    X, y = crossed(400)
    model = gc.MixtureDA(pooled=pooled, random_state=0).fit(with_missing(X, 0.05), y)
    assert model.n_subclasses_.tolist() == [2, 2]
    means = model.subclass_means_[1]
    np.testing.assert_allclose(means[np.argsort(-means[:, 0])], CORNERS[2:], atol=0.3)
    np.testing.assert_allclose(model.subclass_weights_[0], 0.5, atol=0.05)
    np.testing.assert_allclose(model.variances_, 1, atol=0.3)
    np.testing.assert_allclose(model.means_, 0, atol=0.3)
    new, labels = model.sample(4000, random_state=0)
    assert np.corrcoef(np.asarray(new)[labels == 0].T)[0, 1] == pytest.approx(6.25 / 7.25, abs=0.04)


@pytest.mark.parametrize("pooled", [True, False])
def test_the_density_is_scipys(pooled):
    X, y = arrays("iris")
    model, H = gc.MixtureDA(n_subclasses=2, pooled=pooled).fit(X, y), with_missing(X[::25], 0.3)
    covariances = np.broadcast_to(model.covariance_, (3, 4, 4))
    for x, found in zip(H, model.predict_joint_log_proba(H), strict=True):
        for k, seen in enumerate([~np.isnan(x)] * 3):
            normal = stats.multivariate_normal(x[seen], covariances[k][np.ix_(seen, seen)])
            density = model.subclass_weights_[k] @ normal.pdf(model.subclass_means_[k][:, seen])
            assert found[k] == pytest.approx(np.log(density / 3))


def test_em_reaches_scikit_learns_maximum():
    X, y = crossed(2000)
    model = gc.MixtureDA(n_subclasses=2, pooled=False, shrinkage=None, ddof=0).fit(X, y)
    theirs = GaussianMixture(2, covariance_type="tied", random_state=0).fit(X[y == 0])
    np.testing.assert_allclose(model.covariance_[0], theirs.covariances_, atol=0.01)
    means = model.subclass_means_[0], theirs.means_
    np.testing.assert_allclose(*(np.sort(m, axis=0) for m in means), atol=0.005)


@pytest.mark.parametrize(
    ("model", "single"),
    [
        (gc.MixtureDA(n_subclasses=1), gc.LDA()),
        (gc.MixtureDA(n_subclasses=1, pooled=False), gc.QDA()),
        (gc.BayesianMixtureDA(n_subclasses=1), gc.BayesianLDA()),
    ],
)
def test_one_subclass_is_the_normal_model(model, single):
    X, y = arrays("iris")
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), single.fit(X, y).predict_proba(X))
    np.testing.assert_allclose(model.covariance_, single.covariance_)
    if isinstance(model, gc.BayesianMixtureDA):
        np.testing.assert_allclose(gc.loo_proba(model, X, y), gc.loo_proba(single, X, y))


@pytest.mark.parametrize("model", [gc.MixtureDA(), gc.BayesianMixtureDA(**SHORT)])
def test_a_small_class_gets_few_subclasses(model):
    X, y = crossed(120)
    y[:4], y[4:15] = 2, 3
    assert model.set_params(n_subclasses=4).fit(X, y).n_subclasses_.tolist() == [4, 4, 1, 2]


def test_an_outlier_does_not_become_a_subclass():
    X, y = crossed(120)
    X[0] = 40, -25
    model = gc.MixtureDA(n_subclasses=3).fit(X, y)
    assert model.n_subclasses_[0] < 3
    assert np.abs(model.subclass_means_[0] - X[0]).sum(axis=1).min() > 20


@pytest.mark.filterwarnings("ignore::genclass.core.errors.IgnoredColumnWarning")
def test_mostly_zero_columns_cost_little():
    def table(n, rng):
        X, y = shifted(n, rng)
        return np.c_[X[:, :6], (rng.random((n, 5)) < 0.04) * 1.0], y

    rng = np.random.default_rng(0)
    train, test = table(80, rng), table(2000, rng)
    assert log_loss(gc.MixtureDA().fit(*train), *test) < 1.5 * log_loss(gc.LDA().fit(*train), *test)


def test_a_warped_posterior_is_no_prior():
    X, y = crossed(40)
    earlier = gc.BayesianLDA(warp="auto").fit(np.exp(X), y).posterior_
    with pytest.raises(ValueError, match="not one that was sampled or fitted with warp"):
        gc.BayesianLDA(prior=earlier).fit(X, y)


@pytest.mark.slow
def test_the_bayesian_form_keeps_subclasses_only_where_they_help():
    model, (X, y), rng = gc.BayesianMixtureDA(**SHORT), crossed(120), np.random.default_rng(0)
    assert log_loss(model.fit(X, y), *crossed(1000, seed=1)) < 0.08
    assert model.plug_in().score(X, y) > 0.95
    assert model.to_datatree().posterior["mu"].dims == ("chain", "draw", "subclass", "feature")
    assert model.fit(*shifted(100, rng)).n_subclasses_.tolist() == [1, 1]
    assert model.fit(rng.normal(size=(40, 300)), y[:40]).inference_ == "exact"


@pytest.mark.parametrize("pooled", [True, False])
def test_a_prior_mean_for_each_class_serves_its_subclasses(pooled):
    prior = gc.ConjugatePrior(mean=[[9, 9], [-9, -9]], mean_strength=[1e6, 1e6])
    model = gc.BayesianMixtureDA(n_subclasses=2, pooled=pooled, prior=prior, **SHORT)
    np.testing.assert_allclose(model.fit(*crossed(40)).subclass_means_[1], -9, atol=0.01)


@pytest.mark.parametrize("form", [gc.MixtureDA, gc.BayesianMixtureDA])
@pytest.mark.parametrize("bad", [{"n_subclasses": 0}, {"n_subclasses": 2.5}, {"pooled": "no"}])
def test_bad_arguments(form, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        form(**bad).fit(*crossed(40))


def test_the_prior_must_be_conjugate():
    with pytest.raises(ValueError, match="must be None or a ConjugatePrior"):
        gc.BayesianMixtureDA(prior=gc.LKJPrior()).fit(*crossed(40))


# Unlabelled rows


@pytest.mark.parametrize("form", [gc.LDA, gc.QDA, gc.GaussianNB, gc.IsotropicLDA])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_em_maximises_the_likelihood_of_all_rows(form, missing):
    X, y = arrays("iris")
    H, known = with_missing(X[:, :2], missing), np.arange(150) % 3 == 0
    H[np.isnan(H).all(axis=1), 0] = 5
    fit = form(ddof=0).fit(H[known], y[known], unlabelled=H[~known])

    def log_likelihood(shift=0, factor=1, tilt=1):
        covariances = np.broadcast_to(fit.covariance_, (3, 2, 2)) * factor
        normals = dict(enumerate(map(stats.multivariate_normal, fit.means_ + shift, covariances)))
        rule = gc.BayesRule(normals, class_prior=(p := fit.class_prior_ * tilt) / p.sum())
        joint = np.exp(rule.predict_joint_log_proba(H))
        return np.log(np.where(known, joint[np.arange(150), y], joint.sum(axis=1))).sum()

    rng, best = np.random.default_rng(0), log_likelihood()
    shift, tilt = 1e-4 * rng.normal(size=(3, 2)), 1e-3 * rng.normal(size=3)
    for sign in (1, -1):
        changes = {"shift": sign * shift}, {"factor": 1 + sign * 1e-3}, {"tilt": 1 + sign * tilt}
        assert all(log_likelihood(**change) < best for change in changes)


@pytest.mark.slow
def test_unlabelled_rows_cut_the_log_loss_on_normal_classes():
    losses = []
    for rng in map(np.random.default_rng, range(4)):
        (X, y), (U, _), new = (shifted(n, rng) for n in (10, 500, 2000))
        model = gc.BayesianLDA(chains=2, draws=300, random_state=0)
        losses.append([log_loss(model.fit(X, y, unlabelled=more), *new) for more in (None, U)])
        assert gc.LDA().fit(X, y, unlabelled=U).score(*new) > 0.88  # too few rows without them
    without, with_them = np.mean(losses, axis=0)
    assert without > 1.5 * with_them


@pytest.mark.parametrize("model", [gc.LDA(), gc.MixtureDA(n_subclasses=2), gc.BayesianLDA(**SHORT)])
def test_unlabelled_rows_inform_the_class_prior_unless_it_is_stated(model):
    rng = np.random.default_rng(0)
    (X, y), (U, hidden) = shifted(60, rng), shifted(1200, rng)
    U = np.vstack([U[hidden == 0], U[hidden == 1][:100]])
    assert model.fit(X, y, unlabelled=U).class_prior_[1] == pytest.approx(130 / 760, abs=0.04)
    assert model.class_count_.tolist() == [30, 30]
    stated = model.set_params(class_prior=[0.8, 0.2]).fit(X, y, unlabelled=U)
    assert stated.class_prior_.tolist() == [0.8, 0.2]


@pytest.mark.slow
def test_unlabelled_rows_that_say_nothing_leave_the_class_prior_uncertain():
    X, y = shifted(20, np.random.default_rng(0))
    model = gc.BayesianLDA(chains=4, draws=400, random_state=0)
    model.fit(X[:, :1], y, unlabelled=np.full((40, 1), np.nan))
    np.testing.assert_allclose(model.concentration_, 11, rtol=0.3)
    with pytest.raises(ValueError, match="With unlabelled rows there is no exact posterior"):
        model.set_params(inference="exact").fit(X, y, unlabelled=X)


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianLDA(**SHORT)])
def test_clusters_that_are_not_the_classes_draw_a_warning(model):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    side = np.r_[y[:14], 1 - y[14:], rng.integers(2, size=600)]
    X = rng.standard_normal((620, 2)) + 6 * np.c_[side, np.zeros(620)]
    with pytest.warns(UserWarning, match="overruled the labels"):
        model.fit(X[:20], y, unlabelled=X[20:])
