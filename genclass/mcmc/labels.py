"""What every PyMC model starts with: the rows as `pm.Data`, and the labels that generate them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pymc as pm

from genclass.core.rows import Array
from genclass.mcmc.distributions import Tensor, dirichlets, open_model, register
from genclass.mcmc.sampler import pytensor_in_use
from genclass.mcmc.transforms import Shares


@contextmanager
def model_of_labels(
    codes: Array,
    tables: dict[str, tuple[str, Array]],
    class_prior: Array,
    concentration: Array | None,
    coords: dict[str, Array],
) -> Iterator[pm.Model]:
    """y ~ Categorical(pi), with pi ~ Dirichlet(concentration) or else fixed at `class_prior`.

    `tables` gives, for the name of each `pm.Data` of features, its columns' dimension and values.
    """
    with pytensor_in_use(), pm.Model(coords=coords) as model:
        for name, (dim, X) in tables.items():  # only the constructor refuses NaN
            pm.Data(name, np.nan_to_num(X), dims=("row", dim)).set_value(X)
        if concentration is None:
            pi = pm.Data("pi", class_prior, dims="class_label")
        else:
            pi = shares("pi", concentration, [len(concentration)], "class_label")
        pm.Categorical("y", pi, observed=pm.Data("codes", codes, dims="row"), dims="row")
        yield model


def labelled(dim: str = "feature") -> tuple[Tensor, Tensor]:
    """The current model's features along that dimension, and its `y`."""
    model = open_model()
    dims = model.named_vars_to_dims
    return next(v for v in model.data_vars if dims[v.name] == ("row", dim)), model["y"]


def shares(name: str, concentration: Array, sizes: Sequence[int] | Array, *dims: str) -> Tensor:
    """Dirichlet sets of these sizes, side by side on the last axis, in the current model."""
    distribution = dirichlets(concentration, sizes)
    return register(name, distribution, dims=dims, default_transform=Shares(sizes))
