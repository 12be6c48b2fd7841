"""Separate priors on the means, the scales and the correlations."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.bayes.priors import ConjugatePrior, checked_array
from genclass.core.columns import Columns, dependent_columns
from genclass.core.errors import NotEstimableError
from genclass.core.moments import Moments, typical_variances
from genclass.core.rows import Array
from genclass.core.structure import Structure
from genclass.core.values import frozen


@dataclass(frozen=True, eq=False, kw_only=True)
class LKJPrior:
    """Independent priors on means, scales and correlations, in the data's own units. It needs NUTS.

    ::

        π ~ Dirichlet(concentration)
        μ_kj ~ N(mean_j, mean_sd_j²)
        σ_j ~ InverseGamma(scale_shape, (scale_shape − 1) · scale_j)
        R ~ LKJ(eta),  Σ = diag(σ) R diag(σ)

    so E[σ_j] = scale_j. Diagonal models have no R, and isotropic ones a single σ, expected at the
    root mean square of `scale`.

    Parameters
    ----------
    eta : float
        1 is uniform over correlation matrices; more draws the correlations to zero.
    mean : float or array of shape (d,) or (K, d), optional
        Where the class means are expected. By default, at the grand mean.
    mean_sd : float or array of shape (d,) or (K, d), optional
        How far from there. By default, twice each feature's overall standard deviation.
    scale : float or array of shape (d,), optional
        The expected standard deviations within a class. By default, the pooled ones.
    scale_shape : float, above 1
        How firmly: with 3, nine scales in ten lie between 0.3 and 2.4 times `scale`.
    concentration : float or array of shape (K,)
        Prior counts of the classes.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.BayesianQDA(prior=gc.LKJPrior(eta=4)).needs_sampling
    True
    """

    eta: float = 2.0
    mean: ArrayLike | None = None
    mean_sd: ArrayLike | None = None
    scale: ArrayLike | None = None
    scale_shape: float = 3.0
    concentration: ArrayLike = 1.0

    def completed(self, moments: Moments, columns: Columns) -> "LKJPrior":
        """With every part known, on the columns in use, or an error that names the faulty part."""
        K, used = moments.mean.shape
        d = len(columns.centre)
        checked_array("eta", self.eta, [()], positive=True)
        if checked_array("scale_shape", self.scale_shape, [()]) <= 1:
            raise ValueError("The prior's scale_shape must be above 1, or σ has no expected value.")

        def part(name: str, default: Array, *by_class: tuple[int, ...]) -> Array:
            if (stated := getattr(self, name)) is None:
                return default
            values = checked_array(name, stated, [(), (d,), (used,), *by_class], name != "mean")
            return columns.select(values) if values.shape[-1:] == (d,) else values

        return replace(
            self,
            mean=part("mean", moments.grand_mean, (K, d), (K, used)),
            mean_sd=part("mean_sd", 2 * np.sqrt(moments.total_variance), (K, d), (K, used)),
            scale=part("scale", np.sqrt(typical_variances(moments))),
        )

    def distribution(self, structure: Structure, n_classes: int, n_features: int) -> "LKJ":
        """The distribution of the means and covariances, once every part of the prior is known."""
        scale = np.full(n_features, self.scale, float)
        if structure.is_isotropic:
            scale[:] = np.sqrt(np.square(scale).mean())
        mean, mean_sd = (
            np.full((n_classes, n_features), v, float) for v in (self.mean, self.mean_sd)
        )
        return LKJ(float(self.eta), mean, mean_sd, scale, float(self.scale_shape))


@frozen
class LKJ:
    eta: float
    mean: Array  # (K, d)
    mean_sd: Array  # (K, d)
    scale: Array  # (d,)
    scale_shape: float

    @property
    def rate(self) -> Array:
        return (self.scale_shape - 1) * self.scale

    def quantiles(self, levels: Array) -> dict[str, Array]:
        levels = levels[:, None, None]
        scales = self.rate / special.gammainccinv(self.scale_shape, levels)
        return {"mu": self.mean + self.mean_sd * special.ndtri(levels), "cov": scales**2}

    def nearby(self, moments: Moments) -> NormalInverseWishart:
        """A conjugate posterior that resembles this prior's."""
        structure = moments.structure
        d = moments.n_features
        # The prior hardly widens a narrow direction, unless the rows are too few to show it.
        plenty = structure.is_full and structure.pool(moments.count - 1, d).min() > d + 2
        prior = ConjugatePrior(
            mean=self.mean,
            mean_strength=np.square(self.scale / self.mean_sd).mean(),
            covariance=self.scale**2,
            covariance_strength=1e-3 if plenty else 1.0,
        )
        return prior.updated(moments)

    def require_proper(self, moments: Moments) -> None:
        """Refuse rows in a subspace: n of them in r dimensions have a likelihood that outgrows the
        prior, as the correlations flatten onto it, once n − 1 − r reaches 2 eta.
        """
        structure = moments.structure
        d = moments.n_features
        if not structure.is_full:
            return
        dof = structure.pool(moments.within_dof, d)
        for g, scatter in enumerate(moments.scatter):
            columns = dependent_columns(scatter)
            held_by_scale = len(columns) == 1 and scatter.diagonal[columns[0]] == 0
            if len(columns) and not held_by_scale and dof[g] - d + len(columns) >= 2 * self.eta:
                where = "within the classes" if structure.pooled else "in class {label}"
                raise NotEstimableError(
                    f"Under LKJPrior the posterior is improper: {where}, the rows lie in a "
                    "subspace, with no spread of their own in {columns}. Drop such columns, or "
                    "use the default prior (prior=None), which always fits.",
                    None if structure.pooled else g,
                    columns,
                )
