"""ArviZ's posterior densities of the parameters, with the plug-in estimates marked."""

from typing import Any

import numpy as np

from genclass.core.checks import check_choice
from genclass.core.errors import type_name
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.families.naive.product import ProductDraws
from genclass.plots.draws import fitted_twin, require_bayesian
from genclass.plots.observed import Features, Observed, plot_of_model
from genclass.plots.sheet import Sheet
from genclass.plots.style import GREY, INK, Key, class_key, curve, line, plain
from genclass.tables.schema import Table

_MOST_FEATURES = {"mu": 6, "cov": 3}
_ESTIMATE: dict[str, Any] = {"linewidth": 1.1, "linestyle": "--", "marker": "v", "markevery": [1]}


@frozen
class _Panel:
    name: str
    draws: Array  # (S, K), or (S, 1) if it is not one for each class
    estimates: Array | None


@plot_of_model
def plot_posterior(
    model: Any,
    X: Table = None,
    y: Any = None,
    *,
    parameter: str = "mu",
    features: Features = None,
    plug_in: Any = None,
) -> Array:
    """The posterior of each mean, covariance or class probability, beside its plug-in estimate.

    Parameters
    ----------
    model : fitted Bayesian classifier
    X, y : optional
        Its training rows, to which the plug-in twin is fitted.
    parameter : "mu", "cov" or "pi"
        As named in `to_datatree`. For Student classes "cov" is the scale matrix.
    features : names or positions, optional
        By default those that best separate the classes: six for "mu" and three for "cov".
    plug_in : fitted classifier, optional
        Mark its estimates in place of the twin's.

    Examples
    --------
    >>> import genclass as gc
    >>> data = gc.datasets.two_normals()
    >>> model = gc.BayesianLDA(formula="class ~ x").fit(data)
    >>> gc.plot_posterior(model, data, parameter="cov")[0, 0].get_xlabel()
    'variance of x'
    """
    require_bayesian(model)
    check_choice("parameter", parameter, "mu", "cov", "pi")
    twin = note = None
    if X is not None or plug_in is not None:
        twin, reason = fitted_twin(model, X, y, plug_in)
        if reason:
            twin = None
            note = "The plug-in has no estimate"
    if parameter == "pi":
        panels = _class_prior(model, twin)
    else:
        panels = _normal_parameters(Observed.of(model, X, y), twin, parameter, features)
        note = note or "On the warped scale" * (model.fit_.warp is not None)
    sheet = Sheet.wrapped(len(panels), (2.7, 1.8) if len(panels) > 1 else (4.6, 2.6))
    shared = panels[0].draws.shape[1] == 1
    looks = [{"color": INK}] if shared else [*map(curve, range(model.n_classes))]
    for ax, panel in zip(sheet.axes.flat, panels, strict=False):
        _draw(ax, panel, looks)
    key: Key = [(line(color=INK), "posterior")] if shared else class_key(model, lines=True)
    if twin is not None:
        key.append((line(color=GREY, **_ESTIMATE | {"markevery": None}), "plug-in estimate"))
    sheet.figure.suptitle(f"Posterior of {type_name(model)}")
    sheet.finish(key, note)
    return sheet.axes


def _class_prior(model: Any, twin: Any) -> list[_Panel]:
    if model.concentration_ is None:
        raise ValueError(
            "This model's class probabilities are fixed, so they have no posterior. Draw "
            "parameter='mu' or 'cov'."
        )
    draws = model.class_prior_draws(model.n_draws)
    return [  # in one panel, classes of equal size would hide each other
        _Panel(f"probability of {label}", draws[:, [k]], twin and twin.class_prior_[k])
        for k, label in enumerate(model.classes_)
    ]


def _normal_parameters(
    observed: Observed, twin: Any, parameter: str, features: Features
) -> list[_Panel]:
    model = observed.model
    used = model.terms
    normal = [used[j] for j in model.fit_.inner.form.columns("normal", "student")]
    names = observed.choose(features, _MOST_FEATURES[parameter], normal) if normal else []
    if not names or not set(names) <= set(normal):
        raise ValueError(
            "Only a feature with a normal or Student density has a mean and a covariance. For the "
            "others, use plot_feature_densities."
        )
    names.sort(key=used.index)
    draws: Any = model.sampled(np.array([used.index(name) for name in names]))
    draws = draws if model.fit_.warp is None else draws.inner
    draws = draws.parts["normal"] if isinstance(draws, ProductDraws) else draws
    if parameter == "cov":
        return _covariances(draws, twin, names)
    return [
        _Panel(f"mean of {name}", draws.means[..., j], twin and twin.means_[:, _column(twin, name)])
        for j, name in enumerate(names)
    ]


def _covariances(draws: Any, twin: Any, names: list[str]) -> list[_Panel]:
    """The variances, then the covariances if they are free."""
    is_scale = draws.dof is not None
    is_full = draws.structure.is_full
    if draws.structure.is_isotropic:
        estimate = twin and twin.variances_[..., _column(twin, names[0])]
        return [_Panel("variance of every feature", draws.covariances[..., 0], estimate)]
    panels = []
    fitted = twin and getattr(
        twin, "scale_" if is_scale else "covariance_" if is_full else "variances_"
    )
    cells = [(j, j) for j in range(len(names))]
    cells += [(i, j) for j in range(len(names)) for i in range(j) if is_full]
    for i, j in cells:
        cell = (i, j)[: 1 + is_full]
        what = f"variance of {names[i]}" if i == j else f"covariance of {names[i]} and {names[j]}"
        estimates = twin and fitted[..., *(_column(twin, names[c]) for c in cell)]
        panels.append(_Panel("scale: " * is_scale + what, draws.covariances[..., *cell], estimates))
    return panels


def _column(twin: Any, name: str) -> int:
    if name not in getattr(twin, "features_", ()):
        raise ValueError(f"plug_in has no estimate for {name!r}. Fit both to the same features.")
    return twin.features_.index(name)


def _draw(ax: Any, panel: _Panel, looks: list[dict[str, Any]]) -> None:
    from arviz_stats.base import array_stats

    for draws, look in zip(panel.draws.T, looks, strict=True):
        ax.plot(*array_stats.kde(draws)[:2], gid="curve", **look)
    ends = np.quantile(panel.draws, [0.002, 0.99], axis=0).ravel()  # a variance has a long tail
    height = ax.get_ylim()[1]
    if panel.estimates is not None:
        for estimate, look in zip(np.ravel(panel.estimates), looks, strict=False):
            ax.plot([estimate] * 2, [0, height], color=look["color"], gid="estimate", **_ESTIMATE)
        ends = np.append(ends, panel.estimates)
    room = 0.05 * np.ptp(ends)
    ax.set(xlim=(ends.min() - room, ends.max() + room), ylim=(0, 1.06 * height), yticks=[])
    ax.set_xlabel(plain(panel.name, 32))
    ax.locator_params("x", nbins=4)
    ax.spines["left"].set_visible(False)
