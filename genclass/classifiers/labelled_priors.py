"""A prior's frames, series and dicts, put in the order of the classes and the features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.lkj import LKJPrior
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.errors import lacking, listed
from genclass.core.rows import Array
from genclass.tables.schema import is_frame, unnamed

_PER_CLASS = ("concentration", "mean_strength", "covariance_strength")


def by_position(prior: Any, labels: Sequence[Any], features: tuple[str, ...]) -> Any:
    if isinstance(prior, Earlier):
        return prior.on(features)
    if not isinstance(prior, ConjugatePrior | LKJPrior):
        return prior
    parts = vars(prior).items()
    return replace(prior, **{name: _part(name, value, labels, features) for name, value in parts})


def _part(name: str, value: Any, labels: Sequence[Any], features: Sequence[str]) -> Any:
    value = value.to_pandas() if hasattr(value, "to_pandas") else value
    if is_frame(value):
        columns = _order(name, value.columns, features)
        is_matrix = name == "covariance" and _mostly(value.index, features, labels)
        rows = _order(name, value.index, features if is_matrix else labels)
        table = value.to_numpy()[np.ix_(rows, columns)]
        return table[:, None] if name == "covariance" and not is_matrix else table
    if not isinstance(value, Mapping | pd.Series):
        return value
    values = [part for _, part in value.items()]
    index = pd.Index(value.keys())
    if name not in _PER_CLASS and _mostly(index, features, labels):
        return np.array(values)[_order(name, index, features)]
    parts = [_part(name, values[k], labels, features) for k in _order(name, index, labels)]
    if name in _PER_CLASS:
        return parts
    return (_covariances if name == "covariance" else _by_feature)(parts, len(features))


def _by_feature(parts: list[Any], d: int) -> list[Array]:
    return [np.full(d, part) if np.ndim(part) == 0 else part for part in parts]


def _covariances(parts: list[Any], d: int) -> list[Array]:
    """One for each class: (d, d), or (1, d) if all are diagonal."""
    if all(np.ndim(part) < 2 for part in parts):
        return [*map(np.atleast_2d, _by_feature(parts, d))]
    return [part if np.ndim(part) == 2 else np.eye(d) * part for part in parts]


def _mostly(index: pd.Index, first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether the index names the first things rather than the second."""
    if isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(first))):
        return True
    given = [*map(str, index)]
    of_first, of_second = (np.isin([*map(str, names)], given).mean() for names in (first, second))
    return bool(of_first >= of_second)


def _order(name: str, index: pd.Index, wanted: Sequence[Any]) -> list[int]:
    """Where each wanted name stands. Only pandas' own numbering means by position."""
    places = {key: i for i, key in enumerate(index)} | {str(key): i for i, key in enumerate(index)}
    if absent := lacking(wanted, places):
        if index.equals(pd.RangeIndex(len(index))) or tuple(wanted) == unnamed(len(index)):
            return list(range(len(index)))
        raise ValueError(
            f"The prior's {name} has no entry for {listed(absent)}, only for {listed(index)}. Name "
            "every class and feature as the data do, or give a plain array."
        )
    return [places[key] for key in wanted]
