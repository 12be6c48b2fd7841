"""The lessons are stored fit to read, and they and their solutions still run."""

import os
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

import genclass as gc

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("notebooks")]
FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))
MACHINE_PATH = re.compile(r"(?<![\w./<])/[\w.-]+/[\w.-]+|~/|\b[A-Z]:\\|site-packages|ipykernel_\d")
NUMBER = re.compile(r"^\*\*\d\.\*\*", re.M)  # of an exercise or its solution

# Values from textbooks and from R that a lesson must print.
TEXTBOOK = {
    "1-bayes-rule.ipynb": [
        "0.1056",
        "-0.8737",
        "1.556",
        "0.6421",
        "0.8149",
        "0.7285",
        "0.3411",
        "2.1358",
    ],
    "2-iris.ipynb": ["2.402", "1.544", "5.043", "-2.161", "0.9947", "0.030715", "44 of 45"],
}


def read(name):
    return nbformat.read(FOLDER / name, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def is_slow(cell):
    return "slow" in cell.metadata.get("tags", [])


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def printed(notebook):
    return "\n".join(
        output.text if "text" in output else output.data["text/plain"]
        for output in outputs(notebook)
    )


def assert_ran_cleanly(notebook):
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    shown = outputs(notebook)
    assert not [o for o in shown if o.output_type == "error" or o.get("name") == "stderr"]
    assert any("image/png" in output.get("data", {}) for output in shown)


def test_the_index_links_every_notebook():
    assert re.findall(r"\((\S+\.ipynb)\)", (FOLDER / "README.md").read_text()) == NOTEBOOKS


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_stored_with_outputs_and_no_machine_path(name):
    notebook = read(name)
    assert_ran_cleanly(notebook)
    sources = "\n".join(cell.source for cell in notebook.cells)
    assert not MACHINE_PATH.findall(f"{sources}\n{printed(notebook)}\n{notebook.metadata}")
    assert (FOLDER / name).stat().st_size < 700_000


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_lesson_has_goals_and_a_checked_solution_to_each_exercise(name):
    cells = read(name).cells
    assert "**Goals.**" in cells[0].source
    text = "\n".join(cell.source for cell in cells)
    _, exercises, solutions = re.split(r"^## (?:Exercises|Solutions)$", text, flags=re.M)
    assert NUMBER.findall(exercises) == NUMBER.findall(solutions)
    assert len(NUMBER.findall(exercises)) in (2, 3)
    assert all(re.search(r"^ *assert ", part, re.M) for part in NUMBER.split(solutions)[1:])
    first = next(i for i, cell in enumerate(cells) if "## Solutions" in cell.source)
    assert not any(map(is_slow, cells[first:]))


def test_ng_and_jordan_take_under_20_lines():
    first = code_cells(read("5-comparison.ipynb"))[0]
    assert "gc.plot_learning_curve" in first.source
    assert len(first.source.splitlines()) < 20


def test_the_shipped_vowels_are_peterson_and_barneys():
    source = pd.read_csv(Path(__file__).parent / "data/grouped/peterson_barney.csv.gz")
    pd.testing.assert_frame_equal(gc.datasets.vowels(), source.rename(columns={"label": "vowel"}))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all lessons, to import the libraries once. Its folder holds no data."""
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}  # draw inline
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=tmp_path_factory.mktemp("lessons"), env=env)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_lesson_and_its_solutions_run(name, kernel):
    notebook = read(name)
    forget = nbformat.v4.new_code_cell("%reset -f")  # the names of the lesson before
    notebook.cells = [forget, *(cell for cell in notebook.cells if not is_slow(cell))]
    client = NotebookClient(notebook, km=kernel, timeout=600)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    # A fresh machine may report on stderr that it is building Matplotlib's font cache.
    for cell in code_cells(notebook):
        cell.outputs = [o for o in cell.outputs if "font cache" not in o.get("text", "")]
    assert_ran_cleanly(notebook)
    for text in (printed(notebook), printed(read(name))):
        assert [value for value in TEXTBOOK.get(name, []) if value not in text] == []
