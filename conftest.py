"""What holds for every test and for the manual's examples."""

import os
import sys

import pytest

os.environ["GENCLASS_QUIET"] = "1"  # progress lines depend on the machine's speed


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
