"""What all the classifiers share: reading a table, and Bayes' rule on K class densities."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities
from genclass.core.errors import DataError, IgnoredColumnWarning, listed, warn
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.rule import Rule, require_finite
from genclass.core.structure import Structure
from genclass.tables.formulas import Design
from genclass.tables.labels import (
    ClassPrior,
    checked_class_prior,
    checked_weights,
    labels_per_row,
    positions,
    require_classes,
    warn_if_misaligned,
)
from genclass.tables.schema import Schema, Table, as_table, is_dask

if TYPE_CHECKING:
    from genclass.classifiers.summary import Summary

type Seed = int | np.random.Generator | np.random.RandomState | None


class GenerativeClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that models each class's density and applies Bayes' rule.

    A subclass supplies `_fit_densities`. Its fitted state is arrays, plain values and frozen
    dataclasses of those, in attributes that end in an underscore, which is what `save` writes.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The labels, sorted.
    class_count_ : array of shape (K,)
        Rows per class, counting weights.
    class_prior_ : array of shape (K,)
        p(y).
    features_ : tuple of str
        The model's features: the table's columns, or the terms of the formula.
    """

    _dummy_codes_factors: ClassVar[bool] = True

    class_prior: ClassPrior
    formula: str | None
    classes_: Array
    class_count_: Array
    class_prior_: Array
    design_: Design | None
    schema_: Schema
    columns_: Columns
    densities_: ClassDensities  # on the columns that `columns_` keeps

    # What a classifier defines

    def _fit_densities(self, rows: Rows) -> ClassDensities:
        """The class densities, from float rows without constant columns."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        """Raise ValueError for a bad constructor argument, before any work is done."""

    def _categorical_columns(self, table: pd.DataFrame | Array) -> Collection[str]:
        """The columns that reach the core as the positions of their levels."""
        return ()

    def _left_out_log_density(self, rows: Rows) -> Array | None:
        """log f_k(x_i) fitted without row i, (n, K), or None if only n refits can give it.

        `rows` are those of the fit, with all their columns and no weights. A row of the result that
        holds NaN is found by a refit.
        """
        return None

    # Fitting

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to labelled rows.

        Parameters
        ----------
        X : array or frame of shape (n, d)
            The features; NaN is a missing value. With a formula, a frame of the raw columns.
        y : array of shape (n,), optional
            Labels of any type. A formula may name their column instead.
        sample_weight : array of shape (n,), optional
            How often each row counts.
        """
        with self._all_or_nothing(), self._naming_errors():
            self._forget()
            self._check_parameters()
            self._fit_table(X, y, sample_weight)
        if not self.columns_.keeps_all:
            ignored = listed(self.features_[j] for j in self.columns_.ignored)
            cause = "constant" + " or a combination of others" * (
                self.columns_.loadings is not None
            )
            warn(f"Ignoring {ignored}: {cause}, so without information.", IgnoredColumnWarning)
        return self

    def _fit_table(self, X: Table, y: Any, sample_weight: Any) -> None:
        self.classes_, rows = self._labelled_rows(self._learn_columns(X), X, y, sample_weight)
        if len(rows) == 0:
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        self._fit_rows(rows)

    def _fit_rows(self, rows: Rows) -> None:
        self._fit_class_prior(rows.class_count)
        require_finite(rows.X)
        self.columns_ = Columns.varying(Moments.of(rows, Structure(True, "diagonal")))
        with self._naming_errors(self.columns_):
            X = self.columns_.take(rows.X).astype(float, copy=False)
            self.densities_ = self._fit_densities(replace(rows, X=X))

    def _fit_class_prior(self, count: Array) -> None:
        require_classes(self.classes_, count)
        self.class_count_ = count
        self.class_prior_ = (
            count / count.sum()
            if self.class_prior is None
            else checked_class_prior(self.class_prior, self.classes_)
        )

    def left_out_log_density(self, rows: Rows) -> Array | None:
        """`_left_out_log_density`, with the user's names in its errors."""
        with self._naming_errors(self.columns_):
            return self._left_out_log_density(rows)

    def refits(self, rows: Rows, which: Array) -> Iterator[Self]:
        """The model fitted without each of the rows `which` in turn, with p(y) held fixed."""
        for i in which:
            model = self._unfitted_copy()
            model._fit_rows(rows[np.arange(len(rows)) != i])
            yield model

    def _unfitted_copy(self) -> Self:
        """A copy that still knows the table's columns and classes, and has p(y) fixed."""
        model = copy(self)
        model.class_prior = self.class_prior_
        return model

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the model as it was."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    @contextmanager
    def _naming_errors(self, columns: Columns | None = None) -> Iterator[None]:
        """Put the user's names into errors from the core, which saw all or only `columns`."""
        try:
            yield
        except DataError as error:
            features = np.array(self.features_, dtype=object)
            features = features if columns is None else features[columns.kept]
            labels = self.classes_.tolist() if hasattr(self, "classes_") else []
            raise error.named(labels, features.tolist()) from None

    # Reading tables

    def _learn_columns(self, X: Table) -> Array:
        """Record the training table's columns, and return its matrix."""
        table = as_table(X)
        self.design_ = None
        if self.formula is not None:
            self.design_ = Design.of(self.formula, _frame(table), self._dummy_codes_factors)
            table = self.design_.features(table)
        self.schema_ = Schema.of(table, self._categorical_columns(table))
        inputs = self.design_.variables if self.design_ else self.schema_.features
        self.n_features_in_ = len(inputs)
        if self.schema_.named:
            self.feature_names_in_ = np.array(inputs, dtype=object)
        return self.schema_.matrix(table, type(self).__name__)

    def _labelled_rows(
        self, matrix: Array, X: Table, y: Any, sample_weight: Any
    ) -> tuple[Array, Rows]:
        """The labels that occur, and the rows of positive weight."""
        warn_if_misaligned(X, y)
        classes, codes = labels_per_row(self.labels_of(X, y), len(matrix))
        rows = Rows(matrix, codes, len(classes), checked_weights(sample_weight, len(matrix)))
        if rows.weights is not None and not rows.weights.all():
            rows = rows[rows.weights > 0]
            present, codes = np.unique(rows.codes, return_inverse=True)
            classes, rows = classes[present], replace(rows, codes=codes, n_classes=len(present))
        return classes, rows

    def labels_of(self, X: Table, y: Any = None) -> Any:
        """y if it is given, else the column of X that the fitted formula names."""
        if y is not None:
            return y
        if self.design_ is None or self.design_.response is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Give y, "
                "or a formula that names the column of labels."
            )
        frame = _frame(as_table(X))
        if self.design_.response not in frame:
            raise ValueError(f"X lacks the labels, column {self.design_.response!r}. Add it.")
        return frame[self.design_.response]

    def design_matrix(self, X: Table) -> Array:
        """The numbers that the model sees, with a column for each of `features_`."""
        self._require_fitted()
        return self._matrix(X)

    def _matrix(self, X: Table) -> Array:
        table = as_table(X)
        if self.design_ is not None:
            table = self.design_.features(_frame(table))
        return self.schema_.matrix(table, type(self).__name__)

    def rows(self, X: Table, y: Any = None) -> Rows:
        """A labelled table as the core sees it, coded by `classes_`."""
        classes, rows = self._labelled_rows(self.design_matrix(X), X, y, None)
        codes = positions(classes, self.classes_)[rows.codes]
        return Rows(rows.X.astype(float, copy=False), codes, len(self.classes_))

    @property
    def features_(self) -> tuple[str, ...]:
        return self.schema_.features

    # Predicting

    def rule(self, class_prior: ClassPrior = None) -> Rule:
        """Bayes' rule on rows of `design_matrix`, for the fitted or another population."""
        self._require_fitted()
        if class_prior is None:
            return Rule(self.densities_, self.class_prior_, self.columns_)
        return Rule(self.densities_, checked_class_prior(class_prior, self.classes_), self.columns_)

    def predict(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """The most probable class of each row."""
        rule, classes = self.rule(class_prior), self.classes_
        return self._evaluate(lambda matrix: classes[rule.proba(matrix).argmax(axis=1)], X)

    def predict_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """p(k | x), of shape (n, K). Missing features are integrated out.

        `class_prior` replaces p(y), for a population with other class shares.
        """
        return self._evaluate(self.rule(class_prior).proba, X)

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x), finite even where the probability underflows."""
        return self._evaluate(self.rule(class_prior).log_proba, X)

    def predict_joint_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(x, k), of shape (n, K)."""
        return self._evaluate(self.rule(class_prior).log_joint, X)

    def score_samples(self, X: Table) -> Array:
        """log p(x) for each row."""
        rule = self.rule()
        return self._evaluate(lambda matrix: logsumexp(rule.log_joint(matrix), axis=1), X)

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that are classified correctly."""
        rows_right = self.predict(X) == np.ravel(self.labels_of(X, y))
        return float(np.average(rows_right, weights=sample_weight))

    def sample(self, n: int = 1, *, random_state: Seed = None) -> tuple[Table, Array]:
        """Simulate n rows of `features_`, and their labels."""
        rule, rng = self.rule(), np.random.default_rng(random_state)
        codes = rng.choice(len(self.classes_), n, p=rule.class_prior)
        points = np.empty((n, len(self.columns_.kept)))
        for code in np.unique(codes):
            points[codes == code] = rule.densities.sample(code, (codes == code).sum(), rng)
        return self.schema_.table(self.columns_.restore(points)), self.classes_[codes]

    def summary(self) -> "Summary":
        """Counts, p(y), class means and spreads, as text and as HTML."""
        from genclass.classifiers.summary import summarise  # it knows every kind of classifier

        self._require_fitted()
        return summarise(self)

    def _evaluate(self, function: Callable[[Array], Array], X: Table) -> Array:
        """`function` of the design matrix; on a Dask collection, lazily and block by block."""
        if is_dask(X):
            from genclass.tables.dask_blocks import map_rows

            return map_rows(partial(copy(self)._evaluate, function), X)
        with self._naming_errors():
            return function(self._matrix(X))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            reason = getattr(self, "waiting_for_", "Call fit first.")
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. {reason}")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "densities_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _frame(table: pd.DataFrame | Array) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise ValueError("A formula finds its columns by name, so X must be a data frame.")
    return table
