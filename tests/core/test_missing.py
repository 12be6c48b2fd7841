"""Missing cells: integrated out in prediction, and fitted by EM in training."""

import numpy as np
import pytest
from scipy import stats

import genclass as gc
from genclass.core.latent import em
from tests.examples import arrays

FULL = [gc.LDA, gc.QDA]


def with_missing(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def wine_errors(model, seed):
    """Errors of this model, of imputing class means, and of dropping rows: (3, 2).

    They are root mean squares over the means and the covariance, against those of the complete
    table and in its standard deviations. A class that dropping loses is not held against it.
    """
    X, y = arrays("wine")
    H, truth = with_missing(X, 0.2, seed), gc.LDA().fit(X, y)
    sd = np.sqrt(truth.variances_)

    def errors(classes, means, covariance):
        gaps = (
            (means - truth.means_[classes]) / sd,
            (covariance - truth.covariance_) / np.outer(sd, sd),
        )
        return [np.sqrt(np.mean(gap**2)) for gap in gaps]

    def moments(X, y):
        classes, codes = np.unique(y, return_inverse=True)
        means = np.array([np.nanmean(X[y == k], axis=0) for k in classes])
        residuals = np.nan_to_num(X - means[codes])
        return classes, means, residuals.T @ residuals / (len(y) - len(classes))

    fit, complete = model.fit(H, y), ~np.isnan(H).any(axis=1)
    fits = (
        (fit.classes_, fit.means_, fit.covariance_),
        moments(H, y),
        moments(H[complete], y[complete]),
    )
    return np.array([errors(*estimates) for estimates in fits])


@pytest.mark.parametrize("model", [*FULL, gc.GaussianNB, gc.DiagonalLDA])
def test_prediction_equals_a_fit_without_the_columns(model):
    X, y = arrays("wine")
    kept, H = [0, 3, 4, 9], np.full_like(X, np.nan)
    H[:, kept] = X[:, kept]
    expected = model().fit(X[:, kept], y).predict_proba(X[:, kept])
    np.testing.assert_allclose(model().fit(X, y).predict_proba(H), expected, atol=1e-12)


@pytest.mark.parametrize(
    "model", [gc.QDA(shrinkage=0.3), gc.RDA(), gc.IsotropicLDA(), gc.StudentDA(pooled=False)]
)
def test_prediction_uses_the_marginal(model):
    X, y = arrays("wine")
    model.fit(X, y)
    H = with_missing(X[::15], 0.4)
    for x, found in zip(H, model.predict_joint_log_proba(H), strict=True):
        seen = ~np.isnan(x)
        for k, mean in enumerate(model.means_[:, seen]):
            matrices = getattr(model, "scale_", model.covariance_)
            matrix = np.broadcast_to(matrices, (3, 13, 13))[k][np.ix_(seen, seen)]
            distribution = stats.multivariate_t(mean, matrix, getattr(model, "dof_", np.inf))
            assert found[k] == pytest.approx(
                distribution.logpdf(x[seen]) + np.log(model.class_prior_[k])
            )
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 13])[0], model.class_prior_)


def test_em_gives_the_closed_form_for_a_monotone_pattern():
    """With x complete, the likelihood factors into that of x and the regression of z on x."""
    X, y = arrays("iris")
    X = X[:, [0, 2]]
    X[X[:, 0] > np.array([5.2, 6.2, 6.9])[y], 1] = np.nan  # at random, but not completely
    fit = gc.QDA(ddof=0).fit(X, y)
    for k in range(3):
        x, z = X[y == k].T
        seen = ~np.isnan(z)
        slope, intercept = np.polyfit(x[seen], z[seen], 1)
        residual = np.var(z[seen] - slope * x[seen])
        np.testing.assert_allclose(fit.means_[k], [x.mean(), intercept + slope * x.mean()])
        expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, residual])
        np.testing.assert_allclose(fit.covariance_[k], expected, rtol=1e-6)


def test_pooled_em_maximises_the_likelihood():
    X, y = arrays("iris")
    H = with_missing(X, 0.25)
    fit = gc.LDA(ddof=0).fit(H, y)

    def log_likelihood(means, covariance):
        distributions = {k: stats.multivariate_normal(means[k], covariance) for k in range(3)}
        return gc.BayesRule(distributions).predict_joint_log_proba(H)[np.arange(150), y].sum()

    best, rng = log_likelihood(fit.means_, fit.covariance_), np.random.default_rng(0)
    for _ in range(5):
        shift, bend = 1e-5 * rng.normal(size=(3, 4)), 1e-6 * rng.normal(size=(4, 4))
        for sign in (1, -1):
            assert log_likelihood(fit.means_ + sign * shift, fit.covariance_) < best
            assert log_likelihood(fit.means_, fit.covariance_ + sign * (bend + bend.T)) < best


@pytest.mark.parametrize("seed", range(5))
def test_em_beats_imputing_and_dropping_on_wine(seed):
    em, imputed, dropped = wine_errors(gc.LDA(), seed)
    assert (em < imputed).all()
    assert (em < dropped).all()


@pytest.mark.parametrize("model", [gc.LDA(), gc.QDA(), gc.QDA(shrinkage="auto")])
def test_units_and_repeats(model):
    X, y = arrays("iris")
    H, weights = with_missing(X, 0.15), np.random.default_rng(1).integers(0, 4, len(y))
    expected = model.fit(H.repeat(weights, 0), y.repeat(weights)).predict_proba(H)
    moved = H * [1e-8, 1, 1e6, 1] + [0, 1e7, 0, 0]
    found = model.fit(moved, y, sample_weight=weights).predict_proba(moved)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("model", [*FULL, gc.RDA, gc.StudentDA])
def test_no_complete_row_is_needed(model):
    X, y = arrays("iris")
    H = X.copy()
    H[np.arange(150), np.arange(150) % 4] = np.nan
    assert model().fit(H, y).score(X, y) > 0.95


def test_a_sum_of_columns_is_ignored_only_if_it_holds_in_every_row():
    X, y = arrays("iris")
    H = np.c_[X, X[:, 0] + X[:, 1]]
    H[::5, 2] = np.nan
    with pytest.warns(UserWarning, match="Ignoring 'x4'"):
        proba = gc.LDA().fit(H, y).predict_proba(H)
    np.testing.assert_allclose(proba, gc.LDA().fit(H[:, :4], y).predict_proba(H[:, :4]), atol=1e-8)
    H[::5, 4] += np.random.default_rng(0).normal(size=30)
    assert gc.LDA().fit(H, y).columns_.keeps_all


def test_an_empty_column_is_ignored():
    X, y = arrays("iris")
    H = np.c_[X, np.full(150, np.nan)]
    with pytest.warns(UserWarning, match="Ignoring 'x4'"):
        proba = gc.QDA().fit(H, y).predict_proba(H)
    np.testing.assert_allclose(proba, gc.QDA().fit(X, y).predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("model", [*FULL, gc.RDA, gc.StudentDA])
def test_a_class_without_a_column_is_named(model):
    X, y = arrays("iris")
    X[y == 1, 2] = np.nan
    with pytest.raises(gc.NotEstimableError, match="Class 1 has no observed value of 'x2'"):
        model().fit(X, y)


def test_em_that_does_not_settle_says_so(monkeypatch):
    monkeypatch.setattr(em, "MOST_CYCLES", 1)
    X, y = arrays("iris")
    with pytest.warns(UserWarning, match="EM has not settled"):
        gc.LDA().fit(with_missing(X, 0.4), y)
