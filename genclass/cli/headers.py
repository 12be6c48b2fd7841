"""The names of a file's columns, and the signs that its first row does not hold them."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

from genclass.core.errors import duplicates, listed

TITLE_HINT = "If a title stands above the column names, give its number of rows with --skip-rows."

_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?")


def tidy(text: str) -> str:
    """Without the differences that cannot be seen: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip("\0\u200b\ufeff").strip())


def find(wanted: str, names: Collection[str]) -> str | None:
    """The column of that name or, if there is just one, of that name in another case."""
    if (wanted := tidy(wanted)) in names:
        return wanted
    similar = [name for name in names if name.casefold() == wanted.casefold()]
    return similar[0] if len(similar) == 1 else None


def found_all(wanted: Collection[str], names: Collection[str], path: Path) -> list[str]:
    """`find` for each of these, which must all be there."""
    found: list[Any] = [find(name, names) for name in wanted]
    if None in found:
        raise no_such_columns([name for name in wanted if find(name, names) is None], names, path)
    return found


def split_names(options: Collection[str | None], names: Collection[str]) -> list[str]:
    """What an option lists. Commas separate names, unless a column has just that name."""
    return [
        n for text in options if text for n in ([text] if find(text, names) else text.split(","))
    ]


def no_such_columns(wanted: Collection[str], names: Collection[str], path: Path) -> ValueError:
    hint = f" If it has more, name the separator, as in --sep whitespace. {TITLE_HINT}"
    return ValueError(
        f"{path} has no column {listed(wanted)}. Its columns are {listed(names, 20)}."
        + hint * (len(names) < 3)
    )


def distinct_names(cells: list[str], path: Path) -> list[str]:
    names = [*map(tidy, cells)]
    if repeated := duplicates(filter(None, names)):
        raise ValueError(
            f"{path} has several columns named {listed(repeated)}. Rename them, or give "
            f"--no-header if its first row holds values, or --transpose if each column is a case. "
            + TITLE_HINT
        )
    return names


def looks_like_values(header: list[str], rows: list[list[str]]) -> bool:
    """Whether half of the names are numbers, or occur again in their columns."""
    others = [row for row in rows if len(row) == len(header) and row != header]
    signs = [
        bool(_NUMBER_OR_DATE.fullmatch(name.strip())) or any(row[j] == name for row in others)
        for j, name in enumerate(header)
        if name.strip()
    ]
    return 2 * sum(signs) >= len(signs)


def holds_numbers(cells: list[str]) -> bool:
    """Other than 1, which is the unit of a ratio."""
    return any(_NUMBER_OR_DATE.fullmatch(cell.strip()) for cell in cells if cell != "1")


def has_unheaded_row_names(n_names: int, rows: list[list[str]]) -> bool:
    """R's write.table leaves the row names out of the header, which is then one cell short."""
    return (
        n_names > 1  # under one name, 1,5 is a decimal comma
        and all(len(cells) == n_names + 1 for cells in rows)
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
        and not all(re.fullmatch(r"-?\d*[.,]\d+", cells[0]) for cells in rows)
    )


def is_single_quoted(header: list[str], rows: list[list[str]]) -> bool:
    """Whether a name, or every value of some column, stands between single quotes."""

    def is_quoted(cell: str) -> bool:
        return bool(re.fullmatch(r"\s*'.*'\s*", cell))

    columns = ([cell for cell in cells if cell.strip()] for cells in zip(*rows, strict=False))
    return any(map(is_quoted, header)) or any(c and all(map(is_quoted, c)) for c in columns)
