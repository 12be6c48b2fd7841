"""From a table to a model's fit, and from the fit to Bayes' rule on new tables."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from genclass.classifiers import parameters
from genclass.classifiers.batches import Batch
from genclass.classifiers.classifier import Classifier
from genclass.classifiers.classifier import Seed as Seed
from genclass.classifiers.display import Summary
from genclass.classifiers.parameters import FromFit
from genclass.classifiers.summary import summarise
from genclass.core.arithmetic import normalised, picked
from genclass.core.densities import ClassDensities
from genclass.core.errors import (
    DataError,
    IgnoredColumnWarning,
    NotEstimableError,
    lacking,
    listed,
    type_name,
    warn,
)
from genclass.core.moments import Moments
from genclass.core.resources import one_thread
from genclass.core.rows import Array, Rows
from genclass.core.rule import Rule, require_finite
from genclass.models.calibrating import calibrate
from genclass.models.fit import Fit
from genclass.models.model import Estimated, Model, MomentModel, Options, as_finite_floats
from genclass.tables.formula_terms import parse
from genclass.tables.formulas import Design
from genclass.tables.labelled import Labelled
from genclass.tables.labels import (
    ClassPrior,
    encode_labels,
    positions,
    require_classes,
)
from genclass.tables.rare_levels import rare_cells
from genclass.tables.roles import only_features
from genclass.tables.schema import Schema, Table, as_frame, as_table, column_names, is_dask

_ABOUT_THE_TABLE = (
    "classes_",
    "class_count_",
    "class_prior_",
    "design_",
    "schema_",
    "column_kinds_",
    "level_order_",
    "class_rows_",
)


class GenerativeClassifier(Classifier):
    """A classifier that models each class's density and applies Bayes' rule.

    A subclass is a constructor and the `_model` that it names. Of the parameters below it has those
    that its densities have: estimates, or posterior means.

    Attributes
    ----------
    classes_ : array of shape (K,)
        The labels, sorted.
    class_count_ : array of shape (K,)
        Rows per class, counting weights.
    class_prior_ : array of shape (K,)
        p(y).
    features_ : tuple of str
        The model's features: the table's columns, or the terms of the formula.
    means_ : array of shape (K, d)
        The class means.
    covariance_ : array of shape (d, d) if the classes share it, else (K, d, d)
        Built when asked for, since on wide data the model holds no such matrix.
    variances_ : array of shape (d,) or (K, d)
        Its diagonal.
    warp_ : frame
        Under ``warp="auto"``, each feature's transform. The means and covariances are then those
        of the warped features, each of which keeps its overall mean and variance.
    coef_, intercept_ : arrays of shape (K, d) and (K,)
        If the classes share a normal covariance: the linear discriminants less their mean over the
        classes, so that `coef_` does not depend on the origin. Two classes have two rows.
    weights_, constants_ : arrays of shape (K, d) and (K,)
        The textbook's w_k = Σ⁻¹μ_k and w_k0 = −½ μ_kᵀΣ⁻¹μ_k + log π_k, in δ_k(x) = w_kᵀx + w_k0.
    """

    _dummy_codes_factors: ClassVar[bool] = True

    class_prior: ClassPrior
    class_count_: Array
    fit_: Fit
    weighting_: str | None = None  # see `Labelled.weighting`
    waiting_: tuple[Moments, str]  # of batches that do not determine a fit yet, and the reason

    columns_ = FromFit(attrgetter("fit_.columns"))
    densities_ = FromFit(attrgetter("fit_.densities"))  # on the columns that are kept
    means_ = FromFit(parameters.means)
    covariance_ = FromFit(parameters.covariance)
    variances_ = FromFit(parameters.variances)
    warp_ = FromFit(parameters.warps)
    coef_ = FromFit(parameters.coef)
    intercept_ = FromFit(parameters.intercept)
    weights_ = FromFit(parameters.weights)
    constants_ = FromFit(parameters.constants)

    # What a classifier defines

    def _model(self) -> Model:
        """The statistical model that the constructor's arguments name."""
        return Estimated(self._fit_densities)

    def _fit_densities(self, rows: Rows) -> ClassDensities:
        """In place of `_model`, if estimates are all that there is to it."""
        raise NotImplementedError

    def _categorical_columns(self, table: pd.DataFrame | Array) -> Collection[str]:
        """The columns that reach the model as the positions of their levels."""
        return ()

    def _stated_factors(self, X: Table) -> Collection[str]:
        """The columns that the constructor's arguments call categorical."""
        return ()

    # Fitting

    def fit(
        self,
        X: Table,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        unlabelled: Table = None,
    ) -> Self:
        """Fit to labelled rows.

        Parameters
        ----------
        X : array or frame of shape (n, d)
            The features; NaN is a missing value. With a formula, a frame of the raw columns.
        y : array of shape (n,), optional
            Labels of any type. A formula may name their column instead.
        sample_weight : array of shape (n,), optional
            How often each row counts.
        groups : array of shape (n,) or column name, optional
            Rows that share a site or a patient. They are held out together wherever the model
            chooses a setting or calibrates its typicality. Only the multilevel pair models them.
        unlabelled : array or frame of shape (m, d), optional
            For the normal and mixture models: more rows of the same classes, without labels.
        """
        with self._fitting(), self._naming_errors():
            self._forget()
            self._check_parameters()
            if (
                is_dask(X)
                and isinstance(self._model(), MomentModel)
                and unlabelled is groups is None
            ):
                self._fit_blocks(X, y, sample_weight)
            else:
                table = Labelled.for_fitting(
                    X, y, self.formula, sample_weight, groups, self._stated_factors(X), self.rough
                )
                self._note(table)
                self.classes_, rows = self._coded(table, self._learn_columns(table.X))
                if not isinstance(self._model(), MomentModel):  # whose moments show any fault
                    rows = as_finite_floats(rows)
                self._fit_rows(rows, unlabelled := self._unlabelled_matrix(unlabelled))
                if not self.rough:
                    if levels := self.levels_:
                        self.rare_levels_in_ = [
                            c for c in map(str, rare_cells(table)) if c in levels
                        ]
                    self.fit_ = replace(self.fit_, calibration=self._calibration(rows, unlabelled))
        if not (columns := self.fit_.columns).keeps_all:
            ignored = listed(picked(self.features_, columns.ignored))
            cause = "constant"
            if columns.surface is not None:
                tied = listed(picked(self.features_, columns.surface.columns))
                cause += f" or a combination of others ({tied} are exactly related)"
            warn(f"Ignoring {ignored}: {cause}, so without information.", IgnoredColumnWarning)
        return self

    @available_if(lambda self: isinstance(self._model(), MomentModel))
    def partial_fit(
        self, X: Table, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, if the model needs only their moments. Any batching equals `fit`.

        A class or a level may first appear in any batch; `classes` lists the classes in advance.
        While the rows are too few to determine the model, it says why at prediction.
        """
        with self._fitting(), self._naming_errors():
            self._check_parameters()
            before = Batch(self.classes_, self._moments()) if hasattr(self, "schema_") else None
            matrix = (
                self._learn_more(X)
                if before
                else self._learn_columns(
                    only_features(as_table(X), self.formula, self._stated_factors(X), labels=y)
                )
            )
            batch = self._batch(matrix, X, y, sample_weight)
            if classes is not None:
                classes = encode_labels(classes)[0]
                positions(batch.classes, classes)  # refuses a label that was not announced
                batch = batch.among(classes)
            batch = before.merge(batch) if before else batch
            self.classes_, moments = batch.classes, self._in_order(batch.moments)
            for name in ("fit_", "waiting_"):
                self.__dict__.pop(name, None)
            try:
                self._fit_moments(moments)
            except NotEstimableError as error:
                self.waiting_ = moments, str(error.named(self.labels, self.features_))
        return self

    def with_fit(self, fit: Fit, like: "GenerativeClassifier") -> Self:
        """This classifier with a fit that was made on arrays, from the table that `like` read."""
        copy_attributes(like, self, _ABOUT_THE_TABLE)
        self.formula = like.formula
        self.fit_ = fit
        return self

    def options(self, unlabelled: Array | None = None) -> Options:
        """What the model needs beside its rows."""
        return Options(self.class_prior_, self._prior_counts(), unlabelled, rough=self.rough)

    def left_out_log_density(self, rows: Rows) -> Array | None:
        """`Model.left_out` for the rows of the fit, with the user's names in its errors."""
        with self._naming_errors():
            return self._model().left_out(
                self.fit_, rows, replace(self.options(), concentration=None)
            )

    def _check_parameters(self) -> None:
        self._model().check()

    def _note(self, table: Labelled) -> None:
        """Keep what the fit will not show of its table."""
        self.level_order_ = table.level_order
        self.weighting_ = table.weighting or self.weighting_
        if table.weighting not in (None, "whole"):
            self.class_rows_ = np.bincount(table.codes)
        if table.stated_groups is not None:
            self.n_groups_ = len(pd.unique(table.stated_groups))

    def _fit_rows(self, rows: Rows, unlabelled: Array | None = None) -> None:
        self._count_classes(rows.class_count)
        self.fit_ = self._model().fit(rows, self.options(unlabelled))
        if self.fit_.count is not None:
            self._fit_class_prior(self.fit_.count)

    def _calibration(self, rows: Rows, unlabelled: Array | None) -> Any:
        return calibrate(self._model(), self.fit_, rows, self.options(unlabelled))

    def _fit_moments(self, moments: Moments) -> None:
        self._count_classes(moments.count)
        model: Any = self._model()
        self.fit_ = model.fit_moments(moments, self.options())

    def _count_classes(self, count: Array) -> None:
        require_classes(self.classes_, count)
        self.class_count_ = count
        self._fit_class_prior(count)

    def _fit_class_prior(self, count: Array) -> None:
        if self.class_prior is None:
            self.class_prior_ = normalised(count)
        else:
            self.class_prior_ = self._checked_prior(self.class_prior)

    def _prior_counts(self) -> Array | None:
        """Of the classes, or None if p(y) is fixed."""
        return np.zeros(self.n_classes) if self.class_prior is None else None

    def _unlabelled_matrix(self, table: Table) -> Array | None:
        if table is None or not len(table):
            return None
        if not self._model().takes_unlabelled:
            raise ValueError(
                f"{type_name(self)} cannot learn from unlabelled rows. Leave them out, or use "
                "a normal or mixture model such as BayesianLDA."
            )
        return self._finite(self._matrix(table).astype(float, copy=False))

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Hold SciPy's BLAS to one thread, and undo a fit that fails or is interrupted."""
        before = dict(vars(self))
        try:
            with one_thread():
                yield
        except BaseException:
            self.__dict__ = before
            raise

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Put the user's names into errors that know classes and columns by position."""
        try:
            yield
        except DataError as error:
            raise error.named(getattr(self, "labels", ()), getattr(self, "features_", ())) from None

    # Fitting batch by batch

    def _moments(self) -> Moments:
        moments = self.waiting_[0] if hasattr(self, "waiting_") else self.fit_.moments
        if moments is None:
            raise ValueError(
                "This model holds no moments that more rows could be added to. Call fit on all "
                "the rows."
            )
        return moments

    def _learn_more(self, X: Table) -> Array:
        """The matrix of a further batch."""
        return self._matrix(X)

    def _in_order(self, moments: Moments) -> Moments:
        """The moments as a single fit would have them."""
        return moments

    def _batch(self, matrix: Array, X: Table, y: Any, sample_weight: Any) -> Batch:
        model: Any = self._model()
        self._note(table := Labelled.of(X, y, self.formula, sample_weight))
        counted = matrix if table.weights is None else matrix[table.weights > 0]
        return Batch.of(model, *self._coded(table.counted(), counted))

    def _fit_blocks(self, X: Table, y: Any, sample_weight: Any) -> None:
        from genclass.tables.dask_blocks import stand_in, tree_reduce

        sample = stand_in(X)
        if self.formula is not None:
            parsed = parse(self.formula, column_names(sample))
            if lacking(parsed.codes, parsed.names):
                self._refuse_blocks("a transform in a formula may depend on all the rows")
        self._learn_columns(sample)
        self._require_mergeable_columns()
        batch = tree_reduce(copy(self)._block, Batch.merge, X, y, sample_weight)
        self.classes_ = batch.classes
        self._fit_moments(batch.moments)

    def _block(self, X: Table, y: Any, sample_weight: Any) -> Batch:
        if not len(X):
            model: Any = self._model()
            nothing = Rows(np.empty((0, len(self.features_))), np.empty(0, int), 0)
            return Batch.of(model, np.empty(0, object), nothing)
        with self._naming_errors():
            return self._batch(self._learn_more(X), X, y, sample_weight)

    def _require_mergeable_columns(self) -> None:
        if self.schema_.levels or (self.design_ and self.design_.schema.levels):
            self._refuse_blocks("the levels of a categorical column depend on all the rows")

    def _refuse_blocks(self, cause: str) -> None:
        raise ValueError(
            f"{type_name(self)} cannot fit a Dask collection in blocks, because {cause}. "
            "Prepare numeric columns in Dask for a normal model, or pass X.compute()."
        )

    # Reading tables

    def _learn_columns(self, table: Table) -> Array:
        """Record the training table's columns, and return its matrix."""
        self.design_, table = None, as_table(table)
        if self.formula is not None:
            self.design_ = Design.of(self.formula, as_frame(table), self._dummy_codes_factors)
            table = self.design_.features(table)
        self.schema_ = Schema.of(table, self._categorical_columns(table))
        return self.schema_.matrix(table, type_name(self), reads_text=False)

    def _coded(self, table: Labelled, matrix: Array) -> tuple[Array, Rows]:
        """The classes that the model will have, and the rows coded by them."""
        return table.classes, table.as_rows(matrix)

    def design_matrix(self, X: Table) -> Array:
        """The numbers that the model sees, with a column for each of `features_`."""
        self._require_fitted()
        return self._matrix(X)

    def _matrix(self, X: Table) -> Array:
        table = as_table(X)
        if self.design_ is not None:
            table = self.design_.features(as_frame(table))
        return self.schema_.matrix(table, type_name(self))

    def rows(self, X: Table, y: Any = None) -> Rows:
        """A labelled table as the core sees it, coded by `classes_`."""
        matrix = self.design_matrix(X)
        table = Labelled.of(X if np.ndim(X) == 2 else matrix, y, self.formula)
        codes = table.codes_among(self.classes_)
        return Rows(self._finite(matrix.astype(float, copy=False)), codes, self.n_classes)

    @property
    def terms(self) -> list[str]:
        """The features that the densities are on: all but the ignored ones."""
        return [self.features_[j] for j in self.columns_.kept]

    # Predicting

    def rule(self, class_prior: ClassPrior = None) -> Rule:
        """Bayes' rule on rows of `design_matrix`, for the fitted or another population."""
        self._require_fitted()
        return self.fit_.rule(self._checked_prior(class_prior))

    def predict(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """The most probable class of each row."""
        rule = self.rule(class_prior)
        classes = self.classes_  # a lazy Dask result must not change with a later fit
        return self._evaluate(lambda matrix: classes[rule.proba(matrix).argmax(axis=1)], X)

    def predict_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """p(k | x), of shape (n, K). Missing features are integrated out.

        `class_prior` replaces p(y), for a population with other class shares.
        """
        return self._evaluate(self.rule(class_prior).proba, X)

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x), finite even where the probability underflows."""
        return self._evaluate(self.rule(class_prior).log_proba, X)

    def predict_joint_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(x, k), of shape (n, K)."""
        return self._evaluate(self.rule(class_prior).log_joint, X)

    def score_samples(self, X: Table) -> Array:
        """log p(x) for each row."""
        rule = self.rule()
        return self._evaluate(lambda matrix: logsumexp(rule.log_joint(matrix), axis=1), X)

    def sample(self, n: int = 1, *, random_state: Seed = None) -> tuple[Table, Array]:
        """Simulate n rows of `features_`, and their labels."""
        rule = self.rule()
        rng = np.random.default_rng(random_state)
        codes = rng.choice(self.n_classes, n, p=rule.class_prior)
        points = np.empty((n, len(rule.columns.kept)))
        for code in np.unique(codes):
            points[codes == code] = rule.densities.sample(code, (codes == code).sum(), rng)
        return self.schema_.table(rule.columns.restore(points)), self.classes_[codes]

    def summary(self) -> Summary:
        """Counts, p(y), class means and spreads, as text and as HTML."""
        self._require_fitted()
        return summarise(self)

    def _evaluate(self, function: Callable[[Array], Array], X: Table) -> Array:
        """`function` of the design matrix; on a Dask collection, lazily and block by block."""
        if is_dask(X):
            from genclass.tables.dask_blocks import map_rows

            return map_rows(partial(copy(self)._evaluate, function), X)
        with self._naming_errors():
            return function(self._matrix(X))

    def _finite(self, matrix: Array) -> Array:
        with self._naming_errors():
            require_finite(matrix)
        return matrix

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            reason = self.waiting_[1] if hasattr(self, "waiting_") else "Call fit first."
            raise NotFittedError(f"This {type_name(self)} is not fitted yet. {reason}")

    def __sklearn_is_fitted__(self) -> bool:
        return "fit_" in vars(self)

    def __dir__(self) -> list[str]:
        # The notebook repr evaluates every attribute that it can list.
        wide = len(getattr(self, "features_", ())) > 100
        return [name for name in super().__dir__() if not (wide and name == "covariance_")]


def copy_attributes(source: Any, target: Any, names: Iterable[str]) -> None:
    """Those of these that the source has."""
    vars(target).update({name: vars(source)[name] for name in vars(source).keys() & names})
