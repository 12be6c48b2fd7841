"""Discriminant analysis that outliers hardly move."""

from genclass.classifiers import parameters
from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import with_parameters
from genclass.classifiers.parameters import FromFit, named
from genclass.core.structure import Structure
from genclass.families.student.model import BayesianStudent, StudentModel
from genclass.models.model import BayesianModel, Model
from genclass.models.warped import with_warp
from genclass.tables.labels import ClassPrior


@with_parameters
class StudentDA(GenerativeClassifier):
    """Multivariate t classes, x | k ~ t_ν(μ_k, Σ_k), fitted by EM.

    A row at squared distance δ from its class counts (ν + d) / (ν + δ) times in the estimates.

    Parameters
    ----------
    dof : float, optional
        ν, which the classes share. By default it is estimated, between 1 and 1,000. As it grows,
        the model tends to `LDA` or `QDA`.
    pooled : bool
        Whether the classes share one scale matrix.
    ddof : {1, 0}
        0 gives maximum likelihood; 1 multiplies that scale by n / (n − K) or n_k / (n_k − 1).
    class_prior, warp, formula
        As in `LDA`.

    Attributes
    ----------
    dof_ : float
        The degrees of freedom ν.
    scale_ : array of shape (d, d) if the classes share it, else (K, d, d)
        The scale matrix. `covariance_` is ν / (ν − 2) times this, and infinite if ν ≤ 2.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> X.iloc[0] = 999.0
    >>> gc.StudentDA().fit(X, y).means_[0].round(1)
    array([5. , 3.4, 1.5, 0.2])
    """

    dof: float | None = None
    pooled: bool = True
    class_prior: ClassPrior = None
    ddof: float = 1
    warp: str | None = None
    formula: str | None = None

    dof_ = named("dof")
    scale_ = FromFit(parameters.scale)

    def _model(self) -> Model:
        return with_warp(
            StudentModel(Structure(self.pooled, "full"), self.dof, self.ddof), self.warp
        )


@with_parameters
class BayesianStudentDA(BayesianClassifier):
    """Multivariate t classes, x | k ~ t_ν(μ_k, Σ_k), with priors on μ_k, Σ_k and ν.

    What the prior leaves out is chosen from rows in which the outliers are weighted down. In
    `to_datatree`, `cov` is the scale matrix Σ and `dof` is ν.

    Parameters
    ----------
    dof : float, optional
        ν, which the classes share. By default ν − 1 has the prior Gamma(2, rate 0.1).
    pooled : bool
        Whether the classes share one scale matrix.
    prior : ConjugatePrior, LKJPrior or function, optional
        On the means and the scale matrices.
    class_prior, inference, draws, chains, random_state, warp, formula
        As in `BayesianLDA`.

    Attributes
    ----------
    dof_, scale_
        As in `StudentDA`: the posterior means.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.BayesianStudentDA(pooled=False).needs_sampling
    True
    """

    dof: float | None = None
    pooled: bool = True

    plug_in_form = StudentDA
    dof_ = named("dof")
    scale_ = FromFit(parameters.scale)

    def _model(self) -> BayesianModel:
        return with_warp(
            BayesianStudent(Structure(self.pooled, "full"), self._prior(), self.dof), self.warp
        )
