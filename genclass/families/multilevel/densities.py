"""The class densities of a row in one setting: a new group, a known one, or a specimen's mean."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.sampled import SampledPosterior, Variable
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Normal, Student
from genclass.core.matrices import Dense
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.multilevel.parameters import NEW, Parameters

COVARIANCES = ("within_cov", "group_cov", "cell_cov")


@frozen
class GroupedNormal(Normal):
    """The plug-in's densities, with the parameters from which those of other settings follow."""

    source: Parameters

    @classmethod
    def of(
        cls, source: Parameters, group: int = NEW, replicates: Array | float = 1
    ) -> "GroupedNormal":
        means, covariances = source.given(group, replicates)
        return cls(means[0], tuple(map(Dense, covariances[0])), source)


@frozen
class GroupedDraws(SampledPosterior):
    """Rows are adjusted by the mean slopes. Their covariates may follow in further columns, so
    that each draw can use its own.
    """

    source: Parameters
    group: int = NEW
    replicates: Array | float = 1

    is_summarised = True  # its predictive is a t, and not the mean of the draws

    @cached_property
    def _draws(self) -> EllipticalDraws:
        means, covariances = self.source.given(self.group, self.replicates)
        return EllipticalDraws(Structure(self.group == NEW, "full"), means, covariances)

    @property
    def n_draws(self) -> int:
        return len(self.source)

    def predictive(self) -> Student:
        """The t with the mean and covariance of the draws' mixture, and with the tails that their
        covariances' spread implies. With many features, a few draws would rule the mixture itself.
        """
        means, covariances = self._draws.means, self._draws.covariances
        S, K, d = means.shape
        centre, covariance = means.mean(axis=0), covariances.mean(axis=0)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        departures = whitener @ (covariances - covariance) @ whitener.mT
        strength = 2 + max(S - 1, 1) * d * (d + 1) / np.square(departures).sum((0, 2, 3)).clip(1e-6)
        inflation = 1 + np.square(np.matvec(whitener, means - centre)).mean(axis=(0, 2))
        dof = np.full(K, strength + 2)
        return Student(centre, tuple(map(Dense, covariance)), dof, inflation * (dof - 2) / dof)

    @cached_property
    def _predictive(self) -> Student:
        return self.predictive()

    def log_density(self, X: Array) -> Array:
        return self._predictive.log_density(X[:, : self.source.theta.shape[2]])

    def factors(self, X: Array) -> Iterator[Array]:
        X, z = np.split(X, [self.source.theta.shape[2]], axis=1)
        if z.size == 0:
            return self._draws.factors(X)
        errors = self.source.slopes - self.source.slopes.mean(axis=0)
        rows = [
            self._draws.ellipsoids.moved(own @ errors).log_density(x[None])
            for x, own in zip(X, z, strict=True)
        ]
        return iter([np.concatenate(rows, axis=2).transpose(1, 2, 0)])

    def variables(self) -> dict[str, Variable]:
        result = self._draws.variables()
        for name, values in zip(COVARIANCES, self.source.components.swapaxes(0, 1), strict=True):
            if values.any():
                result[name] = ("feature", "other_feature"), values
        if self.source.slopes.size:
            result["slope"] = ("covariate", "feature"), self.source.slopes
        return result

    def replicate(self, codes: Array, draws: Array, rng: np.random.Generator) -> Array:
        return self._draws.replicate(codes, draws, rng)

    def at_mean(self) -> ClassDensities:
        return self._draws.at_mean()

    def marginal(self, columns: Array) -> Any:
        return self._draws.marginal(columns)

    def quantiles(self, levels: Array) -> dict[str, Array]:
        return self._draws.quantiles(levels)
