"""The report's words and tables."""

import hashlib
import platform
from collections import Counter
from importlib.metadata import version
from typing import Any

import pandas as pd

from genclass import __version__
from genclass.classifiers.base import GenerativeClassifier
from genclass.comparing.comparison import Comparison
from genclass.diagnosis.diagnose import Diagnosis, diagnose
from genclass.evaluation.refitting import as_call
from genclass.findings.operating_points import event_classes, operating_points
from genclass.tables.schema import column_names, is_numeric

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pymc", "nutpie", "arviz")
_MOST_FEATURES = 40
_MOST_CLASSES = 30
_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


def ranked(comparison: Comparison, kind: type = object) -> list[str]:
    """The scored models of this kind, best first."""
    names = comparison.scored.index
    return [name for name in names if isinstance(comparison.entries[name].model, kind)]


def best_in_words(comparison: Comparison) -> str:
    """How good the best model is, beside guessing."""
    if not (names := ranked(comparison)):
        return ""
    best = comparison.table.loc[names[0]]
    n = len(comparison.observed)
    guessing = 1 - max(Counter(comparison.observed).values()) / n
    errors = (
        f"{names[0]} misclassified {round(best['error'] * n):,} of {n:,} held-out rows "
        f"({best['error']:.1%}); always naming the commonest class would miss {guessing:.1%}."
    )
    if comparison.is_validation:  # whose conclusion speaks of calibration
        return errors
    if best["calibration"] <= best["calibration_high"]:
        return f"{errors} Its probabilities show no miscalibration beyond chance."
    return (
        f"{errors} Its stated confidence is off by {100 * best['calibration']:.1f} percentage "
        "points on average, which is more than chance usually gives."
    )


def event_in_words(comparison: Comparison) -> str:
    """What the best model does for a rare class, which the error rate hides."""
    if (label := event(comparison)) is None or comparison.rare_class is None:
        return ""
    points = comparison.points()
    count = (comparison.observed == label).sum()
    n = len(comparison.observed)
    share = float(f"{count / n:.2g}")
    usual, low = operating_points(comparison, thresholds=[0.5, share]).to_dict("records")
    return (
        f"{label} is rare: {count:,} of {n:,} held-out rows. Naming the likelier class, "
        f"{ranked(comparison)[0]} finds {usual['found']:,} of them and misses "
        f"{usual['missed']:,}, with {usual['false_alarms']:,} false alarms. Flagging every row "
        f"with a risk of at least {share:g}, which is the class's share, it finds "
        f"{low['found']:,} and misses {low['missed']:,}, with {low['false_alarms']:,} false "
        "alarms. Its risks add up to "
        f"{points['probability'].sel(label=label).sum().item():,.0f} expected cases."
    )


def event(comparison: Comparison) -> Any:
    """Of two classes that were both tested, the rarer; else None."""
    study = comparison.study
    if not len(study.classes) == len(set(comparison.observed)) == 2 or not ranked(comparison):
        return None
    return study.classes[event_classes(None, study.classes, study.codes)].tolist()[0]


def thresholds(comparison: Comparison) -> list[dict[str, Any]]:
    """The best model's operating points: a `name`, and `cells` as (value, detail)."""

    def cell(row: dict[str, float], rate: str) -> tuple[str, str]:
        value, lower, upper = (_number(row[rate + end], 2) for end in ("", "_lower", "_upper"))
        return value, value and f"{lower} to {upper}"

    if event(comparison) is None:
        return []
    points = operating_points(comparison, thresholds=_THRESHOLDS)
    return [
        {
            "name": f"{threshold:g}",
            "cells": [
                *((f"{row[count]:,}", "") for count in ("found", "missed", "false_alarms")),
                *(
                    cell(row, rate)
                    for rate in ("sensitivity", "specificity", "ppv", "npv", "net_benefit")
                ),
            ],
        }
        for threshold, row in points.to_dict("index").items()
    ]


def classes(comparison: Comparison) -> list[tuple[Any, ...]]:
    """Each class's tested rows, the best model's recall and commonest mistake; the worst first."""
    count = Counter(observed := comparison.observed)
    if (recall := comparison.recall).empty:
        return [(label, rows, "", "") for label, rows in count.items()][:_MOST_CLASSES]
    predicted = comparison.pointwise["predicted"].sel(model=recall.index[0]).to_numpy()
    records = []
    for label, share in recall.iloc[0].sort_values(kind="stable").head(_MOST_CLASSES).items():
        mistakes = Counter(predicted[(observed == label) & (predicted != label)]).most_common(1)
        mistake = "".join(f"{other} ({times:,})" for other, times in mistakes)
        records.append((label, count[label], _number(share, 2), mistake))
    return records


def scores(comparison: Comparison) -> list[dict[str, Any]]:
    """For each model its `name`, its `cells` as (value, detail), and how it was scored."""

    def cell(row: pd.Series, value: str, error: str, digits: int) -> tuple[str, str]:
        spread = _number(row[error], digits)
        return _number(row[value], digits), spread and f"± {spread}"

    return [
        {
            "name": name,
            "scored_by": row["scored_by"],
            "cells": [
                cell(row, "elpd", "se", 1),
                cell(row, "elpd_diff", "dse", 1),
                (_number(row["weight"], 2), ""),
                *(cell(row, s, f"{s}_se", 3) for s in ("error", "log_loss", "brier", "auc")),
                (
                    _number(row["calibration"], 3),
                    "–".join(
                        _number(end, 3)
                        for end in row[["calibration_low", "calibration_high"]].dropna()
                    ),
                ),
            ],
        }
        for name, row in comparison.table.iterrows()
    ]


def diagnoses(comparison: Comparison) -> dict[str, Diagnosis | str]:
    """Of the best generative model and of those that ran NUTS; or why there is none."""
    names = [] if comparison.is_validation else ranked(comparison, GenerativeClassifier)
    sampled = [n for n in names if getattr(comparison.fitted.get(n), "inference_", "") == "nuts"]
    results: dict[str, Diagnosis | str] = {}
    for name in dict.fromkeys(names[:1] + sampled):
        try:
            model = comparison.model(name)
            rows = comparison.data(name)
            results[name] = diagnose(model, *rows, random_state=comparison.seed)
        except (ValueError, MemoryError) as error:
            results[name] = str(error)
    return results


def data(comparison: Comparison) -> dict[str, Any]:
    study = comparison.study
    frame = pd.DataFrame(study.features)
    names = () if study.is_raw else column_names(study.features)
    digest = hashlib.sha256()
    for part in (frame, pd.Series(study.y)):
        digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    return {
        "rows": len(frame),
        "incomplete": frame.isna().any(axis=1).sum(),
        "n_classes": len(study.classes),
        "features": [
            (name, _values(column), column.isna().sum())
            for name, (_, column) in zip(names[:_MOST_FEATURES], frame.items(), strict=False)
        ],
        "more_features": max(len(names) - _MOST_FEATURES, 0),
        "formula": study.formula,
        "fingerprint": digest.hexdigest()[:16],
    }


def models(comparison: Comparison) -> dict[str, str]:
    """Each model's constructor call."""
    return {name: as_call(comparison.entries[name].model) for name in comparison.table.index}


def versions() -> dict[str, str]:
    own = {"genclass": __version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _number(value: float, digits: int) -> str:
    if pd.isna(value):
        return ""
    return (f"{value:z,.{digits}f}" if abs(value) < 1e7 else f"{value:.2e}").replace("-", "−")


def _values(column: pd.Series) -> str:
    if column.isna().all():
        return "none"
    if is_numeric(column):
        return f"{float(column.min()):.6g} to {float(column.max()):.6g}"
    count = column.nunique()
    return f"{count:,} categor{'y' if count == 1 else 'ies'}"
