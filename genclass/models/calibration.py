"""A fit's typicality, and its calibration on the training rows as if they were held out."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from genclass.core.bayes.sampled import log_mean_exp
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Elliptical, IndependentStudent, Normal
from genclass.core.errors import DataError
from genclass.core.leverage import Leverage
from genclass.core.naive.product import ProductDensities
from genclass.core.oddness import (
    chi_squared_score,
    has_formula,
    oddness,
    sampling_distribution,
    simulated_oddness,
    surprises,
)
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.typicality import LEAST_ROWS, Calibration, calibration_sample, thinned
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Model, Options

# The oddness of some training rows, on the columns in use, had they been left out.
type HeldOut = Callable[[Rows], Array]

_FOLDS, _ENOUGH_ROWS = 5, 400
_LARGE_TABLE = 20_000  # rows


@dataclass(frozen=True, eq=False)
class Typicality:
    """How rows sit in the classes of a fit. X has all columns; `codes` gives each row a class."""

    fit: Fit

    @cached_property
    def densities(self) -> ClassDensities:
        """Those nearest to the fit's whose tail probability has a formula, if any has."""
        fit, densities = self.fit, self.fit.densities
        if (fit.has_draws or not has_formula(densities)) and has_formula(fit.estimate):
            densities = fit.estimate
        if isinstance(densities, ProductDensities) and len(densities.parts) == 1:
            (densities,) = densities.parts.values()
        if isinstance(densities, Normal) and fit.moments and not fit.posterior:
            return sampling_distribution(densities, fit.moments_in_use)
        return densities

    def in_class(self, X: Array, codes: Array) -> Array:
        """The share of the class's members that are at least as unusual, (n,)."""
        return self._by_block(self._in_class, X, codes)

    def in_every_class(self, X: Array, n_classes: int) -> Array:
        """The same for each class, (n, K)."""
        result, every = np.empty((len(X), n_classes)), np.arange(n_classes)
        for run in blocks(len(X), X.shape[1] * n_classes // 16, least=32):
            rows = X[run].repeat(n_classes, axis=0)
            result[run].flat = self.in_class(rows, np.resize(every, len(rows)))
        return result

    def oddest_column(self, X: Array, codes: Array) -> Array:
        """The one whose value is least expected, given the row's others; −1 if all are missing."""

        def oddest(X: Array, codes: Array) -> Array:
            values = np.where(np.isnan(X), -np.inf, surprises(self.densities, X, codes))
            columns = self.fit.columns.kept[values.argmax(axis=1)]
            return np.where(np.isnan(X).all(axis=1), -1, columns)

        return self._by_block(oddest, X, codes)

    def _in_class(self, X: Array, codes: Array) -> Array:
        calibration, n_observed = self.fit.calibration, (~np.isnan(X)).sum(axis=1)
        if calibration:
            scores = calibration(oddness(self.densities, X, codes), codes, n_observed)
        elif isinstance(self.densities, Elliptical | IndependentStudent) and not self.fit.has_draws:
            scores = oddness(self.densities, X, codes)
        else:  # the other formulas hold only with a calibration
            scores = simulated_oddness(self.fit.densities, X, codes)
        return np.where(n_observed > 0, special.ndtr(-scores), 1.0)

    def _by_block(self, work: Callable[[Array, Array], Array], X: Array, codes: Array) -> Array:
        def on_block(run: slice) -> Array:
            require_finite(X[run])
            with np.errstate(over="ignore", invalid="ignore"):
                return work(self.fit.columns.take(X[run]).astype(float, copy=False), codes[run])

        least = 4 * min(d := X.shape[1], 500)  # to outweigh the cost of inverting a matrix
        return np.concatenate(in_threads(on_block, blocks(len(X), d // 4, least)))


def calibrate(model: Model, fit: Fit, rows: Rows, options: Options) -> Calibration | None:
    """From the rows of the fit. It is None if they are too few, or the densities are unknown."""
    densities, picked = Typicality(fit).densities, calibration_sample(rows)
    X = fit.columns.take(rows.X[picked]).astype(float, copy=False)
    if len(seen := np.flatnonzero(~np.isnan(X).all(axis=1))) < LEAST_ROWS:
        return None
    picked, d = picked[seen], X.shape[1]
    sample = replace(rows[picked], X=X[seen])
    if isinstance(densities, Elliptical | IndependentStudent):
        leverage = Leverage.of(densities, rows, sample, fit.columns.kept, fit.parameters.get("dof"))
        scores, is_safe = leverage.oddness(sample)
        if is_safe or fit.run:
            return _learnt(fit, sample, scores, lambda sample: leverage.oddness(sample)[0])
    elif not has_formula(densities):
        return None
    elif fit.run and isinstance(model, BayesianModel):
        total = surprises(densities, sample.X, sample.codes).sum(axis=1)
        total += 2 * _optimism(model, fit, rows[picked], options)
        return Calibration.of(
            [(sample, chi_squared_score(total, (~np.isnan(X[seen])).sum(axis=1)))]
        )
    if len(rows) < _LARGE_TABLE and rows.class_count.min() < 100 * d:
        return _by_folds(model, fit, rows, picked, options)
    # Among so many rows, one hardly moves the fit.
    held_out = partial(_oddness, densities)
    return _learnt(fit, sample, held_out(sample), held_out)


def _learnt(fit: Fit, sample: Rows, scores: Array, held_out: HeldOut) -> Calibration:
    """If the model's own scores are far off, they are also calibrated with fewer features."""
    whole, d = Calibration.of([(sample, scores)]), sample.X.shape[1]
    shares = [share for share in (1 / 8, 1 / 2) if share * d >= 2.5]
    if not shares or whole.departure < 0.3:
        return whole
    fewer = [thinned(sample, share, by_row=fit.form.shape != "full") for share in shares]
    return Calibration.of([*((rows, held_out(rows)) for rows in fewer), (sample, scores)])


def _by_folds(
    model: Model, fit: Fit, rows: Rows, picked: Array, options: Options
) -> Calibration | None:
    count = int(np.clip(_FOLDS * len(picked) / rows.class_count.sum(), 1, _FOLDS) + 0.99)
    folds, tested = [], []
    for fold in (picked[start::count] for start in range(count)):
        weights = rows.repeats - np.bincount(fold, minlength=len(rows))
        others = replace(rows, weights=weights)[weights > 0]
        if rows.weights is None:
            others = replace(others, weights=None)
        try:
            with warnings.catch_warnings(action="ignore"):  # the whole fit has given them
                refit = model.fit(others, options)
        except DataError:  # the fold took rows that a class cannot do without
            continue
        columns = np.searchsorted(fit.columns.kept, refit.columns.kept)
        if np.isin(refit.columns.kept, fit.columns.kept).all():
            folds.append((Typicality(refit).densities, columns, len(fold)))
            tested.append(fold)
        if sum(map(len, tested)) >= _ENOUGH_ROWS:
            break
    if sum(map(len, tested)) < LEAST_ROWS:
        return None

    def held_out(sample: Rows) -> Array:
        ends = np.cumsum([0, *map(len, tested)])
        parts = zip(folds, ends, strict=False)
        return np.concatenate([_oddness(f, sample[i : i + n].on(c)) for (f, c, n), i in parts])

    sample = fit.in_use(rows[np.concatenate(tested)])
    sample = replace(sample, X=sample.X.astype(float))
    return _learnt(fit, sample, held_out(sample), held_out)


def _oddness(densities: ClassDensities, rows: Rows) -> Array:
    return oddness(densities, rows.X, rows.codes)


def _optimism(model: BayesianModel, fit: Fit, rows: Rows, options: Options) -> Array:
    """How much each row's log density owes to the row itself, by importance sampling."""
    result = np.zeros(len(rows))
    for run, factor, _ in model.importance_terms(fit, rows, options):
        own = factor[rows.codes[run], np.arange(factor.shape[1])]
        result[run] += log_mean_exp(own) + log_mean_exp(-own)
    return result
