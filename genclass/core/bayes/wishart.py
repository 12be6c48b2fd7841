"""Draws from the Wishart distribution."""

import numpy as np

from genclass.core.rows import Array


def wishart_root(dof: float, d: int, n: int, rng: np.random.Generator) -> Array:
    """Bartlett's triangular A (n, d, d), with A Aᵀ ~ Wishart(dof, I)."""
    root = np.tril(rng.standard_normal((n, d, d)), -1)
    root[:, np.arange(d), np.arange(d)] = np.sqrt(rng.chisquare(dof - np.arange(d), (n, d)))
    return root
