"""The observed rows beside tables that the model simulates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from genclass.core.arithmetic import interval_levels
from genclass.core.checks import check_choice, check_prob
from genclass.core.errors import type_name
from genclass.core.rows import Array, is_observed
from genclass.core.seeds import stream
from genclass.plots.axis import Axis
from genclass.plots.draws import require_bayesian
from genclass.plots.observed import Features, Observed, plot_of_model
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, band, colour, line, percent, plain
from genclass.plots.view import along
from genclass.tables.schema import Table

_MOST_FEATURES, _MOST_CLASSES = 5, 8
_REPLICATES, _SHOWN = 400, 8
_RARE = 0.01  # of the replicates, in either tail


@plot_of_model
def plot_predictive_check(
    model: Any,
    X: Table,
    y: Any = None,
    *,
    kind: str = "posterior",
    features: Features = None,
    prob: float = 0.9,
) -> Array:
    """By class and feature, the cumulative distribution of the rows against those of replicates.

    Each replicate has the same labels and missing cells, under one draw of the parameters. A panel
    says so if the rows are tighter or wider than 99% of the replicates. Of over eight classes, it
    shows those whose spread fits worst.

    Parameters
    ----------
    model : fitted Bayesian classifier
    X, y
        Labelled rows, such as those of the fit.
    kind : "posterior" or "prior"
        Where the parameters are drawn from.
    features : list of names or positions, optional
        By default, the five that best separate the classes.
    prob : float
        The probability of the pointwise bands.

    Examples
    --------
    >>> import genclass as gc
    >>> few = gc.datasets.iris().groupby("Species").head(10)
    >>> model = gc.BayesianLDA(formula="Species ~ .", random_state=0).fit(few)
    >>> gc.plot_predictive_check(model, few)[0, 2].texts[0].get_text()
    'rows too tight'
    """
    require_bayesian(model)
    check_prob(prob)
    check_choice("kind", kind, "posterior", "prior")
    observed = Observed.of(model, X, y)
    if observed.X is None or (codes := observed.codes) is None:
        raise ValueError("A predictive check needs labelled rows. Give X and y.")
    views = [
        along(observed, name) for name in observed.choose(features, _MOST_FEATURES, model.terms)
    ]
    columns = np.concatenate([view.columns for view in views])
    replicates = _replicates(model, kind, codes, np.sort(columns))[..., columns.argsort().argsort()]
    panels = {
        k: [
            _Panel(v.axes[0].values[codes == k], replicates[:, codes == k, j])
            for j, v in enumerate(views)
        ]
        for k in np.unique(codes)
    }
    worst = sorted(panels, key=lambda k: -sum(abs(panel.rank - 0.5) for panel in panels[k]))
    shown = sorted(worst[:_MOST_CLASSES])
    sheet = Sheet.grid(len(shown), len(views), (1.9, 1.15), sharey=True)
    for axes, k in zip(sheet.axes, shown, strict=True):
        for j, ax in enumerate(axes):
            panels[k][j].draw(ax, k, prob)
            axis = views[j].axes[0]
            if len(reach := panels[k][j].reach) and not axis.is_discrete:
                axis = Axis.around(axis.name, reach, 0.05)
            axis.label(ax, "x", 22)
            ax.set(ylim=(0, 1), yticks=[0, 0.5, 1], xlabel=ax.get_xlabel() * bool(k == shown[-1]))
        axes[0].set_ylabel(plain(model.classes_[k], 14))
    sheet.figure.suptitle(f"{type_name(model)}, {kind} predictive\ncheck: share of rows below")
    key = [(line(color=INK), "observed"), (line(color=GREY, linewidth=0.6), "replicates")]
    sheet.finish([*key, (band(), f"{percent(prob)} of them")], observed.note)
    return sheet.axes


class _Panel:
    """One class's values of one feature, (n,), and their replicates (S, n), each in order."""

    def __init__(self, values: Array, replicates: Array) -> None:
        seen = is_observed(values)
        self.values, self.replicates = np.sort(values[seen]), np.sort(replicates[:, seen])

    @property
    def rank(self) -> float:
        """Of the rows' standard deviation among the replicates'."""
        if len(self.values) < 3:
            return 0.5
        return float(np.sign(self.values.std() - self.replicates.std(axis=1)).mean() + 1) / 2

    @property
    def reach(self) -> Array:
        """The rows' values, and those of most replicates."""
        return np.append(self.values, np.quantile(self.replicates, [0.1, 0.9], axis=0))

    def draw(self, ax: Axes, code: int, prob: float) -> None:
        # Each value stands at the foot and at the top of its step.
        steps = np.linspace(0, 1, len(self.values) + 1).repeat(2)[1:-1]
        replicates = self.replicates.repeat(2, axis=1)
        bounds = np.quantile(replicates, interval_levels(prob), axis=0)
        ax.fill_betweenx(steps, *bounds, color=GREY, alpha=0.2, linewidth=0, gid="band")
        ax.plot(replicates[:_SHOWN].T, steps, color=GREY, linewidth=0.6, alpha=0.6, gid="draw")
        ax.plot(self.values.repeat(2), steps, color=colour(code), linewidth=2.2, gid="rows")
        if not _RARE <= self.rank <= 1 - _RARE:
            verdict = f"rows too {'tight' if self.rank < _RARE else 'wide'}"
            ax.text(
                0.5,
                1.02,
                verdict,
                ha="center",
                va="bottom",
                size=9,
                weight="bold",
                transform=ax.transAxes,
            )


def _replicates(model: Any, kind: str, codes: Array, columns: Array) -> Array:
    """(S, n, columns), from draws that are spread over the chains."""
    draws = model.sampled(columns) if kind == "posterior" else model.prior_draws()
    if draws is None:
        raise ValueError(
            "This prior is improper, so nothing can be drawn from it. Use kind='posterior', or a "
            "proper prior such as BayesianLDA's default."
        )
    rng = stream(model.seed_, 6)
    draws = draws if kind == "posterior" else draws.marginal(columns)
    return draws.tables(codes, rng.integers(draws.n_draws, size=_REPLICATES), rng)
