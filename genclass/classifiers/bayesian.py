"""The Bayesian form: what every classifier with a posterior offers."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from genclass.classifiers.base import GenerativeClassifier, Seed
from genclass.classifiers.uncertainty import Uncertainty
from genclass.core.bayes.convergence import Convergence
from genclass.core.bayes.priors import checked_array
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from genclass.mcmc.sampler import Settings

type Inference = Literal["auto", "exact", "nuts"]

# What a fit learns that does not depend on its form.
_COMMON_STATE = (
    *("classes_", "class_count_", "class_prior_", "design_", "schema_", "columns_"),
    *("n_features_in_", "feature_names_in_"),
)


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
    convergence_ : Convergence
        After NUTS only: the largest `r_hat`, the lowest `ess`, `divergences` and `problems`.
    concentration_ : array of shape (K,), or None
        The Dirichlet posterior of p(y), unless that is fixed.
    seed_ : int
        The seed of every draw from this fit.
    """

    prior_: Any
    posterior_: Any
    inference_: Literal["exact", "nuts"]
    convergence_: Convergence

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

    # What a Bayesian classifier defines. Rows and draws are on the columns in use.

    def _why_not_conjugate(self) -> str | None:
        """What in the parameters rules out an exact posterior, such as "LKJPrior"."""
        return None

    def _sampled(self) -> SampledPosterior:
        """The posterior as chains · draws draws; an exact one makes them from `seed_`."""
        return self.posterior_

    def _log_prior(self, sampled: SampledPosterior) -> dict[str, Array]:
        """The log prior density of those draws, (S,) for each variable, without p(y)."""
        raise NotImplementedError

    def _observe_features(self, rows: Rows) -> None:
        """Make the priors and the observed features, inside the model of `to_pymc`."""
        raise NotImplementedError

    def _plug_in(self) -> GenerativeClassifier:
        """The plug-in twin, with `densities_` and its own attributes at the posterior means."""
        raise NotImplementedError

    def _left_out_exactly(self, rows: Rows) -> Array:
        """The part of log f_k(x_i | the other rows) in closed form, (n, K); NaN asks a refit."""
        return np.zeros((len(rows), rows.n_classes))

    def _left_out_terms(self, rows: Rows, run: slice) -> Iterator[tuple[Array, Array]]:
        """For rows[run] and each factor: log f_k(x_i | θ_s), (K, n, S), and the log weights (n, S)
        that take row i out of the posterior. A factor that is left out exactly has S = 1.
        """
        codes = rows.codes[run]
        for factor in self.posterior_.factors(rows.X[run]):
            yield factor, -factor[codes, np.arange(len(codes))]

    # Fitting

    @property
    def needs_sampling(self) -> bool:
        """Whether the parameters call for NUTS. Missing values or column types may do so too."""
        return self.inference == "nuts" or self._why_not_conjugate() is not None

    def _settings(self, target_accept: float = 0.8) -> "Settings":
        from genclass.mcmc.sampler import Settings

        return Settings(int(self.draws), int(self.chains), self.seed_, target_accept)

    def _check_parameters(self) -> None:
        if self.inference not in ("auto", "exact", "nuts"):
            raise ValueError(
                f"inference must be 'auto', 'exact' or 'nuts', not {self.inference!r}."
            )
        for name, count in (("draws", self.draws), ("chains", self.chains)):
            if not isinstance(count, Integral) or count < 1:
                raise ValueError(f"{name} must be a positive whole number, not {count!r}.")
        if self.inference == "exact" and (cause := self._why_not_conjugate()):
            raise ValueError(
                f"inference='exact' needs a conjugate posterior, which {cause} does not have. Use "
                "inference='auto' or 'nuts'."
            )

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

    # The posterior in other forms

    def plug_in(self) -> GenerativeClassifier:
        """The plug-in classifier at the posterior means.

        It has the prior's shrinkage but ignores the uncertainty, so it separates the gain from
        shrinking from the gain from integrating. Fitting it again gives the ordinary plug-in.
        """
        self._require_fitted()
        twin = self._plug_in()
        shared = twin.get_params().keys() & {"class_prior", "formula"}
        twin.set_params(**{name: getattr(self, name) for name in shared})
        for name in vars(self).keys() & _COMMON_STATE:
            setattr(twin, name, getattr(self, name))
        return twin

    def to_pymc(self, X: Table, y: Any = None) -> "pm.Model":
        """The PyMC model of these rows, with the fitted prior, ready to extend or sample."""
        from genclass.mcmc.labels import model_of_labels

        rows = self.used_rows(X, y)
        coords = self._coords(len(rows))
        with model_of_labels(rows.codes, self.class_prior_, self._prior_counts(), coords) as model:
            self._observe_features(rows)
        return model

    def to_datatree(self, X: Table = None, y: Any = None) -> "xr.DataTree":
        """The posterior for ArviZ, in the data's units and named by label and feature.

        With the training data it also has `observed_data`, `log_prior`, `log_likelihood` (of x and
        y jointly) and `posterior_predictive` (x given the observed y, and y given the observed x).
        A fixed p(y) stands in `constant_data`, and ignored columns are left out.
        """
        import xarray as xr

        from genclass.classifiers.datatree import Groups

        self._require_fitted()
        rows = None if X is None else self.used_rows(X, y)
        sampled, rng = self._sampled(), np.random.default_rng([self.seed_, 1])
        # p(y) is independent of the rest a posteriori, so it never needs NUTS.
        pi = self.class_prior_
        if self.concentration_ is not None:
            pi = rng.dirichlet(self.concentration_, sampled.n_draws)
        stats = self.convergence_.stats if self.inference_ == "nuts" else {}
        chains = len(stats["diverging"]) if stats else self.chains
        groups = Groups(sampled, pi, chains, self._coords(len(rows or ())))
        tree = groups.parameters()
        if stats:
            tree["sample_stats"] = groups.dataset({k: ((), v.ravel()) for k, v in stats.items()})
        if rows is not None:
            tree |= groups.data(rows, rng)
            tree["log_prior"] = groups.log_prior(self._log_prior(sampled), self._prior_counts())
        return xr.DataTree.from_dict(tree)

    def used_rows(self, X: Table, y: Any = None) -> Rows:
        """`rows`, on the columns in use."""
        rows = self.rows(X, y)
        with self._naming_errors():
            require_finite(rows.X)
        return replace(rows, X=self.columns_.take(rows.X))

    def _prior_counts(self) -> Array | None:
        return None if self.concentration_ is None else self.concentration_ - self.class_count_

    def _coords(self, n_rows: int = 0) -> dict[str, Array]:
        features = np.array(self.features_)[self.columns_.kept]
        return {
            "class_label": np.array(self.classes_.tolist()),
            "feature": features,
            "other_feature": features,
            "row": np.arange(n_rows),
        }
