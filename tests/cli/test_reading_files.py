"""Files as people save them give the clean file's table, or a message with the remedy."""

import gzip
import re
import shlex
import unicodedata
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import genclass as gc
from genclass.cli import commands, main, reading
from genclass.cli.arguments import parser
from tests.examples import DATA

IRIS, PENGUINS = gc.datasets.iris(), gc.datasets.penguins()
CASES = DATA / "cases"
TABLES = {"Species": IRIS, "species": PENGUINS}
both = pytest.mark.parametrize("target", TABLES, ids=["iris", "penguins"])


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text(content, name="data.csv", encoding="utf-8"):
    with open(name, "w", encoding=encoding, newline="") as file:
        file.write(content)
    return name


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def saved(write, name, **options):
    write(name, **options)
    return name


def sheets(**frames):
    with pd.ExcelWriter("data.xlsx") as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return "data.xlsx"


def changed(frame, row, column, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


def read(path, options):
    arguments = parser().parse_args(["compare", path, *shlex.split(options)])
    return commands._training(arguments, arguments.file)


def assert_is_clean(data, target):
    found = data.X.assign(**{target: data.y})[TABLES[target].columns]
    assert set(data.X) == set(TABLES[target]) - {target}
    found = found.astype(dict.fromkeys(data.categorical, "str"))
    found = found.reset_index(drop=True)
    pd.testing.assert_frame_equal(found, TABLES[target], check_dtype=False, check_exact=True)


def refusal(capsys, path, options):
    capsys.readouterr()
    assert main(["fit", path, "--model", "lda", "-o", "m.nc", *shlex.split(options)]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    (message,) = printed.err.splitlines()
    return message


def r_table(frame):
    """As write.table saves it, with no heading for the row names."""
    return csv(frame.set_axis(frame.index + 1), sep="\t", index=True, na_rep="NA", quoting=2)[3:]


def arff(frame):
    lines = ["% a comment", "@RELATION survey"]
    for name, column in frame.items():
        levels = ", ".join(map(repr, column.dropna().unique()))
        lines.append(
            f"@attribute {name!r} " + ("real" if column.dtype == float else f"{{{levels}}}")
        )
    rows = (", ".join("?" if pd.isna(v) else repr(v) for v in row) for row in frame.to_numpy())
    return "\n".join([*lines, "", "@data", "% another", *rows])


CLEAN = {
    "comma": lambda f: text(csv(f)),
    "tab": lambda f: text(csv(f, sep="\t"), "data.tsv"),
    "semicolon": lambda f: text(csv(f, sep=";")),
    "decimal comma": lambda f: text(csv(f, sep=";", decimal=",")),
    "quoted decimal comma": lambda f: text(csv(f, decimal=",")),
    "byte-order mark": lambda f: text(csv(f, quoting=1), encoding="utf-8-sig"),
    "Windows line ends": lambda f: text(csv(f, lineterminator="\r\n")),
    "old Mac line ends": lambda f: text(csv(f, lineterminator="\r")),
    "blank lines": lambda f: text("\n" + csv(f).replace("\n", "\n\n \n", 5) + "\n\n"),
    "blank rows": lambda f: text(csv(f.reindex([0, -1, *f.index[1:], -2, -3]))),
    "spaces": lambda f: text(csv(f).replace(",", " , ")),
    "separator at the end": lambda f: text(csv(f, lineterminator=",\n")),
    "separator after the names": lambda f: text(csv(f).replace("\n", ",\n", 1)),
    "separator after the values": lambda f: text(
        csv(f, lineterminator=",\n").replace(",\n", "\n", 1)
    ),
    "write.csv": lambda f: text(csv(f, index=True, na_rep="NA", quoting=2)),
    "write.table": lambda f: text(r_table(f), "data.txt"),
    "row counter": lambda f: text(csv(f.assign(X=np.arange(len(f))[::-1]))),
    "numbered subjects": lambda f: text(csv(f.assign(subject_id=f.index * 7))),
    "Excel's line for the separator": lambda f: text("sep=;\n" + csv(f, sep=";")),
    "ARFF": lambda f: text(arff(f), "data.arff"),
    "ARFF with double quotes": lambda f: text(arff(f).replace("'", '"'), "data.arff"),
    "Parquet with a named index": lambda f: saved(
        f.set_axis(pd.Index(f.index // 2, name="plant")).to_parquet, "data.parquet"
    ),
    "sample names": lambda f: text(csv(f.assign(sample=[f"S{i}" for i in f.index]))),
    "dates": lambda f: text(csv(f.assign(seen="2024-01-31", checked="31.01.2024"))),
    "short dates": lambda f: text(csv(f.assign(seen=np.resize(["1/31/24", "5-Jan-24"], len(f))))),
    "times": lambda f: text(csv(f.assign(at=[f"{i % 12}:30" for i in f.index[1:]] + ["noon"]))),
    "empty column": lambda f: text(csv(f.assign(remarks=None, state="checked"))),
    "gzip": lambda f: saved(f.to_csv, "data.csv.gz", index=False),
    "Excel": lambda f: saved(f.to_excel, "data.xlsx"),
    "Excel, off the corner": lambda f: saved(
        f.to_excel, "data.xlsx", index=False, startrow=2, startcol=1
    ),
    "Parquet": lambda f: saved(f.to_parquet, "data.parquet"),
    "Parquet with an index": lambda f: saved(f.set_axis(f.index**2).to_parquet, "data.parquet"),
    "Parquet with factors": lambda f: saved(
        f.astype(dict.fromkeys(f.select_dtypes("str"), "category")).to_parquet, "data.parquet"
    ),
}

# How the file is saved, what the message says, and the option that it asks for.
AMBIGUOUS = {
    "title": (lambda f: text("Survey\n\n" + csv(f)), "--skip-rows", "--skip-rows 1"),
    "title in a full row": (
        lambda f: text("Survey,,,,,,\n" + csv(f)),
        "--skip-rows",
        "--skip-rows 1",
    ),
    "title above semicolons": (
        lambda f: text("Survey, 2024\n" + csv(f, sep=";", decimal=",")),
        "--skip-rows",
        "--skip-rows 1",
    ),
    "title in Excel": (
        lambda f: sheets(
            data=pd.DataFrame(
                [f.columns, *f.to_numpy()], columns=["Survey"] + [""] * (f.shape[1] - 1)
            )
        ),
        "--skip-rows",
        "--skip-rows 1",
    ),
    "spaces between cells": (lambda f: text(csv(f, sep=" ", na_rep="NA")), "--sep", "--sep ' '"),
    "utf-16": (
        lambda f: text(csv(f, sep="\t"), encoding="utf-16"),
        "--encoding",
        "--encoding utf-16 --sep tab",
    ),
    "cp1252": (
        lambda f: text(csv(f.assign(Prüfer="Müller")), encoding="cp1252"),
        "--encoding",
        "--encoding cp1252",
    ),
    "another mark for missing": (
        lambda f: text(csv(f.assign(size=["?"] + [1.5] * (len(f) - 1)))),
        "'\\?' in row 2.*--na",
        "--ignore size",
    ),
    "aligned columns": (
        lambda f: text(f.to_string(index=False, na_rep="NA").replace("  ", " \t", 9), "data.txt"),
        "--sep whitespace",
        "--sep whitespace",
    ),
    "single quotes": (
        lambda f: text(csv(f, quotechar="'", quoting=1)),
        "--quote",
        '--quote "\'"',
    ),
    "single quotes around values alone": (
        lambda f: text(csv(f[:0]) + csv(f, quotechar="'", quoting=2, header=False)),
        "--quote",
        '--quote "\'"',
    ),
    "visits of patients": (
        lambda f: text(csv(f.assign(PatientID=f.index // 3))),
        "--groups.*--ignore.*--numeric",
        "--groups PatientID",
    ),
    "visits of patients with text codes": (
        lambda f: text(csv(f.assign(id=[f"P{i // 9}" for i in f.index]))),
        "--groups.*--ignore.*--categorical",
        "--ignore id",
    ),
    "a sample of the row numbers": (
        lambda f: text(csv(f.assign(plant=f.index * 37 % 401))),
        "--ignore.*--numeric",
        "--ignore plant",
    ),
    "rising codes": (lambda f: text(csv(f.assign(tag=f.index**2))), "--ignore", "--ignore TAG"),
}


@both
@pytest.mark.parametrize("way", CLEAN)
def test_gives_the_clean_table(way, target):
    assert_is_clean(read(CLEAN[way](TABLES[target]), f"--target {target}"), target)


@both
@pytest.mark.parametrize("way", AMBIGUOUS)
def test_names_the_option_that_gives_the_clean_table(way, target, capsys):
    save, message, remedy = AMBIGUOUS[way]
    path = save(TABLES[target])
    assert re.search(message, refusal(capsys, path, f"--target {target}"))
    assert_is_clean(read(path, f"--target {target} {remedy}"), target)


def test_says_what_was_read(capsys):
    read(text(csv(PENGUINS, index=True, sep=";", decimal=",") + "\n"), "--target SPECIES")
    assert capsys.readouterr().err.splitlines() == [
        "Read 344 rows from data.csv, with decimal commas, and skipped 1 blank.",
        "  Classes in 'species': 'Adelie' (152), 'Chinstrap' (68), 'Gentoo' (124)",
        "  Numeric: 'bill_length_mm', 'bill_depth_mm', 'flipper_length_mm', 'body_mass_g'",
        "  Categorical: 'island' (3 levels), 'sex' (2 levels)",
        "  Missing values: 2 in 'bill_length_mm', 2 in 'bill_depth_mm', 2 in 'flipper_length_mm', "
        "2 in 'body_mass_g', 11 in 'sex'",
        "  Left out, as row names: ''",
    ]


def test_batches_join_up(monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CELLS", 1)
    for way in ("decimal comma", "Parquet"):
        assert_is_clean(read(CLEAN[way](PENGUINS), "--target species"), "species")


@pytest.mark.parametrize(
    ("thousands", "decimal", "sep"), [(",", ".", ","), (".", ",", ";"), ("\xa0", ",", ";")]
)
def test_marks_between_thousands(thousands, decimal, sep, capsys):
    mass = PENGUINS["body_mass_g"].map(lambda x: f"{x:_.0f}".replace("_", thousands))
    path = text(
        csv(
            PENGUINS.assign(body_mass_g=mass + decimal + "0").replace(f"nan{decimal}0", ""),
            sep=sep,
            decimal=decimal,
        )
    )
    assert "--thousands" in refusal(capsys, path, "--target species")
    mark = thousands.replace("\xa0", " ")
    assert_is_clean(read(path, f"--target species --thousands '{mark}'"), "species")


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_before_three_digits_could_mean_either(mark, capsys):
    path = text(f"y;x\na;3{mark}750\nb;950\na;4{mark}100\n")
    assert f"3{mark}750 could be a fraction or 3750" in refusal(capsys, path, "--target y")
    assert read(path, f"--target y --decimal {mark}").X["x"].tolist() == [3.75, 950, 4.1]
    assert read(path, f"--target y --thousands {mark}").X["x"].tolist() == [3750, 950, 4100]


@pytest.mark.parametrize("value", ["about 5", "5,1", "#DIV/0!", ">0.1", "-", "5.1.2"])
@pytest.mark.parametrize("save", [lambda f: text(csv(f)), lambda f: sheets(data=f)])
def test_one_bad_cell_does_not_make_categories(value, save, capsys):
    path = save(changed(IRIS, 7, "Sepal.Width", value))
    assert f"'Sepal.Width' has {value!r} in row 9" in refusal(capsys, path, "--target Species")


@pytest.mark.parametrize("pattern", ["{} cm", "${}", "{}%", "({})"])
def test_numbers_with_units_do_not_make_categories(pattern, capsys):
    path = text(csv(IRIS.assign(size=IRIS["Petal.Width"].map(pattern.format))))
    assert "--categorical" in refusal(capsys, path, "--target Species")
    assert read(path, "--target Species --categorical size").categorical == ["size"]


def test_other_spellings_of_numbers():
    with pytest.warns(UserWarning, match="'NA' is a level of 'z'"):
        data = read(text("y,x,z\na,\u22121.5,?\nb,+2e3,NA\na,.5,u\nb,?,u\n"), "--target y --na ?")
    np.testing.assert_array_equal(data.X["x"], [-1.5, 2000, 0.5, np.nan])
    assert data.X["z"].tolist() == [None, "NA", "u", "u"]


def test_true_and_false_are_two_categories():
    data = read(text("y,x,z\na,TRUE,1\nb,false,0\na,TRUE,0\nb,true,1\n"), "--target y")
    assert data.categorical == ["x"]
    assert data.X["x"].tolist() == ["TRUE", "false", "TRUE", "TRUE"]


@pytest.mark.parametrize("way", ["comma", "Excel", "Parquet"])
def test_classes_called_na_and_none(way):
    labels = np.repeat(["NA", "None", "nan"], 50).tolist()
    options = "--target Species" + " --na ''" * (way != "Parquet")
    assert read(CLEAN[way](IRIS.assign(Species=labels)), options).y.tolist() == labels


@pytest.mark.parametrize("spelling", ["Setosa", "setosa.", "ｓetosa"])
def test_two_spellings_of_a_class(spelling, capsys):
    path = text(csv(changed(changed(IRIS, 0, "Species", spelling), 1, "Species", "setosa ")))
    assert re.search("in row 2, .*--case merge", refusal(capsys, path, "--target Species"))
    assert_is_clean(read(path, "--target Species --case merge"), "Species")
    assert read(path, "--target Species --case keep").y.nunique() == 4


def test_accents_match_however_they_are_stored():
    apart = unicodedata.normalize("NFD", "Espèce,x\nétoilé,1.5\n")
    data = read(text(apart + "étoilé,2\nb,3\n"), "--target Espèce")
    assert data.y.tolist() == ["étoilé", "étoilé", "b"]


def test_whole_number_labels_are_numbers_unless_their_spelling_would_change():
    assert read(text("y,x\n-1,1.5\n10,2\n"), "--target y").y.tolist() == [-1, 10]
    assert read(text("y,x\n01,1.5\n10,2\n"), "--target y").y.tolist() == ["01", "10"]


def test_a_measurement_that_looks_like_an_identifier_can_be_kept():
    path = text(csv(IRIS.assign(dose=IRIS.index, ID=IRIS["Petal.Width"])))
    assert list(read(path, "--target Species").left_out) == ["dose"]
    assert "dose" in read(path, "--target Species --numeric dose").X
    assert list(read(path, "--formula 'Species ~ dose'").X) == ["dose"]


def test_a_formula_reads_only_its_columns():
    path = text(csv(IRIS.assign(id=IRIS.index, junk=["?"] + ["1"] * 149), index=True))
    data = read(path, "--formula 'Species ~ . - junk - id'")
    model = gc.LDA(formula=data.formula).fit(*data.for_fitting())
    assert model.features_ == tuple(IRIS.columns[:4])


def test_sheets(capsys):
    path = sheets(notes=pd.DataFrame({"Read me": ["Measured in 1935"]}), flowers=IRIS)
    assert main(["fit", path, "--target", "Species", "-o", "m.nc"]) == 2
    assert "--sheet" in capsys.readouterr().err
    assert "only 'notes', 'flowers'" in refusal(capsys, path, "--target Species --sheet iris")
    assert_is_clean(read(path, "--target Species --sheet flowers"), "Species")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("aligned.txt", "--sep whitespace"),
        ("single_quotes.csv", '--quote "\'"'),
        ("flowers.arff", ""),
        ("named_index.parquet", ""),
    ],
)
def test_samples_of_iris(name, options):
    data = read(str(CASES / name), f"--target Species {options}")
    assert list(data.X) == list(IRIS.columns[:4])
    rows = data.X.assign(Species=data.y).dropna()
    assert len(rows.merge(IRIS.drop_duplicates())) == len(rows) >= 49


@pytest.mark.parametrize("save", [text, lambda t: sheets(data=pd.read_csv(text(t)))])
@pytest.mark.parametrize("columns", [PENGUINS.columns, ["species", "island", "sex"]])
def test_a_file_without_a_header(save, columns, capsys):
    path = save(csv(PENGUINS[columns], header=False))
    assert re.search("--no-header.*--header", refusal(capsys, path, "--target V1"))
    data = read(path, "--target V1 --no-header")
    assert data.y.tolist() == PENGUINS["species"].tolist()
    assert list(data.X) == [f"V{j + 1}" for j in range(1, len(columns))]


def test_names_that_are_wavelengths(capsys):
    path = text(csv(IRIS.set_axis([400, 402.5, 405, 407.5, "kind"], axis=1)))
    assert "--header" in refusal(capsys, path, "--target kind")
    assert main(["fit", path, "--target", "kind", "--header", "--model", "lda", "-o", "m.nc"]) == 0
    assert main(["predict", "m.nc", path, "-o", "out.csv"]) == 0
    assert len(pd.read_csv("out.csv")) == 150


@pytest.mark.parametrize(("tick", "blank"), [("x", ""), ("1", ""), ("TRUE", "NA")])
def test_a_tick_box(tick, blank, capsys):
    table = pd.read_csv(CASES / "tick_box.csv")
    path = text(csv(table.assign(smoker=np.where(table["smoker"].isna(), blank, tick))))
    assert re.search("'smoker'.*--categorical.*--ignore", refusal(capsys, path, "--target y"))
    fit = ["fit", path, "--target", "y", "--categorical", "smoker", "--model", "lda", "-o", "m.nc"]
    assert main(fit) == main(["predict", "m.nc", path, "-o", "out.csv"]) == 0
    table["smoker"] = table["smoker"].notna()
    expected = gc.LDA(formula="y ~ .").fit(table).predict_proba(table)
    np.testing.assert_allclose(pd.read_csv("out.csv")[["p_0", "p_1"]], expected)


def test_many_levels_with_few_rows_each():
    path = text(csv(IRIS.assign(bed=[f"bed {i // 3}" for i in IRIS.index])))
    with pytest.warns(UserWarning, match="'bed' has 50 levels.*--ignore"):
        assert read(path, "--target Species").categorical == ["bed"]


def test_a_name_alone_drops_nothing():
    assert read(str(CASES / "not_identifiers.csv"), "--target y").left_out == {}


def test_na_among_the_classes(capsys):
    path = str(CASES / "na_labels.csv")
    n_absent = pd.read_csv(path)["Species"].isna().sum()
    message = refusal(capsys, path, "--target Species")
    assert re.search("--unlabelled drop.*--unlabelled use.*--na ''", message)
    assert "--na 'NA'" in refusal(capsys, path, "--target Species --na -999")
    data = read(path, "--target Species --unlabelled drop")
    assert (data.y.nunique(), len(data.X), len(data.unlabelled)) == (3, 150 - n_absent, n_absent)
    assert (read(path, "--target Species --na ''").y == "NA").sum() == n_absent


def test_a_class_called_na_beside_missing_numbers():
    data = read(text("y,x\nNA,1.5\nEU,NA\nNA,2\n"), "--target y --na ''")
    assert (data.y.tolist(), data.X["x"].count()) == (["NA", "EU", "NA"], 2)


@pytest.mark.parametrize("mark", ["?", ".", "-", "n.a.", "#REF!"])
def test_a_mark_among_levels(mark, capsys):
    path = text(csv(PENGUINS.fillna({"sex": mark})))
    assert f"--na {mark!r}" in refusal(capsys, path, "--target species")
    assert_is_clean(read(path, f"--target species --na={mark!r}"), "species")
    assert read(path, "--target species --na ''").X["sex"].nunique() == 3


def test_signs_are_levels_and_a_code_is_missing_in_any_spelling():
    data = read(text("y,t,x\na,+,-999.0\nb,-,1.5\na,-,-999\nb,+,2\n"), "--target y --na=-999")
    assert (data.X["t"].tolist(), data.X["x"].count()) == (["+", "-", "-", "+"], 2)


def test_one_level_in_two_spellings(capsys):
    data = read(text("y,x\na,TRUE\nb,0\na,TRUE\nb,1\nb,0\na,FALSE\n"), "--target y")
    assert data.X["x"].tolist() == ["TRUE", "0", "TRUE", "TRUE", "0", "0"]
    path = text("y,x\na,02\nb,2\na,3\n")
    assert "--case merge" in refusal(capsys, path, "--target y --categorical x")


def with_stored_values(stored, calculated):
    """A workbook whose column z holds formulas, as a program that stores their values saves it."""
    sheets(data=pd.DataFrame({"y": list("abab"), "x": [1.5, 2, 3, 4], "z": "=A1"}))
    with ZipFile("data.xlsx") as old, ZipFile("stored.xlsx", "w") as new:
        for name in old.namelist():
            part = re.sub(r"><f>A1</f><v ?/?>(</v>)?", stored, old.read(name).decode())
            new.writestr(name, part.replace('fullCalcOnLoad="1"', "") if calculated else part)
    return "stored.xlsx"


def test_formulas_with_stored_values(capsys):
    zero, empty = "><f>A1</f><v>0</v>", ' t="str"><f>A1</f><v></v>'
    assert read(with_stored_values(zero, True), "--target y").X["z"].tolist() == [0] * 4
    assert read(with_stored_values(empty, True), "--target y").left_out == {"z": "without values"}
    assert "Cell C2" in refusal(capsys, with_stored_values(zero, False), "--target y")


def test_a_merged_cell_holds_for_all_its_rows():
    book = openpyxl.load_workbook(sheets(data=IRIS))
    for first in (2, 52, 102):
        book.active.merge_cells(f"E{first}:E{first + 49}")
    book.save("data.xlsx")
    assert_is_clean(read("data.xlsx", "--target Species"), "Species")


def cut_gzip():
    with open("data.csv.gz", "wb") as file:
        file.write(gzip.compress(csv(IRIS).encode())[:-50])
    return "data.csv.gz"


TOTALS = pd.concat([IRIS, IRIS.sum().to_frame().T.assign(Species="Total")])
FAULTY = {
    "absent.csv: No such file": lambda: "absent.csv",
    "Is a directory": lambda: ".",
    "has no rows of data": lambda: text(""),
    "data.csv has no rows": lambda: text(csv(IRIS[:0])),
    "Row 151 of data.csv has 4 cells": lambda: text(csv(IRIS)[:-12]),
    "Row 2 of data.csv has 6 cells": lambda: text(csv(IRIS).replace("5.1", "5,1", 1)),
    "Row 152 of data.csv repeats the column names": lambda: text(2 * csv(IRIS)),
    "no class in any row": lambda: text(csv(IRIS.assign(Species=None))),
    "not an ARFF file": lambda: text(csv(IRIS), "data.arff"),
    "% checked": lambda: text(arff(IRIS) + " % checked", "data.arff"),
    "Cell C2 of data.xlsx holds a formula": lambda: sheets(
        data=IRIS.assign(**{"Petal.Length": "=1"})
    ),
    "quotation marks": lambda: text(csv(IRIS).replace("setosa", '"setosa', 1)),
    "several columns named 'x'": lambda: text("x,x ,Species\n1,2,a\n"),
    "no column 'Species'. Its columns are 'x', 'y', 'z'": lambda: text("x,y,z\n1,2,a\n"),
    "no class in row 5": lambda: text(csv(changed(IRIS, 3, "Species", ""))),
    "infinite in row 5": lambda: text(csv(changed(IRIS, 3, "Petal.Width", "-Inf"))),
    "do not look like classes": lambda: text(csv(IRIS.assign(Species=IRIS["Petal.Width"]))),
    "150 different values": lambda: text(csv(IRIS.assign(Species=IRIS.index))),
    "Row 152 holds the totals": lambda: text(csv(TOTALS)),
    "no feature beside 'Species'": lambda: text(csv(IRIS[["Species"]], index=True)),
    "Save it as CSV": lambda: text("", "data.xls"),
    "not an Excel workbook": lambda: text(csv(IRIS), "data.xlsx"),
    "not a Parquet file": lambda: text(csv(IRIS), "data.parquet"),
    "cut off": cut_gzip,
    "neither numbers nor text": lambda: CLEAN["Parquet"](IRIS.assign(x=[[1]] * 150)),
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_file_gets_one_message(message, capsys):
    assert message in refusal(capsys, FAULTY[message](), "--target Species")
