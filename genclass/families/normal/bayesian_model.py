"""Normal classes with priors on their means and covariances."""

from functools import partial

from genclass.core.bayes.earlier import Earlier
from genclass.core.bayes.priors import ConjugatePrior, ReferencePrior
from genclass.core.columns import Columns, columns_in_use
from genclass.core.errors import NotEstimableError, among
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.gibbs import Gibbs
from genclass.core.latent.start import as_extra_class
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.values import frozen
from genclass.families.normal.elliptical_model import BayesianElliptical
from genclass.families.normal.leave_one_out import left_out_conjugate
from genclass.models.fit import Fit
from genclass.models.gibbs import by_gibbs
from genclass.models.model import MomentModel, Options
from genclass.models.unlabelled import unlabelled


@frozen
class BayesianNormal(BayesianElliptical, MomentModel):
    """The posterior is exact under a conjugate prior, if the moments suffice."""

    def columns(self, moments: Moments) -> Columns:
        return self.prior.columns if isinstance(self.prior, Earlier) else super().columns(moments)

    def incomplete_columns(self, rows: Rows) -> Columns:
        if isinstance(self.prior, Earlier):
            return self.prior.columns
        return columns_in_use(rows, self.structure.is_full)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        prior = self.choose_prior(moments, columns)
        if options.inference != "nuts" and not self.why_not_exact:
            return Fit.bayesian(columns, *prior, prior[1].update(moments))
        latent = LatentRows.of_moments(moments)
        if self.takes_gibbs(latent, options):
            nothing = Completion(latent.components, moments, latent.rows)
            start = partial(self.first_state, nothing, prior[1])
            return by_gibbs(Gibbs(latent, self.is_hierarchical), start, prior, columns, options)
        from genclass.families.normal.statement.likelihoods import normal

        return self.by_nuts(prior, moments, [normal(moments)], columns, options)

    def fit_incomplete(self, rows: Rows, options: Options) -> Fit:
        columns = self.incomplete_columns(as_extra_class(rows, unlabelled(options)))
        with among(columns.kept):
            rows = columns.rows(rows)
            latent = self.latent(rows, columns, options)
            if not len(latent.open):  # only ignored columns have missing cells
                return self.estimate(self.moments(rows), columns, options)
            if options.inference == "exact":
                raise NotEstimableError(_why_not_exact(latent))
            if isinstance(self.prior, ReferencePrior):
                self._require_proper(rows[~latent.is_latent])
            return self.fit_latent(latent, columns, options)

    def _require_proper(self, complete_rows: Rows) -> None:
        """An improper prior is safe only if the complete rows alone make the posterior proper."""
        none = Moments.empty(self.structure, complete_rows.n_classes, complete_rows.n_features)
        try:
            self.prior.distribution(self.moments(complete_rows) if len(complete_rows) else none)
        except NotEstimableError as error:
            message = f"Counting only the complete rows: {error}"
            raise NotEstimableError(message, error.code, error.columns) from None

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if fit.run:
            return super().left_out(fit, rows, options)
        if fit.moments is None:
            return None
        stated = self.prior or ConjugatePrior()
        if self.choice_is_settled(*rows.X.shape):
            stated = fit.distribution
        elif isinstance(stated, ConjugatePrior):
            stated = stated.checked(rows.n_classes, fit.columns)
        return left_out_conjugate(fit.in_use(rows), fit.moments_in_use, stated)


def _why_not_exact(latent: LatentRows) -> str:
    if latent.unlabelled is not None:
        return "With unlabelled rows there is no exact posterior. Use inference='auto'."
    return (
        f"{len(latent.open):,} of {len(latent.rows):,} rows have missing values, and a full "
        "covariance then has no exact posterior. Use inference='auto', or a diagonal model such "
        "as BayesianGaussianNB."
    )
