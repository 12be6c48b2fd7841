"""The classes' tables of counts, and the evidence of a document, also without its own counts.

A document is a row of a sparse matrix. All the work is on its stored entries, never on its zeros.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from genclass.core.arithmetic import normalised
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows
from genclass.core.values import frozen

_IMPOSSIBLE = -1e6  # for log 0, so that of classes that are all impossible the least so wins
_SMOOTHING = 0.1  # of the frequencies by which words are surprising


def tally(rows: Any) -> Array:
    """n_kw, (K, V)."""
    X, K = rows.X, rows.n_classes
    if not sparse.issparse(X):
        return (rows.indicators.T * rows.repeats) @ X
    counts = X.data if rows.weights is None else X.data * by_entry(X, rows.weights)
    cells = counts, (by_entry(X, rows.codes.astype(X.indices.dtype)), X.indices)
    return sparse.coo_array(cells, (K, X.shape[1]), float).toarray(order="F")


def by_document(X: Any, terms: Array) -> Array:
    """Sums (n, K) of one term for each stored entry, (entries, K)."""
    return (
        sparse.csr_array((np.ones(X.nnz), np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz)) @ terms
    )


def by_entry(X: Any, values: Array) -> Array:
    """Each document's values, once for each of its stored entries."""
    return values.repeat(np.diff(X.indptr), axis=0)


def rising(a: Array, x: Array) -> Array:
    """log Γ(a + x) − log Γ(a), for a (m, K) and x (m,), most of which are 1."""
    result, other = np.log(a), x != 1
    result[other] = gammaln(a[other] + x[other, None]) - gammaln(a[other])
    return result


def log_frequencies(counts: Array, totals: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(np.log(counts / totals), _IMPOSSIBLE)


def pooled_frequencies(table: Array) -> Array:
    """m_w ∝ n_w + 1, among the words that the table has."""
    counts = table.sum(axis=0)
    counts += counts > 0
    return normalised(counts)


def log_predictive(X: Any, a: Array) -> Array:
    """Of the Dirichlet-multinomial with parameters a (V, K), up to a term common to the classes."""
    once = X.data == 1
    result = sparse.csr_array((1.0 * once, X.indices, X.indptr), X.shape) @ np.log(a)
    more = sparse.csr_array((X.data * ~once, X.indices, X.indptr), X.shape, copy=True)
    more.eliminate_zeros()
    for run in blocks(X.shape[0], more.nnz * a.shape[1] // X.shape[0], least=1000):
        part = more[run]
        result[run] += by_document(part, rising(a[part.indices], part.data))
    return result - rising(np.broadcast_to(a.sum(axis=0), result.shape), X.sum(axis=1))


@frozen
class Unseen:
    """Documents, each with the counts of a table that does not hold it."""

    rows: Any  # `Rows`, whose X is sparse
    counts: Array  # (entries, K): of each entry's word
    totals: Array  # (n, K): of all words
    n_words: int

    @classmethod
    def of(cls, rows: Rows, table: Array, are_counted: bool) -> "Unseen":
        """If they `are_counted` in the table, one copy of each is taken out."""
        X = sparse.csr_array(rows.X)
        share = np.minimum(rows.repeats, 1) * are_counted
        owner = X.tocoo().row
        counts = table.T[X.indices]
        counts[np.arange(X.nnz), rows.codes[owner]] -= share[owner] * X.data
        own = rows.indicators * (share * X.sum(axis=1))[:, None]
        rows = replace(rows, X=X)
        return cls(rows, counts.round(9), (table.sum(axis=1) - own).round(9), table.shape[1])

    def plug_in(self, alpha: float) -> Array:
        X = self.rows.X
        totals = by_entry(X, self.totals + alpha * self.n_words)
        known = (self.counts + alpha).any(axis=1)
        return by_document(
            X, (known * X.data)[:, None] * log_frequencies(self.counts + alpha, totals)
        )

    def predictive(self, strength: float, vocabulary: Any) -> Array:
        """`vocabulary` counts the words of the whole table."""
        X, pooled = self.rows.X, self.counts.sum(axis=1)
        x = X.data * (pooled > 0)  # a word that no other document has is no evidence
        length, lost = by_document(X, np.c_[x, pooled == 0]).T
        total = (self.totals.sum(axis=1) + vocabulary - lost).clip(1)
        m = (pooled + 1) / by_entry(X, total)
        terms = rising(self.counts + strength * m[:, None], x)
        return by_document(X, terms) - rising(self.totals + strength, length)


@frozen
class Surprise:
    """How unexpected words are in each class, in standard deviations of its own words' surprise."""

    centre: Array  # (K,)
    spread: Array  # (K,)
    # Whether the table has every word. The vocabulary then came from it, so new rows have lost
    # their own words, and held-out rows must lose theirs.
    is_closed: np.bool_

    @classmethod
    def of(cls, table: Array) -> "Surprise":
        """Each counted word is judged without itself."""
        totals = table.sum(axis=1, keepdims=True)
        values = cls.raw((table - 1).clip(0), (totals - 1).clip(0), table.shape[1])
        shares = table / totals.clip(1e-9)
        centre = np.vecdot(shares, values)
        spread = np.sqrt(np.vecdot(shares, (values - centre[:, None]) ** 2)).clip(1e-3)
        return cls(centre, spread, table.any(axis=0).all())

    @staticmethod
    def raw(counts: Array, totals: Array, n_words: int) -> Array:
        return np.log((totals + _SMOOTHING * n_words) / (counts + _SMOOTHING))

    def of_entries(self, unseen: Unseen) -> Array:
        values = self.raw(unseen.counts, by_entry(unseen.rows.X, unseen.totals), unseen.n_words)
        return self._counts(unseen) * (values - self.centre) / self.spread

    def of_documents(self, unseen: Unseen) -> Array:
        """(n, K): about standard normal for a member, if words were independent."""
        total = partial(by_document, unseen.rows.X)
        return total(self.of_entries(unseen)) / np.sqrt(total(self._counts(unseen)).clip(1))

    def _counts(self, unseen: Unseen) -> Array:
        return (unseen.rows.X.data * (unseen.counts.any(axis=1) | ~self.is_closed))[:, None]
