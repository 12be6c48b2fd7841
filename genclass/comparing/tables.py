"""From held-out probabilities to the tables of a comparison."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from genclass.classifiers.catalogue import FAMILIES
from genclass.comparing.scores import SCORES, by_group, calibration_range, scores, standard_error
from genclass.comparing.study import Study
from genclass.core.rows import Array
from genclass.evaluation.held_out import FLOOR, HeldOut, elpd_data, floored, of_own_class
from genclass.tables.schema import row_names

_ARVIZ = ["rank", "elpd_diff", "dse", "p_worse", "diag_diff", "diag_elpd", "p", "elpd", "se"]
_COLUMNS = [
    *_ARVIZ,
    "weight",
    *(name + suffix for name in SCORES for suffix in ("", "_se")),
    *("calibration_low", "calibration_high", "scored_by", "note"),
]
_PAIR_COLUMNS = ["plug_in", "bayesian", "elpd_diff", "dse", "verdict", "largest_gap", "rows"]


def pointwise(results: Mapping[str, HeldOut], study: Study, tested: Array) -> xr.Dataset:
    """`elpd` over (model, row), `probability` over (model, row, label), and `observed`."""
    codes, shape = study.codes[tested], (len(results), len(tested), len(study.classes))
    log_proba = np.reshape([result.log_proba for result in results.values()], shape)
    return xr.Dataset(
        {
            "elpd": (("model", "row"), floored(log_proba[:, np.arange(len(codes)), codes])),
            "probability": (("model", "row", "label"), np.exp(log_proba)),
            "observed": ("row", study.classes[codes]),
        },
        {
            "model": list(results),
            "row": np.asarray(row_names(study.X, len(study.X)))[tested],
            "label": study.classes,
        },
    )


def score_table(
    results: Mapping[str, HeldOut], failures: Mapping[str, str], codes: Array, groups: Array | None
) -> pd.DataFrame:
    """A row per model, best first; those that failed come last, with the reason as their note."""
    own = {name: of_own_class(result.log_proba, codes) for name, result in results.items()}
    records: dict[str, dict[str, Any]] = _ranked(own, groups) if results else {}
    for name, result in results.items():
        low, high = calibration_range(result.log_proba)
        values = floored(own[name])
        records[name] |= scores(result.log_proba, codes, groups) | {
            "elpd": values.sum(),
            "se": standard_error(values, groups),
            "p": result.in_sample - values.sum(),
            "calibration_low": low,
            "calibration_high": high,
            "scored_by": result.method,
            "note": _note(result, own[name]),
        }
    records |= {name: {"scored_by": "", "note": reason} for name, reason in failures.items()}
    table = pd.DataFrame(list(records.values()), pd.Index(list(records), name="model"), _COLUMNS)
    return table.astype({"rank": "Int64"})


def pair_table(points: xr.Dataset, models: Mapping[str, Any], groups: Array | None) -> pd.DataFrame:
    """Each Bayesian model against its plug-in twin. A positive `elpd_diff` favours Bayes."""
    scored, records = points["model"].to_numpy().tolist(), {}
    twin = {family.bayesian: family.plug_in for family in FAMILIES}
    for bayesian in scored:
        plug_ins = [
            name for name in scored if type(models[name]) is twin.get(type(models[bayesian]))
        ]
        for plug_in in plug_ins:
            gap = points[["elpd", "probability"]].sel(model=[plug_in, bayesian]).diff("model")
            gains, moved = gap["elpd"].to_numpy()[0], np.abs(gap["probability"][0].values).max(1)
            gain, error = gains.sum(), standard_error(gains, groups)
            verdict = "Bayes" if gain > 0 else "plug-in"
            name = bayesian.removeprefix("bayesian-")
            records[name if len(plug_ins) == 1 else f"{bayesian} / {plug_in}"] = [
                *(plug_in, bayesian, gain, error),
                f"{verdict} is better" if is_clear(gain, error) else "within noise",
                moved.max(),
                points["row"].to_numpy()[np.argsort(-moved, kind="stable")[:5]].tolist(),
            ]
    return pd.DataFrame(list(records.values()), pd.Index(list(records), name="pair"), _PAIR_COLUMNS)


def is_clear(difference: Any, error: Any) -> Any:
    """Beyond two standard errors, and beyond 4: below that, the error itself is unreliable."""
    return np.abs(difference) > np.maximum(2 * error, 4)


def _ranked(own: Mapping[str, Array], groups: Array | None) -> dict[str, dict[str, Any]]:
    """ArviZ's ranks, differences and stacking weights."""
    from arviz_stats import compare

    values = np.array([by_group(floored(v), groups) for v in own.values()])
    # Differences and weights stay the same under this shift, and exp cannot underflow for all.
    shifted = values - values.max(axis=0)
    with warnings.catch_warnings(action="ignore"):  # the conclusion says what may be chance
        table = compare(dict(zip(own, map(elpd_data, shifted), strict=True)), round_to="none")
    table["weight"] = table["weight"].clip(0, 1)
    return table.sort_values("rank").to_dict("index")


def _note(result: HeldOut, own: Array) -> str:
    notes = []
    if zeros := np.isneginf(own).sum():
        notes.append(f"The true class had probability 0 in {zeros} rows, scored as {FLOOR:g}.")
    if getattr(result.model, "inference_", None) == "nuts":
        notes.extend(result.model.convergence_.problems)
    return " ".join(notes)
