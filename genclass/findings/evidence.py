"""The weight of evidence for one class against another, apart from how common they are."""

from typing import Any

import pandas as pd
import xarray as xr

from genclass.core.arithmetic import normalised
from genclass.core.bayes.intervals import log_odds
from genclass.core.checks import check_prob
from genclass.core.errors import listed
from genclass.findings.wrappers import specimens
from genclass.tables.labels import ClassPrior, by_label, union
from genclass.tables.schema import Table


def log_likelihood_ratio(
    model: Any,
    X: Table,
    a: Any,
    b: Any,
    prob: float = 0.9,
    *,
    class_prior: ClassPrior = None,
    groups: Any = None,
    by: Any = None,
) -> xr.Dataset:
    """log f_a(x) − log f_b(x), in nats: positive where x speaks for class `a`.

    A list of classes stands for their union, whose density is their mixture in the proportions of
    p(y). `class_prior`, `groups` and `by` are as in `assign`.

    Returns
    -------
    xarray.Dataset
        Over row, `value`. For a Bayesian model that is the log Bayes factor, the number to report,
        and `lower` and `upper` bound the ratio of the true densities with probability `prob`. The
        interval takes x to be from `a` or `b` at even odds, so that their prior odds enter
        neither.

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
    classes, prior = cases.model.classes_, cases.model._checked_prior(class_prior)
    first, second = union(a, classes), union(b, classes)
    if (first & second).any():
        both = listed(classes[first & second])
        raise ValueError(f"a and b are both {both}. Name two different classes or unions.")
    within = (side * prior if prior[side].any() else 1.0 * side for side in (first, second))
    even_odds = by_label(classes, sum(normalised(weights) / 2 for weights in within))  # type: ignore[arg-type]

    def of_rows(model: Any, X: Table, _: Any) -> pd.DataFrame:
        draws, rows = model.probability_draws(X, even_odds)
        bounds = draws.log_odds_interval(rows, first, second, prob)
        effective = model.effective_draws(draws, rows) if cases.codes is None else {}
        return pd.DataFrame({"lower": bounds[0], "upper": bounds[1]} | effective)

    value = log_odds(cases.log_proba(even_odds).T, first, second)
    result = {"value": value}
    if cases.model.has_intervals:
        found = cases.model.each_setting(of_rows, cases.X, cases.groups)
        result |= {name: column.to_numpy() for name, column in found.items()}
        if cases.codes is not None:  # the rows' errors add up
            own = log_odds(
                cases.by_row("predict_log_proba", class_prior=even_odds).T, first, second
            )
            result |= {end: value + cases.pooled(result[end] - own) for end in found}
    variables = {name: ("row", column) for name, column in result.items()}
    return xr.Dataset(variables, {"row": cases.index(len(value)).rename("row")})
