"""Coordinates in which the log-spline posterior is nearly standard normal, whatever τ is.

With θ = (slope, precision, w), they take the normal approximation of all but w's prior, and factor
it as p(precision | τ) p(w | precision, τ) p(slope | precision, w). On the principal axes of w, its
prior adds 1/τ² to a diagonal, so NUTS can follow τ without solving a system, and meets no funnel.
"""

import numpy as np

from genclass.core.rows import Array
from genclass.core.spline_fit import Binned, widths
from genclass.core.splines import design


def whitening(binned: Binned) -> dict[str, Array]:
    """The arguments of the PyMC model. The densities lie on the last axis, for long inner loops."""
    theta, tau, gradient, curvature = binned.laplace()
    pull = gradient + np.matvec(curvature, theta)  # the curvature times the mean
    # Integrate the slope out.
    slope_curvature, lean = curvature[:, 0, 0], curvature[:, 0, 1:] / curvature[:, :1, 0]
    rest = curvature[:, 1:, 1:] - lean[:, :, None] * curvature[:, None, 0, 1:]
    rest_pull = pull[:, 1:] - lean * pull[:, :1]
    information, axes = np.linalg.eigh(rest[:, 1:, 1:])
    terms = design(binned.z)
    totals = np.vecmat(binned.counts, terms)
    arguments = {
        "z": binned.z,
        "width": widths(binned.z),
        "peak": np.matvec(terms, theta).max(axis=1),
        "axes": axes,
        "by_axis": np.stack(
            [
                information.clip(0),
                *np.vecmat([rest_pull[:, 1:], rest[:, 0, 1:], lean[:, 1:], totals[:, 2:]], axes),
            ],
            axis=-1,
        ),
        "data": np.column_stack([binned.counts.sum(axis=1), totals[:, :2]]),
        "prior": np.column_stack([binned.mean, binned.strength, binned.shape, binned.rate]),
        "near": np.column_stack(
            [
                np.log(tau / (binned.roughness - tau)),
                rest[:, 0, 0],
                rest_pull[:, 0],
                pull[:, 0] / slope_curvature,
                lean[:, 0],
                (slope_curvature * theta[:, 1]) ** -0.5,
            ]
        ),
        "most": np.array(binned.roughness),
    }
    return {name: np.array(values.T, order="C") for name, values in arguments.items()}
