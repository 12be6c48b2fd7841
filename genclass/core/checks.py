"""Checks of a single argument, whose messages name it and say what it may be."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from genclass.core.errors import listed, type_name


def check_count(name: str, value: object, least: int = 1, most: float = np.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        what = "a positive whole number" if least == 1 else f"a whole number of at least {least}"
        what = what if most == np.inf else f"a whole number from {least} to {most}"
        raise ValueError(f"{name} must be {what}, not {value!r}.")


def check_draws(model: Any) -> None:
    check_count("draws", model.draws)
    check_count("chains", model.chains)


def check_number(name: str, value: Any, *, zero: bool = False) -> None:
    if not (isinstance(value, Real) and (0 < float(value) < np.inf or (zero and value == 0))):
        least = "zero or a positive" if zero else "a positive"
        raise ValueError(f"{name} must be {least} number, not {value!r}.")


def check_share(name: str, value: object, example: float) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, as in {name}={example}, not {value!r}.")


def check_prob(prob: object, optional: bool = False) -> None:
    if not (optional and prob is None):
        check_share("prob", prob, 0.9)


def check_type(value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{wanted}, not {type_name(value)}.")


def check_choice(name: str, value: object, *choices: str) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(
            f"{name} must be {listed(choices[:-1])} or {choices[-1]!r}, not {value!r}."
        )
