"""Multivariate t classes, which outliers hardly move, in both forms."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.priors import ReferencePrior
from genclass.core.checks import check_number
from genclass.core.columns import Columns, columns_in_use
from genclass.core.errors import among
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.scales import DOF_PRIOR, LEAST_DOF, Scales
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.normal.elliptical_model import BayesianElliptical
from genclass.families.normal.model import left_out_after_em
from genclass.families.student.em import fit_student, with_outliers_capped
from genclass.models.checks import check_ddof, check_pooled
from genclass.models.fit import Fit
from genclass.models.model import Model, Options

_DOF_PRIOR = stats.gamma(DOF_PRIOR[0], LEAST_DOF, 1 / DOF_PRIOR[1])


@frozen
class StudentModel(Model):
    """x | k ~ t_ν(μ_k, Σ_k) by maximum likelihood, with ν = `dof` or estimated."""

    structure: Structure
    dof: float | None = None
    ddof: float = 1

    def check(self) -> None:
        check_ddof(self.ddof)
        if self.dof is not None:
            check_number("dof", self.dof)
        check_pooled(self.structure.pooled)

    def fit(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(with_outliers_capped(rows), independent=True)
        with among(columns.kept):
            kept = columns.rows(rows)
            return Fit(
                fit_student(kept, self.structure, self.ddof, self.dof, options.rough), columns
            )

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        return left_out_after_em(fit, rows, self.structure, self.ddof)


@frozen
class BayesianStudent(BayesianElliptical):
    """The same, with priors on μ_k, Σ_k and, unless it is given, ν."""

    dof: float | None = None

    takes_unlabelled: ClassVar[bool] = False

    def check(self) -> None:
        StudentModel(self.structure, self.dof).check()
        if isinstance(self.prior, ReferencePrior):
            raise ValueError(
                "Under ReferencePrior, tied values can make the posterior of Student classes "
                "improper. Use the default prior, ConjugatePrior or LKJPrior."
            )
        super().check()

    why_not_exact = "BayesianStudentDA"

    def latent(self, rows: Rows, columns: Columns, options: Options) -> LatentRows:
        return replace(super().latent(rows, columns, options), scales=Scales(self.dof))

    def fit(self, rows: Rows, options: Options) -> Fit:
        # A redundant column would put every row at distance zero in one direction, and so lower ν.
        columns = columns_in_use(with_outliers_capped(rows), independent=True)
        with among(columns.kept):
            latent = self.latent(columns.rows(rows), columns, options)
            fit = self.fit_latent(latent, columns, options)
        if not isinstance(draws := fit.posterior, EllipticalDraws):
            return fit
        dof = (
            draws.others["dof"][1] if self.dof is None else np.full(draws.n_draws, self.dof, float)
        )
        return Fit.bayesian(columns, fit.prior, fit.distribution, replace(draws, dof=dof), fit.run)

    def prior_draws(self, fit: Fit, options: Options, rng: np.random.Generator) -> Any:
        if (draws := super().prior_draws(fit, options, rng)) is None:
            return None
        if self.dof is not None:
            return replace(draws, dof=np.full(options.draws, self.dof, float))
        dof = _DOF_PRIOR.rvs(options.draws, rng)
        return replace(draws, dof=dof, others=draws.others | {"dof": ((), dof)})

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:

        terms = super().log_prior(fit, draws, options)
        return terms | {"dof": _DOF_PRIOR.logpdf(draws.dof)} if self.dof is None else terms
