"""Normal classes with priors on their means and covariances."""

from dataclasses import dataclass

import numpy as np

from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns
from genclass.core.errors import NotEstimableError, among, warn
from genclass.core.leave_one_out import left_out_conjugate
from genclass.core.moments import Moments
from genclass.core.plug_in.em import columns_in_use
from genclass.core.rows import Array, Rows
from genclass.models.elliptical import BayesianElliptical
from genclass.models.fit import Fit
from genclass.models.model import MomentModel, Options


@dataclass(frozen=True)
class BayesianNormal(BayesianElliptical, MomentModel):
    """The posterior is exact under a conjugate prior, if the moments suffice."""

    def columns(self, moments: Moments) -> Columns:
        return self.prior.columns if isinstance(self.prior, Earlier) else Columns.varying(moments)

    def incomplete_columns(self, rows: Rows) -> Columns:
        if isinstance(self.prior, Earlier):
            return self.prior.columns
        return columns_in_use(rows, independent=False)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        prior = self.choose_prior(moments, columns)
        if options.inference == "nuts" or self.why_not_exact:
            from genclass.mcmc.likelihoods import normal

            return self.by_nuts(prior, moments, [normal(moments)], columns, options)
        return Fit.bayesian(columns, *prior, prior[1].update(moments))

    def fit_incomplete(self, rows: Rows, options: Options) -> Fit:
        columns = self.incomplete_columns(rows)
        with among(columns.kept):
            rows = rows.on(columns.kept)
            incomplete = np.isnan(rows.X).any(axis=1)
            if not incomplete.any():  # only ignored columns have missing cells
                return self.estimate(self.moments(rows), columns, options)
            cause = f"{incomplete.sum():,} of {len(rows):,} rows have missing values"
            if options.inference == "exact":
                raise NotEstimableError(
                    f"{cause}, and a full covariance then has no exact posterior. Use "
                    "inference='auto' or 'nuts', or a diagonal model such as BayesianGaussianNB."
                )
            if isinstance(self.prior, ReferencePrior):
                self._require_proper(rows[~incomplete])
            moments = self.completed(rows).moments()
            if options.inference != "nuts" and not self.why_not_exact:
                warn(
                    f"{cause}, so the posterior is not conjugate: sampling it by NUTS, which takes "
                    "longer. Set inference='nuts' to do so without this notice."
                )
            from genclass.mcmc.likelihoods import normal_with_holes

            prior = self.choose_prior(moments, columns)
            likelihood = normal_with_holes(rows, self.structure)
            return self.by_nuts(prior, moments, likelihood, columns, options)

    def _require_proper(self, complete_rows: Rows) -> None:
        """An improper prior is safe only if the complete rows alone make the posterior proper."""
        try:
            self.prior.distribution(self.moments(complete_rows))
        except NotEstimableError as error:
            message = f"Counting only the complete rows: {error}"
            raise NotEstimableError(message, error.code, error.columns) from None

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if fit.has_draws:
            return super().left_out(fit, rows, options)
        if fit.moments is None or isinstance(self.prior, Earlier):
            return None
        stated = self.prior or ConjugatePrior()
        if isinstance(stated, ConjugatePrior):
            stated = stated.checked(rows.n_classes, fit.columns)
        return left_out_conjugate(fit.in_use(rows), fit.moments_in_use, stated)
