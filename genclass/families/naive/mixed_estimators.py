"""Naive Bayes for tables whose columns are of several kinds."""

from typing import Any, ClassVar

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.classifiers.parameters import per_feature
from genclass.families.naive.base import Kinds, NaiveBayes
from genclass.families.naive.kernel.bandwidths import Bandwidth
from genclass.families.naive.model import BayesianProduct, Product
from genclass.tables.labels import ClassPrior


@with_parameters
class MixedNB(NaiveBayes):
    """Naive Bayes with a normal, kernel, categorical or Poisson density for each column.

    ::

        normal        N(x; mean, variance)
        kernel        mean_i N(x; x_i, h²)
        categorical   (rows at level x + smoothing) / (rows + smoothing · levels)
        poisson       Poisson(x; mean)

    A missing cell is skipped, in training and at prediction. So is a level not seen in training,
    with a warning.

    Parameters
    ----------
    densities : dict or str, optional
        ``{column: "normal", "kernel", "categorical" or "poisson"}``, by name or position, or one
        kind for all. Other columns go by type: text, categories, booleans and columns of 0 and
        1 are categorical, and other numbers are normal.
    smoothing : float
        Laplace's count, added to every level in every class.
    bandwidth, adjust
        For kernel columns, as in `KernelNB`.
    ddof : 0 or 1
        For normal columns: the variance divides by the class's rows less this.
    class_prior : sequence, dict or "uniform", optional
        p(y); by default the class frequencies.
    formula : str, optional
        Such as ``"species ~ . - sex"``. Factors stay whole.

    Attributes
    ----------
    kinds_ : dict
        Each feature's kind.
    means_, variances_, bandwidths_, rates_ : array of shape (K, d)
        NaN for the columns of other kinds.
    level_probabilities_ : dict of frames
        For each categorical column, with a row per class and a column per level.

    Examples
    --------
    >>> import genclass as gc
    >>> model = gc.MixedNB(formula="species ~ island + body_mass_g").fit(gc.datasets.penguins())
    >>> model.kinds_
    {'island': 'categorical', 'body_mass_g': 'normal'}
    >>> model.level_probabilities_["island"].loc["Gentoo"].round(3).tolist()
    [0.984, 0.008, 0.008]
    """

    densities: Kinds = None
    smoothing: float = 1.0
    bandwidth: str | float = "nrd0"
    adjust: float = 1.0
    ddof: float = 1
    class_prior: ClassPrior = None
    formula: str | None = None

    def _model(self) -> Product:
        bandwidth = Bandwidth(self.bandwidth, self.adjust)
        return Product.plug_in(self._stated_kinds(), bandwidth, self.smoothing, self.ddof)


@with_parameters
class BayesianMixedNB(NaiveBayes, BayesianClassifier):
    """`MixedNB` with priors. The posterior is exact, unless a column is of kind "kernel".

    ::

        normal        as in BayesianGaussianNB        predictive: Student's t
        categorical   θ ~ Dirichlet(smoothing)        predictive: the smoothed frequency
        poisson       λ ~ Gamma(1, 1 / overall mean)  predictive: negative binomial
        kernel        as in BayesianKernelNB          by NUTS

    Parameters
    ----------
    densities : dict or str, optional
        As in `MixedNB`.
    smoothing : float
        The Dirichlet prior's count for each level.
    roughness : float
        For kernel columns, as in `BayesianKernelNB`.
    prior : prior object, optional
        For the normal and kernel columns and p(y); by default chosen from the data. A value per
        feature may cover all the columns, or only those of the kind.
    class_prior, inference, draws, chains, random_state, formula
        As in `BayesianLDA`.

    Attributes
    ----------
    kinds_, means_, variances_, rates_, level_probabilities_
        As in `MixedNB`, at the posterior means.
    roughness_ : array of shape (K, d)
        For kernel columns, as in `BayesianKernelNB`.
    prior_ : dict
        The prior of each kind of column.
    posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> penguins = gc.datasets.penguins()
    >>> model = gc.BayesianMixedNB(formula="species ~ .").fit(penguins)
    >>> model.inference_, model.predict(penguins.iloc[[0, 200, 300]]).tolist()
    ('exact', ['Adelie', 'Gentoo', 'Chinstrap'])
    """

    densities: Kinds = None
    smoothing: float = 1.0
    roughness: float = 3.0
    warp: ClassVar[Any] = None  # type: ignore[misc]

    plug_in_form = MixedNB
    roughness_ = per_feature("roughness")

    def _model(self) -> BayesianProduct:
        return BayesianProduct.of(
            self._stated_kinds(), self._prior(), self.roughness, self.smoothing
        )
