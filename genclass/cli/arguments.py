"""The commands' options and their help."""

import argparse
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from genclass import __version__

_FILE = "a table with column names: CSV, TSV, Excel (.xlsx), Parquet, ARFF, SPSS, Stata or SAS"
_NAMES = """\
model names (an unknown name lists them all):
  lda, qda, diagonal-lda, gaussian-nb, isotropic-lda, minimum-distance, rda,
  student-da, mixture-da, multilevel-da, shrunken-centroids, kernel-nb,
  mixed-nb, multinomial-nb             plug-in estimates
  bayesian-NAME                        the same model in full Bayes
  bayesian-NAME-nuts                   sampled by NUTS even where it is exact
  bayesian-NAME-at-mean                its plug-in at the posterior mean (compare)
  stack                                several models, calibrated and averaged
  stepwise                             bayesian-lda on selected features
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"genclass: error: {message}. See '{self.prog} --help'.\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(
        prog="genclass",
        description="Generative classifiers in two forms: the plug-in estimator and full Bayes.",
        epilog="examples:\n"
        "  genclass compare\n"
        "  genclass compare wine.csv --target cultivar --report wine.html\n"
        "  genclass fit wine.csv --target cultivar --output model.nc\n"
        "  genclass predict model.nc bottles.csv --output predictions.csv\n"
        "  genclass validate model.nc vintage.csv --target cultivar\n\n"
        "Results go to standard output and notices to standard error.\n"
        "Bad input gives exit status 2.",
    )
    root.add_argument("--version", action="version", version=f"genclass {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, epilog: str) -> argparse.ArgumentParser:
        description = purpose[0].upper() + purpose[1:] + "."
        return commands.add_parser(name, help=purpose, description=description, epilog=epilog)

    _compare(
        command(
            "compare",
            "rank classifiers by how well they predict left-out rows",
            f"{_NAMES}  logistic                             logistic regression, as a baseline\n"
            "  default                              those that suit the table\n"
            "  all                                  every one that can take the table",
        )
    )
    _fit(command("fit", "fit one classifier and save it", _NAMES))
    _predict(
        command(
            "predict",
            "classify the rows of a file with a saved model",
            "The result has the input's rows in order, with the columns that are not features,\n"
            "then 'predicted', 'p_CLASS', the intervals 'lower_CLASS' and 'upper_CLASS' if the\n"
            "model has them, 'typicality', 'oddest_feature' and 'fits_no_class'.",
        )
    )
    _validate(
        command("validate", "score a saved model on new labelled rows, without refitting", "")
    )
    _saved(describing := command("describe", "say what a saved model holds", ""))
    _json(describing)
    return root


def _compare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help=f"{_FILE} (default: the iris data)")
    _labels(command, required=False)
    add("--models", metavar="NAMES", help="names with commas between them (default: default)")
    add("--cv", type=_at_least(2), metavar="K", help="score on K folds, not by leave-one-out")
    _by(command)
    add("--jobs", type=int, metavar="N", help="models to score at once; -1 uses every core")
    _report(command)
    _training(command)


def _fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help=_FILE)
    _labels(command, required=True)
    add(
        "--model",
        metavar="NAME",
        help="(default: stack; with --unlabelled use, bayesian-lda; with --covariates, "
        "bayesian-multilevel-da)",
    )
    add("-o", "--output", type=Path, required=True, metavar="MODEL.nc", help="the file to write")
    _class_prior(command, "from these rows")
    _training(command)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _new_rows(command)
    _class_prior(command, "as fitted")
    _report(command, "also write a printable page for each case")
    add("--prob", type=float, default=0.9, help="the intervals' probability (default: %(default)s)")
    add(
        "--draws",
        type=_at_least(100),
        metavar="N",
        help="behind each interval (default: the model's, or 400 for a large file)",
    )
    purpose = "the prior probability that a row is of no known class; adds the column 'unknown'"
    add("--unknown", type=float, metavar="P", help=purpose)
    add("--no-intervals", action="store_true", help="leave them out, which is much faster")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .csv, .tsv, .xlsx, .parquet or .json file (default: CSV on standard output)",
    )
    add("--json", action="store_true", help="write JSON, an object for each row")
    _reading(command)


def _validate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _new_rows(command)
    add("--target", metavar="COLUMN", help="the true classes (default: as in the model's formula)")
    add("--groups", metavar="COLUMN", help="rows that share its value count as one in the limits")
    add("--subgroups", metavar="COLUMN", help="each of its values gets scores of its own")
    _report(command)
    _json(command)
    _reading(command)


def _saved(command: argparse.ArgumentParser) -> None:
    purpose = "written by 'genclass fit' or genclass.save"
    command.add_argument("model", type=Path, metavar="MODEL.nc", help=purpose)


def _new_rows(command: argparse.ArgumentParser) -> None:
    _saved(command)
    command.add_argument("file", type=Path, metavar="FILE", help=_FILE)
    purpose = "features to treat as missing, whether or not the file has them"
    command.add_argument("--ignore", action="append", default=[], metavar="COLUMNS", help=purpose)
    _by(command)


def _class_prior(command: argparse.ArgumentParser, default: str) -> None:
    purpose = f"the class shares of new cases: a=0.02,b=0.98 or uniform (default: {default})"
    command.add_argument("--class-prior", metavar="SHARES", help=purpose)


def _report(
    command: argparse.ArgumentParser, purpose: str = "also write a page with the figures"
) -> None:
    command.add_argument("--report", type=Path, metavar="PAGE.html", help=purpose)


def _json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print the result as JSON")


def _by(command: argparse.ArgumentParser) -> None:
    purpose = "rows that share its value are one specimen, and get one verdict"
    command.add_argument("--by", metavar="COLUMN", help=purpose)


def _labels(command: argparse.ArgumentParser, required: bool) -> None:
    add = command.add_mutually_exclusive_group(required=required).add_argument
    add("--target", metavar="COLUMN", help="the column of classes; the others are the features")
    add("--formula", metavar="F", help="as in R: 'Species ~ Petal.Width + log(Petal.Length)'")
    add = command.add_argument
    add("--groups", metavar="COLUMN", help="rows that share its value are held out together")
    add("--covariates", metavar="COLUMNS", help="they shift the means in the multilevel models")
    add("--weights", metavar="COLUMN", help="how many cases each row stands for")
    add("--unlabelled", choices=["drop", "use"], help="what becomes of rows without a class")


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the file").add_argument
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="the first row holds names, even numbers; or it does not, and they are V1, V2, ...",
    )
    add("--sep", type=_separator, help="between cells: ';', tab, whitespace (default: as found)")
    add("--quote", choices="\"'", metavar="MARK", help="around text (default: the double quote)")
    add("--decimal", choices=".,", metavar="MARK", help="'.' or ',', where numbers leave it open")
    add("--thousands", choices=".,' ", metavar="MARK", help="between groups of three digits")
    add("--encoding", type=_encoding, default="utf-8", help="such as cp1252 (default: utf-8)")
    add("--skip-rows", type=_at_least(0), default=0, metavar="N", help="above the column names")
    add("--units-row", action="store_true", help="skip the row of units under the column names")
    add("--transpose", action="store_true", help="the file has a column for each case")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first)")
    add(
        "--na",
        action="append",
        metavar="TEXT",
        help="a missing value, in place of NA, N/A, NaN and NULL; may be repeated",
    )
    add("--case", choices=["merge", "keep"], help="whether 'Setosa' and 'setosa' are the same")


def _training(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--seed", type=_at_least(0), default=0, metavar="N", help="of every draw (default: 0)"
    )
    _json(command)
    _reading(command)
    add = command.add_argument_group("stating a column's role (commas between names)").add_argument
    columns: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMNS"}
    add("--ignore", help="not features, such as identifiers and remarks", **columns)
    add("--categorical", help="categories, even if they look like numbers", **columns)
    add("--numeric", help="measurements, even if they look like identifiers", **columns)


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return whole_number


def _separator(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 and text != "whitespace":
        raise argparse.ArgumentTypeError(f"give one character, tab or whitespace, not {text!r}")
    return text


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known text encoding") from None
    return name
