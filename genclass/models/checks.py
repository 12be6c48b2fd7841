"""Checks of the settings and rows that several models share."""

from numbers import Real
from typing import Any

import numpy as np

from genclass.core.errors import NotEstimableError
from genclass.core.moments import Moments
from genclass.core.rows import Array


def check_ddof(ddof: object) -> None:
    if ddof not in (0, 1):
        raise ValueError(
            f"ddof must be 1 (unbiased, as in R) or 0 (maximum likelihood), not {ddof!r}."
        )


def check_number(name: str, value: Any, *, zero: bool = False) -> None:
    if not (isinstance(value, Real) and (0 < float(value) < np.inf or (zero and value == 0))):
        least = "zero or a positive" if zero else "a positive"
        raise ValueError(f"{name} must be {least} number, not {value!r}.")


def is_share_or_auto(value: object) -> bool:
    if isinstance(value, str):
        return value == "auto"
    return isinstance(value, Real) and 0 <= float(value) <= 1


def require_rows(moments: Moments, class_prior: Array) -> None:
    """A plug-in needs rows of every class that can occur."""
    if (unseen := (moments.count == 0) & (class_prior > 0)).any():
        raise NotEstimableError(
            "Class {label} has no rows, so its density has no estimate. Use the Bayesian form.",
            int(unseen.argmax()),
        )


def check_pooled(pooled: object) -> None:
    if not isinstance(pooled, bool | np.bool_):
        raise ValueError(f"pooled must be True or False, not {pooled!r}.")
