"""The multilevel model in PyMC, with an effect for each group and each of its classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import class_coords
from genclass.core.elliptical import Normal
from genclass.core.matrices import Dense
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.structure import POOLED_FULL
from genclass.families.multilevel.densities import COVARIANCES
from genclass.families.multilevel.parameters import Parameters, as_reported
from genclass.families.multilevel.pilot import Pilot, Prior
from genclass.families.normal.statement.coordinates import Named
from genclass.families.normal.statement.generative import observe_rows
from genclass.families.normal.statement.likelihoods import Classes
from genclass.mcmc import sampler
from genclass.mcmc.distributions import (
    Tensor,
    factorised,
    inverse_root,
    inverse_wishart,
    multivariate_normal,
    open_model,
    precision_root,
    register,
)
from genclass.mcmc.labels import model_of_labels
from genclass.models.model import Options


def observe(
    prior: Prior,
    estimate: Parameters,
    rows: Rows,
    groups: tuple[str, Array],
    covariates: tuple[Any, Any],
) -> None:
    """The priors, the effects and x | y, in the current model. `estimate` only sets the units."""
    model = open_model()
    K, d, y = rows.n_classes, prior.mean.shape[1], model["y"]
    order = as_reported(estimate.is_nested)
    matrices: list[Tensor] = [0, 0, 0]
    for i in np.flatnonzero(prior.strengths):
        near = Normal(estimate.theta[0, :K], (Dense(estimate.components[0, order[i]]),))
        count = len(rows) if i == 0 else len(groups[1])
        root = np.linalg.cholesky(prior.strengths[i] * prior.centres[i], upper=True)
        distribution = inverse_wishart(d + 1 + prior.strengths[i], root)
        matrices[i] = Named(POOLED_FULL, near, np.array(count)).covariances(
            COVARIANCES[order[i]], distribution
        )
    pm.Deterministic("cov", sum(matrices), dims=("feature", "other_feature"))

    def coefficients(part: slice) -> Tensor:
        of_a_cell = factorised(matrices[2] + matrices[0] / prior.typical_count)
        return multivariate_normal(prior.mean[part], of_a_cell, prior.mean_strengths[part])

    near = Normal(estimate.theta[0, :K], (Dense(estimate.components[0].sum(axis=0)),))
    mean = Named(POOLED_FULL, near, rows.class_count).means(coefficients(slice(K)), None)[y]
    if rows.covariates is not None:
        names, origin = covariates
        if "covariate" not in model.coords:
            model.add_coord("covariate", names)
        z = pm.Data("covariates", rows.covariates + origin, dims=("row", "covariate"))
        mean += (z - origin) @ register(
            "slope", coefficients(slice(K, None)), dims=("covariate", "feature")
        )
    if rows.groups is not None:
        name, levels = groups
        model.add_coord(f"{name}_level", levels)
        group = pm.Data(name, rows.groups, dims="row")
        kinds = {1: ("group", (), group), 2: ("cell", ("class_label",), (group, y))}
        for i in np.flatnonzero(prior.strengths)[1:]:
            kind, dims, index = kinds[order[i]]
            scores = pm.Normal(f"{kind}_score", dims=(f"{name}_level", *dims, "feature"))
            mean += scores[index] @ inverse_root(precision_root(matrices[i]))
    observe_rows(Classes(POOLED_FULL, mean, matrices[0]), pt.arange(y.shape[0]))


def sample(
    prior: Prior, pilot: Pilot, rows: Rows, options: Options
) -> tuple[Parameters, Convergence]:
    """By NUTS, compiled for each table."""
    rows = rows[positions_in(rows).repeat(rows.copies)]
    start = Parameters.of(pilot.layout, [(pilot.theta, pilot.components)])
    levels = np.arange(pilot.layout.cells.group.max() + 1)
    coords = class_coords(range(rows.n_classes), range(rows.n_features)) | {
        "row": positions_in(rows)
    }
    tables = {"features": ("feature", rows.X)}
    with model_of_labels(rows.codes, tables, rows.class_shares, None, coords) as model:
        observe(prior, start, rows, ("group", levels), (range(len(start.slopes[0])), 0))
    native = sampler.native(model, {}, ["group_score", "cell_score"])
    draws, run = sampler.run(native, {}, options.nuts(target_accept=0.9))
    theta = np.concatenate([draws[name] for name in ("mu", "slope") if name in draws], axis=1)
    components = np.stack([draws.get(name, 0 * draws["cov"]) for name in COVARIANCES], axis=1)
    return replace(start, theta=theta, components=components), run
