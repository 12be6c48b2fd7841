"""From the values of a categorical column to the levels that training saw."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd

from genclass.core.errors import UnseenLevelWarning, lacking, listed, warn
from genclass.core.rows import Array

_ENOUGH_VALUES = 20  # to conclude that a column is coded in another way than in training
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")
_ON_UNSEEN = ContextVar("on_unseen_levels", default="refuse")


class NoKnownLevel(ValueError):
    """A long column shares no value with the training table."""


@contextmanager
def unseen_levels(action: Literal["warn", "ignore"]) -> Iterator[None]:
    """For a part of a table, such as a block or a held-out fold, which may hold only new levels.

    They count as missing and are never refused. This holds in the current thread alone.
    """
    token = _ON_UNSEEN.set("ignore" if _ON_UNSEEN.get() == "ignore" else action)
    try:
        yield
    finally:
        _ON_UNSEEN.reset(token)


def level_codes(name: str, column: pd.Series, levels: Array) -> Array:
    """Each value's position among the levels; NaN if it is missing or new."""
    codes, found = pd.factorize(column)
    known = {level: code for code, level in enumerate(levels.tolist())}
    values = as_levels(found.tolist(), known)
    unseen = lacking(values, known)
    if unseen and (action := _ON_UNSEEN.get()) != "ignore":
        # A single new level, such as another site, says nothing about the column's coding.
        is_recoded = len(unseen) == len(values) > 1 and column.count() >= _ENOUGH_VALUES
        if action == "refuse" and known and is_recoded:
            raise NoKnownLevel(
                f"No value of column {name!r} was seen in training: it holds {listed(unseen, 4)}, "
                f"but the levels are {listed(known, 4)}. Recode the column, or leave it out to "
                "have it treated as missing."
            )
        warn(
            f"Column {name!r} has the value {listed(unseen)}, not seen in training, or too seldom "
            "to be kept. It is treated as missing.",
            UnseenLevelWarning,
        )
    return np.array([*(known.get(value, np.nan) for value in values), np.nan])[codes]


def as_levels(values: list[Any], levels: Iterable[Any]) -> list[Any]:
    """Each value, or the one level that it spells in another way: 2 for '02', 'TRUE' for 1."""
    known = set(levels)
    if known.issuperset(values):
        return values
    by_number = defaultdict(list)
    for level in known:
        if (number := _number(level)) is not None:
            by_number[number].append(level)
    return [
        same[0] if value not in known and len(same := by_number[_number(value)]) == 1 else value
        for value in values
    ]


def _number(value: Any) -> Any:
    text = str(value).strip().lower()
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else {"false": 0, "true": 1}.get(text)
