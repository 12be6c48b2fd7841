"""Calibrate a fit's typicality on its training rows, each scored by a fit without it."""

from dataclasses import replace
from functools import partial

import numpy as np

from genclass.core.bayes.sampled import GOLDEN
from genclass.core.errors import DataError
from genclass.core.lazy import Lazy
from genclass.core.log_space import log_mean_exp
from genclass.core.rows import Array, Rows, n_observed
from genclass.core.typicality.calibration import Calibration
from genclass.core.typicality.oddness import chi_squared_score, has_formula, oddness, surprises
from genclass.core.typicality.unknown import FEWEST_CLASSES, calibration_line, with_classes_hidden
from genclass.held_out.content import subsampled
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import dealt_rows
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Model, Options
from genclass.models.typicality import Typicality

_FOLDS, _FOLDS_OF_NUTS = 20, 5
_LEAST_ROWS, _ENOUGH_REFITTED, _ENOUGH_ROWS = 9, 400, 1000
_SMALL_TABLE, _LARGEST_COPY = 2**20, 2**24  # cells
_FEWER_FEATURES = (1 / 8, 1 / 2)  # shares, for rows with missing cells


def calibrate(
    model: Model, fit: Fit, rows: Rows, options: Options
) -> Calibration | Lazy[Calibration | None] | None:
    """None if the rows are too few, or the densities have no formula for their tails.

    Most fits are never asked for it. So the rows are copied and the work is put off, unless that
    would take too much memory.
    """
    if rows.X.size > _SMALL_TABLE and rows.groups is None and _are_plenty(fit, rows.class_count):
        sample = subsampled(rows, _ENOUGH_ROWS / rows.n_classes)
        return Lazy(lambda: _calibration(sample, _scores(Typicality(fit), sample, 0)))
    if rows.X.size > _LARGEST_COPY:
        return held_out_calibration(model, fit, rows, options)
    return Lazy(partial(held_out_calibration, model, fit, rows.snapshot, options))


def held_out_calibration(
    model: Model, fit: Fit, rows: Rows, options: Options
) -> Calibration | None:
    """By refits on as many folds as hold out enough rows."""
    if not has_formula(Typicality(fit).densities):
        return None
    if fit.has_draws and isinstance(model, BayesianModel) and rows.groups is None:
        return _after_nuts(model, fit, rows, options)
    rows, folds = dealt_rows(rows, _FOLDS_OF_NUTS if fit.has_draws else _FOLDS)
    if rows.groups is None:  # of groups, every one counts
        folds = folds.restricted_to(folds.fold < _FOLDS * _ENOUGH_REFITTED / rows.class_count.sum())
    model = model.settled(fit)
    options = replace(options, rough=True)
    scores = cross_fit(
        lambda train: Typicality(model.fit(rows[train], options)),
        lambda refit, test: _scores(refit, rows[test], folds.fold[test[0]]),
        folds,
        2,
        FEWEST_CLASSES + len(_FEWER_FEATURES) + 1,
        tolerated=DataError,  # the fold took rows that a class cannot do without
    )
    return _calibration(rows, scores)


def _are_plenty(fit: Fit, count: Array) -> bool:
    """Whether holding a row out would move its oddness by under 0.15 standard deviations.

    Estimating a full matrix from n rows adds d²/n to a squared distance, whose spread is √(2d).
    """
    form = fit.form
    d = len(fit.columns.kept)
    for_matrix = count.sum() if form.pooled else count.min()
    return count.min() >= 100 * d**0.5 and (form.shape != "full" or for_matrix >= 5 * d**1.5)


def _scores(within: Typicality, rows: Rows, turn: int) -> Array:
    """The rows' oddness and their number of features, (n, 2, A), with ever more of the features.
    Which those are changes with the `turn`. Before them stands the result of `with_classes_hidden`.
    """
    X = within.fit.seen(rows.X)
    # Multiples of the golden ratio are spread evenly, and follow no period that the columns have.
    place = (np.arange(X.shape[1]) + turn * X.shape[1]) * GOLDEN % 1
    tables = [np.where(place < share, X, np.nan) for share in (*_FEWER_FEATURES, 1)]
    scores = np.transpose(
        [
            [oddness(within.densities, Z, rows.codes) for Z in tables],
            [*map(n_observed, tables)],
        ],
        (2, 0, 1),
    )
    return np.dstack([with_classes_hidden(within.fit.inner.normal, X, rows.codes), scores])


def _after_nuts(model: BayesianModel, fit: Fit, rows: Rows, options: Options) -> Calibration | None:
    """Refits would take minutes. So importance sampling finds what each row's log density owes to
    the row itself, and twice that is added to its χ².
    """
    within = Typicality(fit)
    sample = subsampled(rows, _ENOUGH_ROWS / rows.n_classes)
    X = within.fit.seen(sample.X)
    total = surprises(within.densities, X, sample.codes).sum(axis=1)
    d = n_observed(X)
    for run, _, log_weights in BayesianModel.importance_terms(model, fit, sample, options):
        total[run] += 2 * (log_mean_exp(log_weights) + log_mean_exp(-log_weights))
    hidden = with_classes_hidden(fit.inner.normal, X, sample.codes)
    return _calibration(sample, np.dstack([hidden, np.c_[chi_squared_score(total, d), d]]))


def _calibration(rows: Rows, scores: Array) -> Calibration | None:
    """From `_scores`, which are NaN for the rows that were not held out."""
    scored = np.flatnonzero(scores[:, 1, -1] > 0)
    copies = rows.copies[scored]  # as repeats, but in no greater number than is of use
    scored = scored.repeat(
        np.ceil(copies * min(1, 10 * _ENOUGH_ROWS / max(copies.sum(), 1))).astype(int)
    )
    if len(scored) < _LEAST_ROWS:
        return None
    hidden, scores = np.split(scores[scored], [FEWEST_CLASSES], axis=2)
    values, widths = scores.transpose(1, 2, 0)
    is_telling = widths.mean(axis=1) >= min(2.5, widths[-1].mean())
    result = Calibration.of(
        values[is_telling], widths[is_telling], rows.codes[scored], rows.n_classes
    )
    return replace(result, unknown=calibration_line(hidden))
