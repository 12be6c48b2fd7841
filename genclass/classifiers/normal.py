"""The six normal models, each plug-in estimator beside its Bayesian twin."""

from numbers import Integral
from typing import Any

from genclass.classifiers.base import Seed
from genclass.classifiers.bayesian import Inference
from genclass.classifiers.discriminants import FisherDiscriminants
from genclass.classifiers.normal_bayes import NormalBayes
from genclass.classifiers.plug_in import NormalPlugIn
from genclass.core.elliptical import Normal
from genclass.core.errors import NotEstimableError
from genclass.core.moments import Moments
from genclass.core.plug_in.estimates import Shrinkage
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array, Rows
from genclass.core.structure import Structure
from genclass.tables.labels import ClassPrior


class LDA(FisherDiscriminants, NormalPlugIn):
    """Linear discriminant analysis: x | k ~ N(μ_k, Σ), with one Σ for all classes.

    Parameters
    ----------
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default, the class frequencies.
    ddof : {1, 0}
        1 divides the scatter by n − K, as R does; 0 gives maximum likelihood, as scikit-learn does.
    shrinkage : float in [0, 1] or "auto", optional
        The weight on the covariance's diagonal. "auto" chooses it by the OAS rule.
    n_components : int, optional
        Keep that many of Fisher's discriminants, in `transform` and in prediction.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.LDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="full")
    class_means_: Array | None = None  # kept only if `n_components` has moved those of `densities_`

    def __init__(
        self,
        *,
        class_prior: ClassPrior = None,
        ddof: float = 1,
        shrinkage: Shrinkage = None,
        n_components: int | None = None,
        formula: str | None = None,
    ) -> None:
        self.class_prior = class_prior
        self.ddof = ddof
        self.shrinkage = shrinkage
        self.n_components = n_components
        self.formula = formula

    def _check_parameters(self) -> None:
        super()._check_parameters()
        count = self.n_components
        if not (count is None or (isinstance(count, Integral) and count >= 1)):
            raise ValueError(f"n_components must be a positive whole number, not {count!r}.")

    def _densities_from(self, moments: Moments) -> Normal:
        K, d = moments.mean.shape
        most = min(K - 1, d)
        count = self.n_components or most
        if count > most:
            raise NotEstimableError(
                f"n_components is {count}, but {K} classes and {d} features in use have only "
                f"{most} discriminant{'s' * (most > 1)}. Lower it, or leave it out."
            )
        normal = super()._densities_from(moments)
        self.class_means_ = None if count == most else normal.means
        return normal if count == most else Fisher.of(normal, self.class_prior_, count).reduced()

    def _left_out_log_density(self, rows: Rows) -> Array | None:
        return super()._left_out_log_density(rows) if self.class_means_ is None else None

    def normal(self) -> Normal:
        normal = super().normal()
        return normal if self.class_means_ is None else Normal(self.class_means_, normal.matrices)


class BayesianLDA(FisherDiscriminants, NormalBayes):
    """LDA with priors on μ_k, Σ and p(y). Its predictive is a multivariate t per class.

    Parameters
    ----------
    prior : ConjugatePrior, ReferencePrior, LKJPrior or function, optional
        By default, a conjugate prior chosen from the data.
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default it has a Dirichlet posterior.
    inference : {"auto", "exact", "nuts"}
        "auto" is exact wherever the posterior is conjugate.
    draws, chains : int
        Draws per chain, and chains, for NUTS and for intervals.
    random_state : int, optional
        Makes the draws repeatable.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="full")


class QDA(NormalPlugIn):
    """Quadratic discriminant analysis: x | k ~ N(μ_k, Σ_k).

    Parameters
    ----------
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default, the class frequencies.
    ddof : {1, 0}
        1 divides the scatter by n_k − 1, as R does; 0 is maximum likelihood, as in scikit-learn.
    shrinkage : float in [0, 1] or "auto", optional
        The weight on the covariance's diagonal. "auto" chooses it by the OAS rule.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.QDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=False, shape="full")

    def __init__(
        self,
        *,
        class_prior: ClassPrior = None,
        ddof: float = 1,
        shrinkage: Shrinkage = None,
        formula: str | None = None,
    ) -> None:
        self.class_prior = class_prior
        self.ddof = ddof
        self.shrinkage = shrinkage
        self.formula = formula


class BayesianQDA(NormalBayes):
    """QDA with priors on μ_k, Σ_k and p(y). By default each Σ_k is centred on the pooled one.

    The parameters are those of `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianQDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=False, shape="full")


class DiagonalLDA(NormalPlugIn):
    """LDA with independent features: x_j | k ~ N(μ_kj, σ²_j).

    The parameters `class_prior`, `ddof` and `formula` are those of `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.DiagonalLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="diagonal")


class BayesianDiagonalLDA(NormalBayes):
    """Diagonal LDA with priors on μ_kj, σ²_j and p(y). Its predictive is a product of t densities.

    The parameters are those of `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianDiagonalLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="diagonal")


class GaussianNB(NormalPlugIn):
    """Normal naive Bayes: x_j | k ~ N(μ_kj, σ²_kj), independently over the features.

    The parameters `class_prior`, `ddof` and `formula` are those of `QDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.GaussianNB().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=False, shape="diagonal")


class BayesianGaussianNB(NormalBayes):
    """Naive Bayes with priors on μ_kj, σ²_kj and p(y). Its predictive is a product of t densities.

    The parameters are those of `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianGaussianNB().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=False, shape="diagonal")


class IsotropicLDA(NormalPlugIn):
    """LDA with one variance: x | k ~ N(μ_k, σ²I). The features must share a unit.

    The parameters `class_prior`, `ddof` and `formula` are those of `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.IsotropicLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="isotropic")


class BayesianIsotropicLDA(NormalBayes):
    """Isotropic LDA with priors on μ_k, σ² and p(y).

    The parameters are those of `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianIsotropicLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="isotropic")


class MinimumDistance(IsotropicLDA):
    """The nearest class mean: isotropic LDA with equal class probabilities.

    The parameters `ddof` and `formula` are those of `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.MinimumDistance().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior = "uniform"

    def __init__(
        self,
        *,
        ddof: float = 1,
        formula: str | None = None,
    ) -> None:
        self.ddof = ddof
        self.formula = formula


class BayesianMinimumDistance(BayesianIsotropicLDA):
    """Bayesian isotropic LDA with equal class probabilities.

    The parameters are those of `BayesianLDA`, without `class_prior`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianMinimumDistance().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior = "uniform"

    def __init__(
        self,
        *,
        prior: Any = None,
        inference: Inference = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Seed = None,
        formula: str | None = None,
    ) -> None:
        self.prior = prior
        self.inference = inference
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.formula = formula
