"""Columns that shift the features' means, and are no evidence of the class."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import lacking, listed
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.tables.formula_terms import columns_of_formula, parse
from genclass.tables.labelled import Labelled
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Schema, Table, column_names, take_columns, with_names


@frozen
class Covariates:
    """Text is dummy-coded, and every term is centred on its training mean."""

    schema: Schema
    origin: Array | float = 0.0

    @staticmethod
    def names(stated: Any) -> tuple[str, ...]:
        """Of one column or several. A number is a position in an array."""
        each = [] if stated is None else [stated] if np.isscalar(stated) else stated
        return tuple(name if isinstance(name, str) else f"x{name!s}" for name in each)

    @classmethod
    def of(cls, table: Labelled, names: tuple[str, ...]) -> "Covariates":
        named = columns_of_formula(table.formula, table.X)[1] if table.formula else ()
        response = parse(table.formula).response if table.formula else None
        if taken := [name for name in names if name in (table.group_column, response)]:
            raise ValueError(
                f"{listed(taken)} holds the groups or labels, so cannot be a covariate."
            )
        if both := [name for name in names if name in named]:
            raise ValueError(
                f"{listed(both)} is both a covariate and a feature. A covariate is no evidence of "
                "the class, so leave it out of the formula, or out of covariates."
            )
        if set(column_names(table.X)) <= set(names):
            raise ValueError("Every column of X is a covariate. Give X the features too.")
        result = cls(Schema.with_factors(_select(table.X, names)))
        return replace(result, origin=np.average(result.matrix(table.X), 0, table.weights))

    @property
    def terms(self) -> tuple[str, ...]:
        levels = self.schema.levels
        each = (
            [f"{n}[{v}]" for v in levels[n][1:]] if n in levels else [n]
            for n in self.schema.features
        )
        return tuple(term for terms in each for term in terms)

    def matrix(self, X: Table) -> Array:
        with unseen_levels("ignore"):
            values = self.schema.matrix(_select(X, self.schema.features), "covariates").astype(
                float
            )
        parts = []
        for name, column in zip(self.schema.features, values.T[..., None], strict=True):
            levels = self.schema.levels.get(name)
            if len(rows := np.flatnonzero(~np.isfinite(column))):
                known = "finite" if levels is None else f"one of {listed(levels)}"
                raise ValueError(
                    f"The covariate {name!r} is missing, or not {known}, in row {listed(rows)}, "
                    "counting from 0. Fill it in or drop those rows; or make it a feature, which "
                    "may be missing."
                )
            parts.append(column if levels is None else column == np.arange(1, len(levels)))
        return np.hstack(parts) - self.origin

    def without(self, X: Table) -> Table:
        is_feature = ~np.isin(column_names(X), self.schema.features)
        return take_columns(X, is_feature)


def _select(X: Table, names: tuple[str, ...]) -> pd.DataFrame:
    frame = with_names(X)
    if absent := lacking(names, frame):
        raise ValueError(
            f"X lacks the covariate {listed(absent)}. Its columns are {listed(frame)}."
        )
    return frame[list(names)].infer_objects()
