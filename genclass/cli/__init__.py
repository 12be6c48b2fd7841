"""The ``genclass`` command. The numerical libraries load only once the arguments are read."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from genclass.cli.arguments import parser

BAD_INPUT = 2
# As a shell reports a program that a signal has ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a label's letters
    with suppress(ValueError):  # only the main thread may
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    try:
        from genclass.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _WarningsOnce()
            getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, MemoryError) as error:
        print(f"genclass: error: {_cause(error)}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("genclass: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


class _WarningsOnce(set[str]):
    """Shows a warning's words without its place in the source, and not again for each batch."""

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in self:
            self.add(str(message))
            print(f"Warning: {message}", file=sys.stderr)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "Out of memory."
