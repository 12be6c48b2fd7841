"""save, load and the commands, beside joblib and a script of pandas and scikit-learn."""

import os
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import joblib
import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import load_digits

import genclass as gc

GENCLASS = [sys.executable, "-m", "genclass"]
PEER_FIT = """
import sys, joblib, pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
X = pd.read_csv(sys.argv[1])
y = X.pop("Species")
joblib.dump(LinearDiscriminantAnalysis().fit(X, y), "peer.joblib")
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd
model, rows = joblib.load("peer.joblib"), pd.read_csv(sys.argv[1])
proba = model.predict_proba(rows[model.feature_names_in_])
result = rows[["Species"]].assign(predicted=model.classes_[proba.argmax(axis=1)])
result.join(pd.DataFrame(proba, columns=model.classes_)).to_csv("out.csv", index=False)
"""
PEER_COMPARE = """
import sys, pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
X = pd.read_csv(sys.argv[1])
y = X.pop("Species")
for model in (LDA(), QDA(), GaussianNB()):
    cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")
"""


def saving() -> None:
    iris = gc.datasets.iris()
    iris, digits = (iris.iloc[:, :4], iris["Species"]), load_digits(return_X_y=True)
    digits = digits[0][:, digits[0].std(axis=0) > 0], digits[1]
    models = {
        "LDA, iris": gc.LDA().fit(*iris),
        "BayesianLDA, iris, with 4,000 draws for ArviZ": gc.BayesianLDA().fit(*iris),
        "BayesianQDA, digits": gc.BayesianQDA().fit(*digits),
        "KernelNB, digits": gc.KernelNB().fit(*digits),
    }
    print("| Model | save (ms) | load (ms) | kB | joblib.dump (ms) | joblib.load (ms) | kB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, model in models.items():
        cells = [*round_trip(model, gc.save, gc.load), *round_trip(model, joblib.dump, joblib.load)]
        print(f"| {name} | {' | '.join(cells)} |")


def round_trip(model, save, load) -> list[str]:
    calls = (lambda: save(model, "model"), lambda: load("model"))
    times = [f"{1000 * min(repeat(call, number=1, repeat=5)):.1f}" for call in calls]
    return [*times, f"{os.path.getsize('model') / 1000:,.0f}"]


def commands() -> None:
    iris = gc.datasets.iris()
    iris.to_csv("150.csv", index=False)
    noise = np.random.default_rng(0).normal(0, 0.1, (10**5, 4))
    rows = iris.sample(10**5, replace=True, random_state=0).reset_index(drop=True)
    rows = pd.concat([(rows.iloc[:, :4] + noise).round(3), rows["Species"]], axis=1)
    header, body = rows.to_csv(index=False).split("\n", 1)
    for copies in (1, 10, 40):
        with open(f"{copies * 10**5}.csv", "w") as file:
            file.writelines([header, "\n", *[body] * copies])
    gc.save(gc.BayesianLDA(formula="Species ~ .").fit(iris), "bayes.nc")

    print("\n| Command | Rows | Seconds | Peak MB | Script: seconds | Script: peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    row("`--help`", "--help")
    row(
        "`compare`, LDA, QDA and GaussianNB",
        "compare {} --target Species --models lda,qda,gaussian-nb",
        150,
        PEER_COMPARE,
    )
    row("`compare`, default models", "compare {} --target Species", 150)
    for n in (150, 10**6):
        row("`fit`, LDA", "fit {} --target Species --model lda -o lda.nc", n, PEER_FIT)
    for n in (150, 10**6, 4 * 10**6):
        row("`predict`, LDA", "predict lda.nc {} -o out.csv", n, PEER_PREDICT)
    row(
        "`predict --no-intervals`, BayesianLDA",
        "predict bayes.nc {} --no-intervals -o out.csv",
        10**6,
    )
    row("`predict` with intervals, BayesianLDA", "predict bayes.nc {} -o out.csv", 10**6)


def missing_cell() -> None:
    rng, y = np.random.default_rng(0), np.arange(1000) % 3
    table = pd.DataFrame(rng.normal(size=(1000, 100)) + 0.3 * y[:, None]).add_prefix("x").round(4)
    print("\n| `fit --model bayesian-lda`, 1,000 × 100 | Seconds | Peak MB |\n|---|--:|--:|")
    for title, cell in (("Complete", 0.0), ("One missing cell", np.nan)):
        table.iloc[0, 0] = cell
        table.assign(y=y).to_csv("wide.csv", index=False)
        line = "fit wide.csv --target y --model bayesian-lda -o wide.nc"
        print(f"| {title} | {measured([*GENCLASS, *line.split()])} |", flush=True)


def row(title: str, line: str, n_rows: int = 0, peer: str = "") -> None:
    file = f"{n_rows}.csv"
    ours = measured([*GENCLASS, *line.format(file).split()])
    theirs = measured([sys.executable, "-c", peer, file]) if peer else " | "
    print(f"| {title} | {f'{n_rows:,}' if n_rows else ''} | {ours} | {theirs} |", flush=True)


def measured(command: list[str]) -> str:
    """Wall time with start-up, and the largest resident memory in samples 5 ms apart."""
    environment = os.environ | {"PYTHONPATH": str(Path(gc.__file__).parents[1])}
    start, peak = time.perf_counter(), 0
    with open("log", "w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(Path("log").read_text())
    return f"{time.perf_counter() - start:.2f} | {peak / 1e6:,.0f}"


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        saving()
        commands()
        missing_cell()


if __name__ == "__main__":
    main()
