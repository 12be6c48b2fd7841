"""Whether a run of NUTS can be trusted, and what to change if not."""

from dataclasses import dataclass, field

from genclass.core.rows import Array

LARGEST_R_HAT = 1.01
LEAST_ESS = 400


@dataclass(frozen=True, eq=False)
class Convergence:
    """The checks on a run of NUTS.

    Attributes
    ----------
    r_hat : float
        The largest rank-normalised split R-hat of any parameter.
    ess : float
        The lowest bulk effective sample size.
    divergences : int
        Divergent transitions after tuning.
    seconds : float
        The time spent tuning and drawing, without compiling.
    stats : dict of arrays of shape (chains, draws)
        The sampler's statistics, under ArviZ's names.
    """

    r_hat: float
    ess: float
    divergences: int
    seconds: float
    stats: dict[str, Array] = field(repr=False)
    method: str = "nuts"

    @property
    def problems(self) -> list[str]:
        """Each failed check with its remedy; empty if the run converged."""
        chains, draws = self.stats["diverging"].shape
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
