"""Learning curves."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from genclass.core.errors import listed
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, Key, band, colour, line, marker, plain, styled

_SCORES = {
    "log_loss": "log loss",
    "error": "error rate",
    "brier": "Brier score",
    "excess_error": "error rate above the Bayes error",
    "distance": "distance from the true probabilities",
    "coverage": "coverage of the 90% intervals",
}


@styled()
def plot_learning_curve(
    curve: xr.Dataset, *, score: str = "log_loss", ax: Axes | None = None
) -> Axes:
    """The mean score against the training size, with two standard errors over the repeats.

    Twins share a colour, and the plug-in's line is dashed. A size is left out for a model that
    failed in any repeat, since the mean of the others would flatter it.

    Parameters
    ----------
    curve : xarray.Dataset
        The result of `learning_curve`.
    score : str
        "log_loss", "error" or "brier"; for a simulation also "excess_error", "distance" or
        "coverage".

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> curve = gc.learning_curve(["lda"], iris, formula="Species ~ .", sizes=[12, 60], repeats=3)
    >>> gc.plot_learning_curve(curve, score="error").get_ylabel()
    'error rate'
    """
    if not isinstance(curve, xr.Dataset) or not {"model", "size", "repeat"} <= set(curve.dims):
        raise TypeError("Give the result of learning_curve, with its model, size and repeat.")
    if score not in (known := [name for name in _SCORES if name in curve]):
        raise ValueError(f"This curve has no score {score!r}. Choose from {listed(known)}.")
    values = curve[score].transpose("model", "size", "repeat").to_numpy()
    sizes = curve["size"].values
    means = values.mean(axis=2)
    repeats = values.shape[2]
    if np.isnan(means).all():
        raise ValueError(f"No model has a {score} in every repeat of a size. See the `reason`.")
    errors = values.std(axis=2)[:, None] * [[-2], [2]] / np.sqrt(max(repeats - 1, 1))
    names = curve["model"].values.tolist()
    families = list(dict.fromkeys(name.removeprefix("bayesian-") for name in names))
    is_wide = score == "log_loss" and np.nanmax(means) > 8 * np.nanmin(means) > 0
    sheet = Sheet.one(ax, (4.8, 3.3))
    ax = sheet.ax
    key: Key = []
    for name, mean, error in zip(names, means, errors, strict=True):
        k = families.index(name.removeprefix("bayesian-"))
        look: dict[str, Any] = {"color": colour(k), "marker": marker(k), "markersize": 5}
        if f"bayesian-{name}" in names:
            look |= {"linestyle": "--", "markerfacecolor": "white", "zorder": 2.5}
        if np.isnan(mean).all():
            key += [(line(linestyle="none"), plain(f"{name} (no fit)", 30))] * (score != "coverage")
            continue
        key.append((ax.plot(sizes, mean, gid="curve", **look)[0], plain(name, 30)))
        # On a logarithmic axis, the errors of the logarithm by the delta method.
        ends = mean * np.exp(error / mean) if is_wide else (mean + error).clip(0)
        ax.fill_between(sizes, *ends, color=colour(k), alpha=0.13, lw=0, gid="band")
    key += [(band(), "± 2 standard errors")] * (repeats > 1)
    ideal = {
        "error": (curve.attrs.get("bayes_error"), "Bayes error"),
        "coverage": (0.9, "promised"),
    }
    level, meaning = ideal.get(score, (None, ""))
    if level is not None:
        key.append((ax.axhline(level, color=GREY, lw=1.2, ls=":", gid="ideal"), meaning))
    if is_wide:
        _logarithmic(ax, np.nanmin(means) / 1.5, np.nanmax(means) * 1.5)
    ax.set_xscale("log")
    shown = sizes[:: -(-len(sizes) // 8)]
    ax.set_xticks(shown, [f"{size:,}" for size in shown])
    ax.minorticks_off()
    return sheet.finish(key, xlabel="training rows", ylabel=_SCORES[score], title="Learning curve")


def _logarithmic(ax: Axes, low: float, high: float) -> None:
    ax.set(yscale="log", ylim=(low, high))
    ax.locator_params("y", subs=(1, 2, 5) if high < 1000 * low else (1,))
    ax.yaxis.set_major_formatter("{x:g}")
