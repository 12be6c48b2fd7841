"""The normal components that make up the classes, and their parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from genclass.core.log_space import log_sum_exp
from genclass.core.matrices import Dense, Diagonal, Matrix
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array, Rows, positions_in
from genclass.core.structure import Structure
from genclass.core.values import frozen

# The weights of a class's subclasses have a symmetric Dirichlet prior with this concentration.
SUBCLASS_CONCENTRATION = 0.5


@frozen
class Parameters:
    """One value of everything that the latent variables depend on."""

    means: Array  # (C, d)
    matrices: tuple[Matrix, ...]  # one for all classes, or one for each class
    shares: Array  # (C,): the probability of each component, of any class
    dof: float | None = None  # of Student classes


@frozen
class Components:
    """C components, ordered by class: the subclasses of a mixture, or else the classes themselves.

    The subclasses of a class always share their covariance.
    """

    structure: Structure
    subclasses: Array  # (K,)

    @classmethod
    def one_each(cls, structure: Structure, n_classes: int) -> "Components":
        return cls(structure, np.ones(n_classes, int))

    def __len__(self) -> int:
        return len(self.class_of)

    @property
    def is_mixture(self) -> bool:
        return len(self) > len(self.subclasses)

    @cached_property
    def class_of(self) -> Array:
        return positions_in(self.subclasses).repeat(self.subclasses)

    @cached_property
    def first(self) -> Array:
        """Each class's first component."""
        return self.subclasses.cumsum() - self.subclasses

    @cached_property
    def matrix_of(self) -> Array:
        return self.class_of * (not self.structure.pooled)

    @cached_property
    def served(self) -> list[slice]:
        """The components that each matrix serves."""
        if self.structure.pooled:
            return [slice(len(self))]
        return list(map(slice, self.first, self.first + self.subclasses))

    @cached_property
    def layout(self) -> Structure:
        """The structure of moments and distributions that have a mean for each component."""
        if self.structure.pooled or not self.is_mixture:
            return self.structure
        return _SharedWithinClasses(False, self.structure.shape, tuple(self.first))

    def by_class(self, values: Array, axis: int = -1) -> Array:
        """Sums over each class's components."""
        return np.add.reduceat(values, self.first, axis=axis)

    def log_by_class(self, log_values: Array, axis: int) -> Array:
        """The same for logarithms."""
        if not self.is_mixture:
            return log_values
        terms = np.split(log_values, self.first[1:], axis)
        return np.stack([log_sum_exp(own, axis) for own in terms], axis)

    def within_class(self, values: Array) -> Array:
        """Positive values (…, C) as shares of their class's sum."""
        return values / self.by_class(values)[..., self.class_of]

    def moments(self, rows: Rows, tails: bool = False) -> Moments:
        """Of rows whose codes are components. If the covariance is full they must be complete."""
        C = len(self)
        n, d = rows.X.shape
        if n == 0:
            return replace(Moments.empty(self.layout, C, d), tails=None)
        if not self.structure.is_full or (tails and not (self.structure.pooled or self.is_mixture)):
            return Moments.of(rows, self.structure, tails)
        # Unlike `Moments.of`, this has no loop over the means, and a sampler calls it every sweep.
        members = sparse.csc_array((rows.repeats, rows.codes, np.arange(n + 1)), shape=(C, n))
        count = rows.class_count
        mean = ratio(members @ rows.X, count[:, None])
        residuals = rows.X - mean[rows.codes]
        squares = members @ np.square(residuals)
        residuals *= np.sqrt(rows.repeats)[:, None]
        owners = self.matrix_of[rows.codes]
        own = (residuals[owners == g] for g in range(len(self.served)))
        scatter = tuple(Dense(V.T @ V) for V in ([residuals] if self.structure.pooled else own))
        return Moments(self.layout, count, count[:, None], mean, scatter, squares)

    def unstacked(self, values: Array) -> tuple[Matrix, ...]:
        return tuple(map(Dense if self.structure.is_full else Diagonal, values))


@dataclass(frozen=True)
class _SharedWithinClasses(Structure):
    """A mean for each subclass, and a matrix for each class."""

    first: tuple[int, ...]

    def n_matrices(self, n_classes: int) -> int:
        return len(self.first)

    def matrix_of(self, n_means: int) -> Array:
        return np.searchsorted(self.first, np.arange(n_means), "right") - 1

    def pool(self, count: Array, n_features: int) -> Array:
        return super().pool(np.add.reduceat(count, self.first), n_features)

    def plus_outer(self, matrices: Sequence[Matrix], V: Array) -> tuple[Matrix, ...]:
        pairs = zip(matrices, np.split(V, self.first[1:]), strict=True)
        return tuple(matrix.plus_outer(own) for matrix, own in pairs)
