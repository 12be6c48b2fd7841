"""How the classes' variances differ: by a scale of each class, and then feature by feature."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from genclass.core.arithmetic import normalised, of_the_others, positive_or_one
from genclass.core.default_prior.evidence import variance_evidence
from genclass.core.default_prior.shared import class_size
from genclass.core.default_prior.strengths import Strengths
from genclass.core.log_space import softmax
from genclass.core.matrices import Dense, Diagonal, Matrix, diagonals
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array
from genclass.core.values import frozen

_CHANCE = 1.5  # standard errors of kurtosis that are put down to chance
_CLEAR_IN_ALL, _CLEAR_IN_ONE = (2.5, 4), (5, 8)  # standard errors, over all features or in one
_MOST_SAY = 4  # the excess kurtosis up to which one feature speaks for the others
_ADDED_OUTLIERS = 3
_BLUR = 0.1  # of a flag's pooled variance
# What a unit of excess kurtosis adds to the rows that a matrix needs. That is far more than the ½
# of a single variance, since a row can lie far out in a direction that no one feature shows.
_PER_EXCESS = 6
_EQUAL_SCALES = 12  # the prior odds
_SCALE_VARIANCES = np.append(0, np.geomspace(1e-4, 100, 16))


@frozen
class ClassVariances:
    """Each part is worked out when it is first asked for."""

    moments: Moments

    @cached_property
    def class_excess(self) -> Array:
        """(K,): the excess kurtosis of each class's typical feature, beyond chance."""
        excess, variance = self._kurtosis
        typical = np.maximum(np.median(excess, axis=1), np.minimum(excess, _MOST_SAY).mean(axis=1))
        error = np.sqrt(variance.mean(axis=1) / excess.shape[1])
        return self._heavy_tailed * np.maximum(typical - _CHANCE * error, 0)

    @cached_property
    def overall_excess(self) -> float:
        dof = self._dof.mean(axis=1)
        return float(ratio(dof, dof.sum(keepdims=True)) @ self.class_excess)

    @cached_property
    def inflation(self) -> Array:
        """(d,): how many rows estimate a variance as well as one normal row does.

        That is (kurtosis − 1) / 2. A few rows hide heavy tails, so the other features' count too.
        """
        excess, error = self._feature_excess
        beyond = self._heavy_tailed * np.maximum(excess - _CHANCE * error, 0)
        return 1 + (beyond + self.overall_excess) / 2

    def matrix_inflation(self, code: int | None = None) -> float:
        """The same for a full matrix, of one class or of all."""
        return 1 + _PER_EXCESS * (self.overall_excess if code is None else self.class_excess[code])

    @cached_property
    def smoothing(self) -> Array:
        """(d,): squares to add to every class. For a rare dummy, they amount to a few more ones."""
        return (_ADDED_OUTLIERS * (self.inflation - 1) + 1e-9) * self._pooled

    @property
    def blur(self) -> Array:
        """(d,): a variance to add to flags in every class. Without it, a class in which they are
        constant would claim every row that shares their values.
        """

        return _BLUR * self.is_flag * self._pooled

    @cached_property
    def is_flag(self) -> Array:
        """(d,): whether a feature has just two values, which is when kurtosis = skewness² + 1."""
        moments = self.moments
        if moments.tails is None:
            return np.zeros(moments.n_features, bool)
        sums = moments.moved_tails(moments.mean - moments.grand_mean).sum(axis=1)
        third, fourth = ratio(sums, moments.cells.sum(axis=0))
        variance = moments.total_variance
        with np.errstate(all="ignore"):
            return fourth / variance**2 < (1 + (third / variance**1.5) ** 2) * (1 + 1e-6)

    @cached_property
    def scales(self) -> Array:
        """c_k, (K, 1), if Σ_k is about c_k times a shared matrix. Near 1 without clear evidence."""
        dof = self._dof
        weights = (dof > 0) / self.inflation
        features = weights.sum(axis=1)
        scales = np.ones(len(dof))
        known = features > 0
        if known.sum() < 2:
            return scales[:, None]
        squares, weights, dof = self._squares[known], weights[known], dof[known]
        relative = ratio(squares, dof) * dof.sum(axis=0)
        features = features[known]
        estimates = np.ones(len(dof))
        for _ in range(8):  # maximum likelihood, in which no feature's say is unbounded
            ratios = relative / (1 / estimates @ squares)
            estimates = np.vecdot(weights, ratios) / features
        # A wrong scale costs in proportion to d, so it is trusted only as far as the features agree
        # on it, are independent, and have normal tails.
        expected = 2 / dof.mean(axis=1) * (1 + 2 / dof.mean(axis=1).sum())
        spread = np.vecdot(weights, (ratios / estimates[:, None] - 1) ** 2) / features
        disagreement = max((spread / expected).mean(), 1)
        noise = expected / features * disagreement**3 * self.redundancy**2
        scales[known] = np.exp(_shrunk(np.log(estimates), noise + self.overall_excess))
        return scales[:, None]

    @cached_property
    def strengths(self) -> Array:
        """For each feature, how many normal rows a variance that all classes shared is worth."""
        rows = class_size(self.moments)
        d = self.moments.n_features
        most = 100 * self.moments.n_rows * np.sqrt(d)
        grid = Strengths.between(1e-3, most, max(rows - 1, 1), 24)
        squares = self._squares / self.scales
        ratios = squares / np.maximum(of_the_others(squares), 1e-12 * squares)
        # Each class's squares are predicted from the others', whose rows count by `borrowed_share`.
        # Where all features have the same degrees of freedom, that spares most gamma functions.
        dof = self._dof / (self.inflation if np.ptp(self.inflation) else self.inflation[0])
        others = np.maximum(of_the_others(dof), 1e-9)
        share = borrowed_share(grid.values[:, None, None], others)
        evidence = variance_evidence(ratios, dof, share * others, share).sum(axis=1)
        return grid.mean(grid.posterior_by_feature(evidence))

    @cached_property
    def shares(self) -> Array:
        """(K, d): what a row of another class counts for in each variance."""
        others = of_the_others(self._dof)
        return borrowed_share(self.strengths * self.inflation, others)

    @cached_property
    def units(self) -> Array:
        """(K, d): each class's variances, with what they borrow, over the classes' mean.

        A matrix is distorted if features that are correlated or heavy-tailed are rescaled one by
        one, so they are moved less.
        """
        is_full = self.moments.structure.is_full
        squares, dof, shares = self._squares / self.scales, self._dof, self.shares
        squares = squares + shares * of_the_others(squares)
        variances = ratio(squares, dof + shares * of_the_others(dof))
        distrust = self.redundancy**2 * self.matrix_inflation() if is_full else 1
        return self.scales * (variances / variances.mean(axis=0)) ** (1 / distrust)

    @cached_property
    def standardised(self) -> list[Matrix]:
        """The scatters, each in its class's units."""
        return in_units(self.moments.scatter, self.units)

    @cached_property
    def _dof(self) -> Array:
        return self.moments.within_dof

    @cached_property
    def _raw_squares(self) -> Array:
        return diagonals(self.moments.scatter)

    @cached_property
    def _squares(self) -> Array:
        return self._raw_squares + self.smoothing

    @cached_property
    def _pooled(self) -> Array:
        squares = self._raw_squares.sum(axis=0)
        total = self.moments.total_variance
        variances = np.where(squares > 1e-20 * total, ratio(squares, self._dof.sum(axis=0)), total)
        return positive_or_one(variances)

    @cached_property
    def _feature_excess(self) -> tuple[Array, Array]:
        """(d,): the excess kurtosis within the classes, and its standard error."""
        excess, variance = self._kurtosis
        weights = ratio(self._dof, self._dof.sum(axis=0))
        return (weights * excess).sum(axis=0), np.sqrt((weights**2 * variance).sum(axis=0))

    @cached_property
    def _heavy_tailed(self) -> float:
        """From 0, at which the tails have no effect at all, to 1 if they are clearly not normal."""
        excess, error = self._feature_excess
        scores = excess / np.maximum(error, 0.01)
        together = np.interp(scores.sum() / np.sqrt(len(scores)), _CLEAR_IN_ALL, [0, 1])
        return max(together, np.interp(scores.max(), _CLEAR_IN_ONE, [0, 1]))

    @cached_property
    def _kurtosis(self) -> tuple[Array, Array]:
        """(K, d): the excess kurtosis, and its sampling variance if the class is normal."""
        moments = self.moments
        if moments.tails is None:
            return np.zeros_like(moments.mean), np.zeros_like(moments.mean)
        n = np.maximum(moments.cells, 1)
        normal = 3 * (n - 1) / (n + 1)
        with np.errstate(all="ignore"):
            kurtosis = n * moments.tails[1] / moments.squares**2
        kurtosis = np.where((kurtosis > 0) & np.isfinite(kurtosis), kurtosis, normal)
        # A class without spread is the limit of one whose spread all comes from a single row.
        kurtosis = np.where(moments.squares > 1e-20 * self._pooled, kurtosis, n)
        variance = 24 * n * np.maximum(n - 2, 0) * np.maximum(n - 3, 0) / (n + 1) ** 2
        return kurtosis - normal, variance / ((n + 3) * (n + 5))

    @cached_property
    def redundancy(self) -> float:
        """tr(R²) / d for the correlations R: how many features it takes to tell as much as one."""
        d = self.moments.n_features
        shares = (self._raw_squares / self._pooled).sum(axis=1)
        if not (self.moments.structure.is_full and shares.any()):
            return 1.0
        squares = Diagonal(self._pooled * self._dof.sum())
        by_chance = d * ratio((normalised(shares)) ** 2, self._dof[:, 0]).sum()
        return max((self.moments.within.relative_to(squares) ** 2).sum() / d - by_chance, 1.0)


def borrowed_share(strength: Array, others: Array) -> Array:
    """What each of `others` rows counts for, if a matrix that they knew exactly had this strength.

    The errors add: 1 / (share · others) = 1 / strength + 1 / others.
    """
    return strength / (strength + others)


def in_units(matrices: Sequence[Matrix], variances: Array) -> list[Matrix]:
    """Each matrix with its features divided by the roots of a row of `variances`."""

    def divided(matrix: Matrix, units: Array) -> Matrix:
        if isinstance(matrix, Dense):
            return Dense(matrix.values * np.outer(units**-0.5, units**-0.5))
        return matrix / units  # the other layouts take a divisor for each feature

    return list(map(divided, matrices, variances))


def _shrunk(estimates: Array, noise: Array) -> Array:
    """The posterior means of normal effects about their centre. Their spread may be zero."""
    variances = _SCALE_VARIANCES[:, None]
    precisions = 1 / (variances + noise)
    total = precisions.sum(axis=1)
    gaps = estimates - (precisions @ estimates / total)[:, None]
    evidence = ((np.log(precisions) - precisions * gaps**2).sum(axis=1) - np.log(total)) / 2
    evidence[0] += np.log(_EQUAL_SCALES * (len(variances) - 1))
    return softmax(evidence) @ (variances * precisions * gaps)
