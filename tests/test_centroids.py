"""Nearest shrunken centroids and their Bayesian twin."""

import numpy as np
import pandas as pd
import pytest

from genclass.core.anova import POOLED_DIAGONAL, Anova
from genclass.core.moments import Moments
from genclass.core.plug_in import centroids
from genclass.core.rows import Rows
from genclass.core.rule import posterior
from tests.tables import DATA, load
from tests.test_spike_and_slab import planted

PAMR = pd.read_csv(DATA / "reference" / "pamr.csv", dtype={"class": str})


def centroids_of(rows):
    return centroids.Centroids(Anova.of(Moments.of(rows, POOLED_DIAGONAL)))


@pytest.mark.parametrize(
    ("name", "threshold"), [("khan", 2), ("khan", 4.34), ("wine", 0), ("wine", 3)]
)
def test_equals_pamr(name, threshold):
    X, y = load(name)
    train = X.pop("train").to_numpy(bool) if name == "khan" else slice(None)
    classes, codes = np.unique(y.astype(str), return_inverse=True)
    rows = Rows(X.to_numpy(), codes, len(classes))[train]
    normal = centroids_of(rows).normal(threshold)
    proba = posterior(normal.log_density(X.to_numpy()), rows.class_count / len(rows))
    theirs = PAMR.query("data == @name and threshold == @threshold")
    ours = proba[theirs["row"], classes.searchsorted(theirs["class"])]
    assert ours == pytest.approx(theirs["probability"].to_numpy(), abs=1e-9)
    assert np.ptp(normal.means, axis=0).astype(bool).sum() == theirs["features"].iloc[0]


def test_left_out_equals_refits():
    rows, _ = planted(21, 6, share=0.5, missing=0.1)
    result = centroids.left_out(rows, 0.4)
    for i, x in enumerate(rows.X):
        seen = np.flatnonzero(~np.isnan(x))
        refit = centroids_of(rows[np.arange(21) != i]).normal(0.4).marginal(seen)
        assert result[i] == pytest.approx(refit.log_density(x[None, seen])[0])


def test_the_threshold_counts_weights_as_repeated_rows_in_any_order():
    rows, _ = planted(60, 40, share=0.2, width=0.6)
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 3, 60)
    repeated = rows[rng.permutation(np.repeat(np.arange(60), weights))]
    weighted = Rows(rows.X, rows.codes, 3, weights.astype(float))
    assert centroids.best_threshold(weighted) == pytest.approx(centroids.best_threshold(repeated))
