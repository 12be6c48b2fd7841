"""Coordinates in which the log-spline posterior is nearly standard normal, whatever τ is.

With θ = (slope, precision, w), they take the normal approximation of all but w's prior, and factor
it as p(precision | τ) p(w | precision, τ) p(slope | precision, w). On the principal axes of w, its
prior adds 1/τ² to a diagonal, so NUTS can follow τ without solving a system, and meets no funnel.
"""

import numpy as np

from genclass.core.moments import ratio
from genclass.core.rows import Array
from genclass.families.naive.kernel.spline_fit import Binned, widths
from genclass.families.naive.kernel.splines import design


def whitening(binned: Binned) -> tuple[dict[str, Array], Array]:
    """The arguments of the PyMC model, and the principal axes (D, M, M) as columns."""
    theta, tau, gradient, curvature = binned.laplace()
    pull = gradient + np.matvec(curvature, theta)  # the curvature times the mean
    # Integrate the slope out.
    slope_curvature, lean = curvature[:, 0, 0], curvature[:, 0, 1:] / curvature[:, :1, 0]
    rest = curvature[:, 1:, 1:] - lean[:, :, None] * curvature[:, None, 0, 1:]
    rest_pull = pull[:, 1:] - lean * pull[:, :1]
    information, axes = np.linalg.eigh(rest[:, 1:, 1:])
    by_axis = np.vecmat([rest_pull[:, 1:], rest[:, 0, 1:], lean[:, 1:]], axes)

    # With terms measured from their means over the rows, the likelihood is Z^−n alone.
    terms, size = design(binned.z), binned.counts.sum(axis=1)
    terms -= np.vecmat(ratio(binned.counts, size[:, None]), terms)[:, None]
    terms[..., 2:] = terms[..., 2:] @ axes
    near = [
        *(np.log(tau / (binned.roughness - tau)), rest[:, 0, 0], rest_pull[:, 0]),
        *(pull[:, 0] / slope_curvature, lean[:, 0], (slope_curvature * theta[:, 1]) ** -0.5),
    ]
    arguments = {
        "terms": terms.mT,
        "offsets": np.log(widths(binned.z)),
        "size": size,
        "by_axis": np.array([information.clip(0), *by_axis]).mT,
        "prior": np.array([binned.mean, binned.strength, binned.shape, binned.rate]),
        "near": np.array(near),
        "most": np.array(binned.roughness),
    }
    return arguments, axes
