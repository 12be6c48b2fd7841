"""Single cases: which class, how sure, whether the row fits at all, and why."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.bayes.intervals import check_prob
from genclass.core.errors import collected_warnings
from genclass.core.resources import blocks
from genclass.core.rows import Array
from genclass.core.rule import log_posterior
from genclass.core.typicality.calibration import FITS_NO_CLASS
from genclass.evaluation import refitting as held_out
from genclass.evaluation.specimens import Specimens
from genclass.findings.omission import without, without_each
from genclass.findings.wrappers import reference, specimens, unwrapped
from genclass.models.typicality import Typicality
from genclass.stack.estimator import Stack
from genclass.stack.members import evidence_of
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, column_names, row_names


def typicality(model: Any, X: Table, *, groups: Any = None, by: Any = None) -> Array:
    """For each row and class, the share of the class's members that are at least as unusual.

    It is uniform on new members of class k, so a row that is below 0.01 in every column belongs to
    no known class, whatever its probabilities say. The model's own tail probability is calibrated
    on its training rows, each as if held out. A fit by `partial_fit` or Dask has the model's own.
    `groups` and `by` are as in `assign`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.QDA(formula="Species ~ .").fit(iris)
    >>> gc.typicality(model, iris.head(1)).round(2)
    array([[0.98, 0.  , 0.  ]])
    """

    def in_every_class(model: Any, X: Table, _: Any) -> Array:
        within, K = Typicality(model.fit_), len(model.classes_)
        return model._evaluate(lambda matrix: within.in_every_class(matrix, K), X)

    cases = specimens(model, X, groups, by)
    model, X = reference(cases.model, cases.X)
    return cases.median(model.each_setting(in_every_class, X, cases.groups))


def assign(
    model: Any,
    X: Table,
    prob: float = 0.9,
    *,
    class_prior: ClassPrior = None,
    groups: Any = None,
    by: Any = None,
) -> pd.DataFrame:
    """The casework table: each row's class, how sure that is, and whether the row fits it.

    Parameters
    ----------
    model : a fitted classifier of this package
    X : array or frame
        A frame may lack the features that were not measured.
    prob : float
        The probability of the intervals.
    class_prior : sequence, dict or "uniform", optional
        p(y) in the population that X comes from. A dict may name only the candidates.
    groups : array of shape (n,) or column name, optional
        For the multilevel pair, each row's group.
    by : array of shape (n,) or column name, optional
        Rows that share a value are replicates of one specimen, and get one result.

    Returns
    -------
    pandas.DataFrame
        By row or specimen: the `predicted` class and its `probability`, between `lower` and `upper`
        (missing for a model without intervals); the `runner_up`; the `typicality` in the predicted
        class; the `oddest_feature`, whose value is least expected there given the row's others; and
        `fits_no_class`, true if the typicality is below 0.01 in every class.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.BayesianLDA(formula="Species ~ .").fit(iris)
    >>> typo = iris.head(1).assign(**{"Sepal.Width": 35})
    >>> gc.assign(model, typo)[["predicted", "oddest_feature", "fits_no_class"]]
        predicted oddest_feature  fits_no_class
    row
    0      setosa    Sepal.Width           True
    """
    check_prob(prob)
    cases = specimens(model, X, groups, by)
    model, log_proba = cases.model, cases.log_proba(class_prior)
    first, second = leading_classes(log_proba)
    each = np.arange(len(first))
    bounds = (
        cases.intervals(prob, class_prior)[1:, each, first] if model.has_intervals else [np.nan] * 2
    )
    table = {
        "predicted": model.classes_[first],
        "probability": np.exp(log_proba[each, first]),
        "lower": bounds[0],
        "upper": bounds[1],
        "runner_up": pd.Series(model.classes_[second]).where(log_proba[each, second] > -np.inf),
    }
    return pd.DataFrame(table).join(fit_in_class(cases, first)).set_axis(cases.index(len(each)))


def fit_in_class(cases: Specimens, codes: Array) -> pd.DataFrame:
    """The last three columns of `assign`, for cases that are held against the classes `codes`.

    A specimen has its rows' median typicality, and otherwise the values of its middle row.
    """
    model, X = reference(cases.model, cases.X)
    codes = codes if cases.codes is None else codes[cases.codes]
    found = model.each_setting(
        lambda m, part, rows: _fit_of_rows(m, part, codes[rows]), X, cases.groups
    )
    found = found.reset_index(drop=True)
    if cases.codes is None:
        return found
    ranked = found.assign(case=cases.codes).sort_values(["case", "typicality"])
    count = np.bincount(cases.codes)
    middle = ranked.iloc[count.cumsum() - (count + 1) // 2, :-1].reset_index(drop=True)
    return middle.assign(typicality=cases.median(found["typicality"].to_numpy()))


def _fit_of_rows(model: Any, X: Table, codes: Array) -> pd.DataFrame:
    with collected_warnings():  # the prediction has given them
        within = Typicality(model.fit_)
        matrix = model.design_matrix(X)
    with model._naming_errors():
        values = within.in_class(matrix, codes)
    strange = values < FITS_NO_CLASS
    if strange.any():
        best = within.in_every_class(matrix[strange], len(model.classes_)).max(axis=1)
        strange[strange] = best < FITS_NO_CLASS
    # A term such as a:b is named whole, since either column may be at fault.
    names = np.array([*(":".join(inputs) for inputs in _inputs(model)), None])
    oddest = names[within.oddest_column(matrix, codes)]
    return pd.DataFrame({"typicality": values, "oddest_feature": oddest, "fits_no_class": strange})


def explain(
    model: Any, X: Table, *, class_prior: ClassPrior = None, groups: Any = None
) -> pd.DataFrame:
    """For each row and feature, the log odds that are lost when the feature is integrated out.

    The odds are those of the predicted class against the runner-up, as `assign` names them. A
    positive value speaks for the prediction, and a missing cell has zero. Each value is what the
    feature adds to all the others, so correlated features can stand in for each other, and only in
    naive Bayes do the values add up to the log likelihood ratio.

    Returns
    -------
    pandas.DataFrame
        On the index of X, with the user's columns: a factor or a transformed column counts whole.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.explain(gc.LDA(formula="Species ~ .").fit(iris), iris.loc[[70]]).round(1)
         Sepal.Length  Sepal.Width  Petal.Length  Petal.Width
    row
    70            1.3         -1.2           0.7          0.5
    """
    inner, table = unwrapped(model, X)
    if not isinstance(inner, GenerativeClassifier | Stack):
        raise TypeError(
            f"A {type(inner).__name__} cannot integrate a feature out, so has no explanation."
        )
    result = inner.each_setting(lambda m, part, _: _explained(m, part, class_prior), table, groups)
    return result if inner is model else result.reindex(columns=model.features_, fill_value=0.0)


def _explained(model: Any, table: Table, class_prior: ClassPrior) -> pd.DataFrame:
    log_proba = np.asarray(model.predict_log_proba(table, class_prior=class_prior))
    first, second = leading_classes(log_proba)
    n, K = log_proba.shape
    if class_prior is not None and np.isneginf(log_proba[np.arange(n), second]).all():
        raise ValueError("class_prior leaves one class, and so no odds. Name two candidates.")
    names = _names(model)
    evidence = _omissions(model, table, names)
    values = np.empty((n, len(names)))
    for run in blocks(n, len(names) * K // 16):
        scores = evidence(run)
        own = np.arange(scores.shape[1])
        with np.errstate(invalid="ignore"):
            odds = scores[:, own, first[run]] - scores[:, own, second[run]]
            values[run] = np.where(odds[0] == odds[1:], 0, odds[0] - odds[1:]).T
    return pd.DataFrame(values, pd.Index(row_names(table, n), name="row"), names)


def leading_classes(log_proba: Array) -> Array:
    """The codes (2, n) of the predicted class and of the runner-up."""
    return np.argsort(-log_proba, axis=1, kind="stable")[:, :2].T


def _omissions(model: Any, X: Table, names: list[str]) -> Callable[[slice], Array]:
    """For a run of rows, log f_k(x) with all columns and then without each of `names`.

    The result is (1 + names, n, K), up to terms common to the classes.
    """
    if isinstance(model, Stack):
        return _blended(model, model._table(X), names)
    densities = model.fit_.densities
    inputs = _inputs(model)
    with collected_warnings():  # the prediction has given them
        matrix = model.fit_.columns.take(model.design_matrix(X))
    groups: dict[str, list[int]] = {name: [] for name in names}
    for position, j in enumerate(model.fit_.columns.kept):
        for name in inputs[j]:
            groups[name].append(position)

    def evidence(run: slice) -> Array:
        rows = matrix[run].astype(float)
        whole = without(densities, rows, [])
        single = without_each(densities, rows)
        scores = [
            single[own[0]] if len(own) == 1 else without(densities, rows, own) if own else whole
            for own in groups.values()
        ]
        return np.array([whole, *scores])

    return evidence


def _blended(stack: Stack, X: Table, names: list[str]) -> Callable[[slice], Array]:
    K = len(stack.classes_)
    shares = stack.blend_.shares
    members = [
        _omissions(member, X, names)
        if isinstance(member, GenerativeClassifier)
        else partial(_by_deletion, member, X, names, shares)
        for member in stack.members_.values()
    ]

    def evidence(run: slice) -> Array:
        scores = [log_posterior(member(run).reshape(-1, K), shares) for member in members]
        blend = stack.blend_.evidence(evidence_of(None, np.array(scores), shares))
        return blend.reshape(1 + len(names), -1, K)

    return evidence


def _by_deletion(model: Any, X: Table, names: list[str], shares: Array, run: slice) -> Array:
    if not get_tags(model).input_tags.allow_nan:
        raise ValueError(
            f"The member {model!r} takes no missing values, so no feature can be integrated out. "
            "Put an imputer before it, or leave it out of the Stack."
        )
    rows = held_out.take(X, np.arange(len(X))[run])
    columns = np.array(column_names(rows))
    blanked = (
        pd.DataFrame(rows).mask(np.broadcast_to(columns == name, rows.shape)) for name in names
    )
    scores = [held_out.log_proba(model, table, model.classes_) for table in (rows, *blanked)]
    return evidence_of(model, np.array(scores), shares)


def _names(model: Any) -> list[str]:
    """Of the user's columns that the model reads."""
    unnamed = [f"x{j}" for j in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed))


def _inputs(model: GenerativeClassifier) -> list[tuple[str, ...]]:
    """The user's columns that each of the model's features is made from."""
    if (design := getattr(model, "design_", None)) is None:
        return [(name,) for name in model.features_]
    sources = [
        [factor] if isinstance(factor, str) else list(factor.columns.values())
        for factor, width in zip(design.factors, design.widths, strict=True)
        for _ in range(width)
    ]
    return [
        tuple(dict.fromkeys(name for j, _ in parts for name in sources[j]))
        for parts in design.products
    ]
