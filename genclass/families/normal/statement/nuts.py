"""Sample the means and covariances of normal and Student classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import pymc as pm

from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import EllipticalDraws, as_draws
from genclass.core.bayes.sampled import Variable
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.families.normal.statement import function
from genclass.families.normal.statement.coordinates import Standardised
from genclass.families.normal.statement.likelihoods import Classes
from genclass.mcmc import sampler
from genclass.mcmc.distributions import Tensor, factorised, open_model
from genclass.mcmc.sampler import Settings, named_draws
from genclass.mcmc.terms import Term, bind, flatten

_MU, _COV = "class means", "class covariances"  # no user would name a variable so
_DIMS = {"shared_cov": ("feature", "other_feature"), "pi": ("class_label",)}


def sample_classes(
    stated: ModuleType, prior: Any, moments: Moments, likelihood: Sequence[Term], settings: Settings
) -> tuple[EllipticalDraws, Convergence]:
    """The posterior under one of the library's priors. `moments` only set the coordinates."""
    coordinates = Term(Standardised, Standardised.data(stated.nearby(prior, moments)))
    terms = [coordinates, stated.term(prior, moments), *likelihood]
    shape = (moments.structure, *(term.shape for term in terms))
    draws, convergence = sampler.sample(_build, shape, flatten(terms), settings)
    means = draws.pop("mu")
    cov = draws.pop("cov")
    others: dict[str, Variable] = {name: (_DIMS.get(name, ()), v) for name, v in draws.items()}
    return as_draws(moments.structure, means, cov, others), convergence


def sample_custom(
    prior: function.PriorFunction,
    structure: Structure,
    coords: dict[str, Array],
    likelihood: Sequence[Term],
    settings: Settings,
) -> tuple[EllipticalDraws, Convergence]:
    """The posterior under a user's function. That may read anything, so it is compiled anew."""
    data = flatten(likelihood)
    models = []

    def build(**tensors: Tensor) -> None:
        mu, cov = function.state(prior, structure)
        classes = Classes(structure, mu, factorised(cov) if structure.is_full else cov)
        _observe(classes, bind([term.shape for term in likelihood], tensors))
        pm.Deterministic(_MU, mu)
        pm.Deterministic(_COV, cov)
        models.append(open_model())

    model = sampler.compiled(build, data, coords)
    try:
        draws, convergence = sampler.run(model, data, settings)
    except RuntimeError as error:
        raise ValueError(
            "NUTS could not start under the prior function. Check that its cov is positive "
            "(definite) for all values of its variables."
        ) from error
    means = draws.pop(_MU)
    cov = draws.pop(_COV)
    others = named_draws(models[0], draws, _DIMS)
    return replace(as_draws(structure, means, cov, others), tied=True), convergence


def _build(structure: Structure, *shapes: Any, **tensors: Tensor) -> None:
    coordinates, prior, *likelihood = bind(shapes, tensors)
    _observe(Classes(structure, *prior(coordinates(structure))), likelihood)


def _observe(classes: Classes, likelihood: Sequence[Callable[[Classes], Tensor]]) -> None:
    pm.Potential("log likelihood", sum(term(classes) for term in likelihood))
