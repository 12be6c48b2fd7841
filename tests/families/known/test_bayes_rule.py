"""The optimal rule against SciPy, closed forms and simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.base import clone

import genclass as gc
from genclass.families.known.bayes_error import simulated_error

COV = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 1.5]])
mvn, mvt = stats.multivariate_normal, stats.multivariate_t


def simulated(rule, n=100_000):
    return simulated_error(rule.rule(), n, np.random.default_rng(1))


def test_textbook_bayes_errors():
    one = gc.BayesRule({1: stats.norm(-1.25), 2: stats.norm(1.25)}, [0.5, 0.5]).bayes_error()
    assert (float(one), one.se) == (pytest.approx(stats.norm.cdf(-1.25), abs=1e-12), 0)
    d, a = 20, 2 / np.sqrt(20)
    ring = gc.BayesRule({1: mvn(np.zeros(d), 4), 2: mvn(np.full(d, a))}).bayes_error()
    assert (round(ring.value, 4), ring.se) == (0.0124, 0)
    # The boundary is a sphere about 4a/3, so both errors are noncentral chi-squares.
    radius = 8 / 3 * (d * np.log(2) + 2 / 3)
    exact = (stats.ncx2.cdf(radius / 4, d, 16 / 9) + stats.ncx2.sf(radius, d, 4 / 9)) / 2
    assert ring.value == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    "distributions",
    [
        [stats.norm(0, 1), stats.norm(1, 3), stats.norm(-2, 0.2)],
        [stats.cauchy(0), stats.gamma(2), stats.uniform(-1, 3)],
        [stats.Logistic(), stats.Normal(mu=1, sigma=2), stats.Uniform(a=0, b=1)],
    ],
)
def test_one_feature_equals_quadrature(distributions):
    prior = [0.5, 0.3, 0.2]
    x = np.linspace(-60, 60, 600_001) + 1e-4
    joint = np.array(
        [p * distribution.pdf(x) for p, distribution in zip(prior, distributions, strict=True)]
    )
    error = gc.BayesRule(dict(enumerate(distributions)), prior).bayes_error()
    assert error.se == 0
    expected = integrate.trapezoid(joint.sum(axis=0) - joint.max(axis=0), x)
    assert error.value == pytest.approx(expected, abs=2e-7)


@pytest.mark.parametrize(
    ("distributions", "exact"),
    [
        ([mvn([0, 0, 0], COV), mvn([1, 1, 0], COV)], True),
        ([mvn([0, 0, 0], COV), mvn([1, 1, 0], COV), mvn([0, 2, 1], COV)], True),
        ([mvn([k, k, 0], COV) for k in range(5)], True),
        ([mvn([0, 0, 0], COV), mvn([1, 0, 0], np.eye(3))], True),
        ([mvn([0, 0]), mvn([0, 0], [1, 4])], True),
        ([stats.poisson(2), stats.poisson(5), stats.Binomial(n=9, p=0.5)], True),
        ([stats.norm(), stats.norm()], True),
        ([mvn([0, 0]), mvn([0, 0], 1.000001)], False),
        ([mvn(mean) for mean in np.eye(4)], False),
        ([mvn(mean, k + 1) for k, mean in enumerate(np.eye(3))], False),
        ([mvt([0, 0], df=3), mvt([1, 1], df=5)], False),
        ([stats.dirichlet([1, 2, 3]), stats.dirichlet([3, 2, 1])], False),
        ([stats.multinomial(5, [0.2, 0.8]), stats.multinomial(5, [0.6, 0.4])], False),
        ([stats.gaussian_kde([0, 1, 3.0]), stats.norm()], False),
        ([stats.randint(0, 10**7), stats.randint(0, 2 * 10**7)], False),
    ],
)
def test_bayes_error_is_the_error_on_simulated_rows(distributions, exact):
    prior = np.arange(1.0, len(distributions) + 1)
    rule = gc.BayesRule(dict(enumerate(distributions)), prior / prior.sum())
    error = rule.bayes_error(draws=20_000)
    assert (error.se == 0) == exact
    assert 1 - rule.score(*rule.sample(20_000, random_state=0)) == pytest.approx(
        error.value, abs=0.012
    )
    if exact:
        other = simulated(rule)
        assert abs(other.value - error.value) <= 4 * other.se + 1e-12


def test_a_class_of_probability_zero_takes_no_part():
    distributions = {k: mvn([k, k**2], k + 1) for k in range(3)}
    assert gc.BayesRule(distributions, [1, 0, 0]).bayes_error().value == 0
    two = gc.BayesRule({k: distributions[k] for k in (0, 2)}).bayes_error()
    assert gc.BayesRule(distributions, [0.5, 0, 0.5]).bayes_error() == two


@pytest.mark.parametrize("family", [mvn, lambda mean, cov: mvt(mean, cov, df=4)])
def test_missing_features_use_the_marginal(family):
    means = np.array([[0, 0, 0], [1, 2, 3.0]])
    rule = gc.BayesRule({k: family(means[k], (k + 1) * COV) for k in range(2)}, [0.3, 0.7])
    X = np.array([[0.5, np.nan, 1], [np.nan] * 3, [1, 1, 1]])
    block = COV[np.ix_([0, 2], [0, 2])]
    joint = [family(means[k, [0, 2]], (k + 1) * block).pdf([0.5, 1]) for k in range(2)]
    np.testing.assert_allclose(
        np.exp(rule.predict_joint_log_proba(X))[:2], np.array([joint, [1, 1]]) * [0.3, 0.7]
    )
    assert np.isfinite(gc.typicality(rule, X)).all()


def test_lists_and_vector_parameters_are_independent_features():
    rule = gc.BayesRule(
        {
            "a": [stats.expon(scale=[1, 2]), stats.poisson(1)],
            "b": [stats.norm(), stats.Normal(mu=1, sigma=2), stats.poisson(3)],
        }
    )
    expected = [
        stats.expon.pdf(0.5) * stats.poisson(1).pmf(2),
        stats.norm.pdf(0.5) * stats.poisson(3).pmf(2),
    ]
    np.testing.assert_allclose(
        2 * np.exp(rule.predict_joint_log_proba([[0.5, np.nan, 2]])), [expected]
    )
    assert rule.sample(7, random_state=0)[0].shape == (7, 3)
    assert rule.predict_proba([[-1, 1, 2]]).tolist() == [[0, 1]]
    assert rule.predict_proba([[-1, 1, 2.5]]).tolist() == [[0.5, 0.5]]  # impossible in both


def test_normals_have_discriminants_however_they_are_written():
    rule = gc.BayesRule(
        {
            "a": [stats.norm(0, 2), stats.Normal(mu=1, sigma=1)],
            "b": mvn([2, 0], [4, 1]),
            "c": stats.norm([1, 1], [2, 1]),
        }
    )
    np.testing.assert_allclose(rule.weights_, [[0, 1], [0.5, 0], [0.25, 1]])
    blocks = gc.BayesRule({k: [mvn([k, 0, 0], COV), stats.norm(k)] for k in range(2)})
    np.testing.assert_allclose(blocks.weights_[1], [*np.linalg.inv(COV)[0], 1])
    with pytest.raises(ValueError, match="for normal densities"):
        gc.BayesRule({0: stats.t(3), 1: stats.norm()}).boundary(0, 1)


def test_it_stands_in_for_a_fitted_classifier():
    rule = gc.BayesRule({"b": stats.gamma(0.5), "a": stats.gamma(3)}, {"a": 0.9, "b": 0.1})
    x = np.array([0.0, 0.01, 3.0])
    assert rule.predict(x).tolist() == ["b", "b", "a"]
    for same in (clone(rule).fit(x, ["a", "b", "a"]), pickle.loads(pickle.dumps(rule)).fit(x)):
        np.testing.assert_array_equal(same.predict_proba(pd.Series(x)), rule.predict_proba(x))
    assert rule.set_params(class_prior=[0, 1]).predict(x).tolist() == ["b"] * 3
    rows = rule.rows(x, ["a", "b", "a"])
    assert rule._model().left_out(rule.fit_, rows, rule.options())[2, 0] == pytest.approx(
        stats.gamma(3).logpdf(3)
    )


@pytest.mark.parametrize(
    ("densities", "message"),
    [
        ([stats.norm(), stats.norm()], "must be a dict"),
        ({"a": stats.norm()}, "at least two"),
        ({"a": stats.norm(), "b": stats.norm}, "class 'b'.*parameters"),
        ({"a": stats.norm(), "b": 3}, "class 'b'"),
        ({"a": stats.norm(), "b": stats.norm(0, -1)}, "class 'b'"),
        ({"a": stats.norm(), "b": stats.Normal(mu=0, sigma=-1)}, "class 'b'.*not valid"),
        ({"a": stats.norm(), "b": mvn([0, 0])}, "1 and 2 features"),
        ({"a": stats.norm(), "b": stats.poisson(1)}, "discrete in one"),
    ],
)
def test_bad_densities(densities, message):
    with pytest.raises(ValueError, match=message):
        gc.BayesRule(densities)


def test_copies_keep_the_parameters_of_scipys_new_normal():
    rule = gc.BayesRule({"a": stats.Normal(mu=3, sigma=2), "b": stats.expon()})
    for copy in (pickle.loads(pickle.dumps(rule)), clone(rule)):
        np.testing.assert_array_equal(copy.predict_proba([1, 4]), rule.predict_proba([1, 4]))


def test_bad_rows():
    rule = gc.BayesRule({0: stats.dirichlet([1, 2, 3]), 1: stats.dirichlet([3, 2, 1])})
    with pytest.raises(ValueError, match="no marginal"):
        rule.predict([[0.2, np.nan, 0.3]])
    with pytest.raises(ValueError, match="infinity"):
        gc.BayesRule({0: stats.t(3), 1: stats.t(4)}).predict([np.inf])
    with pytest.raises(ValueError, match="Unknown label"):
        rule.fit([[0.2, 0.5, 0.3]], [2])
    with pytest.raises(ValueError, match="draws"):
        rule.bayes_error(draws=0)
