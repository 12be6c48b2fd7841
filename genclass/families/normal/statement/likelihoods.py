"""The log likelihood of the features: on their moments wherever those suffice, else on rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from genclass.core.latent.completion import LatentRows
from genclass.core.latent.scales import DOF_PRIOR, LEAST_DOF
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows, is_complete, subset
from genclass.core.structure import Structure
from genclass.core.values import frozen
from genclass.families.normal.statement.coordinates import as_cov
from genclass.mcmc.distributions import LOG_2PI, Tensor, above, log_det, precision_root, times
from genclass.mcmc.missing_cells import integrate_out
from genclass.mcmc.terms import Term


@frozen
class Classes:
    """Normal classes, or Student classes if they have degrees of freedom."""

    structure: Structure
    mu: Tensor
    cov: Tensor
    dof: Tensor = None

    def log_cells(self, X: Tensor, codes: Tensor, missing: Tensor = None) -> Tensor:
        """The log density of each cell (n, d), under diagonal covariances."""
        codes = codes.astype("int64")
        cov = self.cov if self.structure.pooled else self.cov[codes]
        X = X if missing is None else pt.where(missing, 0, X)
        terms = -(LOG_2PI + pt.log(cov) + pt.square(X - self.mu[codes]) / cov) / 2
        return terms if missing is None else pt.where(missing, 0, terms)

    def log_density(self, X: Tensor, codes: Tensor, missing: Tensor = None) -> Tensor:
        """Of each row in the class of its code, with the `missing` cells integrated out."""
        if not self.structure.is_full:
            return self.log_cells(X, codes, missing).sum(axis=1)
        codes = codes.astype("int64")
        root, residuals, size = precision_root(self.cov), X - self.mu[codes], X.shape[1]
        own = () if self.structure.pooled else codes
        log_scale = log_det(root)[own]
        if missing is not None:
            precisions = pt.atleast_3d(root @ root.mT)
            residuals, log_det_missing = integrate_out(residuals, missing, precisions, codes)
            log_scale = log_scale - log_det_missing / 2
            size = size - missing.sum(axis=1)
        distances = pt.square(times(residuals, root[own])).sum(axis=1)
        dof = self.dof
        if dof is None:
            return log_scale - (size * LOG_2PI + distances) / 2
        constant = pt.gammaln((dof + size) / 2) - pt.gammaln(dof / 2)
        return (
            constant
            + log_scale
            - (size * pt.log(np.pi * dof) + (dof + size) * pt.log1p(distances / dof)) / 2
        )

    def log_mixture(self, X: Tensor, log_weights: Tensor, missing: Tensor = None) -> Tensor:
        """Of each row with its class summed out. The weights are (K,) or (n, K)."""
        n = X.shape[0]
        K = self.mu.shape[0]
        rows, codes = divmod(pt.arange(n * K), K)
        each = self.log_density(X[rows], codes, subset(missing, rows))
        return pt.logsumexp(log_weights + each.reshape((n, K)), axis=1)

    def draw(self, codes: Tensor) -> Tensor:
        """A random row from the class of each code."""
        codes = codes.astype("int64")
        mu = self.mu[codes]
        cov = self.cov if self.structure.pooled else self.cov[codes]
        if not self.structure.is_full:
            return pm.Normal.dist(mu, pt.sqrt(cov))
        if self.dof is None:
            return pm.MvNormal.dist(mu, cov)
        return pm.MvStudentT.dist(self.dof, mu=mu, scale=cov)

    def draw_mixture(self, log_weights: Tensor) -> Tensor:
        return self.draw(pm.Categorical.dist(logit_p=log_weights))


def normal(moments: Moments) -> Term:
    """Complete rows, through their moments: the cost does not grow with their number."""
    structure = moments.structure
    scatter = as_cov(tuple(map(structure.tie, moments.scatter)), structure)
    cells = moments.cells[:, 0] if structure.is_full else moments.cells + 0 * moments.mean
    return Term(_on_moments, {"cells": cells, "mean": moments.mean, "scatter": scatter})


def of_rows(latent: LatentRows) -> list[Term]:
    """With the missing cells, Student scales and unknown classes integrated out."""
    rows, structure, rest = latent.rows, latent.components.structure, latent.unlabelled
    if latent.scales is not None:
        dof = {} if latent.scales.dof is None else {"dof": latent.scales.dof}
        return [Term(_student, _labelled(rows) | dof)]
    incomplete = ~is_complete(rows.X) & structure.is_full
    empty = Moments.empty(structure, rows.n_classes, rows.n_features)
    terms = [normal(empty if incomplete.all() else Moments.of(rows[~incomplete], structure))]
    if incomplete.any():
        terms.append(Term(_on_rows, _labelled(rows[incomplete])))
    if rest is not None:
        fixed = rest.concentration is None
        pi = {"pi": rest.class_prior} if fixed else {"a": rest.concentration + rows.class_count}
        terms.append(Term(_unlabelled, _cells(rest.X) | pi))
    return terms


def dof_prior() -> Tensor:
    return above(LEAST_DOF, "dof", pm.Gamma, *DOF_PRIOR)


def _on_moments(classes: Classes, cells: Tensor, mean: Tensor, scatter: Tensor) -> Tensor:
    """−½ Σ_k [n_k log |Σ_k| + tr(Σ_k⁻¹ S_k) + n_k (x̄_k − μ_k)ᵀ Σ_k⁻¹ (x̄_k − μ_k)]."""
    gaps = mean - classes.mu
    cov = classes.cov
    if not classes.structure.is_full:
        return -((cells * (pt.log(cov) + gaps**2 / cov)).sum() + (scatter / cov).sum()) / 2
    root = precision_root(cov)
    per_row = log_det(root) - pt.square(times(gaps, root)).sum(axis=1) / 2
    return (cells * per_row).sum() - ((scatter @ root) * root).sum() / 2


def _on_rows(
    classes: Classes, X: Tensor, codes: Tensor, weights: Tensor, missing: Tensor = None
) -> Tensor:
    return (weights * classes.log_density(X, codes, missing)).sum()


def _student(classes: Classes, dof: Tensor = None, **rows: Tensor) -> Tensor:
    return _on_rows(replace(classes, dof=dof_prior() if dof is None else dof), **rows)


def _unlabelled(
    classes: Classes, X: Tensor, missing: Tensor = None, pi: Tensor = None, a: Tensor = None
) -> Tensor:
    """p(y) is either fixed, or Dirichlet(a) given the labelled rows."""
    pi = pm.Dirichlet("pi", a) if pi is None else pi
    return classes.log_mixture(X, pt.log(pi), missing).sum()


def _labelled(rows: Rows) -> dict[str, Any]:
    return _cells(rows.X) | {"codes": rows.codes, "weights": rows.repeats}


def _cells(X: Array) -> dict[str, Any]:
    missing = np.isnan(X)
    return {"X": np.nan_to_num(X), "missing": missing} if missing.any() else {"X": X}
