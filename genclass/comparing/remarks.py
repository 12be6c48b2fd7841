"""What the reader of a comparison should know about the table itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from genclass.comparing.study import Study
from genclass.core.errors import listed, warn
from genclass.core.rows import Array
from genclass.evaluation.refitting import is_fitted
from genclass.held_out.copies import in_one_group
from genclass.imported.estimator import ImportedPosterior

_SIGNIFICANT = 0.01  # over all the columns together


def on_discarded_fits(models: Mapping[str, Any]) -> list[str]:
    """As a warning too, since the scores look like those of the fitted models."""
    fitted = [n for n, m in models.items() if is_fitted(m) and not isinstance(m, ImportedPosterior)]
    if not fitted:
        return []
    warn(
        note := f"compare discards the fit of {listed(fitted)}, and fits afresh to these rows. To "
        "score a fitted model as it is, use gc.validate."
    )
    return [note]


def without_lone_classes(study: Study) -> tuple[Study, list[str]]:
    """A class of one row cannot be both learnt and tested, and would fail every plug-in."""
    count = np.bincount(study.codes)
    lone = count[study.codes] == 1
    if not lone.any() or (count > 1).sum() < 2:
        return study, []
    labels = listed(study.y[lone])
    rows = listed(study.row_names[lone])
    subject = f"Class {labels} has 1 row (row {rows})"
    if lone.sum() > 1:
        subject = f"Classes {labels} have 1 row each (rows {rows})"
    return study.only(np.flatnonzero(~lone)), [
        f"{subject}. Such a class cannot be both learnt and tested, so it is left out of this "
        "comparison. Check the label for a typing error."
    ]


def on_groups(study: Study) -> list[str]:
    if study.groups is None:
        return []
    notes = []
    if study.stated_groups is None:
        notes.append(
            f"{len(study) - study.n_units:,} rows are copies of others: far more than chance would "
            "give. Copies count as one row in the standard errors, and are held out together "
            "unless cv states the split."
        )
    if len(lone := study.classes[in_one_group(study.groups, study.codes)]):
        notes.append(
            f"All rows of class {listed(lone)} are held out together, so no model can "
            "predict them. Each class needs at least two groups."
        )
    return notes


def on_unmeasured(study: Study, narrowed: list[str]) -> list[str]:
    if not narrowed:
        return []
    return [
        f"Some class has no value, or only one, of {study.named(study.unmeasured)}. A "
        "plug-in cannot estimate that, so the plug-ins are scored without these columns. The "
        "Bayesian forms use them."
    ]


def on_missingness(study: Study) -> list[str]:
    """Name the columns whose share of missing cells differs between the classes, by a G-test."""
    missing = np.asarray(pd.isna(study.features))
    codes = study.codes
    if not len(columns := np.flatnonzero(missing.any(axis=0))):
        return []
    weights: Array = np.ones(len(codes))
    if study.groups is not None:  # a group counts once in each class that it has rows in
        cell = study.groups * len(study.classes) + codes
        weights = 1 / np.bincount(cell)[cell]
    rows = np.bincount(codes, weights)[:, None]
    absent = np.column_stack([np.bincount(codes, weights * missing[:, j]) for j in columns])
    statistic = 2 * (_log_likelihood(absent, rows) - _log_likelihood(absent.sum(0), rows.sum(0)))
    telling = columns[chdtrc(len(rows) - 1, statistic) < _SIGNIFICANT / len(columns)]
    if not len(telling):
        return []
    return [
        f"Missingness predicts the class, in {study.named(telling)}. No default model "
        "uses that as evidence. If new rows will be missing for the same reasons, add a column "
        "that says so."
    ]


def _log_likelihood(absent: Array, size: Array) -> Array:
    """Of binomial counts (classes, columns), each at its own rate."""
    present = np.maximum(size - absent, 0)
    return np.atleast_2d(xlogy(absent, absent / size) + xlogy(present, present / size)).sum(axis=0)
