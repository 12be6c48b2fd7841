"""A figure that grows to hold its legend and its labels, or the user's own axes."""

import io
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from zlib import crc32

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from genclass.core.checks import check_type
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.plots.names import place_names
from genclass.plots.style import MANY_CLASSES, Key

_new_figure: ContextVar[Callable[..., Figure]] = ContextVar("new_figure", default=plt.figure)
_PAD = 0.09  # inches
_LEGEND_LINES = 28  # in one column


@frozen
class Sheet:
    axes: Array  # (rows, columns)
    size: tuple[float, float] | None  # of a panel in inches, or None on the user's figure

    @classmethod
    def one(
        cls, ax: Axes | None, size: tuple[float, float] = (4.8, 3.6), n_classes: int = 0
    ) -> "Sheet":
        """Larger if the classes are so many that it will hold their names."""
        if ax is None:
            scale = 1.5 if n_classes > MANY_CLASSES else 1
            return cls.grid(1, 1, (scale * size[0], scale * size[1]))
        check_type(ax, Axes, "ax must be one Matplotlib Axes")
        ax.title.set_wrap(True)  # the figure will not grow to hold it
        return cls(np.array([[ax]]), None)

    @classmethod
    def grid(cls, rows: int, columns: int, size: tuple[float, float], **sharing: Any) -> "Sheet":
        figure = _new_figure.get()(layout=ConstrainedLayoutEngine(h_pad=_PAD, w_pad=_PAD))
        return cls(figure.subplots(rows, columns, squeeze=False, **sharing), size)

    @classmethod
    def wrapped(cls, count: int, size: tuple[float, float]) -> "Sheet":
        """`count` panels, in rows of up to three."""
        columns = 2 if count == 4 else min(count, 3)
        sheet = cls.grid(-(-count // columns), columns, size)
        for ax in sheet.axes.flat[count:]:
            ax.set_visible(False)
        return sheet

    @property
    def ax(self) -> Axes:
        return self.axes[0, 0]

    @property
    def figure(self) -> Any:
        return self.ax.figure

    def finish(self, key: Key, note: str | None = None, **settings: Any) -> Axes:
        """Set the first panel's title and such, and return it. The legend, headed by the note,
        goes beside the panels or on the user's axes.
        """
        self.ax.set(**settings)
        self._legend(key, note)
        for ax in self.axes.flat:
            place_names(ax)
        return self.ax

    def _legend(self, key: Key, note: str | None) -> None:
        handles, texts = zip(*key, strict=True) if key else ((), ())
        look: dict[str, Any] = {"title": note, "alignment": "left"}
        if self.size is None:
            small = min(FontProperties(size=plt.rcParams["legend.fontsize"]).get_size(), 8)
            if key or note:
                self._legend_on_axes(handles, texts, fontsize=small, title_fontsize=small, **look)
            return
        beside = np.zeros(2)
        if key or note:
            columns = max(-(-len(key) // _LEGEND_LINES), 1)
            place = "outside right center"
            legend = self.figure.legend(handles, texts, loc=place, ncols=columns, **look)
            beside = legend.get_window_extent().size / self.figure.dpi + 0.3
        width, height = self._panels()
        height += 0.3 * bool(self.figure.get_suptitle())
        self.figure.set_size_inches(width + beside[0], max(height, beside[1]))

    def _legend_on_axes(self, handles: Any, texts: Any, **look: Any) -> None:
        """Under the panel if the figure's layout will make room for it, and else inside.

        Panels with the same legend share it, under them all if the layout is constrained.
        """
        ax, figure = self.ax, self.figure
        colours = [h.get_color() if isinstance(h, Line2D) else h.get_facecolor() for h in handles]
        content = f"legend-{crc32(repr([texts, colours, look]).encode())}"
        for same in figure.findobj(lambda artist: artist.get_gid() == content):
            if same.axes and figure.get_constrained_layout():
                same.remove()
                below = {"loc": "outside lower center", "ncols": 5}
                figure.legend(handles, texts, **below, **look).set_gid(content)
            return
        (inside := ax.legend(handles, texts, **look)).set_gid(content)
        if self.figure.get_figure(root=True).get_layout_engine() is None:
            return
        columns = max(int(ax.bbox.width // inside.get_window_extent().width), 1)
        labels: Any = ax.xaxis.get_tightbbox()
        drop = 0 if labels is None else (labels.y0 - ax.bbox.y0) / self.figure.dpi
        under = ax.transAxes + ScaledTranslation(0, drop, self.figure.dpi_scale_trans)
        look |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
        ax.legend(handles, texts, ncols=columns, columnspacing=1, **look).set_gid(content)

    def _panels(self) -> tuple[float, float]:
        """The inches that the panels need, with the text around them."""
        around = np.zeros((*self.axes.shape, 2))
        for cell, ax in np.ndenumerate(self.axes):
            if ax.get_visible():
                box = ax.get_tightbbox(bbox_extra_artists=ax.child_axes, for_layout_only=True)
                around[cell] = (box.size - ax.bbox.size) / self.figure.dpi + 2 * _PAD
        around += self.size or 0
        return around[..., 0].max(axis=0).sum(), around[..., 1].max(axis=1).sum()


def svg(draw: Callable[[], Any]) -> bytes:
    """What a plot function draws, without pyplot, so that no window or notebook shows it."""
    token = _new_figure.set(Figure)
    file = io.BytesIO()
    # Text stays text, and the viewer's fonts then cover scripts that Matplotlib's do not.
    settings: dict[Any, Any] = {
        "svg.fonttype": "none",
        "svg.hashsalt": "genclass",
        "svg.image_inline": True,
    }
    try:
        with warnings.catch_warnings(), plt.rc_context(settings):
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            figure = np.ravel(draw())[0].figure
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(file, format="svg", dpi=100, metadata=unsigned)
    finally:
        _new_figure.reset(token)
    return file.getvalue()
