"""Dask arrays and frames, as runs of rows that are never gathered in one place."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from genclass.tables.schema import is_dask

_FAN_IN = 4


def stand_in(X: Any) -> Any:
    """A few made-up rows with the same columns and types, for which nothing is read."""
    if not isinstance(X, da.Array):
        return X._meta_nonempty
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError(f"X must be a table with a known number of columns, not {X.shape}.")
    return np.zeros((1, X.shape[1]), X.dtype)


def tree_reduce[T](
    summarise: Callable[..., T], merge: Callable[[T, T], T], X: Any, *columns: Any
) -> T:
    """Merge `summarise(X, *columns)` over the blocks, in one pass."""
    blocks = _blocks(X)
    aligned = [_aligned(column, X, len(blocks)) for column in columns]
    parts = [dask.delayed(summarise)(*block) for block in zip(blocks, *aligned, strict=True)]
    while len(parts) > 1:
        runs = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(reduce)(merge, run) for run in runs]
    return parts[0].compute()


def map_rows(function: Callable[[Any], Any], X: Any) -> Any:
    """`function` on each block, as a lazy Dask array."""
    empty = function(stand_in(X))[:0]
    task = dask.delayed(lambda block: function(block) if len(block) else empty)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    return da.concatenate(
        [
            da.from_delayed(task(block), (size, *empty.shape[1:]), meta=empty)
            for block, size in zip(_blocks(X), sizes, strict=True)
        ]
    )


def _blocks(X: Any) -> list[Any]:
    # Optimised apart, X and y would each read a source that they share.
    whole_rows = X.rechunk({1: -1}) if isinstance(X, da.Array) and X.ndim == 2 else X
    blocks = whole_rows.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if isinstance(blocks, np.ndarray) else blocks


def _aligned(column: Any, X: Any, n_blocks: int) -> list[Any]:
    if column is None:
        return [None] * n_blocks
    if not is_dask(column):
        column = da.from_array(np.asarray(pd.Series(column)), chunks=-1, name=False)
    if all(isinstance(a, da.Array) and not np.isnan(a.shape[0]) for a in (X, column)):
        if len(column) != len(X):
            raise ValueError(f"X has {len(X):,} rows, but y or the weights have {len(column):,}.")
        column = column.rechunk({0: X.chunks[0]})
    if len(blocks := _blocks(column)) != n_blocks:
        raise ValueError(
            f"X has {n_blocks} blocks of unknown length, so y and the weights must be split in the "
            "same way. Take them from the same Dask frame."
        )
    return blocks
