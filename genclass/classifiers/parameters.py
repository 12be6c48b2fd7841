"""A fit's parameters as a classifier's attributes: on all the features, and named."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genclass.classifiers.classifier import centred
from genclass.core.elliptical import Normal
from genclass.core.errors import type_name
from genclass.core.log_space import log
from genclass.core.matrices import Matrix, stacked
from genclass.core.plug_in.discriminants import linear_weights
from genclass.core.rows import Array


@dataclass
class FromFit:
    """A fitted attribute that is computed when it is read, and absent if `read` gives None."""

    read: Callable[[Any], Any]
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        model._require_fitted()
        if (value := self.read(model)) is None:
            raise AttributeError(f"This {type_name(model)} has no {self.name}.")
        return value


def named(name: str) -> FromFit:
    """One of `Fit.parameters`, as it is."""
    return FromFit(lambda model: model.fit_.parameters.get(name))


def per_feature(name: str) -> FromFit:
    """One of its tables as (K, d), with NaN for the features that do not have it."""

    def read(model: Any) -> Array:
        table = np.full((model.n_classes, len(model.features_)), np.nan)
        table[:, model.columns_.kept] = model.fit_.parameters.get(name, np.nan)
        return table

    return FromFit(read)


def warps(model: Any) -> pd.DataFrame | None:
    if (warp := model.fit_.warp) is None:
        return None
    kinds = np.array(["log", "asinh", "reflected log"])[warp.anchor]
    names = [model.features_[j] for j in warp.columns]
    table = pd.DataFrame({"transform": kinds, "centre": warp.centre, "scale": warp.scale}, names)
    return table.reindex(model.features_).fillna({"transform": "identity"})


def means(model: Any) -> Array | None:
    values = model.fit_.parameters.get("means")
    return None if values is None else model.columns_.restore(values)


def scale(model: Any) -> Array | None:
    if (normal := model.fit_.inner.normal) is None:
        return None
    return on_all_features(model, normal.matrices)


def on_all_features(model: Any, matrices: Sequence[Matrix]) -> Array:
    """(K, d, d), or (d, d) if the classes share one."""
    return model.columns_.restore_covariance(
        stacked(matrices) if matrices[1:] else matrices[0].dense()
    )


def covariance(model: Any) -> Array | None:
    matrices = scale(model)
    dof = model.fit_.parameters.get("dof")
    if matrices is None or dof is None:
        return matrices
    if dof > 2:
        return matrices * (dof / (dof - 2))
    return np.where(matrices == 0, 0, np.copysign(np.inf, matrices))


def variances(model: Any) -> Array | None:
    values = model.fit_.parameters.get("variances")
    if values is not None and model.columns_.loadings is None:
        return model.columns_.pad(values[0] if len(values) == 1 else values)
    matrices = covariance(model)
    return None if matrices is None else np.linalg.diagonal(matrices)


def weights(model: Any) -> Array:
    return model.columns_.pad(linear_weights(_linear(model))[0])


def constants(model: Any) -> Array:
    return linear_weights(_linear(model))[1] + log(model.class_prior_)


def coef(model: Any) -> Array:
    # The means are centred first, so that a distant origin cancels no digits.
    return model.columns_.pad(_linear(model).linear_terms[0])


def intercept(model: Any) -> Array:
    normal = _linear(model)
    slopes, distances = normal.linear_terms
    return centred(log(model.class_prior_) - distances / 2) - slopes @ normal.centre


def _linear(model: Any) -> Normal:
    fit = model.fit_
    normal = fit.densities if fit.unreduced else fit.estimate
    if not (isinstance(normal, Normal) and normal.pooled):
        raise AttributeError(
            f"This {type_name(model)} has no coef_ or intercept_: its discriminants are "
            "not linear. See decision_function(X)."
        )
    return normal


def levels_in_use(model: Any) -> list[tuple[str, Any]]:
    """Each categorical feature with each of its levels."""
    names = np.take(model.terms, model.fit_.form.columns("categorical")).tolist()
    return [(name, level) for name in names for level in model.schema_.levels.get(name, (0, 1))]


def level_probabilities(model: Any) -> dict[str, pd.DataFrame]:
    names = dict.fromkeys(name for name, _ in levels_in_use(model))
    tables = model.fit_.parameters.get("level_probabilities", ())
    return {
        name: pd.DataFrame(table, model.classes_, model.schema_.levels.get(name))
        for name, table in zip(names, tables, strict=True)
    }
