"""A file's columns as features, and the signs that a file is no plain table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from genclass.cli.headers import find
from genclass.cli.reading import Cells, Source
from genclass.cli.values import TICK_BOX_BLANK, Notation, as_text
from genclass.core.errors import lacking, listed
from genclass.tables.judgement import IN_FILES, NotNumbers


def feature(cells: Cells, name: str, notation: Notation, is_stated: bool) -> Any:
    """The column's values, or the reason why it is no feature."""
    try:
        values = notation.numbers(cells, name)
    except NotNumbers as cell:
        text = as_text(cells, name).to_pandas()
        try:
            reason = IN_FILES.reason_to_leave_out(
                name, text.mask(text.isin(["", *notation.missing])), is_stated
            )
        except NotNumbers as remedy:
            raise ValueError(f"{cell} {remedy}") from None
        return reason or notation.categories(cells, name)
    if np.isin(np.nan_to_num(values), (0, 1)).all() and _holds_words(cells, name):
        return notation.categories(cells, name)  # TRUE and FALSE
    return IN_FILES.reason_to_leave_out(name, pd.Series(values), is_stated) or values


def _holds_words(cells: Cells, name: str) -> bool:
    words = pc.match_substring_regex(as_text(cells, name).unique(), "(?i)^(true|false)$")
    return bool(pc.any(words).as_py())


def with_tick_boxes(X: pd.DataFrame, categorical: list[str], numeric: list[str]) -> pd.DataFrame:
    """A column of one mark or nothing has two levels, if the user calls it categorical."""
    boxes = [
        name
        for name, column in X.loc[:, X.isna().any() & X.count().gt(0)].items()
        if column.nunique() == 1 and (column.dtype == object or column.max() == 1)
    ]
    if open_ := lacking(boxes, categorical + numeric):
        raise ValueError(
            f"Column {listed(open_, 30)} holds one value or nothing. Give it to --categorical if "
            "an empty cell means 'no', as in a tick box, or else to --ignore."
        )
    return X.fillna({name: TICK_BOX_BLANK for name in boxes if name in categorical})


def refuse_totals(X: pd.DataFrame, cells: Cells) -> None:
    values = X.select_dtypes(float).to_numpy()
    last = values[-1]
    above = values[:-1]
    is_sum = np.isclose(last, np.nansum(above, axis=0), rtol=1e-6, atol=0)
    is_beyond = last > 2 * np.nan_to_num(above).max(axis=0, initial=0)
    if (is_sum | np.isnan(last)).all() and is_beyond.any():
        raise ValueError(f"Row {cells.rows[-1]} holds the totals of the rows above. Delete it.")


def refuse_transposed(cells: Cells, wanted: list[str], source: Source) -> None:
    """If a name that no column has stands in the first column."""
    first, *_ = cells.columns
    absent = [name for name in wanted if find(name, cells.columns) is None]
    if absent and find(absent[0], as_text(cells, first).unique().to_pylist()):
        raise ValueError(
            f"{source.path} has {absent[0]!r} in its first column, and not as the name of one. If "
            "each column is a case, give --transpose."
        )
