"""Checks of the settings and rows that several models share."""

from numbers import Real

import numpy as np

from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.errors import NotEstimableError
from genclass.core.moments import Moments
from genclass.core.rows import Array


def check_ddof(ddof: object) -> None:
    if ddof not in (0, 1):
        raise ValueError(
            f"ddof must be 1 (unbiased, as in R) or 0 (maximum likelihood), not {ddof!r}."
        )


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


def require_conjugate(prior: object, whose: str, remedy: str) -> None:
    if not isinstance(prior, ConjugatePrior | None):
        raise ValueError(
            f"{whose} prior must be None or a ConjugatePrior, not {prior!r:.80}. {remedy}"
        )
