"""All that naive Bayes needs of its rows: the moments, and tallies of the columns not normal."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

import numpy as np

from genclass.core.arithmetic import picked
from genclass.core.moments import Moments, ratio
from genclass.core.resources import in_threads
from genclass.core.rows import Array, Rows, positions_of, subset
from genclass.core.structure import Structure
from genclass.core.tally import Tally
from genclass.core.values import frozen

KINDS = ("normal", "kernel", "categorical", "poisson")
NAIVE = Structure(pooled=False, shape="diagonal")


@frozen
class TalliedMoments(Moments):
    """Tallies merge as moments do, so every kind of column can be learnt batch by batch."""

    kinds: tuple[str, ...]
    tallies: tuple[tuple[Tally, ...], ...]  # by column, then class; none where moments suffice

    @classmethod
    def of_rows(cls, rows: Rows, kinds: tuple[str, ...]) -> "TalliedMoments":
        members = [positions_of(rows.codes, code) for code in range(rows.n_classes)]

        def tally(j: int) -> tuple[Tally, ...]:
            if kinds[j] == "normal" or (kinds[j] == "numeric" and not _is_binary(rows.X[:, j])):
                return ()
            x = np.ascontiguousarray(rows.X[:, j], dtype=float)
            weights = rows.weights
            return tuple(Tally.of(x[m], subset(weights, m)) for m in members)

        d = len(kinds)
        moments = Moments.of(rows, NAIVE) if len(rows) else Moments.empty(NAIVE, 0, d)
        return _tallied(moments, kinds, in_threads(tally, range(d)))

    def merge(self, other: Moments) -> "TalliedMoments":
        assert isinstance(other, TalliedMoments)
        tallies = tuple(
            tuple(map(Tally.merged, zip(mine, theirs, strict=True))) if mine and theirs else ()
            for mine, theirs in zip(self.tallies, other.tallies, strict=True)
        )
        return _tallied(super().merge(other), self.kinds, tallies)

    def select(self, columns: Array) -> "TalliedMoments":
        return _tallied(
            super().select(columns), picked(self.kinds, columns), picked(self.tallies, columns)
        )

    def among(self, codes: Array, n_classes: int) -> "TalliedMoments":
        source = {code: k for k, code in enumerate(codes)}
        empty = Tally.of(np.empty(0))
        tallies = tuple(
            tuple(column[source[k]] if k in source else empty for k in range(n_classes))
            if column or (not len(codes) and kind != "normal")
            else ()
            for kind, column in zip(self.kinds, self.tallies, strict=True)
        )
        return _tallied(super().among(codes, n_classes), self.kinds, tallies)

    @property
    def settled_kinds(self) -> tuple[str, ...]:
        """A "numeric" column is tallied, and categorical, as long as it has held only 0 and 1."""
        pairs = zip(self.kinds, self.tallies, strict=True)
        return tuple(k if k != "numeric" else "categorical" if t else "normal" for k, t in pairs)

    def levels(self, column: int) -> Array:
        """The positions of the levels that occur in a categorical column."""
        values = [np.empty(0), *(tally.values for tally in self.tallies[column])]
        return np.unique(np.concatenate(values)).astype(int)

    def recoded(self, positions: Mapping[int, Array]) -> "TalliedMoments":
        """Level i of column j becomes level positions[j][i]."""
        tallies = list(self.tallies)
        mean = self.mean.copy()
        for j, new in positions.items():
            tallies[j] = tuple(Tally.of(new[t.values.astype(int)], t.counts) for t in tallies[j])
            # A categorical column's moments only tell whether it is constant.
            mean[:, j] = [ratio(np.array(t.total), np.array(t.size)) for t in tallies[j]]
        return replace(self, mean=mean, tallies=tuple(tallies))

    @property
    def level_counts(self) -> tuple[Array, ...]:
        """(K, levels) for each column, if all are categorical."""
        tables = []
        for j, column in enumerate(self.tallies):
            width = self.levels(j)[-1] + 1
            counts = [np.bincount(t.values.astype(int), t.counts, width) for t in column]
            tables.append(np.array(counts, dtype=float))
        return tuple(tables)

    @property
    def events_and_exposure(self) -> tuple[Array, Array]:
        """The sum of the values and their number, (K, d), if no column is normal."""
        events, exposure = np.transpose([[(t.total, t.size) for t in c] for c in self.tallies])
        return events, exposure


def columns_of(kind: str, kinds: tuple[str, ...]) -> Array:
    return positions_of(np.array(kinds), kind)


def _is_binary(x: Array) -> bool:
    # The first few values settle it for most columns.
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in (x[:32], x))


def _tallied(
    moments: Moments, kinds: Sequence[str], tallies: Sequence[tuple[Tally, ...]]
) -> TalliedMoments:
    parts = {field.name: getattr(moments, field.name) for field in fields(Moments)}
    return TalliedMoments(**parts, kinds=tuple(kinds), tallies=tuple(tallies))
