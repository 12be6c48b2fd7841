"""The plug-in form of naive Bayes on columns of several kinds."""

from collections.abc import Mapping
from typing import Any

from genclass.classifiers.naive import NaiveBayes, check_number
from genclass.classifiers.plug_in import check_ddof
from genclass.core.errors import NotEstimableError, listed
from genclass.core.moments import Moments
from genclass.core.naive.bandwidths import RULES, Bandwidth
from genclass.core.naive.by_kind import Estimator
from genclass.core.naive.product import Product
from genclass.core.naive.tallied import TalliedMoments
from genclass.core.rows import Array, Rows


class NaivePlugIn(NaiveBayes):
    """
    Attributes
    ----------
    bandwidths_ : array of shape (K, d)
        Of the kernel columns, after `adjust`, and NaN for the others.
    """

    bandwidth: str | float
    adjust: float
    smoothing: float = 1.0
    ddof: float = 1

    def _check_parameters(self) -> None:
        if not isinstance(self.bandwidth, str):
            check_number("bandwidth", self.bandwidth)
        elif self.bandwidth not in RULES:
            raise ValueError(
                f"bandwidth must be a number or one of {listed(RULES)}, not {self.bandwidth!r}."
            )
        check_number("adjust", self.adjust)
        check_number("smoothing", self.smoothing, zero=True)
        check_ddof(self.ddof)

    def _estimator(self) -> Estimator:
        rule = self.bandwidth if isinstance(self.bandwidth, str) else float(self.bandwidth)
        return Estimator(Bandwidth(rule, float(self.adjust)), float(self.smoothing), self.ddof)

    def _densities_from(self, moments: Moments) -> Product:
        assert isinstance(moments, TalliedMoments)
        if (unseen := (moments.count == 0) & (self.class_prior_ > 0)).any():
            raise NotEstimableError(
                "Class {label} has no rows, so its density has no estimate. Use the Bayesian form.",
                int(unseen.argmax()),
            )
        parts = {}
        for kind, columns in moments.by_kind().items():
            with self._naming_errors_in(kind):
                parts[kind] = self._estimator().densities(kind, columns)
        return Product(moments.kinds, parts)

    def _estimates(self) -> Mapping[str, Any]:
        return self.densities_.parts

    def _left_out_part(self, kind: str, rows: Rows, moments: TalliedMoments) -> Array | None:
        return self._estimator().left_out(kind, rows, moments)

    @property
    def bandwidths_(self) -> Array:
        # The twin from `plug_in()` has splines in place of kernels.
        return self._per_feature("kernel", lambda part: getattr(part, "bandwidths", float("nan")))
