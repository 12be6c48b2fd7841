"""A Bayesian classifier's plug-in at its posterior mean, as a contestant of its own."""

from typing import Any, Self

from sklearn.base import clone

from genclass.classifiers.classifier import Classifier, with_parameters
from genclass.core.rows import Array
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table


@with_parameters
class AtMean(Classifier):
    """It shrinks as `model` does, but does not integrate over the posterior."""

    model: Any
    formula: str | None = None

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        model = clone(self.model).set_params(formula=self.formula)
        model.rough = self.rough
        self.model_ = model.fit(X, y, sample_weight).plug_in()
        self.classes_, self.class_prior_ = self.model_.classes_, self.model_.class_prior_
        return self

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        return self.model_.predict_log_proba(X, class_prior=class_prior)
