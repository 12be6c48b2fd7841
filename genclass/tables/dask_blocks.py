"""Dask arrays and frames, as runs of rows that are never gathered in one place."""

from collections.abc import Callable
from functools import reduce
from itertools import batched
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.utils import meta_nonempty

from genclass.tables.levels import unseen_levels
from genclass.tables.schema import is_dask

_FAN_IN = 4


def stand_in(X: Any) -> Any:
    """A few made-up rows with the same columns and types, for which nothing is read."""
    # 2, since a column of zeros and ones would be taken for a categorical one.
    if not isinstance(X, da.Array):
        rows = meta_nonempty(X._meta)
        rows.loc[:, [dtype.kind in "iuf" for dtype in rows.dtypes]] = 2
        return rows
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError(f"X must be a table with a known number of columns, not {X.shape}.")
    return np.full((1, X.shape[1]), 2, X.dtype)


def tree_reduce[T](
    summarise: Callable[..., T], merge: Callable[[T, T], T], X: Any, *columns: Any
) -> T:
    """Merge `summarise(X, *columns)` over the blocks, in one pass."""
    blocks = _blocks(X)
    aligned = [_aligned(column, X, blocks) for column in columns]
    parts = [*map(dask.delayed(summarise), blocks, *aligned)]
    while len(parts) > 1:
        parts = [dask.delayed(reduce)(merge, run) for run in batched(parts, _FAN_IN)]
    return parts[0].compute()


def map_rows(function: Callable[[Any], Any], X: Any) -> Any:
    """`function` on each block, as a lazy Dask array."""
    # Missing cells suit every transform and every set of levels, which made-up values do not.
    unknown = pd.DataFrame(np.nan, [0], pd.DataFrame(stand_in(X)).columns)
    empty = function(unknown.to_numpy() if isinstance(X, da.Array) else unknown)[:0]

    @dask.delayed
    def task(block: Any) -> Any:
        with unseen_levels("warn"):
            return function(block) if len(block) else empty

    blocks = _blocks(X)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    return da.concatenate(
        [
            da.from_delayed(task(block), (size, *empty.shape[1:]), meta=empty)
            for block, size in zip(blocks, sizes, strict=True)
        ]
    )


def _blocks(X: Any) -> list[Any]:
    # Optimised apart, X and y would each read a source that they share.
    whole_rows = X.rechunk({1: -1}) if isinstance(X, da.Array) and X.ndim == 2 else X
    blocks = whole_rows.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if isinstance(blocks, np.ndarray) else blocks


def _aligned(column: Any, X: Any, blocks: list[Any]) -> list[Any]:
    """The labels or weights, split as the `blocks` of X are."""
    if column is None:
        return [None] * len(blocks)
    if not is_dask(column):
        column = da.from_array(np.asarray(pd.Series(column)), chunks=-1, name=False)
    parts = _blocks(column)
    if len(parts) == len(blocks) and not (_has_lengths(X) and _has_lengths(column)):
        return parts
    # Dask may split two parts of one Parquet table differently, and then the rows must be counted.
    wanted, found = dask.compute(_lengths(X, blocks), _lengths(column, parts))
    if sum(wanted) != sum(found):
        raise ValueError(f"X has {sum(wanted):,} rows, but y or the weights have {sum(found):,}.")
    if not _has_lengths(column):
        vectors = map(dask.delayed(np.ravel), parts)
        column = da.concatenate(
            [da.from_delayed(v, (n,), object) for v, n in zip(vectors, found, strict=True)]
        )
    return _blocks(column.rechunk({0: tuple(wanted)}))


def _has_lengths(collection: Any) -> bool:
    return isinstance(collection, da.Array) and not np.isnan(collection.shape[0])


def _lengths(collection: Any, blocks: list[Any]) -> list[Any]:
    if _has_lengths(collection):
        return list(collection.chunks[0])
    return [*map(dask.delayed(len), blocks)]
