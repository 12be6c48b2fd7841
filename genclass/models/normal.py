"""Normal classes at the sample means and covariances: LDA, QDA and their diagonal relatives."""

from dataclasses import dataclass
from numbers import Integral

from genclass.core.columns import Columns
from genclass.core.errors import NotEstimableError, among
from genclass.core.leave_one_out import left_out_plug_in
from genclass.core.moments import Moments
from genclass.core.plug_in.em import columns_in_use, plug_in_moments
from genclass.core.plug_in.estimates import Shrinkage, estimate
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.models.checks import check_ddof, is_share_or_auto, require_rows
from genclass.models.fit import Fit
from genclass.models.model import MomentModel, Options


@dataclass(frozen=True)
class NormalModel(MomentModel):
    """x | k ~ N(μ_k, Σ_k), with the Σ_k tied by `structure`."""

    structure: Structure
    ddof: float = 1
    shrinkage: Shrinkage = None  # of a full covariance toward its diagonal
    n_components: int | None = None  # Fisher's discriminants, along which alone the means differ

    def check(self) -> None:
        check_ddof(self.ddof)
        if not (self.shrinkage is None or is_share_or_auto(self.shrinkage)):
            raise ValueError(
                f"shrinkage must be None, 'auto' or a number in [0, 1], not {self.shrinkage!r}."
            )
        count = self.n_components
        if not (count is None or (isinstance(count, Integral) and count >= 1)):
            raise ValueError(f"n_components must be a positive whole number, not {count!r}.")

    def columns(self, moments: Moments) -> Columns:
        if self.structure.is_full and not self.shrinkage:
            return Columns.independent(moments)
        return Columns.varying(moments)

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        K, d = moments.mean.shape
        most = min(K - 1, d)
        count = self.n_components or most
        if count > most:
            raise NotEstimableError(
                f"n_components is {count}, but {K} classes and {d} features in use have only "
                f"{most} discriminant{'s' * (most > 1)}. Lower it, or leave it out."
            )
        require_rows(moments, options.class_prior)
        normal = estimate(moments, self.ddof, self.shrinkage)
        if count == most:
            return Fit(normal, columns)
        return Fit(
            Fisher.of(normal, options.class_prior, count).reduced(), columns, unreduced=normal
        )

    def fit_incomplete(self, rows: Rows, options: Options) -> Fit:
        columns = columns_in_use(rows, independent=not self.shrinkage)
        with among(columns.kept):
            rows = rows.on(columns.kept)
            moments = plug_in_moments(rows, self.structure, self.ddof, self.shrinkage)
            return self.estimate(moments, columns, options)

    def left_out(self, fit: Fit, rows: Rows, options: Options) -> Array | None:
        if self.shrinkage or fit.unreduced or fit.moments is None:
            return None  # a row then changes the covariance by more than its outer product
        return left_out_plug_in(fit.in_use(rows), fit.moments_in_use, self.ddof)
