"""The wait for PyMC, compiling included: ``python -m benchmarks.compiling [JOB …]``.

Each job runs twice in a process whose folder of compiled code starts empty, and once more in a new
process. The figures are CPU seconds, after the imports.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pymc as pm

import genclass as gc

y = np.arange(30) % 3
X = np.random.default_rng(0).standard_normal((30, 5)) + y[:, None]

JOBS = {
    "to_pymc": lambda: pm.sample(
        model=gc.BayesianLDA().fit(X, y).to_pymc(X, y), random_seed=0, quiet=True
    ),
    "nuts": lambda: gc.BayesianLDA(inference="nuts", random_state=0).fit(X, y),
    "lkj": lambda: gc.BayesianQDA(prior=gc.LKJPrior(), random_state=0).fit(X, y),
}


def seconds(job):
    start = time.process_time()
    JOBS[job]()
    return f"{time.process_time() - start:.1f}"


def in_new_process(job, times, folder):
    code = f"from benchmarks.compiling import seconds; print(*map(seconds, {[job] * times}))"
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()


def main():
    print("| Job on 30 × 5 | First | Again | In a new process |\n|---|---|---|---|")
    for job in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            figures = in_new_process(job, 2, folder) + in_new_process(job, 1, folder)
        print("|", " | ".join([job, *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
