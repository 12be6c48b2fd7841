"""A specimen as one new group: the mean of its rows, and the calibration of its typicality."""

from typing import Any

import numpy as np
import pandas as pd

from genclass.core.moments import ratio
from genclass.core.rows import Array, Rows, is_observed
from genclass.core.typicality.calibration import Calibration
from genclass.core.values import frozen
from genclass.families.multilevel.model import in_setting, source_of
from genclass.models.fit import Fit
from genclass.models.model import Model, Options
from genclass.tables.labels import codes_of


def means_by_group(fit: Fit, rows: Rows) -> Rows:
    """A row for each group: its mean on the scale of any warp, from the cells that it has."""

    def mean(values: Array) -> Array:
        weights = rows.repeats[:, None] * is_observed(values)
        total, count = (
            pd.DataFrame(v).groupby(rows.groups).sum() for v in (weights * values, weights)
        )
        return (total / count).to_numpy()

    groups, first = np.unique(rows.groups, return_index=True)  # type: ignore[call-overload]
    covariates = None if rows.covariates is None else mean(rows.covariates)
    return Rows(
        fit.unseen(mean(fit.seen(rows.X))),
        rows.codes[first],
        rows.n_classes,
        None,
        groups,
        covariates,
    )


def replicate_counts(observed: Array, codes: Array) -> tuple[tuple[Array, ...], Array]:
    """The distinct matrices m, and which is each specimen's: its mean has the covariance W / m.

    With missing cells, m_jk = n_j n_k / n_jk, where n counts the rows that have those features.
    """
    own = np.split(1.0 * observed[codes.argsort()], np.bincount(codes).cumsum()[:-1])
    kinds = codes_of(np.array([(rows.T @ rows).tobytes() for rows in own], object))
    result = []
    for first in np.unique(kinds, return_index=True)[1]:
        both = own[first].T @ own[first]
        np.fill_diagonal(both, count := both.diagonal().clip(1))
        result.append(np.where(both, ratio(np.outer(count, count), both), np.inf))
    return tuple(result), kinds


@frozen
class OfMeans(Model):
    """Given some groups' means, it fits their rows, and describes the mean of `count` new ones."""

    model: Model
    rows: Rows
    count: float

    def fit(self, rows: Rows, options: Options) -> Fit:
        fit = self.model.fit(self.rows[np.isin(self.rows.groups, rows.groups)], options)  # type: ignore[arg-type]
        return in_setting(fit, source_of(fit), replicates=self.count)


@frozen
class Blended:
    """Between the calibration of single rows and that of the training groups' means."""

    of_rows: Calibration
    of_means: Calibration
    weight: float

    @classmethod
    def of(cls, of_rows: Any, of_means: Any, replicates: float, count: float) -> Any:
        """By how much of the variance within a group the mean has shed."""
        if not (of_rows and of_means):
            return of_rows
        return cls(of_rows, of_means, min((1 - 1 / replicates) / (1 - 1 / count), 1))

    @property
    def unknown(self) -> Array | None:
        return self.of_rows.unknown

    def __call__(self, *arguments: Array) -> Array:
        return (1 - self.weight) * self.of_rows(*arguments) + self.weight * self.of_means(
            *arguments
        )
