"""A fit's typicality, and its calibration on the training rows as if they were held out."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Elliptical, IndependentStudent, Normal
from genclass.core.errors import DataError, collected_warnings
from genclass.core.latent.mixtures import NormalMixture
from genclass.core.layout import gather
from genclass.core.log_space import log_mean_exp
from genclass.core.moments import ratio
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.typicality.calibration import (
    LEAST_ROWS,
    Calibration,
    calibration_sample,
    thinned,
)
from genclass.core.typicality.leverage import Leverage, ignores_shrinkage
from genclass.core.typicality.oddness import (
    chi_squared_score,
    has_formula,
    likeliest_subclass,
    oddness,
    sampling_distribution,
    simulated_oddness,
    subclasses,
    surprises,
)
from genclass.core.warped import WarpedDensities
from genclass.families.naive.product import ProductDensities
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Model, Options

# The oddness of some training rows, had they been left out.
type HeldOut = Callable[[Rows], Array]

_FOLDS, _ENOUGH_ROWS = 10, 400
_LARGE_TABLE = 20_000  # rows
_MOST_CELLS_HELD = 2**20


@dataclass(frozen=True, eq=False)
class Typicality:
    """How rows sit in the classes of a fit. X has all columns; `codes` gives each row a class."""

    fit: Fit

    @cached_property
    def _inner(self) -> Fit:
        return self.fit.inner

    @cached_property
    def densities(self) -> ClassDensities:
        """Those nearest to the fit's whose tail probability has a formula, if any has."""
        fit = self._inner
        densities = fit.densities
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

    def seen(self, X: Array) -> Array:
        """The rows as `densities` take them."""
        X, warp = X.astype(float, copy=False), self.fit.warp
        return self.fit.columns.take(X if warp is None else warp.forward(X))

    def rows(self, rows: Rows) -> Rows:
        return replace(rows, X=self.seen(rows.X))

    def oddness(self, rows: Rows) -> Array:
        """The model's own score of each row in its own class."""
        return oddness(self.densities, self.seen(rows.X), rows.codes)

    def _in_class(self, X: Array, codes: Array) -> Array:
        calibration, n_observed = self.fit.calibration, (~np.isnan(X)).sum(axis=1)
        if calibration:
            scores = calibration(oddness(self.densities, X, codes), codes, n_observed)
        elif isinstance(self.densities, Elliptical | IndependentStudent) and not self.fit.has_draws:
            scores = oddness(self.densities, X, codes)
        else:  # the other formulas hold only with a calibration
            scores = simulated_oddness(self._inner.densities, X, codes)
        return np.where(n_observed > 0, special.ndtr(-scores), 1.0)

    def _by_block(self, work: Callable[[Array, Array], Array], X: Array, codes: Array) -> Array:
        def on_block(run: slice) -> Array:
            require_finite(X[run])
            with np.errstate(over="ignore", invalid="ignore"):
                return work(self.seen(X[run]), codes[run])

        least = 4 * min(d := X.shape[1], 500)  # to outweigh the cost of inverting a matrix
        return np.concatenate(in_threads(on_block, blocks(len(X), d // 4, least)))


def calibrate(
    model: Model, fit: Fit, rows: Rows, options: Options, fold: Array | None = None
) -> Calibration | None:
    """From the rows of the fit. It is None or false if they are too few, or the densities unknown.

    Rows that are not independent need their `fold`, which is −1 if they cannot be held out. If it
    needs only a few rows, those are copied and the work is put off.
    """
    count = fit.moments.count if fit.moments else rows.class_count
    if fold is None and _needs_only_a_sample(fit, count):
        picked = calibration_sample(rows, count)
        codes = rows.codes[picked]
        weights = (count / np.bincount(codes, minlength=len(count)))[codes]
        rows = Rows(gather(rows.X, picked), codes, len(count), weights)
    elif rows.X.size <= _MOST_CELLS_HELD:
        rows = deepcopy(rows)
    else:
        return _calibration(model, fit, rows, options, fold)
    return Calibration.deferred(partial(_calibration, model, fit, rows, options, fold))


def _needs_only_a_sample(fit: Fit, count: Array) -> bool:
    densities: Any = fit.densities
    if isinstance(densities, ProductDensities):
        return not fit.run and count.min() >= 100 * len(fit.columns.kept)
    if not isinstance(densities, Elliptical | IndependentStudent):
        return False
    # Only on a long table is it worth finding out whether the estimates are unshrunk.
    if count.sum() * len(fit.columns.kept) > _MOST_CELLS_HELD:
        densities = Typicality(fit).densities
    return ignores_shrinkage(densities, count)


def _calibration(
    model: Model, fit: Fit, rows: Rows, options: Options, fold: Array | None
) -> Calibration | None:
    within, picked = Typicality(fit), calibration_sample(rows, rows.class_count)
    densities, sample = within.densities, rows[picked]
    if (empty := np.isnan(fit.columns.take(sample.X)).all(axis=1)).any():
        picked, sample = picked[~empty], sample[~empty]
    if len(sample) < LEAST_ROWS or not has_formula(densities):
        return None
    d = len(fit.columns.kept)
    # A downdate takes out one row, and leaves the warp that was chosen to suit it.
    is_warped = isinstance(fit.densities, WarpedDensities) and not fit.run
    needs_refits = fold is not None or (is_warped and rows.class_count.sum() < _ENOUGH_ROWS)
    if needs_refits and (refitted := _by_folds(model, fit, rows, picked, options, fold)):
        return refitted
    if isinstance(densities, Elliptical | IndependentStudent | NormalMixture):
        downdate = _downdate(within, rows, sample)
        scores, is_safe = downdate(sample)
        if not (is_safe or fit.run) and (refitted := _by_folds(model, fit, rows, picked, options)):
            return refitted
        return _learnt(fit, sample, lambda sample: downdate(sample)[0], scores)
    if fit.run and isinstance(model, BayesianModel):
        seen = within.rows(sample)
        total = surprises(densities, seen.X, seen.codes).sum(axis=1)
        total += 2 * _optimism(model, fit, sample, options)
        return Calibration.of([(seen, chi_squared_score(total, (~np.isnan(seen.X)).sum(axis=1)))])
    if len(rows) < _LARGE_TABLE and rows.class_count.min() < 100 * d:
        return _by_folds(model, fit, rows, picked, options)
    return _learnt(fit, sample, within.oddness)  # among so many rows, one hardly moves the fit


def _downdate(within: Typicality, rows: Rows, sample: Rows) -> Callable[[Rows], tuple[Array, bool]]:
    """`Leverage.oddness` for training rows. In a mixture, a row's class is its subclass."""
    fit, mixture = within.fit, within.densities
    densities: Any = subclasses(mixture) if isinstance(mixture, NormalMixture) else mixture

    def placed(rows: Rows) -> Rows:
        if not isinstance(mixture, NormalMixture):
            return rows
        codes = likeliest_subclass(mixture, within.seen(rows.X), rows.codes)
        return replace(rows, codes=codes, n_classes=len(mixture.means))

    if fit.count is not None:  # unlabelled rows take some of the weight
        rows = replace(rows, weights=rows.repeats * ratio(fit.count, rows.class_count)[rows.codes])
    rows = fit.warped(placed(rows))
    seen, dof = within.rows(placed(sample)), fit.parameters.get("dof")
    leverage = Leverage.of(densities, rows, seen, fit.columns.kept, dof)
    return lambda sample: leverage.oddness(within.rows(placed(sample)))


def _learnt(fit: Fit, sample: Rows, held_out: HeldOut, scores: Array | None = None) -> Calibration:
    """If the model's own scores are far off, they are also calibrated with fewer features."""
    last = (fit.in_use(sample), held_out(sample) if scores is None else scores)
    whole, d = Calibration.of([last]), len(fit.columns.kept)
    shares = [share for share in (1 / 8, 1 / 2) if share * d >= 2.5]
    if not shares or whole.departure < 0.3:
        return whole
    fewer = (thinned(sample, share, by_row=fit.form.shape != "full") for share in shares)
    return Calibration.of([*((fit.in_use(rows), held_out(rows)) for rows in fewer), last])


def _by_folds(
    model: Model, fit: Fit, rows: Rows, picked: Array, options: Options, dealt: Array | None = None
) -> Calibration | None:
    """Each fold holds out a tenth of the rows at most, until enough have been held out."""
    count = int(np.clip(_FOLDS * len(picked) / rows.class_count.sum(), 1, _FOLDS) + 0.99)
    refits, folds = [], []
    for start in range(count) if dealt is None else set(dealt[picked].tolist()) - {-1}:
        if dealt is None:
            fold = picked[start::count]
            weights = rows.repeats - np.bincount(fold, minlength=len(rows))
        else:
            fold, weights = picked[dealt[picked] == start], rows.repeats * (dealt != start)
        others = rows if rows.weights is None else replace(rows, weights=weights)
        try:
            with collected_warnings():  # the whole fit has given them
                refits.append(Typicality(model.fit(others[weights > 0], options)))
        except DataError:  # the fold took rows that a class cannot do without
            continue
        folds.append(fold)
        if sum(map(len, folds)) >= _ENOUGH_ROWS:
            break
    if sum(map(len, folds)) < LEAST_ROWS:
        return None

    def held_out(sample: Rows) -> Array:
        runs = pairwise(np.cumsum([0, *map(len, folds)]))
        return np.concatenate(
            [f.oddness(sample[a:b]) for f, (a, b) in zip(refits, runs, strict=True)]
        )

    return _learnt(fit, rows[np.concatenate(folds)], held_out)


def _optimism(model: BayesianModel, fit: Fit, rows: Rows, options: Options) -> Array:
    """How much each row's log density owes to the row itself, by importance sampling."""
    result = np.zeros(len(rows))
    for run, factor, _ in model.importance_terms(fit, rows, options):
        own = factor[rows.codes[run], np.arange(factor.shape[1])]
        result[run] += log_mean_exp(own) + log_mean_exp(-own)
    return result
