"""Whether a sampler's run can be trusted, and what to change if not."""

from collections.abc import Iterable
from dataclasses import field

import numpy as np

from genclass.core.arithmetic import first_value
from genclass.core.errors import counted, warn
from genclass.core.rows import Array
from genclass.core.values import frozen

LARGEST_R_HAT = 1.01
LEAST_ESS = 400
# A Gibbs run is judged by what it is for, the Monte Carlo error of the probabilities. That can be
# estimated only if the chains have moved, so it must be far smaller if they disagree.
LARGEST_ERROR = 0.01
_UNMIXED_R_HAT, _LARGEST_ERROR_IF_UNMIXED = 1.1, 0.005


@frozen
class Convergence:
    """The checks on a run of NUTS or of the Gibbs sampler.

    Attributes
    ----------
    r_hat : float
        The largest rank-normalised split R-hat: of any parameter for NUTS, and of the slowest
        class means, variances and hyperparameters for Gibbs.
    ess : float
        The lowest bulk effective sample size of the same.
    divergences : int
        Divergent transitions after tuning. Gibbs has none.
    seconds : float
        The time spent tuning and drawing, without compiling.
    stats : dict of arrays of shape (chains, draws)
        The sampler's statistics, under ArviZ's names.
    method : "nuts" or "gibbs"
    error : float or None
        For Gibbs, the root mean square Monte Carlo error of the class probabilities.
    """

    r_hat: float
    ess: float
    divergences: int
    seconds: float
    stats: dict[str, Array] = field(repr=False)
    method: str = "nuts"
    error: float | None = None

    @property
    def description(self) -> str:
        chains, draws = self._shape
        checks = f"R-hat {self.r_hat:.3f}, lowest effective sample size {self.ess:,.0f}"
        if self.error is None:
            divergences = counted(self.divergences, "divergence")
            return f"NUTS, {chains} × {draws:,} draws; {checks}, {divergences}."
        error = f"Monte Carlo error of the probabilities {self.error:.4f}"
        return f"Gibbs, {chains} × {draws:,} sweeps; {checks}, {error}."

    @property
    def problems(self) -> list[str]:
        """Each failed check with its remedy; empty if the run converged."""
        return self._nuts_problems() if self.error is None else self._gibbs_problems(self.error)

    def warn_of_problems(self, heading: str, category: type[Warning]) -> None:
        if self.problems:
            warn(" ".join([heading, *self.problems]), category)

    @property
    def _shape(self) -> tuple[int, ...]:
        return first_value(self.stats).shape

    def _gibbs_problems(self, error: float) -> list[str]:
        # Written so that NaN, from chains that are stuck or very short, fails too.
        if not error <= LARGEST_ERROR:
            return [
                f"The probabilities have a Monte Carlo error of {error:.3f} (it should be below "
                f"{LARGEST_ERROR}). Four times the chains would halve it."
            ]
        if not (self.r_hat < _UNMIXED_R_HAT or error <= _LARGEST_ERROR_IF_UNMIXED):
            return [
                f"The chains disagree: R-hat is {self.r_hat:.2f}, so the probabilities may be less "
                f"precise than their Monte Carlo error of {error:.3f}. Raise draws, or for a "
                "mixture raise chains."
            ]
        return []

    def _nuts_problems(self) -> list[str]:
        chains, draws = self._shape
        problems = []
        if self.divergences:
            problems.append(
                f"{self.divergences:,} of {chains * draws:,} transitions diverged, so the draws "
                "may miss part of the posterior. Use a stronger prior, fewer features or a model "
                "that pools the classes, or sample to_pymc(X, y) with a higher target_accept."
            )
        # Written so that NaN, from chains that are stuck or very short, fails too.
        mixing = [f"R-hat is {self.r_hat:.3f} (it should be below {LARGEST_R_HAT})"] * (
            not self.r_hat < LARGEST_R_HAT
        ) + [f"the effective sample size is {self.ess:.0f} (it should reach {LEAST_ESS})"] * (
            not self.ess >= LEAST_ESS
        )
        if mixing:
            problems.append(
                f"The chains have not mixed: {' and '.join(mixing)}. Set draws="
                f"{max(4 * draws, 1000)}; if that does not help, use a stronger prior."
            )
        return problems


def mixing(quantities: Iterable[Array], chains: int) -> tuple[float, float]:
    """The largest R-hat and the lowest bulk ESS, over quantities (chains · draws, …)."""
    from arviz_stats.base import array_stats  # slow to import

    values = np.hstack([array.reshape(len(array), array[0].size) for array in quantities]).T
    # Some entries are constant but for rounding.
    values = values[np.ptp(values, axis=1) > 1e-14 * np.abs(values[:, 0])]
    if not len(values):  # every draw is as good as a new chain
        return 1.0, values.shape[1]
    chains = max(chains, 2)  # a single chain is compared with itself, half against half
    if (draws := values.shape[1] // chains) < 4:
        return np.nan, np.nan
    values = values[:, : chains * draws].reshape(-1, chains, draws)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(array_stats.rhat(values).max()), float(array_stats.ess(values).min())
