"""Faults in the data, raised by position in the core and given their names by the classifier."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from genclass.core.arithmetic import picked
from genclass.core.rows import Array


class DataError(ValueError):
    """A message whose ``{label}`` and ``{columns}`` stand for a class and some features."""

    held_out: Sequence[int] | Array = ()  # the rows that were held out of the fit that failed

    def __init__(
        self, message: str, code: int | None = None, columns: Sequence[int] | Array = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.columns = columns

    def named(self, labels: Sequence[Any], features: Sequence[str]) -> "DataError":
        if self.code is None and not len(self.columns):
            return self
        label = "" if self.code is None else repr(labels[self.code])
        columns = listed(picked(features, self.columns))
        return type(self)(str(self).format(label=label, columns=columns))


class NotEstimableError(DataError):
    """The rows do not determine this model. More rows, or another model, would."""


class IgnoredColumnWarning(UserWarning):
    """A column carries no information, and the model leaves it out."""


class UnseenLevelWarning(UserWarning):
    """A category was not seen in training, and counts as missing."""


type Warned = list[tuple[str, type[Warning]]]
_collected: ContextVar[Warned | None] = ContextVar("collected_warnings", default=None)


@contextmanager
def among(columns: Array) -> Iterator[None]:
    """For code that sees only these columns: its errors then number them as the caller does."""
    try:
        yield
    except DataError as error:
        error.columns = columns[list(error.columns)]
        raise


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however deep inside genclass the cause was found."""
    if (collected := _collected.get()) is not None:
        collected.append((message, category))
        return
    warnings.warn(message, category, skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",))


@contextmanager
def collected_warnings() -> Iterator[Warned]:
    """Hold back what `warn` says in this thread. `catch_warnings` would act on all threads."""
    collected: Warned = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def type_name(value: object) -> str:
    return type(value).__name__


def listed(items: Iterable[Any], most: int = 8, show: Callable[[Any], str] = repr) -> str:
    """The first few items, by default quoted, for a message."""
    shown = list(map(show, items.tolist() if isinstance(items, np.ndarray) else items))
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: Any, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,.10g} {noun}" + "s" * int(count != 1 and not noun.endswith("s"))


def lacking[T](wanted: Iterable[T], present: Iterable[Any]) -> list[T]:
    """Those of `wanted`, in their order, that are not present."""
    known = set(present)
    return [item for item in wanted if item not in known]


def duplicates[T](items: Iterable[T]) -> list[T]:
    """Those that occur several times."""
    return [item for item, count in Counter(items).items() if count > 1]
