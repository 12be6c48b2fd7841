"""A fitted classifier's rows as a plot shows them, and the choice of features to put on axes."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import wraps
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Classifier
from genclass.core.errors import duplicates, lacking, listed, type_name
from genclass.core.rows import Array, positions_in, subset
from genclass.core.seeds import stream
from genclass.core.values import frozen
from genclass.families.known.estimator import BayesRule
from genclass.held_out.content import subsample
from genclass.plots.style import GREY, MANY_CLASSES, colour, marker, styled
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labelled import Labelled
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import (
    Table,
    as_table,
    column_names,
    is_numeric,
    row_names,
    take,
    with_names,
)

MOST_POINTS = 2000
_FEWEST_OF_A_CLASS = 20

type Feature = str | int
type Features = Feature | Sequence[Feature] | None


def plot_of_model[F: Callable[..., Any]](plot: F) -> F:
    """In the one style. Of a `Stepwise` it draws the model, on the selected features."""

    @wraps(plot)
    def draw(model: Any, X: Table = None, y: Any = None, **options: Any) -> Any:
        require_classifier(model)
        if isinstance(model, Stepwise):
            if not model.selected_:
                raise ValueError("This Stepwise selected no feature, so there is nothing to draw.")
            if X is not None:
                codes = label_codes(model, X := as_table(X), y)
                X = model.model_input(X)
                y = None if codes is None else model.classes_[codes]
            if options.get("new") is not None:
                options["new"] = model.model_input(options["new"])
            model = model.model_
        with styled():
            return plot(model, X, y, **options)

    return cast(F, draw)


def in_population(model: Any, class_prior: ClassPrior) -> Any:
    """A copy of the fitted classifier whose p(y) is fixed at `class_prior`, if that is given."""
    if class_prior is None:
        return model
    if not isinstance(model, Classifier):
        raise TypeError("class_prior is for a classifier of genclass, fitted and on its own.")
    other: Any = copy(model)
    other.class_prior = class_prior
    other.class_prior_ = model._checked_prior(class_prior)
    other.concentration_ = None
    if isinstance(model, Stepwise):
        other.model_ = in_population(model.model_, class_prior)
    return other


@frozen
class Observed:
    """Up to `MOST_POINTS` rows. Without X they are simulated, and serve only to set the axes."""

    model: Any
    X: Table | None
    values: pd.DataFrame  # numbers, in a column for each feature that an axis can show
    codes: Array | None
    shown: Array  # the positions of these rows in the user's table
    n_rows: int
    remark: str = ""  # for the head of the legend

    @classmethod
    def of(cls, model: Any, X: Table | None, y: Any) -> "Observed":
        if X is None:
            return cls._simulated(model)
        X = as_table(pd.DataFrame(X) if np.ndim(X) == 1 else X)
        codes, n_rows, shown = label_codes(model, X, y), len(X), positions_in(X)
        if n_rows > MOST_POINTS:
            shown = _some_rows(X, np.zeros(n_rows, int) if codes is None else codes)
            X = take(X, shown)
            codes = subset(codes, shown)
        if not is_generative(model):
            names = list(getattr(model, "feature_names_in_", column_names(X)))
            return cls(model, X, _numeric_columns(X, names), codes, shown, n_rows)
        matrix = model._finite(model.design_matrix(X).astype(float))
        if isinstance(model, BayesRule):  # it takes columns by position, and knows no names
            model = copy(model)
            model.schema_ = replace(model.schema_, features=column_names(X))
        values = pd.DataFrame(model.columns_.take(matrix), columns=model.terms)
        if model.design_ is not None:
            raw = lacking(model.design_.variables, model.features_)
            values = values.join(_numeric_columns(X, raw))
        return cls(model, X, values, codes, shown, n_rows)

    @classmethod
    def _simulated(cls, model: Any) -> "Observed":
        require_generative(model, "Without X, a plot")
        rng, K, each = stream(0), len(model.classes_), 300
        points = np.array([model.densities_.sample(k, each, rng) for k in range(K)])
        # Heavy tails would stretch the axes until nothing else shows.
        ends = np.quantile(points, [0.02, 0.98], axis=1, method="nearest", keepdims=True)
        values = pd.DataFrame(np.vstack(points.clip(*ends)), columns=model.terms)
        return cls(model, None, values, np.arange(K).repeat(each), np.arange(0), 0)

    @property
    def note(self) -> str | None:
        sample = f"{len(self.shown):,} of {self.n_rows:,} rows shown"
        lines = [self.remark, sample * (len(self.shown) < self.n_rows)]
        return "\n".join(filter(None, lines)) or None

    @property
    def names(self) -> Array:
        return np.asarray(row_names(self.X, len(self.values)), dtype=object)

    def centres(self, points: Array) -> Array:
        """Each class's mean of these points, one for each row; NaN for a class without rows."""
        codes = np.full(len(points), -1) if self.codes is None else self.codes
        means = pd.DataFrame(points).groupby(codes).mean()
        return means.reindex(range(len(self.model.classes_))).to_numpy()

    def choose(self, features: Features, most: int, among: Sequence[str]) -> list[str]:
        """The features asked for, or else those of `among` that best separate the classes."""
        if features is not None:
            asked = [features] if isinstance(features, str | Integral) else features
            names = [self._name(feature) for feature in asked]  # type: ignore[union-attr]
            if not names or duplicates(names):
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
        if len(self.model.classes_) > MANY_CLASSES:  # the rows recede behind the named centroids
            look["alpha"] = 0.5
        if self.codes is None:
            ax.scatter(points[:, 0], points[:, 1], size, color=GREY, gid="rows", **look)
            return
        for k in np.unique(self.codes):
            x, y = points[self.codes == k].T
            ax.scatter(x, y, size, color=colour(k), marker=marker(k), gid="rows", **look)

    def _name(self, feature: Any) -> str:
        known = self.model.features_ if is_generative(self.model) else column_names(self.X)
        name = str(feature)
        if isinstance(feature, Integral) and name not in known and 0 <= int(feature) < len(known):
            name = known[int(feature)]
        if name not in self.values:
            fault = (
                "is not numeric, or the model ignores it" if name in known else "is unknown here"
            )
            raise ValueError(f"The feature {name!r} {fault}. Choose from {listed(self.values)}.")
        if self.values[name].isna().all():
            raise ValueError(f"The feature {name!r} is missing in every row. Choose another.")
        return name


def is_generative(model: Any) -> bool:
    return isinstance(model, GenerativeClassifier)


def label_codes(model: Any, X: Table, y: Any) -> Array | None:
    """From y or from the column that a formula names; None if the rows have no labels."""
    if y is None:
        try:
            y = model.labels_of(X)
        except (AttributeError, ValueError):
            return None
    return Labelled.of(X, y).codes_among(model.classes_)


def require_classifier(model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "predict_proba"):
        raise TypeError(
            f"Give a fitted classifier with predict_proba first, not {type_name(model)}."
        )
    check_is_fitted(model)


def require_generative(model: Any, purpose: str = "This plot") -> None:
    if not is_generative(model):
        raise TypeError(
            f"{purpose} needs class densities, and {type_name(model)} has none. Give a model "
            "such as LDA, or use plot_regions(model, X, y)."
        )


def _some_rows(X: Table, codes: Array) -> Array:
    """A sample by content, in which a rare class still shows."""
    rows = Labelled.of(X, codes).rows
    fewest = np.minimum(rows.class_count, _FEWEST_OF_A_CLASS)
    share = max(MOST_POINTS - fewest.sum(), 0) / (len(rows) - fewest.sum() or 1)
    return np.sort(subsample(rows, np.round(fewest + share * (rows.class_count - fewest)))[0])


def _numeric_columns(X: Table, names: list[str]) -> pd.DataFrame:
    frame = with_names(X).reset_index(drop=True)
    numeric = [name for name in frame if name in names and is_numeric(frame[name])]
    return pd.DataFrame(frame[numeric].to_numpy(float, na_value=np.nan), frame.index, numeric)
