"""Class probabilities over a plane, as tinted regions and as boundaries."""

from itertools import combinations
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from scipy.ndimage import maximum_filter

from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.plots.axis import Axis
from genclass.plots.style import INK, MANY_CLASSES, colour
from genclass.plots.view import Marginal, View

BOUNDARY: dict[str, Any] = {"color": INK, "linewidth": 1.3}
_COARSE = 90


@frozen
class Grid:
    x: Array
    y: Array

    @classmethod
    def over(cls, axes: tuple[Axis, ...], size: int = 240) -> "Grid":
        return cls(*(np.linspace(*axis.limits, size) for axis in axes))

    @classmethod
    def of(cls, view: View, size: int = 240) -> "Grid":
        """Coarser after sampling, since each point is then evaluated under every draw."""
        is_dear = isinstance(view, Marginal) and view.model.fit_.run is not None
        return cls.over(view.axes, min(size, _COARSE) if is_dear else size)

    @property
    def points(self) -> Array:
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    def shaped(self, values: Array) -> Array:
        return values.reshape(len(self.y), len(self.x), *values.shape[1:])

    def image(self, ax: Axes, values: Array, **look: Any) -> Any:
        """A value, or a colour, for each of `points`."""
        # Each pixel has its point in the middle.
        extent: Any = np.ravel(
            [v[[0, -1]] + (v[1] - v[0]) * np.r_[-0.5, 0.5] for v in (self.x, self.y)]
        )
        return ax.imshow(self.shaped(values), origin="lower", extent=extent, aspect="auto", **look)

    def regions(self, ax: Axes, log_proba: Array, **look: Any) -> None:
        self.tint(ax, log_proba)
        self.boundary(ax, log_proba, **look)

    def tint(self, ax: Axes, log_proba: Array) -> None:
        """The best class's colour, fading to white as its lead over the next one vanishes."""
        second, first = np.exp(np.sort(log_proba, axis=1)[:, -2:]).T
        colours = np.array([to_rgb(colour(k)) for k in range(log_proba.shape[1])])
        ink = 0.22 * (first - second)[:, None] * (1 - colours[log_proba.argmax(axis=1)])
        smoothing = "none" if len(self.x) > _COARSE else "bilinear"
        self.image(ax, 1 - ink, interpolation=smoothing, gid="regions")

    def boundary(self, ax: Axes, scores: Array, gid: str = "boundary", **look: Any) -> None:
        """The lines on which the two highest of the scores (points, K) tie."""
        # A tie over a whole area, as in a forest's votes, goes to the first class.
        scores = self.shaped(np.maximum(scores, -1e12) - 1e-9 * np.arange(scores.shape[1]))
        best = scores.argmax(axis=2)
        near = {k: maximum_filter(best == k, size=3) for k in np.unique(best)}
        lines: list[Any] = []
        for a, b in combinations(near, 2):
            if (meet := near[a] & near[b]).any():
                lead = np.ma.masked_array(scores[..., a] - scores[..., b], ~meet)
                lines += contour_generator(self.x, self.y, lead).lines(0)
        pale = {"color": "#b4b4b4"} if scores.shape[2] > MANY_CLASSES else {}  # behind the names
        look = BOUNDARY | {"zorder": 2} | pale | look
        ax.add_collection(LineCollection(lines, gid=gid, **look), autolim=False)
