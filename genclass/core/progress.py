"""Say what is running when a wait gets long: a bar on a screen, and a few plain lines in a log.

Quick work says nothing. Setting the environment variable ``GENCLASS_QUIET`` silences long work too.
"""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tqdm import tqdm

SCREEN_DELAY = 2.0  # seconds of silence before a bar appears
LOG_DELAY = 5.0  # and before the first line in a log; each later pause is twice as long
_LONGEST_PAUSE = 300.0
_REDRAW = 0.2


@dataclass(eq=False)
class Step:
    """A piece of work. If it has a `total`, the worker keeps `done` up to date."""

    label: str
    total: int | None = None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        return self.label if self.total is None else f"{self.label} {self.done:,}/{self.total:,}"


class _Running(threading.local):
    def __init__(self) -> None:
        self.steps: list[Step] = []  # the outermost first


_running = _Running()


def progress[T](items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """The same items, counted as they are worked through."""
    with step(label, total) as current:
        for item in items:
            yield item
            current.done += 1


@contextmanager
def step(label: str, total: int | None = None) -> Iterator[Step]:
    """Name the work inside the block. Steps within steps share one line."""
    steps = _running.steps
    current = Step(label, total)
    finished = threading.Event()
    speaker = None
    steps.append(current)
    if len(steps) == 1 and total != 0 and sys.stderr and not os.environ.get("GENCLASS_QUIET"):
        # A thread of its own, since one item or one compilation may itself take minutes.
        speak = _draw_bar if sys.stderr.isatty() or "ipykernel" in sys.modules else _write_lines
        speaker = threading.Thread(target=speak, args=(current, steps, finished), daemon=True)
        speaker.start()
    try:
        yield current
    finally:
        finished.set()
        if speaker is not None:
            speaker.join()
        steps.remove(current)


def _write_lines(outer: Step, steps: list[Step], finished: threading.Event) -> None:
    pause = LOG_DELAY
    while not finished.wait(pause):
        elapsed = time.monotonic() - outer.started
        running = ", ".join(map(str, steps))
        print(f"genclass: {running} ({elapsed:,.0f} s so far)", file=sys.stderr, flush=True)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _draw_bar(outer: Step, steps: list[Step], finished: threading.Event) -> None:
    if finished.wait(SCREEN_DELAY):
        return
    layout = None if outer.total else "{desc} [{elapsed}{postfix}]"
    with tqdm(
        desc=outer.label, total=outer.total, initial=outer.done, leave=False, bar_format=layout
    ) as bar:
        while not finished.wait(_REDRAW):
            bar.update(outer.done - bar.n)
            bar.set_postfix_str(", ".join(map(str, steps[1:])))
