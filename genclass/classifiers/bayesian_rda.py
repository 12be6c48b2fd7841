"""Regularised discriminant analysis with the regularisation inferred."""

from typing import Any

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.normal_bayes import NormalBayes
from genclass.core.bayes.hierarchy import Hierarchy, completed
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.columns import Columns
from genclass.core.moments import Moments
from genclass.core.plug_in.em import columns_in_use
from genclass.core.rows import Rows
from genclass.core.structure import Structure


class BayesianRDA(NormalBayes):
    """QDA whose covariances are drawn around a shared one, and that around a diagonal. Uses NUTS.

    ::

        μ_k | Σ_k ~ N(mean, Σ_k / mean_strength)
        Σ_k | Σ₀ ~ InverseWishart(d + 1 + s, s Σ₀)
        Σ₀ ~ InverseWishart(d + 1 + t, t · covariance)
        log(s − 0.01), log(t − 0.01) ~ N(log covariance_strength, 2²)

    A large s gives LDA, and a large t as well gives diagonal LDA. In `to_datatree`, Σ₀, s and t are
    `shared_cov`, `class_strength` and `shared_strength`.

    Parameters
    ----------
    prior : ConjugatePrior, optional
        The four values above. By default `covariance_strength` is d + 1, and the others are those
        of `BayesianLDA`.
    class_prior, inference, draws, chains, random_state, formula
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

    structure = Structure(pooled=False, shape="full")

    def _check_parameters(self) -> None:
        if not isinstance(self.prior, ConjugatePrior | None):
            raise ValueError(
                f"BayesianRDA's prior must be None or a ConjugatePrior, not {self.prior!r}. For "
                "other priors, use BayesianQDA."
            )
        super()._check_parameters()

    def _why_not_conjugate(self) -> str:
        return "BayesianRDA"

    def _columns_from(self, moments: Moments) -> Columns:
        # A redundant column would decide the strengths alone.
        return Columns.independent(moments)

    def _columns_with_holes(self, rows: Rows) -> Columns:
        return columns_in_use(rows, independent=True)

    def _choose_prior(self, moments: Moments) -> tuple[Any, Any]:
        stated = (self.prior or ConjugatePrior()).checked(len(moments.count), self.columns_)
        prior = completed(stated, moments)
        return prior, Hierarchy.of(prior, moments)

    @property
    def pooling_(self) -> float:
        return self._share("class_strength", self.class_count_.mean())

    @property
    def shrinkage_(self) -> float:
        return self._share("shared_strength", self.class_count_.sum())

    def _share(self, name: str, rows: float) -> float:
        _, strength = self.posterior_.others[name]
        return float(np.mean(strength / (strength + rows)))

    def _plug_in(self) -> GenerativeClassifier:
        twin: Any = super()._plug_in()
        twin.pooling_, twin.shrinkage_ = self.pooling_, self.shrinkage_
        return twin
