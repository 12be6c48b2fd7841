"""Diagonal LDA in which each feature either differs between the classes or does not.

    x_j | k ~ N(m_j + γ_j · width · σ_j · z_kj, σ_j²),    z_kj ~ N(0, 1),    γ_j ~ Bernoulli(share)

The centre m_j and log σ_j have flat priors. Whether γ_j is 0 or 1 they mean the same, so the Bayes
factor is well defined, and it does not depend on the feature's units. Given the share and the
width, the features are independent, and each one's posterior is a mixture of two conjugate ones.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.posterior import LogDensityDraws, Posterior, joined_class
from genclass.core.bayes.sampled import Variable
from genclass.core.densities import ClassDensities
from genclass.core.elliptical import Normal, student_log_density
from genclass.core.matrices import Diagonal
from genclass.core.moments import Moments
from genclass.core.resources import blocks, require_memory
from genclass.core.rows import Array, Rows, is_observed, positions_in
from genclass.core.seeds import stream
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen
from genclass.families.centroids.anova import Anova, over_classes
from genclass.families.centroids.leave_one_out import left_out_by_feature

_GRID = 20  # points a side
_WIDEST = 30.0


@frozen
class _Given:
    """The posterior given γ: the slab's, or with a width of zero, the spike's."""

    table: Anova
    width: float

    @cached_property
    def pull(self) -> Array:
        """How far each class mean is drawn toward the centre, from 0 to 1."""
        return 1 / (1 + self.width**2 * self.table.cells)

    @cached_property
    def weights(self) -> Array:
        """Of the class means, in the centre."""
        return self.pull * self.table.cells

    @cached_property
    def precision(self) -> Array:
        """Of the centre, in units of 1 / σ²."""
        return over_classes(self.weights)

    @cached_property
    def gaps(self) -> Array:
        return self.table.mean - self.table.centre(self.weights)

    @cached_property
    def scatter(self) -> Array:
        """σ² is this over a χ² on `dof` degrees of freedom."""
        return self.table.within + over_classes(self.weights * self.gaps**2)

    @property
    def dof(self) -> Array:
        return self.table.size - 1

    @cached_property
    def mean(self) -> Array:
        return self.table.mean - self.pull * self.gaps

    @cached_property
    def log_evidence(self) -> Array:
        """Up to a term that does not depend on the width."""
        log_det = np.log(self.precision) - over_classes(np.log(self.pull))
        return -(log_det + self.dof * np.log(self.scatter)) / 2

    @cached_property
    def squared_scale(self) -> Array:
        """Of the t that predicts a new value."""
        own, shared = self.errors
        return (1 + own**2 + shared**2) * self.scatter / self.dof

    def log_predictive(self, X: Array) -> Array:
        """Of each cell, (n, K, d)."""
        distance = (X[:, None] - self.mean) ** 2 / self.squared_scale
        return student_log_density(distance, np.log(self.squared_scale), self.dof, 1)

    @cached_property
    def errors(self) -> tuple[Array, Array]:
        """In units of σ, the standard deviations of a mean's own part, and of the centre's."""
        return self.width * np.sqrt(self.pull), self.pull / np.sqrt(self.precision)

    def draws(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Means (n, K, d) and variances (n, 1, d)."""
        variances = self.scatter / rng.chisquare(self.dof, (n, *self.dof.shape))
        own, shared = self.errors
        shifts = own * rng.normal(size=(n, *own.shape)) + shared * rng.normal(size=variances.shape)
        return self.mean + np.sqrt(variances) * shifts, variances


@frozen
class SpikeAndSlab(Posterior, ClassDensities):
    """The exact posterior. As class densities it is the predictive: two t's for each feature."""

    table: Anova
    share: float
    width: float

    @classmethod
    def of(
        cls, moments: Moments, share: float | None = None, width: float | None = None
    ) -> "SpikeAndSlab":
        """From pooled diagonal moments of features that vary. What is not stated is estimated."""
        table = Anova.of(moments)
        return cls(table, *likely_prior(table, share, width))

    @cached_property
    def slab(self) -> _Given:
        return _Given(self.table, self.width)

    @cached_property
    def spike(self) -> _Given:
        merged = Anova(self.table.size, self.table.grand_mean, self.table.total)
        return _Given(merged, 0.0)

    @cached_property
    def log_odds(self) -> Array:
        """Of γ_j = 1, (…, 1, d)."""
        return special.logit(self.share) + self.slab.log_evidence - self.spike.log_evidence

    @property
    def inclusion(self) -> Array:
        """P(γ_j = 1 | data), (d,)."""
        return special.expit(self.log_odds[0])

    def predictive(self) -> ClassDensities:
        return self

    def at_mean(self) -> Normal:
        """Normal densities at the expected means and precisions."""
        p, slab, spike = self.inclusion, self.slab, self.spike
        precision = slab.dof * (p / slab.scatter + (1 - p) / spike.scatter)
        return Normal(spike.mean + p * (slab.mean - spike.mean), (Diagonal(1 / precision[0]),))

    def marginal(self, columns: Array | slice) -> "SpikeAndSlab":
        return replace(self, table=self.table.select(columns))

    def log_density(self, X: Array) -> Array:
        runs = blocks(len(X), self.table.mean.size)
        return np.vstack([self._log_density(X[run]) for run in runs])

    def sample(self, code: int, n: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_t(self.slab.dof, (n, self.table.mean.shape[1]))
        differing = self.slab.mean[code] + np.sqrt(self.slab.squared_scale[code]) * noise
        common = self.spike.mean + np.sqrt(self.spike.squared_scale) * noise
        return np.where(rng.random(noise.shape) < self.inclusion, differing, common)

    def sampled(self, n: int, rng: np.random.Generator) -> EllipticalDraws:
        """Independent draws of the parameters, with γ as the variable "included"."""
        K, d = self.table.mean.shape
        require_memory(4 * n * K * d, f"{n:,} draws of {K * d:,} means", "Ask for fewer draws.")
        differs = rng.random((n, 1, d)) < self.inclusion
        pairs = zip(self.slab.draws(n, rng), self.spike.draws(n, rng), strict=True)
        means, variances = (np.where(differs, slab, spike) for slab, spike in pairs)
        included: Variable = ("feature",), differs[:, 0].astype(int)
        return EllipticalDraws(POOLED_DIAGONAL, means, variances, others={"included": included})

    def quantiles(self, levels: Array) -> dict[str, Array]:
        rng = stream(0)
        K, d = self.table.mean.shape
        parts = [
            self.marginal(run).sampled(1000, rng).quantiles(levels) for run in blocks(d, 100 * K)
        ]
        return {name: np.concatenate([part[name] for part in parts], axis=2) for name in parts[0]}

    def conditioned(self, n_draws: int, seed: int) -> LogDensityDraws:
        """Exact draws of log f_k(x | θ), given x too. A feature in the spike cancels from them."""
        K, d = self.table.mean.shape

        def log_density_draws(X: Array, edges: Array) -> Array:
            result = np.zeros((len(X), n_draws, K))
            rows, codes = np.nonzero(np.diff(edges))  # each row, with each class that it joins
            pairs = np.searchsorted(
                rows * K + codes, positions_in(X)[:, None] * K + joined_class(edges)
            )
            for run in blocks(d, len(rows) * K):
                x = X[rows, run]
                joined = replace(self, table=self.table.select(run).plus(x, codes))
                inclusion = special.expit(joined.log_odds[:, 0]) * is_observed(x)
                slab = joined.slab
                gaps = np.nan_to_num(x[:, None] - slab.mean) / np.sqrt(slab.scatter)
                terms = np.stack([gaps, *slab.errors], axis=-1)
                for j, dof in enumerate(self.slab.dof[0, run] + 1):
                    rng = stream(seed, run.start + j)
                    draws, level, variates = _variates(inclusion[:, j].max(), dof, K, n_draws, rng)
                    pair = pairs[:, draws]
                    z = np.einsum("nskt,skt->nsk", terms[:, :, j][pair], variates)
                    result[:, draws] -= z * z * (level < inclusion[pair, j])[..., None] / 2
            return result.transpose(2, 0, 1)

        return log_density_draws

    def _log_density(self, X: Array) -> Array:
        slab = self.slab.log_predictive(X) + special.log_expit(self.log_odds)
        spike = self.spike.log_predictive(X) + special.log_expit(-self.log_odds)
        with np.errstate(invalid="ignore"):
            return np.logaddexp(slab, spike).sum(axis=2, where=is_observed(X[:, None]))


def likely_prior(table: Anova, share: float | None, width: float | None) -> tuple[float, float]:
    """The share and the width, each as stated or else at its posterior mean on a grid.

    The width has a flat prior on the log scale. It is at least one standard error of a class
    mean, since a narrower slab could not be told from the spike. The share is Beta(½, 4).
    """
    table = table.select(np.flatnonzero((table.total > 0) & (table.size > 1)))
    d = table.mean.shape[1]
    if (share is not None and width is not None) or d == 0:
        return share or 0.5, width or 1.0
    narrowest = min(table.cells[table.cells > 0].mean() ** -0.5, 1)
    logits = np.linspace(-np.log(20 * d), np.log(20 * d), _GRID)
    log_widths = np.linspace(np.log(narrowest), np.log(_WIDEST), _GRID)
    if share is not None:
        logits = special.logit([share])
    if width is not None:
        log_widths = np.log([width])
    weights = _grid_posterior(table, logits, log_widths)
    # Thousands of features make the posterior narrower than a step of the first grid.
    logits = _closer(logits, weights.sum(axis=0))
    log_widths = _closer(log_widths, weights.sum(axis=1))
    weights = _grid_posterior(table, logits, log_widths)
    return (
        share or float(special.expit(weights.sum(axis=0) @ logits)),
        width or float(np.exp(weights.sum(axis=1) @ log_widths)),
    )


def left_out(rows: Rows, share: float | None = None, width: float | None = None) -> Array:
    """log f_k(x_i) without row i, (n, K). What is not stated is chosen without i's fold."""
    return left_out_by_feature(
        rows,
        lambda train: likely_prior(Anova.of_rows(train), share, width),
        lambda table, prior, X: SpikeAndSlab(table, *prior)._log_density(X),
    )


def _grid_posterior(table: Anova, logits: Array, log_widths: Array) -> Array:
    """Weights (widths, shares) from Π_j (share · BF_j + 1 − share), times the prior."""
    shares = special.expit(logits)
    spike = _Given(table, 0.0).log_evidence
    log_posterior = np.empty((len(log_widths), len(logits)))
    for i, width in enumerate(np.exp(log_widths)):
        log_factor = _Given(table, width).log_evidence - spike
        peak = np.maximum(log_factor, 0)
        mixed = shares[:, None] * np.exp(log_factor - peak) + (1 - shares[:, None]) * np.exp(-peak)
        log_posterior[i] = np.log(mixed).sum(axis=1) + peak.sum()
    return special.softmax(log_posterior + np.log(np.sqrt(shares) * (1 - shares) ** 4))


def _closer(grid: Array, weights: Array) -> Array:
    """As many points again, on the part of the grid that has any weight and a step beyond."""
    held = np.flatnonzero(weights > 1e-6)
    return np.linspace(grid[max(held[0] - 1, 0)], grid[: held[-1] + 2][-1], len(grid))


def _variates(
    most: float, dof: float, K: int, n: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Those of n draws in which one feature's uniform for γ is below `most`, and those uniforms.

    Each has √χ² and two normals for every class, of which the second is shared. They are dealt out
    from the lowest uniform upward, so a draw's variates do not depend on `most`.
    """
    level = rng.random(n)
    draws = np.flatnonzero(level < most)
    draws = draws[level[draws].argsort()]
    root = np.sqrt(rng.spawn(1)[0].chisquare(dof, (len(draws), 1)))
    noise = rng.normal(size=(len(draws), K + 1))
    return draws, level[draws], np.stack(np.broadcast_arrays(root, noise[:, 1:], noise[:, :1]), -1)
