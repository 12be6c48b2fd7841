"""Held-out log loss over the panel of public data sets, on the same splits for every model."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

from tests.examples import PANEL, arrays

SIZES = {"10 rows a class": 10, "half the data": np.inf}


def split(y, rows_per_class, rng):
    """A training mask with that many rows of each class, but at most half of it."""
    train = np.zeros(len(y), bool)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        train[rng.permutation(members)[: int(min(rows_per_class, len(members) // 2))]] = True
    return train


def held_out_loss(model, X, y, train):
    """NaN if the model cannot be fitted. Probabilities are clipped at 1e-15."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            proba = clone(model).fit(X[train], y[train]).predict_proba(X[~train])
        except (ValueError, np.linalg.LinAlgError):
            return np.nan
    return -np.log(np.maximum(proba[np.arange(len(proba)), y[~train]], 1e-15)).mean()


def losses(models, splits=12, names=PANEL):
    """A frame of log losses, with a row per size, data set and split, and a column per model."""
    records = {}
    for name in names:
        X, y = arrays(name)
        y = np.unique(y, return_inverse=True)[1]
        for size, rows_per_class in SIZES.items():
            for seed in range(splits):
                train = split(y, rows_per_class, np.random.default_rng(seed))
                records[size, name, seed] = {
                    key: held_out_loss(model, X, y, train) for key, model in models.items()
                }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis(["size", "data", "split"])
