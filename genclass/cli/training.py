"""A file as a labelled table: which columns are the classes, the features, and neither."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from genclass.cli.features import feature, refuse_totals, refuse_transposed, with_tick_boxes
from genclass.cli.headers import found_all, no_such_columns, split_names, tidy
from genclass.cli.reading import Cells, Source
from genclass.cli.values import MISSING, Notation, as_text
from genclass.core.errors import listed, warn
from genclass.core.rows import Array, positions_in, subset
from genclass.tables.formula_terms import columns_of_formula, parse
from genclass.tables.judgement import MANY

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_UNUSED = "not in the formula"


@dataclass
class Training:
    """A file's labelled rows, by their numbers there. Categories are the object columns of `X`."""

    X: pd.DataFrame
    y: pd.Series
    groups: Array | None
    formula: str | None
    left_out: dict[str, str]  # the reason, by column
    unlabelled: pd.DataFrame  # the features of the rows without a class
    weights: Array | None = None
    covariates: Sequence[str] = ()
    by: Array | None = None

    @property
    def categorical(self) -> list[str]:
        return self.X.columns[self.X.dtypes == "object"].tolist()

    def for_fitting(self) -> tuple[pd.DataFrame, pd.Series | None]:
        """X and y; or for a formula, all its columns."""
        if not self.formula:
            return self.X, self.y
        return self.with_unread(pd.concat([self.X, self.y], axis=1)), None

    def repeated(self) -> "Training":
        """With each row as often as its weight says."""
        if self.weights is None:
            return self
        if (self.weights % 1).any():
            raise ValueError("To compare models, --weights must count cases in whole numbers.")
        rows = positions_in(self.y).repeat(self.weights.astype(int))
        groups, by = (subset(each, rows) for each in (self.groups, self.by))
        return replace(
            self, X=self.X.iloc[rows], y=self.y.iloc[rows], groups=groups, by=by, weights=None
        )

    def with_unread(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column that the formula subtracts must be there, but is never read."""
        named = parse(self.formula).names.values() if self.formula else ()
        unread = {name: np.nan for name in named if self.left_out.get(name) == _UNUSED}
        return pd.concat([frame, pd.DataFrame(unread, frame.index)], axis=1)

    def facts(self) -> dict[str, Any]:
        """What was read, as JSON."""
        return {
            "rows": len(self.y),
            "unlabelled": len(self.unlabelled),
            "target": self.y.name,
            "classes": self.y.value_counts().sort_index().to_dict(),
            "numeric": self.X.columns.drop(self.categorical).tolist(),
            "categorical": self.categorical,
            "missing": self.X.isna().sum().loc[lambda count: count > 0].to_dict(),
            "left_out": list(self.left_out),
        }

    def notice(self) -> str:
        """Rows, classes, column types, missing values, and anything left out."""
        facts = self.facts()
        unit = "" if self.weights is None else " rows"
        classes = [f"{label!r} ({count:,}{unit})" for label, count in facts["classes"].items()]
        missing = [f"{count:,} in {name!r}" for name, count in facts["missing"].items()]
        levels = [f"{name!r} ({self.X[name].nunique():,} levels)" for name in self.categorical]
        parts = {
            f"Classes in {self.y.name!r}": classes,
            "Numeric": list(map(repr, facts["numeric"])),
            "Categorical": levels,
            "Missing values": missing,
        }
        for name, reason in self.left_out.items():
            parts.setdefault(f"Left out, {reason}", []).append(repr(name))
        return "\n".join(
            f"  {title}: {listed(items, 12, str)}" for title, items in parts.items() if items
        )


def read_training(source: Source, notation: Notation, roles: Namespace) -> Training:
    """`roles` are the command's arguments, which say what the columns are."""
    cells = without_empty_rows(source)
    refuse_transposed(cells, [roles.target or parse(roles.formula or "").response or ""], source)
    names = list(cells.columns)

    def columns(*wanted: str | None) -> list[str]:
        return found_all(split_names(wanted, names), names, source.path)

    mentioned: list[str] = []
    target = roles.target
    used = names
    if roles.formula:
        target, used, mentioned = _formula_columns(roles.formula, names, source)
    (target,) = found_all([target], names, source.path)
    categorical = columns(*roles.categorical)
    numeric = columns(*roles.numeric)
    groups = columns(roles.groups)
    covariates, by = columns(roles.covariates), columns(vars(roles).get("by"))
    left_out = dict.fromkeys(sorted(set(names) - {*used, target, *covariates}), _UNUSED)
    kept = {target, *categorical, *numeric, *mentioned, *left_out}
    left_out |= {n: "as row names" for n in source.row_names if n in names and n not in kept}
    left_out |= dict.fromkeys(columns(*roles.ignore), "as asked")
    left_out |= dict.fromkeys(by, "as the specimens") | dict.fromkeys(groups, "as the groups")
    left_out |= dict.fromkeys(counts := columns(roles.weights), "as the weights")
    candidates = [name for name in names if name != target and name not in left_out]
    notation.settle_decimal(cells, {*candidates, *counts} - set(categorical), source.sep)

    features = {}
    for name in candidates:
        if name in categorical or (name in source.factors and name not in numeric):
            values: Any = notation.categories(cells, name)
        elif name in numeric:
            values = notation.numbers(cells, name)
        else:
            values = feature(cells, name, notation, is_stated=name in mentioned)
        if isinstance(values, str):
            left_out[name] = values
        else:
            features[name] = values
    if not features:
        raise ValueError(
            f"{source.path} has no feature beside {target!r}."
            + f" Left out were {listed(left_out)}; keep one with --numeric." * bool(left_out)
        )
    X = pd.DataFrame(features).set_axis(cells.rows)
    refuse_totals(X, cells)
    X = with_tick_boxes(X, categorical, numeric)
    for name, column in X.loc[:, X.dtypes == "object"].items():
        if marks := notation.displaced(column.unique()):
            warn(f"{marks[0]!r} is a level of {name!r}. If it is missing, add --na {marks[0]!r}.")
    y = _classes(cells, target, notation, roles.unlabelled)
    has_class = y.notna().to_numpy()
    y = _labels(y[has_class], target in (*categorical, *source.factors))
    codes, specimens = (read_groups(cells, each, notation, has_class) for each in (groups, by))
    weights = _weights(cells, counts, notation)[has_class] if counts else None
    return Training(
        X[has_class],
        y,
        codes,
        roles.formula,
        left_out,
        X[~has_class],
        weights,
        covariates,
        specimens,
    )


def _classes(cells: Cells, name: str, notation: Notation, unlabelled: str | None) -> pd.Series:
    """Each row's class, or None where it has none and the user has said what becomes of those."""
    y = notation.categories(cells, name).rename(name).set_axis(cells.rows)
    if y.isna().all():
        raise ValueError(f"Column {name!r} holds no class in any row. Name another column.")
    if marks := notation.displaced(y.unique()):
        raise ValueError(
            f"Column {name!r} has the value {marks[0]!r}. Add --na {marks[0]!r} if it "
            "marks rows without a class, or --na '' if it is a class."
        )
    if y.isna().any() and unlabelled is None:
        written = as_text(cells, name).filter(y.isna().to_numpy()).unique().to_pylist()
        words = [text for text in written if text]
        raise ValueError(
            f"Column {name!r} has no class in row {listed(y.index[y.isna()])}. Give "
            "--unlabelled drop to leave such rows out, or --unlabelled use to learn from them too."
            + f" If {listed(words)} is a class, give --na '' to keep it."
            * bool(words)
        )
    return y


def _labels(y: pd.Series, is_stated: bool) -> pd.Series:
    labels = y.unique().tolist()
    numbers = [label for label in labels if re.fullmatch(r"[-+]?\d*[.,]?\d+", label)]
    is_continuous = set(labels) <= {*numbers, *MISSING} and any(
        re.search(r"[.,]0*[1-9]", label) for label in numbers
    )
    if not is_stated and (is_continuous or len(labels) > max(len(y) / 2, MANY)):
        raise ValueError(
            f"Column {y.name!r} has {len(labels):,} different values, such as "
            f"{listed(labels[:3])}, which do not look like classes. Name another column, or give "
            "this one to --categorical."
        )
    return y.astype(int if all(map(_WHOLE.fullmatch, labels)) else "str")


def read_groups(
    cells: Cells, names: Collection[str], notation: Notation, rows: Array | slice
) -> Array | None:
    if not names:
        return None
    frame = pd.DataFrame({n: notation.categories(cells, n) for n in names}).set_axis(cells.rows)
    frame = frame[rows]
    if (absent := frame.isna().any(axis=1)).any():
        raise ValueError(
            f"Row {listed(frame.index[absent])} has no group. Give it one, or give "
            "--na '' if a group has a name such as NA."
        )
    return np.array([*map(", ".join, frame.to_numpy())], object)


def _weights(cells: Cells, names: list[str], notation: Notation) -> Array:
    if len(names) > 1:
        raise ValueError("--weights takes one column.")
    weights = notation.numbers(cells, names[0])
    if len(faulty := cells.rows[~(weights >= 0)]):
        raise ValueError(f"Row {listed(faulty)} needs a weight of 0 or more.")
    return weights


def _formula_columns(formula: str, names: list[str], source: Source) -> tuple[str, Any, list[str]]:
    """The column of classes, the columns that the formula uses, and those that it names."""
    if (response := parse(formula).response) is None:
        raise ValueError("The formula must name the column of classes, as in 'Species ~ .'.")
    if tidy(response) not in names:
        raise no_such_columns([response], names, source.path)
    return response, *columns_of_formula(formula, names)


def without_empty_rows(source: Source) -> Cells:
    cells = source.whole()
    filled = np.zeros(len(cells), bool)
    for name in cells.columns:
        filled |= pc.not_equal(as_text(cells, name), "").to_numpy()
        if filled.all():
            return cells
    source.blank_rows += int((~filled).sum())
    return Cells({n: c.filter(filled) for n, c in cells.columns.items()}, cells.rows[filled])
