"""Predictions to a file or to standard output, a batch at a time."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from genclass.cli.reading import Cells
from genclass.cli.workbooks import Typed
from genclass.storage.atomic import replacing

type Tables = Iterator[Cells]
type Writer = Callable[[Tables, BinaryIO], None]

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
_CELL_LENGTH = 2**15 - 1  # in UTF-16
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A spreadsheet runs what starts like a formula. Numbers and bare signs are harmless.
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^([-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]+)$"


def writer(path: Path | None, as_json: bool) -> Writer:
    """The format that --json or the file's suffix asks for."""
    by_suffix: dict[str, Writer] = {
        ".csv": _delimited,
        ".txt": _delimited,
        "": _delimited,
        ".tsv": lambda tables, stream: _delimited(tables, stream, "\t"),
        ".xlsx": _workbook,
        ".parquet": _parquet,
        ".json": _json,
    }
    suffix = path.suffix.lower() if path else ""
    if suffix not in by_suffix:
        raise ValueError(f"Cannot write {path}. Name a .csv, .tsv, .xlsx, .parquet or .json file.")
    if as_json and suffix not in ("", ".txt", ".json"):
        raise ValueError(f"--json does not suit {path}. Name a .json file.")
    return _json if as_json else by_suffix[suffix]


def write(tables: Tables, path: Path | None, format: Writer) -> None:
    tables = chain([next(tables)], tables)  # most errors show in the first, before any output
    if path is None:
        format(tables, sys.stdout.buffer)
    else:
        with replacing(path) as draft, draft.open("wb") as stream:
            format(tables, stream)


def _delimited(tables: Tables, stream: BinaryIO, sep: str = ",") -> None:
    for number, table in enumerate(map(_flat_table, tables)):
        if number == 0:
            header = io.StringIO()
            names = _as_text_only(pa.array(table.column_names)).to_pylist()
            csv.writer(header, delimiter=sep, lineterminator="\n").writerow(names)
            stream.write(header.getvalue().encode())
        columns = [_as_text_only(c) if _is_text(c) else c for c in table.columns]
        # Arrow quotes all text or none.
        special = (pc.match_substring_regex(c, '[,;\t"\r\n]') for c in columns if _is_text(c))
        quoting = "needed" if any(pc.any(found).as_py() for found in special) else "none"
        options = WriteOptions(include_header=False, delimiter=sep, quoting_style=quoting)
        buffer = pa.BufferOutputStream()
        write_csv(pa.table(columns, table.column_names), buffer, options)
        stream.write(buffer.getvalue())


def _as_text_only(text: pa.Array) -> pa.Array:
    """With an apostrophe before whatever a spreadsheet would take for a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _json(tables: Tables, stream: BinaryIO) -> None:
    opening = "[\n"
    for table in map(_flat_table, tables):
        rows = table.to_pylist()
        lines = ",\n".join(json.dumps(row, ensure_ascii=False, default=str) for row in rows)
        stream.write((opening + lines).encode())
        opening = ",\n"
    stream.write(b"\n]\n")


def _parquet(tables: Tables, stream: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with ParquetWriter(stream, pa.table(first.columns).schema) as file:
        for table in chain([first], tables):
            file.write_table(pa.table(table.columns))


def _workbook(tables: Tables, stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import Cell
    from openpyxl.writer.excel import ExcelWriter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: Any, name: str, row: int) -> Any:
        if isinstance(value, Typed):
            copy = Cell(sheet, 1, 1, value.value)
            copy.number_format = value.number_format
            return copy
        if value is None or _suits_a_cell(value):
            return value
        text = str(value)
        if _NOT_XML.search(text) or len(text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
            raise ValueError(
                f"Column {name!r} has text in row {row} that Excel cannot hold: a control "
                f"character, or over {_CELL_LENGTH:,} characters. Write .csv or .parquet."
            )
        written = Cell(sheet, 1, 1, text)
        written.data_type = "s"  # even if it starts with "="
        return written if text else None

    n_rows = 1
    try:
        for table in tables:
            names = list(table.columns)
            if n_rows == 1:
                sheet.append([cell(name, name, 1) for name in names])
            n_rows += len(table)
            if n_rows > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
                raise ValueError("The predictions exceed an Excel sheet. Write .csv or .parquet.")
            columns = [table.typed.get(name) or _values(table.columns[name]) for name in names]
            for row, *values in zip(table.rows, *columns, strict=True):
                sheet.append([cell(v, name, row) for v, name in zip(values, names, strict=True)])
    finally:
        # `book.save` would leave its archive open after a failed write, to fail again at exit.
        with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).save()  # which also removes openpyxl's temporary file


def _suits_a_cell(value: Any) -> bool:
    """Excel keeps 15 digits, and knows neither time zones nor the years before 1900."""
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= 15
    if isinstance(value, datetime | time) and value.tzinfo:
        return False
    return value.year >= 1900 if isinstance(value, date) else isinstance(value, float | time)


def _values(column: pa.Array) -> list[Any]:
    return (_flat(column) if pa.types.is_floating(column.type) else column).to_pylist()


def _flat_table(cells: Cells) -> pa.Table:
    return pa.table({name: _flat(column) for name, column in cells.columns.items()})


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, booleans or text, whichever of Parquet's many types it had."""
    kind = column.type
    if pa.types.is_floating(kind):
        column = column.cast(pa.float64())
        return pc.if_else(pc.is_finite(column), column, None)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or _is_text(column):
        return column
    values = [None if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([values], pa.string())


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())
