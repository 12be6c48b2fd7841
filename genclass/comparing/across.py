"""Comparisons on many tables, pooled by a hierarchical model."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

from genclass.comparing.comparison import Comparison
from genclass.comparing.scores import standard_error
from genclass.core.arithmetic import interval_levels
from genclass.core.checks import check_prob
from genclass.core.log_space import softmax
from genclass.core.rows import Array
from genclass.core.values import frozen

_QUANTILES = np.tan(np.pi / 2 * (np.arange(400) + 0.5) / 400)  # of the half-Cauchy distribution


@frozen
class Across:
    """The result of `compare_across`.

    Attributes
    ----------
    log_loss : pandas.DataFrame
        By table and model. It is missing where a model failed.
    ranks : pandas.DataFrame
        By model, best first: its `mean_rank`, and on how many tables it was `best` or `failed`. A
        failure ranks last.
    pairs : pandas.DataFrame
        For each `model` and each one that it ranks above, on the `tables` that scored both: the
        mean `gain` in log loss, between `lower` and `upper`; the `spread` of the true gains over
        tables; and the probabilities that the model is `better`, practically `equal` or `worse`.
    """

    log_loss: pd.DataFrame
    ranks: pd.DataFrame
    pairs: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.ranks.round(2).to_string()}\n\n{self.pairs.round(3).to_string()}"


def compare_across(
    comparisons: Mapping[str, Comparison], prob: float = 0.9, *, negligible: float = 0.01
) -> Across:
    """Which model is better on tables like these, and by how much.

    Table t's gain g_t in log loss has a known standard error s_t::

        g_t ~ N(δ_t, s_t²),    δ_t ~ N(gain, spread²)

    The gain has a flat prior, and the spread a half-Cauchy one on the scale of the g_t.

    Parameters
    ----------
    comparisons : dict
        The result of `compare` for each of three tables or more, by name. Only the models that all
        of them tried take part.
    prob : float
        The probability of the intervals.
    negligible : float
        A gain in log loss, either way, under which two models are practically equal.

    Examples
    --------
    >>> import genclass as gc
    >>> from sklearn.datasets import load_breast_cancer, load_iris, load_wine
    >>> loaders = {"cancer": load_breast_cancer, "iris": load_iris, "wine": load_wine}
    >>> tables = {name: load(return_X_y=True) for name, load in loaders.items()}
    >>> models = ["bayesian-lda", "gaussian-nb"]
    >>> across = gc.compare_across({n: gc.compare(*t, models=models) for n, t in tables.items()})
    >>> across.ranks["mean_rank"].to_dict()
    {'bayesian-lda': 1.0, 'gaussian-nb': 2.0}
    """
    check_prob(prob)
    if not negligible >= 0:
        raise ValueError(f"negligible is a gain in log loss, such as 0.01, not {negligible!r}.")
    given = comparisons.values() if isinstance(comparisons, Mapping) else ()
    if len(given) < 3 or not all(isinstance(each, Comparison) for each in given):
        raise ValueError("Give a dict with the result of gc.compare for three tables or more.")
    losses = {name: each.table["log_loss"] for name, each in comparisons.items()}
    log_loss = pd.concat(losses, axis=1, join="inner", names=["table"]).T
    if log_loss.shape[1] < 2:
        raise ValueError("The comparisons share under two models. Give each the same `models`.")
    places = places_of(log_loss)
    columns = {
        "mean_rank": places.mean(),
        "best": (places == 1).sum(),
        "failed": log_loss.isna().sum(),
    }
    ranks = pd.DataFrame(columns).sort_values("mean_rank", kind="stable")
    pairs = {}
    for a, b in combinations(ranks.index, 2):
        gains = [_gain(comparisons[name], a, b) for name in log_loss[[a, b]].dropna().index]
        pooled = mean_gain(np.array(gains), prob, negligible) if len(gains) > 2 else {}
        pairs[a, b] = {"tables": len(gains)} | pooled
    table = pd.DataFrame.from_dict(pairs, "index").rename_axis(["model", "versus"])
    return Across(log_loss[ranks.index], ranks, table)


def places_of(log_loss: pd.DataFrame) -> pd.DataFrame:
    return log_loss.round(9).rank(axis=1, na_option="bottom")


def _gain(comparison: Comparison, a: str, b: str) -> tuple[float, float]:
    """With its standard error."""
    gains = (comparison.points(a)["elpd"] - comparison.points(b)["elpd"]).to_numpy()
    return gains.mean(), standard_error(gains, comparison.groups) / len(gains)


def mean_gain(estimates: Array, prob: float, negligible: float) -> dict[str, float]:
    """From each table's gain and its error, (T, 2). Given the spread, the posterior is normal."""
    gains, errors = estimates.T
    spreads = np.sqrt(gains.var(ddof=1) + np.mean(errors**2) + 1e-24) * _QUANTILES
    precisions = 1 / (errors**2 + spreads[:, None] ** 2)
    total = precisions.sum(axis=1)
    means = precisions @ gains / total
    misfit = precisions * (gains - means[:, None]) ** 2 - np.log(precisions)
    weights = softmax(-(misfit.sum(axis=1) + np.log(total)) / 2)

    def below(value: float, less: float = 0) -> float:
        return weights @ ndtr((value - means) * np.sqrt(total)) - less

    lower, upper = (brentq(below, -1e4, 1e4, level) for level in interval_levels(prob))
    return {
        "gain": weights @ means,
        "lower": lower,
        "upper": upper,
        "spread": spreads[weights.cumsum().searchsorted(0.5)],
        "better": 1 - below(negligible),
        "equal": below(negligible) - below(-negligible),
        "worse": below(-negligible),
    }
