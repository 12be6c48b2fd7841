"""Names beside their marks, clear of each other, of the frame and, where they can, of the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.text import Annotation, Text

from genclass.core.rows import Array, is_complete
from genclass.plots.style import INK, MANY_CLASSES, Key, class_key, colour, plain

_SHAFT: dict[str, Any] = {"arrowstyle": "-|>", "color": INK, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
_LEADER: dict[str, Any] = {"arrowstyle": "-", "lw": 0.8, "shrinkA": 0, "shrinkB": 4}
_BACKING = {"boxstyle": "round,pad=0.08", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
_NAME: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
_NAME |= {"fontsize": 9, "zorder": 8, "in_layout": False, "bbox": _BACKING}
_ORDER = ("new name", "class name", "name")  # the first have the first choice of place
_GAPS = np.array([0, 6, 12, 20, 30, 42, 60, 90, 130])  # points between a mark and its name
_MOST_NEW_NAMES = 20


def name(ax: Axes, point: Any, text: Any, gid: str = "name", color: Any = INK, **look: Any) -> None:
    """It finds its place when the sheet is finished."""
    look = _NAME | {"color": color, "arrowprops": _LEADER | {"color": color}} | look
    ax.annotate(plain(text, 24), tuple(point), (0, 0), gid=gid, **look)


def draw_arrows(ax: Axes, start: Array, tips: Array, names: list[str]) -> None:
    for tip, text in zip(tips, names, strict=True):
        ax.annotate("", tip, tuple(start), arrowprops=_SHAFT, zorder=5, gid="arrow")
        name(ax, tip, text, fontstyle="italic")


def name_classes(
    ax: Axes, model: Any, points: Array, *, lines: bool = False, always: bool = False
) -> Key:
    """Few classes get a legend. Of more, colours cannot be told apart, so each is named in place.

    A class whose point is NaN or out of sight stays in the legend.
    """
    are_many = len(model.classes_) > MANY_CLASSES
    named = [(are_many or always) and ax.viewLim.contains(*point) for point in points]
    for k in np.flatnonzero(named).tolist():
        darker = [0.7 * part for part in to_rgb(colour(k))]
        name(ax, points[k], model.classes_[k], "class name", darker, fontsize=8.5, weight="bold")
    return class_key(model, np.flatnonzero(~np.array(named) | (not are_many)), lines=lines)


def draw_new(ax: Axes, points: Array, names: Any) -> Key:
    """Rows on top of the rest, named if they are few."""
    placed = np.flatnonzero(is_complete(points))
    look: dict[str, Any] = {"marker": "*", "color": INK, "edgecolors": "white", "linewidths": 0.7}
    x, y = points[placed].T
    stars = ax.scatter(x, y, 200, zorder=7, clip_on=False, gid="new", **look)
    for i in placed if len(placed) <= _MOST_NEW_NAMES else ():
        name(ax, points[i], names[i], "new name")
    lost = f" ({len(points) - len(placed)} lack a value)" * (len(placed) < len(points))
    return [(stars, f"new rows{lost}")]


def place_names(ax: Axes) -> None:
    """Move each name to the cheapest of some places around its mark, for the final layout."""
    notes = [text for text in ax.texts if isinstance(text, Annotation)]
    names: list[Any] = [note for gid in _ORDER for note in notes if note.get_gid() == gid]
    if not names:
        return
    ax.figure.get_figure(root=True).draw_without_rendering()
    point = ax.figure.dpi / 72
    marks = ax.transData.transform([text.xy for text in names])
    spots, costs = _obstacles(ax, notes, marks)
    directions = circle(17)[:-1]
    gaps = _GAPS.repeat(len(directions))
    taken = np.empty((0, 2, 2))  # the centres and half sizes of the names so far
    for text, mark in zip(names, marks, strict=True):
        half = np.array(Text.get_window_extent(text).size) / 2 + 1.5 * point
        reach = directions / np.abs(directions).max(axis=1, keepdims=True) * (half + 4 * point)
        places = (mark + reach + _GAPS[:, None, None] * point * directions).reshape(-1, 1, 2)
        clashes = (np.abs(places - taken[:, 0]) < half + taken[:, 1]).all(axis=2).sum(axis=1)
        clashes += ((places - half < ax.bbox.min) | (places + half > ax.bbox.max)).any(axis=(1, 2))
        covered = (np.abs(places - spots) < half + 2.5 * point).all(axis=2) @ costs
        cheapest = np.argmin(gaps + covered + 1e4 * clashes)
        best = places[cheapest, 0]
        text.arrow_patch.set_visible(gaps[cheapest] > 0)
        taken = np.append(taken, [[best, half]], axis=0)
        text.set_position(tuple((best - mark) / point))


def circle(count: int) -> Array:
    """Points (count, 2) once around the unit circle; the last repeats the first."""
    angles = np.linspace(0, 2 * np.pi, count)
    return np.c_[np.cos(angles), np.sin(angles)]


def _obstacles(ax: Axes, notes: list[Annotation], marks: Array) -> tuple[Array, Array]:
    """Pixels, and the cost of covering each, beside a cost of 1 for a point of distance.

    An arrow, or the rows of a class, cost as much to cover whole as four marks do.
    """
    drawn: list[Any] = [np.linspace(a.xyann, a.xy, 30) for a in notes if a.get_gid() == "arrow"]
    drawn += [
        c.get_offsets() for c in ax.collections if c.get_gid() in ("centroids", "new", "rows")
    ]
    sets = [*marks[:, None], *map(ax.transData.transform, drawn)]
    sizes = [*map(len, sets)]
    return np.vstack(sets), np.repeat(300 / np.maximum(sizes, 4), sizes)
