"""Naive Bayes with a smooth density for each class and feature."""

from genclass.classifiers.labels import ClassPrior
from genclass.classifiers.naive_plug_in import NaivePlugIn


class KernelNB(NaivePlugIn):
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

    densities = "kernel"

    def __init__(
        self,
        *,
        bandwidth: str | float = "nrd0",
        adjust: float = 1.0,
        class_prior: ClassPrior = None,
        formula: str | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.adjust = adjust
        self.class_prior = class_prior
        self.formula = formula
