"""A user's training table, read once: its features, labels, weights and groups."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from genclass.core.arithmetic import normalised
from genclass.core.errors import listed
from genclass.core.rows import Array, Rows, subset
from genclass.core.values import frozen
from genclass.held_out.copies import copied_rows
from genclass.tables.formula_terms import parse
from genclass.tables.formulas import Design
from genclass.tables.labels import (
    checked_weights,
    codes_of,
    labels_per_row,
    level_order,
    positions,
    require_aligned,
    unmasked,
)
from genclass.tables.roles import only_features
from genclass.tables.schema import (
    Schema,
    Table,
    as_any_table,
    as_frame,
    as_table,
    is_frame,
    row_names,
    sketch,
    take,
)

_HEAVY = 10  # weights that average more, and are not whole, stand for a population


@frozen
class Labelled:
    """What every classifier, and every comparison of classifiers, starts from."""

    X: Table  # without the columns that are no features, unless the formula names them
    formula: str | None
    classes: Array
    codes: Array
    weights: Array | None = None
    stated_groups: Array | None = None  # as the user named them
    names: Array | None = None  # of the rows, if they are a part of the user's table
    level_order: list[Any] | None = None  # the classes, if the labels' levels are not sorted
    group_column: str | None = None  # its name, if the groups were taken out of X

    @classmethod
    def of(
        cls, X: Table, y: Any, formula: str | None = None, weights: Any = None, groups: Any = None
    ) -> Self:
        """X as it is. `groups` may name a column of it."""
        X = as_any_table(X)
        name = groups if isinstance(groups, str) else None
        if name is not None and is_frame(X) and name in X:
            X, groups = X.drop(columns=name), X[name]
        for column in y, weights:
            require_aligned(X, column)
        classes, codes = labels_per_row(y := labels_of(X, y, formula), len(X))
        weights = checked_weights(weights, len(X))
        groups = _checked_groups(X, groups)
        return cls(X, formula, classes, codes, weights, groups, None, level_order(y, classes), name)

    @classmethod
    def for_fitting(
        cls,
        X: Table,
        y: Any,
        formula: str | None,
        weights: Any = None,
        groups: Any = None,
        stated: Collection[str] = (),
        is_part: bool = False,
    ) -> Self:
        """The rows of positive weight, on the columns that are features or are `stated` to be.

        In a fold, or any other part of a table, a good feature may equal the labels by chance.
        """
        table = cls.of(X, y, formula, weights, groups)
        if table.weights is not None and not table.weights.any():
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        labels = None if is_part else labels_of(table.X, y, formula)
        X = only_features(table.X, formula, stated, labels=labels, groups=table.stated_groups)
        return replace(table, X=X).counted()

    def __len__(self) -> int:
        return len(self.codes)

    def only(self, rows: Array, weights: Array | None = None) -> Self:
        """These rows, with the classes that they have, and with other weights if any are given."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return replace(
            self,
            X=take(self.X, rows),
            classes=self.classes[present],
            codes=codes,
            weights=self.weights[rows] if weights is None and self.weights is not None else weights,
            stated_groups=subset(self.stated_groups, rows),
            names=self.row_names[rows],
        )

    def counted(self) -> Self:
        """Without the rows of weight zero."""
        return (
            self
            if self.weights is None or self.weights.all()
            else self.only(np.flatnonzero(self.weights))
        )

    @property
    def with_groups(self) -> Table:
        """X with the column that the groups were taken from, if there was one."""
        if self.group_column is None:
            return self.X
        return self.X.assign(**{self.group_column: self.stated_groups})

    def formula_without(self, features: Iterable[str]) -> str:
        terms = (f"`{name}`" if name in map(str, self.X) else name for name in features)
        return " - ".join([self.formula or "~ .", *terms])

    @property
    def n_units(self) -> int:
        """That can be held out: the groups, or else the rows."""
        return len(self) if self.groups is None else self.groups.max() + 1

    def codes_among(self, classes: Array) -> Array:
        """Each row's class, as its position in a list that may hold more."""
        return positions(self.classes, classes)[self.codes]

    def as_rows(self, matrix: Array) -> Rows:
        """With these numbers for the features."""
        groups = None if self.stated_groups is None else self.groups
        return Rows(matrix, self.codes, len(self.classes), self.weights, groups)

    @property
    def y(self) -> Any:
        labels = self.classes[self.codes]
        return pd.Categorical(labels, self.level_order) if self.level_order else labels

    @property
    def weighting(self) -> str | None:
        """What the weights are: "whole", "fractional", or of a "survey". None if all are 1."""
        if self.weights is None or (self.weights == 1).all():
            return None
        if (self.weights % 1 == 0).all():
            return "whole"
        return "survey" if self.weights.mean() > _HEAVY else "fractional"

    @property
    def cases(self) -> Array | None:
        """The weights, if they count separate cases. Any others leave a row as one case."""
        return self.weights if self.weighting == "whole" else None

    @cached_property
    def class_count(self) -> Array:
        return np.bincount(self.codes, self.weights).astype(float)

    @property
    def class_shares(self) -> Array:
        return normalised(self.class_count)

    @cached_property
    def row_names(self) -> Array:
        """The user's index, or positions."""
        return np.asarray(row_names(self.X, len(self))) if self.names is None else self.names

    @property
    def is_raw(self) -> bool:
        """Whether X is sparse or texts, which only the models themselves can read."""
        return issparse(self.X) or self.X.ndim == 1

    @cached_property
    def features(self) -> Table:
        """The formula's terms with their factors whole, or else X; a `sketch` if X is raw."""
        if self.formula is None:
            return sketch(self.X) if self.is_raw else self.X
        try:
            design = Design.of(self.formula, as_frame(self.X), dummies=False)
        except ValueError:  # a term such as age:sex has only dummy codes; other faults recur
            design = Design.of(self.formula, as_frame(self.X), dummies=True)
        return design.features(self.X)

    @cached_property
    def schema(self) -> Schema:
        """Of the features, with the levels of each that is not numeric."""
        return Schema.with_factors(self.features)

    @cached_property
    def rows(self) -> Rows:
        """With the levels of each factor numbered in the order of their names."""
        return self.as_rows(
            self.schema.matrix(self.features, "the table").astype(float, copy=False)
        )

    @cached_property
    def groups(self) -> Array | None:
        """Codes 0..G−1 for the rows that are held out together: the groups as the user gave them,
        or else the copies of one row. None if all rows stand alone.
        """
        if self.stated_groups is None:
            return copied_rows(self.rows)
        return codes_of(self.stated_groups)


def labels_of(X: Table, y: Any, formula: str | None) -> Any:
    """y if it is given, else the column of X that the formula names."""
    if y is not None:
        return y
    if formula is None or (response := parse(formula).response) is None:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Give the labels y, or a "
            "formula that names their column."
        )
    frame = as_frame(as_table(X))
    if response not in (names := list(map(str, frame.columns))):
        raise ValueError(
            f"X lacks the labels, column {response!r}. Its columns are {listed(names, 20)}."
        )
    return frame.iloc[:, names.index(response)]


def column_of(X: Table, values: Any, role: str, may_be_missing: bool = False) -> Array:
    """One value for each row: those given, or the column of X that they name."""
    if isinstance(values, str) and is_frame(X) and values in X:
        values = X[values]
    require_aligned(X, values)
    if np.shape(values) != (len(X),):
        raise ValueError(
            f"{role} must hold one value for each of the {len(X)} rows, or name a column of X."
            + f" It has none called {values!s:.60}." * isinstance(values, str)
        )
    if pd.isna(values := np.asarray(unmasked(values))).any() and not may_be_missing:
        raise ValueError(f"{role} is missing in some rows. Give it one for every row.")
    return values


def _checked_groups(X: Table, groups: Any) -> Array | None:
    if groups is not None and len(pd.unique(groups := column_of(X, groups, "groups"))) < 2:
        raise ValueError("groups must name at least two groups. Otherwise leave it out.")
    return groups


def formula_of(model: Any) -> str | None:
    """That of any classifier, or of the one that it wraps."""
    return getattr(model, "formula", None) or getattr(
        getattr(model, "model", None), "formula", None
    )
