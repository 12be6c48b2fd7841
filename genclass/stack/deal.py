"""The rows of a table, dealt into the folds on which a stack tries its members."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.rows import Array, Rows
from genclass.evaluation.class_size import SUSPECT, dimensions_per_row
from genclass.held_out.content import Content
from genclass.held_out.groups import effective_groups
from genclass.tables.schema import Table, is_numeric

_MOST_ROWS = 30_000  # more would hardly move the blend
_MOST_CELLS = 400_000  # rows times classes
_FEWEST_IN_CLASS = 30  # that remain of a class, when only some rows are dealt


@dataclass(frozen=True, eq=False)
class Deal:
    """A row of weight 3 is dealt as three rows. Their order is random, but fixed by the content."""

    rows: Array  # positions in the table
    codes: Array
    weights: Array
    fold: Array  # in which each is tested; −1 if in none
    train: Array  # (F, n): which rows each fold learns from
    content: Content
    is_plain: bool  # whether any one row could be left out alone

    @classmethod
    def of(cls, features: Table, codes: Array, weights: Array, groups: Any, count: int) -> "Deal":
        """`features` are the columns that the members see, and the weights are positive."""
        K, X = codes.max() + 1, _as_numbers(features)
        most = min(_MOST_ROWS, _MOST_CELLS // K)
        pieces = np.ceil(weights * min(1, most / weights.sum())).astype(int)
        rows = np.repeat(np.arange(len(X)), pieces)
        content = Content.of(Rows(X[rows], codes[rows], K))
        order = content.keys.argsort(kind="stable")
        order = order[_at_most(most, codes[rows[order]])]
        rows = rows[order]
        content = replace(content, keys=content.keys[order])

        ordered, places = X[np.ix_(rows, content.columns)], content.classes[codes[rows]]
        found = effective_groups(ordered, places, None if groups is None else groups[rows])
        fold = content.folds(codes[rows], found, count)
        train = fold != np.arange(max(fold.max(), 0) + 1)[:, None]
        if is_equidistant := dimensions_per_row(ordered) > SUSPECT:
            train = _even(train, places)
        is_plain = found is None and not is_equidistant
        return cls(rows, codes[rows], (weights / pieces)[rows], fold, train, content, is_plain)

    @property
    def tests(self) -> Array:
        """(F, n): which rows each fold tests."""
        return self.fold == np.arange(len(self.train))[:, None]

    @property
    def information(self) -> float:
        """The number of rows, if the copies of one count once."""
        total = self.weights.sum()
        return total if self.is_plain else min(total, len(np.unique(self.content.keys)))

    def merged(self) -> tuple["Deal", Array]:
        """With the equal rows of a fold as one row; and the row that each has become."""
        keys = self.content.keys
        places = pd.factorize(keys + self.fold.astype(np.uint64))[0]
        first = np.unique(places, return_index=True)[1]
        content = replace(self.content, keys=keys[first])
        about = self.rows[first], self.codes[first], np.bincount(places, self.weights)
        return Deal(*about, self.fold[first], self.train[:, first], content, self.is_plain), places


def _as_numbers(features: Table) -> Array:
    """With the levels of text columns numbered in the order of their names."""
    frame = pd.DataFrame(features, copy=False)
    if all(isinstance(t, np.dtype) and t.kind in "iufb" for t in set(frame.dtypes)):
        return frame.to_numpy(float)
    columns = [
        column.to_numpy(float, na_value=np.nan)
        if is_numeric(column)
        else pd.factorize(column.astype("str"), sort=True)[0]
        for _, column in frame.items()
    ]
    return np.column_stack(columns).astype(float)


def _place_in_class(codes: Array) -> Array:
    order = codes.argsort(kind="stable")
    return order.argsort() - codes[order].searchsorted(codes)


def _at_most(count: int, codes: Array) -> Array:
    """Which rows to keep: the same share of every class, but enough of the small ones."""
    allowed = np.maximum(np.bincount(codes) * count / len(codes), _FEWEST_IN_CLASS)
    return _place_in_class(codes) < allowed[codes]


def _even(train: Array, codes: Array) -> Array:
    """Fewer training rows, so that a class has as many in each fold."""
    fewest = np.min([np.bincount(codes, rows) for rows in train], axis=0)
    even = train.copy()
    for rows in even:
        rows[rows] = _place_in_class(codes[rows]) < fewest[codes[rows]]
    return even
