"""Naive Bayes with a smooth density for each class and feature."""

from typing import Any, ClassVar

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.classifiers.parameters import per_feature
from genclass.families.naive.base import NaiveBayes
from genclass.families.naive.kernel.bandwidths import Bandwidth
from genclass.families.naive.model import BayesianProduct, Product
from genclass.tables.labels import ClassPrior


@with_parameters
class KernelNB(NaiveBayes):
    """Kernel naive Bayes: f_k(x) = Π_j mean_i N(x_j; x_ij, h²_kj), over the rows i of class k.

    The sums hold about ten digits at any distance from the data, with no grid and no floor.

    Parameters
    ----------
    bandwidth : "nrd0", "nrd", "SJ", "ucv", "bcv" or float
        The kernel's standard deviation h, as in R's `density`: a rule, applied to each class and
        feature, or a number in the data's units.
    adjust : float
        A factor on the bandwidth.
    class_prior : sequence, dict or "uniform", optional
        p(y); by default the class frequencies.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``.

    Attributes
    ----------
    bandwidths_ : array of shape (K, d)
        h, after `adjust`; NaN for an ignored column.

    Examples
    --------
    >>> import genclass as gc
    >>> model = gc.KernelNB(formula="Species ~ Petal.Width").fit(gc.datasets.iris())
    >>> model.bandwidths_.ravel().round(4)
    array([0.0307, 0.0814, 0.113 ])
    """

    bandwidth: str | float = "nrd0"
    adjust: float = 1.0
    class_prior: ClassPrior = None
    formula: str | None = None

    densities = "kernel"
    _dummy_codes_factors = True

    def _model(self) -> Product:
        bandwidth = Bandwidth(self.bandwidth, self.adjust)
        return Product.plug_in(self._stated_kinds(), bandwidth)


@with_parameters
class BayesianKernelNB(NaiveBayes, BayesianClassifier):
    """Naive Bayes with a log-spline density for each class and feature, sampled by NUTS.

    ::

        log f(x) = −(x − μ)² / 2σ² + Σ_m w_m · wave_m(x) − log Z
        (μ, σ²) as in BayesianGaussianNB,   w_m ~ N(0, τ²),   τ / roughness ~ Beta(1, 3)

    Each density has its own τ, which plays the part of a bandwidth. With few rows the predictive
    stays near `BayesianGaussianNB`'s; with more it follows skew, heavy tails and several modes.

    Parameters
    ----------
    roughness : float
        The largest τ: by how many nats the log density typically departs from the normal's.
    prior : ConjugatePrior, optional
        On μ, σ² and p(y); by default chosen from the data.
    class_prior, inference, draws, chains, random_state, formula
        As in `BayesianLDA`. There is no exact posterior.

    Attributes
    ----------
    roughness_ : array of shape (K, d)
        The posterior means of τ: near zero where the density is normal.
    prior_, posterior_, concentration_, inference_, convergence_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> model = gc.BayesianKernelNB(formula="Species ~ .", random_state=0).fit(iris)
    >>> model.predict(iris.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    roughness: float = 3.0
    warp: ClassVar[Any] = None  # type: ignore[misc]

    plug_in_form = KernelNB
    roughness_ = per_feature("roughness")
    densities = "kernel"
    _dummy_codes_factors = True

    def _model(self) -> BayesianProduct:
        return BayesianProduct.of(self._stated_kinds(), self._prior(), self.roughness)
