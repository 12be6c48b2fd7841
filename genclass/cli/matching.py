"""Which column of a new file holds each of a model's features."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from genclass.cli.features import refuse_transposed
from genclass.cli.headers import find, no_such_columns, split_names
from genclass.cli.reading import Cells, Source
from genclass.cli.values import Notation
from genclass.core.arithmetic import keyed
from genclass.core.errors import lacking, listed
from genclass.findings.explanation import input_names
from genclass.tables.fragments import IDENTIFIER, sign_of_mistake


def feature_names(model: Any) -> list[str]:
    """The columns that the model reads; none if it was fitted to an array."""
    return list(getattr(model, "feature_names_in_", ()))


def matched(
    model: Any, cells: Cells, source: Source, notation: Notation, ignore: Collection[str]
) -> dict[str, str]:
    """The model's name for each column that it reads. A fragment lacks some."""
    features = feature_names(model)
    refuse_transposed(cells, features, source)
    known = {*cells.columns, *features}
    stated = split_names(ignore, known)
    if unknown := [name for name in stated if find(name, known) is None]:
        raise no_such_columns(unknown, cells.columns, source.path)
    ignored = {find(name, among) for name in stated for among in (cells.columns, features)}
    names = lacking(cells.columns, ignored)
    wanted = lacking(features, ignored)
    if not features:
        return _in_order(names, input_names(model), source.path)
    if source.header is False:
        # V1, V2, … only count the columns, and all shift if the column of classes is gone.
        if all(re.fullmatch(r"V\d+", name) for name in wanted):
            wanted.sort(key=lambda name: int(name[1:]))
        if len(names) == len(wanted) or not set(names).issuperset(wanted):
            return _in_order(names, wanted, source.path)
    inputs = _by_name(names, wanted, source.path)
    if absent := lacking(wanted, inputs.values()):
        others = lacking(names, inputs)
        notation.settle_decimal(cells, others, source.sep)
        if sign := sign_of_mistake(absent, len(inputs), _frame(cells, others, notation)):
            raise ValueError(
                f"{source.path} has no column {listed(absent)}, and {sign}. Name each feature as "
                "the model does, or give those that were not measured to --ignore."
            )
    return inputs


def _by_name(names: list[str], wanted: list[str], path: Path) -> dict[str, str]:
    available = set(names)
    found = {name: match for name in wanted if (match := find(name, available)) is not None}
    if not found:
        raise no_such_columns(wanted, names, path)
    if len(inputs := {name: feature for feature, name in found.items()}) < len(found):
        raise ValueError(
            f"The model's features {listed(found)} need a column each, but {path} has only "
            f"{listed(inputs)}. Name its columns as the model does."
        )
    return inputs


def _in_order(names: list[str], wanted: list[str], path: Path) -> dict[str, str]:
    if len(names) > len(wanted):
        names = [name for name in names if not IDENTIFIER.fullmatch(name)]
    if len(names) != len(wanted):
        raise ValueError(
            f"The model or the file has no names for its columns, so the model takes them in "
            f"order. It has {len(wanted)} features, {listed(wanted)}, but {path} has "
            f"{len(names)}: {listed(names)}. Give any others to --ignore."
        )
    return keyed(names, wanted)


def _frame(cells: Cells, names: list[str], notation: Notation) -> pd.DataFrame:
    """Those columns, with their values if they are numbers."""
    columns: dict[str, Any] = dict.fromkeys(names, "")
    for name in names:
        with suppress(ValueError):
            columns[name] = notation.numbers(cells, name)
    return pd.DataFrame(columns, cells.rows)
