"""From a Stepwise, a Stack or a pipeline of texts to the classifier inside it."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Classifier
from genclass.evaluation.specimens import Specimens
from genclass.families.multinomial.base import CountClassifier
from genclass.stepwise.estimator import Stepwise
from genclass.tables.labelled import column_of
from genclass.tables.schema import Table, as_table


def unwrapped(model: Any, X: Table) -> tuple[Any, Table]:
    """The fitted classifier that makes the predictions, and the table as it takes it."""
    if isinstance(model, Pipeline) and issparse(counts := model[:-1].transform(X)):
        return unwrapped(_with_words(model), counts)
    if not isinstance(model, Classifier):
        raise TypeError(f"{type(model).__name__} has no class densities. Give a model such as LDA.")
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
        by = column_of(as_table(X), by, "by")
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
            f"A {type(model).__name__} cannot say how typical a row is. Use predict_uncertainty."
        )
    for member in model.members_.values():
        if isinstance(member, Classifier):  # a Stepwise, or another Stack
            return reference(member, model._table(X))
    raise TypeError("No member of this Stack has class densities. Add one such as BayesianLDA.")


def _with_words(pipeline: Pipeline) -> Any:
    """Its last step, with the vocabulary for the names of its features."""
    model = copy(pipeline[-1])
    with suppress(AttributeError):  # a hashed word has no name
        model.schema_ = replace(model.schema_, features=(*pipeline[:-1].get_feature_names_out(),))
    return model
