"""Score rows by fits that did not see them."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from genclass.core.errors import DataError, IgnoredColumnWarning, collected_warnings, warn
from genclass.core.progress import progress
from genclass.core.rows import Array, Rows
from genclass.held_out.folds import Folds, deal

_ROWS_TIMES_FOLDS = 3000  # many folds for a small table, where a few rows matter and a fit is quick


def cross_fit[Fitted](
    fit: Callable[[Array], Fitted],
    score: Callable[[Fitted, Array], Array],
    folds: Folds,
    *shape: int,
    tolerated: type[Exception] | tuple[()] = (),
    warns: bool = False,
) -> Array:
    """`score(fit(train), test)` for the positions of each fold, put together as (n, *shape).

    It is NaN for a row that is never tested, or whose fold raised a `tolerated` error. Warnings
    are dropped, since a fit to all rows gives them. If there is no such fit, `warns` gives each
    once.
    """
    result = np.full((len(folds.fold), *shape), np.nan)
    with collected_warnings() as given:
        for train, test in progress(folds, len(folds), "fold"):
            try:
                result[test] = score(fit(train), test)
            except tolerated:
                continue
            except DataError as error:
                error.held_out = test
                raise
    for (message, category), times in Counter(given if warns else ()).items():
        # A column that is constant in some folds only is no fault of the table.
        if category is not IgnoredColumnWarning or times >= len(folds):
            warn(message, category)
    return result


def left_out_after_choice[Choice](
    rows: Rows,
    choose: Callable[[Rows], Choice],
    left_out: Callable[[Choice, Rows], Array],
    most_folds: int = 50,
) -> Array:
    """log f_k(x_i) without row i, (n, K), for a model that chooses a setting from the data.

    A downdate takes a row out of the estimates, but not out of that choice. So the choice is made
    anew without each fold, and `left_out` then takes the fold's rows out one by one. NaN marks the
    rows without which no choice can be made.
    """
    count = int(np.clip(_ROWS_TIMES_FOLDS / rows.class_count.sum(), 5, most_folds))
    return cross_fit(
        lambda train: choose(rows[train]),
        lambda choice, test: left_out(choice, rows[test]),
        deal(rows, count=count)[0],
        rows.n_classes,
        tolerated=DataError,
    )
