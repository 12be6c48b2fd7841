"""Discriminant analysis for classes that are not one cloud each."""

from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import Seed, with_parameters
from genclass.classifiers.parameters import FromFit, on_all_features
from genclass.core.arithmetic import keyed
from genclass.core.latent.ellipsoids import NormalMixture
from genclass.core.plug_in.estimates import Shrinkage
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.families.mixture.model import BayesianMixture, Mixture, Subclasses
from genclass.models.model import BayesianModel, Model
from genclass.models.warped import with_warp
from genclass.tables.labels import ClassPrior


def _mixture(model: Any) -> NormalMixture:
    estimate: Any = model.fit_.inner.estimate
    if isinstance(estimate, NormalMixture):
        return estimate
    ones = np.ones(len(estimate.means), int)
    return NormalMixture(ones, estimate.means, estimate.matrices, ones.astype(float))


def _by_label(model: Any, values: Array) -> dict[Any, Array]:
    each = np.split(values, _mixture(model).components.first[1:])
    return keyed(model.labels, each)


def _covariance(model: Any) -> Array:
    return on_all_features(model, _mixture(model).matrices)


class WithSubclasses:
    """The attributes that both forms have."""

    n_subclasses_ = FromFit(lambda model: _mixture(model).subclasses)
    subclass_weights_ = FromFit(lambda model: _by_label(model, _mixture(model).weights))
    subclass_means_ = FromFit(
        lambda model: _by_label(model, model.columns_.restore(_mixture(model).means))
    )
    covariance_ = FromFit(_covariance)
    variances_ = FromFit(lambda model: np.linalg.diagonal(_covariance(model)))


@with_parameters
class MixtureDA(WithSubclasses, GenerativeClassifier):
    """Mixture discriminant analysis: x | k ~ Σ_r w_kr N(μ_kr, Σ), fitted by EM.

    The subclasses share a covariance, so a boundary can curve for the price of a few more means.

    Parameters
    ----------
    n_subclasses : int or "auto"
        In each class, but at most one for every five of its rows. "auto" chooses up to eight by
        the penalised likelihood. A subclass that ends with fewer than three rows is dropped.
    pooled : bool
        Whether all classes share the covariance. If not, each has one for all its subclasses.
    shrinkage : "auto", float in [0, 1] or None
        The weight on the covariance's diagonal. "auto" chooses it as `LDA` would, since subclasses
        that were fitted to the same rows leave a noisy covariance; `n_subclasses=1` needs none.
    random_state : int, optional
        EM starts from a partition that the rows determine. This adds two random ones.
    class_prior, ddof, warp, formula
        As in `LDA`.

    Attributes
    ----------
    n_subclasses_ : array of shape (K,)
        The subclasses of each class.
    subclass_means_, subclass_weights_ : dicts of arrays of shape (R, d) and (R,)
        By label. `means_` has the means of the whole classes.
    covariance_, variances_
        Within a subclass.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"] == "versicolor"
    >>> round(gc.LDA().fit(X, y).score(X, y), 2), round(gc.MixtureDA().fit(X, y).score(X, y), 2)
    (0.73, 0.98)
    """

    n_subclasses: Subclasses = "auto"
    pooled: bool = True
    class_prior: ClassPrior = None
    ddof: float = 1
    shrinkage: Shrinkage = "auto"
    random_state: Seed = None
    warp: str | None = None
    formula: str | None = None

    def _model(self) -> Model:
        structure = Structure(self.pooled, "full")
        return with_warp(
            Mixture(structure, self.n_subclasses, self.ddof, self.shrinkage, self.random_state),
            self.warp,
        )


@with_parameters
class BayesianMixtureDA(WithSubclasses, BayesianClassifier):
    """The same mixture, averaged over the ways of cutting each class into subclasses.

    ::

        w_k ~ Dirichlet(½, …, ½)
        μ_kr | Σ ~ N(mean, Σ / mean_strength)
        Σ ~ InverseWishart(d + 1 + covariance_strength, covariance_strength · covariance)

    The subclasses have no fixed order in the posterior, so `subclass_means_`, `subclass_weights_`
    and `covariance_` describe one of those ways.

    Parameters
    ----------
    n_subclasses : int or "auto"
        In each class, but at most one for every five of its rows. "auto" takes 1, 3 or 12,
        whichever predicts held-out rows best, with at most one for every eight rows.
    pooled : bool
        Whether all classes share the covariance. If not, each has one for all its subclasses.
    prior : ConjugatePrior, optional
        What it leaves out is chosen as if the subclasses were the classes of `BayesianLDA`.
    chains, draws : int
        A chain may stay with one way of cutting the classes, so there are many short ones.
    class_prior, inference, random_state, warp, formula
        As in `BayesianLDA`.

    Attributes
    ----------
    n_subclasses_, subclass_means_, subclass_weights_, covariance_, variances_
        As in `MixtureDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"] == "versicolor"
    >>> gc.BayesianMixtureDA(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    n_subclasses: Subclasses = "auto"
    pooled: bool = True
    draws: int = 125
    chains: int = 32

    plug_in_form = MixtureDA

    def _model(self) -> BayesianModel:
        return with_warp(
            BayesianMixture(Structure(self.pooled, "full"), self._prior(), self.n_subclasses),
            self.warp,
        )
