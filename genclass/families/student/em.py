"""Multivariate t classes by maximum likelihood."""

from dataclasses import replace
from operator import mul

import numpy as np

from genclass.core.columns import dependent_columns
from genclass.core.elliptical import Elliptical, normal_or_student
from genclass.core.errors import NotEstimableError
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.em import settle
from genclass.core.latent.scales import Scales
from genclass.core.matrices import Matrix
from genclass.core.plug_in.estimates import degrees_of_freedom, estimate
from genclass.core.rows import Array, Rows, has_gaps
from genclass.core.structure import Structure
from genclass.core.tally import Tally
from genclass.families.normal.em import plug_in_moments, ridge_rows, with_ridge

_COLLAPSED = 1e-8  # a squared scale, as a share of the variance


def fit_student(
    rows: Rows, structure: Structure, ddof: float, dof: float | None, rough: bool
) -> Elliptical:
    """Maximum likelihood, with the scale matrices then multiplied by n / (n − ddof per mean)."""
    calm = with_outliers_capped(rows)
    normal = estimate(plug_in_moments(calm, structure, ddof, None, None, rough), ddof)
    centred = replace(rows, X=rows.X - normal.means[rows.codes])
    latent = LatentRows(centred, Components.one_each(structure, rows.n_classes), scales=Scales(dof))
    count = structure.pool(rows.class_count, 1)
    ridges = ridge_rows(calm, structure) / count if has_gaps(rows.X) else 0 * count

    def maximise(completion: Completion) -> Parameters:
        # The weights average 1 at the maximum. Dividing by their sum gets there much sooner.
        moments = completion.moments
        matrices = []
        for g, total in enumerate(degrees_of_freedom(moments, 0)[:, 0]):
            variances = normal.matrices[g].diagonal
            scale = with_ridge(moments.scatter[g] / total, ridges[g], _COLLAPSED * variances)
            _require_spread(scale, variances, None if structure.pooled else g)
            matrices.append(scale)
        return latent.parameters(moments.mean, matrices, rows.class_count)

    start = latent.parameters(np.zeros_like(normal.means), normal.matrices, rows.class_count)
    fitted = settle(latent, maximise, start, rough)
    factors = count / structure.pool(rows.class_count - ddof, 1)
    scales = tuple(map(mul, fitted.matrices, factors))
    return normal_or_student(normal.means + fitted.means, scales, latent.expect(fitted).dof)


def with_outliers_capped(rows: Rows) -> Rows:
    """The rows, weighted so that none counts for more than one 30 quartile ranges from the median.

    Unweighted, a single wild row would make all columns look like multiples of one another.
    """
    wildness = _wildness(rows)
    if wildness.max() == 1:
        return rows
    weights = rows.repeats / wildness**2
    totals = np.bincount(rows.codes, weights, rows.n_classes)
    rows = replace(rows, weights=weights * (rows.class_count / totals)[rows.codes])
    return rows[np.argsort(wildness, kind="stable")]


def _wildness(rows: Rows) -> Array:
    """At least 1. Sort by it before taking moments, which are measured from a class's first row."""
    wildness = np.ones(len(rows))
    for column in rows.X.T:
        tally = Tally.of(column, rows.weights)
        if len(tally.values) > 1:
            lower, median, upper = tally.quartiles
            if upper > lower:
                wildness = np.fmax(wildness, np.abs(column - median) / (30 * (upper - lower)))
    return np.minimum(wildness, 1e150)


def _require_spread(scale: Matrix, variances: Array, code: int | None) -> None:
    """Where most rows lie in a subspace, the likelihood grows without end as the scale flattens."""
    flat = np.flatnonzero(scale.diagonal < _COLLAPSED * variances)
    if len(columns := np.union1d(flat, dependent_columns(scale))):
        where = "the classes" if code is None else "class {label}"
        raise NotEstimableError(
            f"The t likelihood has no maximum: in most rows of {where}, {{columns}} "
            f"{'is' if len(columns) == 1 else 'are'} constant or determined by other columns, so "
            f"the scale collapses. Use {'' if code is None else 'pooled=True, '}a larger dof or "
            "RDA, or leave those columns out.",
            code,
            columns,
        )
