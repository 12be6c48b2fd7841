"""A prior strength averaged over a grid, by its marginal likelihood."""

from functools import cached_property

import numpy as np

from genclass.core.log_space import softmax
from genclass.core.rows import Array
from genclass.core.values import frozen

_ALIKE = 0.03  # the prior odds that the classes do not differ at all
_EXCEPTIONAL = 0.02  # the prior chance that some feature has a strength of its own


@frozen
class Strengths:
    """Candidates s for the strength of a prior that meets classes of `rows` rows."""

    values: Array
    rows: float

    @classmethod
    def between(cls, least: float, most: float, rows: float, count: int = 32) -> "Strengths":
        return cls(least * (most / least) ** (np.arange(count) / (count - 1)), rows)

    @cached_property
    def own_weight(self) -> Array:
        """The weight n / (n + s) that a class's own rows keep."""
        return self.rows / (self.rows + self.values)

    @cached_property
    def log_prior(self) -> Array:
        """The own weight is 0, or Beta((n / 10)², ½) with the first parameter at most 2.

        So a difference between classes of very few rows is held unlikely, since taking noise for
        one costs most there. With more rows that would only make intervals too short.
        """
        own = self.own_weight
        shape = min((self.rows / 10) ** 2, 2)
        prior = softmax(shape * np.log(own) + np.log(self.values * own) / 2)
        prior[-1] += _ALIKE
        return np.log(prior)

    def posterior(self, log_evidence: Array) -> Array:
        return softmax(log_evidence + self.log_prior)

    def posterior_by_feature(self, log_evidence: Array) -> Array:
        """From (grid, d) to (grid, d). The features share a strength, but for rare exceptions."""
        chance = _EXCEPTIONAL / log_evidence.shape[1]
        likelihood = np.exp(log_evidence - log_evidence.max(axis=0))
        apart = chance * softmax(2 * np.log(self.own_weight))
        inverse = 1 / (likelihood + apart @ likelihood)  # of a feature's likelihood either way
        shared = self.posterior(-np.log(inverse).sum(axis=1))
        return likelihood * (shared[:, None] * inverse + np.outer(apart, shared @ inverse))

    def mean(self, posterior: Array) -> Array:
        """The strength at the own weight's posterior mean, which moves smoothly with the data."""
        return (self.values * self.own_weight) @ posterior / (self.own_weight @ posterior)


def likeliest(grid: Array, log_evidence: Array) -> float:
    """The posterior mean on the log scale, if every point of the grid is as likely as any other."""
    return float(np.exp(softmax(log_evidence) @ np.log(grid)))
