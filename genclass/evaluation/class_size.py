"""Leave-one-out's own trap: the left-out row's class is the one that is a row short.

Most densities depend a little on the size of their class. Where all rows are about equally far from
each other, as on a full set of principal components, nothing else tells the classes apart, and the
model reads the label from that. `Folds.evened` leaves each class the same size in every fit.
"""

from collections.abc import Callable

import numpy as np

from genclass.core.rows import Array, Rows, of_own_class
from genclass.core.seeds import stream
from genclass.held_out.content import subsample
from genclass.held_out.folds import dealing_order

# Effective dimensions per row from which on a fit may, and does, read the size of a class.
SUSPECT, _CERTAIN = 4, 1000
_ENOUGH_ROWS = 150  # of a class, to see how the angles between rows vary


def reads_class_size(rows: Rows, left_out: Callable[[Array], Array]) -> bool:
    """Whether leave-one-out finds labels that were shuffled, or finds a way to avoid them.

    `left_out(codes)` gives log probabilities (n, K). It is called only if the rows are suspect.
    """
    dimensions = dimensions_per_row(rows)
    if not SUSPECT < dimensions < _CERTAIN:
        return dimensions >= _CERTAIN
    place = dealing_order(rows)
    shuffled = stream(0).permutation(rows.codes[place.argsort()])[place]
    scores = np.nan_to_num(left_out(shuffled), neginf=-1e3)
    scores = scores - scores.mean(axis=1, keepdims=True)
    own = of_own_class(scores - scores.mean(axis=0), shuffled)
    return bool(abs(own.mean()) * np.sqrt(len(own)) > 4 * own.std())


def dimensions_per_row(rows: Rows) -> float:
    """The effective number of dimensions over the number of rows; 0 if the table is tall.

    The cosines between standardised rows of d independent columns have variance 1 / d.
    """
    n, d = rows.X.shape
    if 2 * d < n or n < 4:
        return 0.0
    Z = np.ma.masked_invalid(rows.X)
    Z = ((Z - Z.mean(axis=0)) / Z.std(axis=0))[subsample(rows, _ENOUGH_ROWS)[0]].filled(0)
    if not (lengths := np.linalg.norm(Z, axis=1, keepdims=True)).all():
        return 0.0
    cosines = (Z / lengths @ (Z / lengths).T)[np.triu_indices(len(Z), 1)]
    return 1 / max(n * cosines.var(), 1e-12)
