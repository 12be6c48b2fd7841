"""A classifier on the features that a forward search picks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.classifier import Classifier
from genclass.core.errors import (
    DataError,
    IgnoredColumnWarning,
    NotEstimableError,
    collected_warnings,
    listed,
    warn,
)
from genclass.core.progress import progress
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.structure import Structure
from genclass.evaluation.refitting import HeldOut, floored, log_proba, of_own_class
from genclass.evaluation.splits import Folds
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.estimators import BayesianLDA
from genclass.families.normal.model import NormalModel
from genclass.held_out.groups import effective_groups, group_codes, in_one_group
from genclass.models.model import for_scoring
from genclass.stack.members import labels_of
from genclass.stepwise.forward import Step, normal_steps, worthwhile
from genclass.tables.formulas import Design, input_levels
from genclass.tables.labels import (
    ClassPrior,
    checked_weights,
    labels_per_row,
    require_classes,
    warn_if_misaligned,
)
from genclass.tables.levels import unseen_levels
from genclass.tables.roles import without_roles
from genclass.tables.schema import Schema, Table, as_frame, as_table, has_factors, is_numeric

if TYPE_CHECKING:
    import xarray as xr

_FOLDS = 10
_NO_FEATURE = "(no feature)"
CAVEAT = "These intervals ignore that the features were selected, so they are too narrow."


class Stepwise(Classifier):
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

    def __init__(
        self,
        model: Any = None,
        *,
        max_features: int | None = None,
        class_prior: ClassPrior = None,
        formula: str | None = None,
    ) -> None:
        self.model = model
        self.max_features = max_features
        self.class_prior = class_prior
        self.formula = formula

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select the features, and fit the model to them.

        Rows with the same value of `groups` are held out together, and so are copies of a row.
        """
        self._check_parameters()
        X = without_roles(as_table(X), self._formula, labels=y, groups=groups)
        for column in (y, sample_weight, groups):
            warn_if_misaligned(X, column)
        design = Design.of(self._formula, as_frame(X), False) if self._formula else None
        schema = _schema(X if design is None else design.features(X))
        frame = _candidates(X, design, schema)
        classes, codes = labels_per_row(self.labels_of(X, y), len(X))
        weights = checked_weights(sample_weight, len(X))
        rows = Rows(np.empty((len(X), 0)), codes, len(classes), weights)
        if not rows.repeats.any():
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        require_classes(classes, rows.class_count)

        if groups is not None:
            groups = _split_if_whole_class(group_codes(groups, len(X)), codes, classes)
        path = self._search(frame, rows, groups)
        while True:
            try:
                chosen = frame.iloc[:, [j for j, _ in path]]
                model = self._fitted(chosen, classes[codes], weights)
                break
            except NotEstimableError:
                if len(path) <= 1:
                    raise
                path.pop()  # a plug-in may have too few rows for all of them

        self.design_, self.schema_, self.model_ = design, schema, model
        self.classes_ = model.classes_
        shares = rows.class_count[rows.class_count > 0] / rows.class_count.sum()
        self.class_prior_ = getattr(model, "class_prior_", shares)
        self.order_ = np.array([j for j, _ in path], int)
        self.path_scores_ = np.reshape([scores for _, scores in path], (-1, 2))
        return self

    def labels_of(self, X: Table, y: Any = None) -> Any:
        """y if it is given, else the column of X that the formula names."""
        return labels_of(X, y, self._formula)

    def model_input(self, X: Table) -> pd.DataFrame:
        """The selected features of X, as `model_` takes them. X may lack the others."""
        check_is_fitted(self)
        frame = _candidates(as_table(X), self.design_, self.schema_)
        if len(self.order_) == 0:
            return pd.DataFrame({_NO_FEATURE: np.nan}, frame.index)
        return frame.iloc[:, self.order_]

    def get_support(self, indices: bool = False) -> Array:
        """Whether each of `features_` was selected, or the positions of those that were."""
        check_is_fitted(self)
        support = np.isin(np.arange(len(self.features_)), self.order_)
        return np.flatnonzero(support) if indices else support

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
        selected = self.model_input(X)
        return self.model_.probability_draws(selected, class_prior)

    @available_if(lambda self: self.has_intervals)
    def predict_uncertainty(
        self, X: Table, prob: float = 0.9, *, class_prior: ClassPrior = None
    ) -> "xr.Dataset":
        """The model's intervals. They ignore the selection, so they are too narrow."""
        selected = self.model_input(X)
        result = self.model_.predict_uncertainty(selected, prob, class_prior=class_prior)
        return result.assign_attrs(note=CAVEAT)

    @available_if(lambda self: self.has_intervals)
    def predict_proba_draws(self, X: Table, *, class_prior: ClassPrior = None) -> "xr.DataArray":
        """The model's draws of the probabilities. They ignore the selection."""
        selected = self.model_input(X)
        result = self.model_.predict_proba_draws(selected, class_prior=class_prior)
        return result.assign_attrs(note=CAVEAT)

    def summary(self) -> pd.DataFrame:
        """The steps of the search: `path_`. For the fit itself, see `model_.summary()`."""
        check_is_fitted(self)
        return self.path_

    def held_out(self, X: Table, y: Any, most_refits: float) -> HeldOut:
        """Probabilities from ten folds, in each of which the features are selected anew."""
        X, y = as_table(X), np.asarray(self.labels_of(X, y))
        folds = Folds.even(labels_per_row(y, len(X))[1], 0, _FOLDS)
        with collected_warnings():  # the fit to all rows has given them once
            return replace(folds.held_out(self, X, y, self.classes_), model=self)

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

    @property
    def features_(self) -> tuple[str, ...]:
        """The candidates: the table's columns, or the terms of the formula."""
        return self.schema_.features

    @property
    def n_features_in_(self) -> int:
        return len(self.design_.variables if self.design_ else self.features_)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema_.named:
            raise AttributeError("This Stepwise was fitted to columns without names.")
        return np.array(self.design_.variables if self.design_ else self.features_, dtype=object)

    @property
    def levels_(self) -> dict[str, list[Any]]:
        return input_levels(self.schema_, self.design_)

    def _check_parameters(self) -> None:
        most, model = self.max_features, self.model
        if not (most is None or (isinstance(most, Integral) and most >= 1)):
            raise ValueError(f"max_features must be a positive whole number, not {most!r}.")
        if model is not None and (isinstance(model, type) or not hasattr(model, "predict_proba")):
            raise ValueError(
                f"model must be a classifier with predict_proba, such as LDA(), not {model!r}."
            )

    @property
    def _formula(self) -> str | None:
        return self.formula or getattr(self.model, "formula", None)

    def _unfitted(self, frame: pd.DataFrame) -> Any:
        """A copy of the model, ready for these columns."""
        model = BayesianLDA() if self.model is None else clone(self.model)
        if "formula" in model.get_params():
            model.set_params(formula="~ ." if has_factors(frame) else None)
        if self.class_prior is not None:
            model.set_params(class_prior=self.class_prior)
        return model

    def _fitted(self, frame: pd.DataFrame, y: Array, weights: Array | None) -> Any:
        model = self._unfitted(frame)
        if frame.shape[1] == 0:
            # The feature is always missing in prediction, which leaves p(y) and its uncertainty.
            model = BayesianLDA(class_prior=getattr(model, "class_prior", None))
            frame = pd.DataFrame({_NO_FEATURE: np.arange(len(y), dtype=float)})
        return model.fit(frame, y, **({} if weights is None else {"sample_weight": weights}))

    def _search(self, frame: pd.DataFrame, rows: Rows, groups: Any) -> list[tuple[int, Array]]:
        """Each selected column, with the log loss and the error rate once it has entered."""
        found = effective_groups(frame, rows.codes, groups)
        together = np.arange(len(rows)) if found is None else found
        weights = rows.repeats
        if groups is None:  # copies become one weighted row, which is left out whole
            weights = np.zeros(len(rows))
            weights[np.unique(together, return_index=True)[1]] = np.bincount(together, rows.repeats)
        used = weights > 0
        classes, codes = np.unique(rows.codes[used], return_inverse=True)
        columns = _measured_in_every_class(frame[used], codes)
        frame, together = frame.iloc[used, columns], pd.factorize(together[used])[0]
        rows = Rows(rows.X[used], codes, len(classes), weights[used] / weights[used].mean())

        if (structure := _closed_form(self._unfitted(frame))) is None:
            steps = self._refitted_steps(frame, rows, Folds.dealt(codes, together, 0, 5))
        else:
            X, terms = _numbers(frame)
            splits = [] if groups is None else Folds.dealt(codes, together, 0, _FOLDS).splits
            folds = [test for _, test in splits]
            steps = normal_steps(replace(rows, X=X), terms, structure, folds)
        path = worthwhile(islice(steps, self.max_features), rows, together, frame.shape[1])
        shares = rows.repeats / rows.repeats.sum()
        return [
            (columns[j], np.array([-of_own_class(p, codes), p.argmax(axis=1) != codes]) @ shares)
            for j, p in path
        ]

    def _refitted_steps(self, frame: pd.DataFrame, rows: Rows, folds: Folds) -> Iterator[Step]:
        """The forward search for any classifier."""
        is_weighted, classes = np.ptp(rows.repeats) > 0, np.arange(rows.n_classes)

        def held_out(columns: list[int]) -> Array:
            result, X = np.empty((len(rows), rows.n_classes)), frame.iloc[:, columns]
            for train, test in folds.splits:
                model = self._unfitted(X)
                if "class_prior" in model.get_params():
                    model.set_params(class_prior=None)  # the rows are scored as they come
                weights = {"sample_weight": rows.repeats[train]} if is_weighted else {}
                try:
                    with collected_warnings(), unseen_levels("ignore"), for_scoring():
                        model.fit(X.iloc[train], rows.codes[train], **weights)
                        result[test] = log_proba(model, X.iloc[test], classes)
                except NotEstimableError:
                    result[test] = -np.inf
            return floored(result)

        selected, left = list[int](), list(range(frame.shape[1]))
        while left:
            label = f"Choosing feature {len(selected) + 1}"
            tried = ((j, held_out([*selected, j])) for j in progress(left, len(left), label))
            best = max(tried, key=lambda step: rows.repeats @ of_own_class(step[1], rows.codes))
            selected.append(best[0])
            left.remove(best[0])
            yield best


def _closed_form(classifier: Any) -> Structure | None:
    """The covariance structure, if a feature's entry leaves the others' densities as they were."""
    model = classifier._model() if isinstance(classifier, GenerativeClassifier) else None
    if isinstance(model, NormalModel | BayesianNormal) and model.structure.shape != "isotropic":
        return model.structure
    return None


def _split_if_whole_class(groups: Array, codes: Array, classes: Array) -> Array:
    """No feature could predict a class that is held out whole, so its rows stand alone."""
    if (whole := in_one_group(groups, codes)).any():
        warn(
            f"All rows of class {listed(classes[whole].tolist())} are in one group, so they are "
            "held out one by one, and a selected feature may mark the group and not the class."
        )
    return np.where(whole[codes], len(groups) + np.arange(len(groups)), groups)


def _measured_in_every_class(frame: pd.DataFrame, codes: Array) -> Array:
    """Any other column would seem to help merely by being there."""
    observed = frame.notna().to_numpy()
    is_usable = np.all([observed[codes == k].any(axis=0) for k in range(codes.max() + 1)], axis=0)
    if not is_usable.any():
        raise NotEstimableError("No feature has a value in every class. Leave out that class.")
    if not is_usable.all():
        warn(
            f"Stepwise passes over {listed(frame.columns[~is_usable])}: some class has no value.",
            IgnoredColumnWarning,
        )
    return np.flatnonzero(is_usable)


def _schema(table: Table) -> Schema:
    if not (isinstance(table, pd.DataFrame) and has_factors(table)):
        return Schema.of(table)
    return Schema.of(table, [str(name) for name, column in table.items() if not is_numeric(column)])


def _candidates(X: Table, design: Design | None, schema: Schema) -> pd.DataFrame:
    """A named column for each candidate, of its own type."""
    if design is not None:
        return design.features(as_frame(X))
    read = schema.aligned if isinstance(X, pd.DataFrame) else schema.matrix
    return pd.DataFrame(read(X, "Stepwise")).set_axis(schema.features, axis=1)


def _numbers(frame: pd.DataFrame) -> tuple[Array, list[Array]]:
    """The matrix with factors dummy-coded, and the positions in it of each column of the frame."""
    source = np.arange(frame.shape[1])
    if has_factors(frame):
        design = Design.of("~ .", frame, dummies=True)
        frame, source = design.features(frame), np.array([p[0][0] for p in design.products])
    X = Schema.of(frame).matrix(frame, "Stepwise").astype(float, copy=False)
    try:
        require_finite(X)
    except DataError as error:
        raise error.named([], frame.columns.tolist()) from None
    return X, np.split(np.arange(len(source)), np.flatnonzero(np.diff(source)) + 1)
