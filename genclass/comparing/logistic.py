"""Logistic regression, the discriminative baseline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from genclass.comparing.ridge import Ridge, averaged
from genclass.core.log_space import log_sum_exp
from genclass.core.moments import ratio
from genclass.core.rows import Array, n_observed
from genclass.core.values import frozen
from genclass.evaluation.leave_one_out import by_refits
from genclass.evaluation.refitting import HeldOut, fitted_copy
from genclass.tables.labelled import Labelled
from genclass.tables.labels import encode_labels
from genclass.tables.schema import Schema, Table, as_table

_MOST_COEFFICIENTS = 2000  # beyond which the Hessian, and so a tuned penalty, costs too much
_MOST_LEVELS = 100


class Logistic(ClassifierMixin, BaseEstimator):
    """Ridge logistic regression on any table, with penalties weighted by leave-one-out log loss.

    Numbers are standardised and other columns one-hot coded. A missing cell takes its column's
    mean, so that being missing is no evidence, as in the generative models.
    """

    left_out_: Array | None  # the training rows' log probabilities, unless that costs too much

    def fit(self, X: Table, y: Any) -> Self:
        self.coding_ = _Coding.of(X := as_table(X))
        self.classes_, codes = encode_labels(y)
        Z = self.coding_.matrix(X)
        if len(self.classes_) * Z.shape[1] <= _MOST_COEFFICIENTS:
            self.fits_, self.log_weights_, self.left_out_ = averaged(Z, codes)
        else:
            self.fits_, self.log_weights_ = [Ridge.of(Z, codes, 1)], np.zeros(1)
            self.left_out_ = None
        return self

    def predict_log_proba(self, X: Table) -> Array:
        Z = self.coding_.matrix(as_table(X))
        return log_sum_exp(
            [fit.log_proba(Z) for fit in self.fits_] + self.log_weights_[:, None, None], 0
        )

    def predict_proba(self, X: Table) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_log_proba(X).argmax(axis=1)]

    def held_out(self, table: Labelled, most_refits: float) -> HeldOut:
        if (fitted := fitted_copy(self, table)).left_out_ is None:
            return by_refits(self, table, most_refits)
        return HeldOut(fitted.left_out_, "LOO, one Newton step", fitted)


@frozen
class _Coding:
    """From a table to centred numbers, with a last column of ones."""

    schema: Schema
    levels: dict[int, Array]  # for each factor, by position, its commonest levels
    centre: Array | float = 0.0
    scale: Array | float = 1.0
    axes: Array | None = None  # on wide data, those that the rows span: a ridge ignores rotation

    @classmethod
    def of(cls, X: Table) -> "_Coding":
        schema = Schema.with_factors(X)
        values = schema.matrix(X, "logistic regression")
        levels = {
            j: pd.Series(np.sort(values[:, j])).value_counts().index.to_numpy()[:_MOST_LEVELS]
            for j, name in enumerate(schema.features)
            if name in schema.levels
        }
        raw = cls(schema, levels)._numbers(X)
        centre = ratio(np.nansum(raw, axis=0), n_observed(raw.T))
        gaps = np.nan_to_num(raw - centre)
        scale = gaps.std(axis=0)
        scale[scale <= 1e-14 * np.abs(centre)] = np.inf
        scale[X.shape[1] - len(levels) :] = 1
        is_wide = gaps.shape[1] > len(gaps)
        axes = np.linalg.qr((gaps / scale).T)[0] if is_wide else None
        return cls(schema, levels, centre, scale, axes)

    def matrix(self, X: Table) -> Array:
        Z = np.nan_to_num((self._numbers(X) - self.centre) / self.scale)
        return np.column_stack([Z if self.axes is None else Z @ self.axes, np.ones(len(Z))])

    def _numbers(self, X: Table) -> Array:
        values = self.schema.matrix(X, "logistic regression").astype(float, copy=False)
        if np.isinf(values).any():
            raise ValueError(
                "X holds infinity. Replace it by a number, or by NaN if it is unknown."
            )
        dummies = [
            np.where(np.isnan(values[:, [j]]), np.nan, values[:, [j]] == levels)
            for j, levels in self.levels.items()
        ]
        return np.hstack([np.delete(values, list(self.levels), axis=1), *dummies])
