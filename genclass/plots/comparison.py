"""A comparison's ranking, and its twins against each other."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from genclass.comparing.across import Across, places_of
from genclass.comparing.comparison import Comparison
from genclass.comparing.tables import is_clear
from genclass.core.checks import check_type
from genclass.core.rows import Array, positions_in
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, colour, dot, line, name_rows, plain, styled

_LINEAR_UP_TO = 150  # beyond it, one poor model would squeeze the good ones together
_VERDICTS = {"Bayes is better": colour(0), "within noise": "white", "plug-in is better": colour(1)}


@styled()
def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each model's elpd below the best, with its 95% limits.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> comparison = gc.compare(iris, models=["lda", "gaussian-nb"], formula="Species ~ .")
    >>> [name.get_text() for name in gc.plot_comparison(comparison).get_yticklabels()]
    ['lda', 'gaussian-nb']
    """
    table = _checked(comparison).scored
    if table.empty:
        raise ValueError("No model was scored, so there is nothing to draw. See `failures`.")
    fills = {"best, or within\nnoise of it": colour(0), "clearly behind": "white"}
    verdicts = np.array(list(fills))[is_clear(table).astype(int)]
    title = "Held-out log score: further right is better"
    return _forest(
        ax, table.assign(verdict=verdicts), fills, title, "elpd relative to the best model"
    )


@styled()
def plot_twins(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """What full Bayes gains in elpd over each plug-in twin, with its 95% limits.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> comparison = gc.compare(iris, models=["qda", "bayesian-qda"], formula="Species ~ .")
    >>> gc.plot_twins(comparison).get_xlabel()
    'elpd of Bayes minus elpd of the plug-in'
    """
    pairs = _checked(comparison).pairs
    if pairs.empty:
        raise ValueError(
            "No pair of twins was scored. Compare both forms, such as 'lda' and 'bayesian-lda'."
        )
    return _forest(
        ax, pairs, _VERDICTS, "Twin against twin", "elpd of Bayes minus elpd of the plug-in"
    )


@styled()
def plot_ranks(across: Across, *, ax: Axes | None = None) -> Axes:
    """Each model's mean rank over the tables of `compare_across`, and how often it had each rank.

    Examples
    --------
    >>> import genclass as gc
    >>> iris, models = gc.datasets.iris(), ["lda", "bayesian-lda"]
    >>> parts = {i: gc.compare(iris[i::3], models=models, formula="Species ~ .") for i in range(3)}
    >>> gc.plot_ranks(gc.compare_across(parts)).get_title()
    'Ranks by log loss on 3 tables'
    """
    check_type(across, Across, "Give the result of compare_across")
    places = places_of(across.log_loss).to_numpy()
    count, n_models = places.shape
    sheet = Sheet.one(ax, (4.2, 0.4 + 0.3 * n_models))
    ax, heights = sheet.ax, np.arange(n_models)
    times = (places == places[:, None]).sum(axis=0)
    ax.scatter(places, np.tile(heights, (count, 1)), 300 * times / count, "#d0d0d0")
    ax.scatter(places.mean(axis=0), heights, color=colour(0), edgecolors=INK, marker="D")
    name_rows(ax, across.log_loss.columns, 36)
    ax.locator_params("x", integer=True)
    ax.set(xlim=(0.5, n_models + 0.5), xlabel="rank (1 is best)")
    ax.set_title(f"Ranks by log loss on {count} tables")
    mean = dot(marker="D", mfc=colour(0), mec=INK), "mean rank"
    return sheet.finish([mean, (dot(marker="o", color="#d0d0d0"), "tables, by area")])


def _checked(comparison: Any) -> Comparison:
    check_type(comparison, Comparison, "Give the result of compare")
    return comparison


def _forest(
    ax: Axes | None, table: pd.DataFrame, fills: dict[str, Any], title: str, label: str
) -> Axes:
    """A line for each difference, the first on top, filled by its verdict."""
    heights = positions_in(table)
    lines = max(plain(name, 36).count("\n") for name in table.index) + 1
    sheet = Sheet.one(ax, (4.2, 0.4 + len(table) * (0.06 + 0.17 * lines)))
    ax = sheet.ax
    gaps = table["elpd_diff"].to_numpy()
    name_rows(ax, table.index, 36)
    ax.grid(axis="y", color="#efefef")
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    ax.hlines(heights, table["diff_lower"], table["diff_upper"], color=INK, lw=1.2, gid="interval")
    colours = [fills[verdict] for verdict in table["verdict"]]
    ax.scatter(gaps, heights, color=colours, edgecolors=INK, zorder=3, gid="estimates")
    _scale(ax, gaps, label)
    key = [(dot(marker="o", mfc=fill, mec=INK), text) for text, fill in fills.items()]
    return sheet.finish([*key, (line(color=INK, linewidth=1.2), "95% limits")], title=title)


def _scale(ax: Axes, values: Array, name: str) -> None:
    if np.abs(values).max() > _LINEAR_UP_TO:
        ax.set_xscale("symlog", linthresh=10)
        ax.autoscale(axis="x")
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}".replace("-", "−"))
        ax.locator_params("x", numticks=6)
        name += "\n(logarithmic beyond ±10)"
    ax.set_xlabel(name)
