"""Independent features with a smooth density each: kernel sums, or log-splines with a prior."""

from functools import partial
from typing import Any

from genclass.core.bayes.priors import stated_prior
from genclass.core.checks import check_number
from genclass.core.columns import Columns
from genclass.core.default_prior.choice import complete
from genclass.core.errors import listed
from genclass.core.plug_in.estimates import require_cells
from genclass.core.resources import require_memory
from genclass.core.rows import Array, Rows
from genclass.core.values import frozen
from genclass.families.naive.discrete.model import ColumnModel
from genclass.families.naive.kernel.bandwidths import RULES, Bandwidth
from genclass.families.naive.kernel.densities import KernelDensities
from genclass.families.naive.kernel.spline_fit import SplinePrior
from genclass.families.naive.kernel.splines import N_WAVES
from genclass.families.naive.tallied import NAIVE
from genclass.families.normal.leave_one_out import left_out_conjugate
from genclass.models.checks import require_conjugate
from genclass.models.fit import Fit
from genclass.models.model import BayesianModel, Options


@frozen
class Kernels(ColumnModel):
    """f_k(x) = mean_i N(x; x_i, h²), over the rows i of class k."""

    bandwidth: Bandwidth

    def check(self) -> None:
        if not isinstance(rule := self.bandwidth.rule, str):
            check_number("bandwidth", rule)
        elif rule not in RULES:
            raise ValueError(f"bandwidth must be a number or one of {listed(RULES)}, not {rule!r}.")
        check_number("adjust", self.bandwidth.adjust)

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        require_cells(moments)
        return Fit(KernelDensities.of(moments, self.bandwidth), columns)


@frozen
class Splines(BayesianModel, ColumnModel):
    """A normal's log density plus a smooth curve, of at most this `roughness`."""

    roughness: float
    prior: Any = None  # on the normal
    dimension: str = "feature"  # in PyMC

    def check(self) -> None:
        check_number("roughness", self.roughness)
        require_conjugate(
            self.prior, "With kernel columns,", "For another, change the model from to_pymc."
        )

    why_not_exact = "a kernel density"

    def estimate(self, moments: Any, columns: Columns, options: Options) -> Fit:
        stated = stated_prior(self.prior, len(moments.count), columns)
        require_memory(
            10 * options.chains * options.draws * moments.mean.size * (N_WAVES + 3),
            f"NUTS on {moments.mean.size:,} smooth densities",
            "Use KernelNB, BayesianGaussianNB or fewer features.",
        )
        from genclass.families.naive.kernel.statement import sample_splines

        prior = complete(stated, moments)
        normal = prior.distribution(NAIVE, *moments.mean.shape)
        splines = SplinePrior.around(moments, normal, float(self.roughness))
        settings = options.nuts(seed=options.seed + 1, target_accept=0.9)
        return Fit.bayesian(
            columns, prior, splines, *sample_splines(splines, splines.binned(moments), settings)
        )

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array:
        """The row's effect on the prior of μ and σ², as the normal model measures it."""
        normal = partial(left_out_conjugate, fit.in_use(rows), fit.moments_in_use)
        return normal(stated_prior(self.prior, rows.n_classes, fit.columns)) - normal(fit.prior)

    def log_prior(self, fit: Fit, draws: Any, options: Options) -> dict[str, Array]:
        return fit.distribution.log_density_of(draws)

    def observe(self, fit: Fit, rows: Rows, options: Options) -> None:
        from genclass.families.naive.kernel.statement import observe_splines

        observe_splines(fit.distribution, self.dimension)
