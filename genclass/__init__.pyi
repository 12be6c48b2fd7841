from . import datasets as datasets
from .classifiers.normal import LDA as LDA
from .classifiers.normal import QDA as QDA
from .classifiers.normal import BayesianDiagonalLDA as BayesianDiagonalLDA
from .classifiers.normal import BayesianGaussianNB as BayesianGaussianNB
from .classifiers.normal import BayesianIsotropicLDA as BayesianIsotropicLDA
from .classifiers.normal import BayesianLDA as BayesianLDA
from .classifiers.normal import BayesianMinimumDistance as BayesianMinimumDistance
from .classifiers.normal import BayesianQDA as BayesianQDA
from .classifiers.normal import DiagonalLDA as DiagonalLDA
from .classifiers.normal import GaussianNB as GaussianNB
from .classifiers.normal import IsotropicLDA as IsotropicLDA
from .classifiers.normal import MinimumDistance as MinimumDistance
from .core.errors import NotEstimableError as NotEstimableError
from .core.priors import ConjugatePrior as ConjugatePrior
from .core.priors import ReferencePrior as ReferencePrior

__version__: str
