"""Multivariate t classes by EM, with missing cells or without.

A t variable is a normal one whose row has a gamma-distributed precision. Given the row, that has
mean u = (ν + cells) / (ν + distance), so each step takes moments in which far rows count little.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from genclass.core.columns import dependent_columns
from genclass.core.elliptical import Normal, Student
from genclass.core.errors import NotEstimableError
from genclass.core.matrices import Dense, Matrix
from genclass.core.moments import Moments
from genclass.core.naive.tally import Tally
from genclass.core.plug_in.em import plug_in_moments, ridge_rows, with_ridge
from genclass.core.plug_in.estimates import degrees_of_freedom, estimate
from genclass.core.plug_in.fixed_point import settle
from genclass.core.plug_in.holes import Holes
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure

DOF_RANGE = (1.0, 1000.0)
_COLLAPSED = 1e-8  # a squared scale, as a share of the variance


def fit_student(rows: Rows, pooled: bool, ddof: float, dof: float | None) -> Student:
    """Maximum likelihood, with the scale matrices then multiplied by n / (n − ddof per mean)."""
    structure, K = Structure(pooled, "full"), rows.n_classes
    calm = tempered(rows)
    start = estimate(plug_in_moments(calm, structure, ddof, None), ddof)
    rows = rows[np.argsort(_wildness(rows), kind="stable")]
    rows = replace(rows, X=rows.X - start.means[rows.codes])
    holes, repeats = Holes(rows, pooled), rows.repeats
    cells = (~holes.missing).sum(axis=1)
    counted = replace(Moments.empty(structure, K, 1), cells=rows.class_count[:, None])
    count = degrees_of_freedom(counted, 0)[:, 0]
    ridges = ridge_rows(calm, structure) / count * holes.missing.any()

    def expect(model: Normal) -> tuple[Array, tuple[Matrix, ...], Array, float]:
        residuals, doubts = holes.fill(model)
        distance = np.empty(len(rows))
        for matrix, members in zip(model.matrices, holes.members, strict=True):
            distance[members] = matrix.distance(residuals[members])
        return residuals, doubts, distance, dof or likeliest_dof(distance, cells, repeats)

    def step(model: Normal) -> Normal:
        residuals, doubts, distance, nu = expect(model)
        weights = repeats * (nu + cells) / (nu + distance)
        moments = Moments.of(replace(rows, X=residuals, weights=weights), structure)
        # The weights average 1 at the maximum. Dividing by their sum gets there much sooner.
        totals = degrees_of_freedom(moments, 0)[:, 0]
        matrices = []
        for g, (scatter, doubt) in enumerate(zip(moments.scatter, doubts, strict=True)):
            variances = start.matrices[g].diagonal
            scale = with_ridge((scatter + doubt) / totals[g], ridges[g], _COLLAPSED * variances)
            _require_spread(scale, variances, None if pooled else g)
            matrices.append(scale)
        return Normal(model.means + moments.mean, tuple(matrices))

    matrices = tuple(Dense(matrix.dense()) for matrix in start.matrices)
    model = settle(step, Normal(np.zeros_like(start.means), matrices))
    factors = count / degrees_of_freedom(counted, ddof)[:, 0]
    scales = tuple(matrix * factor for matrix, factor in zip(model.matrices, factors, strict=True))
    return Student(
        start.means + model.means, scales, np.full(K, expect(model)[3], float), np.ones(K)
    )


def likeliest_dof(distance: Array, cells: Array, repeats: Array) -> float:
    """The ν in `DOF_RANGE` that maximises the likelihood of these squared distances."""
    rows_by_size = np.bincount(cells, repeats)
    sizes = np.arange(len(rows_by_size))

    def slope(log_dof: float) -> float:
        nu = np.exp(log_dof)
        constant = rows_by_size @ (special.digamma((nu + sizes) / 2) - special.digamma(nu / 2))
        return constant + repeats @ ((distance - cells) / (nu + distance) - np.log1p(distance / nu))

    low, high = np.log(DOF_RANGE)
    if slope(high) >= 0:
        return DOF_RANGE[1]
    if slope(low) <= 0:
        return DOF_RANGE[0]
    return float(np.exp(optimize.brentq(slope, low, high, xtol=1e-13)))


def tempered(rows: Rows) -> Rows:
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
            lower, median, upper = tally.quantiles(np.array([0.25, 0.5, 0.75]))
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
