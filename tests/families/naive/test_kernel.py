"""KernelNB: its bandwidths against R, and its sums against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from sklearn.base import clone

import genclass as gc
from genclass.core.tally import Tally
from genclass.families.naive.kernel.bandwidths import RULES, Bandwidth
from tests.examples import arrays, gap_from_r, load

# R 4.2.2 on all of wine; bw.SJ, bw.ucv and bw.bcv with nb = 1000000 and tol = 1e-9.
R_BANDWIDTHS = {
    "alcohol": [0.2591921, 0.30527069, 0.29507526, 0.32946195, 0.32946194],
    "proline": [100.5406, 118.41449, 78.540257, 59.220906, 92.674524],
    "flavanoids": [0.3189059, 0.37560029, 0.21172851, 0.13729242, 0.40536483],
}


def log_kernel_density(x, values, bandwidth):
    return logsumexp(stats.norm.logpdf(x[:, None], values, bandwidth), axis=1) - np.log(len(values))


def refitted(model, X, y, rows=None):
    """Leave-one-out the long way."""
    model = clone(model).set_params(class_prior=clone(model).fit(X, y).class_prior_)
    masks = (np.arange(len(y)) != i for i in rows or range(len(y)))
    return np.vstack([model.fit(X[mask], y[mask]).predict_proba(X[~mask]) for mask in masks])


@pytest.mark.parametrize("name", ["iris_petals", "wine", "crabs", "vehicle", "breast_cancer"])
def test_probabilities_match_r(name):
    X, y = load(name)
    model = gc.KernelNB(adjust=2).fit(X, y)
    assert gap_from_r(name, "kernel_nb_adjust2", model.predict_proba(X), model.classes_) < 5e-3


def test_default_bandwidths_match_r():
    bandwidths = gc.KernelNB().fit(*load("iris_petals")).bandwidths_
    assert_allclose(bandwidths[:, 0], [0.030714518, 0.081389970, 0.113038972], atol=1e-9)


@pytest.mark.parametrize("column", R_BANDWIDTHS)
def test_every_rule_matches_r_in_any_unit(column):
    x = load("wine")[0][column].to_numpy(float)
    X, y = np.concatenate([x, 1e6 + 1000 * x])[:, None], np.repeat([0, 1], len(x))
    found = np.array([gc.KernelNB(bandwidth=rule).fit(X, y).bandwidths_[:, 0] for rule in RULES])
    assert_allclose(found[:, 0], R_BANDWIDTHS[column], rtol=2e-4)
    assert_allclose(found[:, 1], 1000 * found[:, 0], rtol=1e-6)


def test_sheather_jones_widens_its_search():
    """Its root lies above the usual range for evenly spaced values, and below it for clusters."""
    even, clusters = np.arange(5.0), np.repeat(np.arange(4.0), 100) + np.linspace(0, 0.01, 400)
    for x, outside in ((even, lambda ratio: ratio > 1), (clusters, lambda ratio: ratio < 0.1)):
        scale = min(x.std(ddof=1), stats.iqr(x) / 1.349)
        assert outside(Bandwidth("SJ").of(Tally.of(x), 1) / (1.144 * scale * len(x) ** -0.2))


@pytest.mark.parametrize("n", [30, 1500], ids=["summed", "tabulated"])
@pytest.mark.parametrize("bandwidth", ["nrd0", 0.002])
def test_densities_are_exact_at_any_distance(n, bandwidth):
    rng = np.random.default_rng(0)
    values, y = rng.standard_t(2, n), np.arange(n) % 2
    x = np.concatenate([rng.normal(0, 5, 600), values[:5], [-1e6, 40, 1e3, 1e9]])
    model = gc.KernelNB(bandwidth=bandwidth).fit(values[:, None], y)
    found = model.predict_joint_log_proba(x[:, None]) - np.log(0.5)
    for k, h in enumerate(model.bandwidths_[:, 0]):
        assert_allclose(found[:, k], log_kernel_density(x, values[y == k], h), 1e-9, 1e-8)


@pytest.mark.slow
def test_800_features_do_not_underflow():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = rng.normal(y[:, None], size=(40, 800))
    model = gc.KernelNB().fit(X[:30], y[:30])
    assert model.score_samples(X[30:]).max() < -745
    assert np.isfinite(model.predict_log_proba(X[30:])).all()
    assert model.score(X[30:], y[30:]) == 1


@pytest.mark.parametrize("rule", RULES)
def test_tied_values_get_a_positive_bandwidth(rule):
    X = np.array([3] * 8 + [1, 2, 2, 2, 2, 2, 2, 5] + [7])[:, None]
    model = gc.KernelNB(bandwidth=rule).fit(X, np.repeat([0, 1, 2], [8, 8, 1]))
    assert (model.bandwidths_ > 0.005).all()
    assert model.predict([[3], [2], [7]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("rule", [*RULES, 0.3])
def test_weights_are_repeats(rule):
    X, y = (values[::4] for values in arrays("iris"))
    weights = np.random.default_rng(0).integers(4, size=len(y))
    weighted = gc.KernelNB(bandwidth=rule).fit(X, y, sample_weight=weights)
    repeated = gc.KernelNB(bandwidth=rule).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_training_uses_the_cells_that_it_has():
    X, y = arrays("iris")
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = gc.KernelNB().fit(X, y)
    for j, x in enumerate(X.T):
        alone = gc.KernelNB().fit(x[~np.isnan(x), None], y[~np.isnan(x)])
        assert_allclose(model.bandwidths_[:, j], alone.bandwidths_[:, 0])
    X[:50, 2] = np.nan
    with pytest.raises(gc.NotEstimableError, match="has no observed value of 'x2'"):
        model.fit(X, y)


@pytest.mark.filterwarnings("ignore:Ignoring")
@pytest.mark.parametrize("rule", ["nrd0", "nrd", "SJ", 0.4])
def test_leave_one_out_chooses_the_bandwidths_again(rule):
    rng = np.random.default_rng(0)
    y = np.arange(21) % 3
    X = np.column_stack(
        [
            np.where(rng.random(21) < 0.15, np.nan, rng.normal(y)),
            rng.poisson(2, 21),
            np.where(y == 0, 1, rng.normal(size=21)),  # flat in one class
            np.arange(21) == 4,  # constant without one row
        ]
    )
    X[5, 0] = 300
    model = gc.KernelNB(bandwidth=rule)
    assert_allclose(gc.loo_proba(model, X, y), refitted(model, X, y), atol=1e-7)


def test_samples_follow_the_density():
    X, y = arrays("iris")
    model = gc.KernelNB(adjust=3).fit(X[:, :1], y)
    points, labels = model.sample(6000, random_state=0)
    kernels = stats.norm(X[:50, 0], model.bandwidths_[0, 0])
    result = stats.kstest(points[labels == y[0], 0], lambda x: kernels.cdf(x[:, None]).mean(1))
    assert result.pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": "silverman"}, "one of 'nrd0'"),
        ({"bandwidth": 0}, "bandwidth must be a positive"),
        ({"adjust": np.inf}, "adjust must be a positive"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        gc.KernelNB(**options).fit(*arrays("iris"))
