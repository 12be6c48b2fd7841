"""Which figures suit a comparison, drawn and captioned."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.comparing.comparison import Comparison
from genclass.core.values import frozen
from genclass.families.naive.base import NaiveBayes
from genclass.plots.bayes import plot_plug_in_and_bayes
from genclass.plots.comparison import plot_comparison, plot_twins
from genclass.plots.densities import plot_densities, plot_feature_densities
from genclass.plots.fisher import plot_biplot, plot_fisher_densities
from genclass.plots.predictions import (
    plot_confusion,
    plot_probabilities,
    plot_reliability,
)
from genclass.plots.regions import plot_regions
from genclass.plots.sheet import svg
from genclass.plots.thresholds import plot_decision_curve, plot_roc
from genclass.report.facts import event, ranked

type Plan = Iterator[tuple[str, Callable[[], Any]]]  # captions, with the calls that draw

_MOST_IN_A_PLANE = 10  # classes whose regions or densities can be told apart
_MOST_LABELLED = 40  # classes whose names fit on one figure


@frozen
class Picture:
    caption: str
    source: str = ""  # a data URL, or empty if the caption says why there is no picture
    width: int = 0  # in points


def by_section(comparison: Comparison) -> dict[str, list[Picture]]:
    plans = {
        "ranking": _ranking,
        "twins": _twins,
        "event": _event,
        "best": _best,
        "classes": _classes,
    }
    return {name: [drawn(*figure) for figure in plan(comparison)] for name, plan in plans.items()}


def drawn(caption: str, draw: Callable[[], Any]) -> Picture:
    try:
        image = svg(draw)
    except (ValueError, MemoryError) as error:  # the scores are worth having without it
        return Picture(f"Not drawn: {caption.partition('. ')[0].rstrip('.')}. {error}")
    width = int(re.findall(rb'width="(\d+)', image[:1000])[0])
    return Picture(caption, f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}", width)


def _ranking(comparison: Comparison) -> Plan:
    if len(ranked(comparison)) > 1:
        yield (
            "Each model against the best. A difference counts as clear if it exceeds 4 and a "
            "bootstrap of the rows agrees on its sign.",
            lambda: plot_comparison(comparison),
        )


def _twins(comparison: Comparison) -> Plan:
    if comparison.pairs.empty:
        return
    yield "The gain from full Bayes, pair by pair.", lambda: plot_twins(comparison)
    if len(comparison.study.classes) > _MOST_IN_A_PLANE:
        return
    pairs = comparison.pairs.drop_duplicates("bayesian").set_index("bayesian")
    name = next(name for name in ranked(comparison) if name in pairs.index)
    plug_in = pairs["plug_in"][name]
    if _has_plane(comparison, name) and comparison.model(name).features_ == getattr(
        _fitted(comparison, plug_in), "features_", None
    ):
        yield (
            f"{plug_in} beside {name}, on the two features that best separate the classes. White "
            "is undecided. The thin lines are boundaries that the data also allow.",
            lambda: plot_plug_in_and_bayes(
                *_with_rows(comparison, name), plug_in=comparison.model(plug_in)
            ),
        )


def _event(comparison: Comparison) -> Plan:
    if (label := event(comparison)) is not None:
        yield "What each threshold finds, and at what price.", lambda: plot_roc(comparison)
        yield _calibration(comparison), lambda: plot_reliability(comparison, label=label)
        yield (
            "The model is of use at the thresholds where it beats flagging every row and none.",
            lambda: plot_decision_curve(comparison),
        )


def _calibration(comparison: Comparison) -> str:
    caption = (
        "Whether the probabilities can be taken at face value. If so, about nine points in ten lie "
        "in their grey ranges"
    )
    is_grouped = comparison.study.groups is not None
    return caption + ", or somewhat fewer, since the rows come in groups" * is_grouped + "."


def _best(comparison: Comparison) -> Plan:
    if ranked(comparison) and event(comparison) is None:
        if len(comparison.study.classes) <= _MOST_LABELLED:
            yield "Which classes the best model confuses.", lambda: plot_confusion(comparison)
        yield _calibration(comparison), lambda: plot_reliability(comparison)
    if (bayesian := ranked(comparison, BayesianClassifier)) and not comparison.is_validation:
        name = bayesian[0]
        yield (
            f"The hardest rows for {name}, the best Bayesian model. It was fitted to all rows, "
            "these included.",
            lambda: plot_probabilities(*_with_rows(comparison, name), most=10),
        )


def _classes(comparison: Comparison) -> Plan:
    def of(plot: Callable[..., Any], name: str) -> Callable[[], Any]:
        return lambda: plot(*_with_rows(comparison, name))

    if comparison.is_validation:  # its readers judge the predictions, not the model's form
        return
    K = len(comparison.study.classes)
    for name in ranked(comparison, GenerativeClassifier)[: K <= _MOST_IN_A_PLANE]:
        if isinstance(_fitted(comparison, name), NaiveBayes):
            yield f"Each feature within each class, under {name}.", of(plot_feature_densities, name)
        elif _has_plane(comparison, name):
            yield f"Which class wins where, under {name}.", of(plot_regions, name)
        else:
            yield f"The class densities under {name}.", of(plot_densities, name)
    for name in ranked(comparison, FisherDiscriminants)[: K <= _MOST_LABELLED]:
        if _has_plane(comparison, name):
            is_flat = len(comparison.model(name).explained_variance_ratio_) == 1
            yield (
                f"The directions that best separate the classes, under {name}.",
                of(plot_fisher_densities if is_flat else plot_biplot, name),
            )


def _with_rows(comparison: Comparison, name: str) -> tuple[Any, ...]:
    return comparison.model(name), *comparison.data(name)


def _fitted(comparison: Comparison, name: str) -> Any:
    """None for a model that fits its folds but not the whole table."""
    try:
        return comparison.model(name)
    except (ValueError, MemoryError):
        return None


def _has_plane(comparison: Comparison, name: str) -> bool:
    return len(getattr(_fitted(comparison, name), "terms", ())) > 1
