"""Nearest shrunken centroids, and their Bayesian twin: classifiers that select their features."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from genclass.classifiers.bayesian import BayesianClassifier
from genclass.classifiers.classifier import Selecting, with_parameters
from genclass.classifiers.discriminants import DiscriminantFunctions
from genclass.classifiers.display import Summary
from genclass.classifiers.parameters import FromFit, named
from genclass.core.arithmetic import normalised
from genclass.core.rows import Array
from genclass.families.centroids.model import BayesianShrunken, Shrunken, Threshold
from genclass.tables.labels import ClassPrior


def _selected(model: Any) -> list[str]:
    """The features of `get_support`, beginning with the one that differs most."""
    return _ranked(model).index.tolist()


@with_parameters
class ShrunkenCentroids(Selecting, DiscriminantFunctions):
    """Diagonal LDA whose class means are shrunk until most features drop out, as in R's pamr.

    With the pooled standard deviations s_j, their median s_0, and m_k² = 1/n_k − 1/n::

        d_kj = (x̄_kj − x̄_j) / (m_k (s_j + s_0))
        μ_kj = x̄_j + m_k (s_j + s_0) · sign(d_kj) · max(|d_kj| − threshold, 0)
        x_j | k ~ N(μ_kj, (s_j + s_0)²)

    All features share s_0, so they should share their units, as genes or wavelengths do.

    Parameters
    ----------
    threshold : float or "auto"
        By how many standard errors each class mean moves toward the overall mean. "auto" takes the
        largest whose log loss over ten folds is within a standard error, or one nat, of the least.
    class_prior, formula
        As in `LDA`.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.
    scores_ : array of shape (K, d)
        The d_kj after shrinking, which are zero for a feature that has dropped out.
    selected_ : list of str
        The other features, beginning with the one that differs most.
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `DiagonalLDA`, of the shrunken means and the variances (s_j + s_0)².

    Examples
    --------
    >>> import genclass as gc
    >>> gc.ShrunkenCentroids(threshold=9, formula="Species ~ .").fit(gc.datasets.iris()).selected_
    ['Petal.Length', 'Petal.Width']
    """

    threshold: Threshold = "auto"
    class_prior: ClassPrior = None
    formula: str | None = None

    selected_ = FromFit(_selected)
    threshold_ = named("threshold")
    scores_ = FromFit(
        lambda model: (
            None if (d := model.fit_.chosen.get("scores")) is None else model.columns_.pad(d)
        )
    )

    def _model(self) -> Shrunken:
        return Shrunken(self.threshold)

    def _support(self) -> Array:
        """Whether each feature still differs between the classes."""
        return np.ptp(self.means_, axis=0) > 0

    def summary(self) -> Summary:
        return _leading(super().summary(), _ranked(self))


@with_parameters
class BayesianShrunkenCentroids(Selecting, BayesianClassifier):
    """Diagonal LDA in which each feature differs between the classes with probability `share`.

    ::

        x_j | k ~ N(m_j + γ_j · width · σ_j · z_kj, σ_j²),  z_kj ~ N(0, 1),  γ_j ~ Bernoulli(share)

    The centres m_j and log σ_j have flat priors, so units do not matter. The posterior is exact.
    The features count as independent evidence: many correlated ones make it overconfident.

    Parameters
    ----------
    share, width : float, optional
        The share of the features that differ, and the standard deviation of their class means in
        units of σ_j. By default both are estimated from the marginal likelihood.
    class_prior, inference, draws, chains, random_state, formula
        As in `BayesianLDA`.

    Attributes
    ----------
    inclusion_ : array of shape (d,)
        Each feature's posterior probability of differing.
    selected_ : list of str
        The features for which that exceeds ½, beginning with the one that differs most.
    share_, width_ : float
        The values in use.
    means_, variances_, covariance_, coef_, intercept_, weights_, constants_
        As in `DiagonalLDA`, at the posterior means.
    prior_, posterior_, concentration_, inference_, seed_
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris().assign(noise=[1, 2, 3, 4, 5] * 30)
    >>> gc.BayesianShrunkenCentroids(formula="Species ~ .").fit(iris).inclusion_.round(2)
    array([1., 1., 1., 1., 0.])
    """

    share: float | None = None
    width: float | None = None
    prior: ClassVar[Any] = None  # type: ignore[misc]
    warp: ClassVar[Any] = None  # type: ignore[misc]

    plug_in_form = ShrunkenCentroids
    selected_ = FromFit(_selected)
    share_ = named("share")
    width_ = named("width")

    def _model(self) -> BayesianShrunken:
        return BayesianShrunken(self.share, self.width)

    @property
    def inclusion_(self) -> Array:
        posterior = self._posterior
        if posterior.has_draws:
            return self.columns_.pad(posterior.others["included"][1].mean(axis=0))
        return self.columns_.pad(posterior.inclusion)

    def _support(self) -> Array:
        """Whether each feature more probably differs than not."""
        return self.inclusion_ > 0.5

    def summary(self) -> Summary:
        inclusion = pd.Series(self.inclusion_, self.features_, name="inclusion")
        return _leading(super().summary(), _ranked(self).join(inclusion))


def _ranked(model: Any) -> pd.DataFrame:
    """The selected features' class means, in standard deviations from the grand mean."""
    kept = model.get_support(indices=True)
    shares = normalised(model.class_count_)
    means = model.means_[:, kept]
    offsets = (means - shares @ means) / np.sqrt(model.variances_[kept])
    table = pd.DataFrame(offsets.T, np.take(model.features_, kept).tolist(), model.classes_)
    return table.iloc[np.argsort(-shares @ offsets**2, kind="stable")]


def _leading(summary: Summary, ranked: pd.DataFrame) -> Summary:
    """With the selected features as its second table, which shows however large the rest are."""
    first, *others = summary.tables.items()
    title = "Selected features: standardised class means"
    facts = summary.facts | {"Selected": f"{len(ranked):,} features"}
    return replace(summary, facts=facts, tables=dict([first, (title, ranked), *others]))
