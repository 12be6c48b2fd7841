"""The Bayesian form of Student discriminant analysis."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier, Seed
from genclass.classifiers.bayesian import Inference
from genclass.classifiers.elliptical_bayes import EllipticalBayes
from genclass.classifiers.parameters import StudentParameters
from genclass.classifiers.student import StudentDA
from genclass.core.bayes.completed import LIKELY_DOF, Completed
from genclass.core.bayes.priors import ReferencePrior
from genclass.core.elliptical import Student
from genclass.core.plug_in.em import columns_in_use
from genclass.core.plug_in.student_em import tempered
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.structure import Structure
from genclass.tables.labels import ClassPrior


class BayesianStudentDA(StudentParameters, EllipticalBayes):
    """Multivariate t classes, x | k ~ t_ν(μ_k, Σ_k), with priors on μ_k, Σ_k and ν. Uses NUTS.

    What the prior leaves out is chosen from rows in which the outliers are weighted down. In
    `to_datatree`, `cov` is the scale matrix Σ and `dof` is ν.

    Parameters
    ----------
    dof : float, optional
        ν, which the classes share. By default ν − 1 has the prior Gamma(2, rate 0.1).
    pooled : bool
        Whether the classes share one scale matrix.
    prior : ConjugatePrior, LKJPrior or function, optional
        On the means and the scale matrices.
    class_prior, inference, draws, chains, random_state, formula
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.BayesianStudentDA(pooled=False).needs_sampling
    True
    """

    def __init__(
        self,
        *,
        dof: float | None = None,
        pooled: bool = True,
        prior: Any = None,
        class_prior: ClassPrior = None,
        inference: Inference = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Seed = None,
        formula: str | None = None,
    ) -> None:
        self.dof = dof
        self.pooled = pooled
        self.prior = prior
        self.class_prior = class_prior
        self.inference = inference
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.formula = formula

    @property
    def structure(self) -> Structure:  # type: ignore[override]
        return Structure(bool(self.pooled), "full")

    def _check_parameters(self) -> None:
        self._twin()._check_parameters()
        if isinstance(self.prior, ReferencePrior):
            raise ValueError(
                "Under ReferencePrior, tied values can make the posterior of Student classes "
                "improper. Use the default prior, ConjugatePrior or LKJPrior."
            )
        super()._check_parameters()

    def _why_not_conjugate(self) -> str:
        return "BayesianStudentDA"

    def _completed(self, rows: Rows) -> Completed:
        dof = LIKELY_DOF if self.dof is None else np.array([self.dof], float)
        return Completed.of(rows, self.structure, dof)

    def _fit_rows(self, rows: Rows) -> None:
        from genclass.mcmc.likelihoods import student

        require_finite(rows.X)
        # A redundant column would put every row at distance zero in one direction, and so lower ν.
        rows = replace(rows, X=rows.X.astype(float, copy=False))
        rows = self._rows_in_use(rows, columns_in_use(tempered(rows), independent=True))
        with self._naming_errors(self.columns_):
            completed = self._completed(rows)
            self.prior_, self.law_ = self._choose_prior(completed.for_prior())
            draws = self._sample(completed.moments(), [student(rows, self.dof)])
        dof = (
            draws.others["dof"][1] if self.dof is None else np.full(draws.n_draws, self.dof, float)
        )
        self.densities_ = self.posterior_ = replace(draws, dof=dof)

    def student(self) -> Student:
        self._require_fitted()
        normal, K = self.posterior_.at_mean(), len(self.classes_)
        dof = np.full(K, self.posterior_.dof.mean())
        return Student(normal.means, normal.matrices, dof, np.ones(K))

    def _log_prior(self, sampled: Any) -> dict[str, Array]:
        from genclass.core.bayes.log_prior import log_dof_prior

        terms = super()._log_prior(sampled)
        return terms | {"dof": log_dof_prior(sampled.dof)} if self.dof is None else terms

    def _observe_features(self, rows: Rows) -> None:
        from genclass.mcmc.generative import observe, priors
        from genclass.mcmc.likelihoods import dof_prior

        dof = dof_prior() if self.dof is None else float(self.dof)
        observe(*priors(self.law_, self.structure), rows, self.structure, dof)

    def _twin(self) -> GenerativeClassifier:
        return StudentDA(dof=self.dof, pooled=self.pooled)

    def _plug_in(self) -> GenerativeClassifier:
        twin = self._twin()
        twin.densities_ = self.student()
        return twin
