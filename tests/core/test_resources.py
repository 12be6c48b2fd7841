"""SciPy's BLAS is held to one thread while genclass works, and the user's limits come back."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

import genclass as gc
from genclass.core.resources import SCIPY_BLAS, in_threads, one_thread
from tests.examples import arrays

X, y = arrays("iris")


def threads():
    """Of SciPy's BLAS, and of NumPy's."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    by_owner = {SCIPY_BLAS in pool["filepath"]: pool["num_threads"] for pool in pools}
    return by_owner.get(True), by_owner.get(False)


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        if threads() != (2, 2):
            pytest.skip("SciPy has no BLAS of its own here")
        yield


class Watched(GaussianNB):
    seen = None

    def fit(self, X, y, sample_weight=None):
        self.seen.add(threads())
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    "job",
    [
        lambda: gc.Stack([Watched()]).fit(X, y),
        lambda: gc.loo_proba(Watched(), X[::15], y[::15]),
        lambda: gc.compare(X[::15], y[::15], models=[Watched()]),
    ],
    ids=["Stack", "loo", "compare"],
)
def test_a_job_holds_only_scipys_blas(job, monkeypatch):
    monkeypatch.setattr(Watched, "seen", set())
    job()
    assert Watched.seen == {(1, 2)}
    assert threads() == (2, 2)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_either_fit_holds_only_scipys_blas(method, monkeypatch):
    seen = set()
    monkeypatch.setattr(gc.LDA, "_check_parameters", lambda _: seen.add(threads()))
    getattr(gc.LDA(), method)(X, y)
    assert seen == {(1, 2)}


def test_a_failed_fit_restores_the_limit():
    with pytest.raises(ValueError, match="class"):
        gc.LDA().fit(X[:50], y[:50])
    assert threads() == (2, 2)


def test_fits_side_by_side_restore_the_limit():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: gc.BayesianQDA().fit(X, y), range(40)))
    assert threads() == (2, 2)


def test_blocks_still_run_side_by_side():
    both = Barrier(2, timeout=30)

    def meet(_):
        both.wait()
        return threads()

    with one_thread():
        assert in_threads(meet, range(2)) == [(1, 1), (1, 1)]
        assert threads() == (1, 2)
