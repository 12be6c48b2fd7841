"""Keep out of the features the columns of a frame that are none: labels, groups and identifiers."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import IgnoredColumnWarning, warn
from genclass.tables.formula_terms import columns_of_formula
from genclass.tables.judgement import IN_FRAMES, NotNumbers, needs_judging
from genclass.tables.limits import halved, has_limits, limit_hint, read_numbers
from genclass.tables.schema import Table, column_names, has_names, is_numeric


def only_features(X: Table, formula: str | None, stated: Collection[str], **roles: Any) -> Table:
    """X without a column that is also given as, say, ``labels=X.y``, or that is no feature.

    A column stays if `formula` names it, or if it is among the `stated` ones. One of numbers and
    limits of detection becomes numbers.
    """
    if not has_names(X):
        return X
    reasons: dict[Any, str | None] = {}
    for role, values in roles.items():
        reasons |= dict.fromkeys(
            _holding(X, values), f"holds the {role}, so it is left out of the features"
        )
    doubtful = [name for name, dtype in X.dtypes.items() if needs_judging(str(name), dtype)]
    if not (reasons or doubtful):
        return X
    used, named = columns_of_formula(formula, X) if formula else (column_names(X), ())
    for name, column in X.loc[:, X.columns.isin(doubtful)].items():
        if name in reasons or str(name) not in used or str(name) in stated:
            continue
        if has_limits(column) and (numbers := read_numbers(str(name), column)) is not None:
            X = X.copy(deep=False)
            X[name] = numbers
        else:
            reasons[name] = _judged(str(name), column, str(name) in named)
    left_out = {n: why for n, why in reasons.items() if why and str(n) not in (*named, *stated)}
    said = [f"Column {name!r} {reason}." for name, reason in left_out.items()]
    if len(left_out) == X.shape[1]:
        raise ValueError(" ".join(["X has no feature.", *said]))
    for sentence in said:
        warn(sentence, IgnoredColumnWarning)
    return X.drop(columns=list(left_out))


def _judged(name: str, column: pd.Series, is_stated: bool) -> str | None:
    try:
        reason = IN_FRAMES.reason_to_leave_out(
            name, column.astype(float) if is_numeric(column) else column, is_stated
        )
    except NotNumbers as remedy:
        present = column.dropna()
        i = halved(present).isna().argmax()
        raise ValueError(
            f"Column {name!r} is not numeric: it holds numbers as text, such as "
            f"{present.iloc[i]!r} in row {present.index.tolist()[i]!r}. Convert it with "
            f"pd.to_numeric. {limit_hint(str(present.iloc[i])) or remedy}"
        ) from None
    return reason and f"is left out, its values taken {reason}. To keep it, name it in a formula"


def _holding(X: pd.DataFrame, values: Any) -> list[Any]:
    """The columns that equal `values`, be those a Series of any library or an array."""
    if np.shape(values) != (len(X),):
        return []
    values = values.array if isinstance(values, pd.Series) else np.asarray(values)

    def holds(j: int, n: int) -> bool:
        own, wanted = (pd.Series(v[:n], dtype=object) for v in (X.iloc[:, j].array, values))
        return own.equals(wanted)

    suspects = np.flatnonzero(pd.Index(X.iloc[0], object).isin([values[0]])).tolist()
    return [X.columns[j] for j in suspects if holds(j, 100) and holds(j, len(X))]
