"""The models that Gibbs sampling fits, written out again from their documentation."""

from dataclasses import dataclass

import numpy as np
from scipy import special

import genclass as gc

KAPPA, STRENGTH = 1.0, 4.0
PRIOR = gc.ConjugatePrior(mean=0, mean_strength=KAPPA, covariance=1, covariance_strength=STRENGTH)


@dataclass(frozen=True)
class Case:
    """Two classes under `PRIOR`, with the ways in which rows are hidden."""

    model: object
    pooled: bool = True
    missing: float = 0.0
    unlabelled: bool = False
    unseen: bool = False  # whether the first class lacks the last column

    def __post_init__(self):
        self.model.set_params(prior=PRIOR)

    def from_prior(self, S, d, rng):
        """S draws: means (S, 2, R, d), covariances (S, 2, d, d), weights (S, 2, R), dof and pi."""
        R = getattr(self.model, "n_subclasses", 1)
        centre, strength = np.broadcast_to(np.eye(d), (S, d, d)), np.full(S, STRENGTH)
        if isinstance(self.model, gc.BayesianRDA):
            strength, t = 0.01 + rng.lognormal(np.log(STRENGTH), 2, (2, S))
            centre = inverse_wishart(centre, t, rng)
        first, second = (inverse_wishart(centre, strength, rng) for _ in range(2))
        cov = np.stack([first, first if self.pooled else second], axis=1)
        if isinstance(self.model, gc.BayesianGaussianNB):
            cov = np.eye(d) * STRENGTH / rng.chisquare(STRENGTH + 2, (S, 2, d, 1))
        means = rng.standard_normal((S, 2, R, d)) @ np.linalg.cholesky(cov / KAPPA).mT
        is_student = isinstance(self.model, gc.BayesianStudentDA)
        dof = 1 + rng.gamma(2, 10, S) if is_student else np.full(S, 1e7)
        weights, pi = rng.dirichlet([0.5] * R, (S, 2)), rng.dirichlet([1, 1], S)
        return Draws(means, cov, weights, dof, pi)

    def hidden(self, X, y, rng):
        """The arguments of `fit`. Unlabelled rows are the second half."""
        X = np.where(rng.random(X.shape) < self.missing, np.nan, X)
        if self.unseen:
            X[y == 0, -1] = np.nan
        n = len(y) // 2 if self.unlabelled else len(y)
        return {"X": X[:n], "y": y[:n], "unlabelled": X[n:]}


@dataclass(frozen=True)
class Draws:
    means: np.ndarray
    cov: np.ndarray
    weights: np.ndarray
    dof: np.ndarray
    pi: np.ndarray

    def density(self, x):
        """Of the observed cells in each class, (S, 2). With ν = 10⁷ the t is normal."""
        seen, dof = ~np.isnan(x), self.dof[:, None, None]
        cov, gaps, d = self.cov[..., seen, :][..., seen], (x - self.means)[..., seen], seen.sum()
        distances = np.vecdot(gaps @ np.linalg.inv(cov), gaps)
        peak = np.exp(special.gammaln((dof + d) / 2) - special.gammaln(dof / 2))
        peak = peak / np.sqrt((dof * np.pi) ** d * np.linalg.det(cov)[..., None])
        return np.vecdot(self.weights, peak * (1 + distances / dof) ** (-(dof + d) / 2))

    def rows(self, y, rng):
        """From the first draw."""
        subclasses = [rng.choice(self.weights.shape[2], p=self.weights[0, k]) for k in y]
        noise = np.matvec(
            np.linalg.cholesky(self.cov[0])[y], rng.standard_normal(self.cov[0, y, 0].shape)
        )
        scales = rng.chisquare(self.dof[0], (len(y), 1)) / self.dof[0]
        return self.means[0, y, subclasses] + noise / np.sqrt(scales)


def inverse_wishart(mean, strength, rng):
    """One draw for each mean (S, d, d) and strength (S,), by Bartlett's construction."""
    d = mean.shape[1]
    root = np.tril(rng.standard_normal(mean.shape), -1)
    root += np.eye(d) * np.sqrt(rng.chisquare(strength[:, None] + d + 1 - np.arange(d)))[:, None]
    root = np.linalg.cholesky(strength[:, None, None] * mean) @ np.linalg.inv(root).mT
    return root @ root.mT


CASES = {
    "LDA, missing cells": Case(gc.BayesianLDA(), missing=0.25),
    "LDA, a class without a column": Case(gc.BayesianLDA(), unseen=True),
    "QDA, a class without a column": Case(gc.BayesianQDA(), False, missing=0.1, unseen=True),
    "Student": Case(gc.BayesianStudentDA()),
    "Student per class, missing cells": Case(gc.BayesianStudentDA(pooled=False), False, 0.2),
    "RDA": Case(gc.BayesianRDA(), False),
    "RDA, missing cells": Case(gc.BayesianRDA(), False, 0.2),
    "QDA, unlabelled rows, missing cells": Case(gc.BayesianQDA(), False, 0.2, unlabelled=True),
    "Naive Bayes, unlabelled rows": Case(gc.BayesianGaussianNB(), False, 0.2, unlabelled=True),
    "Mixture": Case(gc.BayesianMixtureDA(n_subclasses=2)),
    "Mixture per class, unlabelled rows, missing cells": Case(
        gc.BayesianMixtureDA(n_subclasses=2, pooled=False), False, 0.1, unlabelled=True
    ),
}
