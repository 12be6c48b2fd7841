"""Naive Bayes on counts, in both forms."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from genclass.classifiers.classifier import Seed, with_parameters
from genclass.core.bayes.intervals import ProbabilityDraws
from genclass.core.checks import check_draws, check_number
from genclass.core.columns import Columns
from genclass.core.default_prior.strengths import likeliest
from genclass.core.resources import blocks, require_memory
from genclass.core.rows import Array, Rows
from genclass.core.rule import log_posterior
from genclass.core.seeds import new_seed
from genclass.families.multinomial.base import CountClassifier
from genclass.families.multinomial.counts import (
    Unseen,
    log_frequencies,
    log_predictive,
    pooled_frequencies,
    rising,
)
from genclass.families.multinomial.draws import Summarised, summaries
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import deal
from genclass.held_out.scores import row_scores
from genclass.tables.labelled import Labelled
from genclass.tables.labels import ClassPrior
from genclass.tables.schema import Table

if TYPE_CHECKING:
    import pymc as pm

_STEPS, _SPREAD = np.arange(-6.0, 4), 1.5  # of the strength's logarithm, about its centre


@with_parameters
class MultinomialNB(CountClassifier):
    """Naive Bayes on counts of words or species, as in scikit-learn.

    ::

        x | k ~ Multinomial(θ_k),    θ_kw ∝ n_kw + alpha

    Parameters
    ----------
    alpha : float
        Added to every count. 0 gives the plain frequencies.
    class_prior, formula
        As in `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> gc.MultinomialNB().fit([[3, 0], [1, 2]], ["a", "b"]).predict_proba([[1, 0]]).round(2)
    array([[0.67, 0.33]])
    """

    alpha: float = 1.0
    class_prior: ClassPrior = None
    formula: str | None = None

    def _estimate(self, table: Array, unseen: Any) -> dict[str, Any]:
        check_number("alpha", self.alpha, zero=True)
        counts = np.add(table, self.alpha, order="F")
        values = log_frequencies(counts, counts.sum(axis=1, keepdims=True))
        return {"feature_log_prob_": values if self.alpha else values * table.any(axis=0)}

    def _evidence(self, counts: Any) -> Array:
        return np.asfortranarray(counts @ self.feature_log_prob_.T)

    def word_evidence(self, X: Any) -> Array:
        return X.data[:, None] * self.feature_log_prob_.T[X.indices]

    def left_out(self, table: Labelled) -> Array:
        rows = self.documents(table.X, table.y)
        runs = blocks(len(rows), rows.X.nnz * rows.n_classes // len(rows), least=1000)
        return np.vstack(
            [Unseen.of(rows[r], self.feature_count_, True).plug_in(self.alpha) for r in runs]
        )


@with_parameters
class BayesianMultinomialNB(CountClassifier):
    """`MultinomialNB` with each class's frequencies drawn toward the pooled ones, m.

    ::

        θ_k ~ Dirichlet(strength · m)

    The posterior is exact. A word that no training row has is no evidence.

    Parameters
    ----------
    strength : float, optional
        How many words the prior is worth. By default, as best predicts held-out labels.
    class_prior, draws, chains, random_state, formula
        As in `BayesianLDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> model = gc.BayesianMultinomialNB(strength=2).fit([[3, 0], [1, 2]], ["a", "b"])
    >>> model.predict_proba([[1, 0]]).round(2)
    array([[0.65, 0.35]])
    """

    strength: float | None = None
    class_prior: ClassPrior = None
    draws: int = 1000
    chains: int = 4
    random_state: Seed = None
    formula: str | None = None

    has_intervals = True

    def _estimate(self, table: Array, unseen: Any) -> dict[str, Any]:
        check_draws(self)
        if self.strength is not None:
            check_number("strength", self.strength)
        if not table.any():
            raise ValueError("Every count is zero. Give rows that hold some words.")
        seed = new_seed(self.random_state)
        strength = self.strength or (_strength(table, unseen()) if unseen else self.strength_)
        return {"strength_": strength, "seed_": seed}

    def _dirichlet(self, X: Any) -> tuple[Any, Array]:
        """The counts of the words that training saw, and their posterior's parameters (V, K)."""
        X, table = sparse.csr_array(X), self.feature_count_
        seen = np.flatnonzero(m := pooled_frequencies(table))
        a = table.T[seen] + self.strength_ * m[seen, None]
        return X if len(seen) == len(m) else X[:, seen], a

    @property
    def feature_log_prob_(self) -> Array:
        a = self.feature_count_ + self.strength_ * pooled_frequencies(self.feature_count_)
        return log_frequencies(a, a.sum(axis=1, keepdims=True))

    def _evidence(self, counts: Any) -> Array:
        return log_predictive(*self._dirichlet(counts))

    def word_evidence(self, X: Any) -> Array:
        """The term for a document's length is shared among its words."""
        table = self.feature_count_
        m, owner = pooled_frequencies(table)[X.indices], X.tocoo().row
        x = X.data * (m > 0)
        length = np.bincount(owner, x, X.shape[0])
        whole = rising(np.tile(table.sum(axis=1) + self.strength_, (len(length), 1)), length)
        a = table.T[X.indices] + self.strength_ * np.where(m, m, 1)[:, None]
        return rising(a, x) - (x / length.clip(1e-300)[owner])[:, None] * whole[owner]

    def left_out(self, table: Labelled) -> Array:
        """The strength is chosen without each tenth of the rows."""
        rows, counts = self.documents(table.X, table.y), self.feature_count_

        def strength(train: Array) -> float:
            return self.strength or type(self)().fit(rows.X[train], rows.codes[train]).strength_

        def evidence(strength: float, test: Array) -> Array:
            return Unseen.of(rows[test], counts, True).predictive(
                strength, counts.any(axis=0).sum()
            )

        return cross_fit(strength, evidence, deal(table.rows)[0], rows.n_classes)

    def probability_draws(self, X: Table, class_prior: ClassPrior = None) -> tuple[Any, Array]:
        rows = summaries(*self._dirichlet(self.design_matrix(X)))
        source: Any = Summarised(self._checked_prior(class_prior), Columns.all(rows.shape[1]))
        counts = self.class_count_ + 1 if self.class_prior is class_prior is None else None
        return ProbabilityDraws(source, source, counts, self.n_draws, self.seed_), rows

    def to_pymc(self, X: Table, y: Any = None) -> "pm.Model":
        """The PyMC model of these rows, on the words that training saw."""
        from genclass.families.multinomial.statement import model_of_counts

        rows, table = self.documents(X, self.labels_of(X, y)), self.feature_count_
        seen = np.flatnonzero(m := pooled_frequencies(table))
        require_memory(4 * len(rows) * len(seen), "PyMC's dense table", "Give fewer rows or words.")
        coords = {"class_label": self.classes_, "feature": np.array(self.features_)[seen]}
        counts = np.ones(len(table)) if self.class_prior is None else None
        rows = Rows(rows.X[:, seen].toarray(), rows.codes, rows.n_classes)
        return model_of_counts(rows, self.strength_ * m[seen], self.class_prior_, counts, coords)


def _strength(table: Array, held_out: list[Unseen]) -> float:
    """The posterior mean of its logarithm, given the classes of held-out rows.

    The prior's centre lies between a word for each word of the vocabulary, and a class's own count.
    """
    vocabulary = table.any(axis=0).sum()
    steps = _STEPS * np.log(2.5)
    grid = np.sqrt(vocabulary * table.sum() / len(table)) * np.exp(steps)
    shares: Any = sum(part.rows.class_count for part in held_out) + 1

    def score(strength: float, part: Unseen) -> float:
        log_proba = log_posterior(part.predictive(strength, vocabulary), shares / np.sum(shares))
        return part.rows.repeats @ row_scores(log_proba, part.rows.codes)

    scores = np.array([sum(score(strength, part) for part in held_out) for strength in grid])
    return likeliest(grid, scores - (steps / _SPREAD) ** 2 / 2)
