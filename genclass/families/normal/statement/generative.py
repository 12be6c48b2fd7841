"""The models of `to_pymc`: named priors, and rows observed one by one, in the current model."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.elliptical_draws import cov_dims
from genclass.core.elliptical import Normal
from genclass.core.latent.completion import LatentRows
from genclass.core.rows import Array, Rows
from genclass.families.normal.statement import function
from genclass.families.normal.statement.coordinates import CELLS, Named
from genclass.families.normal.statement.likelihoods import Classes, dof_prior
from genclass.mcmc.distributions import Tensor, custom, factorised, register


def observe_classes(stated: ModuleType, prior: Any, estimate: Normal, latent: LatentRows) -> None:
    """`mu`, `cov` and the rows, of normal or Student classes. `estimate` only sets the units."""
    rows = latent.rows
    structure = latent.components.structure
    coordinates = Named(structure, estimate, rows.class_count)
    if callable(prior):
        mu, cov = function.state(prior, structure)
        for name, value, dims in (("mu", mu, CELLS), ("cov", cov, cov_dims(structure))):
            if name not in pm.modelcontext(None):
                pm.Deterministic(name, value, dims=dims)
        cov = factorised(cov) if structure.is_full else cov
    else:
        mu, cov = stated.term(prior).of_constants(coordinates)
    dof = latent.scales and (latent.scales.dof or dof_prior())
    classes = Classes(structure, mu, cov, dof)
    observe_rows(classes, rows)
    if latent.unlabelled is not None:
        observe_unlabelled(latent.unlabelled.X, classes, pt.log(pm.modelcontext(None)["pi"]))


def observe_rows(classes: Classes, rows: Rows) -> None:
    """x | y. The likelihood has a term for each row, or for each cell if `cov` is diagonal."""
    density = Classes.log_density if classes.structure.is_full else Classes.log_cells
    _observe("x", rows.X, "row", classes, rows.codes, density, Classes.draw)


def observe_mixed(name: str, X: Array, dim: str, classes: Classes, log_weights: Tensor) -> None:
    """Rows that may each lie in any of the classes, with these weights (n, K)."""
    _observe(name, X, dim, classes, log_weights, Classes.log_mixture, Classes.draw_mixture)


def observe_unlabelled(X: Array, classes: Classes, log_weights: Tensor) -> None:
    pm.modelcontext(None).add_coord("unlabelled_row", np.arange(len(X)))
    observe_mixed("x_unlabelled", X, "unlabelled_row", classes, log_weights + np.zeros((len(X), 1)))


def _observe(
    name: str,
    X: Array,
    dim: str,
    classes: Classes,
    given: Tensor,
    density: Callable[..., Tensor],
    draw: Callable[..., Tensor],
) -> None:
    """Rows whose `density` and `draw` are methods of `classes` that take `given`."""
    structure = classes.structure
    incomplete = np.isnan(X).any()
    parameters = [given, classes.mu, classes.cov] + [classes.dof] * (classes.dof is not None)

    def log_density(X: Tensor, given: Tensor, *values: Tensor) -> Tensor:
        return density(Classes(structure, *values), X, given, pt.isnan(X) if incomplete else None)

    family = "Normal" if classes.dof is None else "StudentT"
    distribution = custom(
        "Mv" * structure.is_full + family + "Mixture" * (density is Classes.log_mixture),
        int(density is not Classes.log_cells),
        log_density,
        lambda given, *values: draw(Classes(structure, *values), given),
        lambda given, mu, *_: mu[0] + np.zeros(X.shape),
        *parameters,
    )
    # As a tensor, NaN reaches the density; in an array, PyMC would make variables of those cells.
    register(name, distribution, observed=pt.constant(X.astype(float)), dims=(dim, "feature"))
