"""What the naive Bayes classifiers on columns of several kinds share."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from genclass.classifiers.on_moments import Batch, MomentClassifier
from genclass.core.errors import listed
from genclass.core.moments import Moments
from genclass.core.naive.by_kind import on_columns
from genclass.core.naive.discrete import Categorical
from genclass.core.naive.product import Product
from genclass.core.naive.tallied import KINDS, NAIVE, TalliedMoments, columns_of
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.tables.labels import distinct, positions
from genclass.tables.schema import Table, as_table, column_names, is_numeric

type Kinds = str | Mapping[str | int, str] | None


class NaiveBayes(MomentClassifier):
    """f_k(x) = Π_j f_kj(x_j), where each column has a density of its own kind.

    Attributes
    ----------
    kinds_ : dict
        Each feature's kind: "normal", "kernel", "categorical" or "poisson".
    means_, variances_ : array of shape (K, d)
        Of the normal columns, and NaN for the others.
    rates_ : array of shape (K, d)
        Of the Poisson columns, and NaN for the others.
    level_probabilities_ : dict of frames
        For each categorical column in use, with a row per class and a column per level.
    """

    structure = NAIVE
    _dummy_codes_factors: ClassVar[bool] = False

    densities: Kinds
    kinds_: dict[str, str]
    moments_: TalliedMoments
    densities_: Product

    def _estimates(self) -> Mapping[str, Any]:
        """The densities of each kind, at the estimates or the posterior means."""
        raise NotImplementedError

    def _left_out_part(self, kind: str, rows: Rows, moments: TalliedMoments) -> Array | None:
        """`_left_out_log_density` on the columns of one kind."""
        raise NotImplementedError

    # Reading tables

    def _categorical_columns(self, table: pd.DataFrame | Array) -> Collection[str]:
        self.kinds_ = _kinds(table, self.densities)
        return [name for name, kind in self.kinds_.items() if kind == "categorical"]

    def _learn_columns(self, X: Table) -> Array:
        return self._checked_counts(super()._learn_columns(X))

    def _matrix(self, X: Table) -> Array:
        return self._checked_counts(super()._matrix(X))

    def _checked_counts(self, matrix: Array) -> Array:
        for j in columns_of("poisson", tuple(self.kinds_.values())):
            x = matrix[:, j]
            if len(faulty := x[(x < 0) | (x > np.floor(x))]):
                raise ValueError(
                    f"Column {self.features_[j]!r} is Poisson, so it must hold whole numbers from "
                    f"0 up, but it has {faulty[0]:g}. Correct that, or give it another density."
                )
        return matrix

    # Fitting

    def _tallied(self, rows: Rows) -> TalliedMoments:
        moments = TalliedMoments.of_rows(rows, tuple(self.kinds_.values()))
        if not moments.is_finite:
            require_finite(rows.X)
        return moments

    def _require_mergeable_columns(self) -> None:
        if "kernel" in self.kinds_.values():
            self._refuse_blocks("a kernel density needs all the rows in memory")
        super()._require_mergeable_columns()

    def _fit_rows(self, rows: Rows) -> None:
        self._fit_moments(self._tallied(rows))

    def _batch(self, matrix: Array, X: Table, y: Any, sample_weight: Any) -> Batch:
        classes, rows = self._labelled_rows(matrix, X, y, sample_weight)
        return Batch(classes, self._tallied(rows))

    def partial_fit(
        self, X: Table, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows. Any batching gives the model that `fit` gives.

        A class or a level may first appear in any batch. The first batch fixes the columns' kinds.
        """
        with self._all_or_nothing():
            if hasattr(self, "moments_") and self.schema_.levels:
                self._append_levels(X)
            return super().partial_fit(X, y, classes, sample_weight)

    def _append_levels(self, X: Table) -> None:
        table = as_table(X)
        if self.design_ is not None and isinstance(table, pd.DataFrame):
            table = self.design_.features(table)
        names, levels = column_names(table), dict(self.schema_.levels)
        by_name = self.schema_.named and set(names) >= set(levels)
        columns = (column for _, column in pd.DataFrame(table).items())
        for name, column in zip(names if by_name else self.features_, columns, strict=False):
            if name in levels:
                known = set(levels[name].tolist())
                new = [value for value in column.dropna().unique().tolist() if value not in known]
                if new:
                    levels[name] = np.array([*levels[name].tolist(), *new], dtype=object)
        self.schema_ = replace(self.schema_, levels=levels)

    def _fit_moments(self, moments: Moments) -> None:
        """Keep, in order, only the levels that occur: those in rows of weight zero do not."""
        assert isinstance(moments, TalliedMoments)
        levels, moves = dict(self.schema_.levels), {}
        for j in columns_of("categorical", moments.kinds).tolist():
            name, present = self.features_[j], moments.levels(j)
            old, levels[name] = levels[name], distinct(levels[name][present])
            if old.tolist() != levels[name].tolist():
                moves[j] = np.full(len(old), np.nan)
                moves[j][present] = positions(old[present], levels[name])
        self.schema_ = replace(self.schema_, levels=levels)
        super()._fit_moments(moments.recoded(moves))

    def _columns_of(self, kind: str) -> Array:
        """Those in use, by their positions among all the features."""
        kinds = tuple(self.kinds_.values())
        return np.intersect1d(columns_of(kind, kinds), self.columns_.kept)

    def _naming_errors_in(self, kind: str) -> AbstractContextManager[None]:
        return self._naming_errors(replace(self.columns_, kept=self._columns_of(kind)))

    def _by_kind(self, rows: Rows) -> Iterator[tuple[str, Rows, TalliedMoments]]:
        """The training rows, on the columns in use, and their moments, split by kind."""
        in_use = self.moments_.select(self.columns_.kept)
        for kind, moments in in_use.by_kind().items():
            yield kind, on_columns(rows, columns_of(kind, in_use.kinds)), moments

    def _left_out_log_density(self, rows: Rows) -> Array | None:
        total = np.zeros((len(rows), rows.n_classes))
        for kind, columns, moments in self._by_kind(on_columns(rows, self.columns_.kept)):
            with self._naming_errors_in(kind):
                if (part := self._left_out_part(kind, columns, moments)) is None:
                    return None
            total += part
        return total

    def refits(self, rows: Rows, which: Array) -> Iterator[Self]:
        """Each still reads rows coded by this fit's levels, and skips a level that it never saw."""
        for model in super().refits(rows, which):
            if part := model.densities_.parts.get("categorical"):
                names = [self.features_[j] for j in model._columns_of("categorical")]
                tables = []
                for name, table in zip(names, part.tables, strict=True):
                    levels = self.schema_.levels[name]
                    tables.append(np.ones((len(table), len(levels))))
                    tables[-1][:, positions(model.schema_.levels[name], levels)] = table
                parts = model.densities_.parts | {"categorical": Categorical(tuple(tables))}
                model.densities_ = replace(model.densities_, parts=parts)
            model.schema_ = self.schema_
            yield model

    # The fitted parameters

    @property
    def means_(self) -> Array:
        return self._per_feature("normal", lambda part: part.means)

    @property
    def variances_(self) -> Array:
        return self._per_feature("normal", lambda part: [m.diagonal for m in part.matrices])

    @property
    def rates_(self) -> Array:
        return self._per_feature("poisson", lambda part: part.rates)

    @property
    def level_probabilities_(self) -> dict[str, pd.DataFrame]:
        self._require_fitted()
        names = [self.features_[j] for j in self._columns_of("categorical")]
        tables = self._estimates()["categorical"].tables if names else ()
        return {
            name: pd.DataFrame(table, self.classes_, self.schema_.levels[name])
            for name, table in zip(names, tables, strict=True)
        }

    def _per_feature(self, kind: str, values_of: Callable[[Any], Any]) -> Array:
        self._require_fitted()
        values = np.full((len(self.classes_), len(self.features_)), np.nan)
        if len(columns := self._columns_of(kind)):
            values[:, columns] = values_of(self._estimates()[kind])
        return values


def check_number(name: str, value: Any, *, zero: bool = False) -> None:
    if not (isinstance(value, Real) and (0 < float(value) < np.inf or (zero and value == 0))):
        least = "zero or a positive" if zero else "a positive"
        raise ValueError(f"{name} must be {least} number, not {value!r}.")


def _kinds(table: pd.DataFrame | Array, densities: Kinds) -> dict[str, str]:
    """Each column's kind: as stated, or else by its type."""
    names = column_names(table)
    if isinstance(densities, str):
        densities = dict.fromkeys(names, densities)
    if not isinstance(densities, Mapping | None):
        raise ValueError(
            f"densities must be a dict such as {{'visits': 'poisson'}}, or one kind for all the "
            f"columns, not {densities!r}."
        )
    by_position = dict(enumerate(names))
    stated = {}
    for column, kind in (densities or {}).items():
        is_position = isinstance(column, Integral) and str(column) not in names
        name = by_position.get(column) if is_position else str(column)  # type: ignore[arg-type]
        if name not in names:
            raise ValueError(
                f"densities names the unknown column {column!r}. The columns are {listed(names)}."
            )
        if kind not in KINDS:
            raise ValueError(f"densities has the unknown kind {kind!r}. Use {listed(KINDS)}.")
        stated[name] = kind
    if isinstance(table, np.ndarray) and table.dtype.kind in "iuf":
        return {name: stated.get(name, "normal") for name in names}
    columns = zip(names, pd.DataFrame(table).items(), strict=True)
    return {name: stated.get(name) or _kind_by_type(column) for name, (_, column) in columns}


def _kind_by_type(column: pd.Series) -> str:
    # Times, lists and the like are no categories. As "normal" they are refused.
    if is_numeric(column) or column.dtype.kind in "cmM":
        return "normal"
    holds_containers = column.dtype == object and not all(map(pd.api.types.is_hashable, column))
    return "normal" if holds_containers else "categorical"
