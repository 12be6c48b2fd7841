"""Stack's five-fold log loss beside the best of about 20 tuned methods in the TabZilla study.

Give the folder that holds the tables, as NAME.csv.gz, and the published figures, as log_loss.csv.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import genclass as gc
from benchmarks.timing import geometric_mean, show


def log_loss(X, y, seed=0):
    losses = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        model = gc.Stack().fit(X.iloc[train], y.iloc[train])
        log_proba = model.predict_log_proba(X.iloc[test])
        losses.extend(-log_proba[np.arange(len(test)), model.classes_.searchsorted(y.iloc[test])])
    return np.mean(losses)


def main(folder):
    warnings.simplefilter("ignore")
    rows = []
    for name, best in pd.read_csv(folder / "log_loss.csv", index_col="set")["best"].items():
        X = pd.read_csv(folder / f"{name}.csv.gz")
        ours = log_loss(X.iloc[:, :-1], X.iloc[:, -1])
        rows.append([name, ours, best, best / ours])
    rows.append(["Geometric mean", "", "", geometric_mean([row[-1] for row in rows])])
    show("Log loss", ["Table", "`Stack`", "Best published", "Ratio"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
