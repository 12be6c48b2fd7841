"""What each threshold on a class's probability would find, miss and falsely flag."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from genclass.comparing.comparison import Comparison
from genclass.comparing.scores import quantile, standard_error
from genclass.core.checks import check_prob, check_type
from genclass.core.errors import listed
from genclass.core.rows import Array, positions_in
from genclass.tables.labels import codes_of, union

THRESHOLDS = (0.01, 0.02, *(round(0.05 * step, 2) for step in range(1, 20)), 0.98, 0.99)


def operating_points(
    comparison: Comparison,
    model: str | None = None,
    label: Any = None,
    *,
    thresholds: Any = THRESHOLDS,
    prob: float = 0.9,
    subgroup: Any = None,
) -> pd.DataFrame:
    """Sensitivity, specificity and predictive values of held-out probabilities, by threshold.

    A row is flagged if its probability of `label` is at least the threshold. The intervals are
    Wilson's. If the comparison had groups, they use the effective number of rows: that which gives
    a binomial share the variance seen between the groups.

    Parameters
    ----------
    comparison : Comparison
    model : str, optional
        By default the best.
    label : optional
        The class to detect against all others, or a list for their union. Of two classes, the
        rarer one by default.
    thresholds : float or sequence of float
    prob : float
        The probability of the intervals.
    subgroup : optional
        Only this one of a validation's `subgroups`.

    Returns
    -------
    pandas.DataFrame
        `sensitivity`, `specificity`, `ppv`, `npv` and `net_benefit`, each with ``_lower`` and
        ``_upper``, and the counts `found`, `missed` and `false_alarms`. The predictive values hold
        for the class shares of these rows, and are missing where no row, or every row, is flagged.
        At threshold t, the net benefit is (found − false_alarms · t / (1 − t)) / rows.

    Examples
    --------
    >>> import genclass as gc
    >>> comparison = gc.compare(gc.datasets.iris(), models=["lda"], formula="Species ~ .")
    >>> points = gc.operating_points(comparison, label="virginica", thresholds=[0.1, 0.5])
    >>> points[["sensitivity", "sensitivity_lower", "specificity"]].round(2)
               sensitivity  sensitivity_lower  specificity
    threshold
    0.1               1.00               0.95         0.96
    0.5               0.98               0.92         0.98
    """
    check_type(comparison, Comparison, "Give the result of compare or validate")
    points = comparison.points(model)
    if subgroup is not None:
        if subgroup not in (known := comparison.subgroups.index.unique("subgroup").tolist()):
            raise ValueError(
                f"No subgroup {subgroup!r} was validated. There are [{listed(known)}]."
            )
        points = points.isel(row=[value == subgroup for value in points["subgroup"].to_numpy()])
    study = comparison.study
    event = event_classes(label, study.classes, study.codes)
    return rates(
        points["probability"].to_numpy()[:, event].sum(axis=1),
        points["observed"].to_series().isin(study.classes[event]).to_numpy(),
        thresholds,
        codes_of(points["group"].to_numpy()) if "group" in points.coords else None,
        prob,
    )


def event_classes(label: Any, classes: Array, codes: Array) -> Array:
    """Whether each class is among those to detect."""
    if label is not None:
        return union(label, classes)
    if len(classes) > 2:
        raise ValueError(f"Name the class to detect: label= one of {listed(classes)}, or a list.")
    return np.arange(2) == (np.mean(codes) <= 0.5)


def rates(
    risk: Array, happened: Array, thresholds: Any, groups: Array | None, prob: float
) -> pd.DataFrame:
    """`operating_points`, from each row's probability of the event and whether it happened."""
    check_prob(prob)
    cuts = np.atleast_1d(thresholds)
    if cuts.ndim > 1 or cuts.dtype.kind not in "iuf" or not ((cuts >= 0) & (cuts <= 1)).all():
        raise ValueError(f"thresholds are probabilities, from 0 to 1, not {thresholds!r}.")
    units = positions_in(risk) if groups is None else groups
    records = []
    for cut in cuts:
        flagged = risk >= cut
        record = []
        for among in happened, ~happened, flagged, ~flagged:
            record += _share((flagged == happened)[among], units[among], prob)
        benefit = flagged * np.where(happened, 1, -cut / max(1 - cut, 1e-15))
        reach = quantile(prob, groups) * standard_error(benefit, groups) / len(risk)
        record += [benefit.mean() + sign * reach for sign in (0, -1, 1)]
        found = (flagged & happened).sum()
        records.append([*record, found, happened.sum() - found, flagged.sum() - found])
    names = ("sensitivity", "specificity", "ppv", "npv", "net_benefit")
    columns = [name + suffix for name in names for suffix in ("", "_lower", "_upper")]
    index = pd.Index(cuts, name="threshold")
    return pd.DataFrame(records, index, [*columns, "found", "missed", "false_alarms"])


def _share(hits: Array, groups: Array, prob: float) -> list[float]:
    """The share of hits, with Wilson's limits at the effective number of rows."""
    if (n := len(hits)) == 0:
        return [np.nan] * 3
    share = hits.mean()
    sizes = np.bincount(groups)
    count = np.count_nonzero(sizes)
    effective = n**2 / (sizes @ sizes)  # if the rows of a group always agreed
    if count > 1 and 0 < share < 1:
        variance = count / (count - 1) * (np.bincount(groups, hits - share) ** 2).sum() / n**2
        effective = np.clip(share * (1 - share) / max(variance, 1e-300), effective, n)
    # That variance rests on the groups that hold the rarer outcome, and Student's t allows for few.
    telling = len(np.unique(groups[hits == (share < 0.5)]))
    dof = np.inf if count == n else max(min(count - 1, max(telling, 4)), 1)
    pull = stdtrit(dof, (1 + prob) / 2) ** 2 / effective
    centre = share + pull / 2
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    lower = (centre - half) / (1 + pull)
    upper = (centre + half) / (1 + pull)
    return [share, np.clip(lower, 0, share), np.clip(upper, share, 1)]
