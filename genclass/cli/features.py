"""What a column of cells is: numbers, categories, or no feature at all."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from genclass.cli.reading import Cells
from genclass.cli.values import TICK_BOX_BLANK, Notation, NotNumbers, as_text
from genclass.core.errors import listed, warn
from genclass.core.rows import Array
from genclass.tables.fragments import IDENTIFIER

# The names among `IDENTIFIER` that measurements do not have, unlike visit_no, index or lipID.
_SURE_IDENTIFIER = re.compile(
    r"(?i)id|id[._ -].*|.*[._ -]id|row[._ ]?names?|unnamed: \d+|\.\.\.1|patient|subject|participant"
    r"|(patient|subject|participant|person|student|respondent|customer|client|user|animal"
    r"|individual|specimen|sample|case|record|study|row)[._ -]?(id|no\.?|nr\.?|number)"
)
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?([-/.])\d\d?\2(\d\d){1,2}"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ](\d\d){1,2}|[A-Z][a-z]{2,8} \d\d?, \d{4})([ T]\d.*)?"
    r"|\d\d?:\d\d(:\d\d(\.\d+)?)?(?i: ?[ap]m)?"
)
_QUANTITY = re.compile(r"[^\w\s]{0,3}\s?\d[\d\s.,']*([eE][-+]?\d+)?[^\d]{0,8}")  # $5, 5.1 cm, (3)
MANY = 20  # fewer distinct values may be a measurement or a category by chance


def feature(cells: Cells, name: str, notation: Notation, is_stated: bool) -> Any:
    """The column's values, or the reason why it is no feature."""
    try:
        values = notation.numbers(cells, name)
    except NotNumbers as error:
        return _text_feature(cells, name, notation, is_stated, error)
    present = values[~np.isnan(values)]
    if set(np.unique(present)) <= {0, 1} and _holds_words(cells, name):
        return notation.categories(cells, name)  # TRUE and FALSE
    if is_stated:
        return values
    if len(present) == 0:
        return "without values"
    is_whole = (present == present.round()).all()
    return "as identifiers" if is_whole and _are_serial_numbers(name, present) else values


def _text_feature(
    cells: Cells, name: str, notation: Notation, is_stated: bool, not_numbers: NotNumbers
) -> Any:
    present = as_text(cells, name).to_pandas().loc[lambda t: ~t.isin(["", *notation.missing])]
    distinct = present.unique()
    if not is_stated and _is_named_identifier(name, len(distinct), len(present), "--categorical"):
        return "as identifiers"
    sample = distinct[:1000].tolist()
    if sum(bool(_DATE.fullmatch(text)) for text in sample) >= 0.9 * len(sample):  # some mistyped
        if not is_stated:
            return "as dates or times"
    elif 2 * sum(bool(_QUANTITY.fullmatch(text)) for text in sample) >= len(sample):
        raise ValueError(f"{not_numbers} If it is no measurement, use --categorical or --ignore.")
    if not is_stated and len(distinct) > min(max(len(present) / 2, MANY), len(present) - 1):
        return "as identifiers"
    if not is_stated and len(distinct) == 1 and len(present) == len(cells):
        return "with one value"
    if not is_stated and len(distinct) > max(len(present) / 10, 2 * MANY):
        warn(
            f"Column {name!r} has {len(distinct):,} levels, with few rows each, which makes fits "
            "slow and seldom helps. Give it to --ignore or --groups, or keep it with --categorical."
        )
    return notation.categories(cells, name)


def _holds_words(cells: Cells, name: str) -> bool:
    words = pc.match_substring_regex(as_text(cells, name).unique(), "(?i)^(true|false)$")
    return bool(pc.any(words).as_py())


def _is_named_identifier(name: str, n_distinct: int, n: int, keeping: str) -> bool:
    """A name alone drops nothing: the values must differ from row to row too."""
    if not _SURE_IDENTIFIER.fullmatch(name) or n_distinct <= 2:  # as in has_id
        return False
    if n_distinct < n:
        raise ValueError(
            f"Column {name!r} is named like an identifier, but its values repeat. Give it to "
            "--groups if rows that share a value belong together, as a patient's visits do; else "
            f"to --ignore, or to {keeping} if it is a feature."
        )
    return True


def _are_serial_numbers(name: str, values: Array) -> bool:
    """Whether whole numbers identify the rows. If they only might, the user must say."""
    n, distinct = len(values), np.unique(values)
    if _is_named_identifier(name, len(distinct), n, "--numeric"):
        return True
    if len(distinct) < n or n <= 2:
        return False
    is_named, span = IDENTIFIER.fullmatch(name), np.ptp(distinct) + 1
    if span == n and (n >= 10 or is_named):
        return True
    # As with birthdays, measurements would all differ with a chance below exp(−n² / 2 span).
    is_beyond_chance = n >= MANY and ((np.diff(values) > 0).all() or n**2 > 14 * span)
    if is_named or is_beyond_chance:
        raise ValueError(
            f"Column {name!r} holds another whole number in every row, as an identifier does. "
            "Give it to --ignore if it is one, or to --numeric if it is a measurement."
        )
    return False


def with_tick_boxes(X: pd.DataFrame, categorical: list[str], numeric: list[str]) -> pd.DataFrame:
    """A column of one mark or nothing has two levels, if the user calls it categorical."""
    boxes = [
        name
        for name, column in X.loc[:, X.isna().any() & X.count().gt(0)].items()
        if column.nunique() == 1 and (column.dtype == object or column.max() == 1)
    ]
    if open_ := [name for name in boxes if name not in (*categorical, *numeric)]:
        raise ValueError(
            f"Column {listed(open_, 30)} holds one value or nothing. Give it to --categorical if "
            "an empty cell means 'no', as in a tick box, or else to --ignore."
        )
    return X.fillna({name: TICK_BOX_BLANK for name in boxes if name in categorical})


def refuse_totals(X: pd.DataFrame, cells: Cells) -> None:
    values = X.select_dtypes(float).to_numpy()
    last, above = values[-1], values[:-1]
    is_sum = np.isclose(last, np.nansum(above, axis=0), rtol=1e-6, atol=0)
    is_beyond = last > 2 * np.nan_to_num(above).max(axis=0, initial=0)
    if (is_sum | np.isnan(last)).all() and is_beyond.any():
        raise ValueError(f"Row {cells.rows[-1]} holds the totals of the rows above. Delete it.")
