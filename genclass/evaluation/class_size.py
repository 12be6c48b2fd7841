"""Leave-one-out's own trap: the left-out row's class is the one that is a row short.

Most densities depend a little on the size of their class. Where all rows are about equally far from
each other, as on a full set of principal components, nothing else tells the classes apart, and the
model reads the label from that. `Folds.even` leaves each class the same size in every fit.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from genclass.core.rows import Array
from genclass.tables.schema import Table

# Effective dimensions per row from which on a fit may, and does, read the size of a class.
SUSPECT, _CERTAIN = 4, 1000
_ENOUGH_ROWS = 300  # to see how the angles between rows vary


def reads_class_size(features: Table, codes: Array, left_out: Callable[[Array], Array]) -> bool:
    """Whether leave-one-out finds labels that were shuffled, or finds a way to avoid them.

    `left_out(codes)` gives log probabilities (n, K). It is called only if the rows are suspect.
    """
    dimensions = dimensions_per_row(features)
    if not SUSPECT < dimensions < _CERTAIN:
        return dimensions >= _CERTAIN
    shuffled = np.random.default_rng(0).permutation(codes)
    scores = np.nan_to_num(left_out(shuffled), neginf=-1e3)
    scores = scores - scores.mean(axis=1, keepdims=True)
    own = (scores - scores.mean(axis=0))[np.arange(len(codes)), shuffled]
    return bool(abs(own.mean()) * np.sqrt(len(own)) > 4 * own.std())


def dimensions_per_row(features: Table) -> float:
    """The effective number of dimensions over the number of rows; 0 if the table is tall.

    The cosines between standardised rows of d independent columns have variance 1 / d.
    """
    n, d = features.shape
    if 2 * d < n or n < 4:
        return 0.0
    numbers = pd.DataFrame(features, copy=False).select_dtypes(["number", "bool"])
    Z = np.ma.masked_invalid(numbers.to_numpy(float, na_value=np.nan))
    Z = ((Z - Z.mean(axis=0)) / Z.std(axis=0))[:: -(-n // _ENOUGH_ROWS)].filled(0)
    if not (lengths := np.linalg.norm(Z, axis=1, keepdims=True)).all():
        return 0.0
    cosines = (Z / lengths @ (Z / lengths).T)[np.triu_indices(len(Z), 1)]
    return float(1 / max(n * cosines.var(), 1e-12))
