"""A printable page for each case."""

import os
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import collected_warnings, lacking, type_name
from genclass.core.progress import step
from genclass.core.rows import positions_in, positions_of
from genclass.families.multinomial.base import CountClassifier
from genclass.findings.casework import assign, typicality
from genclass.findings.description import prior_in_words, simulated_accuracy
from genclass.findings.evidence import log_likelihood_ratio
from genclass.findings.explanation import explain, input_names
from genclass.findings.wrappers import reference, specimens
from genclass.plots.explanation import measurements, plot_explanation, rounded
from genclass.report.figures import drawn
from genclass.report.page import write_page
from genclass.stack.estimator import Stack
from genclass.stepwise.estimator import CAVEAT, Stepwise
from genclass.storage.atomic import writable
from genclass.tables.labelled import column_of
from genclass.tables.labels import ClassPrior, codes_of
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table, as_table, take

MOST_CASES = 200


def write_case_report(
    model: Any,
    X: Table,
    path: str | os.PathLike[str],
    prob: float = 0.9,
    *,
    class_prior: ClassPrior = None,
    groups: Any = None,
    by: Any = None,
    unknown: float | None = None,
) -> None:
    """Write one HTML file with a printable page for each row of X, or for each specimen.

    A page has the measurements, the reference classes, the class prior, the probabilities with
    their intervals, the likelihood ratio, the typicality in every class, and an explanation. It is
    headed by the row's index. The options are those of `assign`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.BayesianLDA(formula="Species ~ .").fit(iris)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gc.write_case_report(model, iris.loc[[70]], path := pathlib.Path(folder, "case.html"))
    ...     "Case 70" in path.read_text("utf-8")
    True
    """
    writable(path)
    if isinstance(reference(model, X)[0], CountClassifier):
        raise ValueError("A case report is for measurements. For counts, use assign and explain.")
    if not len(X):
        raise ValueError("X has no rows. Give the cases to report on.")
    X = as_table(X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X)
    by = None if by is None else column_of(X, by, "by")
    codes = positions_in(X) if by is None else codes_of(by)
    if (count := codes.max() + 1) > MOST_CASES:
        raise ValueError(
            f"There are {count:,} cases, and each gets a page. Give at most {MOST_CASES}."
        )
    groups = None if groups is None else column_of(X, groups, "groups", may_be_missing=True)
    table = assign(model, X, prob, class_prior=class_prior, groups=groups, by=by, unknown=unknown)
    pages = []
    # `assign` has given the warnings.
    with collected_warnings(), unseen_levels("ignore"), step("Writing the report"):
        for case, verdict in enumerate(table.itertuples()):
            rows = positions_of(codes, case)
            options = {n: v[rows] for n, v in {"groups": groups, "by": by}.items() if v is not None}
            pages.append(_page(model, take(X, rows), verdict, prob, class_prior, options))
    write_page(
        "case.html",
        path,
        pages=pages,
        model=type_name(model),
        prior=prior_in_words(model, class_prior),
        prob=f"{100 * prob:g}%",
        unknown=unknown,
        is_stack=isinstance(model, Stack),
        caveat=CAVEAT * (isinstance(model, Stepwise) and model.has_intervals),
    )


def _page(
    model: Any,
    X: Table,
    verdict: Any,
    prob: float,
    class_prior: ClassPrior,
    options: dict[str, Any],
) -> dict[str, Any]:
    if pd.isna(verdict.runner_up):
        raise ValueError(
            "Only one class is possible, so there is no evidence to weigh. Name two candidates."
        )
    cases, shares = specimens(model, X, **options), model._checked_prior(class_prior)
    proba = cases.intervals(prob if cases.model.has_intervals else None, class_prior)
    count = getattr(reference(model, X)[0], "class_count_", np.full(len(shares), np.nan))
    typical = typicality(model, X, **options)[0]
    order = np.argsort(-proba[0, 0], kind="stable")
    ratio = log_likelihood_ratio(model, X, verdict.predicted, verdict.runner_up, prob, **options)
    values, features = measurements(model, X), input_names(model)
    lost = explain(model, X, class_prior=class_prior, **options).iloc[0]
    idle = set(lost.index[lost.abs() < 1e-9]) - set(model.columns)

    def explanation() -> Any:
        ax = plot_explanation(model, X, max_features=5, class_prior=class_prior, **options)
        ax.set_title("")  # the page has said it
        return ax

    return {
        "verdict": verdict,
        "unknown": rounded(getattr(verdict, "unknown", 0)),
        "rows": len(X),
        "probability": [*map(rounded, proba[:, 0, order[0]])],
        "ratio": [
            _ratio(ratio[name].item()) for name in ("value", "lower", "upper") if name in ratio
        ],
        "classes": [
            (
                model.classes_[k],
                count[k],
                shares[k] > 0,
                [*map(rounded, proba[:, 0, k])],
                rounded(typical[k]),
            )
            for k in order
        ],
        "measured": {n: values[n] + " (not used)" * (n in idle) for n in features if n in values},
        "missing": lacking(features, values),
        "accuracy": simulated_accuracy(model, X, shares, order[0]),
        "picture": drawn("The evidence, by measurement", explanation),
    }


def _ratio(log_ratio: float) -> str:
    """To two digits. No model's tails deserve belief beyond a million."""
    if abs(log_ratio) > np.log(1e6):
        return "over a million" if log_ratio > 0 else "under a millionth"
    return f"{float(f'{np.exp(log_ratio):.2g}'):,g}"
