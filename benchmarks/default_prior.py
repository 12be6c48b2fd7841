"""The default twins against guessing and their shrunk plug-ins, wherever their model is true."""

import itertools

import numpy as np
import pandas as pd

import genclass as gc
from tests.normal_classes import log_loss, means_apart, normal_classes

PAIRS = {
    "LDA": (gc.BayesianLDA(), gc.LDA(shrinkage="auto")),
    "QDA": (gc.BayesianQDA(), gc.QDA(shrinkage="auto")),
    "diagonal LDA": (gc.BayesianDiagonalLDA(), gc.DiagonalLDA()),
    "naive Bayes": (gc.BayesianGaussianNB(), gc.GaussianNB()),
    "isotropic LDA": (gc.BayesianIsotropicLDA(), gc.IsotropicLDA()),
}
SHAPES = [(3, 2), (3, 50), (3, 5000), (10, 5), (10, 50), (10, 1000), (30, 20), (30, 300)]
SHAPES += [(100, 2), (100, 100), (50, 5000), (1000, 10), (1000, 100)]
CLASSES = {"2": [1, 1], "5": [1] * 5, "2, as 1 to 5": [1, 5]}
SETTINGS = ["rows", "d", "classes", "distance", "scale", "correlation"]
NEGLIGIBLE = 0.01  # nats added to both losses, since a ratio of two that are near 0 says nothing


def losses(rows, d, shares, distance, scale, correlation, seed):
    """With that correlation between neighbours. The classes' standard deviations run from 1 to
    `scale`; if that is 0, each class and feature has its own.
    """
    K, rng = len(shares), np.random.default_rng([seed, 2])
    means = means_apart(K, d, distance, seed)
    spreads = np.geomspace(1, scale, K)[:, None] if scale else rng.lognormal(0, 0.3, (K, d))
    X, y, new_X, new_y = normal_classes(np.multiply(shares, rows), means, spreads, seed, new=200)
    for table in (X, new_X) if correlation else ():
        for j in range(1, d):
            table[:, j] = correlation * table[:, j - 1] + np.sqrt(1 - correlation**2) * table[:, j]
    guessing = -np.log(np.divide(shares, sum(shares)))[new_y].mean()
    for name, pair in PAIRS.items():
        structure = pair[0].structure
        if (structure.pooled and scale != 1) or (correlation and not structure.is_full):
            continue
        twin, plug_in = (log_loss(model, X, y, new_X, new_y) for model in pair)
        yield {"model": name, "twin": twin, "plug-in": plug_in, "guessing": guessing}


def sweep():
    records = []
    truths = [(distance, scale, 0) for distance in (0, 2, 6) for scale in (1, 2)]
    truths += [(0, 1, 0.7), (3, 1, 0.7), (3, 2, 0.7), (0, 1.1, 0), (2, 0, 0), (2, 0, 0.7)]
    for (rows, d), classes, truth in itertools.product(SHAPES, CLASSES, truths):
        setting = dict(zip(SETTINGS, (rows, d, classes, *truth), strict=True))
        repeats = np.clip(20_000 / d, 30, 90 if rows < 10 else 200) / rows  # few rows vary most
        for seed in range(max(int(repeats), 1)):
            records += [setting | r for r in losses(rows, d, CLASSES[classes], *truth, seed)]
    table = pd.DataFrame(records).groupby(["model", *SETTINGS]).mean()
    table["over guessing"] = table["twin"] / table["guessing"]
    table["over plug-in"] = (table["twin"] + NEGLIGIBLE) / (table["plug-in"] + NEGLIGIBLE)
    return table


def main():
    table = sweep()
    ratios = table[["over guessing", "over plug-in"]]
    print(f"The greatest of {len(table)} ratios, without and with more than 3 rows a class:")
    print(ratios.groupby([table.index.get_level_values("rows") > 3, "model"]).max().round(2))
    print("\nOver 1.1 times the loss of guessing, or 1.5 times that of the plug-in:")
    print(table[(ratios > [1.1, 1.5]).any(axis=1)].round(3).to_string())


if __name__ == "__main__":
    main()
