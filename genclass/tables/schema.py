"""From the user's array or frame to a numeric matrix, the same way at fit and at prediction."""

from collections.abc import Collection
from dataclasses import field
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from genclass.core.rows import Array
from genclass.core.seeds import stream
from genclass.core.values import frozen
from genclass.tables.fragments import named_columns, require_distinct
from genclass.tables.labels import distinct, unmasked
from genclass.tables.levels import level_codes
from genclass.tables.limits import halved, read_numbers

type Table = Any  # an array, or a pandas or polars frame


@frozen
class Schema:
    """The columns of the training table. A categorical one becomes its level's position."""

    features: tuple[str, ...]
    named: bool  # whether the names came from a frame, and so identify the columns
    levels: dict[str, Array] = field(default_factory=dict)
    numbered: bool = False  # whether it was a frame whose columns are labelled 0, 1, …

    @classmethod
    def of(cls, table: pd.DataFrame | Array, categorical: Collection[str] = ()) -> "Schema":
        features = column_names(table)
        if named := has_names(table):
            require_distinct(features)
        levels = {
            name: distinct(np.asarray(pd.DataFrame(table).iloc[:, j].dropna().unique()))
            for j, name in enumerate(features if categorical else ())
            if name in categorical
        }
        return cls(features, named, levels, is_frame(table) and not named)

    @classmethod
    def with_factors(cls, table: pd.DataFrame | Array) -> "Schema":
        """In which every column of text, categories or booleans is categorical."""
        columns = with_names(table).items() if has_factors(table) else ()
        return cls.of(table, [str(name) for name, column in columns if is_factor(column)])

    @property
    def listed_levels(self) -> dict[str, list[Any]]:
        return {name: levels.tolist() for name, levels in self.levels.items()}

    def aligned(self, table: pd.DataFrame | Array, owner: str) -> pd.DataFrame | Array:
        """The table with the training table's columns, in their order."""
        if is_frame(table):
            table = self._in_order(table)
        if table.shape[1] != len(self.features):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.features)} features as input."
            )
        return table

    def matrix(self, table: pd.DataFrame | Array, owner: str, reads_text: bool = True) -> Array:
        """Numbers (n, d), with NaN where a value is missing. They may be a view of the table.

        Text in a column that is known to be numbers is read as such, if it `reads_text`.
        """
        table = self.aligned(table, owner)
        if not self.levels and _is_plain(table):
            values = np.asarray(table)
            return values if values.dtype.kind in "iuf" else np.asarray(table, dtype=float)
        matrix = np.empty(table.shape, order="F")
        for j, (_, column) in enumerate(pd.DataFrame(table).items()):
            name = self.features[j]
            if name in self.levels:
                matrix[:, j] = level_codes(name, column, self.levels[name])
            else:
                matrix[:, j] = _numbers(name, column, reads_text)
        return matrix

    def table(self, matrix: Array) -> pd.DataFrame | Array:
        """The inverse of `matrix`."""
        if not (self.named or self.levels):
            return matrix
        frame = pd.DataFrame(matrix, columns=self.features)
        for name, levels in self.levels.items():
            frame[name] = levels[frame[name].to_numpy(int)] if len(levels) else None
        return frame if self.named else frame.to_numpy()

    def _in_order(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Its columns by label, if the labels mean the same in both tables; else as they stand."""
        labels = tuple(map(str, frame.columns.tolist()))
        if self.numbered and frame.columns.dtype.kind in "iu":
            wanted = tuple(map(str, range(len(self.features))))
        elif self.named and (has_names(frame) or not set(labels).isdisjoint(self.features)):
            wanted = self.features
        else:
            return frame
        is_like_array = self.numbered and not has_names(frame)
        return frame if labels == wanted or is_like_array else named_columns(frame, wanted)


class Sparse(csr_array):
    """Like any other table, it has a length."""

    def __len__(self) -> int:
        return int(self.shape[0])


def as_table(X: Table, *, sparse: bool = False, texts: bool = False) -> pd.DataFrame | Array:
    """A pandas frame or a two-dimensional array, not empty, with its types as they were.

    If the caller says so, X may be `sparse`, or a sequence of `texts` for a pipeline.
    """
    if issparse(X):
        if not sparse:
            raise TypeError(
                "X is sparse, which this cannot take. MultinomialNB and BayesianMultinomialNB can, "
                "in a Stack too; for any other model, or a plot of features, pass X.toarray()."
            )
        if not (X := X.tocsr()).has_canonical_format:
            (X := X.copy()).sum_duplicates()
        (X := Sparse(X)).has_canonical_format = True  # or each reader would check it again
        return X if min(X.shape) else check_array(X, accept_sparse=True)
    if (
        getattr(X, "ndim", 1) == 1
        and isinstance(X, list | tuple | np.ndarray | pd.Series)
        and all(isinstance(text, str) for text in X)
        and len(X)
    ):
        if not texts:
            raise ValueError(
                "X is a sequence of texts. Reshape it to rows and columns; or, for documents, use "
                "make_pipeline(CountVectorizer(), BayesianMultinomialNB())."
            )
        return np.asarray(X, object)
    if is_dask(X):
        raise ValueError(
            "This needs all the rows in memory, and X is a Dask collection. Pass X.compute(), or a "
            "sample of the rows. Only the normal models, such as BayesianLDA, fit in blocks."
        )
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):
        X = X.to_pandas()
    if isinstance(X := unmasked(X), pd.DataFrame | np.ndarray) and X.ndim == 2 and X.size:
        return X if is_frame(X) else np.asarray(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # NumPy would turn the numbers into text too
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def as_any_table(X: Table) -> pd.DataFrame | Array:
    """Whatever some model or pipeline can take."""
    return as_table(X, sparse=True, texts=True)


def as_frame(table: pd.DataFrame | Array) -> pd.DataFrame:
    if not is_frame(table):
        raise ValueError("A formula finds its columns by name, so X must be a data frame.")
    return table


def is_dask(X: Table) -> bool:
    return hasattr(type(X), "__dask_graph__")


def with_names(table: Table) -> pd.DataFrame:
    """As a frame whose columns have their `column_names`."""
    return pd.DataFrame(table).set_axis(column_names(table), axis=1)


def column_names(table: Table) -> tuple[str, ...]:
    if has_names(table):
        return tuple(map(str, table.columns.tolist()))
    return unnamed(table.shape[1])


@lru_cache(4)
def unnamed(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def sketch(X: Table) -> Array:
    """A number between 0 and 1 for each row's content, (n, 1), by which rows can be dealt."""
    if X.ndim == 2:
        X = (X @ stream(0).integers(2**30, size=X.shape[1])).astype(float)
    return pd.util.hash_array(X, categorize=False)[:, None] / 2.0**64


def require_one_per_row(result: Any, X: Table) -> None:
    if is_frame(X) and result.shape[0] != len(X):
        raise ValueError(
            "The pipeline read the frame's column names as its texts. Give the column itself, as "
            "in frame['text']."
        )


def row_names(X: Table, n_rows: int) -> Any:
    """A frame's index, so that results line up with it; else positions."""
    has_index = is_frame(X) and X.index.nlevels == 1
    return X.index.rename("row") if has_index else np.arange(n_rows)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers, booleans aside, whatever its dtype calls them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if isinstance(column.dtype, pd.ArrowDtype):
        return column.dtype.kind in "iuf" or column.dtype.type is Decimal
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
    return pd.api.types.infer_dtype(column.dropna() if column.dtype == object else column) in kinds


def is_factor(column: pd.Series) -> bool:
    """Times, lists and the like are neither numbers nor categories, and are refused as numbers."""
    is_hashable = column.dtype != object or all(map(pd.api.types.is_hashable, column))
    return not is_numeric(column) and column.dtype.kind not in "cmM" and is_hashable


def has_factors(table: pd.DataFrame | Array) -> bool:
    """Whether any column holds text, categories or booleans."""
    frame = pd.DataFrame(table, copy=False)
    suspects = (j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf")
    return not all(is_numeric(frame.iloc[:, j]) for j in suspects)


def has_names(table: pd.DataFrame | Array) -> bool:
    """pandas keeps any evenly spaced labels as a range, but only 0, 1, … are its default."""
    return is_frame(table) and not (
        isinstance(table.columns, pd.RangeIndex)
        and table.columns.equals(pd.RangeIndex(table.shape[1]))
    )


def _is_plain(table: pd.DataFrame | Array) -> bool:
    dtypes = set(table.dtypes) if is_frame(table) else {table.dtype}
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    return kinds <= set("iuf") or kinds == {"b"}


def _numbers(name: str, column: pd.Series, reads_text: bool) -> Array:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if column.dtype.kind in "Mm":
        raise ValueError(
            f"Column {name!r} holds dates or times, which are not numeric. Convert it to numbers, "
            "such as days since the first, or leave it out."
        )
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is Decimal:
        column = column.astype("float64[pyarrow]")
    observed = column.dropna() if column.dtype.kind not in "iufb" else column.iloc[:0]
    if len(observed) and (column.dtype != object or any(isinstance(v, str) for v in observed)):
        if reads_text and (numbers := read_numbers(name, column)) is not None:
            return numbers.to_numpy()
        example = observed.iloc[halved(observed).isna().argmax()]
        raise ValueError(
            f"Column {name!r} is not numeric: it holds values such as {example!r}. Convert it to "
            "numbers, leave it out, dummy-code it with formula='y ~ .', or use MixedNB or Stack."
        )
    return column.to_numpy(dtype=float, na_value=np.nan)


def take(X: Table, rows: Array) -> Table:
    return X.iloc[rows] if is_frame(X) else X[rows]


def take_columns(X: Table, columns: Array) -> Table:
    return X.iloc[:, columns] if is_frame(X) else X[:, columns]


def is_frame(X: Table) -> TypeGuard[pd.DataFrame]:
    return isinstance(X, pd.DataFrame)
