"""The result of `compare`, and how it reads."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd
import xarray as xr
from scipy.special import entr
from sklearn.base import clone

from genclass.comparing.study import Study
from genclass.comparing.tables import is_clear
from genclass.tables.schema import Table

_DIGITS = {"elpd": 1, "se": 1, "elpd_diff": 1, "dse": 1, "weight": 2}
_DIGITS |= {"error": 3, "log_loss": 3, "calibration": 3}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Classifiers ranked by the log probability that they gave to held-out labels.

    Attributes
    ----------
    table : DataFrame
        A row per model, best first: the columns of `arviz.compare`; `error`, `log_loss`, `brier`,
        `auc` and `calibration`, each with its standard error; the range `calibration_low` to
        `calibration_high` of a perfectly calibrated model; `scored_by`; and a `note`, which says
        why if the model could not be scored.
    pairs : DataFrame
        Each Bayesian model against its plug-in twin: the gain `elpd_diff` with its error `dse`, a
        `verdict`, the `largest_gap` between their probabilities, and the `rows` with the largest.
    pointwise : xarray.Dataset
        `elpd` over (model, row), `probability` over (model, row, label), and `observed` over row.
    failures, skipped : dict
        The models that could not be scored, and the default ones that sat out, with the reasons.
    method : str
        How rows were held out.
    seed : int
        The `random_state` that repeats the comparison.
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    pointwise: xr.Dataset
    failures: dict[str, str]
    skipped: dict[str, str]
    method: str
    seed: int
    study: Study
    entries: dict[str, tuple[Any, Table]]  # each model unfitted, with the table that it saw
    fitted: dict[str, Any]  # those that have been fitted to all rows so far

    def model(self, name: str) -> Any:
        """That classifier, fitted to all the rows."""
        if name not in self.fitted:
            self.fitted[name] = clone(self.entries[name][0]).fit(*self.data(name))
        return self.fitted[name]

    def data(self, name: str) -> tuple[Table, Any]:
        """X and y as that classifier saw them."""
        return self.entries[name][1], self.study.y

    @property
    def conclusion(self) -> str:
        """What the table shows, in a few sentences."""
        scored = self.table.dropna(subset="elpd")
        if len(scored) < 2:
            return f"Only {scored.index[0]} was scored." if len(scored) else "No model was scored."
        best, rest = scored.index[0], scored.iloc[1:]
        close = rest.index[~is_clear(rest["elpd_diff"], rest["dse"])].tolist()
        if len(close) == len(rest):
            text = f"{best} scores best, but all the differences are within noise."
        elif close:
            rivals = _joined(close) if len(close) <= 4 else f"{len(close)} other models"
            text = f"{best} scores best, but its lead over {rivals} is within noise."
        else:
            lead, error = -rest["elpd_diff"].iloc[0], rest["dse"].iloc[0]
            text = f"{best} predicts best, ahead of {rest.index[0]} by {lead:.1f} ± {error:.1f}."
        absent = [name for name in ("lda", "bayesian-lda") if name in self.skipped]
        caveat = [f"{_joined(absent)} did not take part: see the notes."] if absent else []
        return " ".join([text, *self._on_twins(), *caveat])

    def _on_twins(self) -> list[str]:
        if self.pairs.empty:
            return []
        verdicts = self.pairs["verdict"]
        parts = [
            f"{claim} for {_joined(names)}"
            for claim, verdict in (
                ("Full Bayes beats the plug-in", "Bayes is better"),
                ("The plug-in beats full Bayes", "plug-in is better"),
            )
            if (names := verdicts.index[verdicts == verdict].tolist())
        ]
        if not parts:
            return ["Plug-in and full Bayes are within noise of each other in every pair."]
        if (verdicts == "within noise").any():
            parts[-1] += "; the other twins are within noise"
        return [f"{part}." for part in parts]

    @property
    def heading(self) -> str:
        n, d = self.study.features.shape
        tested = self.pointwise.sizes["row"]
        return (
            f"{n:,} rows, {d:,} feature{'s' * (d != 1)}, {len(self.study.classes)} classes. "
            f"Scored by {self.method}{f' on {tested:,} rows' * (tested != n)}: elpd is the summed "
            "log probability of the true class, so higher is better. A gap counts as noise unless "
            "it exceeds both 4 and two standard errors."
        )

    @property
    def notes(self) -> list[str]:
        """Why models failed or sat out, and how each run of NUTS went."""
        notes = [f"{name}: {note}" for name, note in self.table["note"].items() if note]
        for name, model in self.fitted.items():
            if getattr(model, "inference_", None) == "nuts":
                run = model.convergence_
                notes.append(
                    f"{name}: sampled by NUTS, with R-hat at most {run.r_hat:.3f}, ESS at least "
                    f"{run.ess:,.0f} and {run.divergences:,} divergences."
                )
        shares = self.pointwise["observed"].to_series().value_counts(normalize=True)
        guessing = entr(shares.to_numpy()).sum()
        if worse := self.table.index[self.table["log_loss"] > 1.5 * guessing].tolist():
            notes.append(
                f"Overconfident, with a log loss far above the {guessing:.2f} of guessing by the "
                f"class shares: {', '.join(worse)}."
            )
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            by_reason[reason].append(name)
        notes += [
            f"Not run ({reason}): {', '.join(names)}. Name them among the models to include them."
            for reason, names in by_reason.items()
        ]
        return notes

    def brief(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The main columns of `table` and `pairs`, as text."""
        table = pd.DataFrame(
            {name: self.table[name].map(_formatter(digits)) for name, digits in _DIGITS.items()}
        )
        table["scored_by"] = self.table["scored_by"].replace("", "failed")
        elpd = self.table["elpd"].map(_formatter(1))
        pairs = pd.DataFrame(
            {
                "plug-in": self.pairs["plug_in"].map(elpd),
                "Bayes": self.pairs["bayesian"].map(elpd),
                "gain": self.pairs["elpd_diff"].map("{:+z.1f}".format),
                "se": self.pairs["dse"].map(_formatter(1)),
                "verdict": self.pairs["verdict"],
                "differ most in rows": self.pairs["rows"].map(lambda r: ", ".join(map(str, r[:3]))),
            }
        )
        return table.rename_axis(None), pairs.rename_axis(None)

    def __repr__(self) -> str:
        table, pairs = self.brief()
        parts = [_wrapped(self.heading), table.to_string()]
        if len(pairs):
            parts.append(f"Twin against twin, in elpd\n{pairs.to_string()}")
        if self.notes:
            parts.append("\n".join(_wrapped(note, "  ") for note in self.notes))
        return "\n\n".join([*parts, _wrapped(self.conclusion)])

    def _repr_html_(self) -> str:
        table, pairs = self.brief()
        twins = f"<p>Twin against twin, in elpd</p>{pairs.to_html()}" if len(pairs) else ""
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.conclusion)}</strong></p><p>{escape(self.heading)}</p>"
            f"{table.to_html()}{twins}<ul>{notes}</ul></div>"
        )


def _formatter(digits: int) -> Any:
    return lambda value: "" if pd.isna(value) else f"{value:z,.{digits}f}"


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)
