"""The models of `to_pymc`: named priors, and rows observed one by one, in the current model."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from genclass.core.bayes.elliptical_draws import EllipticalDraws, as_draws, cov_dims
from genclass.core.elliptical import Normal
from genclass.core.latent.completion import LatentRows
from genclass.core.rows import Array, has_gaps, positions_in
from genclass.families.normal.statement import function
from genclass.families.normal.statement.coordinates import CELLS, Named
from genclass.families.normal.statement.likelihoods import Classes, dof_prior
from genclass.mcmc.distributions import Tensor, custom, factorised, open_model, register
from genclass.mcmc.labels import labelled
from genclass.mcmc.sampler import named_draws, pytensor_in_use


def observe_classes(stated: ModuleType, prior: Any, estimate: Normal, latent: LatentRows) -> None:
    """`mu`, `cov` and the rows, of normal or Student classes. `estimate` only sets the units."""
    structure = latent.components.structure
    mu, cov = _state(stated, prior, Named(structure, estimate, latent.rows.class_count))
    dof = latent.scales and (latent.scales.dof or dof_prior())
    classes = Classes(structure, mu, cov, dof)
    observe_rows(classes)
    if latent.unlabelled is not None:
        observe_unlabelled(latent.unlabelled.X, classes, pt.log(open_model()["pi"]))


@pytensor_in_use()
def drawn_prior(
    stated: ModuleType, prior: Any, coordinates: Named, coords: dict[str, Array], n: int, seed: int
) -> EllipticalDraws | None:
    """n draws from a prior that only PyMC knows; None if it is improper."""
    with pm.Model(coords=coords) as model:
        _state(stated, prior, coordinates)
    variables = model.free_RVs + model.deterministics
    try:
        values = pm.draw(variables, n, random_seed=seed, mode="FAST_COMPILE")
    except NotImplementedError:
        return None
    others = named_draws(model, {v.name: draws for v, draws in zip(variables, values, strict=True)})
    return as_draws(coordinates.structure, others.pop("mu")[1], others.pop("cov")[1], others)


def _state(stated: ModuleType, prior: Any, coordinates: Named) -> tuple[Tensor, Tensor]:
    if not callable(prior):
        return stated.term(prior).of_constants(coordinates)
    structure = coordinates.structure
    mu, cov = function.state(prior, structure)
    for name, value, dims in (("mu", mu, CELLS), ("cov", cov, cov_dims(structure))):
        if name not in open_model():
            pm.Deterministic(name, value, dims=dims)
    return mu, factorised(cov) if structure.is_full else cov


def observe_rows(classes: Classes, codes: Tensor = None) -> None:
    """x | y. The likelihood has a term for each row, or for each cell if `cov` is diagonal.

    `codes` picks each row's mean, if y alone does not.
    """
    density = Classes.log_density if classes.structure.is_full else Classes.log_cells
    X, y = labelled()
    _observe("x", X, "row", classes, y if codes is None else codes, density, Classes.draw)


def observe_mixed(name: str, X: Tensor, dim: str, classes: Classes, log_weights: Tensor) -> None:
    """Rows that may each lie in any of the classes, with these weights (n, K)."""
    _observe(name, X, dim, classes, log_weights, Classes.log_mixture, Classes.draw_mixture)


def observe_unlabelled(X: Array, classes: Classes, log_weights: Tensor) -> None:
    open_model().add_coord("unlabelled_row", positions_in(X))
    # As a tensor, NaN reaches the density; in an array, PyMC would make variables of those cells.
    rows = pytensor.shared(X)
    observe_mixed(
        "x_unlabelled", rows, "unlabelled_row", classes, log_weights + np.zeros((len(X), 1))
    )


def _observe(
    name: str,
    X: Tensor,
    dim: str,
    classes: Classes,
    given: Tensor,
    density: Callable[..., Tensor],
    draw: Callable[..., Tensor],
) -> None:
    """Rows whose `density` and `draw` are methods of `classes` that take `given`."""
    structure = classes.structure
    incomplete = has_gaps(X.get_value())
    parameters = [given, classes.mu, classes.cov] + [classes.dof] * (classes.dof is not None)

    def log_density(X: Tensor, given: Tensor, *values: Tensor) -> Tensor:
        return density(Classes(structure, *values), X, given, pt.isnan(X) if incomplete else None)

    family = "Normal" if classes.dof is None else "StudentT"
    distribution = custom(
        "Mv" * structure.is_full + family + "Mixture" * (density is Classes.log_mixture),
        int(density is not Classes.log_cells),
        log_density,
        lambda given, *values: draw(Classes(structure, *values), given),
        lambda given, mu, *_: pt.tile(mu[0], (given.shape[0], 1)),
        *parameters,
    )
    register(name, distribution, observed=X, dims=(dim, "feature"))
