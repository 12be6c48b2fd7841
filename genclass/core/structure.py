"""Which entries of the class covariances are free: the one thing that sets LDA, QDA and their
diagonal and isotropic relatives apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from genclass.core.matrices import Diagonal, Matrix, diagonals, stacked
from genclass.core.rows import Array


@dataclass(frozen=True)
class Structure:
    """G matrices of one shape: G = 1 if the classes pool theirs, else K."""

    pooled: bool
    shape: Literal["full", "diagonal", "isotropic"]

    @property
    def is_full(self) -> bool:
        return self.shape == "full"

    @property
    def is_isotropic(self) -> bool:
        return self.shape == "isotropic"

    def n_matrices(self, n_classes: int) -> int:
        return 1 if self.pooled else n_classes

    def matrix_of(self, n_means: int) -> Array:
        """Which matrix goes with each mean."""
        return np.arange(n_means) * (not self.pooled)

    def served(self, n_classes: int) -> list[slice]:
        """The classes that go with each matrix."""
        return [slice(None)] if self.pooled else [slice(k, k + 1) for k in range(n_classes)]

    def pool(self, count: Array, n_features: int) -> Array:
        """Add counts per class, (K, 1) or (K, d), over all that share a variance: (G, 1 or d)."""
        if self.pooled:
            count = count.sum(axis=0, keepdims=True)
        if self.is_isotropic:
            count = count.mean(axis=1, keepdims=True) * n_features
        return count

    def tie(self, scatter: Matrix) -> Matrix:
        """Add a scatter over the features that share a variance."""
        if not self.is_isotropic:
            return scatter
        return Diagonal(np.full_like(scatter.diagonal, scatter.diagonal.sum()))

    def stacked(self, matrices: Sequence[Matrix]) -> Array:
        """(G, d, d) if they are full, else their diagonals (G, d)."""
        return stacked(matrices) if self.is_full else diagonals(matrices)

    def plus_outer(self, matrices: Sequence[Matrix], V: Array) -> tuple[Matrix, ...]:
        """Add v_k v_kᵀ to class k's matrix, for each row of V (K, d)."""
        if self.pooled:
            return (matrices[0].plus_outer(V),)
        return tuple(matrix.plus_outer(v[None]) for matrix, v in zip(matrices, V, strict=True))


POOLED_DIAGONAL = Structure(pooled=True, shape="diagonal")


POOLED_FULL = Structure(pooled=True, shape="full")
PER_CLASS_FULL = Structure(pooled=False, shape="full")
