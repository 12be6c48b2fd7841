"""The rows on which a stack tries its members, dealt into folds."""

import numpy as np

from genclass.core.rows import Array, positions_in
from genclass.core.values import frozen
from genclass.evaluation.class_size import SUSPECT, dimensions_per_row
from genclass.held_out.content import distinct_rows, subsample
from genclass.held_out.copies import in_one_group
from genclass.held_out.folds import Folds, deal
from genclass.stack.blend import Blend
from genclass.tables.labelled import Labelled

_MOST_ROWS = 30_000  # more would hardly move the blend
_MOST_CELLS = 400_000  # rows times classes
_FEWEST_IN_CLASS = 30  # that remain of a class, when only some rows are taken


@frozen
class Sample:
    """The rows stand in a random order that their content fixes. Equal rows of a fold are one."""

    whole: Labelled
    table: Labelled
    positions: Array  # of its rows in the whole table
    folds: Folds
    places: Array  # which of its rows each row that was dealt has become
    information: float  # the number of rows, if the copies of one count once

    @classmethod
    def of(cls, whole: Labelled, count: int) -> "Sample":
        most = min(_MOST_ROWS, _MOST_CELLS // len(whole.classes))
        table = whole
        picked = positions_in(whole)
        if len(whole) > most:
            picked, weights = subsample(
                whole.rows, np.maximum(most * whole.class_shares, _FEWEST_IN_CLASS)
            )
            table = whole.only(picked, weights)
        folds, pieces, weights = deal(table.rows, table.groups, count)
        dealt = table.only(pieces, weights).rows
        first, places = distinct_rows(dealt, folds.fold)
        merged = table.only(pieces[first], np.bincount(places, weights))
        # A class that lies in one fold could not be learnt without it, and is never held out.
        folds = Folds(folds.fold[first]).restricted_to(
            ~in_one_group(folds.fold, dealt.codes)[merged.codes]
        )
        if is_equidistant := dimensions_per_row(table.rows[pieces[first]]) > SUSPECT:
            folds = folds.evened(merged.codes, positions_in(merged))
        is_plain = table.groups is None and not is_equidistant
        information = (
            weights.sum() if is_plain else min(weights.sum(), len(distinct_rows(dealt)[0]))
        )
        return cls(whole, merged, picked[pieces[first]], folds, places, information)

    def blend(self, evidence: Array, rows: Array) -> Blend:
        shares, n_features = self.whole.class_shares, self.whole.features.shape[1]
        return Blend.of(*self.for_blend(evidence, rows), shares, n_features)

    def for_blend(self, evidence: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Of the tested ones among these rows: the members' evidence (M, n, K), the classes, and
        weights that restore the shares.
        """
        rows = rows[self.folds.fold[rows] >= 0]
        table = self.table
        repeats = (
            table.rows.repeats
            * (self.whole.class_shares * self.information / table.class_count)[table.codes]
        )
        return evidence[:, rows], table.codes[rows], repeats[rows]
