"""From a Stepwise, a Stack or a pipeline of texts to the classifier inside it."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Classifier
from genclass.core.errors import type_name
from genclass.evaluation.specimens import Specimens
from genclass.families.multinomial.base import CountClassifier
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labelled import column_of
from genclass.tables.schema import Table, as_any_table, require_one_per_row


def unwrapped(model: Any, X: Table) -> tuple[Any, Table]:
    """The fitted classifier that makes the predictions, and the table as it takes it."""
    if isinstance(model, Pipeline) and issparse(counts := model[:-1].transform(X)):
        require_one_per_row(counts, X)
        last = model[-1]
        with suppress(AttributeError):  # a hashed word has no name
            last = _with_words(last, (*model[:-1].get_feature_names_out(),))
        return unwrapped(last, counts)
    if not isinstance(model, Classifier):
        raise TypeError(f"{type_name(model)} has no class densities. Give a model such as LDA.")
    if isinstance(model, GenerativeClassifier):
        model.rule()  # raises, with the reason, if it is not fitted
        return model, X
    check_is_fitted(model)
    if isinstance(model, Stepwise):
        return unwrapped(model.model_, model.model_input(X))
    return model, X


def specimens(model: Any, X: Table, groups: Any = None, by: Any = None) -> Specimens:
    """The same as specimens. A Stepwise would drop the column that `by` names."""
    inner, table = unwrapped(model, X)
    if inner is not model and by is not None:
        by = column_of(as_any_table(X), by, "by")
    elif isinstance(X, pd.Series):  # of texts
        return Specimens(inner, table, groups, labels=X.index.rename("row"))
    return Specimens.of(inner, table, groups, by)


def reference(model: Any, X: Table) -> tuple[Any, Table]:
    """The same, down to one model with class densities, against which rows are typical or not."""
    model, X = unwrapped(model, X)
    if isinstance(model, GenerativeClassifier | CountClassifier):
        return model, X
    if hasattr(model, "reference_"):
        return model.reference_, model._table(X)
    if not hasattr(model, "members_"):
        raise TypeError(
            f"A {type_name(model)} cannot say how typical a row is. Use predict_uncertainty."
        )
    for member in model.members_.values():
        if isinstance(member, Classifier) or np.ndim(X) == 1:  # a wrapper, or a pipeline of texts
            return reference(member, model._table(X))
    raise TypeError("No member of this Stack has class densities. Add one such as BayesianLDA.")


def _with_words(model: Any, words: tuple[str, ...]) -> Any:
    """A copy whose features have these names."""
    model = copy(model)
    if isinstance(model, CountClassifier):
        model.schema_ = replace(model.schema_, features=words)
    elif hasattr(model, "members_"):
        model.members_ = {name: _with_words(m, words) for name, m in model.members_.items()}
    return model
