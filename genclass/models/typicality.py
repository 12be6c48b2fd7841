"""How usual rows are in the classes of a fit."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Elliptical, IndependentStudent, Normal
from genclass.core.lazy import worked_out
from genclass.core.resources import blocks, in_threads
from genclass.core.rows import Array, n_observed, positions_in
from genclass.core.rule import require_finite
from genclass.core.typicality.calibration import Calibration
from genclass.core.typicality.oddness import (
    has_formula,
    oddness,
    sampling_distribution,
    simulated_oddness,
    surprises,
)
from genclass.core.values import frozen
from genclass.models.fit import Fit


@frozen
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
        if len(parts := getattr(densities, "parts", {})) == 1:  # a product of one kind
            (densities,) = parts.values()
        if isinstance(densities, Normal) and fit.moments and not fit.posterior:
            return sampling_distribution(densities, fit.moments_in_use)
        return densities

    @cached_property
    def calibration(self) -> Calibration | None:
        return worked_out(self.fit.calibration)

    def in_class(self, X: Array, codes: Array) -> Array:
        """The share of the class's members that are at least as unusual, (n,)."""
        return self._by_block(self._in_class, X, codes)

    def in_every_class(self, X: Array, n_classes: int) -> Array:
        """The same for each class, (n, K)."""
        result = np.empty((len(X), n_classes))
        for run in blocks(len(X), X.shape[1] * n_classes // 16, least=32):
            rows = X[run].repeat(n_classes, axis=0)
            result[run].flat = self.in_class(rows, positions_in(rows) % n_classes)
        return result

    def oddest_column(self, X: Array, codes: Array) -> Array:
        """The one whose value is least expected, given the row's others; −1 if all are missing."""

        def oddest(X: Array, codes: Array) -> Array:
            values = np.where(np.isnan(X), -np.inf, surprises(self.densities, X, codes))
            columns = self.fit.columns.kept[values.argmax(axis=1)]
            return np.where(np.isnan(X).all(axis=1), -1, columns)

        return self._by_block(oddest, X, codes)

    def _in_class(self, X: Array, codes: Array) -> Array:
        if calibration := self.calibration:
            scores = calibration(oddness(self.densities, X, codes), codes, n_observed(X))
        elif isinstance(self.densities, Elliptical | IndependentStudent) and not self.fit.has_draws:
            scores = oddness(self.densities, X, codes)
        else:  # the other formulas hold only with a calibration
            scores = simulated_oddness(self._inner.densities, X, codes)
        return np.where(n_observed(X) > 0, special.ndtr(-scores), 1.0)

    def _by_block(self, work: Callable[[Array, Array], Array], X: Array, codes: Array) -> Array:
        _ = self.calibration  # before threads would each work it out

        def on_block(run: slice) -> Array:
            require_finite(X[run])
            with np.errstate(over="ignore", invalid="ignore"):
                return work(self.fit.seen(X[run]), codes[run])

        least = 4 * min(d := X.shape[1], 500)  # to outweigh the cost of inverting a matrix
        return np.concatenate(in_threads(on_block, blocks(len(X), d // 4, least)))
