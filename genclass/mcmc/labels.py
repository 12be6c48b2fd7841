"""The part of every PyMC model that generates the labels."""

import pymc as pm

from genclass.core.rows import Array


def model_of_labels(
    codes: Array, class_prior: Array, concentration: Array | None, coords: dict[str, Array]
) -> pm.Model:
    """y ~ Categorical(pi), with pi ~ Dirichlet(concentration) or else fixed at `class_prior`."""
    with pm.Model(coords=coords) as model:
        if concentration is None:
            pi = pm.Data("pi", class_prior, dims="class_label")
        else:
            pi = pm.Dirichlet("pi", concentration, dims="class_label")
        pm.Categorical("y", pi, observed=codes, dims="row")
    return model
