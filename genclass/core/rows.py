"""Training data as the core sees it: n rows, d features, K classes."""

from collections.abc import Iterator, Sized
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genclass.core.values import frozen

type Array = NDArray[Any]

LONGEST_RUN = 2**18  # rows; an index for every row could outweigh a narrow table


@frozen
class Rows:
    """Features (n, d) with NaN where missing, classes as codes 0..K−1, and positive weights."""

    X: Array
    codes: Array
    n_classes: int
    weights: Array | None = None
    groups: Array | None = None  # codes that the rows of a site or a patient share
    covariates: Array | None = None  # (n, q), centred

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Array | slice) -> "Rows":
        others = (subset(v, index) for v in (self.weights, self.groups, self.covariates))
        return Rows(self.X[index], self.codes[index], self.n_classes, *others)

    def on(self, columns: Array) -> "Rows":
        """The same rows with only these columns, given in increasing order."""
        return self if len(columns) == self.n_features else replace(self, X=self.X[:, columns])

    def followed_by(self, X: Array, code: int) -> "Rows":
        """With more rows, which all have this code."""
        codes = np.append(self.codes, [code] * len(X))
        weights = None if self.weights is None else np.append(self.weights, np.ones(len(X)))
        return Rows(np.vstack([self.X, X]), codes, self.n_classes, weights)

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @property
    def complete(self) -> "Rows":
        """Those without a missing cell."""
        return self[is_complete(self.X)]

    @property
    def as_one_class(self) -> "Rows":
        """For choices that must not depend on the labels."""
        return Rows(self.X, np.zeros(len(self), int), 1, self.weights)

    @property
    def indicators(self) -> Array:
        """(n, K), with a 1 in each row's own class."""
        return np.eye(self.n_classes)[self.codes]

    @property
    def repeats(self) -> Array:
        """How often each row counts."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def copies(self) -> Array:
        """The whole number of rows that each stands for: at least one."""
        return self.repeats.round().clip(1).astype(int)

    @cached_property
    def snapshot(self) -> "Rows":
        """A copy for work that is put off, since the user may change the table meanwhile."""
        return deepcopy(self)

    @cached_property
    def class_count(self) -> Array:
        if len(self) > LONGEST_RUN:  # `bincount` would widen all the codes to eight bytes
            return self[: len(self) // 2].class_count + self[len(self) // 2 :].class_count
        return np.bincount(self.codes, self.weights, self.n_classes).astype(float)

    @property
    def class_shares(self) -> Array:
        count = self.class_count
        return count / count.sum()


def missing_patterns(X: Array) -> Iterator[tuple[Array, Array]]:
    """Each group of rows that have the same columns observed, with those columns."""
    observed = is_observed(X)
    if observed.all():
        yield positions_in(X), np.arange(X.shape[1])
        return
    _, pattern = np.unique(np.packbits(observed, axis=1), axis=0, return_inverse=True)
    order = np.argsort(pattern, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(pattern[order])) + 1):
        yield rows, np.flatnonzero(observed[rows[0]])


def is_observed(X: Array) -> Array:
    """Whether each cell has a value."""
    return ~np.isnan(X)


def positions_in(items: Sized) -> Array:
    """0, 1, … for each row or item, like R's `seq_along`."""
    return np.arange(len(items))


def subset(values: Any, index: Any) -> Any:
    """`values[index]`, of weights, groups or anything else that may be None."""
    return None if values is None else values[index]


def positions_of(codes: Array, code: Any) -> Array:
    """The positions that have this code."""
    return np.flatnonzero(codes == code)


def one_hot(codes: Array, count: int) -> Array:
    """(n, count), true where the column is the row's code."""
    return codes[:, None] == np.arange(count)


def is_complete(X: Array) -> Array:
    """Whether each row has all its cells."""
    return ~np.isnan(X).any(axis=1)


def all_finite(values: Array) -> bool:
    return bool(np.isfinite(values).all())


def has_gaps(X: Array) -> bool:
    return bool(np.isnan(X).any())


def n_observed(X: Array) -> Array:
    """The number of cells that each row has."""
    return is_observed(X).sum(axis=1)


def of_own_class(values: Array, codes: Array) -> Array:
    """Each row's value for its own class: (…, n, K) → (…, n)."""
    return values[..., positions_in(codes), codes]


def own_by_class(values: Array, codes: Array) -> Array:
    """The same where the classes come before the rows: (…, K, n) → (…, n)."""
    return values[..., codes, positions_in(codes)]


def in_own_class(factor: Any, codes: Array) -> Array:
    """The same for draws: (K, n, S) → (n, S)."""
    return factor[codes, positions_in(codes)]
