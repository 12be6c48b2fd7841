"""Why a case got its class."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils import get_tags

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.errors import collected_warnings, type_name
from genclass.core.resources import blocks
from genclass.core.rows import Array, of_own_class, positions_in
from genclass.core.rule import log_posterior
from genclass.evaluation import refitting as held_out
from genclass.families.multinomial.base import CountClassifier
from genclass.findings.casework import inputs_of, leading_classes
from genclass.findings.omission import without, without_each
from genclass.findings.wrappers import specimens
from genclass.stack.estimator import Stack
from genclass.stack.members import evidence_of
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, column_names, unnamed


def explain(
    model: Any, X: Table, *, class_prior: ClassPrior = None, groups: Any = None, by: Any = None
) -> pd.DataFrame:
    """For each row and feature, the log odds that are lost when the feature is integrated out.

    The odds are those of the predicted class against the runner-up, as `assign` names them. A
    positive value speaks for the prediction, and a missing cell has zero. Each value is what the
    feature adds to all the others, so correlated features can stand in for each other, and only in
    naive Bayes do the values add up to the log likelihood ratio. `plot_explanation` shows the rest.
    The options are those of `assign`.

    Returns
    -------
    pandas.DataFrame
        On the index of X, with the user's columns: a factor or a transformed column counts whole.
        Columns that enter only together, such as a composition's parts, share their value equally.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.explain(gc.LDA(formula="Species ~ .").fit(iris), iris.loc[[70]]).round(1)
         Sepal.Length  Sepal.Width  Petal.Length  Petal.Width
    row
    70            1.3         -1.2           0.7          0.5
    """
    cases = specimens(model, X, groups, by)
    if not isinstance(inner := cases.model, GenerativeClassifier | Stack | CountClassifier):
        raise TypeError(
            f"A {type_name(inner)} cannot integrate a feature out, so has no explanation."
        )
    log_proba = cases.log_proba(class_prior)
    if class_prior is not None and (np.isfinite(log_proba).sum(axis=1) < 2).all():
        raise ValueError("class_prior leaves one class, and so no odds. Name two candidates.")
    pairs = leading_classes(log_proba)[:, slice(None) if cases.codes is None else cases.codes]
    values = inner.each_setting(
        lambda m, part, rows: _explained(m, part, *pairs[:, rows]), cases.X, cases.groups
    )
    result = pd.DataFrame(cases.pooled(values), cases.index(len(log_proba)), input_names(inner))
    is_selection = isinstance(model, Stepwise)
    return result.reindex(columns=model.features_, fill_value=0.0) if is_selection else result


def _explained(model: Any, table: Table, first: Array, second: Array) -> Array:
    n, K = len(first), model.n_classes
    names = input_names(model)
    evidence = _omissions(model, table, names)
    values = np.empty((n, len(names)))
    for run in blocks(n, len(names) * K // 16):
        scores = evidence(run)
        with np.errstate(invalid="ignore"):
            odds = of_own_class(scores, first[run]) - of_own_class(scores, second[run])
            values[run] = np.where(odds[0] == odds[1:], 0, odds[0] - odds[1:]).T
    return values / _bundled(model, names)


def _bundled(model: Any, names: list[str]) -> Array:
    """How many columns share each one's value, because they enter only together, as in `clr`."""
    members = getattr(model, "members_", {"": model}).values()
    inputs = {own for m in members if isinstance(m, GenerativeClassifier) for own in inputs_of(m)}
    uses = defaultdict(list)
    for own in inputs:
        for name in own:
            uses[name].append(own)
    count = Counter(map(tuple, uses.values()))
    return np.array([count[tuple(uses[name])] or 1 for name in names])


def _omissions(model: Any, X: Table, names: list[str]) -> Callable[[slice], Array]:
    """For a run of rows, log f_k(x) with all columns and then without each of `names`.

    The result is (1 + names, n, K), up to terms common to the classes.
    """
    if isinstance(model, Stack):
        return _blended(model, model._table(X), names)
    inputs = inputs_of(model)
    if isinstance(model, CountClassifier):
        counts = csr_array(model.design_matrix(X))
        sources = pd.Index(names).get_indexer([own[0] for own in inputs])
        return lambda run: model.without_each(counts[run], sources)
    densities = model.densities_
    with collected_warnings():  # the prediction has given them
        matrix = model.columns_.take(model.design_matrix(X))
    groups: dict[str, list[int]] = {name: [] for name in names}
    for position, j in enumerate(model.columns_.kept):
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
    K = stack.n_classes
    shares = stack.blend_.shares
    members = [
        _omissions(member, X, names)
        if isinstance(member, GenerativeClassifier | CountClassifier)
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
    rows = held_out.take(X, positions_in(X)[run])
    columns = np.array(column_names(rows))
    blanked = (
        pd.DataFrame(rows).mask(np.broadcast_to(columns == name, rows.shape)) for name in names
    )
    scores = [held_out.log_proba(model, table, model.classes_) for table in (rows, *blanked)]
    return evidence_of(model, np.array(scores), shares)


def input_names(model: Any) -> list[str]:
    """Of the user's columns that the model reads."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    if isinstance(inner := getattr(model, "reference_", model), CountClassifier):
        return list(inner.features_)
    return list(unnamed(model.n_features_in_))
