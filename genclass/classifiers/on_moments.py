"""Classifiers that need only the class moments, and so can learn batch by batch."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.columns import Columns
from genclass.core.densities import ClassDensities
from genclass.core.errors import NotEstimableError
from genclass.core.leave_one_out import moments_without
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.structure import Structure
from genclass.tables.formula_terms import parse
from genclass.tables.labels import distinct, encode_labels, positions
from genclass.tables.schema import Table, column_names, is_dask


@dataclass(frozen=True, eq=False)
class Batch:
    """The moments of some rows, with the labels that occur in them."""

    classes: Array
    moments: Moments

    def among(self, classes: Array) -> "Batch":
        classes = distinct(np.concatenate([self.classes, classes]))
        return Batch(classes, self.moments.among(positions(self.classes, classes), len(classes)))

    def merge(self, other: "Batch") -> "Batch":
        if len(self.classes) == 0 or len(other.classes) == 0:
            return self if len(self.classes) else other
        mine, theirs = self.among(other.classes), other.among(self.classes)
        return Batch(mine.classes, mine.moments.merge(theirs.moments))


class MomentClassifier(GenerativeClassifier):
    """A subclass supplies its covariance structure and `_densities_from` the moments."""

    structure: ClassVar[Structure]
    moments_: Moments  # of all columns

    def _densities_from(self, moments: Moments) -> ClassDensities:
        """The class densities, from the moments of the columns in use."""
        raise NotImplementedError

    def _columns_from(self, moments: Moments) -> Columns:
        return Columns.varying(moments)

    def _fit_incomplete(self, rows: Rows) -> None:
        """Fit a full covariance to rows with missing values."""
        raise NotImplementedError

    def _fit_table(self, X: Table, y: Any, sample_weight: Any) -> None:
        if not is_dask(X):
            return super()._fit_table(X, y, sample_weight)
        from genclass.tables.dask_blocks import stand_in, tree_reduce

        sample = stand_in(X)
        if self.formula is not None:
            parsed = parse(self.formula, column_names(sample))
            if any(factor not in parsed.names for term in parsed.terms for factor in term):
                self._refuse_blocks("a transform in a formula may depend on all the rows")
        self._learn_columns(sample)
        self._require_mergeable_columns()
        batch = tree_reduce(copy(self)._block, Batch.merge, X, y, sample_weight)
        self.classes_ = batch.classes
        return self._fit_moments(batch.moments)

    def _require_mergeable_columns(self) -> None:
        if self.schema_.levels or (self.design_ and self.design_.schema.levels):
            self._refuse_blocks("the levels of a categorical column depend on all the rows")

    def _refuse_blocks(self, cause: str) -> None:
        raise ValueError(
            f"{type(self).__name__} cannot fit a Dask collection in blocks, because {cause}. "
            "Prepare numeric columns in Dask for a normal model, or pass X.compute()."
        )

    def _block(self, X: Table, y: Any, sample_weight: Any) -> Batch:
        if len(X) == 0:
            return Batch(np.empty(0, object), Moments.empty(self.structure, 0, len(self.features_)))
        with self._naming_errors():
            return self._batch(self._matrix(X), X, y, sample_weight)

    def _fit_rows(self, rows: Rows) -> None:
        moments = Moments.of(rows, self.structure)
        if moments.is_finite:
            self._fit_moments(moments)
        else:
            require_finite(rows.X)
            self._fit_incomplete(replace(rows, X=rows.X.astype(float, copy=False)))

    def _fit_moments(self, moments: Moments) -> None:
        self.moments_ = moments
        self._fit_class_prior(moments.count)
        self.columns_ = self._columns_from(moments)
        with self._naming_errors(self.columns_):
            self.densities_ = self._densities_from(moments.select(self.columns_.kept))

    def refits(self, rows: Rows, which: Array) -> Iterator[Self]:
        if type(getattr(self, "moments_", None)) is not Moments:  # as after EM
            yield from super().refits(rows, which)
            return
        for moments in moments_without(rows, which, self.structure):
            model = self._unfitted_copy()
            model._fit_moments(moments)
            yield model

    def _in_use(self, rows: Rows) -> tuple[Rows, Moments]:
        """The rows of the fit and their moments, on the columns in use."""
        return replace(rows, X=self.columns_.take(rows.X)), self.moments_.select(self.columns_.kept)

    def partial_fit(
        self, X: Table, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows. Any batching gives the model that `fit` gives.

        A class may first appear in any batch; `classes` lists them all in advance. While the rows
        are too few to determine the model, it keeps them and says why at prediction.
        """
        with self._all_or_nothing(), self._naming_errors():
            self._check_parameters()
            started = hasattr(self, "schema_")
            if started and not hasattr(self, "moments_"):
                raise ValueError(
                    "This model holds no moments that more rows could be added to. Call fit on "
                    "all the rows."
                )
            matrix = self._matrix(X) if started else self._learn_columns(X)
            batch = self._batch(matrix, X, y, sample_weight)
            if classes is not None:
                classes = encode_labels(classes)[0]
                positions(batch.classes, classes)  # refuses a label that was not announced
                batch = batch.among(classes)
            if started:
                batch = Batch(self.classes_, self.moments_).merge(batch)
            self.classes_ = batch.classes
            self.__dict__.pop("waiting_for_", None)
            try:
                self._fit_moments(batch.moments)
            except NotEstimableError as error:
                self.__dict__.pop("densities_", None)
                self.waiting_for_ = str(error.named(self.classes_.tolist(), self.features_))
        return self

    def _batch(self, matrix: Array, X: Table, y: Any, sample_weight: Any) -> Batch:
        classes, rows = self._labelled_rows(matrix, X, y, sample_weight)
        if len(rows) == 0:
            return Batch(classes, Moments.empty(self.structure, 0, matrix.shape[1]))
        moments = Moments.of(rows, self.structure)
        if not moments.is_finite:
            require_finite(matrix)
            raise ValueError(
                "X has missing values (NaN), and a full covariance cannot take those batch by "
                "batch. Call fit on all the rows in memory, or use a diagonal model such as "
                "GaussianNB."
            )
        return Batch(classes, moments)
