"""Choose from the data what a conjugate prior leaves out. See docs/priors.md."""

from dataclasses import replace

import numpy as np

from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.default_prior.borrowing import Borrowing, on_one_scale
from genclass.core.default_prior.class_variances import ClassVariances
from genclass.core.default_prior.evidence import spectrum, variance_evidence, wishart_evidence
from genclass.core.default_prior.shared import SharedPrior, common_mean
from genclass.core.default_prior.strengths import Strengths, likeliest
from genclass.core.moments import Moments
from genclass.core.values import frozen


def complete(prior: ConjugatePrior, moments: Moments) -> ConjugatePrior:
    """Choose from the data whatever the prior leaves out."""
    completed = Choice.of(prior, moments).prior(moments)
    if prior.covariance_strength is None:
        return completed
    return replace(completed, covariance_strength=prior.covariance_strength)  # not up to rounding


@frozen
class Choice:
    """All that is chosen from the data. The rows that classes borrow may then be other rows."""

    chosen: ConjugatePrior  # whole, but for what `borrowing` gives
    borrowing: Borrowing | None = None

    @classmethod
    def of(cls, stated: ConjugatePrior, moments: Moments) -> "Choice":
        structure = moments.structure
        K = len(moments.count)
        prior = replace(stated, concentration=1.0) if stated.concentration is None else stated
        if stated.is_whole:
            return cls(prior)
        variances = None if structure.pooled else ClassVariances(moments)
        shared = (
            on_one_scale(variances, stated.mean) if variances else SharedPrior(moments, stated.mean)
        )
        if stated.mean_strength is None:
            prior = replace(prior, mean_strength=shared.mean_strength)
        if stated.mean is None:
            kappa = prior.strength("mean_strength", structure, K)
            units = variances.units if variances else 1.0
            prior = replace(prior, mean=common_mean(moments, kappa, units))
        strength = None
        if stated.covariance_strength is not None:
            strength = stated.strength("covariance_strength", structure, structure.n_matrices(K))
        if stated.covariance is not None:
            if strength is None:
                prior = replace(prior, covariance_strength=_strength_of(stated, moments))
            return cls(prior)
        if variances:
            return cls(prior, Borrowing.of(variances, shared, strength))
        if strength is None:
            prior = replace(prior, covariance_strength=shared.strength)
        return cls(replace(prior, covariance=shared.covariance(prior.covariance_strength)))

    def prior(self, moments: Moments) -> ConjugatePrior:
        if self.borrowing is None:
            return self.chosen
        kappa = self.chosen.strength("mean_strength", moments.structure, len(moments.count))
        covariance, strength = self.borrowing.prior(moments, self.chosen.mean, kappa)
        return replace(self.chosen, covariance=covariance, covariance_strength=strength)


def _strength_of(stated: ConjugatePrior, moments: Moments) -> float:
    """How many rows a stated covariance is worth, by how well it foretold the scatter."""
    structure = moments.structure
    K, d = moments.mean.shape
    grid = Strengths.between(0.1, max(moments.n_rows, d), 1).values
    evidence = np.zeros(len(grid))
    dofs = structure.pool(moments.within_dof, d)
    centres = stated.centres(structure, K, d)
    for scatter, centre, dof in zip(moments.scatter, centres, dofs, strict=True):
        if structure.is_full:
            evidence += wishart_evidence(spectrum(scatter, centre), dof.item(), d, grid, grid)
        else:
            tied = d if structure.is_isotropic else 1
            squares = tied * structure.tie(scatter).diagonal / structure.tie(centre).diagonal
            strength = tied * grid[:, None]
            evidence += variance_evidence(squares, dof, 2 + strength, strength).sum(axis=1) / tied
    return likeliest(grid, evidence)
