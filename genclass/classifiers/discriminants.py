"""Discriminant analysis as it is taught: δ_k, boundaries, and Fisher's discriminants."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import _check_feature_names_in

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.display import Summary
from genclass.core.elliptical import Normal
from genclass.core.lazy import Lazy
from genclass.core.moments import Moments
from genclass.core.plug_in.box import box_m
from genclass.core.plug_in.discriminants import (
    Boundary,
    DiscriminantScores,
    boundary,
)
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.structure import POOLED_FULL
from genclass.tables.labels import ClassPrior, positions
from genclass.tables.schema import Table

_MOST_FOR_BOX = 10**6  # cells, which are copied until the test is asked for


class DiscriminantFunctions(GenerativeClassifier):
    """For a classifier whose class densities are normal."""

    def discriminants(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """δ_k(x), of shape (n, K): log p(x, k) without the terms that all classes share.

        ::

            δ_k(x) = xᵀΣ⁻¹μ_k − ½ μ_kᵀΣ⁻¹μ_k + log π_k                  one covariance
            δ_k(x) = −½ log|Σ_k| − ½ (x − μ_k)ᵀΣ_k⁻¹(x − μ_k) + log π_k  one per class

        A row with missing cells gets the discriminants of the features that it has.

        Examples
        --------
        >>> import genclass as gc
        >>> data = gc.datasets.two_normals()
        >>> gc.LDA().fit(data[["x"]], data["class"]).discriminants([[0.0]]).round(3)
        array([[-1.217, -2.355]])
        """
        normal = self._normal_densities()
        scores = DiscriminantScores(normal.means, normal.matrices)
        return self._evaluate(replace(self.rule(class_prior), densities=scores).log_joint, X)

    def boundary(self, a: Any, b: Any, *, class_prior: ClassPrior = None) -> Boundary:
        """Where the classes labelled a and b are equally probable.

        The result holds δ_a(x) − δ_b(x) = xᵀ `quadratic` x + `linear`ᵀ x + `constant` and, with
        one feature, the `points` at which that changes sign.

        Examples
        --------
        >>> import genclass as gc
        >>> data = gc.datasets.two_normals()
        >>> model = gc.LDA().fit(data[["x"]], data["class"])
        >>> model.boundary(*model.classes_).points.round(4)
        array([0.3411])
        """
        normal = self._normal_densities()
        rule = self.rule(class_prior)
        first, second = positions([a, b], self.classes_)
        if first == second:
            raise ValueError(f"A boundary lies between two classes, but both labels are {a!r}.")
        return boundary(normal, rule.class_prior, rule.columns, first, second)

    def _normal_densities(self) -> Normal:
        densities = self.rule().densities
        if not isinstance(densities, Normal):
            raise ValueError(
                "Discriminants and boundaries are for normal densities. For warped or any "
                "others, predict_joint_log_proba(X) gives log p(x, k)."
            )
        return densities


class FisherDiscriminants(TransformerMixin, GenerativeClassifier):
    """For a normal model with one full covariance. Nothing here is computed until it is used.

    Attributes
    ----------
    scalings_ : array of shape (d, r)
        The coefficients of the r = min(K − 1, d) discriminants, or of the first `n_components`.
        Each discriminant has variance 1 within the classes, as in MASS.
    explained_variance_ratio_ : array of shape (r,)
        Each one's share of the variance between the classes: MASS's proportion of trace.
    """

    n_components: int | None = None  # a parameter of the plug-in form only

    def transform(self, X: Table) -> Array:
        """Fisher's discriminant scores (x − Σ_k π_k μ_k) · `scalings_`, of shape (n, r).

        A row with missing cells gets its expected scores, given the cells that it has.

        Examples
        --------
        >>> import genclass as gc
        >>> iris = gc.datasets.iris()
        >>> X, y = iris[["Petal.Width", "Petal.Length"]], iris["Species"]
        >>> gc.LDA().fit(X, y).transform(X.head(1)).round(2)
        array([[-6.04,  0.06]])
        """
        fisher = self._fisher()

        def scores(matrix: Array) -> Array:
            require_finite(matrix)
            return fisher.scores(self.fit_.seen(matrix))

        return self._evaluate(scores, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """LD1, LD2, …: the columns of `transform`."""
        count = len(self.explained_variance_ratio_)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"LD{j + 1}" for j in range(count)], dtype=object)

    @property
    def scalings_(self) -> Array:
        scalings = self._fisher().scalings
        return self.columns_.pad(scalings.T).T

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._fisher().proportion_of_trace

    def summary(self) -> Summary:
        summary = super().summary()
        names = self.get_feature_names_out()
        fisher = {
            "Coefficients of linear discriminants": pd.DataFrame(
                self.scalings_, self.features_, names
            ),
            "Proportion of trace": pd.DataFrame([self.explained_variance_ratio_], [""], names),
        }
        estimates = {name: t for name, t in summary.tables.items() if "intervals" not in name}
        return replace(summary, tables=estimates | fisher | summary.tables)

    def _fit_rows(self, rows: Rows, unlabelled: Array | None = None) -> None:
        super()._fit_rows(rows, unlabelled)
        if rows.X.size <= _MOST_FOR_BOX and not self.rough:
            fit = self.fit_
            kept = rows.snapshot
            self.box_m_ = (
                self.class_count_.sum(),
                Lazy(lambda: box_m(replace(kept, X=fit.seen(kept.X)))),
            )
        if self.fit_.moments is None and not self.rough:
            rows = replace(rows, X=self.fit_.seen(rows.X))
            complete = rows.complete
            count = complete.class_count
            # For `canonical_analysis`, if they are enough for it, and so not given away.
            if count.min() > 2 and count.sum() >= len(count) + rows.n_features:
                self.complete_moments_ = Moments.of(complete, POOLED_FULL)

    def _fisher(self) -> Fisher:
        self._require_fitted()
        normal: Any = self.fit_.inner.normal
        return Fisher.of(normal, self.class_prior_, self.n_components)
