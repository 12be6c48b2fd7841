"""What a column of cells is: numbers, categories, or no feature at all."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from genclass.cli.reading import ROW_NAMES, Cells
from genclass.cli.values import Notation, NotNumbers, as_text
from genclass.core.rows import Array

IDENTIFIER = re.compile(
    r"(?i:id|index|row|row[._ ]?(names?|id|number)|obs|unnamed: \d+|\.\.\.1|__index_level_\d+__"
    r"|id[._ -].*|.*[._ -](id|no|nr)\.?)|.*[a-z]I[dD]|Nr\.?|No\.?|#|"
)
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?([-/.])\d\d?\2\d{4})([ T]\d.*)?")
_QUANTITY = re.compile(r"[^\w\s]{0,3}\s?\d[\d\s.,']*([eE][-+]?\d+)?[^\d]{0,8}")  # $5, 5.1 cm, (3)
MANY = 20  # fewer distinct values may be a measurement or a category by chance


def feature(cells: Cells, name: str, notation: Notation, is_stated: bool) -> Any:
    """The column's values, or the reason why it is no feature."""
    try:
        values = notation.numbers(cells, name)
    except NotNumbers as error:
        return _text_feature(cells, name, notation, is_stated, error)
    if set(np.unique(values[~np.isnan(values)])) <= {0, 1} and _holds_words(cells, name):
        return notation.categories(cells, name)  # TRUE and FALSE
    if is_stated:
        return values
    if np.isnan(values).all():
        return "without values"
    if _is_identifier(cells, name, values):
        return "as identifiers"
    if len(values) >= MANY and (values == values.round()).all() and (np.diff(values) > 0).all():
        raise ValueError(
            f"Column {name!r} holds whole numbers that rise with every row, as an identifier does. "
            "Give it to --ignore if it is one, or to --numeric if it is a measurement."
        )
    return values


def _text_feature(
    cells: Cells, name: str, notation: Notation, is_stated: bool, not_numbers: NotNumbers
) -> Any:
    if not is_stated and _is_identifier(cells, name, None):
        return "as identifiers"
    present = as_text(cells, name).to_pandas().loc[lambda t: ~t.isin(["", *notation.missing])]
    distinct = present.unique()
    sample = distinct[:1000].tolist()
    if all(_DATE.fullmatch(text) for text in sample):
        if not is_stated:
            return "as dates"
    elif 2 * sum(bool(_QUANTITY.fullmatch(text)) for text in sample) >= len(sample):
        raise ValueError(f"{not_numbers} If it is no measurement, use --categorical or --ignore.")
    if not is_stated and len(distinct) > min(max(len(present) / 2, MANY), len(present) - 1):
        return "as identifiers"
    if not is_stated and len(distinct) == 1:
        return "with one value"
    return notation.categories(cells, name)


def _holds_words(cells: Cells, name: str) -> bool:
    words = pc.match_substring_regex(as_text(cells, name).unique(), "(?i)^(true|false)$")
    return bool(pc.any(words).as_py())


def _is_identifier(cells: Cells, name: str, values: Array | None) -> bool:
    """By its name, or because its `values`, if it has numbers, count the rows."""
    if values is not None and not np.array_equal(values, values.round(), equal_nan=True):
        return name == ROW_NAMES
    if IDENTIFIER.fullmatch(name):  # unless it is a dummy code, such as smoker_no
        return values is None or name == ROW_NAMES or len(np.unique(values)) > 2
    return values is not None and len(cells) >= 10 and bool((np.diff(np.sort(values)) == 1).all())


def refuse_totals(X: pd.DataFrame, cells: Cells) -> None:
    values = X.select_dtypes(float).to_numpy()
    last, above = values[-1], values[:-1]
    is_sum = np.isclose(last, np.nansum(above, axis=0), rtol=1e-6, atol=0)
    is_beyond = last > 2 * np.nan_to_num(above).max(axis=0, initial=0)
    if (is_sum | np.isnan(last)).all() and is_beyond.any():
        raise ValueError(f"Row {cells.rows[-1]} holds the totals of the rows above. Delete it.")
