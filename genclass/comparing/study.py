"""One labelled table, handed to each model in the form that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from genclass.comparing.candidates import Candidates, Models, candidates
from genclass.comparing.logistic import Logistic
from genclass.core.errors import listed, warn
from genclass.core.rows import Array
from genclass.tables.formulas import Design
from genclass.tables.labels import (
    labels_per_row,
    require_classes,
    warn_if_misaligned,
)
from genclass.tables.schema import Table, as_table, has_factors, is_numeric, require_no_dates


@dataclass(frozen=True, eq=False)
class Study:
    X: Table  # as given
    features: Table  # the formula's terms with their factors whole, or X without the labels
    formula: str | None
    classes: Array
    codes: Array

    @classmethod
    def of(cls, X: Table, y: Any, formula: str | None, models: Models) -> "Study":
        X = as_table(X)
        features: Table = X
        responses = {}
        for stated in filter(None, [formula, *_own_formulas(models)]):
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
        y = next(iter(responses.values()), None) if y is None else y
        warn_if_misaligned(X, y)
        _check_columns(features)
        if y is None:
            raise ValueError("Give the labels y, or a formula that names their column.")
        classes, codes = labels_per_row(y, len(X))
        require_classes(classes, np.bincount(codes))
        return cls(X, features, formula, classes, codes.astype(np.intp))

    @property
    def y(self) -> Array:
        return self.classes[self.codes]

    def entries(self, models: Models, seed: int) -> tuple[Candidates, dict[str, tuple[Any, Table]]]:
        """The candidates, and for each an unfitted copy with the table that it is to see."""
        chosen = candidates(models, self.features)
        return chosen, {
            name: self._entry(clone(model), name in chosen.by_name, seed)
            for name, model in chosen.models.items()
        }

    def _entry(self, model: Any, adapt: bool, seed: int) -> tuple[Any, Table]:
        parameters = model.get_params()
        unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        model.set_params(**dict.fromkeys(unseeded, seed))
        if "formula" not in parameters:
            if self.formula is None or isinstance(model, Logistic):
                return model, self.features
            return model, Design.of(self.formula, self.X, dummies=True).features(self.X)
        if model.formula or self.formula:
            return model.set_params(formula=model.formula or self.formula), self.X
        if adapt and isinstance(self.features, pd.DataFrame) and has_factors(self.features):
            model.set_params(formula="~ .")  # dummy-codes the factors, where the model needs that
        return model, self.features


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
