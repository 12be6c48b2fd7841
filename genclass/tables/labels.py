"""Labels, weights and class probabilities: from what the user gives to codes and arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from genclass.core.arithmetic import keyed, normalised
from genclass.core.errors import NotEstimableError, lacking, listed
from genclass.core.resources import blocks
from genclass.core.rows import Array

type ClassPrior = Any  # None, "uniform", a sequence in the order of `classes_`, or a dict by label


def encode_labels(y: Any) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    y = _as_vector(y)
    if not len(y):
        raise ValueError("y is empty. Give one label per row.")
    # By runs and into the smallest type, so that the codes weigh little beside X.
    codes, runs, found = np.empty(len(y), np.int8), blocks(len(y), 1), []
    for run in runs:
        local, labels = pd.factorize(y[run])
        codes = _able_to_hold(len(labels), codes)
        codes[run] = local
        found.append(np.asarray(labels))
    if codes.min() < 0:
        raise ValueError(
            f"y has missing labels (NaN) in rows {listed(np.flatnonzero(codes < 0))}, "
            "counting from 0. Label those rows, leave them out, or in fit pass them as unlabelled=."
        )
    classes = distinct(np.concatenate(found))
    _require_discrete(classes)
    codes = _able_to_hold(len(classes), codes)
    for run, labels in zip(runs, found, strict=True):
        codes[run] = positions(labels, classes).astype(codes.dtype).take(codes[run])
    return classes, codes


def labels_per_row(y: Any, n_rows: int) -> tuple[Array, Array]:
    """`encode_labels`, for a table of that many rows."""
    classes, codes = encode_labels(y)
    if len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(codes)} labels.")
    return classes, codes


def require_aligned(X: Any, column: Any) -> None:
    """Of labels, weights or groups, which are paired with the rows by position."""
    if not (isinstance(X, pd.DataFrame) and isinstance(column, pd.Series)):
        return
    is_other = len(X) == len(column) and not X.index.equals(column.index)
    if is_other and X.index.isin(column.index).all():
        name = "A series" if column.name is None else f"The series {column.name!r}"
        raise ValueError(
            f"{name} has the same index as X in another order. Add .loc[X.index] to pair them by "
            "the index, or .to_numpy() to pair them by position."
        )


def level_order(y: Any, classes: Array) -> list[Any] | None:
    """The classes in the order of a categorical's levels, unless that is the sorted one."""
    if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return None
    levels = y.dtype.categories[y.dtype.categories.isin(classes)].tolist()
    return None if levels == classes.tolist() else levels


def in_level_order(table: pd.DataFrame, levels: list[Any] | None) -> pd.DataFrame:
    """With any axis that lists the classes in that order."""
    for axis, index in enumerate(table.axes if levels else ()):
        places = pd.Index(levels).get_indexer(index.get_level_values(0))
        if places.max(initial=-1) > 0:
            table = table.take(np.argsort(places % (len(levels or ()) + 1), kind="stable"), axis)
    return table


def require_one_order(name: str, levels: list[Any] | None, example: str) -> None:
    """For values that are listed without their labels."""
    if levels:
        raise ValueError(
            f"{name} is a plain list, which could follow the levels of the labels, "
            f"{listed(levels)}, or their sorted order. Name the classes, as in {example}."
        )


def by_label(classes: Array, values: Array) -> dict[Any, float]:
    return keyed(classes.tolist(), values.tolist())


def codes_of(values: Any) -> Array:
    """A number for each distinct value, in order of appearance; −1 where it is missing."""
    return pd.factorize(values)[0]


def distinct(labels: Array) -> Array:
    """Each label once, in order."""
    if labels.dtype != object:
        return np.unique(labels)
    labels = pd.unique(labels)
    if pd.api.types.infer_dtype(labels) in ("integer", "floating", "boolean"):
        return np.unique(labels.tolist())
    try:
        return np.sort(labels)
    except TypeError:  # labels of several types
        return labels[np.argsort([*map(repr, labels)])]


def positions(labels: Any, classes: Array) -> Array:
    """The code of each of a few labels."""
    codes = {label: code for code, label in enumerate(classes.tolist())}
    labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    if unknown := lacking(labels, codes):
        raise ValueError(f"Unknown label {listed(unknown)}. The classes are {listed(classes)}.")
    return np.array([codes[label] for label in labels], dtype=int)


def union(label: Any, classes: Array) -> Array:
    """Whether each class is that label, or is in that list of labels."""
    labels = list(label) if isinstance(label, list | set | np.ndarray | pd.Index) else [label]
    if not labels:
        raise ValueError("The list of classes is empty. Name at least one.")
    return np.isin(range(len(classes)), positions(labels, classes))


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(unmasked(sample_weight), dtype=float)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight counts repeats of a row: it must be finite and at least 0.")
    return weights


def require_counts(weighting: str | None) -> None:
    """For whatever states its uncertainty."""
    if weighting == "survey":
        raise ValueError(
            "The sample weights look like a survey's: they average over 10, and are not whole. "
            "They would count as repeated rows, and overstate the evidence. Rescale them to sum to "
            "the number of rows: sample_weight / sample_weight.mean()."
        )


def require_classes(classes: Array, count: Array) -> None:
    """There must be two classes to tell apart, and counts that are counts."""
    present = classes[count > 0].tolist()
    if len(present) < 2:
        raise NotEstimableError(
            f"y has only one class, {listed(present)}. Give rows of at least two classes."
        )
    if count.sum() < len(present) + 1e-9 and not np.allclose(count[count > 0], 1):
        raise NotEstimableError(
            f"The sample weights sum to {count.sum():g}, but they count as repeated rows. Rescale "
            "them to sum to the number of rows: sample_weight * len(y) / sample_weight.sum()."
        )


def checked_class_prior(
    class_prior: ClassPrior, classes: Array, levels: list[Any] | None = None
) -> Array:
    """p(y) in the order of the classes. `levels` is any other order that the user has."""
    K = len(classes)
    if isinstance(class_prior, str):
        if class_prior != "uniform":
            raise ValueError(
                f"class_prior must be 'uniform', a sequence or a dict, not {class_prior!r}."
            )
        return np.full(K, 1 / K)
    if isinstance(class_prior, Mapping | pd.Series):
        stated = dict(class_prior)
        labels = classes.tolist()
        if unknown := lacking(stated, labels):
            raise ValueError(
                f"class_prior names the unknown label {listed(unknown)}. "
                f"The classes are {listed(labels)}."
            )
        if (absent := lacking(labels, stated)) and not abs(sum(stated.values()) - 1) < 1e-6:
            raise ValueError(
                f"class_prior has no value for {listed(absent)}. Give every class, or give only "
                "the candidates, with values that sum to 1."
            )
        class_prior = [stated.get(label, 0) for label in labels]
    else:
        require_one_order("class_prior", levels, "class_prior={label: share, …}")
    values = np.array(class_prior, dtype=float)
    if values.shape != (K,):
        raise ValueError(
            f"class_prior has length {values.size}, but there are {K} classes: "
            f"{listed(classes)}. Give one probability for each."
        )
    if (values < 0).any():
        raise ValueError(f"class_prior has a negative value: {values.tolist()}.")
    if not abs(values.sum() - 1) < 1e-6:
        raise ValueError(f"class_prior must sum to 1, but sums to {values.sum():.7g}.")
    return normalised(values)


def unmasked(values: Any) -> Any:
    """With NaN in the masked cells of a masked array."""
    if not (isinstance(values, np.ma.MaskedArray) and values.mask.any()):
        return values
    return np.ma.filled(values.astype(float if values.dtype.kind in "iuf" else object), np.nan)


def _as_vector(y: Any) -> Any:
    if isinstance(y, str):
        raise ValueError(f"y must hold the labels. To name their column, use formula='{y} ~ .'.")
    if isinstance(y, pd.Series | pd.Index | pd.Categorical):
        return y.to_numpy() if isinstance(y.dtype, np.dtype) else pd.Series(y).array
    values = np.asarray(unmasked(y))
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        values = np.array(y, dtype=object)  # NumPy would turn NaN and numbers into text
    return values if values.ndim == 1 else column_or_1d(values, warn=True)


def _able_to_hold(n_classes: int, codes: Array) -> Array:
    return codes.astype(np.promote_types(codes.dtype, np.min_scalar_type(-n_classes)), copy=False)


def _require_discrete(classes: Array) -> None:
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise ValueError(
            f"Unknown label type: y is continuous, with values like {listed(classes, 3)}"
            ". Cut it into classes, or convert it to text if these are labels."
        )
