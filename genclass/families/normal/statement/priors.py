"""The priors on class means and covariances, a file for each.

A file states its prior once, as PyMC distributions of `mu` and `cov`, in a function that takes
`Coordinates`. Those make of it either the model of `to_pymc` or the one that a fit samples. It
offers `term(prior, moments)`, which is that function with its constants, and
`nearby(prior, moments)`, a conjugate posterior that resembles the true one.
"""

from types import ModuleType

from genclass.core.bayes.lkj import LKJ
from genclass.core.bayes.log_prior import Prior
from genclass.families.normal.statement import conjugate, lkj, reference
from genclass.families.regularised import statement as hierarchy
from genclass.families.regularised.hierarchy import Hierarchy


def statement(prior: Prior) -> ModuleType:
    if isinstance(prior, Hierarchy):
        return hierarchy
    if isinstance(prior, LKJ):
        return lkj
    return conjugate if prior.mean_strength.any() else reference
