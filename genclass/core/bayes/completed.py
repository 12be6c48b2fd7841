"""Rows with holes or outliers, made fit for normal moments.

NUTS uses the rows themselves. These moments only choose the default prior and the coordinates, for
which the raw ones would not do: holes leave them undefined, and one outlier inflates them.
"""

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from genclass.core.bayes.default_prior import complete
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.elliptical import Normal, student_log_density
from genclass.core.matrices import Diagonal, Matrix, require_dense
from genclass.core.moments import Moments
from genclass.core.plug_in.holes import Holes
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

_STEPS = 25
LIKELY_DOF = np.geomspace(1, 64, 13)


@dataclass(frozen=True, eq=False)
class Completed:
    structure: Structure
    rows: Rows  # with the holes filled, and outliers weighted down
    doubts: tuple[Matrix, ...] = ()  # the scatter that the filled values lack
    # One row's worth of spread. Without it, a column of mostly equal values has its other values
    # weighted down to nothing, and the prior would expect no variance there.
    floor: tuple[Matrix, ...] = ()
    stretch: float = 1.0  # the mean weight, which is taken out of `rows` so as to keep their number

    @classmethod
    def of(cls, rows: Rows, structure: Structure, dof: Array | None = None) -> "Completed":
        """EM for the posterior mean under the default prior: for normal classes, or for Student
        classes with the likeliest of `dof`.
        """
        K, d = rows.n_classes, rows.X.shape[1]
        require_dense(d, 12 * K)
        holes, (medians, spread) = Holes(rows, structure.pooled), _robust_start(rows)
        model = Normal(medians, (spread,) * len(holes.members))
        G, stretch = len(model.matrices), 1.0
        gain, slack = np.ones(1), np.zeros(K)
        floor = () if dof is None else (spread / G,) * G
        for _ in range(_STEPS):
            residuals, doubts = holes.fill(model)
            filled = replace(rows, X=residuals + model.means[rows.codes])
            if dof is not None:
                expected = np.maximum(model.distances(filled.X), 0) * gain + slack
                distances = expected[np.arange(len(rows)), rows.codes]
                weights = _weights(distances, d - holes.missing.sum(axis=1), rows.repeats, dof)
                stretch = float(np.average(weights, weights=rows.repeats))
                filled = replace(filled, weights=rows.repeats * weights / stretch)
            completed = cls(structure, filled, doubts, floor, stretch)
            moments = completed.moments()
            prior = complete(ConjugatePrior(), _plus(moments, floor)).distribution(structure, K, d)
            posterior = prior.update(moments)
            model = posterior.at_mean()
            # A distance is larger on average over the posterior than at its mean.
            gain, slack = (
                (posterior.dof / posterior.strength)[:, 0],
                d / posterior.mean_strength[:, 0],
            )
        return completed

    def moments(self) -> Moments:
        moments = Moments.of(self.rows, self.structure)
        scatter = tuple(matrix * self.stretch for matrix in moments.scatter)
        return _plus(replace(moments, scatter=scatter), self.doubts)

    def for_prior(self, without: int | None = None) -> Moments:
        """The moments from which to choose a prior, if need be without one row."""
        others = replace(self, rows=self.rows[np.arange(len(self.rows)) != without])
        return _plus(others.moments(), self.floor)


def _plus(moments: Moments, scatter: tuple[Matrix, ...]) -> Moments:
    return (
        replace(moments, scatter=tuple(map(add, scatter, moments.scatter))) if scatter else moments
    )


def _robust_start(rows: Rows) -> tuple[Array, Diagonal]:
    """The class medians, and variances from the median of the deviations that are not zero."""
    overall = np.nanmedian(rows.X, axis=0)
    medians = np.array([_median(rows.X[rows.codes == k], overall) for k in range(rows.n_classes)])
    deviations = np.abs(rows.X - medians[rows.codes])
    typical = _median(np.where(deviations > 0, deviations, np.nan), np.nanstd(rows.X, axis=0))
    return medians, Diagonal((1.4826 * typical) ** 2)


def _median(X: Array, default: Array) -> Array:
    """Of each column, or `default` where it has no value."""
    return np.nanmedian(np.vstack([X, np.where(np.isnan(X).all(axis=0), default, np.nan)]), axis=0)


def _weights(distances: Array, observed: Array, repeats: Array, dof: Array) -> Array:
    """(ν + d) / (ν + distance) for each row, with the likeliest ν."""
    fit = student_log_density(distances, np.zeros(1), dof[:, None], np.maximum(observed, 1))
    likeliest = dof[(fit @ repeats).argmax()]
    return (likeliest + observed) / (likeliest + distances)
