"""A fitted classifier's rows as a plot shows them, and the choice of features to put on axes."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayes_rule import BayesRule
from genclass.core.errors import listed
from genclass.core.rows import Array
from genclass.core.rule import require_finite
from genclass.evaluation.held_out import take
from genclass.plots.style import GREY, colour, marker
from genclass.tables.labels import labels_per_row, positions
from genclass.tables.schema import Table, as_table, column_names, is_numeric

MOST_POINTS = 2000
_FEWEST_OF_A_CLASS = 20

type Feature = str | int
type Features = Feature | Sequence[Feature] | None


@dataclass(frozen=True, eq=False)
class Observed:
    """Up to `MOST_POINTS` rows. Without X they are simulated, and serve only to set the axes."""

    model: Any
    X: Table | None
    values: pd.DataFrame  # numbers, in a column for each feature that an axis can show
    codes: Array | None
    n_rows: int

    @classmethod
    def of(cls, model: Any, X: Table | None, y: Any) -> "Observed":
        require_classifier(model)
        if X is None:
            return cls._simulated(model)
        X = as_table(pd.DataFrame(X) if np.ndim(X) == 1 else X)
        codes, n_rows = label_codes(model, X, y), len(X)
        if n_rows > MOST_POINTS:
            chosen = _some_rows(np.zeros(n_rows, int) if codes is None else codes)
            X, codes = take(X, chosen), None if codes is None else codes[chosen]
        if not isinstance(model, GenerativeClassifier):
            names = list(getattr(model, "feature_names_in_", column_names(X)))
            return cls(model, X, _numeric_columns(X, names), codes, n_rows)
        matrix = model.design_matrix(X).astype(float)
        with model._naming_errors():
            require_finite(matrix)
        if isinstance(model, BayesRule):  # it takes columns by position, and knows no names
            model = copy(model)
            model.schema_ = replace(model.schema_, features=column_names(X))
        values = pd.DataFrame(model.columns_.take(matrix), columns=terms(model))
        if model.design_ is not None:
            raw = [name for name in model.design_.variables if name not in model.features_]
            values = values.join(_numeric_columns(X, raw))
        return cls(model, X, values, codes, n_rows)

    @classmethod
    def _simulated(cls, model: Any) -> "Observed":
        require_generative(model, "Without X, a plot")
        rng, K, each = np.random.default_rng(0), len(model.classes_), 300
        points = np.array([model.densities_.sample(k, each, rng) for k in range(K)])
        # Heavy tails would stretch the axes until nothing else shows.
        ends = np.quantile(points, [0.02, 0.98], axis=1, method="nearest", keepdims=True)
        values = pd.DataFrame(np.vstack(points.clip(*ends)), columns=terms(model))
        return cls(model, None, values, np.arange(K).repeat(each), 0)

    @property
    def note(self) -> str | None:
        shown = len(self.values)
        return f"{shown:,} of {self.n_rows:,} rows shown" if shown < self.n_rows else None

    def choose(self, features: Features, most: int, among: Sequence[str]) -> list[str]:
        """The features asked for, or else those of `among` that best separate the classes."""
        if features is not None:
            asked = [features] if isinstance(features, str | Integral) else features
            names = [self._name(feature) for feature in asked]  # type: ignore[union-attr]
            if not names or len(set(names)) < len(names):
                raise ValueError(f"Name some features, each of them once, not {features!r}.")
            return names
        values = self.values[list(among)].dropna(axis=1, how="all")
        if values.columns.empty:
            raise ValueError("There is no numeric feature to draw. Give X with one.")
        merit = (values.nunique() > 2).astype(float)  # two values make a poor picture
        if self.codes is not None:
            between = values.groupby(self.codes).transform("mean").var()
            merit += (between / values.var()).fillna(0).clip(0, 1)
        best = merit.nlargest(max(most, 30)).index
        if most == 2:  # beside a near copy of the first, the rows would lie on a line
            is_copy = values[best].corr().iloc[0, 1:].abs() > 0.98
            best = best[:1].append(is_copy.sort_values(kind="stable").index)
        return [name for name in values if name in best[:most]]

    def scatter(self, ax: Axes, points: Array, scale: float = 1) -> None:
        """The rows at these coordinates (n, 2), in their classes' colours."""
        if self.X is None:
            return
        size = scale * float(np.clip(5000 / len(points), 8, 40))
        look: dict[str, Any] = {"edgecolors": "white", "linewidths": size / 70, "zorder": 3}
        if self.codes is None:
            ax.scatter(points[:, 0], points[:, 1], size, color=GREY, gid="rows", **look)
            return
        for k in np.unique(self.codes):
            x, y = points[self.codes == k].T
            ax.scatter(x, y, size, color=colour(k), marker=marker(k), gid="rows", **look)

    def _name(self, feature: Any) -> str:
        known = getattr(self.model, "features_", None) or column_names(self.X)
        name = str(feature)
        if isinstance(feature, Integral) and name not in known and 0 <= int(feature) < len(known):
            name = known[int(feature)]
        if name not in self.values:
            fault = "is not numeric, or the model ignores it" if name in known else "is unknown"
            raise ValueError(f"The feature {name!r} {fault}. Choose from {listed(self.values)}.")
        if self.values[name].isna().all():
            raise ValueError(f"The feature {name!r} is missing in every row. Choose another.")
        return name


def terms(model: GenerativeClassifier) -> list[str]:
    """The names of the columns that the densities are on."""
    features = model.features_
    return [features[j] for j in model.columns_.kept]


def label_codes(model: Any, X: Table, y: Any) -> Array | None:
    """From y or from the column that a formula names; None if the rows have no labels."""
    if y is None:
        try:
            y = model.labels_of(X)
        except (AttributeError, ValueError):
            return None
    labels, codes = labels_per_row(y, len(X))
    return positions(labels, model.classes_)[codes]


def require_classifier(model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "predict_proba"):
        raise TypeError(
            f"Give a fitted classifier with predict_proba first, not {type(model).__name__}."
        )
    check_is_fitted(model)


def require_generative(model: Any, purpose: str = "This plot") -> None:
    if not isinstance(model, GenerativeClassifier):
        raise TypeError(
            f"{purpose} needs class densities, and {type(model).__name__} has none. Give a model "
            "such as LDA, or use plot_regions(model, X, y)."
        )


def _some_rows(codes: Array) -> Array:
    """A random sample, in which a rare class still shows."""
    order = np.random.default_rng(0).permutation(len(codes))
    rank = pd.Series(codes[order]).groupby(codes[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(rank >= _FEWEST_OF_A_CLASS, kind="stable")[:MOST_POINTS]])


def _numeric_columns(X: Table, names: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(X).set_axis(column_names(X), axis=1).reset_index(drop=True)
    numeric = [name for name in frame if name in names and is_numeric(frame[name])]
    return pd.DataFrame(frame[numeric].to_numpy(float, na_value=np.nan), frame.index, numeric)
