"""Diagonal LDA in which most features do not differ between the classes, in both forms."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import stats

from genclass.core.bayes.posterior import Posterior
from genclass.core.checks import check_number, check_share
from genclass.core.columns import Columns
from genclass.core.elliptical import normal_log_density
from genclass.core.errors import NotEstimableError
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen
from genclass.families.centroids import spike_and_slab
from genclass.families.centroids import threshold as centroids
from genclass.families.centroids.anova import Anova
from genclass.families.centroids.spike_and_slab import SpikeAndSlab
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Model, MomentModel, Options

type Threshold = float | Literal["auto"]


@frozen
class Shrunken(Model):
    """Class means that a soft threshold moves toward the grand mean."""

    threshold: Threshold = "auto"

    def check(self) -> None:
        if self.threshold != "auto":
            check_number("threshold, unless it is 'auto',", self.threshold, zero=True)

    def fit(self, rows: Rows, options: Options) -> Fit:
        moments = Moments.of(rows, POOLED_DIAGONAL)
        columns = Columns.varying(moments)
        fitted = centroids.Centroids(Anova.of(moments.select(columns.kept)))
        threshold = self._stated
        if threshold is None:
            threshold = centroids.best_threshold(rows.on(columns.kept))
        chosen = {"threshold": threshold, "scores": fitted.scores(threshold)}
        return Fit(fitted.normal(threshold), columns, chosen=chosen)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        return centroids.left_out(fit.in_use(rows), self._stated)

    @property
    def _stated(self) -> float | None:
        return None if self.threshold == "auto" else float(self.threshold)


@frozen
class BayesianShrunken(BayesianModel, MomentModel):
    """A spike-and-slab prior on the differences between the class means."""

    share: float | None = None
    width: float | None = None

    structure = POOLED_DIAGONAL

    def check(self) -> None:
        if self.share is not None:
            check_share("share", self.share, 0.05)
        if self.width is not None:
            check_number("width", self.width)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        if options.inference == "gibbs":
            raise ValueError("This posterior is exact, and has no Gibbs sampler. Use 'auto'.")
        if len(few := np.flatnonzero(moments.cells.sum(axis=0) <= 1)):
            raise NotEstimableError(
                "The rows that have {columns} count as at most one, which is too few for a "
                "variance. Weights count as repeated rows, so scale them up.",
                columns=few,
            )
        exact = SpikeAndSlab.of(moments, self.share, self.width)
        posterior: Posterior = exact
        run = None
        if options.inference == "nuts":
            from genclass.families.centroids.statement import sample

            posterior, run = sample(moments, exact.share, exact.width, options.nuts())
        chosen = {"share": exact.share, "width": exact.width}
        return replace(Fit.bayesian(columns, "spike and slab", None, posterior, run), chosen=chosen)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        return spike_and_slab.left_out(fit.in_use(rows), self.share, self.width)

    def importance_terms(self, fit: Fit, rows: Rows, options: Options) -> Any:
        return iter(())  # also after NUTS, `left_out` has the whole in closed form

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.centroids.statement import observe

        observe(fit.chosen["share"], fit.chosen["width"], fit.in_use(rows))

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        """That of "mu" is the density of the K − 1 contrasts of each included feature."""
        included = draws.others["included"][1]
        variances = draws.covariances[:, 0]
        K = draws.means.shape[1]
        slab = fit.chosen["width"] ** 2 * variances
        contrasts = normal_log_density(
            K * draws.means.var(axis=1) / slab, (K - 1) * np.log(slab), K - 1
        )
        return {
            "included": stats.bernoulli.logpmf(included, fit.chosen["share"]).sum(axis=1),
            "cov": -np.log(variances).sum(axis=1),
            "mu": (included * contrasts).sum(axis=1),
        }
