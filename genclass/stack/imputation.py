"""Missing cells filled in once, by predictive mean matching."""

from dataclasses import replace

import numpy as np

from genclass.core.matrices import low_rank, squared_norm
from genclass.core.moments import observed_moments, ratio
from genclass.core.rows import Array, Rows, has_gaps, missing_patterns, one_hot
from genclass.held_out.content import distinct_rows

_MOST_DONORS = 300
_MOST_REUSE = 4  # the rows of its class that one observed value may speak for
_FEWEST_DONORS = 3  # in a class; with fewer, all the classes give


def imputed(rows: Rows) -> Rows:
    """Each missing cell takes after the row of its class with the nearest predicted value.

    The prediction is the regression on the other features, under a covariance that the classes
    share. Filled cells look like observed ones, so that no model can tell which were missing.
    """
    if not has_gaps(rows.X):
        return rows
    # Equal rows are filled alike, as a weighted row is. The keys also decide among equal donors.
    first, places = distinct_rows(rows)
    merged = replace(rows[first], weights=np.bincount(places, rows.repeats))
    return replace(rows, X=_filled(merged)[places])


def _filled(rows: Rows) -> Array:
    missing = np.isnan(rows.X)
    observed = observed_moments(rows, pooled=True)
    # Filled cells count as observed, so a class with few values is drawn toward the others.
    trust = np.minimum(_MOST_REUSE * observed.cells / observed.count.clip(1e-9)[:, None], 1)
    means = (observed.grand_mean + trust * (observed.mean - observed.grand_mean))[rows.codes]
    X = np.where(missing, means, rows.X)
    unit = np.sqrt(observed.total_variance)
    # Columns that are missing together, such as the dummies of one factor, share their donor.
    sets = [(c, seen) for c, seen in missing_patterns(rows.X.T) if 0 < len(seen) < len(rows)]
    errors = _errors(ratio(X - means, unit), rows.repeats, [columns for columns, _ in sets])
    for (columns, seen), error in zip(sets, errors, strict=True):
        takers = np.flatnonzero(missing[:, columns[0]])
        predicted = ratio(X[:, columns] - observed.grand_mean[columns], unit[columns]) - error
        donors = _donors(predicted, rows.codes, takers, seen)
        values = X[np.ix_(donors, columns)]
        # A measurement takes only the donor's error, which keeps strong correlations.
        if len(np.unique(X[seen, columns[0]])) > len(seen) / 2:
            values += (predicted[takers] - predicted[donors]) * unit[columns]
        X[np.ix_(takers, columns)] = values
    return X


def _errors(residuals: Array, weights: Array, sets: list[Array]) -> list[Array]:
    """For each set of columns, its residuals less their regression on all the other columns."""
    n = weights.sum()
    d = residuals.shape[1]
    scaled = residuals * np.sqrt(weights / n)[:, None]
    variances = squared_norm(scaled.T) + 1e-12
    covariance = low_rank(variances * (d / n) ** 2 + variances * 1e-3, scaled)
    columns = np.concatenate([np.empty(0, int), *sets])
    precision = covariance.solve(one_hot(columns, d).astype(float))
    parts = np.split(precision, np.cumsum([*map(len, sets)]))
    return [
        np.linalg.solve(part[:, own], part @ residuals.T).T
        for own, part in zip(sets, parts, strict=False)
    ]


def _donors(predicted: Array, codes: Array, takers: Array, observed: Array) -> Array:
    donors = np.empty_like(takers)
    for k in np.unique(codes[takers]):
        own = codes[takers] == k
        pool = observed[codes[observed] == k]
        are_enough = len(pool) >= max(_FEWEST_DONORS, own.sum() / _MOST_REUSE)
        pool = (pool if are_enough else observed)[:_MOST_DONORS]
        offered = predicted[pool]
        wanted = predicted[takers[own]]
        # The nearest few take turns, or rows with one prediction would all have one donor.
        distances = (squared_norm(offered) - 2 * wanted @ offered.T).round(9)
        nearest = distances.argsort(axis=1, kind="stable")
        turn = np.arange(own.sum())
        donors[own] = pool[nearest[turn, turn % max(len(pool) // 8, _FEWEST_DONORS) % len(pool)]]
    return donors
