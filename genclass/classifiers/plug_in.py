"""The plug-in form of the normal models."""

from dataclasses import replace
from numbers import Real

from genclass.classifiers.discriminants import DiscriminantFunctions
from genclass.classifiers.on_moments import MomentClassifier
from genclass.classifiers.parameters import NormalParameters
from genclass.core.columns import Columns
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError
from genclass.core.leave_one_out import left_out_plug_in
from genclass.core.moments import Moments
from genclass.core.plug_in.em import columns_in_use, plug_in_moments
from genclass.core.plug_in.estimates import Shrinkage, estimate
from genclass.core.rows import Array, Rows
from genclass.tables.labels import ClassPrior


class NormalPlugIn(DiscriminantFunctions, NormalParameters, MomentClassifier):
    """Normal class densities at the sample means and covariances."""

    densities_: Normal
    shrinkage: Shrinkage = None  # a parameter only where the covariance is full

    def __init__(
        self, *, class_prior: ClassPrior = None, ddof: float = 1, formula: str | None = None
    ) -> None:
        self.class_prior = class_prior
        self.ddof = ddof
        self.formula = formula

    def _check_parameters(self) -> None:
        check_ddof(self.ddof)
        if not (is_share(self.shrinkage) or self.shrinkage in (None, "auto")):
            raise ValueError(
                f"shrinkage must be None, 'auto' or a number in [0, 1], not {self.shrinkage!r}."
            )

    def _columns_from(self, moments: Moments) -> Columns:
        if self.structure.is_full and not self.shrinkage:
            return Columns.independent(moments)
        return Columns.varying(moments)

    def _densities_from(self, moments: Moments) -> Normal:
        unseen = (moments.count == 0) & (self.class_prior_ > 0)
        if unseen.any():
            raise NotEstimableError(
                "Class {label} has no rows, so its mean has no estimate. Use the Bayesian form.",
                int(unseen.argmax()),
            )
        return estimate(moments, self.ddof, self.shrinkage)

    def _fit_incomplete(self, rows: Rows) -> None:
        self._fit_class_prior(rows.class_count)
        self.columns_ = columns_in_use(rows, independent=not self.shrinkage)
        rows = replace(rows, X=self.columns_.take(rows.X))
        with self._naming_errors(self.columns_):
            moments = plug_in_moments(rows, self.structure, self.ddof, self.shrinkage)
            self.densities_ = self._densities_from(moments)

    def _left_out_log_density(self, rows: Rows) -> Array | None:
        if self.shrinkage or not hasattr(self, "moments_"):
            return None  # a row then changes the covariance by more than its outer product
        return left_out_plug_in(*self._in_use(rows), self.ddof)

    def normal(self) -> Normal:
        self._require_fitted()
        return self.densities_


def check_ddof(ddof: object) -> None:
    if ddof not in (0, 1):
        raise ValueError(
            f"ddof must be 1 (unbiased, as in R) or 0 (maximum likelihood), not {ddof!r}."
        )


def is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1
