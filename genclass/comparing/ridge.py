"""Ridge logistic regression, and its leave-one-out from the Hessian of one fit.

Z (n, d) ends in a column of ones. The coefficients B minimise Σ_i −log p(y_i | z_i) + λ‖B‖² / 2.
Of two classes only the second has coefficients; of more, all m = K have.
"""

import numpy as np
from scipy import linalg
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from genclass.core.log_space import log_sum_exp
from genclass.core.resources import blocks
from genclass.core.rows import Array, positions_in
from genclass.core.values import frozen

_STRONGER = np.array([10.0, 100.0, 1000.0])
_TOLL = 1.5  # nats for each factor of 10 from a penalty of 1: a few rows may favour any by luck
_INTERCEPT_PENALTY = 1e-3  # all but free, yet enough to fix the constant that softmax ignores


@frozen
class Ridge:
    coefficients: Array  # (m, d)
    penalty: float

    @classmethod
    def of(cls, Z: Array, codes: Array, penalty: float) -> "Ridge":
        fit = LogisticRegression(alpha=penalty, solver="newton-cg", tol=1e-5).fit(Z[:, :-1], codes)
        return cls(np.c_[fit.coef_, fit.intercept_], penalty)

    def log_proba(self, Z: Array) -> Array:
        return _normalised(self.coefficients @ Z.T).T

    def left_out(self, Z: Array, codes: Array) -> Array:
        """η + Q (I − W Q)⁻¹ (p − y): one Newton step without row i, with Q = Zᵢ H⁻¹ Zᵢᵀ."""
        m, d = self.coefficients.shape
        proba = np.exp(self.log_proba(Z)[:, -m:])
        factor = linalg.cholesky(self._hessian(Z, proba), lower=True, check_finite=False)
        # Single precision halves the time, and errs far less than the one step does.
        inverse = linalg.lapack.spotri(factor, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        scores = Z @ self.coefficients.T
        for run in blocks(len(Z), m * max(m, d), least=512):
            z = Z[run].astype(np.float32)
            p = proba[run]
            Q = np.empty((len(z), m, m))
            for a in range(m):
                product = (z @ inverse[a * d : (a + 1) * d, a * d :]).reshape(len(z), -1, d)
                Q[:, a, a:] = Q[:, a:, a] = np.matvec(product, z)
            WQ = p[:, :, None] * (Q - np.vecmat(p, Q)[:, None])
            residuals = p - np.eye(max(m, 2))[codes[run], -m:]
            scores[run] += (Q @ np.linalg.solve(np.eye(m) - WQ, residuals[..., None]))[..., 0]
        return _normalised(scores.T).T

    def _hessian(self, Z: Array, proba: Array) -> Array:
        """Σ_i (diag p_i − p_i p_iᵀ) ⊗ z_i z_iᵀ, and the ridge."""
        m, d = self.coefficients.shape
        ridge = np.append(np.full(d - 1, self.penalty), _INTERCEPT_PENALTY)
        hessian = np.diag(np.tile(ridge, m))
        for run in blocks(len(Z), m * d, least=1024):
            weighted = (proba[run, :, None] * Z[run, None]).reshape(-1, m * d)
            hessian -= weighted.T @ weighted
            hessian.reshape(m, d, m, d)[range(m), :, range(m)] += (weighted.T @ Z[run]).reshape(
                m, d, d
            )
        return hessian


def averaged(Z: Array, codes: Array) -> tuple[list[Ridge], Array, Array]:
    """Fits at several penalties, with log weights by their leave-one-out scores; and log p(k | z_i)
    without row i, under the weights that the other rows give.

    The search walks from a penalty of 1 in each direction, for as long as the weight grows.
    """
    own = positions_in(Z), codes
    fits, scores, totals = [], [], []
    for penalties in [1.0], _STRONGER, 1 / _STRONGER:
        for penalty in penalties:
            fits.append(Ridge.of(Z, codes, penalty))
            scores.append(fits[-1].left_out(Z, codes))
            totals.append(scores[-1][own].sum() - _TOLL * abs(np.log10(penalty)))
            if totals[-1] < max(totals):
                break
    each = np.array(scores)
    log_weights = np.array(totals)[:, None] - each[:, *own]
    left_out = log_sum_exp(each + log_weights[..., None], 0)
    # Hold p(y) fixed, as for the generative models: the row's class was one row short.
    count = np.bincount(codes)[codes]
    left_out[own] += np.log(count / np.maximum(count - 1, 1))
    return fits, log_softmax(totals), log_softmax(left_out, axis=1)


def _normalised(scores: Array) -> Array:
    """Log softmax over the classes, which are the first axis; a single row is the log odds."""
    if len(scores) == 1:
        scores = np.vstack([np.zeros_like(scores), scores])
    return log_softmax(scores, axis=0)
