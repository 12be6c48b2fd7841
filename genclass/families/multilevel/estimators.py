"""LDA for rows that come in groups, in both forms."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from genclass.classifiers.base import copy_attributes
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.rows import Array, Rows
from genclass.core.rule import Rule
from genclass.core.structure import POOLED_FULL
from genclass.families.multilevel.densities import GroupedNormal
from genclass.families.multilevel.grouped import Grouped, with_groups
from genclass.families.multilevel.model import BayesianMultilevel, Multilevel
from genclass.families.multilevel.parameters import NEW
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.model import NormalModel
from genclass.models.model import BayesianModel, Model
from genclass.models.warped import in_data_units, with_warp
from genclass.tables.labelled import column_of
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, as_table

if TYPE_CHECKING:
    import pymc as pm


@with_parameters
class MultilevelDA(Grouped):
    """LDA in which each group has effects of its own, and covariates shift the means.

    ::

        x = μ_k + Γz + b_g + c_gk + e,    b ~ N(0, B),  c ~ N(0, C),  e ~ N(0, W)

    The estimates are those of REML. Give the groups to `fit`. In prediction, a row of a known group
    has that group's effects, and any other row is from a new group. Without groups or covariates
    it is `LDA`.

    Parameters
    ----------
    covariates : column name or list of them, optional
        The columns z, which are no evidence of the class. They may be text, but not missing.
    class_prior, warp, formula
        As in `LDA`.

    Attributes
    ----------
    means_, covariance_
        Of a new group's row at the mean covariates: the μ_k, and W + B + C.
    within_covariance_, group_covariance_, cell_covariance_ : arrays of shape (d, d)
        W, B and C. If each group has one class, B holds its whole effect. If no group has two rows
        of a class, W holds C.
    slopes_ : array of shape (q, d)
        Γᵀ.
    groups_ : array
        The known groups.

    Examples
    --------
    >>> import genclass as gc
    >>> penguins = gc.datasets.penguins().dropna()
    >>> model = gc.MultilevelDA(formula="species ~ bill_length_mm", covariates="sex").fit(penguins)
    >>> model.slopes_.round(1)
    array([[3.7]])
    """

    covariates: Any = None
    class_prior: ClassPrior = None
    warp: str | None = None
    formula: str | None = None

    def _model(self) -> Model:
        return with_warp(
            Multilevel() if self._is_multilevel else NormalModel(POOLED_FULL), self.warp
        )


@with_parameters
class BayesianMultilevelDA(Grouped, BayesianClassifier):
    """`MultilevelDA` with priors, so that its intervals count the groups. It takes Gibbs sampling.

    ::

        W, B, C ~ InverseWishart, with B and C about multiples of W's estimate
        μ_k ~ N(mean, (C + W / n̄) / mean_strength),  for cells of n̄ rows

    Without groups or covariates it is `BayesianLDA`.

    Parameters
    ----------
    covariates
        As in `MultilevelDA`.
    prior : ConjugatePrior, optional
        Its covariance is W, and its `mean_strength` counts groups. The rest is chosen from the
        data.
    class_prior, inference, draws, chains, random_state, warp, formula
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris().assign(plant=lambda frame: frame.index // 5)
    >>> model = gc.BayesianMultilevelDA(formula="Species ~ .", random_state=0)
    >>> gc.assign(model.fit(iris, groups="plant"), iris[45:55], by="plant")["predicted"].tolist()
    ['setosa', 'versicolor']
    """

    covariates: Any = None

    plug_in_form = MultilevelDA
    predict_uncertainty = with_groups("predict_uncertainty")
    predict_proba_draws = with_groups("predict_proba_draws")

    def _model(self) -> BayesianModel:
        if not self._is_multilevel:
            return with_warp(BayesianNormal(POOLED_FULL, self._prior()), self.warp)
        model = BayesianMultilevel(self._prior(), (self.group_column_ or "group", self.groups_))
        if self.covariates_:
            model = replace(model, covariates=(self.covariates_.terms, self.covariates_.origin))
        return with_warp(model, self.warp)

    def probability_draws(
        self, X: Table, class_prior: ClassPrior = None
    ) -> tuple[ProbabilityDraws, Array]:
        source, matrix = super().probability_draws(X, class_prior)
        if (covariates := self._covariates(X)) is None:
            return source, matrix
        draws: Any = self.fit_.inner.posterior
        matrix = np.hstack([self.fit_.seen(matrix), covariates])
        rule = Rule(draws, source.rule.class_prior)
        return replace(source, rule=rule, posterior=draws), matrix

    def plug_in(self) -> Any:
        twin: Any = super().plug_in()
        if self._is_multilevel:
            names = "n_groups_", "groups_", "group_column_", "covariates_"
            copy_attributes(self, twin, names)
            fit = replace(twin.fit_, densities=GroupedNormal.of(self._source.mean))
            twin.fit_ = in_data_units(fit, self.fit_.warp)
        return twin

    def to_pymc(
        self, X: Table, y: Any = None, *, groups: Any = None, unlabelled: Table = None
    ) -> "pm.Model":
        """The PyMC model of these rows, with standardised effects for the known groups."""
        rows = self._unweighted_rows(X, y)
        if self._is_multilevel:
            X = as_table(X)
            raw = BayesianClassifier._matrix(self, self._without_others(X)).astype(float)
            rows = Rows(raw, rows.codes, rows.n_classes, covariates=self._covariates(X))
        if len(self.groups_):
            codes = self._known(
                column_of(X, self.group_column_ if groups is None else groups, "groups")
            )
            if NEW in codes:
                raise ValueError("Some of these groups are new. Give the rows that were fitted.")
            rows = replace(rows, groups=codes)
        return self._pymc_model(rows, unlabelled)

    def _coords(self, n_rows: int = 0) -> dict[str, Array]:
        terms = {"covariate": np.array(self.covariates_.terms)} if self.covariates_ else {}
        return super()._coords(n_rows) | terms
