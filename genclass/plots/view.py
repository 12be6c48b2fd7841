"""A classifier seen along one or two features."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genclass.core.elliptical import Normal
from genclass.core.resources import blocks
from genclass.core.rows import Array, is_observed
from genclass.core.rule import Rule
from genclass.core.seeds import stream
from genclass.core.values import frozen
from genclass.evaluation.refitting import log_proba
from genclass.plots.axis import Axis
from genclass.plots.observed import Features, Observed, is_generative
from genclass.stack.estimator import Stack
from genclass.tables.schema import column_names, is_frame, is_numeric


@frozen
class View:
    """Any classifier, through its `predict_proba` on rows of the user's own columns."""

    observed: Observed
    axes: tuple[Axis, ...]

    @property
    def model(self) -> Any:
        return self.observed.model

    @property
    def points(self) -> Array:
        """The rows (n, axes), spread a little where they would hide each other."""
        rng = stream(0)
        return np.column_stack(
            [a.values + a.is_discrete * rng.uniform(-0.3, 0.3, len(a.values)) for a in self.axes]
        )

    def within(self, ax: Axes) -> Self:
        """With the limits that the user, or a panel that shares an axis, has already set."""
        fixed = (not ax.get_autoscalex_on(), not ax.get_autoscaley_on())
        axes = (
            replace(axis, limits=(min(ends), max(ends))) if keep and not axis.is_discrete else axis
            for axis, keep, ends in zip(self.axes, fixed, ax.viewLim.get_points().T, strict=False)
        )
        return replace(self, axes=tuple(axes))

    def log_proba(self, points: Array) -> Array:
        runs = blocks(len(points), self.observed.X.shape[1] // 32)  # type: ignore[union-attr]
        tables = (self.table(points[run]) for run in runs)
        return np.vstack([log_proba(self.model, table, self.model.classes_) for table in tables])

    def normal(self) -> Normal | None:
        """The classes' means and covariances on the axes, if the model has such."""
        return None

    @property
    def dof(self) -> float | None:
        """Of Student classes, whose scale matrices `normal` then holds."""
        return None

    @property
    def centres(self) -> Array:
        """Where each class lies, (K, axes); NaN if that is not known."""
        if (normal := self.normal()) is not None:
            return normal.means
        return self.observed.centres(np.column_stack([axis.values for axis in self.axes]))

    @property
    def others(self) -> str:
        """What became of the features that are not shown, in words."""
        if getattr(self.model, "n_features_in_", len(self._typical.columns)) <= len(self.axes):
            return ""
        fate = "integrated out" if self._integrates else "held at typical values"
        return f"other features {fate}"

    @property
    def _integrates(self) -> bool:
        members = self.model.members_.values() if isinstance(self.model, Stack) else [self.model]
        return all(map(is_generative, members))

    @cached_property
    def _typical(self) -> pd.DataFrame:
        """One row, for the features that are not shown: missing, or the median or mode."""
        frame = pd.DataFrame(self.observed.X)
        if self._integrates:
            return frame.iloc[:0].reset_index(drop=True).reindex([0])
        middle = {
            name: column.astype(float).agg(["median"]) if is_numeric(column) else column.mode()
            for name, column in frame.items()
        }
        return pd.DataFrame({name: m.reset_index(drop=True)[:1] for name, m in middle.items()})

    def table(self, points: Array) -> Any:
        """Rows like the user's, at these points on the axes."""
        table = self._typical.iloc[np.zeros(len(points), int)].reset_index(drop=True)
        names = column_names(self.observed.X)
        for axis, x in zip(self.axes, points.T, strict=True):
            table[table.columns[names.index(axis.name)]] = axis.snapped(x)
        return table if is_frame(self.observed.X) else table.to_numpy()


@frozen
class Marginal(View):
    """A generative classifier, through the marginal densities of the features shown."""

    @cached_property
    def columns(self) -> Array:
        """The positions, among the model's `terms`, of those that the axes determine."""
        return np.sort(self._positions)

    @cached_property
    def rule(self) -> Rule:
        """Bayes' rule on the rows of `embedded`."""
        densities = self.model.densities_.marginal(self.columns)
        return Rule(densities, self.model.class_prior_)

    def embedded(self, points: Array) -> Array:
        """Points on the axes as values of `columns`."""
        snapped = [axis.snapped(x) for axis, x in zip(self.axes, points.T, strict=True)]
        return np.column_stack(snapped)[:, self._positions.argsort()]

    def log_proba(self, points: Array) -> Array:
        return self.rule.log_proba(self.embedded(points))

    def normal(self) -> Normal | None:
        if (normal := self.model.fit_.normal) is None:
            return None
        return normal.marginal(self.columns).marginal(self._positions.argsort().argsort())

    @property
    def dof(self) -> float | None:
        return self.model.fit_.parameters.get("dof")

    @property
    def others(self) -> str:
        return "other features integrated out" * (len(self.columns) < len(self.model.terms))

    @cached_property
    def _positions(self) -> Array:
        return pd.Index(self.model.terms).get_indexer([axis.name for axis in self.axes])


@frozen
class ThroughFormula(Marginal):
    """The axes are raw columns, from which a formula makes terms such as their product."""

    @cached_property
    def columns(self) -> Array:
        middle = np.array([[np.nanmedian(axis.values) for axis in self.axes]])
        return np.flatnonzero(is_observed(self._terms(middle)[0]))

    def embedded(self, points: Array) -> Array:
        return self._terms(points)[:, self.columns]

    def normal(self) -> None:
        return None

    def _terms(self, points: Array) -> Array:
        return self.model.columns_.take(self.model.design_matrix(self.table(points)))


def along(observed: Observed, name: str) -> Marginal:
    """One term of a generative model, with room for the tails of its densities."""
    if name not in observed.model.terms:
        raise ValueError(
            f"The model has no density of {name!r}, only of the formula's terms. Choose from "
            "its features_."
        )
    return Marginal(observed, (_term_axis(observed, name, 0.18),))


def plane(observed: Observed, features: Features) -> View:
    names = observed.choose(features, 2, plane_features(observed))
    if len(names) != 2:
        raise ValueError(
            f"This plot needs two features, but has {len(names)}. For one, use plot_densities; "
            "for more, plot_pairs."
        )
    if features is None and 0 < observed.n_rows < (count := observed.values.shape[1]):
        remark = f"The best 2 of {count:,} features\nlook better than they are"
        observed = replace(observed, remark=remark)
    if not is_generative(observed.model):
        return View(observed, tuple(_raw_axis(observed, name) for name in names))
    if set(names) <= set(_derived_from(observed)):
        view = ThroughFormula(observed, tuple(_raw_axis(observed, name) for name in names))
        if {observed.model.terms[j] for j in view.columns} != set(names) and len(view.columns):
            return view
    if not set(names) <= set(observed.model.terms):
        raise ValueError(
            f"{names[0]!r} and {names[1]!r} do not span a plane of the model. Give two terms of "
            "the formula, or two raw columns from which it makes some."
        )
    return Marginal(observed, tuple(_term_axis(observed, name, 0.08) for name in names))


def plane_features(observed: Observed) -> list[str]:
    """The default axes: the model's terms, unless it makes many terms of a few columns."""
    if not is_generative(observed.model):
        return list(observed.values)
    raw = _derived_from(observed)
    own = observed.model.terms
    return raw if 2 <= len(raw) < len(own) else own


def _derived_from(observed: Observed) -> list[str]:
    """The numeric raw columns, if the formula transforms or multiplies any."""
    design = observed.model.design_
    levels = observed.model.schema_.levels
    if design is None or observed.X is None:
        return []
    if design.factors == design.variables and all(len(parts) == 1 for parts in design.products):
        return []
    return [name for name in design.variables if name in observed.values and name not in levels]


def _term_axis(observed: Observed, name: str, margin: float) -> Axis:
    model = observed.model
    values = observed.values[name].to_numpy()
    if model.fit_.form.kinds[model.terms.index(name)] in ("categorical", "poisson", "discrete"):
        return Axis.whole(name, values, model.schema_.levels.get(name))
    return Axis.around(name, values, margin)


def _raw_axis(observed: Observed, name: str) -> Axis:
    """It keeps to what the column holds, since a logarithm or a count may refuse the rest."""
    values = observed.values[name].to_numpy()
    seen = np.unique(values[is_observed(values)])
    if len(seen) <= 20 and (seen == seen.round()).all():
        return Axis.whole(name, values)
    low, high = Axis.around(name, values, 0.08).limits
    return Axis(name, values, (max(low, seen[0] / 2) if seen[0] >= 0 else low, high))
