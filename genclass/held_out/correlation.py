"""How far the rows of a group repeat each other."""

import numpy as np
import pandas as pd

from genclass.core.moments import observed_moments, ratio
from genclass.core.rows import Array, Rows


def standard_residuals(rows: Rows) -> Array:
    """About the class means, with unit variance; zero where a cell is missing."""
    gaps = np.nan_to_num(rows.X - observed_moments(rows, pooled=True).mean[rows.codes])
    return ratio(gaps, np.sqrt(np.average(gaps**2, 0, rows.repeats)))


def intraclass(residuals: Array, groups: Array) -> Array:
    """For each column, the mean product of the residuals of two rows of one group."""
    count = np.bincount(groups)
    totals = pd.DataFrame(residuals).groupby(groups).sum().to_numpy()
    return ((totals**2).sum(axis=0) - (residuals**2).sum(axis=0)) / max(count @ (count - 1), 1)


def design_effect(rows: Rows) -> float:
    """Kish's: how many of these rows tell as much of a class's mean as one independent row."""
    if rows.groups is None:
        return 1.0
    cells = np.bincount(rows.groups * rows.n_classes + rows.codes)
    correlation = intraclass(standard_residuals(rows), rows.groups).mean().clip(0, 1)
    return float(1 + (cells @ cells / len(rows) - 1) * correlation)
