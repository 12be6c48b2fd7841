"""The models of `to_pymc`: named priors, and rows observed one by one, in the current model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.log_prior import Law
from genclass.core.elliptical import Normal
from genclass.core.matrices import Diagonal
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.mcmc.coordinates import CELLS, Named
from genclass.mcmc.distributions import (
    Tensor,
    custom,
    inverse_wishart,
    multivariate_normal,
    register,
)
from genclass.mcmc.labels import shares
from genclass.mcmc.likelihoods import Classes
from genclass.mcmc.priors import conjugate, function, statement

_MIXTURE = Classes.log_mixture, Classes.draw_mixture


def observe_classes(
    prior: Law | function.PriorFunction,
    structure: Structure,
    estimate: Normal,
    rows: Rows,
    dof: Tensor = None,
    unlabelled: Array | None = None,
) -> None:
    """`mu`, `cov` and x | y, which is Student if it has a `dof`. `estimate` sets the units."""
    coordinates = Named(structure, estimate, rows.class_count)
    if callable(prior):
        mu, cov = function.state(prior, structure)
        for name, value, dims in (("mu", mu, CELLS), ("cov", cov, coordinates.dims)):
            if name not in pm.modelcontext(None):
                pm.Deterministic(name, value, dims=dims)
    else:
        mu, cov = statement(prior).term(prior).of_constants(coordinates)
    classes = Classes(structure, mu, cov, dof)
    observe_rows(classes, rows)
    if unlabelled is not None:
        _observe_unlabelled(classes, unlabelled, pt.log(pm.modelcontext(None)["pi"]))


def observe_mixtures(
    prior: NormalInverseWishart,
    estimate: Normal,
    subclasses: Array,
    concentration: float,
    rows: Rows,
    unlabelled: Array | None = None,
) -> None:
    """Each class a mixture of `subclasses[k]` normals with its covariance, memberships summed out.

    `prior` and `estimate` are of whole classes. A class's weights are Dirichlet(concentration).
    """
    model, structure = pm.modelcontext(None), prior.structure
    owner = np.repeat(np.arange(len(subclasses)), subclasses)
    model.add_coord("subclass", np.arange(len(owner)))
    coordinates, given = Named(structure, estimate, rows.class_count), conjugate.term(prior).data
    cov = coordinates.covariances("cov", inverse_wishart(given["dof"], given["scale_root"]))
    cov = cov if structure.pooled else cov[owner]
    means = multivariate_normal(given["mean"][owner], cov, given["strength"][owner])
    components = Classes(structure, coordinates.means(means, cov, owner), cov)
    log_weights = pt.log(
        shares("weight", np.full(len(owner), concentration), subclasses, "subclass")
    )
    allowed = np.where(rows.codes[:, None] == owner, 0, -np.inf)
    _observe("x", rows.X, "row", components, log_weights + allowed, *_MIXTURE)
    if unlabelled is not None:
        _observe_unlabelled(components, unlabelled, log_weights + pt.log(model["pi"])[owner])


def observe_rows(classes: Classes, rows: Rows) -> None:
    """x | y. The likelihood has a term for each row, or for each cell if `cov` is diagonal."""
    density = Classes.log_density if classes.structure.is_full else Classes.log_cells
    _observe("x", rows.X, "row", classes, rows.codes, density, Classes.draw)


def _observe_unlabelled(classes: Classes, X: Array, log_weights: Tensor) -> None:
    pm.modelcontext(None).add_coord("unlabelled_row", np.arange(len(X)))
    log_weights = log_weights + np.zeros((len(X), 1))
    _observe("x_unlabelled", X, "unlabelled_row", classes, log_weights, *_MIXTURE)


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
    structure, incomplete = classes.structure, np.isnan(X).any()
    parameters = [
        pt.as_tensor(p) for p in (given, classes.mu, classes.cov, classes.dof) if p is not None
    ]

    def log_density(X: Tensor, given: Tensor, *values: Tensor) -> Tensor:
        return density(Classes(structure, *values), X, given, pt.isnan(X) if incomplete else None)

    family = (
        "MvStudentT" if classes.dof is not None else "MvNormal" if structure.is_full else "Normal"
    )
    axes = ",".join(
        f"({','.join(f'a{i}{j}' for j in range(p.ndim))})" for i, p in enumerate(parameters)
    )
    distribution = custom(
        family + "Mixture" * (density is Classes.log_mixture),
        f"{axes}->({'' if density is Classes.log_cells else 'd'})",
        log_density,
        lambda given, *values: draw(Classes(structure, *values), given),
        lambda given, mu, *_: mu[0] + np.zeros(X.shape),
        *parameters,
    )
    # As a tensor, NaN reaches the density; in an array, PyMC would make variables of those cells.
    register(name, distribution, observed=pt.constant(X.astype(float)), dims=(dim, "feature"))


def priors(prior: Any, structure: Structure) -> tuple[Any]:
    return (prior,)


def observe(prior: Any, rows: Rows, structure: Structure, dof: Tensor = None) -> None:
    """`observe_classes`, for callers that have no estimate."""
    moments = Moments.of(rows, Structure(pooled=True, shape="diagonal"))
    spread = (Diagonal(moments.total_variance),) * structure.n_matrices(rows.n_classes)
    observe_classes(prior, structure, Normal(moments.mean, spread), rows, dof)
