"""The conjugate priors that a user can state."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.columns import Columns, dependent_columns
from genclass.core.errors import NotEstimableError
from genclass.core.matrices import Dense, Diagonal, LowRank, Matrix
from genclass.core.moments import Moments
from genclass.core.rows import Array
from genclass.core.structure import Structure


@dataclass(frozen=True, eq=False, kw_only=True)
class ConjugatePrior:
    """The conjugate prior, in the data's own units. What is left out is chosen from the data.

    ::

        π ~ Dirichlet(concentration)
        μ_k | Σ ~ N(mean, Σ / mean_strength)
        Σ ~ InverseWishart(d + 1 + covariance_strength, covariance_strength · covariance)

    so E[Σ] = covariance. In a diagonal model each variance has that law with d = 1. The single
    variance of an isotropic model has it too, with d times the strength, as a row holds d values.

    Parameters
    ----------
    mean : float or array of shape (d,) or (K, d), optional
        Where the class means are expected.
    mean_strength : float, optional
        How many rows that guess is worth.
    covariance : float or array of shape (d,) or (d, d), optional
        The expected covariance within a class: one variance, a variance per feature, or a matrix.
    covariance_strength : float, optional
        How many rows that guess is worth.
    concentration : float or array of shape (K,), optional
        Prior counts of the classes; 1 each unless given.

    Examples
    --------
    >>> import genclass as gc
    >>> prior = gc.ConjugatePrior(mean=0, mean_strength=0.1, covariance=1, covariance_strength=5)
    >>> data = gc.datasets.two_normals()
    >>> gc.BayesianLDA(prior=prior).fit(data[["x"]], data["class"]).means_.round(2).ravel()
    array([-0.87,  1.55])
    """

    mean: ArrayLike | None = None
    mean_strength: float | None = None
    covariance: ArrayLike | None = None
    covariance_strength: float | None = None
    concentration: ArrayLike | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it leaves no part of the law of the means and covariances to the data."""
        parts = self.mean, self.mean_strength, self.covariance, self.covariance_strength
        return all(part is not None for part in parts)

    def checked(self, n_classes: int, columns: Columns) -> "ConjugatePrior":
        """The same prior on the columns in use, or an error that names the faulty part."""
        d, K = len(columns.centre), n_classes
        used = len(columns.kept)  # a fitted `prior_` has only these
        mean, covariance = self.mean, self.covariance
        if mean is not None:
            mean = checked_array("mean", mean, [(), (d,), (K, d), (used,), (K, used)])
            mean = columns.take(mean) if mean.shape[-1:] == (d,) else mean
        if isinstance(covariance, LowRank):
            covariance = (
                covariance if len(covariance.base) == used else covariance.select(columns.kept)
            )
        elif covariance is not None:
            shapes = [(), (d,), (d, d), (used,), (used, used)]
            covariance = checked_array("covariance", covariance, shapes)
            if covariance.shape[-1:] == (d,):
                covariance = covariance[np.ix_(*[columns.kept] * covariance.ndim)]
            _require_definite(covariance)
        for name in ("mean_strength", "covariance_strength"):
            if (strength := getattr(self, name)) is not None:
                checked_array(name, strength, [()], positive=True)
        if self.concentration is not None:
            checked_array("concentration", self.concentration, [(), (K,)], positive=True)
        return replace(self, mean=mean, covariance=covariance)

    def distribution(
        self, structure: Structure, n_classes: int, n_features: int
    ) -> NormalInverseWishart:
        """The law of the means and covariances, once every part of the prior is known."""
        strength = np.full((structure.n_matrices(n_classes), 1), self.covariance_strength, float)
        scale = structure.tie(as_matrix(self.covariance, structure, n_features) * strength[0])
        return NormalInverseWishart(
            structure,
            np.full((n_classes, n_features), self.mean, float),
            np.full((n_classes, 1), self.mean_strength, float),
            (scale,) * len(strength),
            strength * n_features if structure.shape == "isotropic" else strength,
        )


@dataclass(frozen=True)
class ReferencePrior:
    """The textbook non-informative prior: flat on the means, p(Σ) ∝ |Σ|^(−(d + 1)/2), and
    Dirichlet(½) on the class probabilities.

    The posterior is centred on the plug-in estimates, and its predictions tend to the plug-in's as
    rows are added. It needs at least as many rows as the plug-in does, and says so if they are
    too few.
    """

    @property
    def concentration(self) -> float:
        return 0.5

    def distribution(self, moments: Moments) -> NormalInverseWishart:
        """The improper limit κ = 0, Ψ = 0 of the conjugate family; each flat mean takes a row."""
        structure, (K, d) = moments.structure, moments.mean.shape
        strength = -structure.pool(np.ones((K, 1)), d) - (d if structure.is_full else 1) - 1
        scale = (Diagonal(np.zeros(d)),) * len(strength)
        prior = NormalInverseWishart(structure, moments.mean, np.zeros((K, 1)), scale, strength)
        _require_proper(prior, moments)
        return prior


def as_matrix(covariance: Any, structure: Structure, n_features: int) -> Matrix:
    """A stated covariance in the layout that the structure needs."""
    if not isinstance(covariance, Matrix):
        values = np.asarray(covariance, dtype=float)
        covariance = Dense(values) if values.ndim == 2 else Diagonal(np.full(n_features, values))
    return covariance if structure.is_full else Diagonal(covariance.diagonal)


def checked_array(
    name: str, value: Any, shapes: list[tuple[int, ...]], positive: bool = False
) -> Array:
    """A part of a prior as finite numbers of one of the given shapes."""
    try:
        values = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"The prior's {name} must be numeric, not {value!r}.") from None
    if values.shape not in shapes:
        allowed = " or ".join(f"of shape {s}" if s else "a number" for s in dict.fromkeys(shapes))
        raise ValueError(f"The prior's {name} has shape {values.shape}. It must be {allowed}.")
    if not np.isfinite(values).all() or (positive and (values <= 0).any()):
        raise ValueError(f"The prior's {name} must be finite{' and positive' * positive}.")
    return values


def _require_definite(covariance: Array) -> None:
    variances = covariance.diagonal() if covariance.ndim == 2 else covariance
    if (variances <= 0).any():
        raise ValueError("The prior's covariance must have positive variances.")
    if covariance.ndim == 2:
        correlation = covariance / np.sqrt(np.outer(variances, variances))
        if not np.allclose(correlation, correlation.T) or len(dependent_columns(Dense(covariance))):
            raise ValueError("The prior's covariance must be symmetric and positive definite.")


def _require_proper(prior: NormalInverseWishart, moments: Moments) -> None:
    structure = prior.structure
    remedy = "Use the default prior (prior=None), which always fits."
    if moments.cells.min() == 0:
        raise NotEstimableError(
            f"ReferencePrior needs a value of every feature in class {{label}}. {remedy}",
            int(moments.cells.min(axis=1).argmin()),
        )
    for g, rows in enumerate(structure.pool(moments.cells, moments.n_features)):
        code, where = (None, "") if structure.pooled else (g, " in class {label}")
        needed = -prior.strength[g].item()
        if rows.min() <= needed:
            unit = "values" if structure.shape == "isotropic" else "rows"
            raise NotEstimableError(
                f"Too few rows for ReferencePrior: it needs more than {needed:g} {unit}{where}, "
                f"and there are {rows.min():g}. {remedy}",
                code,
            )
        scatter = structure.tie(moments.scatter[g])
        flat = np.flatnonzero(scatter.diagonal == 0)
        if len(columns := dependent_columns(scatter) if structure.is_full else flat):
            raise NotEstimableError(
                f"Under ReferencePrior the posterior is improper: {{columns}} "
                f"has no spread of its own{where or ' within the classes'}. {remedy}",
                code,
                columns,
            )
