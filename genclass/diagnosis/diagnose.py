"""Whether a model suits its data, and which would suit them better."""

import textwrap
from dataclasses import asdict, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import Classifier, Seed
from genclass.core.errors import type_name
from genclass.core.resources import one_thread
from genclass.core.rows import Array
from genclass.core.values import frozen
from genclass.diagnosis.assumptions import Check, assumption_checks, sampled_rows
from genclass.diagnosis.groups import group_check
from genclass.diagnosis.overconfidence import USE_STACK, excess_errors
from genclass.diagnosis.remedies import Trial
from genclass.stack.estimator import Stack
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labelled import Labelled, column_of, formula_of
from genclass.tables.labels import codes_of
from genclass.tables.schema import Table, as_table, column_names, row_names


@frozen
class Diagnosis:
    """What `diagnose` returns. It shows as text, or in a notebook as HTML.

    Attributes
    ----------
    model : str
    checks : pandas.DataFrame
        A row for each check: `ok` (missing if it could not be made), the `verdict` in words, its
        `statistic` and, for an assumption, the predictive `p_value`.
    """

    model: str
    checks: pd.DataFrame

    @property
    def problems(self) -> list[str]:
        """The names of the checks that failed."""
        return [name for name, mark, _ in self.lines() if mark == "FAILED"]

    def __repr__(self) -> str:
        lines = (
            textwrap.fill(
                verdict, 100, initial_indent=f"{mark:8}{name:19}", subsequent_indent=" " * 27
            )
            for name, mark, verdict in self.lines()
        )
        return "\n".join([self._title(), *lines])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">{}</td>'.format
        rows = (
            f"<tr>{cell(mark)}{cell(escape(name))}{cell(escape(verdict))}</tr>"
            for name, mark, verdict in self.lines()
        )
        return f"<div><p><b>{escape(self._title())}</b></p><table>{''.join(rows)}</table></div>"

    def _title(self) -> str:
        return f"{self.model}: {len(self.problems)} of {self.checks['ok'].count()} checks failed"

    def lines(self) -> list[tuple[str, str, str]]:
        marks = ["skipped" if ok is pd.NA else "ok" if ok else "FAILED" for ok in self.checks["ok"]]
        return list(zip(self.checks.index, marks, self.checks["verdict"], strict=True))


def diagnose(
    model: Classifier, X: Table, y: Any = None, *, groups: Any = None, random_state: Seed = 0
) -> Diagnosis:
    """Check a model against its training rows. A failed check names a remedy, if one scores better.

    Every assumption of the model (normal tails and shape, equal covariances, equal variances,
    independence, Poisson dispersion) has a statistic, which is set against those of up to 99 data
    sets simulated from the fit. It fails if its p-value is at most 0.01 and the departure is large
    enough to matter. The probabilities are checked for overconfidence on held-out rows. A Bayesian
    model is also checked for convergence, for influential rows, and for sensitivity to its prior.

    Parameters
    ----------
    model : a classifier of this package, in either form
        If it is not fitted, a copy is fitted to X and y. A `Stack` makes no assumption, so only
        its confidence is checked. A `Stepwise` is checked on its selected features, and its
        confidence with the selection repeated in every fold.
    groups : array of shape (n,) or column name, optional
        Adds a check of whether the groups have effects, and holds them out whole.
    random_state : int, optional
        Seeds the simulations.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> diagnosis = gc.diagnose(gc.LDA(formula="Species ~ ."), iris)
    >>> diagnosis.problems
    ['equal covariances']
    """
    if not isinstance(model, GenerativeClassifier | Stack | Stepwise):
        raise TypeError(
            f"diagnose cannot check a {type_name(model)}. Give a model such as LDA, a Stack or "
            "a Stepwise."
        )
    fitted: Any = model if hasattr(model, "classes_") else clone(model).fit(X, y, groups=groups)
    column, X = getattr(fitted, "group_column_", None), as_table(X)
    groups = column if groups is None and column in column_names(X) else groups
    codes = None if groups is None else codes_of(column_of(X, groups, "groups"))
    with one_thread():
        checks = _checks(fitted, X, y, codes, np.random.default_rng(random_state))
    columns = ["check", "ok", "statistic", "p_value", "verdict"]
    table = pd.DataFrame(map(asdict, checks), columns=columns).set_index("check")
    return Diagnosis(type_name(model), table.astype({"ok": "boolean"}))


def _checks(
    model: Any, X: Table, y: Any, groups: Array | None, rng: np.random.Generator
) -> list[Check]:
    is_single = isinstance(model, GenerativeClassifier)
    if is_single:
        rows = model.rows(X, y)
    else:
        table = Labelled.of(X, y, formula_of(model))
        rows = replace(table.rows, codes=table.codes_among(model.classes_))
    trial = Trial(model, X, rows := replace(rows, groups=groups), sampled_rows(rows))
    confidence = _confidence(trial)
    if not is_single:
        is_empty = not getattr(model, "selected_", None)
        inner = (
            [confidence]
            if is_empty
            else _checks(model.model_, model.model_input(X), table.y, groups, rng)
        )
        return [confidence if check.check == "confidence" else check for check in inner]
    checks = [] if groups is None else [group_check(trial, rng)]
    checks += [*assumption_checks(trial, rng), confidence]
    if isinstance(model, BayesianClassifier):
        from genclass.diagnosis.posterior_checks import posterior_checks  # it loads ArviZ

        checks += posterior_checks(model, rows, np.asarray(row_names(X, len(rows))))
    return checks


def _confidence(trial: Trial) -> Check:
    if trial.log_proba is None:
        return Check("confidence", None, "Not checked: the rows are too few to hold some out.")
    excess, p_value, fault = excess_errors(trial.log_proba, trial.codes)
    success = "On held-out rows, the probabilities are not plainly overconfident."
    if fault and isinstance(trial.model, Stack):
        fault = fault.replace(USE_STACK, "If its rows come in groups, give fit their groups.")
    return Check("confidence", fault is None, fault or success, excess, p_value)
