"""Regularised discriminant analysis."""

from dataclasses import replace
from typing import Literal

import numpy as np

from genclass.classifiers.discriminants import DiscriminantFunctions
from genclass.classifiers.parameters import NormalParameters
from genclass.classifiers.plug_in import check_ddof, is_share
from genclass.core.elliptical import Normal
from genclass.core.plug_in import friedman_search
from genclass.core.plug_in.em import columns_in_use
from genclass.core.plug_in.friedman import fit_regularised, left_out_log_density
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.structure import Structure
from genclass.tables.labels import ClassPrior

type Share = float | Literal["auto"]

_FEW_ROWS = 400
_OUTLIERS = 20


class RDA(DiscriminantFunctions, NormalParameters):
    """Friedman's regularised discriminant analysis: between QDA, LDA and diagonal LDA.

    With class scatters S_k, their sum S, the divisors n_k and n, and the pooled variances D::

        C_k = ((1 − λ) S_k + λ S) / ((1 − λ) n_k + λ n)
        x | k ~ N(μ_k, (1 − γ) C_k + γ t_k D),   t_k = the mean of diag(C_k) / D

    So the features' units do not matter. (λ, γ) = (0, 0) is QDA, (1, 0) is LDA, and (1, 1) is
    diagonal LDA.

    Parameters
    ----------
    pooling, shrinkage : float in [0, 1] or "auto"
        λ and γ. "auto" takes the point of a grid with the least leave-one-out log loss.
    class_prior, ddof, formula
        As in `LDA`.

    Attributes
    ----------
    pooling_, shrinkage_ : float
        The values in use.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.RDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    densities_: Normal
    pooling_: float
    shrinkage_: float

    def __init__(
        self,
        *,
        pooling: Share = "auto",
        shrinkage: Share = "auto",
        class_prior: ClassPrior = None,
        ddof: float = 1,
        formula: str | None = None,
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.class_prior = class_prior
        self.ddof = ddof
        self.formula = formula

    def _check_parameters(self) -> None:
        check_ddof(self.ddof)
        for name, value in (("pooling", self.pooling), ("shrinkage", self.shrinkage)):
            if not (is_share(value) or (isinstance(value, str) and value == "auto")):
                raise ValueError(f"{name} must be 'auto' or a number in [0, 1], not {value!r}.")

    def _fit_rows(self, rows: Rows) -> None:
        self._fit_class_prior(rows.class_count)
        require_finite(rows.X)
        rows = replace(rows, X=rows.X.astype(float, copy=False))
        self.columns_ = columns_in_use(rows, independent=self.shrinkage == 0)
        rows = replace(rows, X=self.columns_.take(rows.X))
        with self._naming_errors(self.columns_):
            chosen = friedman_search.choose(rows, self.ddof, *self._grids())
            self.pooling_, self.shrinkage_ = chosen
            structure = Structure(pooled=self.pooling == 1, shape="full")
            self.densities_ = fit_regularised(rows, structure, self.ddof, *chosen)

    def _grids(self) -> tuple[Array, Array]:
        return (
            friedman_search.POOLINGS if self.pooling == "auto" else np.array([self.pooling]),
            friedman_search.SHRINKAGES if self.shrinkage == "auto" else np.array([self.shrinkage]),
        )

    def _left_out_log_density(self, rows: Rows) -> Array | None:
        rows = replace(rows, X=self.columns_.take(rows.X))
        (n, d), searches = rows.X.shape, "auto" in (self.pooling, self.shrinkage)
        # Among few rows, each sways the others' losses too, so the whole search must be redone.
        few = searches and n <= _FEW_ROWS
        if few or d > n or rows.class_count.min() < 3 or np.isnan(rows.X).any():
            return None
        chosen = friedman_search.choose_without_each(rows, self.ddof, *self._grids())
        try:
            result = left_out_log_density(rows, self.ddof, *chosen)
        except np.linalg.LinAlgError:
            return None  # the refit will name the cause
        if searches and n <= friedman_search.MOST_SCORED:  # among more, only the outliers do
            distances = self.densities_.distances(rows.X)[np.arange(n), rows.codes]
            result[np.argsort(distances)[-_OUTLIERS:]] = np.nan
        return result

    def normal(self) -> Normal:
        self._require_fitted()
        return self.densities_
