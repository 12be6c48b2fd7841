"""The one look of every figure, and the user's names as Matplotlib must be given them."""

import colorsys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import ColorType

from genclass.core.rows import Array

INK, GREY, FAINT = "#222222", "#6b6b6b", "#dcdcdc"
_COLOURS = mpl.color_sequences["petroff10"]  # made to stay apart under colour blindness
MANY_CLASSES = len(_COLOURS)
_MARKERS = "os^DvP<X>h*"
_DASHES = ("-", "--", ":", "-.")

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.labelsize": 10.5,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.facecolor": "white",
    "figure.titlesize": 11,
    "font.size": 10,
    "legend.edgecolor": "none",
    "legend.facecolor": "white",
    "legend.fontsize": 9.5,
    "legend.title_fontsize": 9.5,
    "lines.linewidth": 1.8,
    "text.parse_math": True,  # which `plain` relies on
    "text.usetex": False,
    "xtick.labelsize": 9.5,
    "ytick.labelsize": 9.5,
} | dict.fromkeys(
    ("axes.edgecolor", "axes.labelcolor", "text.color", "xtick.color", "ytick.color"), INK
)

type Key = list[tuple[Any, str]]  # a legend: handles with their texts


@contextmanager
def styled() -> Iterator[None]:
    """The style, for one call. The sizes of text that the user has set stay.

    `rc_context` would also undo what a notebook sets up at its first figure, and no later figure
    would show.
    """
    before = {key: mpl.rcParams[key] for key in _STYLE}
    sizes = {k: v for k, v in before.items() if "size" in k and v != mpl.rcParamsDefault[k]}
    mpl.rcParams.update(_STYLE | sizes)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


def plain(name: Any, width: int = 40) -> str:
    """Text that shows as typed, never as mathematics, in lines of at most `width`."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > 160:
        text = f"{text[:100]}…{text[-40:]}"
    return textwrap.fill(text, width).replace("$", r"\$")


def colour(code: int) -> ColorType:
    """Beyond the palette, hues step by the golden angle, so that none comes twice."""
    if code < len(_COLOURS):
        return _COLOURS[code]
    return colorsys.hls_to_rgb((0.4 + 0.618034 * code) % 1, (0.3, 0.45, 0.6)[code % 3], 0.7)


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


def curve(code: int) -> dict[str, Any]:
    """How a class's line is drawn."""
    return {"color": colour(code), "linestyle": _DASHES[code // len(_COLOURS) % len(_DASHES)]}


def draw_curves(ax: Axes, x: Array, heights: Array, **look: Any) -> None:
    """A line for each class, from a column of `heights`."""
    for k, height in enumerate(heights.T):
        ax.plot(x, height, gid="curve", **curve(k), **look)


def diagonal(ax: Axes) -> Line2D:
    return ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")[0]


def name_rows(ax: Axes, names: Any, width: int = 40) -> None:
    """For a plot with a line for each name: at the heights 0, 1, …, from the top down."""
    ax.set_yticks(range(len(names)), [plain(name, width) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def class_key(model: Any, codes: Any = None, *, lines: bool = False) -> Key:
    """Of all classes or of those with these codes, in the order of the labels' levels."""
    labels = model.classes_.tolist()
    order = map(labels.index, getattr(model, "level_order_", None) or labels)
    return [
        (
            line(**curve(k), linewidth=2.5) if lines else dot(color=colour(k), marker=marker(k)),
            plain(labels[k], 30),
        )
        for k in order
        if codes is None or k in codes
    ]


def line(**look: Any) -> Line2D:
    return Line2D([], [], **look)


def dot(**look: Any) -> Line2D:
    return line(linestyle="none", **look)


def band() -> Patch:
    return Patch(color=GREY, alpha=0.25, linewidth=0)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"
