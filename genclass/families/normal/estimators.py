"""The six normal models, each plug-in estimator beside its Bayesian twin."""

from typing import Any, ClassVar

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.classifiers.discriminants import (
    DiscriminantFunctions,
    FisherDiscriminants,
)
from genclass.core.plug_in.estimates import Shrinkage
from genclass.core.structure import PER_CLASS_FULL, POOLED_DIAGONAL, POOLED_FULL, Structure
from genclass.families.normal.bayesian_model import BayesianNormal
from genclass.families.normal.model import NormalModel
from genclass.models.model import BayesianModel, Model
from genclass.models.warped import with_warp
from genclass.tables.labels import ClassPrior


def _bayesian_normal(self: Any) -> BayesianModel:
    """The `_model` of every Bayesian classifier here: they differ only in their `structure`."""
    return with_warp(BayesianNormal(self.structure, self._prior()), self.warp)


@with_parameters
class IndependentFeatures(DiscriminantFunctions):
    """The constructor and the model that the diagonal and isotropic plug-ins share."""

    class_prior: ClassPrior = None
    ddof: float = 1
    warp: str | None = None
    formula: str | None = None

    structure: ClassVar[Structure]

    def _model(self) -> Model:
        return with_warp(NormalModel(self.structure, self.ddof), self.warp)


@with_parameters
class LDA(FisherDiscriminants, DiscriminantFunctions):
    """Linear discriminant analysis: x | k ~ N(μ_k, Σ), with one Σ for all classes.

    Parameters
    ----------
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default, the class frequencies.
    ddof : {1, 0}
        1 divides the scatter by n − K, as R does; 0 gives maximum likelihood, as scikit-learn does.
    shrinkage : float in [0, 1] or "auto", optional
        The weight on the covariance's diagonal. "auto" takes the oracle-approximating one (OAS).
    n_components : int, optional
        Keep that many of Fisher's discriminants, in `transform` and in prediction.
    warp : "auto", optional
        First bring each feature nearer to normal, by a monotone transform that `warp_` shows.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : arrays of shape (K,)
        The sorted labels, their rows, and p(y).
    means_ : array of shape (K, d)
        The μ_k, in the order of `features_`.
    covariance_, variances_ : arrays of shape (d, d) and (d,)
        Σ and its diagonal.
    coef_, intercept_ : arrays of shape (K, d) and (K,)
        The linear discriminants less their mean over the classes.
    weights_, constants_ : arrays of shape (K, d) and (K,)
        The textbook's w_k = Σ⁻¹μ_k and w_k0 = −½ μ_kᵀΣ⁻¹μ_k + log π_k.
    scalings_, explained_variance_ratio_ : arrays of shape (d, r) and (r,)
        The coefficients of Fisher's discriminants, and their proportions of trace.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.LDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior: ClassPrior = None
    ddof: float = 1
    shrinkage: Shrinkage = None
    n_components: int | None = None
    warp: str | None = None
    formula: str | None = None

    structure = POOLED_FULL

    def _model(self) -> Model:
        return with_warp(
            NormalModel(self.structure, self.ddof, self.shrinkage, self.n_components), self.warp
        )


class BayesianLDA(FisherDiscriminants, BayesianClassifier):
    """LDA with priors on μ_k, Σ and p(y). Its predictive is a multivariate t per class.

    Parameters
    ----------
    prior : ConjugatePrior, ReferencePrior, LKJPrior or function, optional
        By default, a conjugate prior chosen from the data. Or an earlier fit's `posterior_`.
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default it has a Dirichlet posterior.
    inference : {"auto", "exact", "gibbs", "nuts"}
        "auto" is exact if it can be. Otherwise it takes Gibbs sampling if the prior is conjugate,
        and else NUTS.
    draws, chains : int
        Draws per chain, and chains, for a sampler and for intervals.
    random_state : int, optional
        Makes the draws repeatable.
    warp : "auto", optional
        First bring each feature nearer to normal, by a monotone transform that `warp_` shows.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Attributes
    ----------
    means_, covariance_, variances_, class_prior_
        As in `LDA`: their posterior means.
    coef_, intercept_, weights_, constants_, scalings_, explained_variance_ratio_
        As in `LDA`, at those means.
    prior_ : prior object
        The prior, with the parts that were chosen from the data.
    posterior_ : object
        If it is exact, it can be the `prior` of the next study.
    concentration_ : array of shape (K,), or None
        The Dirichlet posterior of p(y), unless that is fixed.
    inference_ : "exact", "gibbs" or "nuts"
        How the posterior was computed. After sampling, `convergence_` has the checks.
    seed_ : int
        The seed of every draw from this fit.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    plug_in_form = LDA
    structure = LDA.structure
    _model = _bayesian_normal


@with_parameters
class QDA(DiscriminantFunctions):
    """Quadratic discriminant analysis: x | k ~ N(μ_k, Σ_k).

    Parameters
    ----------
    class_prior : sequence, dict or "uniform", optional
        Fixed p(y). By default, the class frequencies.
    ddof : {1, 0}
        1 divides the scatter by n_k − 1, as R does; 0 is maximum likelihood, as in scikit-learn.
    shrinkage : float in [0, 1] or "auto", optional
        The weight on the covariance's diagonal. "auto" takes the oracle-approximating one (OAS).
    warp : "auto", optional
        First bring each feature nearer to normal, by a monotone transform that `warp_` shows.
    formula : str, optional
        Such as ``"Species ~ Petal.Width + Petal.Length"``; X is then a frame of the raw columns.

    Attributes
    ----------
    means_ : array of shape (K, d)
        The μ_k.
    covariance_, variances_ : arrays of shape (K, d, d) and (K, d)
        The Σ_k and their diagonals.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.QDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior: ClassPrior = None
    ddof: float = 1
    shrinkage: Shrinkage = None
    warp: str | None = None
    formula: str | None = None

    structure = PER_CLASS_FULL

    def _model(self) -> Model:
        return with_warp(NormalModel(self.structure, self.ddof, self.shrinkage), self.warp)


class BayesianQDA(BayesianClassifier):
    """QDA with priors on μ_k, Σ_k and p(y). By default each Σ_k is centred on the pooled one.

    The parameters are those of `BayesianLDA`.

    Attributes
    ----------
    means_, variances_, covariance_
        As in `QDA`: their posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianQDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    plug_in_form = QDA
    structure = QDA.structure
    _model = _bayesian_normal


class DiagonalLDA(IndependentFeatures):
    """LDA with independent features: x_j | k ~ N(μ_kj, σ²_j).

    The parameters `class_prior`, `ddof`, `warp` and `formula` are those of `LDA`.

    Attributes
    ----------
    means_, variances_ : arrays of shape (K, d) and (d,)
        The μ_kj and σ²_j. `covariance_` is the diagonal matrix.
    coef_, intercept_, weights_, constants_
        The linear discriminants, as in `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.DiagonalLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = POOLED_DIAGONAL


class BayesianDiagonalLDA(BayesianClassifier):
    """Diagonal LDA with priors on μ_kj, σ²_j and p(y). Its predictive is a product of t densities.

    The parameters are those of `BayesianLDA`.

    Attributes
    ----------
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `DiagonalLDA`, at the posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianDiagonalLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    plug_in_form = DiagonalLDA
    structure = DiagonalLDA.structure
    _model = _bayesian_normal


class GaussianNB(IndependentFeatures):
    """Normal naive Bayes: x_j | k ~ N(μ_kj, σ²_kj), independently over the features.

    The parameters `class_prior`, `ddof`, `warp` and `formula` are those of `QDA`.

    Attributes
    ----------
    means_, variances_ : arrays of shape (K, d)
        The μ_kj and σ²_kj. `covariance_` has the diagonal matrices.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.GaussianNB().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=False, shape="diagonal")


class BayesianGaussianNB(BayesianClassifier):
    """Naive Bayes with priors on μ_kj, σ²_kj and p(y). Its predictive is a product of t densities.

    The parameters are those of `BayesianLDA`.

    Attributes
    ----------
    means_, variances_, covariance_
        As in `GaussianNB`: their posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianGaussianNB().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    plug_in_form = GaussianNB
    structure = GaussianNB.structure
    _model = _bayesian_normal


class IsotropicLDA(IndependentFeatures):
    """LDA with one variance: x | k ~ N(μ_k, σ²I). The features must share a unit.

    The parameters `class_prior`, `ddof`, `warp` and `formula` are those of `LDA`.

    Attributes
    ----------
    means_, variances_ : arrays of shape (K, d) and (d,)
        The μ_k, and σ² for every feature. `covariance_` is σ²I.
    coef_, intercept_, weights_, constants_
        The linear discriminants, as in `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.IsotropicLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    structure = Structure(pooled=True, shape="isotropic")


class BayesianIsotropicLDA(BayesianClassifier):
    """Isotropic LDA with priors on μ_k, σ² and p(y).

    The parameters are those of `BayesianLDA`.

    Attributes
    ----------
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `IsotropicLDA`, at the posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianIsotropicLDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    plug_in_form: ClassVar[Any] = IsotropicLDA
    structure = IsotropicLDA.structure
    _model = _bayesian_normal


@with_parameters
class MinimumDistance(IndependentFeatures):
    """The nearest class mean: isotropic LDA with equal class probabilities.

    The parameters `ddof`, `warp` and `formula` are those of `LDA`.

    Attributes
    ----------
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `IsotropicLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.MinimumDistance().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior: ClassVar[Any] = "uniform"  # type: ignore[misc]

    structure = IsotropicLDA.structure


@with_parameters
class BayesianMinimumDistance(BayesianIsotropicLDA):
    """Bayesian isotropic LDA with equal class probabilities.

    The parameters are those of `BayesianLDA`, without `class_prior`.

    Attributes
    ----------
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `IsotropicLDA`, at the posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.BayesianMinimumDistance().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    class_prior: ClassVar[Any] = "uniform"  # type: ignore[misc]

    plug_in_form = MinimumDistance
