"""A saved model applied to a file: from batches of cells to batches of predictions."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import genclass as gc
from genclass.cli.features import refuse_totals
from genclass.cli.headers import find, found_all, tidy
from genclass.cli.matching import feature_names, matched
from genclass.cli.reading import ROW_NAMES, Cells, Source
from genclass.cli.training import read_groups
from genclass.cli.values import Notation, as_text
from genclass.core.arithmetic import keyed
from genclass.core.errors import duplicates, lacking, listed
from genclass.core.rows import Array
from genclass.core.typicality.calibration import FITS_NO_CLASS
from genclass.evaluation.specimens import Specimens
from genclass.findings.casework import fit_in_class
from genclass.findings.description import prior_in_words
from genclass.findings.unknown import unknown_probability
from genclass.findings.wrappers import specimens
from genclass.stepwise.estimator import CAVEAT, Stepwise
from genclass.tables.judgement import NotNumbers
from genclass.tables.labels import ClassPrior, codes_of
from genclass.tables.levels import NoKnownLevel, unseen_levels

_SHARE = re.compile(r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)", re.DOTALL)
_MOST_NAMED = 5


@dataclass
class Predictor:
    """Classifies a file's batches, and counts what it has seen for the notice."""

    model: Any
    source: Source
    notation: Notation
    ignore: Collection[str]
    by: str | None = None
    prior: ClassPrior = None
    prob: float | None = None  # of the intervals, or None for none
    unknown: float | None = None  # the prior probability of an unknown class
    report: Path | None = None  # for which the file must come as one batch

    def __post_init__(self) -> None:
        self.levels = self.model.levels_
        self.known_groups: int | None = None  # how many rows were in one, if the file has groups
        self.features = feature_names(self.model)
        self.n_rows = 0
        self.missing: Counter[str] = Counter()
        self.n_strange = 0  # the rows that fit no class
        self.strange: list[str] = []  # the first few, each with its oddest feature

    def table(self, cells: Cells) -> pd.DataFrame:
        """The features, as the model takes them."""
        if not self.n_rows:
            self.inputs = matched(self.model, cells, self.source, self.notation, self.ignore)
            self.copied = lacking(cells.columns, self.inputs)
        X = self._features(cells)
        if not self.n_rows:
            refuse_totals(X, cells)
        self.missing.update(keyed(self.inputs, X.isna().sum()))
        return (
            X.reindex(columns=self.features)
            if self.features
            else X.set_axis(range(X.shape[1]), axis=1)
        )

    def __call__(self, cells: Cells) -> Cells:
        X = self.table(cells)
        try:
            # The first batch shows how the file codes its categories.
            with unseen_levels("warn") if self.n_rows else nullcontext():
                groups, by = self.groups(cells), self.names(cells, self.by)
                results = self._results(specimens(self.model, X, groups, by))
                if self.report:
                    self._write_report(self.report, X, cells, groups, by)
        except NoKnownLevel as error:
            raise ValueError(f"{error} The option for that is --ignore.") from None
        except ValueError as error:
            if not self.n_rows:
                raise
            raise ValueError(f"Among the rows from {cells.rows[0]} on: {error}") from None
        self.n_rows += len(cells)
        if self.by:
            cells = self._first_rows(cells)
        self._count_strange(results, cells)
        copies: dict[str, str] = {}  # the input's name, by the result's
        for name in self.copied:
            heading = "row_name" if name == ROW_NAMES else name
            while heading in results or heading in copies:
                heading += "_input"
            copies[heading] = name
        columns = {heading: cells.columns[name] for heading, name in copies.items()}
        typed = {heading: cells.typed[name] for heading, name in copies.items() if cells.typed}
        return Cells(columns | results, cells.rows, typed)

    def names(self, cells: Cells, column: str | None) -> Array | None:
        """The values of a column of specimens or groups."""
        found = [self.column(cells, column)] if column else []
        return read_groups(cells, found, self.notation, slice(None))

    def column(self, cells: Cells, name: str) -> str:
        return found_all([name], cells.columns, self.source.path)[0]

    def _write_report(
        self, path: Path, X: pd.DataFrame, cells: Cells, groups: Any, by: Any
    ) -> None:
        """A case goes by its row's number, and by the first column that is no feature."""
        X.index = pd.Index(map("in row {}".format, cells.rows))
        for name in self.copied[:1]:
            X.index = pd.Index(
                map("{} (row {})".format, as_text(cells, name).to_pylist(), cells.rows)
            )
        options = {"class_prior": self.prior, "groups": groups, "by": by, "unknown": self.unknown}
        gc.write_case_report(self.model, X, path, self.prob or 0.9, **options)

    def groups(self, cells: Cells) -> pd.Series | None:
        if (name := find(getattr(self.model, "group_column_", None) or "?", cells.columns)) is None:
            return None
        groups = self.notation.categories(cells, name).to_numpy()
        self.known_groups = (self.known_groups or 0) + np.sum(self.model._known(groups) >= 0)
        return groups

    def _first_rows(self, cells: Cells) -> Cells:
        """Of each specimen, with the copied columns in which its rows agree."""
        codes = codes_of(self.names(cells, self.by))
        first = np.unique(codes, return_index=True)[1]
        columns = {name: column.take(first) for name, column in cells.columns.items()}
        wanted = dict.fromkeys([*self.copied, self.column(cells, self.by or "")])
        self.copied = [n for n in wanted if columns[n].take(codes).equals(cells.columns[n])]
        typed = {name: [kinds[i] for i in first] for name, kinds in cells.typed.items()}
        return Cells(columns, cells.rows[first], typed)

    def _count_strange(self, results: dict[str, pa.Array], cells: Cells) -> None:
        strange = np.flatnonzero(results["fits_no_class"])
        self.n_strange += len(strange)
        for i in strange[: _MOST_NAMED - len(self.strange)]:
            self.strange.append(f"{cells.rows[i]} ({results['oddest_feature'][i].as_py()!r})")

    def notice(self) -> str:
        renamed = self.features and self.source.header is False
        used = [
            f"{name!r}" + f" as {feature!r}" * bool(renamed and name != feature)
            for name, feature in self.inputs.items()
        ]
        lines = [f"Features: {listed(used, 12, str)}"]
        if absent := lacking(self.features, self.inputs.values()):
            lines.append(f"Absent, so treated as missing: {listed(absent, 12)}")
        if missing := +self.missing:
            lines.append(f"Missing values: {missing.total():,} in {listed(missing)}")
        if self.known_groups is not None:
            lines.append(f"Rows of groups that the model knows: {self.known_groups:,}")
        lines.append(f"Class prior: {prior_in_words(self.model, self.prior)}")
        if self.unknown is not None:
            lines.append(f"Prior of an unknown class: {self.unknown:g}. The p_ columns exclude it")
        if self.copied:
            lines.append(f"Copied to the result: {listed(self.copied)}")
        if self.prob and isinstance(self.model, Stepwise):
            lines.append(CAVEAT)
        if self.n_strange:
            lines.append(
                f"Rows that fit no class: {self.n_strange:,} of {self.n_rows:,}, where chance "
                f"marks up to {FITS_NO_CLASS:.0%}. Do not trust their probabilities. Check row "
                + ", ".join(self.strange + ["…"] * (self.n_strange > _MOST_NAMED))
            )
        return "\n".join(f"  {line}" for line in lines)

    def _features(self, cells: Cells) -> pd.DataFrame:
        numeric = [name for name, wanted in self.inputs.items() if not self.levels.get(wanted)]
        self.notation.settle_decimal(cells, numeric, self.source.sep)
        return pd.DataFrame({wanted: self._values(cells, n) for n, wanted in self.inputs.items()})

    def _values(self, cells: Cells, name: str) -> Any:
        if self.levels.get(wanted := self.inputs[name]):
            return self.notation.categories(cells, name, self.levels[wanted])
        try:
            return self.notation.numbers(cells, name)
        except NotNumbers:
            if wanted not in self.levels:  # else a formula compares it with text
                raise
            return self.notation.categories(cells, name)

    def _results(self, cases: Specimens) -> dict[str, Any]:
        parts = cases.intervals(self.prob, self.prior)
        classes = self.model.classes_
        names = [*map(str, classes)]
        if duplicates(names):  # such as 1 and "1"
            names = [*map(repr, classes.tolist())]
        labels = pa.array(classes if classes.dtype.kind in "iub" else names)
        best = parts[0].argmax(axis=1)
        by_class = {
            f"{part}_{name}": pa.array(column)
            for part, values in zip(("p", "lower", "upper"), parts, strict=False)
            for name, column in zip(names, values.T, strict=True)
        }
        if self.unknown is not None:
            by_class["unknown"] = pa.array(unknown_probability(cases, self.unknown, self.prior))
        return {"predicted": labels.take(best)} | by_class | self._fit_in_class(cases, best)

    def _fit_in_class(self, cases: Specimens, codes: Array) -> dict[str, pa.Array]:
        found = fit_in_class(cases, codes)
        in_file = {feature: name for name, feature in self.inputs.items()}
        oddest = [in_file.get(feature, feature) for feature in found["oddest_feature"]]
        return {
            "typicality": pa.array(found["typicality"], from_pandas=True),
            "oddest_feature": pa.array(oddest, pa.string(), from_pandas=True),
            "fits_no_class": pa.array(found["fits_no_class"]),
        }


def class_prior(text: str | None, classes: Collection[Any]) -> ClassPrior:
    """What ``a=0.02,b=0.98`` says, by the model's own labels."""
    if text is None or text == "uniform":
        return text
    shares = _SHARE.findall(text)
    names = [tidy(name) for name, _ in shares]
    if not shares or _SHARE.sub("", text) or duplicates(names):
        raise ValueError(
            f"Cannot read --class-prior {text!r}. Give each class's share once, as in "
            "a=0.02,b=0.98, or write uniform."
        )
    labels = {tidy(str(label)): label for label in classes}
    return {labels.get(n, n): float(share) for n, (_, share) in zip(names, shares, strict=True)}
