"""A comparison's ranking, and its twins against each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from genclass.comparing.comparison import Comparison
from genclass.comparing.tables import is_clear
from genclass.core.rows import Array
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, Key, colour, dot, line, plain, styled

_LINEAR_UP_TO = 150  # beyond it, one poor model would squeeze the good ones together
_VERDICTS = {"Bayes is better": colour(0), "within noise": "white", "plug-in is better": colour(1)}


@styled()
def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """ArviZ's `plot_compare`: each model's elpd below the best, with two standard errors.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> comparison = gc.compare(iris, models=["lda", "gaussian-nb"], formula="Species ~ .")
    >>> [name.get_text() for name in gc.plot_comparison(comparison).get_yticklabels()]
    ['lda', 'gaussian-nb']
    """
    import arviz_plots
    from arviz_plots.backend import matplotlib as backend

    table = _checked(comparison).table.dropna(subset="elpd")
    if table.empty:
        raise ValueError("No model was scored, so there is nothing to draw. See `failures`.")
    behind = is_clear(table)
    fills = ["white" if clear else colour(0) for clear in behind]
    visuals: Any = dict.fromkeys(("title", "labels", "ticklabels"), False) | {
        "point_estimate": {"facecolor": fills, "edgecolor": INK, "zorder": 3, "gid": "estimates"},
        "error_bar": {"color": INK, "width": 1.2, "gid": "interval"},
        "ref_line": {"color": GREY, "width": 1, "linestyle": "--"},
    }
    sheet = _rows(ax, table.index)
    # ArviZ would open a figure of its own. So it lists its marks, and then draws them here.
    doubled = table[["elpd_diff"]].assign(dse=2 * table["dse"])
    for mark in (
        arviz_plots.plot_compare(doubled, backend="none", visuals=visuals).viz["plot"].item()
    ):
        getattr(backend, mark.pop("function"))(target=sheet.ax, **mark)
    _scale(sheet.ax, table["elpd_diff"].to_numpy(), "elpd relative to the best model")
    sheet.ax.set_title("Held-out log score: further right is better")
    verdicts = {"best, or within\nnoise of it": colour(0), "clearly behind": "white"}
    sheet.finish(_key(verdicts))
    return sheet.ax


@styled()
def plot_twins(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """What full Bayes gains in elpd over each plug-in twin, with two standard errors.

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
    sheet, heights = _rows(ax, pairs.index), np.arange(len(pairs), 0, -1)
    gains, errors = pairs["elpd_diff"].to_numpy(), 2 * pairs["dse"].to_numpy()
    sheet.ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    sheet.ax.hlines(heights, gains - errors, gains + errors, color=INK, lw=1.2, gid="interval")
    fills = [_VERDICTS[verdict] for verdict in pairs["verdict"]]
    sheet.ax.scatter(gains, heights, color=fills, edgecolors=INK, zorder=3, gid="estimates")
    _scale(sheet.ax, gains, "elpd of Bayes minus elpd of the plug-in")
    sheet.ax.set_title("Twin against twin")
    sheet.finish(_key(_VERDICTS))
    return sheet.ax


def _checked(comparison: Any) -> Comparison:
    if not isinstance(comparison, Comparison):
        raise TypeError(f"Give the result of compare, not {type(comparison).__name__}.")
    return comparison


def _rows(ax: Axes | None, index: Any) -> Sheet:
    """A line for each name, the first on top."""
    names = [plain(name, 36) for name in index]
    lines = max(name.count("\n") for name in names) + 1
    sheet = Sheet.one(ax, (4.2, 0.4 + len(names) * (0.06 + 0.17 * lines)))
    sheet.ax.set_yticks(range(len(names), 0, -1), names)
    sheet.ax.set_ylim(0.3, len(names) + 0.7)
    sheet.ax.grid(axis="y", color="#efefef")
    return sheet


def _scale(ax: Axes, values: Array, name: str) -> None:
    if np.abs(values).max() > _LINEAR_UP_TO:
        ax.set_xscale("symlog", linthresh=10)
        ax.autoscale(axis="x")
        ax.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}".replace("-", "−"))
        ax.locator_params("x", numticks=6)
        name += "\n(logarithmic beyond ±10)"
    ax.set_xlabel(name)


def _key(verdicts: dict[str, Any]) -> Key:
    key = [(dot(marker="o", mfc=fill, mec=INK), text) for text, fill in verdicts.items()]
    return [*key, (line(color=INK, linewidth=1.2), "± 2 standard errors")]
