"""The weight of evidence for one class against another, apart from how common they are."""

from typing import Any

import numpy as np
import xarray as xr

from genclass.core.bayes.intervals import check_prob
from genclass.findings.wrappers import unwrapped
from genclass.tables.labels import positions
from genclass.tables.schema import Table, row_names


def log_likelihood_ratio(model: Any, X: Table, a: Any, b: Any, prob: float = 0.9) -> xr.Dataset:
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
    model, X = unwrapped(model, X)
    first, second = positions([a, b], model.classes_)
    if first == second:
        raise ValueError(f"a and b are both {a!r}. Name two different classes.")
    even_odds = {a: 0.5, b: 0.5}
    log_proba = np.asarray(model.predict_log_proba(X, class_prior=even_odds))
    result = {"value": log_proba[:, first] - log_proba[:, second]}
    if model.has_intervals:
        draws, rows = model.probability_draws(X, even_odds)
        result["lower"], result["upper"] = draws.log_odds_interval(rows, first, second, prob)
        result |= model.effective_draws(draws, rows)
    variables = {name: ("row", values) for name, values in result.items()}
    return xr.Dataset(variables, {"row": row_names(X, len(log_proba))})
