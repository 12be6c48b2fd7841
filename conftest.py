"""What holds for every test and for the manual's examples."""

import gc
import os
import sys

import pytest

os.environ["GENCLASS_QUIET"] = "1"  # progress lines depend on the machine's speed
os.environ.setdefault("NUMBA_CPU_NAME", "generic")  # wide vectors add a quarter to compiling
gc.set_threshold(50_000)  # imports and compilers make millions of objects, and little garbage


def pytest_itemcollected(item):
    """A file's tests go to one worker, which fits and compiles their fixtures once."""
    if not item.get_closest_marker("xdist_group"):
        item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def pytest_collection_finish():
    gc.freeze()  # so that no later collection walks the libraries and the tests again


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
