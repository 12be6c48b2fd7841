"""Numbers that are written as text, as a laboratory writes '<6' for one below its limit."""

import re

import pandas as pd

from genclass.core.errors import warn

BELOW = r"^\s*[<≤]=?\s*"


def has_limits(column: pd.Series) -> bool:
    return column.dtype.kind in "OU" and bool(column.astype("str").str.match(BELOW).any())


def halved(column: pd.Series) -> pd.Series:
    """The numbers, with half the limit for a value below it. NaN marks what is neither."""
    text = column.astype("str")
    numbers = pd.to_numeric(text.str.replace(BELOW, "", regex=True), errors="coerce")
    return numbers / (1 + text.str.match(BELOW))


def read_numbers(name: str, column: pd.Series) -> pd.Series | None:
    """`halved`, which is then said; None unless it reads every cell."""
    if (numbers := halved(column)).count() < column.count():
        return None
    if has_limits(column):
        say_halved(name)
    return numbers.astype(float)


def say_halved(name: str) -> None:
    warn(f"Column {name!r} has values below a limit of detection. Each is read as half its limit.")


def limit_hint(text: str) -> str | None:
    """The remedy for a cell such as '<LOD', which is a small value and not a missing one."""
    if re.fullmatch(rf"(?i){BELOW}\D*|bdl|blq|bql|lod|loq", text):
        return "If it is below a limit of detection, write that limit, as in '<0.5'."
    return None
