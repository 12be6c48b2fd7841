"""The covariances that maximise the restricted likelihood."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from genclass.core.columns import dependent_columns
from genclass.core.errors import NotEstimableError
from genclass.core.matrices import Dense
from genclass.core.rows import Array
from genclass.families.multilevel.marginal import Marginal
from genclass.families.multilevel.pilot import Pilot


def by_reml(pilot: Pilot, rough: bool) -> tuple[Array, Array]:
    """Θ, and the covariances (3, d, d). W is unshrunk, unless it would be singular: it then gets
    the rows of its default prior.
    """
    layout, d = pilot.layout, pilot.layout.d
    _require_slopes(pilot)
    present = np.flatnonzero(layout.dof)
    dof = layout.dof[0] - (len(layout.scatter) - d)
    smallest = linalg.eigvalsh(layout.scatter[:d, :d], pilot.components[0])[0]  # in rows
    is_singular = dof < d or (layout.dof[2] > 0 and smallest < 1e-6)
    added = float(np.array(pilot.within.covariance_strength)) * is_singular
    layout = replace(
        layout,
        scatter=layout.scatter + np.pad(added * pilot.within_centre, (0, len(layout.scatter) - d)),
    )
    # Each covariance is R F Fᵀ Rᵀ. In these units, the deviance is about equally curved in all F.
    unit = np.sqrt(layout.dof[present])[:, None, None]
    roots = np.linalg.cholesky(pilot.components[present]) / unit

    def components(factors: Array) -> Array:
        result = np.zeros((3, d, d))
        result[present] = factors @ factors.mT
        return result

    def deviance(values: Array) -> tuple[float, Array]:
        factors = roots @ values.reshape(roots.shape)
        marginal = Marginal(layout, components(factors), pilot.theta)
        found, expected = marginal.scores(theta := marginal.coefficients())
        expected[0] += added * np.eye(d)
        slopes = marginal.basis @ (expected - found)[present] @ marginal.basis.T
        value = marginal.deviance(theta) + 2 * added * np.linalg.slogdet(marginal.back)[1]
        return value, 2 * (roots.mT @ slopes @ factors).ravel()

    options = {"ftol": 0, "gtol": 3e-2 if rough else 1e-5, "maxiter": 500}
    best = optimize.minimize(
        deviance, (unit * np.eye(d)).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    result = components(roots @ best.x.reshape(roots.shape))
    marginal = Marginal(layout, result, pilot.theta)
    return marginal.coefficients() @ marginal.back, result


def _require_slopes(pilot: Pilot) -> None:
    layout, d = pilot.layout, pilot.layout.d
    gram = layout.design.T * layout.cells.count @ layout.design
    gram[layout.n_classes :, layout.n_classes :] += layout.scatter[d:, d:]
    if len(dependent_columns(Dense(gram).select(np.flatnonzero(gram.diagonal())))):
        raise NotEstimableError(
            "A covariate is determined by the class and the other covariates, so its effect has no "
            "estimate. Leave it out, or use BayesianMultilevelDA."
        )
