"""Ridge logistic regression, and its leave-one-out from the Hessian of one fit.

Z (n, d) ends in a column of ones. The coefficients B minimise Σ_i −log p(y_i | z_i) + λ‖B‖² / 2.
Of two classes only the second has coefficients; of more, all m = K have.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize

from genclass.core.resources import blocks
from genclass.core.rows import Array

PENALTIES = 10.0 ** np.arange(3, -4, -1)
_INTERCEPT_PENALTY = 1e-6  # all but free, yet enough to fix the constant that softmax ignores
_MOST_FOR_NEWTON = 200  # coefficients; with more, quasi-Newton steps are cheaper in all
_MOST_REFITS = 10
_REFIT_BUDGET = 10**8  # multiplications for their Hessians
_CLOSE = 4  # a lead in summed log loss that the removal of one row may undo


@dataclass(frozen=True, eq=False)
class Ridge:
    coefficients: Array  # (m, d)
    penalty: float

    @classmethod
    def of(cls, Z: Array, codes: Array, K: int, penalty: float) -> "Ridge":
        return cls(np.zeros((1 if K == 2 else K, Z.shape[1])), penalty).refitted(Z, codes, penalty)

    def refitted(self, Z: Array, codes: Array, penalty: float) -> "Ridge":
        """The optimum for these rows and this penalty, searched from here."""
        shape = self.coefficients.shape

        def at(point: Array) -> Ridge:
            return Ridge(point.reshape(shape), penalty)

        point = self.coefficients.ravel()
        if len(point) > _MOST_FOR_NEWTON:
            options: Any = {"method": "L-BFGS-B", "jac": True, "options": {"ftol": 1e-7}}
            return at(optimize.minimize(lambda b: at(b)._loss(Z, codes), point, **options).x)
        loss, gradient = at(point)._loss(Z, codes)
        for _ in range(100):
            step = np.linalg.solve(at(point)._hessian(Z), gradient)
            if step @ gradient < 1e-4:
                return at(point - step)
            while (trial := at(point - step)._loss(Z, codes))[0] > loss:
                step /= 2
            point, (loss, gradient) = point - step, trial
        return at(point)

    def log_proba(self, Z: Array) -> Array:
        return _normalised(self.coefficients @ Z.T).T

    def left_out(self, Z: Array, codes: Array) -> Array:
        """η + Q (I − W Q)⁻¹ (p − y): one Newton step without row i, with Q = Zᵢ H⁻¹ Zᵢᵀ."""
        m, d = self.coefficients.shape
        factor = linalg.cholesky(self._hessian(Z), lower=True, check_finite=False)
        inverse = linalg.lapack.dpotri(factor, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        scores = Z @ self.coefficients.T
        for run in blocks(len(Z), m * max(m, d), least=512):
            z, p = Z[run], np.exp(self.log_proba(Z[run])[:, -m:])
            Q = np.empty((len(z), m, m))
            for a in range(m):
                product = (z @ inverse[a * d : (a + 1) * d, a * d :]).reshape(len(z), -1, d)
                Q[:, a, a:] = Q[:, a:, a] = np.matvec(product, z)
            WQ = p[:, :, None] * (Q - np.vecmat(p, Q)[:, None])
            residuals = p - np.eye(max(m, 2))[codes[run], -m:]
            scores[run] += (Q @ np.linalg.solve(np.eye(m) - WQ, residuals[..., None]))[..., 0]
        return _normalised(scores.T).T

    def _loss(self, Z: Array, codes: Array) -> tuple[float, Array]:
        """The penalised loss and its gradient."""
        own, log_proba = (codes, np.arange(len(Z))), _normalised(self.coefficients @ Z.T)
        residuals, pull = np.exp(log_proba), self._ridge * self.coefficients
        residuals[own] -= 1
        loss = np.vdot(pull, self.coefficients) / 2 - log_proba[own].sum()
        return loss, (residuals[-len(pull) :] @ Z + pull).ravel()

    def _hessian(self, Z: Array) -> Array:
        """Σ_i (diag p_i − p_i p_iᵀ) ⊗ z_i z_iᵀ, and the ridge."""
        m, d = self.coefficients.shape
        hessian, every = np.diag(np.tile(self._ridge, m)), np.arange(m)
        for run in blocks(len(Z), m * d, least=1024):
            p = np.exp(self.log_proba(Z[run])[:, -m:])
            weighted = (p[:, :, None] * Z[run, None]).reshape(len(p), -1)
            hessian -= weighted.T @ weighted
            hessian.reshape(m, d, m, d)[every, :, every] += (weighted.T @ Z[run]).reshape(m, d, d)
        return hessian

    @property
    def _ridge(self) -> Array:
        ridge = np.full(self.coefficients.shape[1], float(self.penalty))
        ridge[-1] = _INTERCEPT_PENALTY
        return ridge


@dataclass(frozen=True, eq=False)
class Path:
    """The fits at the best of the `PENALTIES` and around it, each with its leave-one-out."""

    fits: list[Ridge]
    scores: Array  # (fits, n, K)
    losses: Array  # (fits, n)

    @classmethod
    def of(cls, Z: Array, codes: Array, K: int) -> "Path":
        """Walk from a penalty of 1 in each direction, for as long as the log loss falls."""
        fits = [Ridge.of(Z, codes, K, penalty=1)]
        scores, own = [fits[0].left_out(Z, codes)], (np.arange(len(Z)), codes)
        for onward in PENALTIES[PENALTIES > 1][::-1], PENALTIES[PENALTIES < 1]:
            start, best = fits[0], scores[0][own].sum()
            for penalty in onward:
                fits.append(start := start.refitted(Z, codes, penalty))
                scores.append(start.left_out(Z, codes))
                if (score := scores[-1][own].sum()) < best:
                    break
                best = score
            if best > scores[0][own].sum():
                break
        return cls(fits, np.array(scores), -np.array([each[own] for each in scores]))

    @property
    def best(self) -> Ridge:
        return self.fits[self.losses.sum(axis=1).argmin()]

    def left_out(self, Z: Array, codes: Array) -> Array:
        """log p(k | z_i) without row i, under the penalty that the other rows choose."""
        everyone = np.arange(len(Z))
        totals = self.losses.sum(axis=1, keepdims=True) - self.losses
        scores = self.scores[totals.argmin(axis=0), everyone]
        # A step errs where the row had pulled the fit far, or may tip the choice of penalty.
        # Refit without those rows whose error could show beside the score's standard error.
        rivals = np.ma.masked_where(totals > totals.min(axis=0) + _CLOSE, self.losses)
        excess = rivals.max(axis=0).data + self.best.log_proba(Z)[everyone, codes]
        noise = np.sqrt(len(Z)) * scores[everyone, codes].std()
        affordable = min(_MOST_REFITS, _REFIT_BUDGET // (len(Z) * self.best.coefficients.size**2))
        for i in np.argsort(-excess)[: min((excess > 0.15 * noise).sum(), affordable)]:
            others = everyone != i
            path = Path.of(Z[others], codes[others], scores.shape[1])
            scores[i] = path.best.log_proba(Z[[i]])[0]
        # Hold p(y) fixed, as for the generative models: the row's class was one row short.
        count = np.bincount(codes)[codes]
        scores[everyone, codes] += np.log(count / np.maximum(count - 1, 1))
        return _normalised(scores.T).T


def _normalised(scores: Array) -> Array:
    """Log softmax over the classes, which are the first axis; a single row is the log odds."""
    if len(scores) == 1:
        scores = np.vstack([np.zeros_like(scores), scores])
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))
