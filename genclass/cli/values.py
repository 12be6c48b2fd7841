"""From cells to numbers and categories. What could mean two things is an error, not a guess."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genclass.cli.headers import tidy
from genclass.cli.reading import Cells
from genclass.core.errors import lacking
from genclass.core.rows import Array
from genclass.tables.judgement import NotNumbers
from genclass.tables.levels import as_levels
from genclass.tables.limits import BELOW, limit_hint, say_halved

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
TICK_BOX_BLANK = ""  # the level of an empty cell, where that means "no"

# What other programs write for a missing value, and a user could mean as a category.
_PERHAPS_MISSING = re.compile(
    r"\?+|\.+|[-–—]+|na|(?i:n\.a\.?|<na>|\(null\))|NAN|Null|NaT|\\N|#[A-Z/0]+[!?]|#NV"
)

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{}]\d{{3}})+{}$"
_FRACTION = r"^(?:[-+]|[<≤]=?\s*)?\d*[{}]\d+([eE][-+]?\d+)?$"
_SPELLINGS = {"^\u2212": "-", "(?i)^true$": "1", "(?i)^false$": "0", BELOW: ""}
_EVIDENCE = 10_000  # cells of each column that settle the decimal mark


@dataclass
class Notation:
    """How a file writes its values."""

    decimal: str | None = None
    thousands: str | None = None
    missing: Collection[str] = MISSING
    case: str | None = None
    has_nulls: bool = False  # whether the format has its own mark, so that NA is only a word

    def displaced(self, values: Iterable[Any]) -> list[str]:
        """The usual marks among `values` that --na has replaced, perhaps by oversight."""
        is_meant = self.has_nulls or "" in self.missing
        return [] if is_meant else [value for value in values if value in MISSING]

    def settle_decimal(self, cells: Cells, names: Iterable[str], sep: str | None) -> None:
        """5,1 and 5.1 show the file's decimal mark. 3,750 alone does not."""
        if self.decimal:
            return
        columns = [cells.columns[name][:_EVIDENCE] for name in names]
        text = pa.chunked_array(
            [c.unique() for c in columns if c.type == pa.string()], pa.string()
        ).unique()
        grouped = {}
        clear = {}
        for mark in ".,":
            marked = text.filter(pc.match_substring_regex(text, _FRACTION.format(mark)))
            grouped[mark] = marked.filter(
                pc.match_substring_regex(marked, _GROUPED.format(mark, ""))
            )
            clear[mark] = len(marked) - len(grouped[mark])
        if any(clear.values()):
            self.decimal = max(clear, key=clear.__getitem__)
            return
        for mark in ",." if sep == ";" else ",":
            if len(grouped[mark]):
                example = grouped[mark][0].as_py()
                raise ValueError(
                    f"The number {example} could be a fraction or {example.replace(mark, '')}. "
                    f"Say which with --decimal '{mark}' or --thousands '{mark}'."
                )

    def numbers(self, cells: Cells, name: str) -> Array:
        """With NaN where a value is missing."""
        column = cells.columns[name]
        if is_numeric(column):
            values = pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        else:
            values = self._parsed(cells, name)
        if codes := [
            m.replace(",", ".") for m in self.missing if re.fullmatch(r"-?\d+([.,]\d+)?", m)
        ]:
            values = np.where(np.isin(values, np.array(codes, float)), np.nan, values)  # -999.0 too
        if np.isinf(values).any():
            raise ValueError(
                f"Column {name!r} is infinite in row {cells.rows[np.isinf(values)][0]}. Correct "
                "the cell, or empty it to have it treated as missing."
            )
        return values

    def _parsed(self, cells: Cells, name: str) -> Array:
        written = as_text(cells, name)
        absent = pc.is_in(written, pa.array(["", *self.missing, *MISSING]))
        text = pc.if_else(absent, pa.scalar(None, pa.string()), written)
        if self.thousands:
            marks = " \xa0\u202f" if self.thousands == " " else self.thousands
            fraction = f"([{self.decimal or '.,'}]\\d*)?"
            is_grouped = pc.match_substring_regex(text, _GROUPED.format(marks, fraction))
            text = pc.if_else(is_grouped, pc.replace_substring_regex(text, f"[{marks}]", ""), text)
        if self.decimal == ",":  # a point then makes the cell no number
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        try:
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            for spelling, plain in _SPELLINGS.items():
                text = pc.replace_substring_regex(text, spelling, plain)
        if (row := pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()) < 0:
            below = pc.match_substring_regex(written, BELOW).to_numpy(zero_copy_only=False)
            if below.any():
                say_halved(name)
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False) / (1 + below)
        value = written[row].as_py()
        remedy = limit_hint(value) or (
            "Name its marks with --decimal and --thousands."
            if re.fullmatch(r"[-+]?\d+([.,'\s]\d+)+", value)
            else "Correct the cell, or give it to --na if it stands for a missing value."
        )
        raise NotNumbers(
            f"Column {name!r} has {value!r} in row {cells.rows[row]}, which is not a number. "
            + "If that row holds units, give --units-row. " * (row == 0 and "<" not in value)
            + remedy
        )

    def categories(self, cells: Cells, name: str, known: Collection[Any] = ()) -> pd.Series:
        """The column's values, as those among `known` that they spell."""
        codes, spellings = pd.factorize(as_text(cells, name).to_pandas())
        spellings = [*map(tidy, spellings)]
        levels = {tidy(str(level)): level for level in known}
        missing = {"", *self.missing} - levels.keys()
        new = lacking(dict.fromkeys(spellings), {*missing, *levels})
        self._refuse_marks(new, {*spellings, *levels}, name)
        levels |= {s: k for s, k in zip(new, as_levels(new, known), strict=True) if k in known}
        if len(known) == 2 and TICK_BOX_BLANK in known:
            levels |= dict.fromkeys(missing, TICK_BOX_BLANK)
        counts = pd.Series(np.bincount(codes)).groupby(spellings, sort=False).sum()
        alike = defaultdict(list)  # known spellings first, then the commonest
        for spelling in dict.fromkeys([*levels, *counts.sort_values(ascending=False).index]):
            if spelling not in missing:
                alike[_essence(spelling)].append(spelling)
        for first, *others in alike.values():
            level = levels.setdefault(first, first)
            for other in [other for other in others if other not in levels]:
                row = cells.rows[codes == spellings.index(other)][0]
                levels[other] = level if self._are_one(level, other, name, row) else other
        values = np.array([*map(levels.get, spellings)], object)
        return pd.Series(values[codes], dtype=object)

    def _refuse_marks(self, values: list[str], column: set[str], name: str) -> None:
        if "" in self.missing:  # the user has listed all that is missing
            return
        has_signs = any(value.startswith("+") for value in column)  # as test results do
        for value in filter(_PERHAPS_MISSING.fullmatch, values):
            if not (has_signs and value.startswith("-")):
                raise ValueError(
                    f"Column {name!r} has the value {value!r}. Give --na {value!r} if it stands "
                    "for a missing value, or --na '' if it is a category."
                )

    def _are_one(self, level: Any, spelling: str, name: str, row: int) -> bool:
        """Case can matter, as in the genotypes AA and Aa, so only the user can say."""
        if not isinstance(level, str) or {"true", "false"} & {level.lower(), spelling.lower()}:
            return True
        if self.case is None:
            raise ValueError(
                f"Column {name!r} has {spelling!r} in row {row}, which differs from {level!r} only "
                "in how it is written. Use --case merge if they are the same, or --case keep if "
                "they are not."
            )
        return self.case == "merge"


def is_numeric(column: pa.Array) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def as_text(cells: Cells, name: str) -> pa.Array:
    """The cells as text, and empty where they are null."""
    column = cells.columns[name]
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return pc.cast(column, pa.string()).fill_null("")
    except pa.ArrowException:
        raise ValueError(
            f"Column {name!r} is of type {column.type}: neither numbers nor text. Leave it out."
        ) from None


def _essence(spelling: str) -> str:
    """What 'Setosa', 'setosa.' and 'ｓetosa' share, and so do '1', '01', '1.0', 'TRUE'."""
    folded = unicodedata.normalize("NFKC", spelling).casefold()
    bare = re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$|^0+(?=\d+$)", "", " ".join(folded.split()))
    return {"false": "0", "true": "1"}.get(bare, bare)
