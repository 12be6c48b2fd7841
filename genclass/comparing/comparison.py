"""The result of `compare`, and how it reads."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from genclass.comparing.scores import LIMITED, quantile, standard_error, total_interval
from genclass.comparing.study import Entry, Study
from genclass.comparing.tables import LEAST_GAP, Pairs, Results, is_clear
from genclass.core.arithmetic import normalised
from genclass.core.errors import counted, listed
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.evaluation.refitting import fitted_copy
from genclass.tables.labels import codes_of, in_level_order
from genclass.tables.schema import Table

TWINS, UNLABELLED = "Twin against twin, in elpd", "What the unlabelled rows add, in elpd"
SUBGROUPS, VALIDATION = "By subgroup", "validation"
_WIDTH = 100
_LIMITS = "{:z,.1f} to {:z,.1f}"
_DIGITS = {"elpd": 1, "se": 1, "elpd_diff": 1, "dse": 1, "weight": 2}
_DIGITS |= {"error": 3, "log_loss": 3, "calibration": 3}
_RARE = 0.25  # of two classes, the share below which the error rate says little


@frozen
class Comparison:
    """Classifiers ranked by the log probability that they gave to held-out labels.

    Attributes
    ----------
    table : DataFrame
        A row per model, best first: the columns of `arviz.compare`; the 95% limits `diff_lower` and
        `diff_upper` of `elpd_diff`; `error`, `balanced_error`, `log_loss`, `brier`, `auc` and
        `calibration`, each with its standard error; `auc`, and the `slope` and `intercept` of
        calibration, with 95% limits ``_lower`` and ``_upper``; the range `calibration_low` to
        `calibration_high` of a perfectly calibrated model; `scored_by`; and a `note`, which says
        why if the model was not scored.
    pairs : DataFrame
        Each Bayesian model against its plug-in twin: the gain `elpd_diff` with its error `dse`, a
        `verdict`, the `largest_gap` between their probabilities, and the `rows` with the largest.
    unlabelled : DataFrame
        The same for each model with the unlabelled rows against itself without them.
    subgroups : DataFrame
        After `validate`, the scores for each model and subgroup, with its `rows` and `guessing`.
    pointwise : xarray.Dataset
        `elpd` and `predicted` over (model, row), `probability` over (model, row, label), and
        `observed` over row, with the coordinate `group` if rows were held out in groups.
    failures, skipped : dict
        The models that could not be scored, and the default ones that sat out, with the reasons.
    method : str
        How rows were held out.
    seed : int
        The `random_state` that repeats the comparison.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    unlabelled: pd.DataFrame
    subgroups: pd.DataFrame
    pointwise: xr.Dataset
    failures: dict[str, str]
    skipped: dict[str, str]
    method: str
    seed: int
    remarks: list[str]  # on the table itself
    study: Study
    entries: dict[str, Entry]
    fitted: dict[str, Any]  # those that have been fitted to all rows so far

    @classmethod
    def of(
        cls, results: Results, failures: dict[str, str], pairs: Pairs, helped: Pairs, **others: Any
    ) -> "Comparison":
        """`pairs` names the twins, and `helped` the models without and with unlabelled rows."""
        return cls(
            results.table(failures),
            results.gains(pairs, ("plug_in", "bayesian"), ("plug-in is better", "Bayes is better")),
            results.gains(helped, ("without", "with"), ("they hurt", "they help")),
            results.by_subgroup(),
            results.pointwise(),
            failures,
            study=results.study,
            entries=results.entries,
            **others,
        )

    @property
    def is_validation(self) -> bool:
        """Whether the models were fitted beforehand, to other rows."""
        return self.method == VALIDATION

    @property
    def scored(self) -> pd.DataFrame:
        """The rows of `table` that have an elpd."""
        return self.table.dropna(subset="elpd")

    @property
    def observed(self) -> Array:
        """The labels of the tested rows."""
        return self.pointwise["observed"].to_numpy()

    def model(self, name: str) -> Any:
        """That classifier, fitted to all the rows."""
        if name not in self.fitted:
            entry = self.entries[name]
            self.fitted[name] = fitted_copy(
                entry.model, self.study.seen_by(entry), entry.unlabelled
            )
        return self.fitted[name]

    def data(self, name: str) -> tuple[Table, Any]:
        """X and y as that classifier saw them."""
        return self.entries[name].X, self.study.y

    def points(self, name: str | None = None) -> xr.Dataset:
        """`pointwise` for one model that gives probabilities; by default the best."""
        scored = self.scored.index.tolist()
        name = next(iter(scored), None) if name is None else name
        if name not in scored:
            raise ValueError(
                f"No model {name!r} was scored by its probabilities. Choose from "
                f"[{listed(scored, 50)}]."
            )
        return self.pointwise.sel(model=name)

    @property
    def groups(self) -> Array | None:
        """Of the tested rows, as codes."""
        return self.pointwise["group"].to_numpy() if "group" in self.pointwise.coords else None

    @property
    def recall(self) -> pd.DataFrame:
        """For each model and class, the share of that class's held-out rows that it found."""
        names = self.pointwise.indexes["model"]
        right = pd.DataFrame(
            (self.pointwise["predicted"].to_numpy() == self.observed).T, columns=names
        )
        found = right.groupby(self.observed).mean().T.rename_axis(columns="label")
        found = found.loc[self.table.index[self.table.index.isin(names)]]
        return in_level_order(found, self.study.level_order)

    @property
    def rare_class(self) -> Any:
        """Of two classes, the one with under a quarter of the rows, if there is one; else None."""
        shares = normalised(self.study.class_count)
        is_rare = len(shares) == 2 and shares.min() < _RARE
        return self.study.classes.tolist()[shares.argmin()] if is_rare else None

    @property
    def guessing(self) -> float:
        """The log loss of always giving the classes' shares among the tested rows."""
        return abs(float(self._guessed.mean()))

    @property
    def _guessed(self) -> Array:
        codes = codes_of(self.observed)
        return np.log(np.bincount(codes) / len(codes))[codes]

    def _beats_guessing(self) -> bool:
        """Whether any model does, by a clear gap."""
        gains = self.pointwise["elpd"].dropna("model").to_numpy() - self._guessed
        lower, _ = total_interval(gains, self.groups)
        return bool(((gains.sum(axis=1) > LEAST_GAP) & (lower > 0)).any())

    @property
    def conclusion(self) -> str:
        """What the table shows, in a few sentences."""
        scored = self.scored
        if self.is_validation and len(self.table) == len(scored) == 1:
            return self.on_calibration
        if len(scored) and self.guessing > 0 and not self._beats_guessing():
            return (
                f"No model beats guessing by the class shares, beyond noise: that has a log loss "
                f"of {self.guessing:.3f}, and the lowest is {scored['log_loss'].min():.3f}."
                + (f" {self.on_calibration}" if self.is_validation else "")
            )
        if len(scored) < 2:
            errors = self.table["error"].dropna()
            if len(errors) > len(scored):
                return f"{errors.idxmin()} has the lowest error rate, {errors.min():.1%}."
            return f"Only {scored.index[0]} was scored." if len(scored) else "No model was scored."
        best = scored.index[0]
        rest = scored[1:]
        close = rest.index[~is_clear(rest)].tolist()
        if len(close) == len(rest):
            text = f"{best} scores best, but all the differences are within noise."
        elif close:
            rivals = _joined(close) if len(close) <= 4 else f"{len(close)} other models"
            text = f"{best} scores best, but its lead over {rivals} is within noise."
        else:
            second = next(rest.itertuples())
            text = (
                f"{best} predicts best, ahead of {second.Index} by {-second.elpd_diff:.1f} in elpd "
                f"(95% limits {-second.diff_upper:.1f} to {-second.diff_lower:.1f})."
            )
        others = [self.on_calibration] if self.is_validation else self._on_twins()
        return " ".join([text, *others, *self._on_unlabelled()])

    @property
    def on_calibration(self) -> str:
        """What the best model's log loss, slope and expected counts show."""
        best, points = self.table.iloc[0], self.points()
        faults = {"too extreme": best["slope_upper"] < 1, "too cautious": best["slope_lower"] > 1}
        classes, groups = self.study.classes, self.groups
        if len(classes) == 2:
            faults[f"too low for {classes[1]}"] = best["intercept_lower"] > 0
            faults[f"too high for {classes[1]}"] = best["intercept_upper"] < 0
        else:
            gaps = (points["observed"] == points["label"]) - points["probability"]
            for label, gap in zip(classes, gaps.transpose("label", ...).to_numpy(), strict=True):
                chance = quantile(1 - 0.05 / len(classes), groups) * standard_error(gap, groups)
                side = "low" if gap.sum() > 0 else "high"
                faults[f"too {side} for {label}"] = abs(gap.sum()) > max(chance, 3)
        text = (
            f"{best.name} has a log loss of {best['log_loss']:.3f}, where guessing by the class "
            f"shares has {self.guessing:.3f}{'' if self._beats_guessing() else ': no clear gain'}."
        )
        if found := [fault for fault, is_clear in faults.items() if is_clear]:
            return (
                f"{text} Its probabilities are {_joined(found[:5])}; gc.recalibrate can mend that."
            )
        return text + " These rows show no fault in its calibration." * pd.notna(best["slope"])

    def _on_twins(self) -> list[str]:
        claims = {
            "Bayes is better": "Full Bayes beats the plug-in",
            "plug-in is better": "The plug-in beats full Bayes",
        }
        nothing = "Plug-in and full Bayes are within noise of each other in every scored pair"
        return _in_words(self.pairs["verdict"], claims, "the other twins are within noise", nothing)

    def _on_unlabelled(self) -> list[str]:
        claims = {"they help": "The unlabelled rows help", "they hurt": "The unlabelled rows hurt"}
        nothing = "The unlabelled rows make no difference beyond noise"
        return _in_words(self.unlabelled["verdict"], claims, "the rest is within noise", nothing)

    @property
    def heading(self) -> str:
        n, *d = (self.study.X if self.study.is_raw else self.study.features).shape
        tested = self.pointwise.sizes["row"]
        unit = "specimens" if self.study.has_specimens else "rows"
        size = f"{n:,} rows, {counted(d[0], 'feature')}" if d else f"{n:,} texts"
        size += f", {len(self.study.classes)} classes. "
        if self.is_validation:
            counts = f", and count {self.study.n_units:,} groups" * (self.study.groups is not None)
            return (
                f"{size}Nothing was refitted{f', and {tested:,} {unit} scored' * (tested != n)}. "
                f"The limits are 95%{counts}. Perfect calibration has slope 1 and intercept 0."
            )
        return (
            f"{size}Scored by {self.method}{f' on {tested:,} {unit}' * (tested != n)}: elpd is the "
            "summed log probability of the true class, so higher is better. A gap counts as noise "
            "unless it exceeds 4 and a bootstrap of the rows agrees on its sign."
        )

    @property
    def notes(self) -> list[str]:
        """Remarks on the table; why models failed or sat out; how each run of NUTS went."""
        notes = list(self.remarks)
        for each in self.table["note"], dict(self.subgroups["note"].droplevel("model").items()):
            notes += [f"{names}: {note}" for note, names in _by_text(each).items()]
        for name, model in self.fitted.items():
            if getattr(model, "inference_", None) == "nuts":
                run = model.convergence_
                notes.append(
                    f"{name}: sampled by NUTS, with R-hat at most {run.r_hat:.3f}, ESS at least "
                    f"{run.ess:,.0f} and {run.divergences:,} divergences."
                )
        guessing = self.guessing
        if guessing and (
            worse := self.table.index[self.table["log_loss"] > 1.5 * guessing].tolist()
        ):
            notes.append(
                f"Overconfident, with a log loss far above the {guessing:.2f} of guessing by the "
                f"class shares: {', '.join(worse)}."
            )
        # A family that sits out whole goes by its plug-in's name.
        absent = {
            name: reason
            for name, reason in self.skipped.items()
            if not (name.startswith("bayesian-") and name.removeprefix("bayesian-") in self.skipped)
        }
        if parts := [f"{names} ({reason})" for reason, names in _by_text(absent).items()]:
            notes.append(
                f"Not run: {'; '.join(parts)}. Name them among the models to include them."
            )
        return notes

    def brief(self) -> dict[str, pd.DataFrame]:
        """The main columns of `table`, `pairs` and `unlabelled`, as text, under their titles."""
        if self.is_validation:
            tables = {"": _with_limits(self.table), SUBGROUPS: _with_limits(self.subgroups)}
            return {title: each for title, each in tables.items() if len(each)}
        table = _as_text(self.table, _DIGITS)
        table.loc[self.table["scored_by"] == "", "elpd"] = "failed"
        tables = {
            "": table,
            TWINS: self._gains(self.pairs, ["plug-in", "Bayes"]),
            UNLABELLED: self._gains(self.unlabelled, ["without", "with"]),
        }
        return {title: each.rename_axis(None) for title, each in tables.items() if len(each)}

    def _gains(self, pairs: pd.DataFrame, roles: list[str]) -> pd.DataFrame:
        elpd = _as_text(self.table, _DIGITS)["elpd"]
        columns = {role: pairs.iloc[:, j].map(elpd) for j, role in enumerate(roles)} | {
            "gain": pairs["elpd_diff"].map("{:+z,.1f}".format),
            "95% limits": [*map(_LIMITS.format, pairs["diff_lower"], pairs["diff_upper"])],
            "verdict": pairs["verdict"],
            "differ most in rows": pairs["rows"].map(lambda rows: ", ".join(map(str, rows[:3]))),
        }
        return pd.DataFrame(columns)

    def _under_the_tables(self) -> list[str]:
        """The `notes`, after what the printed tables have no room for."""
        methods = self.table["scored_by"].replace(["LOO", self.method], "")
        lines = [f"Scored by {method}: {names}." for method, names in _by_text(methods).items()]
        for name, found in self.recall.head(1).iterrows():
            which = "by class"
            if len(found) > 5:
                which, found = "in its five worst classes", found.nsmallest(5)
            shares = ", ".join(f"{label} {share:.2f}" for label, share in found.items())
            lines.insert(0, f"Recall of {name} {which}: {shares}.")
        return [*self.remarks, *lines, *self.notes[len(self.remarks) :]]

    def __repr__(self) -> str:
        tables = [f"{title}\n{_narrow(table)}".strip("\n") for title, table in self.brief().items()]
        notes = "\n".join(_wrapped(note, "  ") for note in self._under_the_tables())
        return "\n\n".join([_wrapped(self.heading), *tables, notes, _wrapped(self.conclusion)])

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<p>{title}</p>{table.to_html()}" for title, table in self.brief().items()
        )
        notes = "".join(f"<li>{escape(note)}</li>" for note in self._under_the_tables())
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.conclusion)}</strong></p><p>{escape(self.heading)}</p>"
            f"{tables}<ul>{notes}</ul></div>"
        )


def _in_words(verdicts: pd.Series, claims: dict[str, str], rest: str, nothing: str) -> list[str]:
    parts = [
        f"{claim} for {_joined(names)}"
        for verdict, claim in claims.items()
        if (names := verdicts.index[verdicts == verdict].tolist())
    ]
    if (verdicts == "within noise").any():
        parts = [*parts[:-1], f"{parts[-1]}; {rest}"] if parts else [nothing]
    return [f"{part}." for part in parts]


def _by_text(texts: Mapping[str, str] | pd.Series) -> dict[str, str]:
    """Each text once, with the models that it is about."""
    names = defaultdict(list)
    for name, text in texts.items():
        names[text].append(str(name))
    return {text: ", ".join(each) for text, each in names.items() if text}


def _narrow(table: pd.DataFrame) -> str:
    """Within the width of the page, at the cost of long names and a comparison's last columns."""
    table = table.rename(
        index=lambda name: name if len(str(name)) <= 44 else f"{name[:28]}…{name[-15:]}"
    )
    while (text := table.to_string()).index("\n") > _WIDTH and "auc" not in table:
        table = table.iloc[:, :-1]
    return text


def _with_limits(table: pd.DataFrame) -> pd.DataFrame:
    """A validation's main scores, as text."""
    text = _as_text(table, {"rows": 0, "log_loss": 3, "guessing": 3, "error": 3})
    for name in LIMITED:
        values = table[[name, f"{name}_lower", f"{name}_upper"]].dropna(subset=name)
        if len(values):
            each = (
                "{:z.2f} ({:z.2f}, {:z.2f})".format(*row).replace("nan, nan", "one group")
                for row in values.to_numpy()
            )
            text[name] = pd.Series(each, values.index, str)
    is_one_model = table.index.nlevels > 1 and len(table.index.unique("model")) == 1
    text = text.droplevel("model") if is_one_model else text
    return text.fillna("").rename_axis([None] * text.index.nlevels)


def _as_text(table: pd.DataFrame, digits: dict[str, int]) -> pd.DataFrame:
    """Those of these columns that it has, with blanks for what is missing."""
    return pd.DataFrame(
        {
            name: table[name].map(f"{{:z,.{count}f}}".format).replace("nan", "")
            for name, count in digits.items()
            if name in table
        }
    )


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
