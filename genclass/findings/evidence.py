"""The weight of evidence for one class against another, apart from how common they are."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from genclass.core.bayes.intervals import check_prob
from genclass.findings.wrappers import specimens
from genclass.tables.labels import positions
from genclass.tables.schema import Table


def log_likelihood_ratio(
    model: Any, X: Table, a: Any, b: Any, prob: float = 0.9, *, groups: Any = None, by: Any = None
) -> xr.Dataset:
    """log f_a(x) − log f_b(x), in nats: positive where x speaks for class `a`.

    `groups` and `by` are as in `assign`.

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
    cases = specimens(model, X, groups, by)
    first, second = positions([a, b], cases.model.classes_)
    if first == second:
        raise ValueError(f"a and b are both {a!r}. Name two different classes.")
    even_odds = {a: 0.5, b: 0.5}

    def of_rows(model: Any, X: Table, _: Any) -> pd.DataFrame:
        log_proba = np.asarray(model.predict_log_proba(X, class_prior=even_odds))
        result = {"value": log_proba[:, first] - log_proba[:, second]}
        if model.has_intervals:
            draws, rows = model.probability_draws(X, even_odds)
            result["lower"], result["upper"] = draws.log_odds_interval(rows, first, second, prob)
            effective = model.effective_draws(draws, rows)
            result |= effective if cases.codes is None else {}
        return pd.DataFrame(result)

    found = cases.model.each_setting(of_rows, cases.X, cases.groups)
    values = cases.pooled(found.to_numpy())
    variables = {name: ("row", column) for name, column in zip(found, values.T, strict=True)}
    return xr.Dataset(variables, {"row": cases.index(len(values)).rename("row")})
