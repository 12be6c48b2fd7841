"""Moments from which to choose a prior when the rows have something latent.

The raw moments would not do: missing cells leave them undefined, and one outlier inflates them.
The samplers use the rows themselves, and take from here only the prior and a starting point.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from operator import truediv

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.latent.completion import Completion, LatentRows, plus_scatter
from genclass.core.latent.components import Parameters
from genclass.core.latent.em import iterate
from genclass.core.latent.gibbs import State
from genclass.core.latent.start import robust_start
from genclass.core.matrices import Matrix
from genclass.core.moments import Moments
from genclass.core.rows import positions_in
from genclass.core.values import frozen

type ChoosePrior = Callable[[Moments], NormalInverseWishart]

_CYCLES, _TOLERANCE = 4, 0.01
_MOST_DOF = 64.0


@frozen
class Pilot:
    """The rows, with their latent variables expected at about the posterior mean."""

    latent: LatentRows
    parameters: Parameters

    @classmethod
    def of(
        cls, latent: LatentRows, choose: ChoosePrior, start: Parameters | None = None
    ) -> "Pilot":
        """Choose a prior at the start, and take a few steps of EM under it."""
        if start is None:
            medians, spread = robust_start(latent.rows)
            matrices = [spread] * len(latent.components.served)
            start = latent.parameters(medians, matrices, latent.rows.class_count)
        if latent.scales is not None:
            latent = replace(latent, scales=replace(latent.scales, most_dof=_MOST_DOF))
        prior = choose(cls(latent, start).for_prior()).for_components(latent.components)
        maximise = partial(posterior_mean, latent, prior)
        return cls(latent, iterate(latent, maximise, start, _TOLERANCE, _CYCLES)[0])

    @cached_property
    def completion(self) -> Completion:
        return self.latent.expect(self.parameters)

    def for_prior(self, without: int | None = None) -> Moments:
        """The moments from which to choose a prior, if need be without one labelled row."""
        if without is None:
            return prior_moments(self.latent, self.completion)
        others = replace(
            self.latent, rows=self.latent.rows[positions_in(self.latent.rows) != without]
        )
        return prior_moments(self.latent, others.expect(self.parameters))


def posterior_mean(
    latent: LatentRows, prior: NormalInverseWishart, completion: Completion
) -> Parameters:
    """The M step. Student rows are weighed by their distances, so for them it is Σ⁻¹'s mean."""
    posterior = State.given(completion, prior).posterior
    divisors = posterior.strength if latent.scales is None else posterior.dof
    matrices = [*map(truediv, posterior.scale, divisors)]
    return latent.parameters(posterior.mean, matrices, completion.count)


def prior_moments(latent: LatentRows, completion: Completion) -> Moments:
    """Student rows keep their number, and gain one row's worth of spread.

    Without that, a column of mostly equal values would have its other values weighted down to
    nothing, and the prior would expect no variance there.
    """
    if completion.scales is None:
        return completion.summed(tails=True)
    moments = completion.moments
    stretch = completion.count.sum() / moments.n_rows
    floor: Matrix = robust_start(latent.rows)[1] / len(moments.scatter)
    moments = replace(moments, count=moments.count * stretch, cells=moments.cells * stretch)
    return plus_scatter(moments, (floor,) * len(moments.scatter))
