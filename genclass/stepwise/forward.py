"""Forward selection in closed form, for normal classes.

A normal density factors as f_k(x_S, x_j) = f_k(x_S) · f_k(x_j | x_S), and the last factor is a
regression of x_j on the class and the selected features S. All candidates j share its design, so
one solve serves them all, and a rank-one downdate takes each row out of all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from genclass.core.elliptical import student_log_density
from genclass.core.log_space import log
from genclass.core.moments import Moments, ratio
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows, missing_patterns, own_by_class, positions_in
from genclass.core.structure import POOLED_DIAGONAL, Structure
from genclass.core.values import frozen
from genclass.held_out.folds import Folds

# The candidate that enters, and each row's held-out log probabilities (n, K) once it has.
type Step = tuple[int, Array]

# The prior, in rows of standardised features. It only keeps every regression solvable.
_RIDGE = 0.1


def normal_steps(
    rows: Rows, terms: Sequence[Array], structure: Structure, folds: Folds | None
) -> Iterator[Step]:
    """Add, step by step, the term that lowers the held-out log loss most.

    A term is some columns of `rows`, which enter together. The rows are held out one by one, unless
    there are `folds`.
    """
    whole = Moments.of(rows, POOLED_DIAGONAL)
    X = ratio(rows.X - whole.grand_mean, np.sqrt(whole.total_variance))
    scores = np.tile(log(rows.class_shares)[:, None], len(rows))
    state = _Selected(replace(rows, X=X[:, :0]), structure, folds)
    left = dict(enumerate(terms))
    while left:
        single = np.array([t for t, columns in left.items() if len(columns) == 1], int)
        loss = np.full(len(terms), np.inf)
        for which, values in state.log_conditionals(X[:, [terms[t][0] for t in single]]):
            values += scores
            loss[single[which]] = _log_loss(values, rows)
        for t in left.keys() - set(single):
            loss[t] = _log_loss(scores + state.extended(X[:, terms[t]])[1], rows)
        best = int(loss.round(8).argmin())
        state, values = state.extended(X[:, left.pop(best)])
        scores = scores + values
        yield best, log_softmax(scores, axis=0).T


def _log_loss(scores: Array, rows: Rows) -> Array:
    """From log p(x, k), (…, K, n), which is overwritten."""
    scores -= scores.max(axis=-2, keepdims=True)
    own = own_by_class(scores, rows.codes)
    return (np.log(np.exp(scores, out=scores).sum(axis=-2)) - own) @ rows.repeats


@frozen
class _Selected:
    rows: Rows  # with the features that a candidate is regressed on, and no missing cell
    structure: Structure
    folds: Folds | None

    def extended(self, X: Array) -> tuple["_Selected", Array]:
        """With these columns selected too, and their held-out log density given the rest (K, n)."""
        state = self
        total = np.zeros((self.rows.n_classes, len(X)))
        for x in X.T:
            total += next(state.log_conditionals(x[:, None]))[1][0]
            if self.structure.is_full:
                wider = np.column_stack([state.rows.X, _filled(x, state.rows)])
                state = replace(self, rows=replace(self.rows, X=wider))
        return state, total

    def log_conditionals(self, X: Array) -> Iterator[tuple[Array, Array]]:
        """Some columns of X at a time, with their held-out log f_k(x_j | x_S), (m, K, n)."""
        n = len(X)
        K = self.rows.n_classes
        for columns, observed in missing_patterns(X.T) if X.size else ():
            parts = list(self._regressions(observed))
            for run in blocks(len(columns), n * K):
                Y = np.nan_to_num(X[:, columns[run]].T)
                values = np.zeros((len(Y), K, n))  # a missing cell is no evidence
                for classes, regression in parts:
                    test = slice(None) if len(regression.test) == n else regression.test
                    values[:, classes, test] = regression.log_density(Y)
                yield columns[run], values

    def _regressions(self, observed: Array) -> Iterator[tuple[slice, "_Regression"]]:
        """One for each fold and covariance matrix, with the classes that it serves."""
        rows = self.rows
        everyone = positions_in(rows)
        seen = np.isin(everyone, observed)
        for train, fold in self.folds or [(everyone, observed)]:
            counted = rows.repeats * seen * np.bincount(train, minlength=len(rows))
            for classes in self.structure.served(rows.n_classes):
                indicators = rows.indicators[:, classes]
                design = np.hstack([indicators, rows.X])
                weights = counted * indicators.any(axis=1)
                yield (
                    classes,
                    _Regression(
                        design, indicators.shape[1], weights, rows.copies, fold[seen[fold]]
                    ),
                )


def _filled(x: Array, earlier: Rows) -> Array:
    """With its missing cells predicted from the earlier features, and not from the class."""
    missing = np.isnan(x)
    if not missing.any():
        return x
    weighted = earlier.X.T * earlier.repeats * ~missing
    gram = weighted @ earlier.X + np.eye(len(weighted))
    return np.where(missing, earlier.X @ np.linalg.solve(gram, weighted @ np.nan_to_num(x)), x)


@frozen
class _Regression:
    """Predicts the rows `test` as if in each class, each from a fit with one copy less of it."""

    design: Array  # (n, G + p): indicators of G classes, then the selected features
    n_classes: int
    weights: Array  # (n,), zero for a row that is not fitted
    copies: Array  # (n,): how many rows each weight stands for
    test: Array

    @cached_property
    def _inverse(self) -> Array:
        gram = self.design.T * self.weights @ self.design
        return np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))

    @cached_property
    def _terms(self) -> tuple[Array, Array, Array, Array, Array]:
        """For the test rows, all that does not depend on the response."""
        G, weights, inverse = self.n_classes, (self.weights / self.copies)[self.test], self._inverse
        design = self.design[self.test]
        solved = design @ inverse
        features = design[:, G:]
        downdate = weights / (1 - weights * np.vecdot(solved, design))
        # In class k the row's design is z_k = (e_k, features). With the inverse A, and z as fitted:
        cross = solved[:, :G].T + np.vecdot(solved[:, G:], features)  # z_kᵀ A z
        leverage = inverse.diagonal()[:G, None] + 2 * inverse[:G, G:] @ features.T
        leverage += np.vecdot(features @ inverse[G:, G:], features)  # z_kᵀ A z_k
        spread = 1 + leverage + downdate * cross**2
        dof = 1 + np.maximum(self.weights.sum() - weights - len(inverse), 0)
        level = student_log_density(np.zeros_like(spread), np.log(spread / dof), dof, 1)
        return downdate, downdate * cross, spread, dof, level

    def log_density(self, Y: Array) -> Array:
        """Of m responses (m, n), by the regression's t predictive: (m, G, tested rows)."""
        G = self.n_classes
        downdate, pull, spread, dof, level = self._terms
        coefficients = Y * self.weights @ self.design @ self._inverse
        residuals = Y - coefficients @ self.design.T
        scatter = residuals**2 @ self.weights + _RIDGE * (1 + np.square(coefficients).sum(axis=1))
        own = residuals[:, None, self.test]
        scatter = scatter[:, None, None] - downdate * own**2
        intercepts = coefficients[:, :G]
        result = pull * own
        result += own + (intercepts @ self.design[self.test, :G].T)[:, None]
        result -= intercepts[..., None]
        result *= result
        result /= spread
        result += scatter
        np.log(result, out=result)
        result *= -(dof + 1) / 2
        result += level
        result += dof / 2 * np.log(scatter)
        return result
