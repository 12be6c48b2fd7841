"""Sample the means and covariances of normal and Student classes."""

from collections.abc import Callable, Sequence
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.log_prior import Law
from genclass.core.bayes.sampled import Variable
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.mcmc import sampler
from genclass.mcmc.coordinates import Classes, Diagonal, Full
from genclass.mcmc.custom import PriorFunction, custom_variables
from genclass.mcmc.loops import Tensor
from genclass.mcmc.native import Native
from genclass.mcmc.priors import prior_term
from genclass.mcmc.sampler import Draws, Settings
from genclass.mcmc.terms import Term, bind, flatten

_MU, _COV = "class means", "class covariances"  # no user would name a variable so


def sample_classes(
    law: Law, moments: Moments, likelihood: Sequence[Term], settings: Settings
) -> tuple[EllipticalDraws, Convergence]:
    """The posterior under one of the library's priors. `moments` only set the coordinates."""
    terms = [prior_term(law, moments), *likelihood]
    shape = (moments.structure, *(term.shape for term in terms))
    draws, convergence = sampler.sample(_build, shape, flatten(terms), settings, _parameters)
    means, covariances = draws.pop(_MU), draws.pop(_COV)
    others: dict[str, Variable] = {name: ((), values) for name, values in draws.items()}
    if "shared_cov" in draws:
        others["shared_cov"] = (("feature", "other_feature"), draws["shared_cov"][:, 0])
    return EllipticalDraws(moments.structure, means, covariances, others=others), convergence


def sample_custom(
    prior: PriorFunction,
    structure: Structure,
    coords: dict[str, Array],
    likelihood: Sequence[Term],
    settings: Settings,
) -> tuple[EllipticalDraws, Convergence]:
    """The posterior under a user's function. That may read anything, so it is compiled anew."""
    data = flatten(likelihood)
    with pm.Model(coords=coords) as model:
        means, cov = custom_variables(prior, structure)
        covariances = Full.of(cov) if structure.is_full else Diagonal(pt.log(cov))
        tensors = sampler.tensors(data)
        functions = bind([term.shape for term in likelihood], tensors)
        _observe(Classes(covariances, means, pt.zeros(means.type.shape)), functions)
    compiled = Native(model, tensors)
    try:
        draws, convergence = sampler.run(compiled, data, settings)
    except RuntimeError as error:
        raise ValueError(
            "NUTS could not start under the prior function. Check that its cov is positive "
            "(definite) for all values of its variables."
        ) from error
    means, cov = draws.pop(_MU), draws.pop(_COV)
    others = {name: (_dims(model, name, values), values) for name, values in draws.items()}
    return EllipticalDraws(structure, means, cov, others=others, tied=True), convergence


def _build(structure: Structure, *shapes: Any, **tensors: Tensor) -> None:
    prior, *likelihood = bind(shapes, tensors)
    _observe(prior(structure), likelihood)


def _observe(classes: Classes, likelihood: Sequence[Callable[[Classes], Tensor]]) -> None:
    pm.Potential("log likelihood", sum(term(classes) for term in likelihood))
    pm.Deterministic(_MU, classes.means)
    pm.Deterministic(_COV, classes.covariances.value)


def _parameters(draws: Draws) -> Draws:
    """Without the sampler's own coordinates."""
    return {name: v for name, v in draws.items() if not name.endswith(("_noise", "excess_dof"))}


def _dims(model: pm.Model, name: str, values: Array) -> tuple[str, ...]:
    stated = model.named_vars_to_dims.get(name) or [None] * (values.ndim - 1)
    return tuple(dim or f"{name}_dim_{i}" for i, dim in enumerate(stated))
