"""R-style formulas: from a frame of raw columns to a frame of features, row for row."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.arithmetic import keyed
from genclass.core.errors import lacking
from genclass.core.resources import require_memory
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.tables.formula_terms import ALIAS, Terms, parse
from genclass.tables.fragments import named_columns
from genclass.tables.labels import distinct
from genclass.tables.levels import as_levels
from genclass.tables.limits import read_numbers
from genclass.tables.schema import Schema, is_numeric
from genclass.tables.transforms import Transform

# The position of a factor's column, with the level that it must have if it is dummy-coded.
type Part = tuple[int, int | None]

_AS_FACTOR = re.compile(r"(?:C|factor)\(\w+[,)].*")
_OF_PARTS = re.compile(r"clr\([\w, ]+\)")  # whose features are named after their columns


@frozen
class Design:
    """A formula, with all that it learnt from the training frame.

    The factors (raw columns and transforms) give the columns of `schema`, and each feature is a
    product of some of those.
    """

    response: str | None  # the column of labels
    variables: tuple[str, ...]  # the raw columns that the right side reads
    factors: tuple[str | Transform, ...]
    widths: tuple[int, ...]  # how many columns each factor gives
    schema: Schema
    products: tuple[tuple[Part, ...], ...]
    dummies: bool
    unused: tuple[str, ...] = ()  # the training frame's other columns

    @classmethod
    def of(cls, formula: str, frame: pd.DataFrame, dummies: bool) -> "Design":
        """Categorical factors become treatment contrasts, or stay whole if `dummies` is False."""
        labels = {str(label): label for label in frame.columns.tolist()}
        parsed = parse(formula, labels)
        if not (variables := parsed.used):
            raise ValueError(f"The formula {formula!r} leaves no feature. Name one after the '~'.")
        if parsed.response in variables:
            raise ValueError(f"The labels, {parsed.response!r}, cannot be a feature too.")
        raw = _columns(frame, variables)
        factors = tuple(_factor(code, parsed) for code in parsed.codes)
        values = [_values(factor, raw) for factor in factors]

        names: list[str] = []
        levels = {}
        positions = {}
        for code, factor, columns in zip(parsed.codes, factors, values, strict=True):
            stem = factor if isinstance(factor, str) else factor.name
            positions[code] = range(len(names), len(names) + len(columns))
            for j, column in enumerate(columns, 1):
                names.append(stem if len(columns) == 1 else f"{stem}[{j}]")
                if (
                    _OF_PARTS.fullmatch(code)
                    and (own := f"clr({parsed.names[str(column.name)]})") not in names
                ):
                    names[-1] = own
                if not is_numeric(column):
                    levels[names[-1]] = _levels(names[-1], column)
        schema = Schema(tuple(names), True, levels)
        products = tuple(_products(parsed.terms, positions, schema, dummies, len(frame)))
        response = labels.get(parsed.response or "", parsed.response)
        widths = tuple(map(len, values))
        unused = tuple(lacking(labels, raw))
        return cls(response, variables, factors, widths, schema, products, dummies, unused)

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One row of features for every row of the frame; NaN where an input is missing."""
        raw = _columns(frame, self.variables, (*self.unused, str(self.response)))
        for name, column in raw.items():  # so that transforms see numbers too
            if column.dtype.kind in "OU" and name not in self.levels:
                raw[name] = column if (numbers := read_numbers(name, column)) is None else numbers
        columns = [
            column
            for factor, width in zip(self.factors, self.widths, strict=True)
            for column in _values(factor, raw, width)
        ]
        names = [":".join(map(self._name, parts)) for parts in self.products]
        if not self.dummies:
            for j in {j for parts in self.products if len(parts) > 1 for j, _ in parts}:
                columns[j] = self._as_in_training(j, columns[j])
            whole = [_joined([columns[j] for j, _ in parts]) for parts in self.products]
            return _frame(whole, names).set_axis(frame.index)
        matrix = self.schema.matrix(_frame(columns, self.schema.features), "the formula")
        features = np.ones((len(frame), len(names)), order="F")
        for feature, parts in zip(features.T, self.products, strict=True):
            for j, level in parts:
                x = matrix[:, j]
                feature *= x if level is None else np.where(np.isnan(x), np.nan, x == level)
        return pd.DataFrame(features, frame.index, names, copy=False)

    @property
    def levels(self) -> dict[str, list[Any]]:
        """The levels of each raw column that holds categories; none if it is only compared."""
        known = self.schema.listed_levels
        levels = {name: known[name] for name in self.variables if name in known}
        for factor in self.factors:
            if isinstance(factor, str):
                continue
            if not _AS_FACTOR.fullmatch(factor.code):
                if re.search("['\"]", factor.code):  # as in sex == "male"
                    levels = {name: [] for name in factor.columns.values()} | levels
            elif any(isinstance(level, str) for level in known.get(factor.name, ())):
                levels |= dict.fromkeys(factor.columns.values(), known[factor.name])
        return levels

    def _as_in_training(self, j: int, column: pd.Series) -> pd.Series:
        """Once levels are joined into one text, '02' and 2 could no longer be matched."""
        if (levels := self.schema.levels.get(self.schema.features[j])) is None:
            return column
        found = column.dropna().unique().tolist()
        spellings = keyed(found, as_levels(found, levels.tolist()))
        return pd.Series([*map(spellings.get, column.tolist())])

    def _name(self, part: Part) -> str:
        j, level = part
        name = self.schema.features[j]
        return name if level is None else f"{name}[{self.schema.levels[name][level]}]"


def _columns(
    frame: pd.DataFrame, names: tuple[str, ...], unused: tuple[str, ...] = ()
) -> dict[str, pd.Series]:
    """The named columns, with their rows numbered from 0."""
    return dict(named_columns(frame, names, unused).reset_index(drop=True).items())


def _factor(code: str, parsed: Terms) -> str | Transform:
    if code in parsed.names:
        return parsed.names[code]
    if not (aliases := ALIAS.findall(code)):
        raise ValueError(f"The formula's term {code} names no column.")
    return Transform(code, {alias: parsed.names[alias] for alias in aliases})


def _values(factor: str | Transform, raw: dict[str, pd.Series], width: int = 1) -> list[pd.Series]:
    return [raw[factor]] if isinstance(factor, str) else factor.values(raw, width)


def _levels(name: str, column: pd.Series) -> Array:
    """The levels that occur, in a categorical's own order or else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.remove_unused_categories().cat.categories)
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"Column {name!r} is of type {column.dtype}: neither real numbers nor categories. "
            "Convert it to numbers, or leave it out of the formula."
        )
    return distinct(np.asarray(column.dropna().unique()))


def _products(
    terms: list[tuple[str, ...]],
    positions: dict[str, range],
    schema: Schema,
    dummies: bool,
    n_rows: int,
) -> Iterator[tuple[Part, ...]]:
    """R's rule: a factor drops its first level if the term without it is in the model."""
    present = {frozenset(), *map(frozenset, terms)}
    for term in terms:
        choices: list[list[Part]] = []
        for code in term:
            choices.append([])
            for j in positions[code]:
                n_levels = len(schema.levels.get(schema.features[j], ())) if dummies else 0
                first = int(n_levels > 1 and frozenset(term) - {code} in present)
                choices[-1] += [(j, level) for level in range(first, n_levels) or [None]]
        stems = [schema.features[positions[code][0]] for code in term]
        if not dummies and len({stem in schema.levels for stem in stems}) > 1:
            raise ValueError(
                f"The term {':'.join(stems)} multiplies numbers by categories, which this model "
                "keeps whole. Leave it out, or use a normal model such as LDA."
            )
        require_memory(
            n_rows * prod(map(len, choices)),
            f"Dummy codes for {':'.join(stems)!r}",
            "If it is an identifier, leave it out of the formula, as in 'y ~ . - id'.",
        )
        yield from product(*choices)


def _joined(columns: list[pd.Series]) -> pd.Series:
    """The product of numbers, or the combination of categories."""
    if len(columns) == 1:
        return columns[0]
    if all(map(is_numeric, columns)):
        return prod(column.astype(float) for column in columns)
    # A whole number keeps its spelling in a table where missing values make its column float.
    first, *others = (column.convert_dtypes().astype("str") for column in columns)
    return first.str.cat(others, sep=":")


def _frame(columns: list[pd.Series], names: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(list(names), axis=1)
