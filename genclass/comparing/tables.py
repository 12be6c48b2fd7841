"""From held-out probabilities to the tables of a comparison."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import entropy

from genclass.classifiers.catalogue import COUNTS, FAMILIES
from genclass.comparing.scores import (
    LIMITED,
    SCORES,
    by_group,
    calibration_range,
    scores,
    standard_error,
    total_interval,
)
from genclass.comparing.study import Entry, Study
from genclass.core.arithmetic import keyed
from genclass.core.errors import counted, listed
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.evaluation.refitting import HeldOut, elpd_data, good_k, has_probabilities
from genclass.held_out.scores import FLOOR, row_scores
from genclass.tables.labels import codes_of, distinct

_ARVIZ = ["rank", "elpd_diff", "dse", "p_worse", "diag_diff", "diag_elpd", "p", "elpd", "se"]
_SCORES = [
    *(name + suffix for name in SCORES for suffix in ("", "_se")),
    *(name + end for name in LIMITED for end in ("", "_lower", "_upper") if name + end != "auc"),
]
_COLUMNS = [
    *_ARVIZ,
    *("weight", "diff_lower", "diff_upper"),
    *_SCORES,
    *("calibration_low", "calibration_high", "scored_by", "note"),
]

_OF_A_GAIN = ["elpd_diff", "dse", "diff_lower", "diff_upper", "verdict", "largest_gap", "rows"]
LEAST_GAP = 4  # in elpd

type Pairs = Mapping[str, tuple[str, str]]


@frozen
class Results:
    """What each model said of the `tested` rows of a study."""

    held_out: Mapping[str, HeldOut]
    entries: dict[str, Entry]
    study: Study
    tested: Array

    @cached_property
    def codes(self) -> Array:
        return self.study.codes[self.tested]

    @cached_property
    def groups(self) -> Array | None:
        groups = self.study.groups
        return None if groups is None else codes_of(groups[self.tested])

    @cached_property
    def elpd(self) -> dict[str, Array]:
        """Each row's score under each model that gives probabilities."""
        return {
            name: row_scores(result.log_proba, self.codes)
            for name, result in self.held_out.items()
            if has_probabilities(self.entries[name].model)
        }

    def pointwise(self) -> xr.Dataset:
        classes = self.study.classes
        names = list(self.held_out)
        shape = len(names), len(self.tested), len(classes)
        log_proba = np.reshape([result.log_proba for result in self.held_out.values()], shape)
        predicted = classes[log_proba.argmax(axis=2)]
        log_proba[[name not in self.elpd for name in names]] = np.nan
        variables = {
            "elpd": (("model", "row"), row_scores(log_proba, self.codes)),
            "probability": (("model", "row", "label"), np.exp(log_proba)),
            "predicted": (("model", "row"), predicted),
            "observed": ("row", classes[self.codes]),
        }
        coords: Any = {"model": names, "row": self.study.row_names[self.tested], "label": classes}
        if self.groups is not None:
            coords["group"] = "row", self.groups
        if self.study.subgroups is not None:
            coords["subgroup"] = "row", self.study.subgroups[self.tested]
        return xr.Dataset(variables, coords)

    def table(self, failures: Mapping[str, str]) -> pd.DataFrame:
        """A row per model, best first; those that failed come last, with the reason as a note."""
        records: dict[str, Any] = self._ranked() if self.elpd else {}
        for name, result in self.held_out.items():
            record = records.setdefault(
                name, {"note": "No probabilities, so only its errors are scored."}
            )
            record.update(self._scores(name), scored_by=result.method)
            if name in self.elpd:
                record |= self._of_probabilities(result, self.elpd[name])
        records |= {name: {"scored_by": "", "note": reason} for name, reason in failures.items()}
        index = pd.Index(list(records), name="model")
        return pd.DataFrame(list(records.values()), index, _COLUMNS).astype({"rank": "Int64"})

    def by_subgroup(self) -> pd.DataFrame:
        """The scores of each model in each subgroup."""
        records: dict[Any, Any] = {}
        values = self.study.subgroups
        for value in () if values is None else distinct(values := values[self.tested]):
            codes = self.codes[rows := values == value]
            note = "" if np.ptp(codes) else "One class only, so it has no AUC, slope or intercept."
            shared = {"rows": len(codes), "guessing": entropy(np.bincount(codes)), "note": note}
            records |= {(name, value): self._scores(name, rows) | shared for name in self.held_out}
        index = pd.MultiIndex.from_tuples(records, names=["model", "subgroup"])
        table = pd.DataFrame(list(records.values()), index, ["rows", "guessing", *_SCORES, "note"])
        return table.loc[list(self.held_out)] if records else table

    def _scores(self, name: str, rows: Array | slice = slice(None)) -> dict[str, Any]:
        groups = None if self.groups is None else codes_of(self.groups[rows])
        found = scores(self.held_out[name].log_proba[rows], self.codes[rows], groups)
        return {key: value for key, value in found.items() if name in self.elpd or "error" in key}

    def gains(
        self, pairs: Pairs, roles: tuple[str, str], verdicts: tuple[str, str]
    ) -> pd.DataFrame:
        """The second model of each pair against the first, and what to say if either one wins."""
        pairs = {name: pair for name, pair in pairs.items() if set(pair) <= set(self.elpd)}
        gains = np.array([self.elpd[new] - self.elpd[old] for old, new in pairs.values()])
        limits = total_interval(gains, self.groups).T if pairs else np.empty((0, 2))
        records = []
        rows = self.study.row_names[self.tested]
        for pair, gain, ends in zip(pairs.values(), gains, limits, strict=True):
            old, new = (np.exp(self.held_out[name].log_proba) for name in pair)
            moved = np.abs(new - old).max(axis=1)
            total = gain.sum()
            error, verdict = standard_error(gain, self.groups), verdicts[int(total > 0)]
            most_moved = rows[np.argsort(-moved, kind="stable")[:5]].tolist()
            records.append([*pair, total, error, *ends, verdict, moved.max(), most_moved])
        table = pd.DataFrame(records, pd.Index(list(pairs), name="pair"), [*roles, *_OF_A_GAIN])
        return table.assign(verdict=table["verdict"].where(is_clear(table), "within noise"))

    def _ranked(self) -> dict[str, dict[str, Any]]:
        """ArviZ's ranks, differences and stacking weights, with limits for the differences."""
        from arviz_stats import compare

        values = np.array([by_group(v, self.groups) for v in self.elpd.values()])
        # Differences and weights stay the same under this shift, and exp cannot underflow for all.
        shifted = keyed(self.elpd, map(elpd_data, values - values.max(axis=0)))
        with warnings.catch_warnings(action="ignore"):  # the conclusion says what may be chance
            table = compare(shifted, round_to="none").sort_values("rank")
        table["weight"] = table["weight"].clip(0, 1)
        ranked = np.array([self.elpd[name] for name in table.index])
        table["diff_lower"], table["diff_upper"] = total_interval(ranked - ranked[0], self.groups)
        return table.to_dict("index")

    def _of_probabilities(self, result: HeldOut, elpd: Array) -> dict[str, Any]:
        low, high = calibration_range(result.log_proba)
        notes = []
        if len(rows := self.study.row_names[self.tested[elpd <= np.log(FLOOR)]].tolist()):
            notes.append(
                f"The true class had probability 0, or under {FLOOR:g}, in "
                f"row{'s' * (len(rows) > 1)} {listed(rows, 3)}; scored as {FLOOR:g}."
            )
        if result.pareto_k is not None:
            if rough := np.sum(result.pareto_k > good_k(result.model.n_draws)):
                rows = counted(rough, "row")
                notes.append(f"Pareto k is too high in {rows}, so its score is too kind.")
            notes.extend(result.model.convergence_.problems)
        return {
            "elpd": elpd.sum(),
            "se": standard_error(elpd, self.groups),
            "p": result.in_sample - elpd.sum(),
            "calibration_low": low,
            "calibration_high": high,
            "note": " ".join(notes),
        }


def twins(entries: Mapping[str, Entry]) -> dict[str, tuple[str, str]]:
    """Each Bayesian model after its plug-in twin, under a name for the pair."""
    twin = {family.bayesian: family.plug_in for family in (*FAMILIES, COUNTS)}
    pairs = {}
    for bayesian, entry in entries.items():
        plug_ins = [
            name
            for name, other in entries.items()
            if type(other.model) is twin.get(type(entry.model))
            and (other.unlabelled is None) == (entry.unlabelled is None)
        ]
        for plug_in in plug_ins:
            name = bayesian.removeprefix("bayesian-")
            pairs[name if len(plug_ins) == 1 else f"{bayesian} / {plug_in}"] = plug_in, bayesian
    return pairs


def is_clear(row: Any) -> Any:
    """Whether a difference's limits exclude 0, and it is over 4, where they can be trusted."""
    has_one_sign = (row["diff_lower"] > 0) | (row["diff_upper"] < 0)
    return has_one_sign & (np.abs(row["elpd_diff"]) > LEAST_GAP)
