"""Logistic regression, the discriminative baseline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from genclass.classifiers.labels import encode_labels
from genclass.classifiers.schema import Table, as_table, is_numeric
from genclass.core.rows import Array
from genclass.evaluation.held_out import HeldOut, refit_log_proba
from genclass.evaluation.leave_one_out import TooManyRefits
from genclass.evaluation.progress import progress

_FEW_ROWS = 200
_MOST_COEFFICIENTS = 4000


class Logistic(ClassifierMixin, BaseEstimator):
    """scikit-learn's logistic regression with its default ridge penalty, on any table.

    Numbers are standardised, with the mean for a missing value; other columns are one-hot coded.
    """

    def fit(self, X: Table, y: Any) -> Self:
        frame = _frame(X)
        numeric = np.array([is_numeric(column) for _, column in frame.items()])
        self.encoder_ = make_column_transformer(
            (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numeric),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ~numeric),
        )
        self.classes_, codes = encode_labels(y)
        self.regression_ = LogisticRegression(max_iter=1000)
        self.regression_.fit(self.encoder_.fit_transform(frame), codes)
        return self

    def predict_log_proba(self, X: Table) -> Array:
        return log_softmax(self._scores(self.encoder_.transform(_frame(X))), axis=1)

    def predict_proba(self, X: Table) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_log_proba(X).argmax(axis=1)]

    def held_out(self, X: Table, y: Any, most_refits: float) -> HeldOut:
        """Leave-one-out for the fitted rows: by refits if they are few, else by a Newton step."""
        Z, codes = self.encoder_.transform(_frame(X)), encode_labels(y)[1]
        (n, d), K = Z.shape, len(self.classes_)
        if n > _FEW_ROWS and K * d <= _MOST_COEFFICIENTS:
            scores, method = self._one_step(Z, codes), "LOO, one Newton step"
        elif n > max(most_refits, _FEW_ROWS):
            raise TooManyRefits
        else:
            everyone, method = np.arange(n), "LOO"
            splits = ((everyone[everyone != i], everyone[[i]]) for i in everyone)
            scores = np.vstack(
                [
                    refit_log_proba(self.regression_, Z, codes, *split, np.arange(K))
                    for split in progress(splits, n, "Refitting logistic regression")
                ]
            )
        # Hold p(y) fixed, as for the generative models: the row's class was one row short.
        count = np.bincount(codes)[codes]
        scores[np.arange(n), codes] += np.log(count / np.maximum(count - 1, 1))
        return HeldOut(log_softmax(scores, axis=1), method, self)

    def _scores(self, Z: Array) -> Array:
        scores = self.regression_.decision_function(Z)
        return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(Z)), scores])

    def _one_step(self, Z: Array, codes: Array) -> Array:
        """η + Q (I − W Q)⁻¹ (p − y), with Q = Zᵢ H⁻¹ Zᵢᵀ for the penalised loss's Hessian H."""
        scores = self._scores(Z)
        K = scores.shape[1]
        free = slice(1 if K == 2 else 0, K)  # of two classes, only one has coefficients
        p = np.exp(log_softmax(scores, axis=1))[:, free]
        residuals, m = p - np.eye(K)[codes][:, free], p.shape[1]
        W = p[:, :, None] * (np.eye(m) - p[:, None, :])
        Z = np.column_stack([Z, np.ones(len(Z))])
        ridge = np.append(np.ones(Z.shape[1] - 1), 1e-6)  # the intercept is all but free
        H = np.block([[Z.T * W[:, a, b] @ Z for b in range(m)] for a in range(m)])
        inverse = np.linalg.inv(H + np.diag(np.tile(ridge, m))).reshape(m, len(ridge), m, -1)
        Q = np.empty_like(W)
        for a, b in np.ndindex(m, m):
            Q[:, a, b] = (Z @ inverse[a, :, b] * Z).sum(axis=1)
        scores[:, free] += (Q @ np.linalg.solve(np.eye(m) - W @ Q, residuals[..., None]))[..., 0]
        return scores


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
