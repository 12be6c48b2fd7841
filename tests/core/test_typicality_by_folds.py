"""Typicality where leaving one row out is not enough: under a warp, and for rows in groups."""

import numpy as np
import pytest

import genclass as gc


def subjects(rng, n, visits=1):
    groups = np.repeat(np.arange(n), visits)
    X = rng.standard_t(5, (n, 30))[groups] + rng.normal(0, 0.3, (len(groups), 30))
    X[:, :4] += 2 * np.eye(4)[groups % 4]
    return X, groups % 4, groups


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "visits", "least"),
    # A stack's five folds learn from fewer subjects than it does, and so err on the safe side.
    [(gc.BayesianLDA(warp="auto"), 1, 0.03), (gc.Stack(), 3, 0.02)],
)
def test_new_subjects_are_as_typical_as_stated(model, visits, least):
    rng, values = np.random.default_rng(0), []
    for _ in range(4):
        X, y, groups = subjects(rng, 100, visits)
        model.fit(X, y, **({"groups": groups} if visits > 1 else {}))
        new, codes, _ = subjects(rng, 400)
        values.append(gc.typicality(model, new)[np.arange(400), codes])
    assert least < np.mean(np.array(values) < 0.05) < 0.08
