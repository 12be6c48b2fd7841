"""One axis of a plot: its name, the rows' values on it, and its range."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genclass.core.rows import Array, is_observed, positions_in
from genclass.core.values import frozen
from genclass.plots.style import plain


@frozen
class Axis:
    name: str
    values: Array  # of the rows
    limits: tuple[float, float]
    is_discrete: bool = False
    levels: Array | None = None  # of a categorical feature, whose values are their positions

    @classmethod
    def around(cls, name: str, values: Array, margin: float) -> "Axis":
        low = np.nanmin(values)
        high = np.nanmax(values)
        room = margin * (high - low or abs(high) or 1)
        return cls(name, values, (low - room, high + room))

    @classmethod
    def whole(cls, name: str, values: Array, levels: Array | None = None) -> "Axis":
        ends = values if levels is None else positions_in(levels)
        return cls(name, values, (np.nanmin(ends) - 0.5, np.nanmax(ends) + 0.5), True, levels)

    def holding(self, values: Array) -> "Axis":
        """Lengthened where these would lie outside, or on the frame."""
        values = values[is_observed(values)]
        room = 0.04 * np.ptp(self.limits)
        ends = np.concatenate([self.limits, values - room, values + room])
        return self if self.is_discrete else replace(self, limits=(ends.min(), ends.max()))

    def snapped(self, x: Array) -> Array:
        """The nearest values that the feature can take."""
        if not self.is_discrete:
            return x
        return x.round().clip(self.limits[0] + 0.5, self.limits[1] - 0.5)

    def label(self, ax: Axes, which: str, width: int = 40) -> None:
        """Name and scale the "x" or "y" axis."""
        ax.set(**{f"{which}label": plain(self.name, width), f"{which}lim": self.limits})
        axis = getattr(ax, f"{which}axis")
        if self.levels is None:
            digits = len(f"{max(self.limits, key=abs):.2g}")
            count = (5 if width < 40 else 8) - (digits > 4)
            steps = [1, 2, 5, 10]
            axis.set_major_locator(MaxNLocator(count, steps=steps, integer=self.is_discrete))
            return
        shown = positions_in(self.levels)[:: -(-len(self.levels) // 16)]
        texts = [plain(self.levels[i], 30) for i in shown]
        axis.set_ticks(shown, texts)
        if which == "x" and len(texts) * max(map(len, texts)) > width:
            ax.tick_params("x", labelrotation=90)
