"""A prior that the user writes as a function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.mcmc.distributions import Tensor
from genclass.mcmc.sampler import pytensor_in_use

# (K, d) → (mu, cov), in a model with the dims "class_label", "feature" and "other_feature".
type PriorFunction = Callable[[int, int], tuple[Any, Any]]

_RESERVED = {"pi", "x", "y", "dof"}


def state(prior: PriorFunction, structure: Structure) -> tuple[Tensor, Tensor]:
    """Call it in the current model, and check the `mu` and `cov` that it returns."""
    model = pm.modelcontext(None)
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
    one = {"full": (d, d), "diagonal": (d,), "isotropic": ()}[structure.shape]
    means = _shaped("mu", result[0], (K, d))
    return means, _shaped("cov", result[1], one if structure.pooled else (K, *one))


@pytensor_in_use()
def log_density(
    prior: PriorFunction, structure: Structure, coords: dict[str, Array], draws: dict[str, Array]
) -> dict[str, Array]:
    """The log density (S,) of each of its free variables."""
    with pm.Model(coords=coords) as model:
        state(prior, structure)
    variables = {
        v.name: (["chain", "draw", *(f"{v.name} {i}" for i in range(v.ndim))], draws[v.name][None])
        for v in model.free_RVs
    }
    posterior = xr.Dataset(variables)
    posterior = posterior.assign_coords(chain=[0], draw=np.arange(posterior.sizes["draw"]))
    terms = pm.stats.compute_log_prior(
        xr.DataTree.from_dict({"posterior": posterior}),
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
