"""compare, fit and predict give what the library gives."""

import csv
import io
import json
import os
import shlex
import subprocess
import sys
import tracemalloc
import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import genclass as gc
from genclass.classifiers import catalogue
from genclass.cli import commands, main, reading, writing
from tests.examples import DATA
from tests.saved_models import SAVED

IRIS, PENGUINS = gc.datasets.iris(), gc.datasets.penguins()
X, Y = IRIS.iloc[:, :4], IRIS["Species"]
CASES = DATA / "cases"
COMMAND = [sys.executable, "-m", "genclass"]


@pytest.fixture(autouse=True)
def _in_folder_with_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(gc.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    IRIS.to_csv("iris.csv", index=False)
    gc.save(gc.LDA().fit(X, Y), "lda.nc")


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            found = main(shlex.split(line))
        except SystemExit as exit:
            found = exit.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def proba(frame, part="p"):
    return frame.filter(regex=f"^{part}_").to_numpy()


def test_help_loads_no_numerical_library():
    run = [sys.executable, "-X", "importtime", "-m", "genclass", "fit", "--help"]
    printed = subprocess.run(run, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in printed.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "sklearn", "pyarrow", "xarray", "pymc"}


def test_help_and_version(run):
    assert run("--version").out == f"genclass {gc.__version__}\n"
    assert "--class-prior" in run("predict --help").out


def test_a_wrong_model_name_lists_them_all(run):
    message = run("fit iris.csv --target Species --model lad -o m.nc", 2).err
    assert all(family.name in message for family in catalogue.FAMILIES)


# compare


@pytest.mark.slow
def test_compare_prints_the_library_s_comparison(run):
    printed = run("compare --models 'lda, bayesian-lda,qda'")
    by_line = X.set_axis(X.index + 2)
    expected = gc.compare(by_line, Y, ["lda", "bayesian-lda", "qda"], random_state=0)
    assert printed.out == f"{expected}\n"
    assert "Read 150 rows from iris.csv" in printed.err


def test_compare_as_json_with_folds_by_group(run):
    IRIS.assign(site=IRIS.index % 5).to_csv("sites.csv", index=False)
    line = "compare sites.csv --target Species --models lda,bayesian-lda --groups site --cv 5"
    found = json.loads(run(f"{line} --json --seed 3").out)
    expected = gc.compare(X, Y, ["lda", "bayesian-lda"], cv=5, groups=Y.index % 5, random_state=3)
    assert {row["model"]: row["elpd"] for row in found["table"]} == pytest.approx(
        expected.table["elpd"].to_dict()
    )
    assert found["data"]["left_out"] == ["site"]
    assert found["conclusion"] == expected.conclusion
    assert len(found["pairs"]) == 1


def test_compare_with_a_model_that_cannot_be_fitted(run):
    IRIS[:102].to_csv("few.csv", index=False)
    found = json.loads(run("compare few.csv --target Species --models qda,lda --json").out)
    assert "virginica" in found["failures"]["qda"]
    assert found["table"][0]["model"] == "lda"
    assert "virginica" in run("compare few.csv --target Species --models qda", 2).err


def test_compare_with_categories_and_missing_values(run):
    PENGUINS.to_csv("penguins.csv", index=False)
    line = "compare penguins.csv --target species --models mixed-nb,bayesian-mixed-nb --json"
    found = json.loads(run(line).out)
    assert found["failures"] == {}
    assert all(row["error"] < 0.05 for row in found["table"])


@pytest.mark.slow
def test_compare_writes_a_report(run):
    run("compare --formula 'Species ~ Petal.Width' --models lda,bayesian-lda --report page.html")
    assert "bayesian-lda" in Path("page.html").read_text(encoding="utf-8")


# fit and predict


@pytest.mark.slow
def test_fit_and_predict_agree_with_the_library(run):
    model = gc.BayesianLDA(random_state=7).fit(X, Y)
    assert (
        run("fit iris.csv --target Species --model bayesian-lda --seed 7 -o m.nc").out
        == f"{model.summary()}\n"
    )
    found = table(run("predict m.nc iris.csv --prob 0.5"))
    expected = model.predict_uncertainty(X, 0.5)
    assert found.columns[:3].tolist() == ["Species", "predicted", "p_setosa"]
    assert found["predicted"].tolist() == model.predict(X).tolist()
    for part, name in (("p", "probability"), ("lower", "lower"), ("upper", "upper")):
        np.testing.assert_allclose(proba(found, part), expected[name], atol=1e-9)
    cases = gc.assign(model, X)[["typicality", "oddest_feature", "fits_no_class"]]
    pd.testing.assert_frame_equal(found[cases.columns], cases.reset_index(drop=True))
    assert table(run("predict m.nc iris.csv --no-intervals")).shape == (150, 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--target species --model mixed-nb", gc.MixedNB(formula="species ~ .")),
        ("--target species --model lda --ignore island", gc.LDA(formula="species ~ . - island")),
        ("--model qda --formula '{}'", gc.QDA(formula="species ~ log(body_mass_g) + C(sex)")),
        (
            "--model lda --formula '{}'",
            gc.LDA(formula='species ~ I((sex == "male") * body_mass_g)'),
        ),
    ],
)
def test_categories_and_missing_values(options, model, run):
    PENGUINS.to_csv("penguins.csv", sep=";", decimal=",", na_rep="NA")
    printed = run(f"fit penguins.csv {options.format(model.formula)} -o m.nc --json")
    assert json.loads(printed.out)["data"]["rows"] == 344
    rows = PENGUINS if model.formula else PENGUINS.select_dtypes("number")
    expected = model.fit(rows, PENGUINS["species"]).predict_proba(rows)
    found = table(run("predict m.nc penguins.csv"))
    assert found["row_name"].tolist() == PENGUINS.index.tolist()
    np.testing.assert_allclose(proba(found), expected, atol=1e-8)


@pytest.mark.slow
def test_the_default_is_a_stack_that_holds_groups_out_together(run):
    PENGUINS.assign(nest=PENGUINS.index // 4).to_csv("penguins.csv", index=False)
    printed = run("fit penguins.csv --target species --groups nest -o m.nc")
    assert "temperature" in printed.out
    assert "the stack misclassifies about" in printed.out
    assert "Warning" not in printed.err
    model = gc.Stack(formula="species ~ .", random_state=0)
    expected = model.fit(PENGUINS, groups=PENGUINS.index // 4).predict_uncertainty(PENGUINS[:9])
    PENGUINS[:9].to_csv("new.csv", index=False)
    found = table(run("predict m.nc new.csv"))
    np.testing.assert_allclose(proba(found), expected["probability"], atol=1e-8)
    np.testing.assert_allclose(proba(found, "lower"), expected["lower"], atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stepwise", "bayesian-shrunken-centroids", "mixture-da"])
def test_other_models_fit_and_repeat_their_predictions(name, run):
    run(f"fit iris.csv --target Species --model {name} -o m.nc")
    printed = run("predict m.nc iris.csv --draws 100")
    assert (table(printed)["predicted"] == Y).mean() > 0.9
    assert run("predict m.nc iris.csv --draws 100").out == printed.out
    assert ("ignore that the features were selected" in printed.err) == (name == "stepwise")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stack", "bayesian-lda", "qda"])
def test_rows_that_fit_no_class_are_marked_and_counted(name, run):
    run(f"fit {CASES / 'typos_train.csv'} --target y --model {name} -o m.nc")
    printed = run(f"predict m.nc {CASES / 'typos_new.csv'}")
    found = table(printed)
    assert found["fits_no_class"].tolist() == [False, True, True, True]
    assert found["oddest_feature"].tolist()[1:] == ["mass", "len", "mass"]
    assert "fit no class: 3 of 4" in printed.err
    assert "row 3 ('mass'), 4 ('len'), 5 ('mass')" in printed.err


@pytest.mark.slow
def test_rows_without_a_class_are_used_or_dropped(run):
    path = CASES / "na_labels.csv"
    rows = pd.read_csv(path)
    labelled, unlabelled = rows.dropna(), rows[rows["Species"].isna()]
    for fate, extra in (("drop", None), ("use", unlabelled)):
        run(f"fit {path} --target Species --model lda --unlabelled {fate} -o m.nc")
        expected = gc.LDA(formula="Species ~ .").fit(labelled, unlabelled=extra)
        np.testing.assert_allclose(gc.load("m.nc").means_, expected.means_)
    line = f"{path} --formula 'Species ~ . - Sepal.Width' --unlabelled use"
    assert json.loads(run(f"fit {line} -o m.nc --json").out)["model"] == "bayesian-lda"
    assert "--unlabelled drop" in run(f"fit {line} --model stack -o m.nc", 2).err
    assert len(json.loads(run(f"compare {line} --models lda --json").out)["unlabelled"]) == 1


@pytest.mark.slow
def test_fit_says_when_the_file_holds_the_rows(run):
    assert "Share m.nc only" in run("fit iris.csv --target Species --model kernel-nb -o m.nc").err
    assert "Share" not in run("fit iris.csv --target Species --model lda -o m.nc").err


def test_fit_says_when_a_model_is_overconfident(run):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    echoes = (y + rng.normal(size=300))[:, None] + 0.1 * rng.normal(size=(300, 20))
    pd.DataFrame(echoes).add_prefix("x").assign(y=y).to_csv("echoes.csv", index=False)
    assert "--model stack" in run("fit echoes.csv --target y --model gaussian-nb -o m.nc").err
    assert "overconfident" not in run("fit echoes.csv --target y --model lda -o m.nc").err


def test_columns_are_found_by_name_and_the_others_are_copied(run):
    rows = X.iloc[:3, ::-1].rename(columns=str.upper)
    rows.assign(id=["007", "NA", "1e3"], predicted="a, b").to_csv("new.csv", index=False)
    printed = run("predict lda.nc new.csv")
    assert [row[:3] for row in csv.reader(io.StringIO(printed.out))] == [
        ["id", "predicted_input", "predicted"],
        *([name, "a, b", "setosa"] for name in ("007", "NA", "1e3")),
    ]
    np.testing.assert_allclose(proba(table(printed)), gc.load("lda.nc").predict_proba(X[:3]))


def test_a_row_with_nothing_observed_keeps_its_place(run):
    X.reindex([0, -1, 149]).to_csv("new.csv", index=False)
    printed = run("predict lda.nc new.csv --class-prior virginica=.5,setosa=0.2,versicolor=3e-1")
    assert proba(table(printed))[1] == pytest.approx([0.2, 0.3, 0.5])
    assert "Missing values: 4 in" in printed.err
    assert proba(table(run("predict lda.nc new.csv --class-prior uniform")))[1, 0] == pytest.approx(
        1 / 3
    )


@pytest.mark.slow
def test_a_stack_with_a_column_of_zeros_and_ones(run):
    IRIS.assign(wide=(X["Sepal.Width"] > 3).astype(int)).to_csv("train.csv", index=False)
    run("fit train.csv --target Species -o m.nc")
    new = X[:3].assign(wide=[1, 2, np.nan])
    new.to_csv("new.csv", index=False)
    found = table(run("predict m.nc new.csv --no-intervals"))
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(proba(found), gc.load("m.nc").predict_proba(new))


def test_a_fragment(run):
    IRIS.drop(columns="Petal.Width").to_csv("new.csv")
    printed = run("predict lda.nc new.csv")
    expected = gc.load("lda.nc").predict_proba(X.assign(**{"Petal.Width": np.nan}))
    np.testing.assert_allclose(proba(table(printed)), expected)
    assert "Absent, so treated as missing: 'Petal.Width'" in printed.err
    for name in ("Petal.Widht", "breadth"):
        IRIS.rename(columns={"Petal.Width": name}).to_csv("new.csv", sep=";", decimal=",")
        assert f"no column 'Petal.Width', and has {name!r}" in run("predict lda.nc new.csv", 2).err
    for path in ("new.csv", "iris.csv"):
        found = table(run(f"predict lda.nc {path} --ignore Petal.Width"))
        np.testing.assert_allclose(proba(found), expected)
    assert "no column 'Petal'" in run("predict lda.nc iris.csv --ignore Petal", 2).err


def test_files_without_a_header(run):
    IRIS.iloc[:, [4, 0, 1, 2, 3]].to_csv("train.csv", header=False, index=False)
    X.to_csv("new.csv", header=False, index=False)
    run("fit train.csv --no-header --target V1 --model lda -o m.nc")
    assert "--no-header" in run("predict m.nc new.csv", 2).err
    for files in (
        "m.nc new.csv",
        "m.nc train.csv",
        "lda.nc new.csv",
        "lda.nc train.csv --ignore V1",
    ):
        found = table(run(f"predict {files} --no-header"))
        np.testing.assert_allclose(proba(found), gc.load("lda.nc").predict_proba(X), atol=1e-9)
    assert "It has 4 features" in run("predict lda.nc train.csv --no-header", 2).err


@pytest.mark.parametrize("model", ["lda", "mixed-nb"])
@pytest.mark.parametrize(
    ("case", "column", "spelt"),
    [("codes", "code", ["02", "01", "03"]), ("booleans", "b", ["TRUE", "FALSE", "TRUE"])],
)
def test_levels_in_another_spelling(model, case, column, spelt, run):
    run(f"fit {CASES / case}_train.csv --target y --categorical {column} --model {model} -o m.nc")
    printed = run(f"predict m.nc {CASES / case}_new.csv")
    assert "not seen" not in printed.err
    expected = gc.load("m.nc").predict_proba(pd.DataFrame({"x": 0, column: spelt}))
    np.testing.assert_allclose(proba(table(printed)), expected)
    pd.DataFrame({"x": 0, column: ["u", "v"] * 10}).to_csv("new.csv", index=False)
    assert "--ignore" in run("predict m.nc new.csv", 2).err


def test_a_workbook_s_cells_keep_their_types(run):
    copied = [12, "007", 2.5, datetime(2024, 1, 31), datetime(2024, 1, 31, 8, 30), True, None]
    book = openpyxl.Workbook()
    for row in [[*X, "tag"], *([5, 3, 1, 0.2, value] for value in copied)]:
        book.active.append(row)
    book.active["E2"].number_format = "0000"
    book.save("new.xlsx")
    run("predict lda.nc new.xlsx -o out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(c.value, type(c.value)) for c in cells] == [(v, type(v)) for v in copied]
    assert cells[0].number_format == "0000"
    assert table(run("predict lda.nc new.xlsx"))["tag"][3] == "2024-01-31"


def test_dates_from_parquet_in_a_workbook(run):
    day = pd.Timestamp(2024, 1, 31)
    X[:1].assign(day=day, utc=day.tz_localize("UTC"), big=2**60).to_parquet("new.parquet")
    run("predict lda.nc new.parquet -o out.xlsx")
    found = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2][:3]]
    assert found == [day, "2024-01-31 00:00:00+00:00", str(2**60)]


@pytest.mark.parametrize("text", ["a" * 32_768, "a\uffff", "a\x01b"], ids=["long", "ffff", "01"])
def test_what_excel_cannot_hold_is_refused(text, run):
    X[:2].assign(remark=["", text]).to_csv("new.csv", index=False)
    assert "'remark' has text in row 3" in run("predict lda.nc new.csv -o out.xlsx", 2).err
    assert not Path("out.xlsx").exists()


def test_a_single_column(run):
    gc.save(gc.LDA().fit(X[["Petal.Width"]], Y), "m.nc")
    Path("new.csv").write_text("Petal.Width\n0.2\n\n2.2\n\n")
    assert proba(table(run("predict m.nc new.csv")))[:, 2].round(2).tolist() == [0, 0.33, 1]
    Path("new.csv").write_text("Petal.Width\n0,2\n2,2\n")
    assert "--sep" in run("predict m.nc new.csv", 2).err
    assert table(run("predict m.nc new.csv --sep ';'"))["predicted"][1] == "virginica"


def test_a_row_of_totals_is_not_classified(run):
    pd.concat([X, X.sum().to_frame().T]).to_csv("new.csv", index=False)
    assert "Row 152 holds the totals" in run("predict lda.nc new.csv", 2).err


def test_a_model_from_python_with_levels_that_are_not_text(run):
    rows = pd.DataFrame({"doors": [2, 4, 4, 2, 2], "used": [True, False, True, True, False]})
    model = gc.MixedNB(densities="categorical").fit(rows, [0, 1, 1, 0, 0])
    gc.save(model, "m.nc")
    Path("new.csv").write_text("doors,used\n2.0,TRUE\n4,false\n5,true\n")
    printed = run("predict m.nc new.csv --class-prior 0=0.9,1=0.1")
    rows = pd.DataFrame({"doors": [2, 4, None], "used": [True, False, True]})
    np.testing.assert_allclose(
        proba(table(printed)), model.predict_proba(rows, class_prior=[0.9, 0.1])
    )
    assert "Warning: Column 'doors' has the value '5'" in printed.err


def test_a_model_without_column_names_takes_them_in_order(run):
    gc.save(gc.BayesRule({"a": stats.norm(0), "b": stats.norm(2)}), "rule.nc")
    Path("new.csv").write_text("id,x\n7,0.5\n8,1.5\n")
    assert table(run("predict rule.nc new.csv"))["predicted"].tolist() == ["a", "b"]
    assert "takes them in order" in run("predict rule.nc iris.csv", 2).err


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.tsv", pd.read_table),
        ("out.xlsx", pd.read_excel),
        ("out.parquet", pd.read_parquet),
        ("out.json", pd.read_json),
    ],
)
def test_each_format_holds_all_the_batches_in_order(name, read, run, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 1)
    IRIS.assign(id=IRIS.index, day=pd.Timestamp(2024, 1, 31), absent=np.nan).to_parquet(
        "in.parquet"
    )
    assert run(f"predict lda.nc in.parquet --output {name}").out == ""
    found = read(name)
    assert found["id"].tolist() == list(range(150))
    assert found["absent"].isna().all()
    np.testing.assert_allclose(proba(found), gc.load("lda.nc").predict_proba(X), atol=1e-12)


def test_a_name_is_only_a_name(run):
    names = ["open('ran', 'w')", 'a "b", `c`', "{0} ~ \\", "y` + `\\"]
    PENGUINS[["body_mass_g", "sex", "island", "species"]].set_axis(names, axis=1).to_csv("odd.csv")
    run(f"fit odd.csv --target {shlex.quote(names[3])} --model mixed-nb -o m.nc")
    assert gc.load("m.nc").features_ == tuple(names[:3])
    found = table(run("predict m.nc odd.csv"))
    assert (found["predicted"] == found[names[3]]).mean() > 0.8
    assert not Path("ran").exists()


def test_labels_stay_text_in_a_spreadsheet(run):
    labels = np.repeat(["=1+1", "-1", "+"], 50)
    X.assign(**{"=A1": labels, "id": "@SUM(1)"}).to_csv("odd.csv", index=False)
    run("fit odd.csv --target =A1 --model lda -o m.nc")
    lines = run("predict m.nc odd.csv").out.splitlines()
    assert [line.split(",")[:3] for line in (lines[0], *lines[1::50])] == [
        ["'=A1", "id", "predicted"],
        ["'=1+1", "'@SUM(1)", "'=1+1"],
        ["-1", "'@SUM(1)", "-1"],
        ["+", "'@SUM(1)", "+"],
    ]
    run("predict m.nc odd.csv -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    cells = [(sheet[place].value, sheet[place].data_type) for place in ("A1", "C2", "C52")]
    assert cells == [("=A1", "s"), ("=1+1", "s"), ("-1", "s")]
    assert json.loads(run("predict m.nc odd.csv --json").out)[0]["predicted"] == "=1+1"


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(run, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 5000)
    peaks = []
    for copies in (20, 20, 200):  # the first run also imports
        pd.concat([IRIS] * copies).to_csv("long.csv", index=False)
        tracemalloc.start()
        run("predict lda.nc long.csv -o out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(("width", "message"), [("wide", "in row 151"), (-1, "rows from 130 on")])
def test_a_late_fault_leaves_the_earlier_output_whole(width, message, run, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 1)
    gc.save(gc.LDA(formula="Species ~ log(Petal.Width)").fit(IRIS), "m.nc")
    IRIS.assign(**{"Petal.Width": [1] * 149 + [width]}).to_csv("new.csv", index=False)
    Path("out.csv").write_text("earlier")
    assert message in run("predict m.nc new.csv -o out.csv", 2).err
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bayesian-lda", "bayesian-lda-nuts", "bayesian-kernel-nb"])
def test_a_large_file_gets_intervals_from_fewer_draws(name, run, monkeypatch):
    gc.save(
        gc.load(SAVED / "format-1" / f"{name}.nc").set_params(draws=2000), "m.nc", posterior=False
    )
    PENGUINS[::4].to_csv("new.csv", index=False)
    full = table(run("predict m.nc new.csv"))
    monkeypatch.setattr(commands, "_LARGE_FILE", 100)
    printed = run("predict m.nc new.csv")
    assert "rests on 400 draws" in printed.err
    np.testing.assert_array_equal(proba(table(printed)), proba(full))
    assert 0 < np.abs(proba(table(printed), "lower") - proba(full, "lower")).mean() < 0.01
    pd.testing.assert_frame_equal(table(run("predict m.nc new.csv --draws 4000")), full)
    assert "between 0 and 1" in run("predict m.nc new.csv --prob 90", 2).err


def test_more_rows_than_a_sheet_holds(run, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 150)
    assert "exceed an Excel sheet" in run("predict lda.nc iris.csv -o out.xlsx", 2).err
    assert not Path("out.xlsx").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("compare iris.csv", "--target"),
        ("compare --models lda,lad", "'lad'"),
        ("compare --cv 1", "at least 2"),
        ("compare --groups site", "no column 'site'"),
        ("compare --report absent/page.html", "no folder"),
        ("compare --sep ';;'", "one character"),
        ("compare --encoding hex", "not a known text encoding"),
        ("compare --decimal , --thousands ,", "different marks"),
        ("compare --formula '~ Petal.Width'", "must name the column of classes"),
        ("compare --formula 'Kind ~ .'", "no column 'Kind'"),
        ("compare --formula 'Species ~ Petal.Size'", "'Petal.Size'"),
        ("fit iris.csv -o m.nc", "--target --formula"),
        ("fit iris.csv --target Species -o iris.csv", "would destroy the input"),
        ("fit iris.csv --target Species --model logistic -o m.nc", "cannot be saved"),
        ("fit iris.csv --formula 'Species ~ (' -o m.nc", "Cannot read the formula"),
        ("fit iris.csv --formula 'Species ~ Petal.Width.round()' -o m.nc", "Python code"),
        ("predict iris.csv lda.nc", "iris.csv: it is not a model"),
        ("predict absent.nc iris.csv", "absent.nc: No such file"),
        ("predict lda.nc iris.csv --skip-rows 1 --header", "no column 'Sepal.Length'"),
        ("predict lda.nc iris.csv -o ./iris.csv", "would destroy the input"),
        ("predict lda.nc iris.csv -o out.pdf", "Name a .csv"),
        ("predict lda.nc iris.csv -o out.csv --json", "Name a .json"),
        ("predict lda.nc iris.csv --class-prior 0.2,0.8", "a=0.02,b=0.98"),
        ("predict lda.nc iris.csv --class-prior rose=1", "unknown label 'rose'"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(line, message, run):
    printed = run(line, 2)
    assert printed.out == ""
    assert printed.err.count("\n") == 1
    assert message in printed.err
    assert sorted(os.listdir()) == ["iris.csv", "lda.nc"]


def test_an_interrupt_shows_no_traceback(run, monkeypatch):
    def interrupted(arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "compare", interrupted)
    assert run("compare", 130).err == "genclass: interrupted\n"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="uses /dev/stdin")
def test_between_pipes():
    """The reader at the far end has gone, as `head` does."""
    read_end, write_end = os.pipe()
    os.close(read_end)
    printed = subprocess.run(
        [*COMMAND, "predict", "lda.nc", "/dev/stdin"],
        input=Path("iris.csv").read_bytes(),
        stdout=write_end,
        stderr=subprocess.PIPE,
    )
    os.close(write_end)
    assert (printed.returncode, printed.stderr) == (141, b"")
