"""Box's test that the classes have one covariance."""

import numpy as np

from genclass.core.columns import dependent_columns
from genclass.core.matrices import Dense, stacked
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import PER_CLASS_FULL


def box_m(rows: Rows) -> Array | None:
    """M = Σ_k (n_k − 1) log(|S| / |S_k|) on the complete rows, with Box's (1949) F and its degrees
    of freedom. None if some S_k is singular.
    """
    rows = rows.complete
    dof, d, q = rows.class_count - 1, rows.n_features, rows.n_classes - 1
    if dof.min() < d:
        return None
    scatters = stacked(Moments.of(rows, PER_CLASS_FULL, tails=False).scatter)
    if any(len(dependent_columns(Dense(scatter))) for scatter in scatters):
        return None
    pooled = np.linalg.slogdet(scatters.sum(axis=0) / dof.sum())[1]
    M = dof @ (pooled - np.linalg.slogdet(scatters / dof[:, None, None])[1])
    c1 = (sum(1 / dof) - 1 / dof.sum()) * (2 * d**2 + 3 * d - 1) / (6 * (d + 1) * q)
    c2 = (sum(dof**-2.0) - dof.sum() ** -2.0) * (d - 1) * (d + 2) / (6 * q)
    df1 = q * d * (d + 1) / 2
    df2 = (df1 + 2) / abs(c2 - c1**2)
    if c2 > c1**2:
        return np.array([M, M * (1 - c1 - df1 / df2) / df1, df1, df2])
    b = df2 / (1 - c1 + 2 / df2)
    return np.array([M, df2 * M / (df1 * (b - M)) if b > M else np.inf, df1, df2])
