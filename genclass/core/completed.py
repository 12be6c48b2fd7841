"""Rows with holes or outliers, made fit for normal moments.

NUTS uses the rows themselves. These moments only choose the default prior and the coordinates, for
which the raw ones would not do: holes leave them undefined, and one outlier inflates them.
"""

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from genclass.core.default_prior import complete
from genclass.core.elliptical import Normal, student_log_density
from genclass.core.holes import Holes
from genclass.core.matrices import Diagonal, Matrix, require_dense
from genclass.core.moments import Moments
from genclass.core.priors import ConjugatePrior
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

_STEPS = 25
LIKELY_DOF = np.geomspace(1, 64, 13)


@dataclass(frozen=True, eq=False)
class Completed:
    structure: Structure
    rows: Rows  # with the holes filled, and outliers weighted down
    doubts: tuple[Matrix, ...]  # the scatter that the filled values lack

    @classmethod
    def of(cls, rows: Rows, structure: Structure, dof: Array | None = None) -> "Completed":
        """EM for the posterior mean under the default prior: for normal classes, or for Student
        classes with the likeliest of `dof`.
        """
        K, d = rows.n_classes, rows.X.shape[1]
        require_dense(d, 12 * K)
        holes, (medians, spread) = Holes(rows, structure.pooled), _robust_start(rows)
        model = Normal(medians, (spread,) * len(holes.members))
        for _ in range(_STEPS):
            residuals, doubts = holes.fill(model)
            filled = replace(rows, X=residuals + model.means[rows.codes])
            if dof is not None:
                distances = model.distances(filled.X)[np.arange(len(rows)), rows.codes]
                weights = _weights(distances, d - holes.missing.sum(axis=1), rows.repeats, dof)
                filled = replace(filled, weights=weights)
                # Without one row's worth of spread, a column of mostly equal values collapses.
                doubts = tuple(doubt + spread / len(doubts) for doubt in doubts)
            completed = cls(structure, filled, doubts)
            moments = completed.moments()
            prior = complete(ConjugatePrior(), moments).distribution(structure, K, d)
            model = prior.update(moments).at_mean()
        return completed

    def moments(self, without: int | None = None) -> Moments:
        rows = self.rows if without is None else self.rows[np.arange(len(self.rows)) != without]
        moments = Moments.of(rows, self.structure)
        if not self.doubts:
            return moments
        return replace(moments, scatter=tuple(map(add, self.doubts, moments.scatter)))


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
    """(ν + d) / (ν + distance) for each repeat of a row, scaled so as to keep their number."""
    distances = np.maximum(distances, 0)
    fit = student_log_density(distances, np.zeros(1), dof[:, None], np.maximum(observed, 1))  # type: ignore[arg-type]
    likeliest = dof[(fit @ repeats).argmax()]
    weights = repeats * (likeliest + observed) / (likeliest + distances)
    return weights * (repeats.sum() / weights.sum())
