"""Files from laboratories and from statistical programs, and commands that are cut short."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import genclass as gc
from genclass.cli import main
from tests.cli.test_reading_files import CASES, PENGUINS, csv, read, refusal, text

COMMAND = [sys.executable, "-m", "genclass"]
posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and limits")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(path, options):
    assert main(["fit", str(path), "-o", "m.nc", *options.split()]) == 0
    return gc.load("m.nc")


@pytest.mark.slow
def test_values_below_a_limit(capsys):
    fitted(CASES / "lod_train.csv", "--target source")
    assert main(["predict", "m.nc", str(CASES / "lod_new.csv"), "-o", "out.csv"]) == 0
    assert capsys.readouterr().err.count("half its limit") == 2
    assert pd.read_csv("out.csv").eval("source != predicted").sum() <= 1


@pytest.mark.filterwarnings("ignore:.*half its limit")
def test_a_limit_with_a_decimal_comma():
    path = text("y;x\na;< 0,5\nb;2\na;≤1\nb;3\n")
    assert read(path, "--target y").X["x"].tolist() == [0.25, 2, 0.5, 3]


def test_a_limit_without_a_number(capsys):
    path = text((CASES / "lod_train.csv").read_text().replace("<6", "<LOD"))
    message = refusal(capsys, path, "--target source")
    assert "write that limit" in message
    assert "--na" not in message


def test_sample_names_are_identifiers_but_units_are_no_names(capsys):
    data = read(str(CASES / "sample_names.csv"), "--target stock")
    assert data.left_out == {"sample": "as identifiers"}
    path = text((CASES / "sample_names.csv").read_text().replace("A,", "g,").replace("B,", "g,"))
    assert "'1g' in row 2, which is not a number" in refusal(capsys, path, "--target stock")


def test_counts_as_weights(capsys):
    path = CASES / "titanic_counts.csv"
    model = fitted(path, "--target Survived --weights Freq --model mixed-nb")
    table = pd.read_csv(path)
    people = table.loc[table.index.repeat(table.pop("Freq"))]
    expected = gc.MixedNB(formula="Survived ~ .").fit(people).predict_proba(table)
    assert_allclose(model.predict_proba(table), expected)
    assert main(f"compare {path} --target Survived --weights Freq --models lda".split()) == 0
    assert "2,201 rows" in capsys.readouterr().out
    gap = text(path.read_text().replace(",35", ","))
    assert "Row 4 needs a weight" in refusal(capsys, gap, "--target Survived --weights Freq")


@pytest.mark.parametrize(
    ("name", "target", "option", "shape"),
    [
        ("units_row", "source", "--units-row", (60, 3)),
        ("samples_in_columns", "Class", "--transpose", (40, 3)),
    ],
)
def test_a_message_names_the_option_that_reads_the_file(name, target, option, shape, capsys):
    path = str(CASES / f"{name}.csv")
    assert option in refusal(capsys, path, f"--target {target}")
    assert read(path, f"--target {target} {option}").X.shape == shape
    fitted(path, f"--target {target} {option} --model lda")
    assert main(["predict", "m.nc", path]) == 2
    assert option in capsys.readouterr().err
    assert main(["predict", "m.nc", path, option, "-o", "out.csv"]) == 0
    assert len(pd.read_csv("out.csv")) == shape[0]


def test_no_row_of_data_is_skipped_as_units(capsys):
    assert "has numbers" in refusal(capsys, text(csv(PENGUINS)), "--target species --units-row")


def test_remarks_in_arff_rows_make_no_classes(capsys):
    assert "line 13" in refusal(capsys, str(CASES / "comments.arff"), "--target class")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_stand_for_their_values(suffix, capsys):
    write = getattr(pyreadstat, f"write_{suffix}")
    coded, labels = PENGUINS.copy(), {}
    for name in ("species", "sex"):
        codes, levels = pd.factorize(PENGUINS[name])
        coded[name], labels[name] = pd.Series(codes).where(codes >= 0), dict(enumerate(levels))
    write(coded, path := f"data.{suffix}", variable_value_labels=labels)
    found, clean = (read(each, "--target species") for each in (path, text(csv(PENGUINS))))
    pd.testing.assert_frame_equal(found.X.set_axis(clean.X.index), clean.X)
    assert found.y.tolist() == clean.y.tolist()
    write(coded, path, variable_value_labels=labels | {"body_mass_g": {3800: "unknown"}})
    assert "'unknown' in row 2" in refusal(capsys, path, "--target species")
    assert "Cannot read" in refusal(capsys, text("junk", path), "--target species")


def test_a_sas_transport_file():
    table = pd.DataFrame({"y": [0.0, 1] * 5, "x": [0.0, 0.5, 2, 2, 7] * 2, "s": [*"aabbaabbab"]})
    pyreadstat.write_xport(table, "data.xpt", file_format_version=5)
    data = read("data.xpt", "--target y")
    assert data.X.to_dict("list") == table[["x", "s"]].to_dict("list")
    assert data.y.tolist() == [0, 1] * 5


@posix
@pytest.mark.slow
def test_termination_leaves_no_draft():
    fitted(text(csv(PENGUINS)), "--target species")
    text(csv(pd.concat([PENGUINS] * 300)), "many.csv")
    process = subprocess.Popen([*COMMAND, "predict", "m.nc", "many.csv", "-o", "out.csv"])
    while not list(Path().glob(".genclass-*")) and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    assert sorted(os.listdir()) == ["data.csv", "m.nc", "many.csv"]


@posix
@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_failed_write_gives_one_message_with_the_file(name):
    import resource

    fitted(text(csv(PENGUINS)), "--target species --model bayesian-mixed-nb")
    result = subprocess.run(
        [*COMMAND, "predict", "m.nc", "data.csv", "-o", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (2, f"genclass: error: {name}: File too large.\n")
    assert sorted(os.listdir()) == ["data.csv", "m.nc"]


def test_a_model_of_an_array_is_validated_on_the_other_columns_in_order(capsys):
    iris = gc.datasets.iris()
    model = gc.LDA().fit(iris.iloc[:, :4].to_numpy(), iris["Species"].to_numpy())
    gc.save(model, "m.nc")
    iris.iloc[:, [4, 0, 1, 2, 3]].to_csv("new.csv", index=False)
    assert main(["validate", "m.nc", "new.csv", "--target", "Species", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["table"][0]["error"] == pytest.approx(3 / 150)
