"""What a column is: numbers, categories or no feature. Python and the command line ask here."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import warn
from genclass.core.rows import Array
from genclass.core.values import frozen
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
MANY = 20  # fewer distinct values may be a measurement or a category by chance

_QUANTITY = re.compile(r"[^\w\s]{0,3}\s?\d[\d\s.,']*([eE][-+]?\d+)?[^\d]{0,8}")  # $5, 5.1 cm, (3)
_CODE = re.compile(r"\d+([A-Za-z]|st|nd|rd|th)")
_FRACTION = re.compile(r"\d[.,]\d")
_MOST_LOOKED_AT = 1000  # distinct values


class NotNumbers(ValueError):
    """Some cell of a column is not a number."""


@frozen
class Judge:
    """Judges columns, and words its questions for the interface that the user has.

    In a frame the types are the user's own, which settles what a file leaves open: numbers are
    measurements, while digits as text, or a few texts such as '1', '2' and '3+', are categories.
    """

    is_frame: bool
    keep_as_categories: str
    keep_as_numbers: str
    leave_out: str
    as_groups: str

    def reason_to_leave_out(self, name: str, column: pd.Series, is_stated: bool) -> str | None:
        """A phrase such as "as identifiers", or None for a feature. NaN marks a missing cell.

        A column that `is_stated` to be a feature is one, unless it holds numbers as text: that
        raises `NotNumbers`.
        """
        present = column.dropna()
        if column.dtype.kind in "iuf":
            return None if is_stated else self._why_no_measurement(name, present.to_numpy())
        distinct = np.sort(present.astype("str").unique().to_numpy())
        if self.is_frame and len(distinct) <= MANY and not _mostly(_FRACTION.search, distinct, 0.9):
            return None
        if not is_stated and self._is_named_identifier(
            name, len(distinct), len(present), self.keep_as_categories
        ):
            return "as identifiers"
        if _mostly(_DATE.fullmatch, distinct, 0.9):  # some may be mistyped
            return None if is_stated else "as dates or times"
        are_codes = self.is_frame and _mostly(str.isdecimal, distinct, 1)
        # One ending is a unit, as in 5g. Several are none, as in 1A and 1B, or 1st and 2nd.
        endings = {code[1] for code in map(_CODE.fullmatch, distinct) if code}
        are_codes |= len(endings) > 1 and _mostly(_CODE.fullmatch, distinct, 0.5)
        if not are_codes and _mostly(_QUANTITY.fullmatch, distinct, 0.5):
            raise NotNumbers(
                f"If it is no measurement, use {self.keep_as_categories} or {self.leave_out}."
            )
        return (
            None
            if is_stated
            else self._why_no_factor(name, len(distinct), len(present), len(column))
        )

    def _why_no_factor(self, name: str, levels: int, values: int, rows: int) -> str | None:
        if levels > min(max(values / 2, MANY), values - 1):
            return "as identifiers"
        if levels == 1 and values == rows:
            return "with one value"
        if levels > max(values / 10, 2 * MANY) and not self.is_frame:
            warn(
                f"Column {name!r} has {levels:,} levels, with few rows each, which makes fits slow "
                "and seldom helps. Give it to --ignore or --groups, or keep it with --categorical."
            )
        return None

    def _why_no_measurement(self, name: str, values: Array) -> str | None:
        if not len(values):
            return None if self.is_frame else "without values"
        is_whole = (values == values.round()).all()
        return "as identifiers" if is_whole and self._are_serial_numbers(name, values) else None

    def _is_named_identifier(self, name: str, n_distinct: int, n: int, keeping: str) -> bool:
        """A name alone drops nothing: the values must differ from row to row too."""
        if (
            not _SURE_IDENTIFIER.fullmatch(name) or n_distinct <= 2
        ):  # a yes/no column such as has_id
            return False
        if n_distinct < n:
            raise ValueError(
                f"Column {name!r} is named like an identifier, but its values repeat. Give it to "
                f"{self.as_groups} if rows that share a value belong together, as a patient's "
                f"visits do; else to {self.leave_out}, or to {keeping} if it is a feature."
            )
        return n_distinct == n

    def _are_serial_numbers(self, name: str, values: Array) -> bool:
        """Whether whole numbers identify the rows. If they only might, the user must say."""
        n = len(values)
        distinct = np.unique(values)
        if self._is_named_identifier(name, len(distinct), n, self.keep_as_numbers):
            return True
        if len(distinct) < n or n <= 2 or self.is_frame:
            return False
        is_named = IDENTIFIER.fullmatch(name)
        span = np.ptp(distinct) + 1
        if span == n and (n >= 10 or is_named):
            return True
        # n draws from `span` values all differ with a chance of exp(−n² / 2 span): here under 0.1%.
        is_beyond_chance = n >= MANY and ((np.diff(values) > 0).all() or n**2 > 14 * span)
        if is_named or is_beyond_chance:
            raise ValueError(
                f"Column {name!r} holds a different whole number in every row, as an identifier "
                "does. Give it to --ignore if it is one, or to --numeric if it is a measurement."
            )
        return False


IN_FRAMES = Judge(True, "astype('category')", "a formula", "drop(columns=…)", "groups=")
IN_FILES = Judge(False, "--categorical", "--numeric", "--ignore", "--groups")


def needs_judging(name: str, dtype: Any) -> bool:
    """In a frame: text, and numbers under a name that only identifiers have."""
    if dtype.kind in "iuf":
        return bool(_SURE_IDENTIFIER.fullmatch(name))
    return dtype.kind in "OU" and dtype != "category"


def _mostly(matches: Callable[[str], Any], distinct: Array, share: float) -> bool:
    looked_at = distinct[:: len(distinct) // _MOST_LOOKED_AT + 1]
    return len([*filter(matches, looked_at)]) >= max(share * len(looked_at), 1)
