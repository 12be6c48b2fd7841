"""Mixtures of normal subclasses by EM."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from genclass.core.elliptical import Normal
from genclass.core.latent.completion import Completion, LatentRows
from genclass.core.latent.components import SUBCLASS_CONCENTRATION, Parameters
from genclass.core.latent.ellipsoids import NormalMixture
from genclass.core.latent.membership import Membership
from genclass.core.latent.start import partition
from genclass.core.log_space import log_sum_exp
from genclass.core.matrices import Diagonal
from genclass.core.plug_in.estimates import Shrinkage, shrunk
from genclass.core.rows import Array, Rows
from genclass.core.tally import Tally
from genclass.core.values import frozen

# Overlapping subclasses would drift for hundreds of steps more, and predict no better.
_TRIAL_STEPS, _STEPS = 3, 20
_LEAST_ROWS = 2.5  # in a subclass, counting each by its probability


@frozen
class MixtureFit:
    latent: LatentRows
    parameters: Parameters

    @cached_property
    def log_likelihood(self) -> float:
        rows = self.latent.open
        log_joint = Membership.of(self.latent.components, rows.X, rows.codes).log_joint(
            self.parameters
        )
        return float(rows.repeats @ log_sum_exp(log_joint, 0))

    @property
    def penalised(self) -> float:
        """Schwarz's criterion, with each mean charged for the rows that it has on average."""
        C, d = self.parameters.means.shape
        rows = self.latent.open.repeats.sum()
        return self.log_likelihood - C * (d + 1) / 2 * np.log(rows / C)

    @property
    def densities(self) -> NormalMixture:
        components = self.latent.components
        weights = components.within_class(self.count + SUBCLASS_CONCENTRATION)
        return NormalMixture(
            components.subclasses, self.parameters.means, self.parameters.matrices, weights
        )

    @cached_property
    def count(self) -> Array:
        return self.latent.expect(self.parameters).count

    def without_small_subclasses(self) -> "MixtureFit | None":
        """The mean of such a subclass would give away its rows. None if there is none."""
        components = self.latent.components
        largest = np.maximum.reduceat(self.count, components.first)[components.class_of]
        if (kept := self.count >= np.minimum(_LEAST_ROWS, largest)).all():
            return None
        fewer = replace(components, subclasses=components.by_class(kept.astype(int)))
        latent = replace(self.latent, components=fewer)
        means = self.parameters.means[kept]
        return MixtureFit(
            latent, latent.parameters(means, self.parameters.matrices, self.count[kept])
        )


def fit_mixture(
    latent: LatentRows,
    classes: Normal,
    candidates: Iterable[Array],
    ddof: float,
    shrinkage: Shrinkage,
    rng: np.random.Generator | None,
) -> MixtureFit:
    """With the best of the candidates, which give each class ever more subclasses.

    `classes` are the estimates with one each. The search ends at the second candidate in a row
    that does no better.
    """
    fits: list[MixtureFit] = []
    for subclasses in candidates:
        components = replace(latent.components, subclasses=subclasses)
        fits.append(
            _fit(
                replace(latent, components=components, all_open=True), classes, ddof, shrinkage, rng
            )
        )
        if (best := max(fits, key=lambda fit: fit.penalised)) not in fits[-2:]:
            break
    return best


def _fit(
    latent: LatentRows,
    classes: Normal,
    ddof: float,
    shrinkage: Shrinkage,
    rng: np.random.Generator | None,
) -> MixtureFit:
    """EM finds a local maximum, so it goes on from the best of a few partitions."""
    if not latent.components.is_mixture:
        count = latent.rows.class_count
        return MixtureFit(latent, latent.parameters(classes.means, classes.matrices, count))

    is_lumpy = _is_lumpy(latent.rows)

    def maximise(latent: LatentRows, completion: Completion) -> Parameters:
        moments = completion.moments
        cells = moments.cells
        means = np.where(cells > 0, moments.mean, classes.means[latent.components.class_of])
        # One row's worth of the classes' variances, or subclasses could split a discrete column
        # and leave it none.
        divisors = latent.components.layout.pool(cells - ddof * np.minimum(cells, 1), 1) + 1
        matrices = []
        for scatter, whole, n in zip(moments.scatter, classes.matrices, divisors, strict=True):
            matrix = (scatter + Diagonal(whole.diagonal)) / n
            matrix = shrunk(matrix, Diagonal(matrix.diagonal), n.item(), shrinkage)
            matrices.append(
                matrix + Diagonal((is_lumpy * whole.diagonal - matrix.diagonal).clip(0))
            )
        return latent.parameters(means, matrices, completion.count)

    def run(fit: MixtureFit, steps: int) -> MixtureFit:
        for _ in range(steps):
            fit = MixtureFit(fit.latent, maximise(fit.latent, fit.latent.expect(fit.parameters)))
        return fit

    cut = partial(partition, latent.rows, latent.components, classes)
    starts = [cut(None), cut(rng), cut(rng)] if rng else [cut(None)]
    trials = [run(MixtureFit(latent, maximise(latent, start)), _TRIAL_STEPS) for start in starts]
    fit = run(max(trials, key=lambda trial: trial.log_likelihood), _STEPS)
    while (fewer := fit.without_small_subclasses()) is not None:
        fit = run(fewer, _TRIAL_STEPS)
    return fit


def _is_lumpy(rows: Rows) -> Array:
    """The columns in which one value holds half the rows, such as dummies.

    Subclasses that set the other values apart would make a rare one look impossible, so these
    columns keep the variance of the whole classes.
    """
    tallies = (Tally.of(column, rows.weights).counts for column in rows.X.T)
    return np.array([2 * counts.max() >= counts.sum() for counts in tallies])
