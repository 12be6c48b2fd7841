"""Normal classes at the sample means and covariances: LDA, QDA and their diagonal relatives."""

from dataclasses import replace
from typing import Any, ClassVar

from genclass.core.arithmetic import normalised
from genclass.core.checks import check_count
from genclass.core.columns import Columns, columns_in_use
from genclass.core.errors import NotEstimableError, among, counted
from genclass.core.latent.components import Components
from genclass.core.latent.start import as_extra_class
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import Shrinkage, estimate
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.normal.em import plug_in_moments
from genclass.families.normal.leave_one_out import left_out_plug_in, left_out_shrunk
from genclass.families.normal.leave_one_out_latent import left_out_of_expectation, moves_the_others
from genclass.models.checks import check_ddof, is_share_or_auto, require_rows
from genclass.models.fit import Fit
from genclass.models.model import MomentModel, Options
from genclass.models.unlabelled import unlabelled, warn_if_overruled

_FEW_ROWS = 100  # which are quick to refit exactly


@frozen
class NormalModel(MomentModel):
    """x | k ~ N(μ_k, Σ_k), with the Σ_k tied by `structure`."""

    structure: Structure
    ddof: float = 1
    shrinkage: Shrinkage = None  # of a full covariance toward its diagonal
    n_components: int | None = None  # Fisher's discriminants, along which alone the means differ

    takes_unlabelled: ClassVar[bool] = True

    def check(self) -> None:
        check_ddof(self.ddof)
        if not (self.shrinkage is None or is_share_or_auto(self.shrinkage)):
            raise ValueError(
                f"shrinkage must be None, 'auto' or a number in [0, 1], not {self.shrinkage!r}."
            )
        if self.n_components is not None:
            check_count("n_components", self.n_components)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        K, d = moments.mean.shape
        most = min(K - 1, d)
        count = self.n_components or most
        if count > most:
            raise NotEstimableError(
                f"n_components is {count}, but {K} classes and {d} features in use have only "
                f"{counted(most, 'discriminant')}. Lower it, or leave it out."
            )
        require_rows(moments, options.class_prior)
        normal = estimate(moments, self.ddof, self.shrinkage)
        if count == most:
            return Fit(normal, columns)
        return Fit(
            Fisher.of(normal, options.class_prior, count).reduced(), columns, unreduced=normal
        )

    def moments(self, rows: Rows) -> Moments:
        return Moments.of(rows, self.structure, tails=False) if len(rows) else super().moments(rows)

    def fit_incomplete(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(as_extra_class(rows, unlabelled(options)), self.structure.is_full)
        with among(columns.kept):
            rows = columns.rows(rows)
            more = unlabelled(options, columns)
            moments = plug_in_moments(
                rows, self.structure, self.ddof, self.shrinkage, more, options.rough
            )
            if more is None:
                return self.estimate(moments, columns, options)
            if more.concentration is not None:
                options = replace(options, class_prior=normalised(moments.count))
            fit = replace(self.estimate(moments, columns, options), count=moments.count)
        warn_if_overruled(fit, rows, options)
        return fit

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if fit.unreduced:
            return None
        if fit.moments is None:
            is_plain = not self.shrinkage and fit.count is None
            return left_out_after_em(fit, rows, self.structure, self.ddof) if is_plain else None
        if self.shrinkage:
            return left_out_shrunk(fit.in_use(rows), fit.moments_in_use, self.ddof, self.shrinkage)
        return left_out_plug_in(fit.in_use(rows), fit.moments_in_use, self.ddof)


def left_out_after_em(fit: Fit, rows: Rows, structure: Structure, ddof: float) -> Array | None:
    """By a downdate, if a row has next to no effect on what EM expects of the others."""
    rows = fit.in_use(rows)
    dof = fit.parameters.get("dof")
    is_small = len(rows) <= _FEW_ROWS or rows.class_count.min() < 5
    if is_small or moves_the_others(rows, structure, dof):
        return None
    estimates: Any = fit.densities
    components = Components.one_each(structure, rows.n_classes)
    return left_out_of_expectation(rows, components, estimates, ddof)
