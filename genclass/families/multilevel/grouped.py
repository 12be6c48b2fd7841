"""What the multilevel pair shares: covariates, known groups, specimens and `adapt`."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Work
from genclass.classifiers.display import Summary
from genclass.classifiers.parameters import FromFit
from genclass.core.arithmetic import normalised
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.lazy import Lazy
from genclass.core.rows import Array, Rows, is_observed
from genclass.families.multilevel.model import in_setting, source_of
from genclass.families.multilevel.parameters import NEW, Parameters
from genclass.families.multilevel.specimens import (
    Blended,
    OfMeans,
    means_by_group,
    replicate_counts,
)
from genclass.held_out.correlation import design_effect
from genclass.models.calibrating import calibrate
from genclass.models.typicality import Typicality
from genclass.tables.covariates import Covariates
from genclass.tables.labelled import Labelled, column_of
from genclass.tables.labels import positions
from genclass.tables.levels import level_codes, unseen_levels
from genclass.tables.schema import Table, as_table, is_frame, row_names, take


def with_groups(name: str) -> Callable[..., Any]:
    """The inherited method, on each row in its own setting."""

    def method(self: "Grouped", X: Table, *args: Any, groups: Any = None, **options: Any) -> Any:
        def work(model: Any, part: Table, _: Any) -> Any:
            return getattr(super(Grouped, model), name)(part, *args, **options)

        return self.each_setting(work, X, groups)

    method.__name__ = name
    method.__doc__ = "As in `LDA`. A row of a known group, by `groups`, has that group's effects."
    return method


def _covariance(i: int) -> Any:
    def padded(model: Any) -> Array:
        pad = model.columns_.pad
        return pad(pad(model._source.components[:, i].mean(axis=0)).T)

    return FromFit(padded)


class Grouped(GenerativeClassifier):
    """Its `fit_` is for a new group's row, and its `design_matrix` at the mean covariates."""

    covariates: Any
    covariates_: Covariates | None = None
    groups_: Array = np.empty(0)
    group_column_: str | None = None
    of_means_: tuple[float, Any] = 1, None  # a training group's size, and its mean's calibration
    _is_settled = False  # on a copy whose fit is already that of its rows' setting
    # On a copy that takes the table which `specimens` makes, whose last column points into this.
    _replicates: tuple[Array, ...] = ()

    within_covariance_, group_covariance_, cell_covariance_ = map(_covariance, range(3))
    slopes_ = FromFit(lambda model: model.columns_.pad(model._source.slopes.mean(axis=0)))

    predict = with_groups("predict")
    predict_proba = with_groups("predict_proba")
    predict_log_proba = with_groups("predict_log_proba")
    predict_joint_log_proba = with_groups("predict_joint_log_proba")
    decision_function = with_groups("decision_function")
    score_samples = with_groups("score_samples")

    @property
    def columns(self) -> tuple[str, ...]:
        return Covariates.names(self.covariates)

    @property
    def levels_(self) -> dict[str, list[Any]]:
        return super().levels_ | (self.covariates_.schema.listed_levels if self.covariates_ else {})

    @property
    def _inputs(self) -> tuple[str, ...]:
        return super()._inputs + self.columns

    @property
    def _is_multilevel(self) -> bool:
        """Otherwise it is LDA."""
        return hasattr(self, "n_groups_") or bool(self.columns)

    @property
    def _source(self) -> Parameters:
        if not self._is_multilevel:
            raise AttributeError("This model was fitted without groups or covariates, as LDA.")
        return source_of(self.fit_)

    # Fitting

    def _stated_factors(self, X: Table) -> Collection[str]:
        return self.columns

    def _note(self, table: Labelled) -> None:
        super()._note(table)
        if table.stated_groups is not None:
            self.groups_, self.group_column_ = pd.unique(table.stated_groups), table.group_column
        if self.columns:
            self.covariates_ = Covariates.of(table, self.columns)
        self._check_parameters()  # now that the model is known

    def _learn_columns(self, table: Table) -> Array:
        return super()._learn_columns(self._without_others(table))

    def _coded(self, table: Labelled, matrix: Array) -> tuple[Array, Rows]:
        classes, rows = super()._coded(table, matrix)
        return classes, replace(rows, covariates=self._covariates(table.X))

    def _calibration(self, rows: Rows, unlabelled: Array | None) -> Any:
        """That of a specimen's mean too, whose faults are others than a row's."""
        rows = replace(rows, X=self._adjusted(rows.X, rows.covariates), covariates=None)
        if rows.groups is not None:  # for `class_shares`
            self.design_effect_ = design_effect(rows)
        if self.takes_specimens:
            count = 1 / np.mean(1 / np.bincount(rows.groups, rows.weights))  # type: ignore[arg-type]
            model = OfMeans(self._model(), replace(rows, X=rows.X.copy()), count)
            means = means_by_group(self.fit_, rows)
            self.of_means_ = count, calibrate(model, self.fit_, means, self.options())
        return super()._calibration(rows, unlabelled)

    def adapt(self, X: Table, y: Any = None, *, groups: Any) -> Self:
        """A new classifier that also knows these groups, from their labelled or unlabelled rows.

        Only the groups' effects are learnt, so it needs no training row. Without labels, the
        classes are taken to have their usual shares, and only the effect that they share is learnt.

        Parameters
        ----------
        X, y
            Rows that the model has not seen, or they would count twice. They are unlabelled if
            neither y nor the formula's column is given. For some of each kind, adapt twice.
        groups : array of shape (n,) or column name
        """
        self._require_fitted()
        if not len(self.groups_):
            raise ValueError("This model has not learnt how groups differ. Fit it with groups=.")
        names = column_of(X := as_table(X), groups, "groups")
        other = copy(self)
        other.groups_ = np.append(
            self.groups_.astype(object), pd.unique(names[self._known(names) == NEW])
        )
        other.group_column_ = groups if isinstance(groups, str) else self.group_column_
        known = other._known(names)
        is_labelled = y is not None or bool(self.design_ and self.design_.response in X)
        if not is_labelled and self.takes_specimens:
            raise ValueError(
                "Each training group held one class, so without labels a group's effect cannot be "
                "told from its class. For one verdict from a group's rows, use gc.assign with by=."
            )
        codes = self.rows(X, y).codes if is_labelled else positions(self.predict(X), self.classes_)
        seen = self.fit_.seen(self._finite(self.design_matrix(X)))
        source = self._source
        # A missing cell gets its expected value, and its row counts for less.
        weights = is_observed(seen).mean(axis=1)
        normal: Any = self.fit_.inner.normal
        gaps = MissingCells(np.isnan(seen)).means(seen - normal.means[codes], normal.matrices)
        rows = Rows(
            normal.means[codes] + gaps,
            codes,
            self.n_classes,
            weights,
            known,
            self._covariates(X),
        )
        rows = rows[weights > 0]
        if is_labelled:
            shift = 0 if rows.covariates is None else rows.covariates @ source.slopes.mean(axis=0)
            source = source.with_labelled(replace(rows, X=rows.X + shift))
        for group in () if is_labelled else np.unique(rows.groups).tolist():  # type: ignore[arg-type]
            own = rows[rows.groups == group]
            source = source.with_unlabelled(group, own.X, own.repeats, self.class_prior_)
        other.fit_ = in_setting(self.fit_, source)
        return other

    # Reading tables

    def _without_others(self, X: Table) -> Table:
        X = self.covariates_.without(X) if self.covariates_ else X
        return X.drop(columns=self.group_column_) if self._has_groups(X) else X

    def _has_groups(self, X: Table) -> bool:
        return is_frame(X) and self.group_column_ in X.columns

    def _covariates(self, X: Table) -> Array | None:
        if self.covariates_ is None:
            return None
        return (
            X[:, len(self.features_) : -1]
            if self._replicates
            else self.covariates_.matrix(as_table(X))
        )

    def _matrix(self, X: Table) -> Array:
        if self._replicates:
            return X[:, : len(self.features_)]
        return self._adjusted(
            super()._matrix(self._without_others(as_table(X))), self._covariates(X)
        )

    def _adjusted(self, matrix: Array, covariates: Array | None) -> Array:
        """x − Γz, on the scale of any warp."""
        if covariates is None:
            return matrix
        shift = covariates @ self._source.slopes.mean(axis=0)
        return self.fit_.unseen(self.fit_.seen(self._finite(matrix)) - shift)

    def _known(self, names: Array) -> Array:
        with unseen_levels("ignore"):
            codes = level_codes("groups", pd.Series(names), self.groups_)
        return np.nan_to_num(codes, nan=NEW).astype(int)

    # Predicting

    def each_setting(self, work: Work, X: Table, groups: Any = None) -> Any:
        self._require_fitted()
        if groups is None and self._has_groups(X):
            groups = self.group_column_
        if self._is_settled or (groups is None and not self._replicates):
            return work(self, X, slice(None))
        X = as_table(X)
        keys = X[:, -1] if self._replicates else self._known(column_of(X, groups, "groups", True))
        parts = pd.Series(keys).groupby(keys).indices
        results = [work(self._settled(key), take(X, rows), rows) for key, rows in parts.items()]
        return _in_order(results, np.concatenate([*parts.values()]).argsort(), row_names(X, len(X)))

    def _settled(self, key: Any) -> Self:
        other = copy(self)
        other._is_settled = True
        if self._replicates:
            count, of_means = self.of_means_
            replicates = self._replicates[int(key)]
            rows = Typicality(self.fit_)
            means = Typicality(replace(self.fit_, calibration=of_means))
            calibration: Any = Lazy(
                lambda: Blended.of(
                    rows.calibration, means.calibration, np.diag(replicates).mean(), count
                )
            )
            other.fit_ = replace(
                in_setting(self.fit_, self._source, NEW, replicates), calibration=calibration
            )
        elif key != NEW:
            other.fit_ = in_setting(self.fit_, self._source, key)
        return other

    @property
    def takes_specimens(self) -> bool:  # type: ignore[override]
        return (
            self._is_multilevel
            and self._source.is_nested
            and bool(self._source.components[:, 1].any())
        )

    def specimens(self, X: Table, codes: Array) -> tuple[Self, Array]:
        """A copy, and the table that it takes: each specimen's mean, covariates and kind."""
        matrix = self._finite(self.design_matrix(X))
        means = means_by_group(self.fit_, Rows(matrix, codes, 1, None, codes, self._covariates(X)))
        other = copy(self)
        other._replicates, kinds = replicate_counts(is_observed(self.fit_.seen(matrix)), codes)
        parts = means.X, means.covariates, kinds[:, None]
        return other, np.hstack([part for part in parts if part is not None])

    def summary(self) -> Summary:
        summary = super().summary()
        if not self._is_multilevel:
            return summary
        shares = normalised(np.linalg.diagonal(self._source.components), axis=1).mean(axis=0)
        sources = ["within groups", "between groups", "between a group's classes"]
        tables = {
            "Shares of the variance": pd.DataFrame(shares, sources, self.terms)[shares.any(axis=1)]
        }
        if self.covariates_:
            tables["Slopes"] = pd.DataFrame(
                self.slopes_, list(self.covariates_.terms), self.features_
            )
        mixed = np.count_nonzero(np.bincount(self._source.cells.group) > 1)
        groups = f"{len(self.groups_):,}, each with effects of its own"
        groups += f". As {mixed:,} held several classes, by= averages a specimen's rows" * bool(
            mixed
        )
        facts = summary.facts | {"Groups": groups}
        return replace(
            summary,
            facts=facts if len(self.groups_) else summary.facts,
            tables=summary.tables | tables,
        )


def _in_order(parts: list[Any], order: Array, names: Any) -> Any:
    """Arrays, frames or xarray objects over rows, as one."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[order]
    if is_frame(parts[0]):
        return pd.concat(parts).iloc[order].set_axis(pd.Index(names, name="row"))
    import xarray as xr

    return xr.concat(parts, "row").isel(row=order).assign_coords(row=names)
