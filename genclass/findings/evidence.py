"""The weight of evidence for one class against another, apart from how common they are."""

from typing import Any

import numpy as np
import xarray as xr

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.bayes.intervals import check_prob
from genclass.tables.labels import positions
from genclass.tables.schema import Table, row_names


def log_likelihood_ratio(
    model: GenerativeClassifier, X: Table, a: Any, b: Any, prob: float = 0.9
) -> xr.Dataset:
    """log f_a(x) − log f_b(x), in nats: positive where x speaks for class `a`.

    Returns
    -------
    xarray.Dataset
        Over row, `value`. For a Bayesian model that is the log Bayes factor, the number to report,
        and `lower` and `upper` bound the ratio of the true densities with probability `prob`. The
        interval takes x to be from `a` or `b` at even odds, so that p(y) enters neither.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> evidence = gc.log_likelihood_ratio(gc.LDA().fit(X, y), X, "virginica", "versicolor")
    >>> round(evidence["value"].sel(row=70).item(), 2)
    1.08
    """
    check_prob(prob)
    if not isinstance(model, GenerativeClassifier):
        raise TypeError(f"{type(model).__name__} has no class densities. Give a model such as LDA.")
    matrix = model.design_matrix(X)
    first, second = positions([a, b], model.classes_)
    if first == second:
        raise ValueError(f"a and b are both {a!r}. Name two different classes.")
    log_density = model.predict_joint_log_proba(X, class_prior="uniform")
    result = {"value": log_density[:, first] - log_density[:, second]}
    if model.has_intervals:
        draws, matrix = model.probability_draws(
            X, np.bincount([first, second], [0.5, 0.5], len(model.classes_))
        )
        result["lower"], result["upper"] = draws.log_odds_interval(matrix, first, second, prob)
        result |= model.effective_draws(draws, matrix)
    variables = {name: ("row", values) for name, values in result.items()}
    return xr.Dataset(variables, {"row": row_names(X, len(matrix))})
