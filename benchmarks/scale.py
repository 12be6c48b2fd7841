"""Memory, growth with the number of rows, and 20 GB through Dask."""

import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask.array as da
import numpy as np

import genclass as gc
from benchmarks.timing import as_frame, seconds, show, simulated


def extra_memory():
    for n, d, K in (10_000_000, 2, 2), (1_000_000, 20, 5), (40_000, 500, 10):
        X, y = simulated(n, d, K)
        tables = (X, y), as_frame(X, y), (X.astype("float32"), y)
        yield [f"{n:,} × {d}, {K}", *(share_of_input(*table) for table in tables)]


def share_of_input(X, y):
    """The most that any of the models needs beyond what it keeps."""
    shares = []
    for form in gc.LDA, gc.QDA, gc.GaussianNB, gc.BayesianLDA, gc.BayesianQDA:
        tracemalloc.start()
        model = form().fit(X, y)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        shares.append((peak - kept) / np.asarray(X).nbytes)
        del model
    return max(shares)


def growth():
    tables = [simulated(n, 10, 3) for n in (100_000, 1_000_000)]
    model = gc.BayesianQDA(draws=25).fit(*tables[0])
    operations = {
        "fit": lambda X, y: gc.BayesianQDA().fit(X, y),
        "predict_proba": lambda X, y: model.predict_proba(X),
        "predict_uncertainty": lambda X, y: model.predict_uncertainty(X),
        "loo": lambda X, y: gc.loo(model, X, y),
        "compare": lambda X, y: gc.compare(X, y, ["lda", "bayesian-lda"]),
    }
    for name, work in operations.items():
        small, large = (seconds(lambda table=table, work=work: work(*table)) for table in tables)
        yield name, large / small


def twenty_gigabytes():
    reads = []

    def block(block_id=None):
        reads.append(block_id)
        rng = np.random.default_rng(block_id[0])
        return rng.random((250_000, 50), dtype=float) + np.arange(250_000)[:, None] % 5

    X = da.map_blocks(block, chunks=((250_000,) * 200, (50,)), meta=np.empty((0, 0)))
    start = time.perf_counter()
    model = gc.BayesianQDA().fit(X, da.arange(len(X), chunks=250_000) % 5)
    np.testing.assert_allclose(model.means_[:, 0], np.arange(5) + 0.5, atol=1e-3)
    return X.nbytes / 1e9, time.perf_counter() - start, peak_gigabytes(), len(reads) / 200


def peak_gigabytes():
    # Linux's `getrusage` would report the parent's peak.
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1e6


def main():
    show("Memory of fit, as a share of X", ["", "array", "frame", "float32"], extra_memory())
    show("Time for 1,000,000 rows over that for 100,000", ["", "ratio"], growth())
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        show("Dask", ["GB", "s", "peak GB", "passes"], [fresh.submit(twenty_gigabytes).result()])


if __name__ == "__main__":
    main()
