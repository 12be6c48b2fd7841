"""Intervals on class probabilities, for every classifier with a posterior."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.bayes.intervals import ProbabilityDraws, check_prob
from genclass.core.bayes.posterior import WeightedPosterior
from genclass.core.errors import warn
from genclass.core.resources import require_memory
from genclass.core.rows import Array
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table, row_names

if TYPE_CHECKING:
    import xarray as xr

ENOUGH_DRAWS = 100  # with fewer, each end of a 90% interval rests on less than five


class Uncertainty(GenerativeClassifier):
    """What the posterior says about the class probabilities of new rows."""

    draws: int
    chains: int
    posterior_: Any
    concentration_: Array | None
    inference_: Literal["exact", "nuts"]
    seed_: int

    def predict_uncertainty(
        self, X: Table, prob: float = 0.9, *, class_prior: ClassPrior = None
    ) -> "xr.Dataset":
        """An interval on every class probability, given the training rows and the new x.

        Returns
        -------
        xarray.Dataset
            Over (row, label): `probability`, which is `predict_proba`, and the equal-tailed bounds
            `lower` and `upper`. Over row: the entropy of the probabilities in nats, split into
            `epistemic`, which more training rows would remove, and `aleatoric`, which they would
            not; `stability`, the chance that the true model chooses the predicted class; and,
            after NUTS, `effective_draws`.

        Examples
        --------
        >>> import genclass as gc
        >>> data = gc.datasets.two_normals()
        >>> model = gc.BayesianLDA(random_state=0).fit(data[["x"]], data["class"])
        >>> result = model.predict_uncertainty([[0.0]]).isel(row=0, label=0)
        >>> [round(result[name].item(), 1) for name in ("lower", "probability", "upper")]
        [0.5, 0.7, 0.9]
        """
        import xarray as xr

        check_prob(prob)
        draws, matrix = self.probability_draws(class_prior), self.design_matrix(X)
        with self._naming_errors():
            summary = draws.summary(matrix, prob) | self.effective_draws(draws, matrix)
        variables = {name: (("row", "label")[: v.ndim], v) for name, v in summary.items()}
        coords = {"row": row_names(X, len(matrix)), "label": self.classes_}
        return xr.Dataset(variables, coords, {"prob": prob})

    def predict_proba_draws(self, X: Table, *, class_prior: ClassPrior = None) -> "xr.DataArray":
        """Draws of p(k | x, θ) over (chain, draw, row, label), whose mean is `predict_proba`.

        Each row's draws are conditioned on that row, so one draw is not one θ across rows.
        """
        import xarray as xr

        draws, matrix = self.probability_draws(class_prior), self.design_matrix(X)
        require_memory(
            2 * draws.n_draws * len(matrix) * len(self.classes_),
            f"{draws.n_draws:,} draws for each of {len(matrix):,} rows",
            "Use predict_uncertainty, which keeps only their summaries, or fewer rows at a time.",
        )
        with self._naming_errors():
            values = draws.draws(matrix).reshape(self.chains, self.draws, len(matrix), -1)
        self.effective_draws(draws, matrix)
        coords = {
            "chain": np.arange(self.chains),
            "draw": np.arange(self.draws),
            "row": row_names(X, len(matrix)),
            "label": self.classes_,
        }
        return xr.DataArray(values, coords, tuple(coords), name="probability")

    def probability_draws(self, class_prior: ClassPrior = None) -> ProbabilityDraws:
        """The source of those draws, on rows of `design_matrix`."""
        rule = self.rule(class_prior)
        concentration = self.concentration_ if class_prior is None else None
        n_draws = self.chains * self.draws
        return ProbabilityDraws(rule, self.posterior_, concentration, n_draws, self.seed_)

    def effective_draws(self, draws: ProbabilityDraws, matrix: Array) -> dict[str, Array]:
        """After NUTS, how many draws count for each row, with a warning where they are few."""
        if self.inference_ == "exact" or not isinstance(self.posterior_, WeightedPosterior):
            return {}
        observed = self.columns_.take(matrix).astype(float, copy=False)
        effective = self.posterior_.effective_draws(observed, draws.rule.class_prior)
        if few := np.count_nonzero(effective < ENOUGH_DRAWS):
            warn(
                f"For {few:,} of {len(matrix):,} rows, fewer than {ENOUGH_DRAWS} effective draws "
                f"count (at worst {effective.min():.0f}), so their intervals are rough. Fit with "
                "more draws, or with a conjugate prior, whose intervals are exact."
            )
        return {"effective_draws": effective}
