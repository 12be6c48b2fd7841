"""One labelled table, handed to each model in the form that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from genclass.classifiers.catalogue import FAMILIES
from genclass.comparing.candidates import Candidates, Models
from genclass.comparing.logistic import Logistic
from genclass.core.errors import listed, warn
from genclass.core.rows import Array
from genclass.evaluation.refitting import take
from genclass.held_out.groups import effective_groups
from genclass.imported.estimator import ImportedPosterior
from genclass.tables.formulas import Design
from genclass.tables.labels import labels_per_row, require_classes, warn_if_misaligned
from genclass.tables.roles import without_roles
from genclass.tables.schema import (
    Table,
    as_table,
    has_factors,
    is_numeric,
    require_no_dates,
    row_names,
)


class Entry(NamedTuple):
    """An unfitted classifier, with the table that it is to see."""

    model: Any
    X: Table
    unlabelled: Table = None


@dataclass(frozen=True, eq=False)
class Study:
    X: Table  # as given, without a column that only holds the groups or the labels y
    features: Table  # the formula's terms with their factors whole, or X without the labels
    formula: str | None
    classes: Array
    codes: Array
    row_names: Array  # the caller's index, or positions
    stated_groups: Array | None  # as the caller named them
    groups: Array | None  # codes for the stated groups, merged with the copied rows

    @classmethod
    def of(
        cls, X: Table, y: Any, formula: str | None, models: Models, groups: Any = None
    ) -> "Study":
        X = as_table(X)
        if isinstance(groups, str) and isinstance(X, pd.DataFrame) and groups in X:
            X, groups = X.drop(columns=groups), X[groups]
        warn_if_misaligned(X, y)
        formulas = list(filter(None, [formula, *_own_formulas(models)]))
        X = without_roles(X, next(iter(formulas), None), labels=y)
        X = without_roles(X, formula, groups=groups)
        features, response = _features_and_response(X, formula, formulas)
        _check_columns(features)
        if y is None and response is None:
            raise ValueError("Give the labels y, or a formula that names their column.")
        classes, codes = labels_per_row(response if y is None else y, len(X))
        require_classes(classes, np.bincount(codes))
        codes, names = codes.astype(np.intp), np.asarray(row_names(X, len(X)))
        merged = effective_groups(features, codes, groups)
        stated = None if groups is None else np.asarray(groups)
        return cls(X, features, formula, classes, codes, names, stated, merged)

    @property
    def y(self) -> Array:
        return self.classes[self.codes]

    def only(self, rows: Array) -> "Study":
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return replace(
            self,
            X=take(self.X, rows),
            features=take(self.features, rows),
            classes=self.classes[present],
            codes=codes,
            row_names=self.row_names[rows],
            stated_groups=None if self.stated_groups is None else self.stated_groups[rows],
            groups=None if self.groups is None else pd.factorize(self.groups[rows])[0],
        )

    @cached_property
    def unmeasured(self) -> list[int]:
        """The features, by position, that some class has fewer than two values of."""
        observed = pd.DataFrame(np.asarray(pd.notna(self.features)))
        if observed.all(axis=None):
            return []
        scarce = (observed.groupby(self.codes).sum() < 2).any() & ~observed.all()
        return [] if scarce.all() else np.flatnonzero(scarce).tolist()

    def entries(self, chosen: Candidates, seed: int) -> dict[str, Entry]:
        entries = {}
        for name, model in chosen.models.items():
            entries[name] = self._entry(model, name in chosen.by_name, seed)
            if name in self.narrowed(chosen):
                entries[name] = self._without_unmeasured(entries[name])
        return entries

    def narrowed(self, chosen: Candidates) -> list[str]:
        """The plug-ins that go without the `unmeasured` features, rather than fail on them."""
        plug_ins = {family.plug_in for family in FAMILIES} if self.unmeasured else ()
        return [n for n, m in chosen.models.items() if n in chosen.by_name and type(m) in plug_ins]

    def _without_unmeasured(self, entry: Entry) -> Entry:
        if self.formula is not None:
            names = self.features.columns[self.unmeasured]
            terms = (f"`{name}`" if name in self.X else name for name in names)
            entry.model.set_params(formula=" - ".join([self.formula, *terms]))
            return entry
        kept = np.delete(np.arange(entry.X.shape[1]), self.unmeasured)
        is_frame = isinstance(entry.X, pd.DataFrame)
        return entry._replace(X=entry.X.iloc[:, kept] if is_frame else entry.X[:, kept])

    def _entry(self, model: Any, adapt: bool, seed: int) -> Entry:
        if isinstance(model, ImportedPosterior):
            return Entry(model, self.X if model.formula else self.features)
        parameters = (model := clone(model)).get_params()
        unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        model.set_params(**dict.fromkeys(unseeded, seed))
        if "formula" not in parameters:
            if self.formula is None or isinstance(model, Logistic):
                return Entry(model, self.features)
            return Entry(model, Design.of(self.formula, self.X, dummies=True).features(self.X))
        if model.formula or self.formula:
            return Entry(model.set_params(formula=model.formula or self.formula), self.X)
        if adapt and isinstance(self.features, pd.DataFrame) and has_factors(self.features):
            model.set_params(formula="~ .")  # dummy-codes the factors, where the model needs that
        return Entry(model, self.features)


def _features_and_response(X: Table, formula: str | None, every: list[str]) -> tuple[Table, Any]:
    """What a model without a formula of its own may see, and the column that the formulas name."""
    features, responses = X, {}
    for stated in every:
        if not isinstance(X, pd.DataFrame):
            raise ValueError("A formula finds its columns by name, so X must be a data frame.")
        design = Design.of(stated, X, dummies=False)
        if design.response in X:
            responses[design.response] = X[design.response]
        if stated is formula:
            features = design.features(X)
        elif formula is None:
            features = features.drop(columns=[design.response], errors="ignore")
    if len(responses) > 1:
        raise ValueError(
            f"The formulas name different labels, {listed(responses)}. Models can be compared "
            "only on the same ones."
        )
    return features, next(iter(responses.values()), None)


def _check_columns(features: Table) -> None:
    """Before any model spends minutes on a level for every row."""
    if not has_factors(features):
        return
    for name, column in pd.DataFrame(features).items():
        require_no_dates(name, column)
        if not is_numeric(column) and column.nunique() > max(len(column) / 2, 20):
            warn(f"Column {name!r} differs in most rows. Leave it out if it only names them.")


def _own_formulas(models: Models) -> list[str | None]:
    """The formulas that the models bring along, whose labels must not reach the others."""
    given: Any = list(models.values()) if isinstance(models, Mapping) else models
    given = given if isinstance(given, list | tuple) else [given]
    return [getattr(model, "formula", None) for model in given]
