"""The exact posterior against SciPy and against simulation, and the default prior."""

import numpy as np
import pytest
from scipy import stats

import genclass as gc
from genclass.core.default_prior.evidence import spectrum, wishart_evidence
from genclass.core.matrices import Dense, Diagonal
from tests.examples import NORMAL_TWINS, arrays

KAPPA, STRENGTH, VARIANCE = 0.7, 3.0, 2.0
PRIOR = gc.ConjugatePrior(
    mean=1, mean_strength=KAPPA, covariance=VARIANCE, covariance_strength=STRENGTH
)


def scipy_predictive(structure, X, y, new):
    """The textbook update, from raw sums."""
    d, classes = X.shape[1], [X[y == k] for k in np.unique(y)]
    kappas = [KAPPA + len(x) for x in classes]
    means = [(KAPPA + x.sum(0)) / kappa for x, kappa in zip(classes, kappas, strict=True)]
    added = [
        x.T @ x + KAPPA - kappa * np.outer(m, m)
        for x, kappa, m in zip(classes, kappas, means, strict=True)
    ]
    for x, kappa, mean, own in zip(classes, kappas, means, added, strict=True):
        scale = STRENGTH * VARIANCE * np.eye(d) + (sum(added) if structure.pooled else own)
        rows = STRENGTH + (len(X) if structure.pooled else len(x))
        if structure.shape == "isotropic":
            scale, rows = np.trace(scale) * np.eye(d), d * rows
        dof, scale = rows + 2, scale * (1 + 1 / kappa) / (rows + 2)
        if structure.shape == "diagonal":
            yield stats.t(dof, mean, np.sqrt(scale.diagonal())).logpdf(new).sum(axis=1)
        else:
            yield stats.multivariate_t(mean, scale, dof).logpdf(new)


@pytest.mark.parametrize("twin", NORMAL_TWINS)
@pytest.mark.parametrize("d", [1, 4, 60])
def test_the_predictive_is_scipys(twin, d):
    rng, y = np.random.default_rng(d), np.repeat([0, 1, 2], [3, 7, 12])
    X, new = rng.normal(size=(len(y), d)) + y[:, None], 2 * rng.normal(size=(5, d))
    shares = np.full(3, 1 / 3) if twin is gc.BayesianMinimumDistance else np.array([4, 8, 13]) / 25
    expected = np.array(list(scipy_predictive(twin.structure, X, y, new))).T + np.log(shares)
    np.testing.assert_allclose(twin(prior=PRIOR).fit(X, y).predict_joint_log_proba(new), expected)


def draw_truth(structure, d, rng):
    if structure.is_full:
        covariances = stats.invwishart(d + 1 + STRENGTH, STRENGTH * VARIANCE * np.eye(d)).rvs(
            2, rng
        )
    else:
        free, s = (1, d * STRENGTH) if structure.shape == "isotropic" else (d, STRENGTH)
        distribution = stats.invgamma(1 + s / 2, scale=s * VARIANCE / 2)
        covariances = distribution.rvs((2, free, 1), rng) * np.eye(d)
    if structure.pooled:
        covariances[1] = covariances[0]
    means = [rng.multivariate_normal(np.ones(d), c / KAPPA) for c in covariances]
    return np.array(means), covariances


@pytest.mark.slow
@pytest.mark.parametrize("twin", NORMAL_TWINS[:5])
def test_simulation_based_calibration(twin):
    """Under the prior, the truth's rank among the posterior's draws is uniform."""
    rng, y, d, ranks = np.random.default_rng(0), np.repeat([0, 1], [3, 5]), 3, []
    for _ in range(400):
        means, covariances = draw_truth(twin.structure, d, rng)
        noise = np.linalg.cholesky(covariances)[y] @ rng.normal(size=(len(y), d, 1))
        posterior = twin(prior=PRIOR).fit(means[y] + noise[..., 0], y).posterior_
        mu, spread = posterior.draw(49, rng)
        if not twin.structure.is_full:
            spread = spread[..., None] * np.eye(d)

        def statistics(mu, covariance):
            gap = (mu[..., 0, :] - 1)[..., None]
            distance = (gap * np.linalg.solve(covariance, gap)).sum(axis=(-1, -2))
            log_det = np.linalg.slogdet(covariance)[1]
            return np.stack([mu[..., 1, 2], covariance[..., -1, :].sum(-1), log_det, distance], -1)

        ranks.append((statistics(mu, spread[:, 0]) < statistics(means, covariances[0])).sum(0))
    for rank in np.transpose(ranks):
        assert stats.chisquare(np.bincount(rank // 5, minlength=10)).pvalue > 1e-3


@pytest.mark.parametrize("n", [2, 7])
def test_the_evidence_is_likelihood_times_prior_over_posterior(n):
    rows, centre = np.random.default_rng(0).normal(size=(n, 3)), np.array([1.0, 2, 3])
    strength, scale, scatter = np.array([0.5, 4, 30]), np.array([1.0, 9, 20]), rows.T @ rows
    expected = [
        stats.invwishart(4 + s, c * np.diag(centre)).logpdf(np.eye(3))
        - stats.invwishart(4 + n + s, c * np.diag(centre) + scatter).logpdf(np.eye(3))
        for s, c in zip(strength, scale, strict=True)
    ]
    found = wishart_evidence(spectrum(Dense(scatter), Diagonal(centre)), n, 3, strength, scale)
    np.testing.assert_allclose(np.diff(found), np.diff(expected))


@pytest.mark.parametrize("twin", NORMAL_TWINS)
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 30)], ids=["long", "wide"])
def test_the_chosen_prior_can_be_stated(twin, rows):
    X, y = (values[rows] for values in arrays("sonar"))
    fitted = twin().fit(X, y)
    restated = twin(prior=fitted.prior_).fit(X, y)
    np.testing.assert_allclose(restated.predict_log_proba(X), fitted.predict_log_proba(X))


@pytest.mark.parametrize("twin", NORMAL_TWINS[:5])
@pytest.mark.parametrize("part", ["mean", "mean_strength", "covariance", "covariance_strength"])
def test_a_stated_part_is_kept(twin, part):
    chosen = twin(prior=gc.ConjugatePrior(**{part: 2.5})).fit(*arrays("iris")).prior_
    assert getattr(chosen, part) == 2.5
    assert chosen.is_whole


def test_the_strengths_follow_the_data():
    rng, y = np.random.default_rng(0), np.repeat(range(4), 40)
    noise = rng.normal(size=(len(y), 6))

    def chosen(twin, X):
        return twin().fit(X, y).prior_

    assert chosen(gc.BayesianLDA, noise).mean_strength > 5
    assert chosen(gc.BayesianLDA, noise + 5 * y[:, None]).mean_strength < 0.5
    assert chosen(gc.BayesianLDA, noise).covariance_strength > 30
    assert chosen(gc.BayesianLDA, noise + 5 * noise[:, :1]).covariance_strength < 3
    shapes = noise * 3.0 ** np.eye(4, 6)[y]
    assert chosen(gc.BayesianQDA, noise).covariance_strength.min() > 30
    assert chosen(gc.BayesianQDA, shapes).covariance_strength.max() < 15


@pytest.mark.parametrize(
    ("twin", "plug_in"), [(gc.BayesianQDA, gc.QDA), (gc.BayesianGaussianNB, gc.GaussianNB)]
)
def test_many_rows_overrule_the_default_prior_in_a_tight_class(twin, plug_in):
    y = np.repeat([0, 1], 1000)
    X = np.random.default_rng(0).normal(size=(len(y), 10)) * np.array([1, 0.05])[y, None]
    np.testing.assert_allclose(
        twin().fit(X, y).variances_, plug_in().fit(X, y).variances_, rtol=0.1
    )


def test_one_strong_feature_among_weak_ones_keeps_its_variance():
    y = np.repeat([0, 1], 100)
    X = np.random.default_rng(0).normal(size=(len(y), 9))
    X[:, 0] += 3 * y
    expected = gc.LDA().fit(X, y).variances_
    np.testing.assert_allclose(gc.BayesianLDA().fit(X, y).variances_, expected, rtol=0.05)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"mean": [1, 2]}, r"mean has shape \(2,\)"),
        ({"mean": "high"}, "must be numeric"),
        ({"mean_strength": 0}, "finite and positive"),
        ({"covariance": -1}, "positive variances"),
        ({"covariance": np.ones((4, 4))}, "positive definite"),
        ({"concentration": [1, 1]}, "concentration has shape"),
    ],
)
def test_a_faulty_prior_is_named(prior, message):
    with pytest.raises(ValueError, match=message):
        gc.BayesianLDA(prior=gc.ConjugatePrior(**prior)).fit(*arrays("iris"))


@pytest.mark.parametrize("twin", [gc.BayesianQDA, gc.BayesianGaussianNB])
@pytest.mark.parametrize("d", [1, 3, 4])
def test_each_class_may_have_a_prior_of_its_own(twin, d):
    X, y = arrays("iris")
    X, strengths, kappas = X[:, :d], np.array([2.0, 9, 40]), np.array([0.1, 1, 5])
    variances = np.arange(1.0, 1 + 3 * d).reshape(3, 1, d)

    def log_density(covariance, strength, kappa):
        prior = gc.ConjugatePrior(
            mean=3, mean_strength=kappa, covariance=covariance, covariance_strength=strength
        )
        return twin(prior=prior).fit(X, y).predict_joint_log_proba(X)

    alone = [log_density(variances[k, 0], strengths[k], kappas[k])[:, k] for k in range(3)]
    for stated in [variances, variances * np.eye(d)] + [variances[:, 0]] * (d != 3):
        np.testing.assert_allclose(log_density(stated, strengths, kappas).T, alone)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"covariance": np.ones((3, 1, 4))}, "its own covariance, but this model pools"),
        ({"covariance_strength": [1, 2, 3]}, "its own covariance_strength"),
        ({"mean_strength": np.ones((1, 4))}, "only a diagonal model"),
        ({"mean_strength": [1, 2]}, "mean_strength has shape"),
        ({"covariance": (Diagonal(np.ones(4)),) * 2}, "for 2 classes, not 3"),
        ({"covariance": Diagonal(np.ones(5))}, "for 5 features, not 4"),
    ],
)
def test_a_prior_that_the_model_cannot_take_is_named(prior, message):
    with pytest.raises(ValueError, match=message):
        gc.BayesianLDA(prior=gc.ConjugatePrior(**prior)).fit(*arrays("iris"))
