"""Classes that are mixtures of normal subclasses, with each row's subclass summed out.

The subclasses of a class share its covariance and its prior, and have Dirichlet weights.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.elliptical_draws import EllipticalDraws, as_draws, class_coords
from genclass.core.elliptical import Normal
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.components import SUBCLASS_CONCENTRATION
from genclass.core.rows import Array, has_gaps, positions_in
from genclass.families.normal.statement import conjugate
from genclass.families.normal.statement.coordinates import Named
from genclass.families.normal.statement.generative import observe_mixed, observe_unlabelled
from genclass.families.normal.statement.likelihoods import Classes
from genclass.mcmc import sampler
from genclass.mcmc.distributions import (
    Tensor,
    from_precision_root,
    inverse_wishart,
    multivariate_normal,
    open_model,
    precision_root,
)
from genclass.mcmc.labels import labelled, shares
from genclass.mcmc.sampler import Draws, Settings


def observe_mixtures(prior: NormalInverseWishart, estimate: Normal, latent: LatentRows) -> None:
    """`mu`, `cov`, `weight` and x | y in the current model. `prior` is of whole classes."""
    subclasses, log_weights = _state(prior, estimate, latent)
    X, y = labelled()
    observe_mixed("x", X, "row", subclasses, log_weights + _own_class(y, latent))
    if latent.unlabelled is not None:
        log_pi = pt.log(open_model()["pi"])[latent.components.class_of]
        observe_unlabelled(latent.unlabelled.X, subclasses, log_weights + log_pi)


def sample_mixtures(
    prior: NormalInverseWishart, estimate: Normal, latent: LatentRows, settings: Settings
) -> tuple[EllipticalDraws, Convergence]:
    """Compiled for each table, and checked on what does not depend on the subclasses' order."""
    rows, rest, (K, d) = latent.rows, latent.unlabelled, prior.mean.shape
    owner = latent.components.class_of

    def build() -> None:
        subclasses, log_weights = _state(prior, estimate, latent)

        def log_density(X: Array, log_weights: Tensor) -> Tensor:
            missing = pt.as_tensor(np.isnan(X)) if has_gaps(X) else None
            return subclasses.log_mixture(pt.as_tensor(X), log_weights, missing)

        own = _own_class(rows.codes, latent)
        pm.Potential("x", rows.repeats * log_density(rows.X, log_weights + own))
        if rest is not None:
            pi = rest.class_prior
            if rest.concentration is not None:
                pi = shares("pi", rest.concentration + rows.class_count, [K], "class_label")
            pm.Potential("x_unlabelled", log_density(rest.X, log_weights + pt.log(pi)[owner]))

    def unordered(draws: Draws) -> list[Array]:
        weighted = draws["weight"][..., None] * draws["mu"]
        return [draws["cov"], latent.components.by_class(weighted, 1)]

    model = sampler.compiled(build, {}, class_coords(range(K), range(d)))
    kept, convergence = sampler.run(model, {}, replace(settings, target_accept=0.9), unordered)
    others: dict[str, Any] = {"pi": (("class_label",), kept["pi"])} if "pi" in kept else {}
    draws = as_draws(prior.structure, kept["mu"], kept["cov"], others)
    return replace(
        draws, tied=True, subclasses=latent.components.subclasses, weights=kept["weight"]
    ), convergence


def _state(
    prior: NormalInverseWishart, estimate: Normal, latent: LatentRows
) -> tuple[Classes, Tensor]:
    """The subclasses, and their log weights."""
    structure = prior.structure
    owner = latent.components.class_of
    given = conjugate.term(prior).data
    open_model().add_coord("subclass", positions_in(owner))
    coordinates = Named(structure, estimate, latent.rows.class_count)
    cov = coordinates.covariances("cov", inverse_wishart(given["dof"], given["scale_root"]))
    cov = cov if structure.pooled else from_precision_root(precision_root(cov)[owner])
    means = multivariate_normal(given["mean"][owner], cov, given["strength"][owner])
    concentration = np.full(len(owner), SUBCLASS_CONCENTRATION)
    weight = shares("weight", concentration, latent.components.subclasses, "subclass")
    return Classes(structure, coordinates.means(means, cov, owner), cov), pt.log(weight)


def _own_class(codes: Tensor, latent: LatentRows) -> Tensor:
    """The log of whether each row may lie in each subclass."""
    return pt.where(pt.eq(codes[:, None], latent.components.class_of), 0.0, -np.inf)
