"""Missing cells filled in once, by predictive mean matching."""

from dataclasses import replace

import numpy as np

from genclass.core.matrices import low_rank
from genclass.core.moments import ratio
from genclass.core.rows import Array, Rows, missing_patterns
from genclass.held_out.content import row_keys

_SWEEPS = 3
_MOST_DONORS = 300
_FEWEST_DONORS = 3  # in a class; with fewer, all the classes give


def imputed(rows: Rows) -> Rows:
    """Each missing cell takes after the row of its class with the nearest predicted value.

    The prediction is the regression on the other features, under a covariance that the classes
    share. Filled cells look like observed ones, so that no model can tell which were missing.
    """
    if not np.isnan(rows.X).any():
        return rows
    order = row_keys(rows).argsort()  # which decides among equal donors
    return replace(rows, X=_filled(rows[order])[order.argsort()])


def _filled(rows: Rows) -> Array:
    missing = np.isnan(rows.X)
    lowest = np.where(missing.all(axis=0), 0, np.fmin.reduce(rows.X))
    span = np.nan_to_num(np.fmax.reduce(rows.X) - lowest)
    Z = np.where(missing, 0, ratio(rows.X - lowest, span))
    members = np.eye(rows.n_classes)[rows.codes].T * rows.repeats
    cells, totals = members @ ~missing, members @ Z
    overall = ratio(totals.sum(axis=0), cells.sum(axis=0))
    means = ((totals + 0.1 * overall) / (cells + 0.1))[rows.codes]
    Z = np.where(missing, means, Z)
    # Columns that are missing together, such as the dummies of one factor, share their donor.
    sets = [
        (columns, observed)
        for columns, observed in missing_patterns(rows.X.T)
        if 0 < len(observed) < len(rows)
    ]
    for sweep in range(_SWEEPS + 1):
        residuals = Z - means
        errors = _errors(residuals, rows.repeats, [columns for columns, _ in sets])
        for (columns, observed), error in zip(sets, errors, strict=True):
            takers = np.flatnonzero(missing[:, columns[0]])
            predicted = Z[:, columns] - error
            if sweep < _SWEEPS:  # damped, since several columns move at once
                Z[np.ix_(takers, columns)] -= 0.7 * error[takers]
                continue
            donors = _donors(predicted, rows.codes, takers, observed)
            # A value that several rows share is copied. Otherwise the donor lends only its error,
            # which keeps strong correlations.
            values = Z[np.ix_(donors, columns)]
            shifted = (predicted[takers] + error[donors]).clip(0, 1)
            is_common = _is_common(Z[np.ix_(observed, columns)], values)
            Z[np.ix_(takers, columns)] = np.where(is_common, values, shifted)
    return np.where(missing, lowest + span * Z, rows.X)


def _errors(residuals: Array, weights: Array, sets: list[Array]) -> list[Array]:
    """For each set of columns, its residuals less their regression on all the other columns."""
    n, d = weights.sum(), residuals.shape[1]
    scaled = residuals * np.sqrt(weights / n)[:, None]
    variances = np.vecdot(scaled.T, scaled.T) + 1e-12
    covariance = low_rank(variances * (d / n) ** 2 + variances * 1e-3, scaled)
    columns = np.concatenate([np.empty(0, int), *sets])
    precision = covariance.solve((columns[:, None] == np.arange(d)).astype(float))
    parts = np.split(precision, np.cumsum([len(own) for own in sets]))
    return [
        np.linalg.solve(part[:, own], part @ residuals.T).T
        for own, part in zip(sets, parts, strict=False)
    ]


def _donors(predicted: Array, codes: Array, takers: Array, observed: Array) -> Array:
    donors = np.empty_like(takers)
    for k in np.unique(codes[takers]):
        own, pool = codes[takers] == k, observed[codes[observed] == k]
        pool = (pool if len(pool) >= _FEWEST_DONORS else observed)[:_MOST_DONORS]
        offered, wanted = predicted[pool], predicted[takers[own]]
        # The nearest few take turns, or rows with one prediction would all have one donor.
        distances = (np.vecdot(offered, offered) - 2 * wanted @ offered.T).round(9)
        nearest = distances.argsort(axis=1, kind="stable")
        turn = np.arange(own.sum())
        donors[own] = pool[nearest[turn, turn % max(len(pool) // 8, _FEWEST_DONORS) % len(pool)]]
    return donors


def _is_common(observed: Array, values: Array) -> Array:
    """Whether each value makes up more than a twentieth of its column."""
    ordered = np.sort(observed, axis=0).T
    counts = [
        column.searchsorted(own, "right") - column.searchsorted(own)
        for column, own in zip(ordered, values.T, strict=True)
    ]
    return np.transpose(counts) > max(len(observed) / 20, 1)
