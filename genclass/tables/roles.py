"""Keep the labels and the groups out of the features, when they are columns of the same frame."""

from typing import Any

import pandas as pd

from genclass.core.errors import warn
from genclass.tables.formula_terms import parse
from genclass.tables.schema import Table


def without_roles(X: Table, formula: str | None, **roles: Any) -> Table:
    """X without a column that is also given as, say, ``labels=X.y``, unless `formula` names it."""
    if not isinstance(X, pd.DataFrame):
        return X
    for role, values in roles.items():
        name = getattr(values, "name", None)
        if name is None or name not in X.columns or not X[name].equals(values):
            continue
        if formula is None or str(name) not in parse(formula).names.values():
            warn(f"Column {name!r} holds the {role}, so it is left out of the features.")
            X = X.drop(columns=[name])
    return X
