"""Keep the labels and the groups out of the features, when they are columns of the same frame."""

from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import warn
from genclass.tables.formula_terms import parse
from genclass.tables.schema import Table

_NO_COLUMNS = pd.DataFrame()


def without_roles(X: Table, formula: str | None, **roles: Any) -> Table:
    """X without a column that is also given as, say, ``labels=X.y``, unless `formula` names it."""
    if not isinstance(X, pd.DataFrame):
        return X
    for role, values in roles.items():
        suspects = _may_be_labels(X, values) if role == "labels" else X
        for name in _holding(suspects, values):
            if formula is None or str(name) not in parse(formula).names.values():
                warn(f"Column {name!r} holds the {role}, so it is left out of the features.")
                X = X.drop(columns=[name])
    return X


def _may_be_labels(X: pd.DataFrame, labels: Any) -> pd.DataFrame:
    """A perfect feature may equal coded labels, so a column must be text or share their name."""
    name = getattr(labels, "name", None)
    if name is not None:
        return X[[name]] if name in X.columns else _NO_COLUMNS
    is_text = [dtype.kind == "O" for dtype in X.dtypes]
    return X.loc[:, is_text] if any(is_text) else _NO_COLUMNS


def _holding(X: pd.DataFrame, values: Any) -> list[Any]:
    """The columns that equal `values`, be those a Series of any library or an array."""
    if X.empty or np.shape(values) != (len(X),):
        return []
    wanted = pd.Series(np.asarray(values), dtype=object)
    columns = (X.iloc[:, j] for j in np.flatnonzero(X.iloc[0].isin(wanted[:1])))
    return [c.name for c in columns if c.reset_index(drop=True).astype(object).equals(wanted)]
