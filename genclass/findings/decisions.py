"""Choices of least expected cost."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import listed
from genclass.core.rows import Array, all_finite
from genclass.tables.labels import ClassPrior, positions, require_one_order
from genclass.tables.schema import Table, is_frame, row_names


def decide(
    model: Any,
    X: Table,
    costs: Any = None,
    reject_cost: float | None = None,
    *,
    class_prior: ClassPrior = None,
    groups: Any = None,
) -> pd.DataFrame:
    """For each row, the choice c of least expected cost Σ_k p(k | x) · costs[k, c].

    Parameters
    ----------
    model : fitted classifier with `predict_proba`
    costs : array of shape (K, K), frame or dict, optional
        With a row for each true class and a column for each choice, in the order of `classes_`. A
        frame is read by its labels, and its columns may be any actions. A dict
        ``{(true, chosen): cost}`` changes those entries of the default, in which an error costs 1.
    reject_cost : float, optional
        The cost of making no choice. A row is rejected if every choice would cost more.
    class_prior : sequence, dict or "uniform", optional
        p(y) in the population that X comes from.

    Returns
    -------
    pandas.DataFrame
        `choice` (missing if rejected), its `expected_cost`, and `rejected`, on the index of X.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.LDA(formula="Species ~ .").fit(iris)
    >>> gc.decide(model, iris.loc[[50, 70]], reject_cost=0.1).round(3)
             choice  expected_cost  rejected
    row
    50   versicolor            0.0     False
    70         None            0.1      True
    """
    if not (reject_cost is None or (isinstance(reject_cost, Real) and np.isfinite(reject_cost))):
        raise ValueError(f"reject_cost must be None or a finite number, not {reject_cost!r}.")
    stated = {"class_prior": class_prior, "groups": groups}
    proba = model.predict_proba(X, **{name: v for name, v in stated.items() if v is not None})
    choices, matrix = _cost_matrix(costs, model.classes_, getattr(model, "level_order_", None))
    expected = proba @ matrix
    # Without costs this is `predict`, also where rounding makes two sums equal.
    best = proba.argmax(axis=1) if costs is None else expected.argmin(axis=1)
    choice = pd.Series(choices[best])
    cost = expected.min(axis=1)
    rejected = np.zeros(len(cost), dtype=bool)
    if reject_cost is not None:
        rejected = cost > reject_cost
        choice = choice.astype(object).mask(rejected, None)
        cost = np.minimum(cost, reject_cost)
    result = pd.DataFrame({"choice": choice, "expected_cost": cost, "rejected": rejected})
    return result.set_axis(pd.Index(row_names(X, len(cost)), name="row"))


def _cost_matrix(costs: Any, classes: Array, levels: list[Any] | None) -> tuple[Array, Array]:
    """The choices, and the cost of each (columns) under each true class (rows)."""
    K = len(classes)
    choices = classes
    if is_frame(costs):
        codes = positions(costs.index, classes)
        if sorted(codes) != list(range(K)) or costs.columns.empty:
            raise ValueError(
                f"costs needs one row for each true class, {listed(classes)}, and a "
                "column for each choice."
            )
        choices = costs.columns.to_numpy()
        costs = costs.iloc[np.argsort(codes)]
    elif costs is None or isinstance(costs, Mapping):
        stated = costs or {}
        costs = (1 - np.eye(K)).astype(object)
        for pair, cost in stated.items():
            if not (isinstance(pair, tuple) and len(pair) == 2):
                raise ValueError(f"A key of costs is a pair (true, chosen), not {pair!r}.")
            costs[tuple(positions(pair, classes))] = cost
    else:
        require_one_order("costs", levels, "costs={(true, chosen): cost, …}")
    try:
        matrix = np.asarray(costs, dtype=float)
    except (TypeError, ValueError):
        raise ValueError("costs must be a table of numbers, true classes by choices.") from None
    if matrix.shape != (K, len(choices)):
        raise ValueError(
            f"costs has shape {matrix.shape}. It must be ({K}, {K}): true classes by choices, in "
            f"the order {listed(classes)}."
        )
    if not all_finite(matrix):
        raise ValueError("costs must be finite. To forbid a choice, give it a very large cost.")
    return choices, matrix
