"""Levels that so few rows have that a fitted model would single those rows out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.rows import Array
from genclass.tables.labelled import Labelled
from genclass.tables.labels import codes_of
from genclass.tables.schema import has_factors, is_factor

FEWEST_ROWS = 5  # on which a level, a leaf or a cell may rest without giving a row away


def rare_cells(table: Labelled) -> dict[Any, Array]:
    """For each column of categories that has rare levels, which rows have one."""
    if not has_factors(table.X):
        return {}
    cells = {}
    for name, column in pd.DataFrame(table.X).items():
        if is_factor(column):
            codes = codes_of(column) + 1  # 0 if it is missing
            cells[name] = (np.bincount(codes, table.cases)[codes] < FEWEST_ROWS) & (codes > 0)
    return {name: rows for name, rows in cells.items() if rows.any()}


def without_rare_levels(table: Labelled, cells: dict[Any, Array]) -> Labelled:
    """With the `rare_cells` missing, as they will be at prediction."""
    if not cells:
        return table
    X = table.X.copy(deep=False)
    for name, rows in cells.items():
        X[name] = X[name].astype("category").mask(rows).cat.remove_unused_categories()
    return replace(table, X=X)
