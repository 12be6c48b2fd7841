"""Arrows whose names keep clear of each other, of the frame and, where they can, of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from genclass.core.rows import Array
from genclass.plots.style import GREY, INK, plain

_SHAFT: dict[str, Any] = {"arrowstyle": "-|>", "color": INK, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
_LEADER: dict[str, Any] = {"arrowstyle": "-", "color": GREY, "lw": 0.7, "shrinkA": 0}
_BACKING = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
_NAME: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
_NAME |= {"fontsize": 9, "zorder": 6, "bbox": _BACKING, "in_layout": False}


def draw_arrows(
    ax: Axes, start: Array, tips: Array, names: Sequence[str], rows: Array, centroids: Array
) -> None:
    """Call it last: the names are placed for the figure's final layout."""
    ax.figure.get_figure(root=True).draw_without_rendering()
    pixels, point = ax.transData.transform, ax.figure.dpi / 72
    shafts = np.linspace(start, tips, 30).reshape(-1, 2)
    # What it costs to cover one of these, beside a cost of 1 for each point of distance.
    obstacles = [(shafts, 10), (centroids, 60), (rows, 200 / max(len(rows), 50))]
    obstacles = [(pixels(spots), cost) for spots, cost in obstacles]
    taken: list[Bbox] = []
    for i, (tip, name) in enumerate(zip(tips, names, strict=True)):
        ax.annotate("", tip, tuple(start), arrowprops=_SHAFT, zorder=5, gid="arrow")
        text = ax.annotate(plain(name, 24), tip, (0, 0), arrowprops=_LEADER, gid="name", **_NAME)
        size = np.add(Text.get_window_extent(text).size, 6 * point)
        others = pixels(np.delete(tips, i, axis=0))
        places = _places(pixels(tip), size, point)
        costs = [
            gap
            + 1e4 * (box.count_overlaps(taken) + 2 - ax.bbox.count_contains(box.get_points()))
            + 80 * box.padded(5 * point).count_contains(others)  # it would seem to be their name
            + sum(cost * box.count_contains(spots) for spots, cost in obstacles)
            for box, gap in places
        ]
        taken.append(places[int(np.argmin(costs))][0])
        text.set_position(tuple((taken[-1].min + size / 2 - pixels(tip)) / point))


def _places(tip: Array, size: Array, point: float) -> list[tuple[Bbox, float]]:
    """Boxes in rings around the tip, each with its distance in points."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    reach = directions / np.abs(directions).max(axis=1, keepdims=True) * size / 2
    return [
        (Bbox([centre - size / 2, centre + size / 2]), gap)
        for gap in (0, 8, 16, 26, 40, 60, 90)
        for centre in tip + reach + gap * point * directions
    ]
