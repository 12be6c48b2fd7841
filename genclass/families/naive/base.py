"""Columns of several kinds: which density each gets, and the levels of the categorical ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from genclass.classifiers import parameters
from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.parameters import FromFit, per_feature
from genclass.core.arithmetic import keyed
from genclass.core.errors import UnseenLevelWarning, lacking, listed, warn
from genclass.core.rows import Array, Rows, is_observed
from genclass.families.naive.tallied import KINDS, NAIVE, columns_of
from genclass.tables.labels import distinct, positions
from genclass.tables.levels import as_levels
from genclass.tables.schema import (
    Table,
    as_table,
    column_names,
    is_factor,
    is_frame,
    is_numeric,
    with_names,
)

type Kinds = str | Mapping[str | int, str] | None


class NaiveBayes(GenerativeClassifier):
    """f_k(x) = Π_j f_kj(x_j), where each column has a density of its own kind.

    Attributes
    ----------
    kinds_ : dict
        Each feature's kind: "normal", "kernel", "categorical" or "poisson".
    means_, variances_ : array of shape (K, d)
        Of the normal columns, and NaN for the others.
    rates_, bandwidths_ : array of shape (K, d)
        Of the Poisson and of the kernel columns, and NaN for the others.
    level_probabilities_ : dict of frames
        For each categorical column in use, with a row per class and a column per level.
    """

    structure = NAIVE
    _dummy_codes_factors: ClassVar[bool] = False

    densities: Kinds
    column_kinds_: tuple[str, ...]  # as stated or by type: the values settle a "numeric" column

    means_ = per_feature("means")
    variances_ = per_feature("variances")
    rates_ = per_feature("rates")
    bandwidths_ = per_feature("bandwidths")
    level_probabilities_ = FromFit(parameters.level_probabilities)

    def _stated_kinds(self) -> tuple[str, ...]:
        """Of each column or, before they are known, those that `densities` names."""
        stated = self.densities
        named = stated.values() if isinstance(stated, Mapping) else [stated]
        return getattr(self, "column_kinds_", tuple(map(str, named)))

    @property
    def kinds_(self) -> dict[str, str]:
        self._require_fitted()
        kinds = np.array([k.replace("numeric", "normal") for k in self.column_kinds_], dtype=object)
        kinds[self.columns_.kept] = self.densities_.kinds
        return keyed(self.features_, kinds)

    # Reading tables

    def _categorical_columns(self, table: pd.DataFrame | Array) -> Collection[str]:
        kinds = _kinds(table, self.densities)
        self.column_kinds_ = tuple(kinds.values())
        return [name for name, kind in kinds.items() if kind == "categorical"]

    def _stated_factors(self, X: Table) -> Collection[str]:
        if isinstance(self.densities, Mapping):
            return list(map(str, self.densities))
        return column_names(as_table(X)) if self.densities == "categorical" else ()

    def _learn_columns(self, table: Table) -> Array:
        return self._checked_counts(super()._learn_columns(table))

    def _matrix(self, X: Table) -> Array:
        matrix = self._checked_counts(super()._matrix(X))
        categorical = self.columns_.kept[self.densities_.columns("categorical")]
        for j in np.intersect1d(categorical, columns_of("numeric", self.column_kinds_)):
            x = matrix[:, j]
            if (unseen := (x != 0) & (x != 1) & is_observed(x)).any():
                self._finite(matrix)
                warn(
                    f"Column {self.features_[j]!r} held only 0 and 1 in training, so its value "
                    f"{listed(np.unique(x[unseen]))} is treated as missing.",
                    UnseenLevelWarning,
                )
                matrix = matrix.astype(float)
                matrix[unseen, j] = np.nan
        return matrix

    def _checked_counts(self, matrix: Array) -> Array:
        for j in columns_of("poisson", self.column_kinds_):
            x = matrix[:, j]
            if len(faulty := x[(x < 0) | (x > np.floor(x))]):
                raise ValueError(
                    f"Column {self.features_[j]!r} is Poisson, so it must hold whole numbers from "
                    f"0 up, but it has {faulty[0]:g}. Correct that, or give it another density."
                )
        return matrix

    # Fitting

    def _require_mergeable_columns(self) -> None:
        if "kernel" in self.column_kinds_:
            self._refuse_blocks("a kernel density needs all the rows in memory")
        super()._require_mergeable_columns()

    def _fit_rows(self, rows: Rows, unlabelled: Array | None = None) -> None:
        model: Any = self._model()
        self._fit_moments(self._in_order(model.moments(rows)))

    def _learn_more(self, X: Table) -> Array:
        if self.schema_.levels:
            self._append_levels(X)
        return self._checked_counts(super()._matrix(X))

    def _append_levels(self, X: Table) -> None:
        table = as_table(X)
        if self.design_ is not None and is_frame(table):
            table = self.design_.features(table)
        names = column_names(table)
        levels = dict(self.schema_.levels)
        by_name = self.schema_.named and set(names) >= set(levels)
        columns = pd.DataFrame(table).items()
        for name, (_, column) in zip(names if by_name else self.features_, columns, strict=False):
            if name in levels:
                known = set(levels[name].tolist())
                found = as_levels(column.dropna().unique().tolist(), known)
                if new := lacking(dict.fromkeys(found), known):
                    levels[name] = np.array([*levels[name].tolist(), *new], dtype=object)
        self.schema_ = replace(self.schema_, levels=levels)

    def _in_order(self, moments: Any) -> Any:
        """Keep, in order, only the levels that occur: those in rows of weight zero do not."""
        levels = dict(self.schema_.levels)
        moves = {}
        for j in columns_of("categorical", moments.kinds).tolist():
            name = self.features_[j]
            present = moments.levels(j)
            old = levels[name]
            levels[name] = distinct(levels[name][present])
            if old.tolist() != levels[name].tolist():
                moves[j] = np.full(len(old), np.nan)
                moves[j][present] = positions(old[present], levels[name])
        self.schema_ = replace(self.schema_, levels=levels)
        return moments.recoded(moves)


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
        return {name: stated.get(name, "numeric") for name in names}
    columns: Any = with_names(table).items()
    return {name: stated.get(name) or _kind_by_type(column) for name, column in columns}


def _kind_by_type(column: pd.Series) -> str:
    return "categorical" if is_factor(column) else "numeric" if is_numeric(column) else "normal"
