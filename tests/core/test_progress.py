import io
import sys
import threading

import pytest

from genclass.core import progress as reporting
from genclass.core.progress import progress, step


class Stream(io.StringIO):
    """Standard error, which lets the test wait until some text has been written."""

    def __init__(self, terminal, awaited):
        super().__init__()
        self.terminal, self.awaited, self.seen = terminal, awaited, threading.Event()

    def isatty(self):
        return self.terminal

    def write(self, text):
        super().write(text)
        if self.awaited in text:
            self.seen.set()


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_wait_says_what_is_running(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Stream(terminal, "Compiling"))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.delenv("GENCLASS_QUIET", raising=False)
    monkeypatch.setattr(reporting, "LOG_DELAY", 0.01)
    monkeypatch.setattr(reporting, "SCREEN_DELAY", 0.01)
    for item in progress("abc", 3, "Comparing"):
        if item == "b":
            with step("Compiling"):
                assert stream.seen.wait(30)
    assert ("\r" in stream.getvalue()) == terminal
    assert terminal or "genclass: Comparing 1/3, Compiling (" in stream.getvalue()


def test_quick_work_is_silent_and_leaves_no_thread(capsys):
    threads = threading.active_count()
    assert list(progress(range(3), 3, "Counting")) == [0, 1, 2]
    with pytest.raises(ZeroDivisionError), step("Dividing"):
        _ = 1 / 0
    assert capsys.readouterr().err == ""
    assert threading.active_count() == threads
