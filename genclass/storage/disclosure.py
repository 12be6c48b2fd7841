"""Whether the saved file of a fitted model would give its training rows away."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from genclass.core.errors import listed
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.matrices import LowRank
from genclass.families.naive.kernel.densities import KernelDensities

_FEWEST_ROWS = 3  # a mean and a variance determine two values


def rows_given_away(model: Any) -> str | None:
    """Why training rows can be read from the model's file, as a sentence; None if they cannot.

    None is no formal guarantee of privacy: any fitted model says something about its rows.
    """
    parts = list(_parts(model))
    if any(isinstance(part, LowRank) and part.factor.any() for part in parts):
        return "With more features than rows, a covariance matrix is stored as the rows themselves."
    if any(isinstance(part, KernelDensities) for part in parts):
        return "A kernel density is stored as the training values of its column, class by class."
    if any(isinstance(part, ConjugateMixture) and part.subclasses.max() > 1 for part in parts):
        return "An outlying row may have a subclass to itself, whose mean then gives it away."
    count = next((p.class_count_ for p in parts if hasattr(p, "class_count_")), np.empty(0))
    if len(small := np.flatnonzero((count > 0) & (count < _FEWEST_ROWS))):
        labels = listed(model.classes_[small].tolist())
        return f"The means and variances of a class with one or two rows ({labels}) are those rows."
    return None


def _parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds."""
    yield value
    held: Any = ()
    if isinstance(value, BaseEstimator | dict):
        held = (value if isinstance(value, dict) else vars(value)).values()
    elif is_dataclass(value):
        held = (getattr(value, field.name) for field in fields(value))
    elif isinstance(value, list | tuple):
        held = value
    for part in held:
        yield from _parts(part)
