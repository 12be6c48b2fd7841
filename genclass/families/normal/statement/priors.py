"""The priors on class means and covariances, a file for each.

A file states its prior once, as PyMC distributions of `mu` and `cov`, in a function that takes
`Coordinates`. Those make of it either the model of `to_pymc` or the one that a fit samples. It
offers `term(prior, moments)`, which is that function with its constants, and
`nearby(prior, moments)`, a conjugate posterior that resembles the true one.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.lkj import LKJ
from genclass.families.normal.statement import conjugate, function, lkj, reference


def statement_of(prior: NormalInverseWishart | LKJ | Callable[..., Any]) -> ModuleType:
    if callable(prior):
        return function
    if isinstance(prior, LKJ):
        return lkj
    return conjugate if prior.mean_strength.any() else reference
