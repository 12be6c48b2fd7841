"""Several classifiers, calibrated and weighted into one."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.mixed import BayesianMixedNB
from genclass.classifiers.normal import (
    BayesianGaussianNB,
    BayesianLDA,
    BayesianQDA,
)
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.errors import NotEstimableError, warn
from genclass.core.rows import Array
from genclass.core.rule import log, log_posterior
from genclass.core.stacking import Blend
from genclass.evaluation.held_out import HeldOut, floored, log_proba, take
from genclass.evaluation.leave_one_out import TooManyRefits, left_out
from genclass.tables.formulas import Design
from genclass.tables.labels import (
    ClassPrior,
    checked_class_prior,
    checked_weights,
    encode_labels,
    labels_per_row,
    require_classes,
    warn_if_misaligned,
)
from genclass.tables.schema import Table, as_table, has_factors

_FOLDS = 5
_MANY_CELLS = 100_000  # from which on six fits are too slow for a default


class Stack(ClassifierMixin, BaseEstimator):
    """For when only the probabilities matter: a weighted mean of calibrated classifiers.

    ::

        p(k | x) = Σ_m w_m p_m(k | x),    p_m(k | x) ∝ p(k) f_mk(x)^(1 / T_m)

    The temperatures T and weights w are those that best predict the training labels from the
    members' leave-one-out probabilities. One last temperature, chosen in the same way, sharpens
    the average. There is nothing to tune.

    Parameters
    ----------
    models : dict or list of classifiers, optional
        The members. By default the Bayesian forms of naive Bayes, LDA, QDA, and QDA under a weaker
        prior. The last three learn from the complete rows only, so that none needs MCMC.
    class_prior, formula
        As in `LDA`.

    Attributes
    ----------
    members_ : dict
        The fitted members by name.
    temperatures_, weights_ : array of shape (M,)
        In the order of `members_`. A temperature above 1 softens an overconfident member.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> gc.Stack(formula="Species ~ .").fit(iris).predict(iris.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    def __init__(
        self, models: Any = None, *, class_prior: ClassPrior = None, formula: str | None = None
    ) -> None:
        self.models = models
        self.class_prior = class_prior
        self.formula = formula

    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit and calibrate the members. Weights count as repeated rows."""
        X = as_table(X)
        members = self._unfitted_members(X)
        warn_if_misaligned(X, y)
        classes, codes = labels_per_row(self.labels_of(X, y), len(X))
        weights = checked_weights(sample_weight, len(X))
        if weights is not None and not weights.any():
            raise ValueError("Every sample weight is zero. Give some rows a positive weight.")
        require_classes(classes, np.bincount(codes, weights))
        rows, repeats, y = X, np.ones(len(X)), classes[codes]
        if weights is not None:
            # Leave-one-out takes out one copy of a row at a time.
            copies = np.repeat(np.arange(len(X)), np.ceil(weights).astype(int))
            rows, repeats = take(X, copies), weights[copies] / np.ceil(weights[copies])
            classes, codes = encode_labels(y[copies])
        shares = np.bincount(codes, repeats) / repeats.sum()
        stated = shares if self.class_prior is None else self.class_prior
        class_prior = checked_class_prior(stated, classes)

        results = _left_out(members, rows, classes[codes])
        fitted = {name: result.model for name, result in results.items()}
        if weights is not None and (repeats != 1).any():
            for member in fitted.values():
                member.fit(X, y, sample_weight=weights * _usable_rows(member, X))
        evidence = [_evidence(r.log_proba, r.model, shares) for r in results.values()]
        self.blend_ = Blend.of(np.array(evidence), codes, repeats)
        self.members_, self.classes_, self.class_prior_ = fitted, classes, class_prior
        return self

    def labels_of(self, X: Table, y: Any = None) -> Any:
        """y if it is given, else the column of X that the formula names."""
        if y is None and self.formula is not None and isinstance(X := as_table(X), pd.DataFrame):
            y = X.get(Design.of(self.formula, X, dummies=False).response)
        if y is None:
            raise ValueError(
                "Stack requires y to be passed, but the target y is None. Give y, or a formula "
                "that names the column of labels."
            )
        return y

    def _unfitted_members(self, X: Table) -> dict[str, Any]:
        if self.models is None:
            return _default_members(X, self.formula)
        given = self.models
        named = given.items() if isinstance(given, Mapping) else ((repr(m), m) for m in given)
        members = {name: clone(model) for name, model in named}
        if not members:
            raise ValueError("models is empty. Give some, or leave it out to get the default ones.")
        if self.formula is not None:
            for model in members.values():
                model.set_params(formula=getattr(model, "formula", None) or self.formula)
        return members

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x). `class_prior` replaces p(y), for a population with other class shares."""
        check_is_fitted(self)
        scores = {name: _log_proba(m, X, self.classes_) for name, m in self.members_.items()}
        return self._combine(scores, self, class_prior)

    def predict_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """p(k | x), of shape (n, K). Missing features are integrated out."""
        return np.exp(self.predict_log_proba(X, class_prior=class_prior))

    def predict(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X, class_prior=class_prior).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that are classified correctly."""
        rows_right = self.predict(X) == np.ravel(self.labels_of(X, y))
        return float(np.average(rows_right, weights=sample_weight))

    def summary(self) -> pd.DataFrame:
        """Each member's weight and temperature."""
        check_is_fitted(self)
        columns = {"weight": self.weights_, "temperature": self.temperatures_}
        return pd.DataFrame(columns, pd.Index(list(self.members_), name="member"))

    def held_out(self, X: Table, y: Any, most_refits: float) -> HeldOut:
        """The members' leave-one-out probabilities, combined in a way that never saw the row.

        Temperatures and weights come from a stack that was fitted without the row's whole fold.
        """
        X, y = as_table(X), np.asarray(self.labels_of(X, y))
        if len(y) > most_refits and X.size > _MANY_CELLS:
            raise TooManyRefits
        results = _left_out(self.members_, X, y)
        fold, scores = np.arange(len(y)) % _FOLDS, np.empty((len(y), len(self.classes_)))
        for f in np.unique(fold):
            test, train = fold == f, np.flatnonzero(fold != f)
            with warnings.catch_warnings(action="ignore"):  # they would be about the fold
                blind = Stack(self.members_).fit(take(X, train), y[train])
            scores[test] = self._combine({n: r.log_proba[test] for n, r in results.items()}, blind)
        return HeldOut(scores, f"LOO, weights {_FOLDS}-fold", self)

    def _combine(
        self, scores: dict[str, Array], calibrated: "Stack", class_prior: ClassPrior = None
    ) -> Array:
        shares = self.blend_.shares
        members = [_evidence(scores[n], self.members_[n], shares) for n in calibrated.members_]
        evidence = replace(calibrated.blend_, shares=shares).evidence(np.array(members))
        stated = self.class_prior_ if class_prior is None else class_prior
        return log_posterior(evidence, checked_class_prior(stated, self.classes_))

    @property
    def temperatures_(self) -> Array:
        return self.blend_.temperatures

    @property
    def weights_(self) -> Array:
        return self.blend_.weights

    @property
    def n_features_in_(self) -> int:
        return next(iter(self.members_.values())).n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return next(iter(self.members_.values())).feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _default_members(X: Table, formula: str | None) -> dict[str, Any]:
    features, is_frame = X, isinstance(X, pd.DataFrame)
    if formula is not None and is_frame:
        features = Design.of(formula, X, dummies=False).features(X)
    naive: dict[str, Any] = {"bayesian-gaussian-nb": BayesianGaussianNB(formula=formula)}
    if has_factors(features):
        naive = {"bayesian-mixed-nb": BayesianMixedNB(formula=formula)}
        if not is_frame:
            return naive
        formula = formula or "~ ."  # dummy-codes the factors for the others
    loose = ConjugatePrior(covariance_strength=1)  # for classes that differ much in shape
    return naive | {
        "bayesian-lda": BayesianLDA(inference="exact", formula=formula),
        "bayesian-qda": BayesianQDA(inference="exact", formula=formula),
        "loose-bayesian-qda": BayesianQDA(prior=loose, inference="exact", formula=formula),
    }


def _left_out(members: Mapping[str, Any], X: Table, y: Array) -> dict[str, HeldOut]:
    """Leave-one-out for each member. One that the rows do not determine sits out."""
    results, errors = {}, {}
    for name, model in members.items():
        try:
            results[name] = _left_out_where_usable(model, X, y)
        except NotEstimableError as error:
            errors[name] = error
    if not results:
        raise next(iter(errors.values()))
    for name, cause in errors.items():
        warn(f"Stack leaves out {name}. {cause}")
    return results


def _left_out_where_usable(model: Any, X: Table, y: Array) -> HeldOut:
    usable = _usable_rows(model, X)
    if usable.all():
        return left_out(model, X, y)
    classes = encode_labels(y)[0]
    if not usable.any() or len(encode_labels(y[usable])[0]) < len(classes):
        raise NotEstimableError("It learns from complete rows, and some class has none.")
    result = left_out(model, take(X, usable), y[usable])
    scores = _log_proba(result.model, X, classes)  # the other rows are new to it
    scores[usable] = result.log_proba
    return replace(result, log_proba=scores)


def _needs_complete_rows(model: Any) -> bool:
    return getattr(model, "inference", None) == "exact" and model.structure.is_full


def _log_proba(member: Any, X: Table, classes: Array) -> Array:
    with warnings.catch_warnings():
        if _needs_complete_rows(member):  # the stack may have seen the level in another row
            warnings.filterwarnings("ignore", "Column .* not seen in training")
        return log_proba(member, X, classes)


def _usable_rows(model: Any, X: Table) -> Array:
    if not _needs_complete_rows(model):
        return np.ones(len(X), bool)
    if model.formula is not None and isinstance(X, pd.DataFrame):
        X = Design.of(model.formula, X, dummies=False).features(X)
    return ~np.asarray(pd.isna(X)).any(axis=1)


def _evidence(scores: Array, member: Any, shares: Array) -> Array:
    """log p(k | x) − log p(k). A foreign member's p(y) is taken to be the class shares."""
    return floored(scores) - floored(log(getattr(member, "class_prior_", shares)))
