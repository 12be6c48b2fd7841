"""Small operations on arrays and other collections that recur throughout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from genclass.core.rows import Array


def normalised(weights: Array, axis: int = -1) -> Array:
    """Shares that sum to 1 along the axis."""
    return weights / weights.sum(axis, keepdims=True)


def positive_or_one(values: Array) -> Array:
    """A stand-in for zeros, where what is divided by them is zero too or goes unused."""
    return np.where(values > 0, values, 1)


def nan_unless_above(values: Array, least: Array | float = 0.0) -> Array:
    return np.where(values > least, values, np.nan)


def of_the_others(values: Array) -> Array:
    """For each entry along the first axis, the sum of the rest."""
    return values.sum(axis=0) - values


def interval_levels(prob: float) -> list[float]:
    """The levels of an equal-tailed interval's bounds."""
    return [(1 - prob) / 2, (1 + prob) / 2]


def picked[T](items: Sequence[T], positions: Iterable[int]) -> tuple[T, ...]:
    """As NumPy's indexing, for things that are no array."""
    return tuple(items[j] for j in positions)


def keyed[K, V](keys: Iterable[K], values: Iterable[V]) -> dict[K, V]:
    """One value for each key."""
    return dict(zip(keys, values, strict=True))


def first_value[V](mapping: Mapping[Any, V]) -> V:
    return next(iter(mapping.values()))
