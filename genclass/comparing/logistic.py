"""Logistic regression, the discriminative baseline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from genclass.core.rows import Array
from genclass.evaluation.held_out import HeldOut, of_own_class
from genclass.evaluation.leave_one_out import TooManyRefits
from genclass.evaluation.progress import progress
from genclass.tables.labels import encode_labels
from genclass.tables.schema import Table, as_table, is_numeric

_FEW_ROWS = 200
_MOST_COEFFICIENTS = 2000
_MOST_ROWS_TO_TUNE = 20_000  # beyond which the penalty hardly matters
_PENALTIES = 10.0 ** np.arange(3, -4, -1)


class Logistic(ClassifierMixin, BaseEstimator):
    """scikit-learn's ridge logistic regression on any table, with a penalty chosen for log loss.

    Numbers are standardised, with the mean for a missing value; other columns are one-hot coded.
    """

    def fit(self, X: Table, y: Any) -> Self:
        frame = _frame(X)
        numeric = np.array([is_numeric(column) for _, column in frame.items()])
        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numeric),
            (
                OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False),
                ~numeric,
            ),
        )
        # On wide data, turn to the axes that the rows span: a ridge is the same in any rotation.
        self.encoder_ = make_pipeline(columns, PCA() if frame.shape[1] > len(frame) else None)
        self.classes_, codes = encode_labels(y)
        Z = self.encoder_.fit_transform(frame)
        self.penalty_, self.losses_ = 1.0, None
        if self._is_small(Z) and len(Z) <= _MOST_ROWS_TO_TUNE:
            self.losses_ = _losses(Z, codes)
            self.penalty_ = _PENALTIES[self.losses_.sum(axis=1).argmin()]
        self.regression_ = _regression(self.penalty_).fit(Z, codes)
        return self

    def _is_small(self, Z: Array) -> bool:
        return len(self.classes_) * Z.shape[1] <= _MOST_COEFFICIENTS

    def predict_log_proba(self, X: Table) -> Array:
        return _log_proba(self.regression_, self.encoder_.transform(_frame(X)))

    def predict_proba(self, X: Table) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_log_proba(X).argmax(axis=1)]

    def held_out(self, X: Table, y: Any, most_refits: float) -> HeldOut:
        """Leave-one-out for the fitted rows: by refits if they are few, else by a Newton step."""
        Z, codes = self.encoder_.transform(_frame(X)), encode_labels(y)[1]
        n, K, everyone = len(Z), len(self.classes_), np.arange(len(Z))
        if not self._is_small(Z) and n > max(most_refits, _FEW_ROWS):
            raise TooManyRefits
        penalties = np.full(n, self.penalty_)
        if (losses := self.losses_) is not None:  # each row's penalty is chosen by the others'
            penalties = _PENALTIES[(losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)]
        scores = np.empty((n, K))
        if self._is_small(Z) and n > _FEW_ROWS:
            method = "LOO, one Newton step"
            for penalty in np.unique(penalties):
                scores[penalties == penalty] = _one_step(Z, codes, penalty)[penalties == penalty]
        else:
            method = "LOO"
            for i in progress(everyone, n, "Refitting logistic regression"):
                model = _regression(penalties[i]).fit(Z[everyone != i], codes[everyone != i])
                scores[i] = -np.inf
                scores[i, model.classes_] = _log_proba(model, Z[[i]])[0]
        # Hold p(y) fixed, as for the generative models: the row's class was one row short.
        count = np.bincount(codes)[codes]
        scores[everyone, codes] += np.log(count / np.maximum(count - 1, 1))
        return HeldOut(log_softmax(scores, axis=1), method, self)


def _regression(penalty: float) -> LogisticRegression:
    return LogisticRegression(alpha=penalty, solver="newton-cholesky")


def _log_proba(model: LogisticRegression, Z: Array) -> Array:
    scores = Z @ model.coef_.T + model.intercept_
    return log_softmax(np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))), axis=1)


def _losses(Z: Array, codes: Array) -> Array:
    """Each row's approximate leave-one-out log loss under each of the penalties."""
    return -np.array([of_own_class(_one_step(Z, codes, p), codes) for p in _PENALTIES])


def _one_step(Z: Array, codes: Array, penalty: float) -> Array:
    """η + Q (I − W Q)⁻¹ (p − y), with Q = Zᵢ H⁻¹ Zᵢᵀ for the penalised loss's Hessian H."""
    scores = _log_proba(_regression(penalty).fit(Z, codes), Z)
    K = scores.shape[1]
    free = slice(1 if K == 2 else 0, K)  # of two classes, only one has coefficients
    p = np.exp(scores[:, free])
    residuals, m = p - np.eye(K)[codes][:, free], p.shape[1]
    W = p[:, :, None] * (np.eye(m) - p[:, None, :])
    Z = np.column_stack([Z, np.ones(len(Z))])
    ridge = np.append(np.full(Z.shape[1] - 1, penalty), 1e-6)  # the intercept is all but free
    H = np.block([[Z.T * W[:, a, b] @ Z for b in range(m)] for a in range(m)])
    inverse = np.linalg.inv(H + np.diag(np.tile(ridge, m))).reshape(m, len(ridge), m, -1)
    Q = np.empty_like(W)
    for a, b in np.ndindex(m, m):
        Q[:, a, b] = np.vecdot(Z @ inverse[a, :, b], Z)
    scores[:, free] += (Q @ np.linalg.solve(np.eye(m) - W @ Q, residuals[..., None]))[..., 0]
    return log_softmax(scores, axis=1)


def _frame(X: Table) -> pd.DataFrame:
    """Columns by position, as floats or as text."""
    table = as_table(X)
    if isinstance(table, np.ndarray) and table.dtype.kind in "iuf":
        return pd.DataFrame(table)
    columns = (column for _, column in pd.DataFrame(table).items())
    return pd.DataFrame(
        {
            j: c.to_numpy(float, na_value=np.nan) if is_numeric(c) else c.astype(str).to_numpy()
            for j, c in enumerate(columns)
        }
    )
