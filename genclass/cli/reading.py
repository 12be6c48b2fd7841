"""From a file to named columns of cells, a batch at a time. No cell is interpreted here."""

import csv
import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genclass.cli import headers
from genclass.cli.headers import TITLE_HINT, distinct_names, tidy
from genclass.cli.workbooks import read_sheet
from genclass.core.arithmetic import keyed
from genclass.core.errors import lacking, listed
from genclass.core.rows import Array, positions_in

type Record = tuple[int, list[str]]  # a row's number, as a spreadsheet shows it, and its cells
type Lines = Iterator[tuple[int, str]]

ROW_NAMES = ""  # R and pandas give that column no name
WHITESPACE = "whitespace"

_BATCH_CELLS = 2**18
_PARQUET = (".parquet", ".pq")
_STATISTICAL = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")
_ZERO_IN_XPT = 2.0**-260  # as pandas reads it
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rdata", ".json", ".nc")


@dataclass
class Cells:
    """Successive rows of a file. Columns are text, unless the format has types."""

    columns: dict[str, pa.Array]
    rows: Array
    typed: dict[str, list[str]] = field(default_factory=dict)  # a workbook's, as it stores them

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
    quote: str | None = None
    header: bool | None = None  # whether the first row holds names, if the user has said
    units_row: bool = False
    transpose: bool = False
    expected: Collection[str] = ()  # names that show a header, even if they are numbers

    # What reading finds
    blank_rows: int = 0  # how many have been skipped
    row_names: Collection[str] = (ROW_NAMES,)  # the columns that the file itself marks as such
    factors: Collection[str] = ()  # and those that it marks as categories

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_typed(self) -> bool:
        return self.suffix in _PARQUET + _STATISTICAL

    @property
    def is_workbook(self) -> bool:
        return self.suffix in (".xlsx", ".xlsm")

    @property
    def is_arff(self) -> bool:
        return self.path.name.lower().endswith((".arff", ".arff.gz"))

    def whole(self) -> Cells:
        batches = list(self.batches())
        names = batches[0].columns
        columns = {name: pa.chunked_array([b.columns[name] for b in batches]) for name in names}
        return Cells(columns, np.concatenate([batch.rows for batch in batches]))

    def batches(self) -> Iterator[Cells]:
        if self.suffix in _UNREAD:
            raise ValueError(f"Cannot read {self.path}. Save it as CSV, .xlsx or Parquet.")
        if self.is_typed:
            batches = (
                self._parquet_batches() if self.suffix in _PARQUET else self._labelled_values()
            )
        else:
            rows = self._sheet_rows() if self.is_workbook else self._text_rows()
            batches = self._batches_of(self._transposed(rows) if self.transpose else rows)
        if (first := next(batches, None)) is None:
            raise ValueError(f"{self.path} has no rows of data.")
        return chain([first], batches)

    def _text_rows(self) -> Iterator[Record]:
        opener: Any = gzip.open if self.suffix == ".gz" else open
        try:
            with opener(self.path, "rt", encoding=self.encoding, newline="") as file:
                text = chain([file.readline().removeprefix("\ufeff")], file)
                lines = islice(enumerate(text, 1), self.skip_rows, None)
                yield from self._arff_rows(lines) if self.is_arff else self._delimited_rows(lines)
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not {self.encoding} text. Name its encoding with --encoding: "
                "Excel writes cp1252 in western Europe, and utf-16 as 'Unicode text'."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise ValueError(f"{self.path} is cut off, or is not a gzip file.") from None

    def _delimited_rows(self, lines: Lines) -> Iterator[Record]:
        start, first = next(((number, line) for number, line in lines if line.strip()), (0, ""))
        if stated := re.fullmatch(r'"?sep=(.)"?\s*', first):  # a line that Excel obeys and hides
            self.sep = self.sep or stated[1]
            _, first = next(lines, (0, ""))
        self.sep = self.sep or ("\t" if ".tsv" in self.path.suffixes else _separator(first))
        text: Iterator[str] = chain([first], map(itemgetter(1), lines))
        if self.sep == WHITESPACE:
            text = (line.replace("\t", " ").strip() + "\n" for line in text)
        reader = csv.reader(
            text,
            delimiter=" " if self.sep == WHITESPACE else self.sep,
            quotechar=self.quote or '"',
            skipinitialspace=True,
            strict=True,
        )
        numbers = count(start)
        try:
            for cells in reader:
                yield next(numbers), cells
        except csv.Error as error:
            raise ValueError(
                f"Cannot read row {next(numbers)} of {self.path}: {error}. Check its quotation "
                "marks, or name them with --quote and the separator with --sep."
            ) from None

    def _arff_rows(self, lines: Lines) -> Iterator[Record]:
        import arff

        try:
            table = arff.loads("".join(line for _, line in lines))
        except arff.ArffException as error:
            raise ValueError(
                f"{self.path} is not an ARFF file that can be read. Correct it, or save it as "
                f"CSV, which is the way for dates too. {error}"
            ) from None
        self.factors = [tidy(name) for name, kind in table["attributes"] if isinstance(kind, list)]
        self.header = True
        self.quote = "'"
        rows = [[name for name, _ in table["attributes"]], *table["data"]]
        return enumerate(["" if cell is None else str(cell) for cell in row] for row in rows)

    def _sheet_rows(self) -> Iterator[Record]:
        rows = read_sheet(self.path, self.sheet, self.decimal or ".")
        width = max(map(len, rows), default=0)
        for number, cells in islice(enumerate(rows, 1), self.skip_rows, None):
            yield number, cells + [""] * (width - len(cells)) if any(cells) else []

    def _parquet_batches(self) -> Iterator[Cells]:
        from pyarrow.parquet import ParquetFile

        with self.path.open("rb") as stream:
            try:
                file = ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
                schema = file.schema_arrow
                names = distinct_names(schema.names, self.path)
                index = (schema.pandas_metadata or {}).get("index_columns", ())
                self.row_names = [tidy(name) for name in index if isinstance(name, str)]
                self.factors = [tidy(f.name) for f in schema if pa.types.is_dictionary(f.type)]
                start = 1
                for batch in file.iter_batches(_batch_rows(len(names)), use_threads=False):
                    rows = np.arange(start, start := start + len(batch))
                    yield Cells(keyed(names, batch.columns), rows)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"{self.path} is damaged, or is not a Parquet file.") from error

    def _labelled_values(self) -> Iterator[Cells]:
        """A file of SPSS, Stata or SAS, with its labels in place of their values."""
        sas = partial(pd.read_sas, encoding=self.encoding)
        readers: dict[str, Any] = {
            ".sav": pd.read_spss,
            ".zsav": pd.read_spss,
            ".dta": pd.read_stata,
        }
        self.path.stat()  # names a file that is absent
        try:
            frame = readers.get(self.suffix, sas)(self.path)
        except Exception as error:  # damage can show as any error
            raise ValueError(f"Cannot read {self.path}: {error}. Save it as CSV.") from None
        frame.columns = distinct_names(frame.columns.tolist(), self.path)
        labelled = frame.select_dtypes("category")
        # A measurement may have labels for a few of its values, such as 99 for 'unknown'.
        self.factors = [
            n for n, c in labelled.items() if c.cat.categories.inferred_type == "string"
        ]
        frame = frame.astype(dict.fromkeys(labelled, "str")).replace(_ZERO_IN_XPT, 0.0)
        if len(frame):
            frame.attrs.clear()  # which Arrow would try to keep
            table = pa.Table.from_pandas(frame).combine_chunks()
            yield Cells({name: table[name].chunk(0) for name in frame}, positions_in(frame) + 1)

    def _transposed(self, records: Iterator[Record]) -> Iterator[Record]:
        header, *rest = [record for record in records if not _is_blank(record[1])] or [(0, [])]
        rows = [self._fitted(number, cells, header, header[1]) for number, cells in rest]
        return enumerate(map(list, zip(header[1], *rows, strict=True)), 1)

    def _batches_of(self, records: Iterator[Record]) -> Iterator[Cells]:
        header = next((record for record in records if not _is_blank(record[1])), None)
        if header is None:
            return
        if self.header is False:
            records = chain([header], records)
        for number, cells in islice(records, self.units_row):
            if headers.holds_numbers(cells):
                raise ValueError(f"Row {number} of {self.path} has numbers. Leave out --units-row.")
        records = self._without_blank_rows(records, len(header[1]))
        if not (first := list(islice(records, 100))):
            self._names(header, [])  # a single row of values, perhaps
            return
        names = self._names(header, [cells for _, cells in first if not _is_blank(cells)])
        places = {name: j for j, name in enumerate(names) if name}
        if not names[0] and any(cells[0].strip() for _, cells in first):
            places = {ROW_NAMES: 0} | places
        unnamed = lacking(range(len(names)), places.values())
        records = chain(first, records)
        while True:
            # One flat list: a list for each row would keep the garbage collector busy.
            rows, text, width = [], [], len(names)
            for number, cells in islice(records, _batch_rows(width)):
                if cells == header[1] and self.header is not False:
                    self._refuse_second_header(number)
                rows.append(number)
                text += cells if len(cells) == width else self._fitted(number, cells, header, names)
            if not rows:
                return
            flat = pc.utf8_trim_whitespace(pa.array(text, pa.string()))
            starts = positions_in(rows) * width
            for j in unnamed:
                if any(flat.take(starts + j).to_pylist()):
                    raise ValueError(
                        f"Column {j + 1} of {self.path} has values, but no name in row "
                        f"{header[0]}. Name it. {TITLE_HINT}"
                    )
            columns = {name: flat.take(starts + j) for name, j in places.items()}
            typed = {name: text[j::width] for name, j in places.items() if self.is_workbook}
            yield Cells(columns, np.array(rows), typed)

    def _names(self, header: Record, rows: list[list[str]]) -> list[str]:
        number, cells = header
        if not (self.quote or self.is_workbook) and headers.is_single_quoted(cells, rows):
            raise ValueError(
                f'{self.path} has text between single quotes. Give --quote "\'" to read them as '
                "quotation marks, or --quote '\"' to keep them as part of the text."
            )
        if self.header is False:
            filled = [j for row in rows for j, cell in enumerate(row, 1) if cell.strip()]
            return [f"V{j + 1}" for j in range(min(max(filled), len(cells)))]
        is_expected = self.expected and {*map(tidy, cells)}.issuperset(self.expected)
        if not (self.header or is_expected) and headers.looks_like_values(cells, rows):
            raise ValueError(
                f"Row {number} of {self.path} looks like values, not column names: "
                f"{listed(cells, 5)}. Give --no-header to call the columns V1, V2, …, or --header "
                f"if these are their names. {TITLE_HINT}"
            )
        names = distinct_names(cells, self.path)
        return [ROW_NAMES, *names] if headers.has_unheaded_row_names(len(names), rows) else names

    def _refuse_second_header(self, number: int) -> None:
        if not self.header:  # where names are numbers, a row may equal them
            raise ValueError(f"Row {number} of {self.path} repeats the column names. Delete it.")

    def _without_blank_rows(self, records: Iterator[Record], width: int) -> Iterator[Record]:
        """Empty cells between rows of data are a row with every value missing, and stay."""
        held: list[Record] = []
        for record in records:
            cells = record[1]
            if (cells and cells[0].strip()) or not _is_blank(cells):
                yield from held
                held.clear()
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
                f"Row {number} of {self.path} has {len(cells)} cells, but row {header[0]} has "
                f"{len(header[1])}: {listed(header[1], 4)}. Correct the row, or name the separator "
                "with --sep (--sep whitespace for aligned columns) or the quotation mark with "
                f"--quote. {TITLE_HINT}"
            )
        return (cells + [""] * len(names))[: len(names)]


def _separator(header: str) -> str:
    with suppress(csv.Error):  # a single column has none
        return csv.Sniffer().sniff(header[:2000], delimiters=",;\t|").delimiter
    return ","


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _batch_rows(width: int) -> int:
    return max(_BATCH_CELLS // max(width, 1), 128)
