"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any


class Lazy[T]:
    """Copying, pickling or saving it works the value out, and keeps only that."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute

    def __call__(self) -> T:
        value = self._compute()
        self._compute = lambda: value  # and so lets go of what the work needed
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return itemgetter(0), ([self()],)


def worked_out[T](value: T | Lazy[T]) -> T:
    """Of what may have been put off."""
    return value() if isinstance(value, Lazy) else value
