"""Keep the labels and the groups out of the features, when they are columns of the same frame."""

from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import warn
from genclass.tables.formula_terms import parse
from genclass.tables.schema import Table


def without_roles(X: Table, formula: str | None, **roles: Any) -> Table:
    """X without a column that is also given as, say, ``labels=X.y``, unless `formula` names it."""
    if not isinstance(X, pd.DataFrame):
        return X
    for role, values in roles.items():
        # A perfect feature may equal the labels, so those must have its name too.
        for name in _holding(X, values, by_name=role == "labels"):
            if formula is None or str(name) not in parse(formula).names.values():
                warn(f"Column {name!r} holds the {role}, so it is left out of the features.")
                X = X.drop(columns=[name])
    return X


def _holding(X: pd.DataFrame, values: Any, by_name: bool) -> list[Any]:
    """The columns that equal `values`, be those a Series of any library or an array."""
    name = getattr(values, "name", None)
    if (by_name and name is None) or X.empty or np.shape(values) != (len(X),):
        return []
    if by_name and name not in X.columns:
        return []
    wanted = pd.Series(np.asarray(values), dtype=object)
    is_likely = X.columns == name if by_name else X.iloc[0].isin(wanted[:1]).to_numpy()
    columns = (X.iloc[:, j] for j in np.flatnonzero(is_likely))
    return [c.name for c in columns if c.reset_index(drop=True).astype(object).equals(wanted)]
