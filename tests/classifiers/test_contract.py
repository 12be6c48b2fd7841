"""The contract with scikit-learn, and agreement among the ways to fit and predict."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import genclass as gc
from tests.examples import arrays, exact_classifiers, random_table

pytestmark = pytest.mark.filterwarnings("ignore:Ignoring")
MODELS = exact_classifiers()
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def no_textbook_estimate(model):
    if type(model) not in (gc.LDA, gc.QDA, gc.StudentDA, gc.MultilevelDA):
        return {}
    flat = "A column equals the label, so the covariance within the classes is singular."
    return {
        "check_sample_weights_shape": flat,
        "check_sample_weights_not_overwritten": flat,
        "check_sample_weight_equivalence_on_dense_data": "9 rows for 30 features: it is singular.",
    }


@parametrize_with_checks(MODELS, expected_failed_checks=no_textbook_estimate, xfail_strict=True)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_model
def test_works_in_a_pipeline_and_a_search(model):
    X, y = arrays("iris")
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {"standardscaler__with_std": [True, False]}, cv=2)
    assert search.set_params(scoring="neg_log_loss").fit(X, y).score(X, y) > -0.5


@pytest.mark.parametrize("model", [m for m in MODELS if hasattr(m, "partial_fit")], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_batching_changes_nothing(model, seed):
    X, y, new, rng = random_table(seed)
    cuts = np.arange(1, len(y)) if seed == 0 else np.unique(rng.integers(1, len(y), 4))
    batched = clone(model)
    for rows in np.split(np.argsort(-y), cuts):  # a class at a time, last first
        batched.partial_fit(X[rows], y[rows])
    expected = clone(model).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(batched.predict_proba(new), expected, atol=1e-8)


@pytest.mark.slow
@every_model
@pytest.mark.parametrize("seed", range(3))
def test_the_predictions_agree_with_each_other(model, seed):
    X, y, new, rng = random_table(seed)
    new = new * 10 ** rng.uniform(0, 4, (len(new), 1))
    new[0, 0] = np.nan
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    proba = model.predict_proba(new)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(new)), proba, atol=1e-12)
    np.testing.assert_array_equal(model.predict(new), proba.argmax(axis=1))
    shares = rng.dirichlet(np.ones(proba.shape[1]))
    shifted = proba * shares / model.class_prior_
    np.testing.assert_allclose(
        model.predict_proba(new, class_prior=shares), shifted / shifted.sum(1)[:, None], atol=1e-12
    )
    if not isinstance(model, gc.Stack):
        joint = model.predict_joint_log_proba(new)
        np.testing.assert_allclose(model.score_samples(new), logsumexp(joint, axis=1))
        np.testing.assert_allclose(np.exp(joint - logsumexp(joint, 1)[:, None]), proba, atol=1e-5)


@pytest.mark.parametrize("form", [gc.LDA, gc.QDA, gc.GaussianNB])
@pytest.mark.parametrize(("n", "d", "order"), [(600_000, 2, "C"), (14_000, 80, "F")])
def test_large_tables_match_numpy(form, n, d, order):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n)
    X = np.asarray(rng.normal(size=(n, d)) + y[:, None] / d, order=order)
    model = form().fit(X, y)
    covariances = np.array([np.cov(X[y == k].T) for k in (0, 1)])
    if form is gc.LDA:
        covariances[:] = np.average(covariances, axis=0, weights=np.bincount(y) - 1)
    if form is gc.GaussianNB:
        covariances *= np.eye(d)
    for k, covariance in enumerate(covariances):
        gaps = X - X[y == k].mean(axis=0)
        distance = (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1)
        expected = (
            np.log(np.mean(y == k)) - (distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        )
        np.testing.assert_allclose(model.predict_joint_log_proba(X)[:, k], expected)


@pytest.mark.slow
@pytest.mark.parametrize("form", [gc.BayesianLDA, gc.BayesianQDA, gc.BayesianGaussianNB])
def test_threads_change_nothing(form):
    X, y = np.random.default_rng(0).normal(size=(60_000, 20)), np.arange(60_000) % 3

    def results(threads):
        with threadpool_limits(threads):
            model = form(random_state=0).fit(X, y)
            upper = model.predict_uncertainty(X[:200])["upper"]
            return np.vstack([model.predict_proba(X), gc.loo_proba(model, X, y), upper])

    np.testing.assert_allclose(results(2), results(1), rtol=1e-6)


@pytest.mark.slow
def test_the_exact_path_loads_no_heavy_library():
    script = (
        "import sys, genclass as gc\n"
        "data = gc.datasets.iris()\n"
        "for form in gc.LDA, gc.BayesianLDA, gc.BayesianQDA, gc.BayesianMixedNB:\n"
        "    form().fit(data.iloc[:, :4], data['Species']).predict_proba(data)\n"
        "print([m for m in sys.modules if m.startswith(('pymc', 'arviz', 'matplotlib', 'dask'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.slow
def test_saving_does_not_need_the_dask_extra(tmp_path):
    script = (
        "import sys\n"
        "class WithoutDask:\n"
        "    def find_spec(self, name, path=None, target=None):\n"
        "        if name.partition('.')[0] in ('dask', 'distributed'):\n"
        "            return None\n"
        "        return PathFinder.find_spec(name, path, target)\n"
        "from importlib.machinery import PathFinder\n"
        "from importlib.util import find_spec\n"
        "sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutDask()\n"
        "assert find_spec('dask') is None\n"
        "import genclass as gc\n"
        "[getattr(gc, name) for name in gc.__all__]\n"
        "iris = gc.datasets.iris()\n"
        "gc.save(gc.BayesianLDA(formula='Species ~ .').fit(iris), 'model.nc')\n"
        "print(gc.load('model.nc').score(iris))"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) == 0.98
