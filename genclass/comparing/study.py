"""One labelled table, handed to each model in the form that it takes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from genclass.classifiers.catalogue import FAMILIES
from genclass.classifiers.classifier import Classifier
from genclass.comparing.candidates import Candidates, Models
from genclass.comparing.logistic import Logistic
from genclass.core.arithmetic import picked
from genclass.core.errors import listed
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.evaluation.refitting import seed_unseeded
from genclass.imported.estimator import ImportedPosterior
from genclass.imported.pymc_classifier import PyMCClassifier
from genclass.tables.formula_terms import parse
from genclass.tables.formulas import Design
from genclass.tables.labelled import Labelled, column_of, labels_of
from genclass.tables.labels import require_classes
from genclass.tables.schema import (
    Table,
    as_any_table,
    as_frame,
    column_names,
    is_frame,
    take_columns,
)


class Entry(NamedTuple):
    """An unfitted classifier, with the table that it is to see."""

    model: Any
    X: Table
    unlabelled: Table = None


@frozen
class Study(Labelled):
    hidden: tuple[Any, ...] = ()  # the labels that one model's formula names, kept from the others
    has_specimens: bool = False  # whether the rows that share a name get one verdict
    subgroups: Array | None = None  # each row's, for separate scores

    @classmethod
    def for_models(
        cls,
        X: Table,
        y: Any,
        formula: str | None,
        models: Models,
        groups: Any = None,
        by: Any = None,
    ) -> "Study":
        given: Any = list(models.values()) if isinstance(models, Mapping) else models
        given = given if isinstance(given, list | tuple) else [given]
        # The labels of a model's own formula must not reach the other models.
        formulas = list(filter(None, [formula, *(getattr(m, "formula", None) for m in given)]))
        labelled = {parse(stated).response: stated for stated in formulas}
        labelled.pop(None, None)
        if len(labelled) > 1:
            raise ValueError(
                f"The formulas name different labels, {listed(labelled)}. Models can be compared "
                "only on the same ones."
            )
        y = labels_of(X, y, next(iter(labelled.values()), None))
        stated = [name for each in formulas for name in parse(each).names.values()]
        stated += [name for m in given if isinstance(m, Classifier) for name in m.columns]
        specimens = None if by is None else column_of(X := as_any_table(X), by, "by")
        if groups is None:
            groups = by
        elif isinstance(by, str) and not (isinstance(groups, str) and groups == by):
            X = X.drop(columns=by)
        study = replace(
            cls.for_fitting(X, y, formula, None, groups, stated), hidden=tuple(labelled)
        )
        require_classes(study.classes, study.class_count)
        study = replace(study, codes=study.codes.astype(np.intp))
        return study if specimens is None else study.of_specimens(specimens)

    def of_specimens(self, names: Array) -> "Study":
        shared = {"classes": self.codes, "groups": self.groups, "subgroups": self.subgroups}
        for what, values in shared.items():
            count = pd.Series(values, range(len(names))).groupby(names).nunique()
            if len(split := count.index[count > 1]):
                raise ValueError(
                    f"The specimen {listed(split, 3)} has rows of several {what}, but "
                    "must have one. Correct them, or leave by out; rows that only share a site or "
                    "a patient are groups."
                )
        return replace(self, names=names, has_specimens=True)

    def verdict_rows(self, rows: Array) -> Array:
        """Of these rows, those that are scored. The first of a specimen's stands for it."""
        return rows[~pd.Series(self.row_names[rows]).duplicated()] if self.has_specimens else rows

    @cached_property
    def features(self) -> Table:
        """What a model without a formula of its own may see."""
        if self.formula is None and self.hidden:
            return as_frame(self.X).drop(columns=[c for c in self.X if str(c) in self.hidden])
        return super().features

    @cached_property
    def unmeasured(self) -> list[int]:
        """The features, by position, that some class has fewer than two values of."""
        observed = pd.DataFrame(np.asarray(pd.notna(self.features)))
        if observed.all(axis=None):
            return []
        scarce = (observed.groupby(self.codes).sum() < 2).any() & ~observed.all()
        return [] if scarce.all() else np.flatnonzero(scarce).tolist()

    def named(self, columns: Any) -> str:
        """These features, for a message."""
        return listed(picked(column_names(self.features), columns))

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

    def seen_by(self, entry: Entry) -> Labelled:
        """The table as that entry's model takes it."""
        return Labelled(
            entry.X,
            None,
            self.classes,
            self.codes,
            None,
            self.stated_groups,
            self.row_names,
            self.level_order,
        )

    def _without_unmeasured(self, entry: Entry) -> Entry:
        if self.formula is not None:
            names = self.features.columns[self.unmeasured]
            entry.model.set_params(formula=self.formula_without(names))
            return entry
        kept = np.delete(np.arange(entry.X.shape[1]), self.unmeasured)
        return entry._replace(X=take_columns(entry.X, kept))

    def _entry(self, model: Any, adapt: bool, seed: int) -> Entry:
        if isinstance(model, ImportedPosterior):
            return Entry(model, self.X if model.formula else self.features)
        seed_unseeded(model := clone(model), seed)
        if self.is_raw or isinstance(model, PyMCClassifier):  # it picks its own columns
            return Entry(model, self.with_groups)
        if "formula" not in model.get_params():
            if self.formula is None or isinstance(model, Logistic):
                return Entry(model, self.features)
            return Entry(model, Design.of(self.formula, self.X, dummies=True).features(self.X))
        if model.formula or self.formula:
            return Entry(model.set_params(formula=model.formula or self.formula), self.X)
        if adapt and is_frame(self.features) and self.schema.levels:
            model.set_params(formula="~ .")  # dummy-codes the factors, where the model needs that
        return Entry(model, self.features)
