"""Forward selection by held-out log loss."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import DataError, IgnoredColumnWarning, NotEstimableError, listed, warn
from genclass.core.log_space import log
from genclass.core.moments import observed_moments, ratio
from genclass.core.progress import progress
from genclass.core.rows import Array, Rows, of_own_class, positions_in
from genclass.core.rule import require_finite
from genclass.core.structure import Structure
from genclass.evaluation.refitting import refitted_log_proba
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.model import NormalModel
from genclass.held_out.copies import in_one_group, separable
from genclass.held_out.folds import FOLDS, deal
from genclass.held_out.scores import without_minus_infinity
from genclass.stepwise.forward import Step, normal_steps
from genclass.tables.formulas import Design
from genclass.tables.labelled import Labelled
from genclass.tables.schema import Schema, has_factors

type ForColumns = Callable[[pd.DataFrame], Any]  # an unfitted classifier, ready for these columns

_TOLL = 1.25  # the margin over luck grows with the candidates, as does the harm of a false entry
_PATIENCE = 3  # steps without a gain, in case some features help only together
_FOLDS_IF_REFITTED = 5
_SCARCE = 0.25  # of the share of all rows that have a value


def forward_search(table: Labelled, model: ForColumns, most: int | None) -> list[tuple[int, Array]]:
    """Each selected column of X, with the log loss and the error rate once it has entered."""
    columns = _usable(table)
    table = replace(table, X=table.X.iloc[:, columns])
    groups = _groups(table)
    structure = _closed_form(model(table.X))
    folds = None
    if structure is None or groups is not None:
        folds, pieces, weights = deal(
            table.rows, groups, FOLDS if structure else _FOLDS_IF_REFITTED
        )
        table = table.only(pieces, weights)
    if structure is None:
        steps = _refitted_steps(table, model, folds)
    else:
        X, terms = _numbers(table.X)
        steps = normal_steps(table.as_rows(X), terms, structure, folds)
    rows = table.rows
    path = worthwhile(islice(steps, most), rows, groups, len(columns))
    return [
        (
            columns[j],
            np.average(
                [-of_own_class(p, rows.codes), p.argmax(axis=1) != rows.codes], 1, rows.repeats
            ),
        )
        for j, p in path
    ]


def worthwhile(
    steps: Iterator[Step], rows: Rows, groups: Array | None, n_candidates: int
) -> list[Step]:
    """The first steps, as many as maximise the log score less a toll for each.

    The best of m useless candidates gains nearly log m by luck. Rows that vary together in `groups`
    gain more by luck, so a gain is divided by its design effect.
    """
    score = log(rows.class_shares)[rows.codes]
    path: list[Step] = []
    worth = [0.0]
    for candidate, log_proba in steps:
        before = score
        score = of_own_class(log_proba, rows.codes)
        gain = score - before
        spread = gain - np.average(gain, weights=rows.weights)
        design_effect = 1.0
        if groups is not None:
            together = np.square(np.bincount(groups, rows.repeats * spread)).sum()
            design_effect = max(float(ratio(together, rows.repeats @ spread**2)), 1)
        toll = _TOLL * np.log(max(n_candidates - len(path), 2))
        path.append((candidate, log_proba))
        worth.append(worth[-1] + rows.repeats @ gain / design_effect - toll)
        if len(path) - np.argmax(worth) == _PATIENCE:
            break
    return path[: np.argmax(worth)]


def _refitted_steps(table: Labelled, model: ForColumns, folds: Any) -> Iterator[Step]:
    """The search for any classifier."""

    def held_out(columns: list[int]) -> Array:
        chosen = model(X := table.X.iloc[:, columns])
        if "class_prior" in chosen.get_params():
            chosen.set_params(class_prior=None)  # the rows are scored as they come
        scores = refitted_log_proba(chosen, replace(table, X=X), folds, tolerated=NotEstimableError)
        return without_minus_infinity(np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf))

    selected: list[int] = []
    left = list(range(table.X.shape[1]))
    while left:
        label = f"Choosing feature {len(selected) + 1}"
        tried = ((j, held_out([*selected, j])) for j in progress(left, len(left), label))
        best = max(tried, key=lambda step: table.rows.repeats @ of_own_class(step[1], table.codes))
        selected.append(best[0])
        left.remove(best[0])
        yield best


def _groups(table: Labelled) -> Array | None:
    """No feature could predict a class that is held out whole, so its rows stand alone."""
    if (groups := table.groups) is None:
        return None
    if (whole := in_one_group(groups, table.codes) & (np.bincount(table.codes) > 1)).any():
        warn(
            f"All rows of class {listed(table.classes[whole])} are in one group, so they "
            "are held out one by one, and a selected feature may mark the group and not the class."
        )
    return separable(groups, table.codes)


def _usable(table: Labelled) -> Array:
    """The columns that vary. One that a class mostly lacks would seem to help by being there."""
    observed = observed_moments(table.rows, pooled=True)
    shares = observed.cells / observed.count[:, None] * np.ones(table.X.shape[1])
    is_measured = shares.min(axis=0) > _SCARCE * (table.class_shares @ shares)
    if not is_measured.any():
        raise NotEstimableError(
            "No feature has a value in every class, or enough of them. Leave out that class."
        )
    if not is_measured.all():
        warn(
            f"Stepwise passes over {listed(table.X.columns[~is_measured])}: some class has no "
            "value, or far fewer than the others.",
            IgnoredColumnWarning,
        )
    is_infinite = np.isinf(table.rows.X).any(axis=0)  # which is refused later
    varies = (is_measured & (observed.total_variance > 0)) | is_infinite
    return np.flatnonzero(varies if varies.any() else is_measured)


def _closed_form(classifier: Any) -> Structure | None:
    """The covariance structure, if a feature's entry leaves the others' densities as they were."""
    model = classifier._model() if isinstance(classifier, GenerativeClassifier) else None
    if isinstance(model, NormalModel | BayesianNormal) and not model.structure.is_isotropic:
        return model.structure
    return None


def _numbers(frame: pd.DataFrame) -> tuple[Array, list[Array]]:
    """The matrix with factors dummy-coded, and the positions in it of each column of the frame."""
    source = np.arange(frame.shape[1])
    if has_factors(frame):
        design = Design.of("~ .", frame, dummies=True)
        frame = design.features(frame)
        source = np.array([p[0][0] for p in design.products])
    X = Schema.of(frame).matrix(frame, "Stepwise").astype(float, copy=False)
    try:
        require_finite(X)
    except DataError as error:
        raise error.named([], frame.columns.tolist()) from None
    return X, np.split(positions_in(source), np.flatnonzero(np.diff(source)) + 1)
