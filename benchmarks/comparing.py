"""The CPU seconds of `compare`, beside those of an older genclass if its folder is given.

    python -m benchmarks.comparing [FOLDER [TABLE ...]]

The older version runs its own default, and this one both the same models and today's default.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import genclass as gc
from benchmarks.timing import geometric_mean, show, simulated
from tests.examples import EVERYDAY, PANEL, load

WAITS = ["215 × 5", "333 × 129", "57 × 16, a third missing", "10,000 × 6, 1,000 levels"]


def table(name):
    if name not in WAITS:
        return load(name)
    n, d = (int(size.replace(",", "")) for size in name.split()[:3:2])
    (X, y), rng = simulated(n, d, 2 if "missing" in name else 3), np.random.default_rng(0)
    X = pd.DataFrame(X).add_prefix("x")
    if "levels" in name:
        X["x0"] = rng.integers(0, 1000, n).astype(str)
    return X.mask(rng.random(X.shape) < ("missing" in name) / 3), y


def timed(name, models=None):
    """The seconds, and the models that took part."""
    X, y = table(name)
    with warnings.catch_warnings(action="ignore"):
        gc.compare(*load("iris"), ["lda", "logistic"])  # for the imports
        start = time.process_time()
        names = gc.compare(X, y, models, random_state=0).table.index.tolist()
    return time.process_time() - start, names


def timed_in(folder, name):
    code = "import benchmarks.comparing as b, json, sys; print(json.dumps(b.timed(sys.argv[1])))"
    # The older genclass must come first on the path, but not its own benchmarks and tests.
    code = f"import genclass, sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); {code}"
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": folder}}
    return json.loads(subprocess.check_output([sys.executable, "-c", code, name], **options))


def main(folder=None, *names):
    names = names or [*PANEL, *EVERYDAY, "howells_males", *WAITS]
    if folder is None:
        show("compare", ["", "the default, s"], ([name, timed(name)[0]] for name in names))
        return
    rows = []
    for name in names:
        before, models = timed_in(folder, name)
        rows.append([name, before, before / timed(name, models)[0], before / timed(name)[0]])
    ratios = np.transpose([row[2:] for row in rows if row[0] not in WAITS])
    rows.append(["real tables, geometric mean", np.nan, *map(geometric_mean, ratios)])
    show("compare", ["", "before, s", "the same models, ratio", "the default, ratio"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
