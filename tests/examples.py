"""The data sets and R's values that the tests and benchmarks share."""

from pathlib import Path

import numpy as np
import pandas as pd

import genclass as gc
from genclass.classifiers.catalogue import classifiers

DATA = Path(__file__).parent / "data"
NORMAL_TWINS = [
    gc.BayesianLDA,
    gc.BayesianQDA,
    gc.BayesianDiagonalLDA,
    gc.BayesianGaussianNB,
    gc.BayesianIsotropicLDA,
    gc.BayesianMinimumDistance,
]
PANEL = sorted(path.name.removesuffix(".csv.gz") for path in (DATA / "panel").iterdir())
EVERYDAY = sorted(path.name.removesuffix(".csv.gz") for path in (DATA / "everyday").iterdir())


def load(name):
    """Features as a frame, and labels."""
    if name == "iris_petals":
        iris = gc.datasets.iris()
        return iris[["Petal.Width", "Petal.Length"]], iris["Species"]
    if name == "penguins_mixed":
        frame, label = gc.datasets.penguins(), "species"
    elif name == "house_votes":
        frame, label = pd.read_csv(DATA / "house_votes.csv"), "Class"
    elif name in PANEL or name in EVERYDAY:
        folder = "panel" if name in PANEL else "everyday"
        frame, label = pd.read_csv(DATA / folder / f"{name}.csv.gz"), "label"
    else:
        frame = pd.read_csv(DATA / f"{name}.csv.gz")
        label = {"howells_males": "population", "pbc_visits": "outcome", "khan": "label"}[name]
    return frame.drop(columns=label), frame[label]


def arrays(name):
    X, y = load(name)
    return X.to_numpy(float, copy=True), y.to_numpy(copy=True)


def gap_from_r(name, model, proba, classes):
    """The largest difference between `proba` and R's probabilities for that model."""
    reference = pd.read_csv(DATA / "reference" / f"{name}.csv", dtype={"class": str})
    reference = reference[reference["model"] == model]
    columns = [list(map(str, classes)).index(label) for label in reference["class"]]
    return np.abs(proba[reference["row"], columns] - reference["probability"].to_numpy()).max()


def sampled_classifiers():
    """One of each classifier that always needs MCMC, with few draws."""
    models = [form() for form in classifiers().values()]
    few = {"draws": 100, "chains": 2, "random_state": 0}
    return [m.set_params(**few) for m in models if getattr(m, "needs_sampling", False)]


def exact_classifiers():
    """One of each classifier that needs no MCMC."""
    models = [form() for form in classifiers().values()]
    return [m for m in models if not getattr(m, "needs_sampling", False)] + [gc.Stack()]


def fits_slowly(model):
    """Whether one fit is a search among many, or a run of a sampler."""
    return isinstance(model, gc.Stack | gc.Stepwise | gc.MixtureDA | gc.BayesianMultilevelDA)


def random_table(seed):
    """A small table, some new rows, and the generator that made them."""
    rng = np.random.default_rng(seed)
    K, d = rng.integers(2, 5), rng.integers(1, 6)
    y = rng.permutation(np.repeat(range(K), rng.integers(d + 4, 20, K)))
    X = rng.normal(size=(len(y), d)) @ rng.normal(size=(d, d)) + rng.normal(size=(K, d))[y]
    return X, y, X[:8] + rng.normal(size=(8, d)), rng


def texts(name):
    """The messages of "sms" or "banking", and their labels."""
    frame = pd.read_csv(DATA / "text" / f"{name}.csv.gz", keep_default_na=False)
    return frame["text"].to_numpy(object), frame["label"].to_numpy(object)


def embeddings():
    """Of the messages of "banking", and their labels."""
    return np.load(DATA / "text" / "banking_embeddings.npy") / 400, texts("banking")[1]
