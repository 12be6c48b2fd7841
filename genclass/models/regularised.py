"""Class covariances drawn toward a shared one, and that toward a diagonal, in both forms."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from genclass.core.bayes.hierarchy import Hierarchy, completed
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.columns import Columns
from genclass.core.errors import among
from genclass.core.moments import Moments
from genclass.core.plug_in import friedman_search
from genclass.core.plug_in.em import columns_in_use
from genclass.core.plug_in.friedman import fit_regularised, left_out_log_density
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.models.bayesian_normal import BayesianNormal
from genclass.models.checks import check_ddof, is_share_or_auto
from genclass.models.fit import Fit
from genclass.models.model import Model, Options, as_finite_floats

type Share = float | Literal["auto"]

_FEW_ROWS = 400
_OUTLIERS = 20


@dataclass(frozen=True)
class Regularised(Model):
    """Friedman's estimates, with λ = `pooling` and γ = `shrinkage`."""

    pooling: Share = "auto"
    shrinkage: Share = "auto"
    ddof: float = 1

    def check(self) -> None:
        check_ddof(self.ddof)
        for name, value in (("pooling", self.pooling), ("shrinkage", self.shrinkage)):
            if not is_share_or_auto(value):
                raise ValueError(f"{name} must be 'auto' or a number in [0, 1], not {value!r}.")

    def fit(self, rows: Rows, options: Options) -> Fit:
        rows = as_finite_floats(rows)
        columns = columns_in_use(rows, independent=self.shrinkage == 0)
        rows, structure = rows.on(columns.kept), Structure(self.pooling == 1, "full")
        with among(columns.kept):
            pooling, shrinkage = friedman_search.choose(rows, self.ddof, *self._grids)
            densities = fit_regularised(rows, structure, self.ddof, pooling, shrinkage)
        return Fit(densities, columns, chosen={"pooling": pooling, "shrinkage": shrinkage})

    @property
    def _grids(self) -> tuple[Array, Array]:
        return (
            friedman_search.POOLINGS if self.pooling == "auto" else np.array([self.pooling]),
            friedman_search.SHRINKAGES if self.shrinkage == "auto" else np.array([self.shrinkage]),
        )

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        rows = fit.in_use(rows)
        (n, d), searches = rows.X.shape, "auto" in (self.pooling, self.shrinkage)
        # Among few rows, each sways the others' losses too, so the whole search must be redone.
        few = searches and n <= _FEW_ROWS
        if few or d > n or rows.class_count.min() < 3 or np.isnan(rows.X).any():
            return None
        chosen = friedman_search.choose_without_each(rows, self.ddof, *self._grids)
        try:
            result = left_out_log_density(rows, self.ddof, *chosen)
        except np.linalg.LinAlgError:
            return None  # the refit will name the cause
        if searches and n <= friedman_search.MOST_SCORED:  # among more, only the outliers do
            assert fit.normal is not None
            distances = fit.normal.distances(rows.X)[np.arange(n), rows.codes]
            result[np.argsort(distances)[-_OUTLIERS:]] = np.nan
        return result


@dataclass(frozen=True)
class BayesianRegularised(BayesianNormal):
    """The two strengths of `Hierarchy` play the parts of λ and γ, and are inferred."""

    def check(self) -> None:
        if not isinstance(self.prior, ConjugatePrior | None):
            raise ValueError(
                f"BayesianRDA's prior must be None or a ConjugatePrior, not {self.prior!r}. For "
                "other priors, use BayesianQDA."
            )

    @property
    def why_not_exact(self) -> str:
        return "BayesianRDA"

    def columns(self, moments: Moments) -> Columns:
        return Columns.independent(moments)  # a redundant column would decide the strengths alone

    def incomplete_columns(self, rows: Rows) -> Columns:
        return columns_in_use(rows, independent=True)

    def choose_prior(self, moments: Moments, columns: Columns) -> tuple[Any, Any]:
        stated = (self.prior or ConjugatePrior()).checked(len(moments.count), columns)
        prior = completed(stated, moments)
        return prior, Hierarchy.of(prior, moments)

    def by_nuts(self, prior: tuple[Any, Any], moments: Moments, *arguments: Any) -> Fit:
        fit = super().by_nuts(prior, moments, *arguments)
        draws: Any = fit.posterior
        s, t = (draws.others[name][1] for name in ("class_strength", "shared_strength"))
        pooling, shrinkage = s / (s + moments.count.mean()), t / (t + moments.count.sum())
        chosen = {"pooling": float(pooling.mean()), "shrinkage": float(shrinkage.mean())}
        return replace(fit, chosen=chosen)
