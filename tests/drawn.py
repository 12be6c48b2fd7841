"""Reading back what a plot has drawn."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.text import Text

mpl.use("agg")


def marks(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def vertices(ax, gid="boundary"):
    return np.vstack([line for lines in marks(ax, gid) for line in lines.get_segments()])


def cuts(ax):
    return [line.get_xdata()[0] for line in marks(ax, "boundary")]


def legend(ax):
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]


def visible_texts(figure):
    """Each text that a drawing of the figure renders, with its box."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found[text] = Text.get_window_extent(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return found
