"""The class densities with each feature in turn integrated out."""

from functools import singledispatch

import numpy as np

from genclass.core.arithmetic import of_the_others
from genclass.core.bayes.sampled import SampledPosterior
from genclass.core.densities import ClassDensities, integrate_missing, relative
from genclass.core.elliptical import (
    Elliptical,
    Student,
    elliptical_log_density,
)
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.matrices import Diagonal
from genclass.core.resources import blocks
from genclass.core.rows import Array, has_gaps, is_observed, one_hot
from genclass.core.warped import WarpedDensities
from genclass.stack.learners.tilted import Tilted

_AVERAGES = SampledPosterior | ConjugateMixture  # their features are not independent


def without(densities: ClassDensities, X: Array, columns: Array | list[int]) -> Array:
    """log f_k(x) without these columns, (n, K), up to a term common to the classes."""
    X = X.copy()
    X[:, columns] = np.nan
    return integrate_missing(densities, X, relative)


@singledispatch
def without_each(densities: ClassDensities, X: Array) -> Array:
    """log f_k(x) without feature j, (d, n, K), likewise."""
    d = X.shape[1]
    if densities.form(d).shape != "diagonal" or isinstance(densities, _AVERAGES):
        result = []
        for run in blocks(d, X.size // 4):
            blanked = np.where(one_hot(np.arange(d)[run], d)[:, None], np.nan, X)
            result.append(without(densities, blanked.reshape(-1, d), []))
        return np.vstack(result).reshape(d, len(X), -1)
    alone = ((densities.marginal(np.array([j])), X[:, [j]]) for j in range(d))
    return _all_but_one(np.array([without(*pair, []) for pair in alone]))


@without_each.register
def _(densities: WarpedDensities, X: Array) -> Array:
    return without_each(densities.inner, densities.warp.forward(X))


@without_each.register
def _(densities: Elliptical, X: Array) -> Array:
    """With precision P, the distance loses (P u)_j² / P_jj, and log|Σ| gains log P_jj."""
    observed = is_observed(X.T)
    result = []
    d = of_the_others(observed)
    for k, mean in enumerate(densities.means):
        gaps = densities.matrix(k).condition(X - mean)
        if isinstance(densities.matrix(k), Diagonal):
            distances = _all_but_one(gaps.surprises.T)
        else:
            distances = (gaps.distances - gaps.surprises.T).clip(min=0)
        log_det = gaps.log_det + np.log(np.where(observed, gaps.precisions.T, 1))
        spread, dof = (
            (densities.spread[k], densities.dof[k]) if isinstance(densities, Student) else (1, None)
        )
        result.append(
            elliptical_log_density(distances / spread, log_det + d * np.log(spread), dof, d.clip(1))
        )
    return np.where(d[..., None] > 0, np.stack(result, axis=2), 0)


@without_each.register
def _(densities: Tilted, X: Array) -> Array:
    is_plain = X.shape[1] > 1 and not has_gaps(X)
    return (Tilted.without_each if is_plain else without_each.dispatch(object))(densities, X)


def _all_but_one(terms: Array) -> Array:
    """Sums along the first axis. A subtraction would fail on an infinite term."""
    sums = np.zeros_like(terms)
    sums[1:] += terms[:-1].cumsum(axis=0)
    sums[:-1] += terms[:0:-1].cumsum(axis=0)[::-1]
    return sums
