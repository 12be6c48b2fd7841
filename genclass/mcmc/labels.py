"""The part of every PyMC model that generates the labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pymc as pm

from genclass.core.rows import Array
from genclass.mcmc.distributions import Tensor, dirichlets, register
from genclass.mcmc.sampler import pytensor_in_use
from genclass.mcmc.transforms import Shares


@contextmanager
def model_of_labels(
    codes: Array, class_prior: Array, concentration: Array | None, coords: dict[str, Array]
) -> Iterator[pm.Model]:
    """y ~ Categorical(pi), with pi ~ Dirichlet(concentration) or else fixed at `class_prior`."""
    with pytensor_in_use(), pm.Model(coords=coords) as model:
        if concentration is None:
            pi = pm.Data("pi", class_prior, dims="class_label")
        else:
            pi = shares("pi", concentration, [len(concentration)], "class_label")
        pm.Categorical("y", pi, observed=codes, dims="row")
        yield model


def shares(name: str, concentration: Array, sizes: Sequence[int] | Array, *dims: str) -> Tensor:
    """Dirichlet sets of these sizes, side by side on the last axis, in the current model."""
    distribution = dirichlets(concentration, sizes)
    return register(name, distribution, dims=dims, default_transform=Shares(sizes))
