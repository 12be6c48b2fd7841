"""A prior that the user writes as a function."""

from collections.abc import Callable
from typing import Any

import arviz as az
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.elliptical_draws import cov_dims
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.mcmc.distributions import Tensor, open_model
from genclass.mcmc.sampler import pytensor_in_use

# (K, d) → (mu, cov), in a model with the dims "class_label", "feature" and "other_feature".
type PriorFunction = Callable[[int, int], tuple[Any, Any]]

_RESERVED = {"pi", "x", "y", "dof"}


def state(prior: PriorFunction, structure: Structure) -> tuple[Tensor, Tensor]:
    """Call it in the current model, and check the `mu` and `cov` that it returns."""
    model = open_model()
    K = len(model.coords["class_label"])
    d = len(model.coords["feature"])
    before = set(model.named_vars)
    result = prior(K, d)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ValueError(f"The prior function must return the pair (mu, cov), not {result!r}.")
    made = set(model.named_vars) - before
    if taken := sorted(made & _RESERVED):
        raise ValueError(f"The model itself uses the name {taken[0]!r}. Rename that variable.")
    if discrete := [v.name for v in model.discrete_value_vars if v.name in made]:
        raise ValueError(
            f"NUTS cannot sample the prior's discrete variable {discrete[0]!r}. Sum it out, as "
            "pm.Mixture does."
        )
    shape = tuple(len(model.coords[dim]) for dim in cov_dims(structure))
    return _shaped("mu", result[0], (K, d)), _shaped("cov", result[1], shape)


@pytensor_in_use()
def log_density(
    prior: PriorFunction, structure: Structure, coords: dict[str, Array], draws: dict[str, Array]
) -> dict[str, Array]:
    """The log density (S,) of each of its free variables."""
    with pm.Model(coords=coords) as model:
        state(prior, structure)
    posterior = {v.name: draws[v.name][None] for v in model.free_RVs}
    terms = pm.stats.compute_log_prior(
        az.from_dict({"posterior": posterior}),
        model=model,
        extend_inferencedata=False,
        progressbar=False,
    )
    return {name: v.to_numpy().reshape(v.shape[1], -1).sum(axis=1) for name, v in terms.items()}


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Tensor:
    tensor = pt.as_tensor(value).astype("float64")
    actual = tensor.type.shape
    if None in actual:
        actual = tuple(tensor.shape.eval(mode="FAST_COMPILE").tolist())
    if actual != shape:
        raise ValueError(
            f"The prior function returned a {name} of shape {actual}, but this model needs {shape}."
        )
    return pt.specify_shape(tensor, shape)
