"""From a file to named columns of cells, a batch at a time. No cell is interpreted here."""

import csv
import gzip
import unicodedata
import warnings
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genclass.core.errors import listed, warn
from genclass.core.rows import Array

type Record = tuple[int, list[str]]  # a row's number, as a spreadsheet shows it, and its cells

ROW_NAMES = ""  # R and pandas give that column no name
TITLE_HINT = "If a title stands above the column names, give its number of rows with --skip-rows."

_BATCH_CELLS = 2**18
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".rds", ".rdata", ".json", ".nc")


@dataclass
class Cells:
    """Successive rows of a file. Columns are text, unless the format has types."""

    columns: dict[str, pa.Array]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)


@dataclass
class Source:
    """A file with the options for reading it."""

    path: Path
    sep: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    sheet: str | None = None
    decimal: str | None = None
    blank_rows: int = 0  # how many have been skipped

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() in (".parquet", ".pq")

    def whole(self) -> Cells:
        batches = list(self.batches())
        names = batches[0].columns
        columns = {name: pa.chunked_array([b.columns[name] for b in batches]) for name in names}
        return Cells(columns, np.concatenate([batch.rows for batch in batches]))

    def batches(self) -> Iterator[Cells]:
        suffix = self.path.suffix.lower()
        if suffix in _UNREAD:
            raise ValueError(f"Cannot read {self.path}. Save it as CSV, .xlsx or Parquet.")
        if self.is_parquet:
            batches = self._parquet_batches()
        else:
            is_workbook = suffix in (".xlsx", ".xlsm")
            batches = self._batches_of(self._sheet_rows() if is_workbook else self._text_rows())
        if (first := next(batches, None)) is None:
            raise ValueError(f"{self.path} has no rows of data.")
        return chain([first], batches)

    def _text_rows(self) -> Iterator[Record]:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        number = self.skip_rows
        try:
            with opener(self.path, "rt", encoding=self.encoding, newline="") as file:
                lines = chain([file.readline().removeprefix("\ufeff")], file)
                lines_below = islice(lines, self.skip_rows, None)
                while (header := next(lines_below, "")).isspace():
                    number += 1
                self.sep = self.sep or (
                    "\t" if ".tsv" in self.path.suffixes else _separator(header)
                )
                reader = csv.reader(
                    chain([header], lines_below),
                    delimiter=self.sep,
                    skipinitialspace=True,
                    strict=True,
                )
                for cells in reader:
                    number += 1
                    yield number, cells
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not {self.encoding} text. Name its encoding with --encoding: "
                "Excel writes cp1252 in western Europe, and utf-16 as 'Unicode text'."
            ) from None
        except csv.Error as error:
            raise ValueError(
                f"Cannot read row {number + 1} of {self.path}: {error}. Check its quotation marks, "
                "or name the separator with --sep."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise ValueError(f"{self.path} is cut off, or is not a gzip file.") from None

    def _sheet_rows(self) -> Iterator[Record]:
        from openpyxl import load_workbook

        with self.path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # on styles
            try:
                with closing(load_workbook(file, read_only=True, data_only=True)) as book:
                    sheets = {sheet.title: sheet for sheet in book.worksheets}
                    title = self.sheet or next(iter(sheets))
                    if title in sheets:
                        sheets[title].reset_dimensions()  # some programs state them wrongly
                        rows = list(sheets[title].values)
            except Exception as error:  # damage can show as any error of zipfile or of XML
                raise ValueError(
                    f"{self.path} is damaged, protected by a password, or not an Excel workbook."
                ) from error
        if title not in sheets:
            raise ValueError(f"{self.path} has no sheet {title!r}, only {listed(sheets)}.")
        if len(sheets) > 1 and self.sheet is None:
            warn(f"Reading the first of the sheets {listed(sheets)}. Choose with --sheet.")
        width = max(map(len, rows), default=0)
        for number, row in islice(enumerate(rows, 1), self.skip_rows, None):
            cells = [self._cell_text(value) for value in row]
            yield number, cells + [""] * (width - len(row)) if any(cells) else []

    def _cell_text(self, value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", self.decimal or ".")
        return "" if value is None else str(value)

    def _parquet_batches(self) -> Iterator[Cells]:
        from pyarrow.parquet import ParquetFile

        with self.path.open("rb") as stream:
            try:
                file = ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
                names = _names(file.schema_arrow.names, self.path)
                start = 1
                for batch in file.iter_batches(_batch_rows(len(names)), use_threads=False):
                    rows = np.arange(start, start := start + len(batch))
                    yield Cells(dict(zip(names, batch.columns, strict=True)), rows)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"{self.path} is damaged, or is not a Parquet file.") from error

    def _batches_of(self, records: Iterator[Record]) -> Iterator[Cells]:
        header = next((record for record in records if not _is_blank(record[1])), None)
        if header is None:
            return
        records = self._without_blank_rows(records, len(header[1]))
        if not (first := list(islice(records, 100))):
            return
        names = _names(header[1], self.path)
        if _has_unheaded_row_names(len(names), first):
            names = [ROW_NAMES, *names]
        places = {name: j for j, name in enumerate(names) if name}
        if not names[0] and any(cells[0].strip() for _, cells in first):
            places = {ROW_NAMES: 0} | places
        unnamed = sorted(set(range(len(names))) - set(places.values()))
        records = chain(first, records)
        while True:
            # One flat list: a list for each row would keep the garbage collector busy.
            rows, text, width = [], [], len(names)
            for number, cells in islice(records, _batch_rows(width)):
                rows.append(number)
                text += cells if len(cells) == width else self._fitted(number, cells, header, names)
            if not rows:
                return
            flat = pc.utf8_trim_whitespace(pa.array(text, pa.string()))
            starts = np.arange(len(rows)) * width
            for j in unnamed:
                if any(flat.take(starts + j).to_pylist()):
                    raise ValueError(
                        f"Column {j + 1} of {self.path} has values, but no name in row "
                        f"{header[0]}. Name it. {TITLE_HINT}"
                    )
            columns = {name: flat.take(starts + j) for name, j in places.items()}
            yield Cells(columns, np.array(rows))

    def _without_blank_rows(self, records: Iterator[Record], width: int) -> Iterator[Record]:
        """Empty cells between rows of data are a row with every value missing, and stay."""
        held: list[Record] = []
        for record in records:
            cells = record[1]
            if (cells and cells[0].strip()) or not _is_blank(cells):
                if held:
                    yield from held
                    held = []
                yield record
            elif len(cells) > 1 or width == 1:
                held.append(record)
            else:
                self.blank_rows += 1
        self.blank_rows += len(held)

    def _fitted(self, number: int, cells: list[str], header: Record, names: list[str]) -> list[str]:
        """A row may differ from the header only by separators at the end of either."""
        if not _is_blank(cells) and (
            any(names[len(cells) :]) or not _is_blank(cells[len(names) :])
        ):
            raise ValueError(
                f"Row {number} of {self.path} has {len(cells)} cells, but the column names in row "
                f"{header[0]} are {len(header[1])}: {listed(header[1], 4)}. Correct the row, or "
                f"name the separator with --sep. {TITLE_HINT}"
            )
        return (cells + [""] * len(names))[: len(names)]


def tidy(text: str) -> str:
    """Without the differences that cannot be seen: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip())


def find(wanted: str, names: Collection[str]) -> str | None:
    """The column of that name or, if there is just one, of that name in another case."""
    if (wanted := tidy(wanted)) in names:
        return wanted
    similar = [name for name in names if name.casefold() == wanted.casefold()]
    return similar[0] if len(similar) == 1 else None


def no_such_columns(wanted: Collection[str], names: Collection[str], path: Path) -> ValueError:
    return ValueError(
        f"{path} has no column {listed(wanted)}. Its columns are {listed(names, 20)}."
        + f" If it has more, name the separator with --sep. {TITLE_HINT}" * (len(names) < 3)
    )


def _separator(header: str) -> str:
    with suppress(csv.Error):  # a single column has none
        return csv.Sniffer().sniff(header[:2000], delimiters=",;\t|").delimiter
    return ","


def _names(cells: list[str], path: Path) -> list[str]:
    names = [tidy(cell) for cell in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"{path} has several columns named {listed(repeated)}. Rename them, or add a row of "
            f"names if it has none. {TITLE_HINT}"
        )
    return names


def _has_unheaded_row_names(n_names: int, records: list[Record]) -> bool:
    """R's write.table leaves the row names out of the header, which is then one cell short."""
    rows = [cells for _, cells in records if not _is_blank(cells)]
    return (
        n_names > 1  # under one name, 1,5 is a decimal comma
        and all(len(cells) == n_names + 1 for cells in rows)
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
    )


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _batch_rows(width: int) -> int:
    return max(_BATCH_CELLS // max(width, 1), 128)
