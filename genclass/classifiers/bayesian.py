"""The Bayesian form: what every classifier with a posterior offers."""

from numbers import Integral
from typing import Any, Literal

import numpy as np

from genclass.classifiers.base import GenerativeClassifier, Seed
from genclass.classifiers.labels import ClassPrior
from genclass.classifiers.uncertainty import Uncertainty
from genclass.core.priors import checked_array
from genclass.core.rows import Array

type Inference = Literal["auto", "exact", "nuts"]


class BayesianClassifier(Uncertainty, GenerativeClassifier):
    """Class densities with their parameters integrated out.

    Attributes
    ----------
    prior_ : prior object
        The prior that was used, with the parts that were chosen from the data.
    posterior_ : object
        The posterior of the densities' parameters, on the columns in use.
    inference_ : "exact" or "nuts"
        How it was computed.
    concentration_ : array of shape (K,), or None
        The Dirichlet posterior of p(y), unless that is fixed.
    seed_ : int
        The seed of every draw from this fit.
    """

    prior_: Any
    inference_: Literal["exact", "nuts"]

    def __init__(
        self,
        *,
        prior: Any = None,
        class_prior: ClassPrior = None,
        inference: Inference = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Seed = None,
        formula: str | None = None,
    ) -> None:
        self.prior = prior
        self.class_prior = class_prior
        self.inference = inference
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.formula = formula

    def _check_parameters(self) -> None:
        if self.inference not in ("auto", "exact", "nuts"):
            raise ValueError(
                f"inference must be 'auto', 'exact' or 'nuts', not {self.inference!r}."
            )
        for name, count in (("draws", self.draws), ("chains", self.chains)):
            if not isinstance(count, Integral) or count < 1:
                raise ValueError(f"{name} must be a positive whole number, not {count!r}.")

    def _fit_class_prior(self, count: Array) -> None:
        super()._fit_class_prior(count)
        if not hasattr(self, "seed_"):
            self.seed_ = int(np.random.default_rng(self.random_state).integers(2**31))
        self.concentration_ = None
        if self.class_prior is None:
            stated = getattr(self.prior, "concentration", None)
            stated = 1.0 if stated is None else stated
            prior = checked_array("concentration", stated, [(), count.shape], positive=True)
            self.concentration_ = prior + count
            self.class_prior_ = self.concentration_ / self.concentration_.sum()
