"""Friedman's two shrinkages, chosen by the cross-validated log loss of the labels.

In units of the pooled standard deviations the target is a multiple of the identity. So in each
fold, one eigendecomposition per class and λ serves every γ.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import log_softmax, xlogy

from genclass.core.arithmetic import nan_unless_above
from genclass.core.columns import DEPENDENT
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.log_space import log
from genclass.core.matrices import stacked
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import (
    VARIANCE_FLOOR,
    borrowed,
    degrees_of_freedom,
    variance_floor,
)
from genclass.core.rows import Array, Rows, has_gaps, positions_in
from genclass.core.structure import PER_CLASS_FULL, POOLED_DIAGONAL, POOLED_FULL
from genclass.families.normal.em import expected_moments, with_ridge
from genclass.held_out.content import subsampled
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import dealt_rows
from genclass.held_out.scores import FLOOR

# The simplest model comes first, and so wins a tie.
POOLINGS = np.array([1, 0.6, 0.3, 0.1, 0.03, 0])
SHRINKAGES = np.array([1, 0.75, 0.5, 0.3, 0.2, 0.1, 0.03, 0.01, 0.001, 0])

MOST_ROWS = 5000  # of a class; more would not change the choice by much
_FOLDS = 5
_TIE = 1.0  # nats over all rows: a smaller gain is no evidence against the simpler model


def choose(rows: Rows, ddof: float, poolings: Array, shrinkages: Array) -> tuple[float, float]:
    """The λ and γ of least loss."""
    grid = list(product(poolings.tolist(), shrinkages.tolist()))
    if len(grid) == 1:
        return grid[0]
    rows, folds = dealt_rows(_completed_sample(rows), _FOLDS)
    # A class of one row cannot be both learnt and tested.
    folds = folds.restricted_to(np.bincount(rows.codes)[rows.codes] > 1)
    losses = cross_fit(
        lambda train: rows[train],
        lambda train, test: held_out_losses(train, rows[test], ddof, poolings, shrinkages),
        folds,
        len(grid),
    )
    loss = np.nan_to_num(rows.repeats[folds.tested] @ losses[folds.tested], nan=np.inf)
    return grid[(loss <= loss.min() + _TIE).argmax()]


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def held_out_losses(
    train: Rows, test: Rows, ddof: float, poolings: Array, shrinkages: Array
) -> Array:
    """−log p(y | x) of the test rows for each pair of λ and γ, (n, pairs). NaN if singular."""
    pooled = Moments.of(train, POOLED_DIAGONAL)
    varying = pooled.total_variance > 0
    dof = degrees_of_freedom(pooled, ddof).item()
    unit = np.sqrt(np.maximum(pooled.within.diagonal / max(dof, 1e-9), variance_floor(pooled)))
    seen, new = (((rows.X - pooled.grand_mean) / unit)[:, varying] for rows in (train, test))
    d = seen.shape[1]
    gamma = shrinkages[:, None]
    if len(seen) + len(new) < d:  # only the space that the rows span needs decomposing
        basis = np.linalg.qr(np.vstack([seen, new]).T)[0]
        seen = seen @ basis
        new = new @ basis
    moments = Moments.of(replace(train, X=seen), PER_CLASS_FULL, tails=False)
    scatters = stacked(moments.scatter)
    dofs = degrees_of_freedom(moments, ddof)[..., None]
    gaps = new - moments.mean[:, None]
    losses = []
    for pooling in poolings:
        covariances = borrowed(scatters, pooling) / borrowed(dofs, pooling).clip(1e-9)
        values, vectors = np.linalg.eigh(covariances[: 1 if pooling == 1 else None])
        size = (values.sum(axis=1) / max(d, 1)).clip(VARIANCE_FLOOR)[:, None, None]
        # (K, γ, m). Outside the rows' span, every eigenvalue is γ · size.
        spectrum = nan_unless_above((1 - gamma) * values[:, None] + gamma * size, DEPENDENT * size)
        log_det = np.log(spectrum).sum(axis=2, keepdims=True) + xlogy(
            d - seen.shape[1], gamma * size
        )
        distances = (1 / spectrum) @ np.square(gaps @ vectors).mT
        log_proba = log_softmax(
            log(moments.count)[:, None, None] - (distances + log_det) / 2, axis=0
        )
        losses.append(-log_proba[test.codes, :, positions_in(test)])
    return np.minimum(np.hstack(losses), -np.log(FLOOR))  # or one outlier would decide


def _completed_sample(rows: Rows) -> Rows:
    """At most `MOST_ROWS` of each class, with missing cells filled under a pooled covariance."""
    rows = subsampled(rows, MOST_ROWS)
    if not has_gaps(rows.X):
        return rows
    pooled = expected_moments(rows, POOLED_FULL, rough=True)
    n = pooled.count.sum()
    means = pooled.mean[rows.codes]
    covariance = with_ridge(pooled.within / n, np.array(1 / n), variance_floor(pooled))
    cells = MissingCells(np.isnan(rows.X))
    return replace(rows, X=means + cells.means(rows.X - means, [covariance]))
