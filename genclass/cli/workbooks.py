"""Excel workbooks, whose cells each have a type of their own."""

import re
import warnings
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from genclass.core.errors import listed, warn

_FORMULA_OR_MERGE = re.compile(rb"<(\w+:)?(f|mergeCell)[ >/]")


class Typed(str):
    """The text of a number or a date, with what it takes to write the same cell again."""

    value: Any
    number_format: str


def read_sheet(path: Path, title: str | None, decimal: str) -> list[list[str]]:
    """The cells of a sheet as text, row by row."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # on styles
        try:
            titles, rows = _stored_values(file, title)
            uncalculated = _resolve_formulas_and_merges(file, title, rows) if rows else None
        except Exception as error:  # damage can show as any error of zipfile or of XML
            raise ValueError(
                f"{path} is damaged, protected by a password, or not an Excel workbook."
            ) from error
    if title is not None and title not in titles:
        raise ValueError(f"{path} has no sheet {title!r}, only {listed(titles)}.")
    if len(titles) > 1 and title is None:
        warn(f"Reading the first of the sheets {listed(titles)}. Choose with --sheet.")
    if uncalculated:
        raise ValueError(
            f"Cell {uncalculated} of {path} holds a formula that was never calculated. Open the "
            "workbook in a spreadsheet program, recalculate it, and save it again."
        )
    return [[_text(cell, decimal) for cell in row] for row in rows]


def _stored_values(file: BinaryIO, title: str | None) -> tuple[list[str], list[list[Any]]]:
    from openpyxl import load_workbook

    with closing(load_workbook(file, read_only=True, data_only=True)) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if (sheet := sheets.get(title or next(iter(sheets)))) is None:
            return list(sheets), []
        sheet.reset_dimensions()  # some programs state them wrongly
        return list(sheets), [*map(list, sheet.rows)]


def _resolve_formulas_and_merges(
    file: BinaryIO, title: str | None, rows: list[list[Any]]
) -> str | None:
    """Repeat a merged cell in each row that it spans, and find a formula without a value."""
    from openpyxl import load_workbook

    with ZipFile(file) as archive:
        parts = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
        if not any(map(_FORMULA_OR_MERGE.search, parts)):
            return None  # which spares a second, slower reading
        is_provisional = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    book = load_workbook(file)
    sheet = book[title] if title else book.worksheets[0]
    formulas = {
        place: stored
        for i, row in enumerate(rows, 1)
        for j, stored in enumerate(row, 1)
        if not stored.value and (place := sheet.cell(i, j)).data_type == "f"
    }
    for place, stored in formulas.items():
        # A formula may give empty text. Libraries that cannot calculate store nothing, or 0.
        if stored.data_type == "n" and (stored.value is None or is_provisional):
            return place.coordinate
    for span in sheet.merged_cells.ranges:
        first, *below = rows[span.min_row - 1 : span.max_row] or [[]]
        for row in below if span.min_col <= len(first) else ():
            row += [None] * (span.min_col - len(row))
            row[span.min_col - 1] = first[span.min_col - 1]
    return None


def _text(cell: Any, decimal: str) -> str:
    if cell is None or (value := cell.value) is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        text = Typed(repr(value).replace(".", decimal))
    elif isinstance(value, datetime) and value.time() == time():
        text = Typed(value.date())
    else:
        text = Typed(value)
    text.value = value
    text.number_format = cell.number_format
    return text
