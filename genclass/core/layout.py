"""Blocks of rows in the memory order that NumPy is fastest on: long inner loops."""

import numpy as np

from genclass.core.rows import Array

_NARROW = 12  # with fewer columns, a loop along each row costs more than turning the block round


def gather(X: Array, rows: Array) -> Array:
    """A float copy of X[rows]."""
    # `take` is several times faster than indexing, but would copy all of a strided array.
    if X.flags.c_contiguous:
        return X.take(rows, axis=0).astype(float, "F" if X.shape[1] < _NARROW else "C", copy=False)
    block = X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]
    return block.astype(float, copy=False)


def minus(X: Array, row: Array) -> Array:
    return np.subtract(X, row, order="F" if X.shape[1] < _NARROW else "K")
