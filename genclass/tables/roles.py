"""Keep out of the features the columns of a frame that are none: labels, groups and identifiers."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import IgnoredColumnWarning, warn
from genclass.tables.formula_terms import columns_of_formula
from genclass.tables.judgement import IN_FRAMES, NotNumbers
from genclass.tables.schema import Table, column_names, has_names, is_numeric

_NO_COLUMNS = pd.DataFrame()


def only_features(
    X: Table, formula: str | None, stated: Collection[str] = (), **roles: Any
) -> Table:
    """X without a column that is also given as, say, ``labels=X.y``, or whose text is no feature.

    A column stays if `formula` names it, or if it is among the `stated` ones.
    """
    if not has_names(X):
        return X
    reasons: dict[Any, str | None] = {}
    for role, values in roles.items():
        suspects = _may_be_labels(X, values) if role == "labels" else X
        reasons |= dict.fromkeys(
            _holding(suspects, values), f"holds the {role}, so it is left out of the features"
        )
    text = [name for name, dtype in X.dtypes.items() if dtype.kind in "OU" and dtype != "category"]
    if not (reasons or text):
        return X
    used, named = columns_of_formula(formula, X) if formula else (column_names(X), ())
    for name, column in X.loc[:, X.columns.isin(text)].items():
        if name not in reasons and str(name) in used and str(name) not in stated:
            reasons[name] = _judged(str(name), column, str(name) in named)
    for name, reason in reasons.items():
        if reason and str(name) not in (*named, *stated):
            warn(f"Column {name!r} {reason}.", IgnoredColumnWarning)
            X = X.drop(columns=[name])
    return X


def _judged(name: str, column: pd.Series, is_stated: bool) -> str | None:
    if is_numeric(column):
        return None
    try:
        reason = IN_FRAMES.reason_to_leave_out(name, column, is_stated)
    except NotNumbers as remedy:
        present = column.dropna()
        i = pd.to_numeric(present.astype("str"), errors="coerce").isna().argmax()
        raise ValueError(
            f"Column {name!r} is not numeric: it holds numbers as text, such as "
            f"{present.iloc[i]!r} in row {present.index.tolist()[i]!r}. Convert it with "
            f"pd.to_numeric. {remedy}"
        ) from None
    return reason and f"is left out, its values taken {reason}. To keep it, use astype('category')"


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
