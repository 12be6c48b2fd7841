"""How far out each row lies in a given class, as the normal score of the model's tail probability.

The score is standard normal for members if the model is right, and keeps growing where the
probability itself would underflow. `codes` gives the class to hold each row against.
"""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np
from scipy import special

from genclass.core.arithmetic import picked
from genclass.core.densities import ClassDensities, integrate_missing
from genclass.core.elliptical import Elliptical, IndependentStudent, Normal, Student
from genclass.core.latent.ellipsoids import NormalMixture
from genclass.core.matrices import Conditioned, diagonals, units_of
from genclass.core.moments import Moments, ratio
from genclass.core.plug_in.estimates import degrees_of_freedom
from genclass.core.rows import Array, is_complete, n_observed, of_own_class
from genclass.core.seeds import stream
from genclass.core.values import frozen

_UNDERFLOWS = 30.0  # the score beyond which the signed root of the deviance takes over
_SIMULATED = 4000  # rows of each class


@frozen
class Hotelling(Student):
    """How new rows scatter about plug-in estimates: as a t, but each feature after the first
    costs a degree of freedom.
    """


def sampling_distribution(normal: Normal, moments: Moments) -> Elliptical | IndependentStudent:
    """The exact distribution of a new row about `normal`, if that holds the sample means and
    covariances. Shrunk estimates have none, and stand for themselves.
    """
    structure = moments.structure
    K, d = moments.mean.shape
    if not _are_unshrunk(normal, moments):
        return normal
    variances = normal.diagonals
    dof = degrees_of_freedom(moments, 1).clip(min=1) * np.ones((K, 1))
    divisor = diagonals(map(structure.tie, moments.scatter)) / variances
    spread = (1 + 1 / moments.cells.clip(min=1)) * np.maximum(divisor / dof, 1)
    if structure.shape == "diagonal":
        return IndependentStudent(normal.means, spread * variances, dof * np.ones(d))
    kind = Hotelling if structure.is_full else Student
    return kind(normal.means, normal.matrices, dof[:, 0], spread.mean(axis=1))


def _are_unshrunk(normal: Normal, moments: Moments) -> bool:
    seen = np.broadcast_to(moments.cells > 0, moments.mean.shape)
    if len(normal.matrices) != len(moments.scatter) or (normal.means != moments.mean)[seen].any():
        return False
    if not moments.structure.is_full:
        return True
    g = moments.count.argmax() * (not normal.pooled)
    few = np.arange(min(moments.n_features, 8))
    matrix, scatter = (m[g].select(few).dense() for m in (normal.matrices, moments.scatter))
    return (
        np.abs((ratio(scatter * matrix[0, 0], scatter[0, 0]) - matrix) / units_of(matrix)).max()
        < 1e-9
    )


def simulated_oddness(densities: ClassDensities, X: Array, codes: Array) -> Array:
    """For any densities."""
    tails = integrate_missing(densities, X, _simulated_tails, 1.0)
    return -special.ndtri(of_own_class(tails, codes))


def _simulated_tails(densities: ClassDensities, X: Array) -> Array:
    """P(f_k(x′) ≤ f_k(x)) for x′ from class k, (n, K); NaN if a cell is missing."""
    log_density = densities.log_density(X)
    result = np.empty_like(log_density)
    rng = stream(0)
    for k, observed in enumerate(log_density.T):
        simulated = np.sort(densities.log_density(densities.sample(k, _SIMULATED, rng))[:, k])
        result[:, k] = (np.searchsorted(simulated, observed, side="right") + 1) / (_SIMULATED + 1)
    result[~is_complete(X)] = np.nan
    return result


@singledispatch
def oddness(densities: ClassDensities, X: Array, codes: Array) -> Array:
    """The score of each row, (n,), on its observed features."""
    return simulated_oddness(densities, X, codes)


def has_formula(densities: ClassDensities) -> bool:
    return oddness.dispatch(type(densities)) is not oddness.dispatch(object)


@singledispatch
def surprises(densities: ClassDensities, X: Array, codes: Array) -> Array:
    """Each cell's share in the oddness, (n, d): about χ²₁ for members, and zero if missing."""
    alone = (densities.marginal(np.array([j])) for j in range(X.shape[1]))
    scores = np.array([oddness(one, x[:, None], codes) for one, x in zip(alone, X.T, strict=True)])
    return special.ndtri(special.ndtr(-scores.T) / 2) ** 2


@oddness.register
def _(densities: Elliptical, X: Array, codes: Array) -> Array:
    distances = np.empty(len(X))
    for rows, gaps in _gaps_by_matrix(densities, X, codes):
        distances[rows] = gaps.distances
    return distance_score(densities, distances, n_observed(X), codes)


@surprises.register
def _(densities: Elliptical, X: Array, codes: Array) -> Array:
    result = np.empty(X.shape)
    for rows, gaps in _gaps_by_matrix(densities, X, codes):
        result[rows] = gaps.surprises
    return result


def _gaps_by_matrix(
    densities: Elliptical, X: Array, codes: Array
) -> Iterator[tuple[Array, Conditioned]]:
    owners = codes * (not densities.pooled)
    for g in np.unique(owners):
        rows = owners == g
        yield rows, densities.matrices[g].condition(X[rows] - densities.means[codes[rows]])


@oddness.register
def _(densities: NormalMixture, X: Array, codes: Array) -> Array:
    return oddness(subclasses(densities), X, likeliest_subclass(densities, X, codes))


@surprises.register
def _(densities: NormalMixture, X: Array, codes: Array) -> Array:
    return surprises(subclasses(densities), X, likeliest_subclass(densities, X, codes))


def subclasses(mixture: NormalMixture) -> Normal:
    """As if each were a class."""
    each = picked(mixture.matrices, mixture.components.matrix_of)
    return Normal(mixture.means, mixture.matrices if len(mixture.matrices) == 1 else each)


def likeliest_subclass(mixture: NormalMixture, X: Array, codes: Array) -> Array:
    is_own = mixture.components.class_of[:, None] == codes
    return np.where(is_own, mixture.log_terms(X), -np.inf).argmax(axis=0)


@oddness.register(IndependentStudent)
def summed_surprises(densities: ClassDensities, X: Array, codes: Array) -> Array:
    """The oddness of independent features."""
    return chi_squared_score(surprises(densities, X, codes).sum(axis=1), n_observed(X))


@surprises.register
def _(densities: IndependentStudent, X: Array, codes: Array) -> Array:
    squares = (X - densities.means[codes]) ** 2 / densities.squared_scales[codes]
    return or_zero(squared_normal_score(squares, densities.dof[codes]))


def distance_score(densities: Elliptical, distances: Array, d: Array, codes: Array) -> Array:
    """The score of squared Mahalanobis distances on d features."""
    if isinstance(densities, Normal):
        return chi_squared_score(distances, d)
    assert isinstance(densities, Student)
    dof = densities.dof[codes]
    odds = distances / (densities.spread[codes] * dof)
    return _beta_score(
        odds, d, (dof - d + 1).clip(min=0.5) if type(densities) is Hotelling else dof
    )


def chi_squared_score(x: Array, dof: Array) -> Array:
    dof = np.maximum(dof, 1)
    root = np.sign(x - dof) * np.sqrt(special.kl_div(dof, x).clip(min=0))
    return _score(special.chdtrc(dof, x), root)


def _beta_score(odds: Array, a: Array, b: Array) -> Array:
    """Of χ²_a / χ²_b."""
    a = np.maximum(a, 1)
    lower = odds / (1 + odds)
    upper = 1 / (1 + odds)
    deviance = special.kl_div(a, (a + b) * lower) + special.kl_div(b, (a + b) * upper)
    root = np.sign(odds - a / b) * np.sqrt(deviance.clip(min=0))
    return _score(special.betainc(b / 2, a / 2, upper), root)


def _score(tail: Array, root: Array) -> Array:
    """Exact where the upper tail has digits left."""
    exact = (root > -6) & (root < _UNDERFLOWS)
    return np.where(exact, -special.ndtri(tail), root).clip(-1e3, 1e100)


def squared_normal_score(squares: Array, dof: Array) -> Array:
    """Of t², by Wallace's approximation, which is within 2% from two degrees of freedom on."""
    return dof * np.log1p(squares / dof) * ((8 * dof + 1) / (8 * dof + 3)) ** 2


def or_zero(values: Array) -> Array:
    return np.where(np.isnan(values), 0, values)
