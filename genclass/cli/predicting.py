"""A saved model applied to a file: from batches of cells to batches of predictions."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genclass.cli.features import IDENTIFIER, refuse_totals
from genclass.cli.reading import ROW_NAMES, Cells, Source, find, no_such_columns, tidy
from genclass.cli.values import Notation, NotNumbers
from genclass.core.errors import listed
from genclass.ensembles.stack import Stack
from genclass.tables.labels import ClassPrior
from genclass.tables.transforms import Transform

_SHARE = re.compile(r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)", re.DOTALL)
_AS_FACTOR = re.compile(r"(?:C|factor)\(\w+[,)].*")


class Predictor:
    """Matches a file's columns to a model's, and counts what it has seen for the notice."""

    def __init__(
        self, model: Any, source: Source, notation: Notation, prior: ClassPrior, prob: float | None
    ) -> None:
        self.model, self.source, self.notation, self.prior = model, source, notation, prior
        self.prob = prob if hasattr(model, "predict_uncertainty") else None
        self.levels, self.compared = _categories_of(model)
        self.inputs: dict[str, str] = {}  # the model's name for each of the file's features
        self.copied: list[str] = []
        self.n_rows = 0
        self.missing: Counter[str] = Counter()

    def __call__(self, cells: Cells) -> pa.Table:
        if not self.inputs:
            self.inputs = self._match(list(cells.columns))
            self.copied = [name for name in cells.columns if name not in self.inputs]
        X = self._features(cells)
        if not self.n_rows:
            refuse_totals(X, cells)
        try:
            results = self._results(X if hasattr(self.model, "feature_names_in_") else _unnamed(X))
        except ValueError as error:
            if not self.n_rows:
                raise
            raise ValueError(f"Among the rows from {cells.rows[0]} on: {error}") from None
        self.n_rows += len(cells)
        self.missing.update(dict(zip(self.inputs, X.isna().sum().tolist(), strict=True)))
        copies: dict[str, pa.Array] = {}
        for name in self.copied:
            heading = "row_name" if name == ROW_NAMES else name
            while heading in results or heading in copies:
                heading += "_input"
            copies[heading] = cells.columns[name]
        return pa.table(copies | results)

    def notice(self) -> str:
        lines = [f"Features: {listed(self.inputs, 12)}"]
        if holes := +self.missing:
            lines.append(f"Missing values: {holes.total():,} in {listed(holes)}")
        if self.copied:
            lines.append(f"Copied to the result: {listed(self.copied)}")
        return "\n".join(f"  {line}" for line in lines)

    def _match(self, names: list[str]) -> dict[str, str]:
        if not hasattr(self.model, "feature_names_in_"):
            return self._by_position(names)
        available = set(names)
        needed = (name for member in _members(self.model) for name in member.feature_names_in_)
        found = {wanted: find(wanted, available) for wanted in needed}
        if absent := [wanted for wanted, name in found.items() if name is None]:
            raise no_such_columns(absent, names, self.source.path)
        inputs = {name: wanted for wanted, name in found.items() if name is not None}
        if len(inputs) < len(found):
            raise ValueError(
                f"The model's features {listed(found)} need a column each, but {self.source.path} "
                f"has only {listed(inputs)}. Name its columns as the model does."
            )
        return inputs

    def _by_position(self, names: list[str]) -> dict[str, str]:
        width = self.model.n_features_in_
        if len(names) > width:
            names = [name for name in names if not IDENTIFIER.fullmatch(name)]
        if len(names) != width:
            raise ValueError(
                f"The model was fitted to {width} columns without names, so it takes them in "
                f"order, but {self.source.path} has {len(names)}: {listed(names)}. Keep just those."
            )
        return {name: f"x{j}" for j, name in enumerate(names)}

    def _features(self, cells: Cells) -> pd.DataFrame:
        numeric = [name for name, wanted in self.inputs.items() if wanted not in self.levels]
        self.notation.settle_decimal(cells, numeric, self.source.sep)
        return pd.DataFrame({wanted: self._values(cells, n) for n, wanted in self.inputs.items()})

    def _values(self, cells: Cells, name: str) -> Any:
        if (wanted := self.inputs[name]) in self.levels:
            return self.notation.categories(cells, name, self.levels[wanted])
        try:
            return self.notation.numbers(cells, name)
        except NotNumbers:
            if wanted not in self.compared:
                raise
            return self.notation.categories(cells, name)

    def _results(self, X: pd.DataFrame) -> dict[str, Any]:
        if self.prob is None:
            parts = {"p": self.model.predict_proba(X, class_prior=self.prior)}
        else:
            found = self.model.predict_uncertainty(X, self.prob, class_prior=self.prior)
            parts = {"p": found["probability"], "lower": found["lower"], "upper": found["upper"]}
        classes = self.model.classes_
        names = [str(label) for label in classes]
        if len(set(names)) < len(names):  # such as 1 and "1"
            names = [repr(label) for label in classes.tolist()]
        labels = pa.array(classes if classes.dtype.kind in "iub" else names)
        return {"predicted": labels.take(np.asarray(parts["p"]).argmax(axis=1))} | {
            f"{part}_{name}": column
            for part, values in parts.items()
            for name, column in zip(names, np.asarray(values).T, strict=True)
        }


def class_prior(text: str | None, classes: Collection[Any]) -> ClassPrior:
    """What ``a=0.02,b=0.98`` says, by the model's own labels."""
    if text is None or text == "uniform":
        return text
    shares = _SHARE.findall(text)
    names = [tidy(name) for name, _ in shares]
    if not shares or _SHARE.sub("", text) or len(set(names)) < len(names):
        raise ValueError(
            f"Cannot read --class-prior {text!r}. Give each class's share once, as in "
            "a=0.02,b=0.98, or write uniform."
        )
    labels = {tidy(str(label)): label for label in classes}
    return {labels.get(n, n): float(share) for n, (_, share) in zip(names, shares, strict=True)}


def _members(model: Any) -> list[Any]:
    """The classifiers that read the columns: the model itself, or those in a `Stack`."""
    if not isinstance(model, Stack):
        return [model]
    return [leaf for member in model.members_.values() for leaf in _members(member)]


def _categories_of(model: Any) -> tuple[dict[str, list[Any]], set[str]]:
    """The levels of each categorical input, and the inputs that a formula compares with text."""
    levels: dict[str, list[Any]] = {}
    compared = set()
    for member in _members(model):
        schema = member.design_.schema if member.design_ else member.schema_
        levels |= {name: values.tolist() for name, values in schema.levels.items()}
        for factor in member.design_.factors if member.design_ else ():
            if not isinstance(factor, Transform):
                continue
            if _AS_FACTOR.fullmatch(factor.code):
                known = levels.get(factor.name, [])
                if any(isinstance(level, str) for level in known):
                    levels |= dict.fromkeys(factor.columns.values(), known)
            elif re.search("['\"]", factor.code):
                compared |= set(factor.columns.values())
    return levels, compared


def _unnamed(X: pd.DataFrame) -> pd.DataFrame:
    return X.set_axis(pd.RangeIndex(X.shape[1]), axis=1)
