"""Arrows whose names keep clear of each other, of the frame and, where they can, of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from genclass.core.rows import Array
from genclass.plots.style import GREY, INK, plain

_SHAFT: dict[str, Any] = {"arrowstyle": "-|>", "color": INK, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
_LEADER: dict[str, Any] = {"arrowstyle": "-", "color": GREY, "lw": 0.6, "linestyle": ":"}
_BACKING = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0}


def draw_arrows(ax: Axes, start: Array, tips: Array, names: Sequence[str], rows: Array) -> None:
    """Call it last: the names are placed for the figure's final layout."""
    ax.figure.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    pixels, per_point = ax.transData.transform, ax.figure.dpi / 72
    shafts = pixels(np.linspace(start, tips, 30).reshape(-1, 2))
    taken: list[Bbox] = []
    for tip, name in zip(tips, names, strict=True):
        ax.annotate("", tip, start, arrowprops=_SHAFT, zorder=5, gid="arrow")
        look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9, "zorder": 6}
        text = ax.annotate(plain(name, 24), tip, (0, 0), textcoords="offset points", **look)
        size = text.get_window_extent().size + 5 * per_point
        boxes = _places(pixels(tip), size, per_point)
        costs = [
            1e4
            * (
                box.count_overlaps(taken)
                + (Bbox.union([box, ax.bbox]).size > ax.bbox.size + 0.1).any()
            )
            + 10 * box.count_contains(shafts)
            + 150 * box.count_contains(pixels(rows)) / max(len(rows), 50)
            + gap
            for box, gap in boxes
        ]
        box, gap = boxes[int(np.argmin(costs))]
        taken.append(box)
        text.remove()
        offset = tuple((box.min + size / 2 - pixels(tip)) / per_point)
        look |= {"textcoords": "offset points", "bbox": _BACKING, "in_layout": False}
        ax.annotate(
            text.get_text(), tip, offset, arrowprops=_LEADER if gap else None, gid="name", **look
        )


def _places(tip: Array, size: Array, per_point: float) -> list[tuple[Bbox, float]]:
    """Boxes in rings around the tip, each with its distance in points."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    reach = directions / np.abs(directions).max(axis=1, keepdims=True) * size / 2
    return [
        (Bbox([centre - size / 2, centre + size / 2]), gap)
        for gap in (0, 12, 24, 40, 60, 90)
        for centre in tip + reach + gap * per_point * directions
    ]
