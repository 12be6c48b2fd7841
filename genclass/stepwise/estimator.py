"""A classifier on the features that a forward search picks."""

from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.classifier import Classifier, Seed, Selecting, with_parameters
from genclass.core.checks import check_count
from genclass.core.errors import NotEstimableError
from genclass.core.rows import Array
from genclass.evaluation.refitting import (
    HeldOut,
    by_folds,
    fitted_copy,
    log_proba,
    seed_unseeded,
)
from genclass.families.normal.estimators import BayesianLDA
from genclass.held_out.folds import deal
from genclass.stepwise.search import forward_search
from genclass.tables.formulas import Design
from genclass.tables.labelled import Labelled, formula_of
from genclass.tables.labels import (
    ClassPrior,
    require_classes,
    require_counts,
)
from genclass.tables.schema import Schema, Table, as_frame, as_table, has_factors, is_frame

_NO_FEATURE = "(no feature)"
CAVEAT = "These intervals ignore that the features were selected, so they are too narrow."


@with_parameters
class Stepwise(Selecting, Classifier):
    """`model` on the features that a forward search by held-out log loss picks.

    Each step adds the feature that lowers the log loss most. The search keeps as many steps as
    raise the held-out log score by more than luck would, which may be none. A factor enters whole.

    Parameters
    ----------
    model : classifier, optional
        By default `BayesianLDA()`. For a normal model the search has a closed form. Any other is
        refitted on five folds for each candidate, which is far slower.
    max_features : int, optional
        Take at most this many.
    class_prior, formula
        As in `LDA`. The formula's terms are the candidates.
    random_state : int, optional
        Seeds the model, unless that has a seed of its own.

    Attributes
    ----------
    selected_ : list of str
        The features, in the order in which they entered.
    path_ : DataFrame
        The held-out `log_loss` and `error` after each step. The search chose by them, so they
        flatter it; `compare` gives an honest score.
    model_ : classifier
        The model, fitted to the selected features.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.Stepwise(max_features=2, formula="Species ~ .").fit(gc.datasets.iris()).selected_
    ['Petal.Length', 'Petal.Width']
    """

    model: Any = field(default=None, kw_only=False)
    max_features: int | None = None
    class_prior: ClassPrior = None
    random_state: Seed = None
    formula: str | None = None

    remarks: ClassVar = {"note": CAVEAT}

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select the features, and fit the model to them.

        Rows with the same value of `groups` are held out together, and so are copies of a row.
        """
        self._check_parameters()
        formula = formula_of(self)
        table = Labelled.for_fitting(
            as_table(X), y, formula, sample_weight, groups, is_part=self.rough
        )
        require_counts(table.weighting)
        require_classes(table.classes, table.class_count)
        design = Design.of(formula, as_frame(table.X), False) if formula else None
        schema = table.schema if is_frame(table.X) else Schema.of(table.X)
        table = replace(table, X=_candidates(table.X, design, schema), formula=None)
        path = forward_search(table, self._unfitted, self.max_features)
        while True:
            try:
                model = self._fitted(replace(table, X=table.X.iloc[:, [j for j, _ in path]]))
                break
            except NotEstimableError:
                if len(path) <= 1:
                    raise
                path.pop()  # a plug-in may have too few rows for all of them
        self.design_, self.schema_, self.model_ = design, schema, model
        self.classes_ = model.classes_
        self.level_order_ = table.level_order
        self.class_prior_ = getattr(model, "class_prior_", table.rows.class_shares)
        self.order_ = np.array([j for j, _ in path], int)
        self.path_scores_ = np.reshape([scores for _, scores in path], (-1, 2))
        return self

    def model_input(self, X: Table) -> pd.DataFrame:
        """The selected features of X, as `model_` takes them. X may lack the others."""
        check_is_fitted(self)
        frame = _candidates(as_table(X), self.design_, self.schema_)
        if not len(self.order_):
            return pd.DataFrame({_NO_FEATURE: np.nan}, frame.index)
        return frame.iloc[:, self.order_]

    def _support(self) -> Array:
        check_is_fitted(self)
        return np.isin(range(len(self.features_)), self.order_)

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x). `class_prior` replaces p(y), for a population with other class shares."""
        selected = self.model_input(X)
        if class_prior is None:
            return log_proba(self.model_, selected, self.classes_)
        return self.model_.predict_log_proba(selected, class_prior=class_prior)

    @property
    def has_intervals(self) -> bool:
        return self.model is None or hasattr(self.model, "predict_uncertainty")

    def probability_draws(self, X: Table, class_prior: ClassPrior = None) -> tuple[Any, Any]:
        return self.model_.probability_draws(self.model_input(X), class_prior)

    @property
    def chains(self) -> int:  # type: ignore[override]
        return self.model_.chains

    def summary(self) -> pd.DataFrame:
        """The steps of the search: `path_`. For the fit itself, see `model_.summary()`."""
        check_is_fitted(self)
        return self.path_

    def held_out(self, table: Labelled, most_refits: float) -> HeldOut:
        """Probabilities from ten folds, in each of which the features are selected anew."""
        return by_folds(self, table, deal(table.rows, even=True)[0], fitted_copy(self, table))

    @property
    def selected_(self) -> list[str]:
        return [self.features_[j] for j in self.order_]

    @property
    def path_(self) -> pd.DataFrame:
        steps = pd.RangeIndex(1, len(self.order_) + 1, name="step")
        log_loss, error = self.path_scores_.T
        return pd.DataFrame(
            {"feature": self.selected_, "log_loss": log_loss, "error": error}, steps
        )

    def _check_parameters(self) -> None:
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        model = self.model
        if model is not None and (isinstance(model, type) or not hasattr(model, "predict_proba")):
            raise ValueError(
                f"model must be a classifier with predict_proba, such as LDA(), not {model!r}."
            )

    def _unfitted(self, frame: pd.DataFrame) -> Any:
        """A copy of the model, ready for these columns."""
        model = BayesianLDA() if self.model is None else clone(self.model)
        seed_unseeded(model, self.random_state)
        if "formula" in model.get_params():
            model.set_params(formula="~ ." if has_factors(frame) else None)
        if self.class_prior is not None:
            model.set_params(class_prior=self.class_prior)
        return model

    def _fitted(self, table: Labelled) -> Any:
        model = self._unfitted(table.X)
        if table.X.shape[1] == 0:
            # The feature is always missing in prediction, which leaves p(y) and its uncertainty.
            model = BayesianLDA(
                class_prior=getattr(model, "class_prior", None), random_state=self.random_state
            )
            table = replace(table, X=pd.DataFrame({_NO_FEATURE: table.codes + 0.5}))
        return fitted_copy(model, table, rough=self.rough)


def _candidates(X: Table, design: Design | None, schema: Schema) -> pd.DataFrame:
    """A named column for each candidate, of its own type."""
    if design is not None:
        return design.features(as_frame(X))
    read = schema.aligned if is_frame(X) else schema.matrix
    return pd.DataFrame(read(X, "Stepwise")).set_axis(schema.features, axis=1)
