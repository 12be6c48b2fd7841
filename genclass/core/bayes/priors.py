"""The conjugate priors that a user can state."""

from dataclasses import dataclass, replace
from operator import mul
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.columns import Columns, dependent_columns
from genclass.core.errors import NotEstimableError
from genclass.core.matrices import Dense, Diagonal, Matrix, adjoined, units_of
from genclass.core.moments import Moments
from genclass.core.rows import Array, all_finite
from genclass.core.structure import Structure

_POOLED = (
    "The prior gives each class its own {}, but this model pools the classes' covariance. Give one "
    "for all classes, or use BayesianQDA or BayesianGaussianNB."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConjugatePrior:
    """The conjugate prior, in the data's own units. What is left out is chosen from the data.

    ::

        π ~ Dirichlet(concentration)
        μ_k | Σ ~ N(mean, Σ / mean_strength)
        Σ ~ InverseWishart(d + 1 + covariance_strength, covariance_strength · covariance)

    so E[Σ] = covariance. In a diagonal model each variance has that distribution with d = 1. The
    single variance of an isotropic model has it too, with d times the strength, as a row holds d
    values.

    Parameters
    ----------
    mean : float or array of shape (d,) or (K, d), optional
        Where the class means are expected.
    mean_strength : float or array of shape (K,), optional
        How many rows that guess is worth. A diagonal model also takes a strength per feature, of
        shape (1, d) or (K, d).
    covariance : float or array of shape (d,), (d, d), (K, 1, d) or (K, d, d), optional
        The expected covariance within a class: one variance, a variance per feature, or a matrix.
        Unless the model pools the classes, each may have its own variances or matrix. The shape
        (K, d) will do for variances if K ≠ d; a square array is always one matrix.
    covariance_strength : float or array of shape (K,), optional
        How many rows that guess is worth; per feature too, as `mean_strength`.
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
    mean_strength: ArrayLike | None = None
    covariance: ArrayLike | None = None
    covariance_strength: ArrayLike | None = None
    concentration: ArrayLike | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it leaves no part of the prior on the means and covariances to the data."""
        parts = self.mean, self.mean_strength, self.covariance, self.covariance_strength
        return all(part is not None for part in parts)

    def checked(self, n_classes: int, columns: Columns) -> "ConjugatePrior":
        """The same prior on the columns in use, or an error that names the faulty part."""
        K, widths = n_classes, (len(columns.centre), len(columns.kept))  # `prior_` has the kept

        def in_use(name: str, shapes: list[tuple[int, ...]], leading: list[tuple[int, ...]]) -> Any:
            if (value := getattr(self, name)) is None:
                return None
            by_feature = [(*axes, width) for width in widths for axes in leading]
            values = checked_array(name, value, shapes + by_feature, positive=name != "mean")
            if values.shape in shapes:
                return values if values.ndim else float(values)
            return columns.select(values) if values.shape[-1] == widths[0] else values

        if self.concentration is not None:
            checked_array("concentration", self.concentration, [(), (K,)], positive=True)
        return replace(
            self,
            mean=in_use("mean", [()], [(), (K,)]),
            mean_strength=in_use("mean_strength", [(), (K,)], [(1,), (K,)]),
            covariance=_checked_covariance(self.covariance, K, columns),
            covariance_strength=in_use("covariance_strength", [(), (K,)], [(1,), (K,)]),
        )

    def distribution(
        self, structure: Structure, n_classes: int, n_features: int
    ) -> NormalInverseWishart:
        """The distribution of the means and covariances, once every part of the prior is known."""
        centres = self.centres(structure, n_classes, n_features)
        strength = self.strength("covariance_strength", structure, structure.n_matrices(n_classes))
        scale = adjoined(map(structure.tie, map(mul, centres, strength)), centres)
        return NormalInverseWishart(
            structure,
            np.full((n_classes, n_features), self.mean, float),
            self.strength("mean_strength", structure, n_classes),
            scale,
            strength * n_features if structure.is_isotropic else strength,
        )

    def updated(self, moments: Moments) -> NormalInverseWishart:
        """The posterior given these rows, once every part of the prior is known."""
        return self.distribution(moments.structure, *moments.mean.shape).update(moments)

    def centres(self, structure: Structure, n_classes: int, n_features: int) -> tuple[Matrix, ...]:
        """The stated E[Σ], for each of the structure's matrices."""
        stated: Any = self.covariance
        if isinstance(stated, Matrix) or not (_are_matrices(stated) or np.ndim(stated) == 3):
            return (as_matrix(stated, structure, n_features),) * structure.n_matrices(n_classes)
        if structure.pooled:
            raise ValueError(_POOLED.format("covariance"))
        each = (c if isinstance(c, Matrix) or len(c) > 1 else c[0] for c in stated)
        return tuple(as_matrix(covariance, structure, n_features) for covariance in each)

    def strength(self, name: str, structure: Structure, count: int) -> Array:
        """A stated strength, of shape (count, 1), or (count, d) if it differs by feature."""
        values = np.asarray(getattr(self, name), dtype=float)
        values = values if values.ndim == 2 else values.reshape(-1, 1)
        if len(values) > count:
            raise ValueError(_POOLED.format(name))
        if values.shape[1] > 1 and structure.shape != "diagonal":
            raise ValueError(
                f"The prior's {name} differs by feature, which only a diagonal model allows. Give "
                "one number, or leave it out."
            )
        return np.full((count, values.shape[1]), values)


@dataclass(frozen=True)
class ReferencePrior:
    """The textbook non-informative prior: flat on the means, p(Σ) ∝ |Σ|^(−(d + 1)/2), and
    Dirichlet(½) on the class probabilities.

    The posterior is centred on the plug-in estimates, and its predictions tend to the plug-in's as
    rows are added. It needs at least as many rows as the plug-in does, and says so if they are
    too few.
    """

    concentration: ClassVar[float] = 0.5

    def distribution(self, moments: Moments) -> NormalInverseWishart:
        """The improper limit κ = 0, Ψ = 0 of the conjugate family; each flat mean takes a row."""
        structure = moments.structure
        K, d = moments.mean.shape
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
    if not all_finite(values) or (positive and (values <= 0).any()):
        raise ValueError(f"The prior's {name} must be finite{' and positive' * positive}.")
    return values


def _are_matrices(covariance: Any) -> bool:
    return isinstance(covariance, tuple) and any(isinstance(c, Matrix) for c in covariance)


def _checked_covariance(covariance: Any, n_classes: int, columns: Columns) -> Any:
    """On the columns in use. Variances per class come back with the shape (K, 1, d)."""
    K, d, used = n_classes, len(columns.centre), len(columns.kept)
    if covariance is None:
        return None
    if _are_matrices(covariance):
        if len(covariance) != K:
            raise ValueError(f"The prior has covariances for {len(covariance)} classes, not {K}.")
        return tuple(_checked_covariance(matrix, K, columns) for matrix in covariance)
    if isinstance(covariance, Matrix):
        if (width := len(covariance.diagonal)) not in (d, used):
            raise ValueError(f"The prior's covariance is for {width} features, not {d}.")
        return covariance if width == used else covariance.select(columns.kept)
    shapes = [s for p in (d, used) for s in [(p,), (p, p), (K, p), (K, 1, p), (K, p, p)]]
    values = checked_array("covariance", covariance, [(), *shapes, (K, 1, 1)])
    if values.ndim == 2 and len(values) != values.shape[1]:
        values = values[:, None]
    if values.shape[-1:] == (d,):
        values = columns.select(values)
        values = columns.select(values.mT).mT if values.shape[-2:-1] == (d,) else values
    for each in values if values.ndim == 3 else [values]:
        _require_definite(each.squeeze())
    return values


def _require_definite(covariance: Array) -> None:
    variances = covariance.diagonal() if covariance.ndim == 2 else covariance
    if (variances <= 0).any():
        raise ValueError("The prior's covariance must have positive variances.")
    if covariance.ndim == 2:
        correlation = covariance / units_of(covariance)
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
            unit = "values" if structure.is_isotropic else "rows"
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


def stated_prior(prior: Any, n_classes: int, columns: Columns) -> ConjugatePrior:
    """A model's `prior`, checked. None leaves every part to the data."""
    return ConjugatePrior() if prior is None else prior.checked(n_classes, columns)
