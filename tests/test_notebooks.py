"""The notebooks are stored fit to read, and the quick ones still run."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow
FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb"))
MACHINE_PATH = re.compile(r"(?<![\w./<])/[\w.-]+/[\w.-]+|~/|\b[A-Z]:\\|site-packages|ipykernel_\d")

# The quick notebooks, with the textbook values that they must print.
QUICK = {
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
    "3-plug-in-and-bayes.ipynb": [],
}


def read(name):
    return nbformat.read(FOLDER / name, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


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


@pytest.mark.parametrize("name", QUICK)
def test_quick_notebook_runs(name, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel must draw inline
    monkeypatch.setenv("GENCLASS_QUIET", "1")  # on a slow machine, progress would go to stderr
    notebook = read(name)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": FOLDER}}).execute()
    # A fresh machine may report on stderr that it is building Matplotlib's font cache.
    for cell in code_cells(notebook):
        cell.outputs = [o for o in cell.outputs if "font cache" not in o.get("text", "")]
    assert_ran_cleanly(notebook)
    for text in (printed(notebook), printed(read(name))):
        assert [value for value in QUICK[name] if value not in text] == []
