"""What a saved file keeps back, and whether it would still give training rows away."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from genclass.core.errors import listed
from genclass.core.matrices import LowRank
from genclass.core.moments import Moments
from genclass.core.values import field_values
from genclass.families.multilevel.grouped import Grouped
from genclass.families.multinomial.base import CountClassifier
from genclass.tables.rare_levels import FEWEST_ROWS

_FEWEST_ROWS = 3  # a mean and a variance determine two values
_FEWEST_FOR_TAILS = 30  # with the scatter, the third and fourth powers can determine eight rows


def as_stored(value: Any) -> Any:
    """Without what no prediction needs, and rows could be read from."""
    if isinstance(value, Moments) and value.count.min(initial=np.inf) < _FEWEST_FOR_TAILS:
        return replace(value, tails=None)
    return value.by_axes if isinstance(value, LowRank) else value


def rows_given_away(model: Any) -> str | None:
    """What can be read of training rows from the model's file, in sentences; None if nothing can.

    None is no formal guarantee of privacy: any fitted model says something about its rows.
    """
    fitted = (
        part
        for part in _parts(model)
        if hasattr(part, "schema_")
        and hasattr(part, "class_count_")
        and not hasattr(part, "waiting_")
    )
    return " ".join(dict.fromkeys(reason for part in fitted for reason in _reasons(part))) or None


def _reasons(model: Any) -> Iterator[str]:
    if isinstance(model, CountClassifier):
        if ((model.class_count_ > 0) & (model.class_count_ < _FEWEST_ROWS)).any():
            yield "The counts of a class with one or two rows are those rows' words."
        return
    fit, count = model.fit_, model.class_count_
    if len(getattr(model, "class_rows_", ())) == len(count):
        count = model.class_rows_
    form = fit.form
    if (small := (count > 0) & (count < _FEWEST_ROWS)).any():
        labels = listed(model.classes_[small])
        yield f"The means and variances of a class with one or two rows ({labels}) are those rows."
    if "kernel" in form.kinds:
        yield "A kernel density is stored with the training values of its column, class by class."
    if "mixture" in form.kinds and fit.posterior:
        yield "An outlying row may have a subclass to itself, whose mean then gives it away."
    dof = count[count > 0] - 1
    is_singular = (dof.sum() if form.pooled else dof.min()) < len(form.kinds)
    if is_singular and form.shape == "full" and "other" not in form.kinds:
        yield "A covariance of fewer rows than features gives the subspace in which those rows lie."
    if isinstance(model, Grouped) and len(model.groups_):
        yield "It holds each group's name, and the mean of its rows in each class."
    if rare := getattr(model, "rare_levels_in_", None):
        yield (
            f"A level of {listed(rare)} has under {FEWEST_ROWS} rows: its name is stored, with "
            "their classes and, under a full covariance, their values."
        )


def _parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds."""
    yield value
    held: Any = ()
    if isinstance(value, BaseEstimator | dict):
        held = (value if isinstance(value, dict) else vars(value)).values()
    elif is_dataclass(value):
        held = field_values(value).values()
    elif isinstance(value, list | tuple):
        held = value
    for part in held:
        yield from _parts(part)
