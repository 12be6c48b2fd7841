"""Regularised discriminant analysis, with the regularisation chosen or inferred."""

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.classifiers.discriminants import DiscriminantFunctions
from genclass.classifiers.parameters import named
from genclass.core.structure import PER_CLASS_FULL
from genclass.families.regularised.model import BayesianRegularised, Regularised, Share
from genclass.models.model import BayesianModel, Model
from genclass.models.warped import with_warp
from genclass.tables.labels import ClassPrior


@with_parameters
class RDA(DiscriminantFunctions):
    """Friedman's regularised discriminant analysis: between QDA, LDA and diagonal LDA.

    With class scatters S_k, their sum S, the divisors n_k and n, and the pooled variances D::

        C_k = ((1 − λ) S_k + λ S) / ((1 − λ) n_k + λ n)
        x | k ~ N(μ_k, (1 − γ) C_k + γ t_k D),   t_k = the mean of diag(C_k) / D

    So the features' units do not matter. (λ, γ) = (0, 0) is QDA, (1, 0) is LDA, and (1, 1) is
    diagonal LDA.

    Parameters
    ----------
    pooling, shrinkage : float in [0, 1] or "auto"
        λ and γ. "auto" takes the point of a grid with the least cross-validated log loss.
    class_prior, ddof, warp, formula
        As in `LDA`.

    Attributes
    ----------
    pooling_, shrinkage_ : float
        The values in use.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> gc.RDA().fit(X, y).predict(X.iloc[[0, 60, 120]]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    pooling: Share = "auto"
    shrinkage: Share = "auto"
    class_prior: ClassPrior = None
    ddof: float = 1
    warp: str | None = None
    formula: str | None = None

    pooling_ = named("pooling")
    shrinkage_ = named("shrinkage")

    def _model(self) -> Model:
        return with_warp(Regularised(self.pooling, self.shrinkage, self.ddof), self.warp)


class BayesianRDA(BayesianClassifier):
    """QDA whose covariances are drawn around a shared one, and that around a diagonal.

    ::

        μ_k | Σ_k ~ N(mean, Σ_k / mean_strength)
        Σ_k | Σ₀ ~ InverseWishart(d + 1 + s, s Σ₀)
        Σ₀ ~ InverseWishart(d + 1 + t, t · covariance)
        log(s − s₀), log(t − t₀) ~ N(log covariance_strength, 2²)

    A large s gives LDA, and a large t as well gives diagonal LDA. In `to_datatree`, Σ₀, s and t are
    `shared_cov`, `class_strength` and `shared_strength`. The floors s₀ and t₀ are 0.01. Unless
    `covariance_strength` is stated, they rise where features are heavy-tailed or are rare flags.

    Parameters
    ----------
    prior : ConjugatePrior, optional
        The four values above. By default `covariance_strength` is d + 1, and the others are those
        of `BayesianLDA`.
    class_prior, inference, draws, chains, random_state, warp, formula
        As in `BayesianLDA`.

    Attributes
    ----------
    pooling_, shrinkage_ : float
        The posterior means of s / (s + n/K) and t / (t + n): the weights on Σ₀ and on the diagonal,
        which play the parts of `RDA`'s two values.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.BayesianRDA().needs_sampling
    True
    """

    plug_in_form = RDA
    pooling_ = named("pooling")
    shrinkage_ = named("shrinkage")

    def _model(self) -> BayesianModel:
        return with_warp(BayesianRegularised(PER_CLASS_FULL, self._prior()), self.warp)
