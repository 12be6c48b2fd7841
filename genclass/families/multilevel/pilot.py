"""A first fit, in which B and C are multiples of W. It starts REML, and chooses the prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.core.arithmetic import positive_or_one
from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.default_prior.choice import complete
from genclass.core.default_prior.evidence import wishart_evidence
from genclass.core.default_prior.shared import SharedPrior, class_size
from genclass.core.default_prior.strengths import Strengths, likeliest
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.matrices import Dense
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_FULL
from genclass.core.values import frozen
from genclass.families.multilevel.cells import Layout
from genclass.families.multilevel.marginal import Marginal

_STEPS = 10
_SLOPE_STRENGTH = 0.01  # in cells, for a covariate of unit variance
_LEAST_STRENGTH = 2.0


@frozen
class Prior:
    """W, B and C are InverseWishart(d + 1 + strengths_i, strengths_i · centres_i), or zero where
    their strength is. Row a of Θ is N(mean_a, (C + W / typical_count) / mean_strengths_a).
    """

    centres: Array  # (3, d, d)
    strengths: Array  # (3,)
    mean: Array  # (p, d)
    mean_strengths: Array  # (p,)
    typical_count: float


@frozen
class Pilot:
    rows: Rows  # with any missing cells at their expected values
    layout: Layout
    components: Array  # W, B and C
    theta: Array  # (p, d)
    within: ConjugatePrior  # its covariance and that one's strength are W's prior

    @classmethod
    def of(cls, rows: Rows, missing: Array, stated: ConjugatePrior) -> "Pilot":
        """`rows` hold a first guess in their `missing` cells."""
        layout = Layout.of(rows)
        gaps = MissingCells(missing) if missing.any() else None
        sizes = 1.0 * (layout.dof > 0)
        centre = np.zeros((layout.design.shape[1], layout.d))
        centre[: layout.n_classes] = np.average(rows.X, 0, rows.repeats)
        for step in range(_STEPS):
            if step == 0 or gaps:
                within, shape, is_within_cells = _shape(layout, stated)
            marginal = Marginal(layout, sizes[:, None, None] * shape, centre)
            theta = marginal.coefficients()
            found, expected = np.trace(marginal.scores(theta), axis1=2, axis2=3).clip(1e-12)
            # An effect is taken to be at least half as large as its estimate's error.
            least = np.sqrt(layout.dof * layout.d / 2) / expected * sizes[0]
            sizes = np.maximum(sizes * found / expected, least * [0, 1, 1])
            sizes[0] = 1 if is_within_cells else max(sizes[0], 1e-6)
            if gaps:
                means = fitted_rows(marginal, theta, *marginal.effects(theta), rows)
                filled, (lacking,) = gaps.expect(
                    rows.X - means, [Dense(sizes[0] * shape)], rows.repeats
                )
                layout = Layout.of(rows := replace(rows, X=means + filled))
                share = 1 - len(layout.design) / layout.cells.count.sum()
                layout.scatter[: layout.d, : layout.d] += share * lacking.dense()
        if stated.covariance is None:
            within = replace(within, covariance=sizes[0] * np.asarray(within.covariance))
        return cls(rows, layout, sizes[:, None, None] * shape, theta @ marginal.back, within)

    @property
    def within_centre(self) -> Array:
        return self.within.centres(POOLED_FULL, 1, self.layout.d)[0].dense()

    def prior(self, stated: ConjugatePrior) -> tuple[ConjugatePrior, Prior]:
        """As a user would state it, with the parts that the rows chose; and whole."""
        layout, K, d = self.layout, self.layout.n_classes, self.layout.d
        strengths = np.array([self.within.covariance_strength, 0, 0], float)
        shares, margins = np.ones(3), np.zeros(3)  # of the pilot's covariances, and of W
        for _ in range(3):  # B and C are each seen through the other
            components = shares[:, None, None] * self.components
            marginal = Marginal(layout, components, self.theta)
            found, expected = marginal.scores(theta := marginal.coefficients())
            for i in 1 + np.flatnonzero(layout.dof[1:]):
                dof = layout.dof[i]
                precision = max(np.trace(expected[i]), 1e-12) / (d * dof)
                factor, strength = _as_multiple(np.linalg.eigvalsh(found[i]) / precision, dof)
                shares[i] = min(shares[i] * factor, 1)
                # The effects are seen through noise, which hides how far they are from a multiple.
                signal = precision * components[i, 0, 0] / components[0, 0, 0]
                strengths[i] = max(min(signal, 1) ** 2 * strength, _LEAST_STRENGTH)
                margins[i] = _margin(dof * d) / precision
        centres = components + margins[:, None, None] * components[0]
        centres[0] = self.within_centre
        levels = self._levels(marginal, theta)
        kappa: Any = stated.mean_strength
        if kappa is None:
            spread = 1 / SharedPrior(levels, stated.mean).mean_strength
            kappa = 1 / (spread + _margin((K - 1) * d) * (spread + 1 / class_size(levels)))
        mean = levels.grand_mean if stated.mean is None else stated.mean
        chosen = replace(
            self.within, mean=mean, mean_strength=kappa, concentration=stated.concentration
        )
        z = self.rows.covariates
        variances: Any = np.empty(0) if z is None else np.average(z**2, 0, self.rows.repeats)
        slopes = _SLOPE_STRENGTH * positive_or_one(variances)
        return chosen, Prior(
            centres,
            strengths,
            np.vstack([np.full((K, d), mean), np.zeros((len(slopes), d))]),
            np.append(chosen.strength("mean_strength", POOLED_FULL, K), slopes),
            layout.typical_count,
        )

    def _levels(self, marginal: Marginal, theta: Array) -> Moments:
        """Of what varies about the class means independently: the cells, or else the rows."""
        layout, K, rows = self.layout, self.layout.n_classes, self.rows
        b, c = marginal.effects(theta)
        theta = np.vstack([0 * theta[:K], theta[K:]])
        if not layout.dof[2]:
            return Moments.of(
                replace(rows, X=rows.X - fitted_rows(marginal, theta, b, c, rows)), POOLED_FULL
            )
        levels = (marginal.means - layout.design @ theta - b[layout.group_of]) @ marginal.back
        return Moments.of(Rows(levels, layout.cells.code, K), POOLED_FULL)


def fitted_rows(marginal: Marginal, theta: Array, b: Array, c: Array, rows: Rows) -> Array:
    """μ_k + Γz + b_g + c_gk for each row, in the data's units."""
    layout, K = marginal.layout, rows.n_classes
    means = ((theta[layout.cells.code] + b[layout.group_of] + c) @ marginal.back)[
        layout.cell_of_row
    ]
    return means if rows.covariates is None else means + rows.covariates @ theta[K:] @ marginal.back


def _shape(layout: Layout, stated: ConjugatePrior) -> tuple[ConjugatePrior, Array, bool]:
    """LDA's prior and posterior mean of the covariance within the cells, and True; or, if cells
    seldom have several rows, of that within the classes.
    """
    cells, d, K = layout.cells, layout.d, layout.n_classes
    dof = (cells.count - 1).sum()
    classes = Moments.of(Rows(cells.mean, cells.code, K, cells.count), POOLED_FULL)
    total = layout.scatter + classes.within.dense()
    if not (is_within_cells := dof > len(cells.count) / 4):
        dof = cells.count.sum() - K
    scatter = layout.scatter if is_within_cells else total
    residual = scatter[:d, :d] - scatter[:d, d:] @ np.linalg.pinv(scatter[d:, d:]) @ scatter[d:, :d]
    # A feature that is constant within every cell keeps a little of its variance.
    floor = 1e-6 * (total.diagonal() + (classes.between**2).sum(axis=0))[:d]
    within = Dense(residual + np.diag(floor * (residual.diagonal() < floor)))
    count = np.array([[dof + 1]])
    moments = Moments(
        POOLED_FULL, count[0], count, np.zeros((1, d)), (within,), within.diagonal[None]
    )
    prior = complete(replace(stated, mean=0.0, mean_strength=1.0), moments)
    return prior, prior.updated(moments).at_mean().matrices[0].dense(), is_within_cells


def _as_multiple(values: Array, dof: float) -> tuple[float, float]:
    """The centre and strength of the inverse Wishart prior that a scatter with these eigenvalues
    suggests. Their mean would follow one feature that is constant within the groups.
    """
    d, values = len(values), values.clip(1e-12)
    strengths = Strengths.between(_LEAST_STRENGTH, max(dof, 3 * d), 1).values
    scales = strengths.copy()
    for _ in range(30):  # toward the likeliest scale at each strength
        own = (values / (values + scales[:, None])).sum(axis=1)
        scales *= own / (d - own).clip(1e-12) * (d + 1 + strengths) / dof
    evidence = wishart_evidence(values, dof, d, strengths, scales)
    return likeliest(scales / strengths, evidence), likeliest(strengths, evidence)


def _margin(dof: float) -> float:
    """Two standard errors of a variance, as a share of it. The prior takes its estimates as known,
    and one that is too small shortens the intervals far more than one too large lengthens them.
    """
    return 2 * np.sqrt(2 / max(dof, 1))
