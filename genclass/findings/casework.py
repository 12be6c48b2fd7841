"""Single cases: which class, how sure, and whether the row fits at all."""

from typing import Any

import numpy as np
import pandas as pd

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.checks import check_prob
from genclass.core.errors import collected_warnings
from genclass.core.rows import Array, of_own_class
from genclass.core.typicality.calibration import FITS_NO_CLASS
from genclass.evaluation.specimens import Specimens
from genclass.families.multinomial.base import CountClassifier
from genclass.findings.unknown import unknown_probability
from genclass.findings.wrappers import reference, specimens
from genclass.models.typicality import Typicality
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table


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
    array([[0.97, 0.  , 0.  ]])
    """

    def in_every_class(model: Any, X: Table, _: Any) -> Array:
        if isinstance(model, CountClassifier):
            return model.typicalities(X)[0]
        within, K = Typicality(model.fit_), model.n_classes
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
    unknown: float | None = None,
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
    unknown : float, optional
        The prior probability that a row is of no known class. A column `unknown` then gives its
        posterior probability; the other columns hold if the class is a known one.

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
    lower = upper = np.nan
    if model.has_intervals:
        _, lower, upper = of_own_class(cases.intervals(prob, class_prior), first)
    table = {
        "predicted": model.classes_[first],
        "probability": np.exp(log_proba.max(axis=1)),
        "lower": lower,
        "upper": upper,
        "runner_up": pd.Series(model.classes_[second]).where(
            of_own_class(log_proba, second) > -np.inf
        ),
    }
    if unknown is not None:
        table["unknown"] = unknown_probability(cases, unknown, class_prior)
    return pd.DataFrame(table).join(fit_in_class(cases, first)).set_axis(cases.index(len(first)))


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
    if isinstance(model, CountClassifier):
        every, oddest = model.typicalities(X)
        values, oddest = of_own_class(every, codes), of_own_class(oddest, codes)
        strange = every.max(axis=1) < FITS_NO_CLASS
    else:
        with collected_warnings():  # the prediction has given them
            within = Typicality(model.fit_)
            matrix = model.design_matrix(X)
        with model._naming_errors():
            values = within.in_class(matrix, codes)
        strange, oddest = values < FITS_NO_CLASS, within.oddest_column(matrix, codes)
        if strange.any():
            best = within.in_every_class(matrix[strange], model.n_classes).max(axis=1)
            strange[strange] = best < FITS_NO_CLASS
    # A term such as a:b is named whole, since either column may be at fault.
    names = np.array([*map(":".join, inputs_of(model)), None])
    return pd.DataFrame(
        {"typicality": values, "oddest_feature": names[oddest], "fits_no_class": strange}
    )


def leading_classes(log_proba: Array) -> Array:
    """The codes (2, n) of the predicted class and of the runner-up."""
    return np.argsort(-log_proba, axis=1, kind="stable")[:, :2].T


def inputs_of(model: GenerativeClassifier) -> list[tuple[str, ...]]:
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
