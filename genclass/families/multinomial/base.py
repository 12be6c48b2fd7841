"""What the multinomial pair shares: reading counts, adding them up, and judging documents."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from genclass.classifiers.classifier import Classifier
from genclass.classifiers.display import Summary
from genclass.core.arithmetic import normalised, picked
from genclass.core.errors import counted, listed, type_name
from genclass.core.lazy import Lazy, worked_out
from genclass.core.resources import blocks
from genclass.core.rows import Array, Rows, of_own_class
from genclass.core.rule import log_posterior, posterior
from genclass.core.typicality.calibration import Calibration
from genclass.families.multinomial.counts import Surprise, Unseen, tally
from genclass.held_out.folds import deal
from genclass.tables.formulas import Design
from genclass.tables.labelled import Labelled
from genclass.tables.labels import (
    ClassPrior,
    checked_class_prior,
    distinct,
    encode_labels,
    positions,
    require_classes,
)
from genclass.tables.schema import Schema, Table, as_frame, as_table, sketch

_MOST_TERMS, _MOST_DOCUMENTS = 2e6, 4000  # in the sample; a term is an entry in one class


class CountClassifier(Classifier):
    """A classifier of documents, which are rows of counts. X may be sparse.

    Attributes
    ----------
    feature_count_ : array of shape (K, V)
        Each word's count in each class.
    feature_log_prob_ : array of shape (K, V)
        The logarithms of the estimates of θ, or of its posterior means.
    """

    class_prior: ClassPrior
    feature_count_: Array
    class_count_: Array
    feature_log_prob_: Any
    strength_: float
    seed_: int
    calibration_: Any
    _sample: Rows | None = None  # of the documents so far, by their content. It is never saved

    def _estimate(self, table: Array, unseen: Any) -> dict[str, Any]:
        """The form's own fitted attributes. `unseen()` gives held-out documents, if it has any."""
        raise NotImplementedError

    def _evidence(self, counts: Any) -> Array:
        """log f_k(x) up to a term common to the classes, (n, K)."""
        raise NotImplementedError

    def left_out(self, table: Labelled) -> Array:
        """The same for each training row, without that row."""
        raise NotImplementedError

    def word_evidence(self, X: Any) -> Array:
        """Each stored entry's part of the log evidence, (entries, K)."""
        raise NotImplementedError

    def fit(
        self, X: Table, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """The arguments are those of `LDA.fit`."""
        table = Labelled.for_fitting(X, y, self.formula, sample_weight, groups, is_part=self.rough)
        require_classes(table.classes, table.class_count)
        return self._add(table, table.classes, is_first=True)

    def partial_fit(
        self, X: Table, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows. Any batching equals `fit`; `classes` may list them in advance."""
        is_first = not hasattr(self, "classes_")
        table = (Labelled.for_fitting if is_first else Labelled.of)(
            X, y, self.formula, sample_weight
        )
        known = table.classes if classes is None else encode_labels(classes)[0]
        known = known if is_first else distinct(np.concatenate([self.classes_, known]))
        return self._add(table, known, is_first)

    def _add(self, table: Labelled, classes: Array, is_first: bool) -> Self:
        """A batch that is refused leaves the model as it was."""
        if is_first:
            design = Design.of(self.formula, as_frame(table.X), True) if self.formula else None
            columns = design.features(table.X) if design else as_table(table.X, sparse=True)
            schema = Schema.of(columns)
        else:
            design, schema = self.design_, self.schema_
        K, codes = len(classes), table.codes_among(classes)
        rows = Rows(_counts(table.X, design, schema, self), codes, K, table.weights)
        counts, class_count, sample = tally(rows), rows.class_count, _some(rows)
        if not is_first:
            earlier = positions(self.classes_, classes)
            counts[earlier] += self.feature_count_
            class_count = class_count + np.bincount(earlier, self.class_count_, K)
            if (old := self._sample) is not None:
                both = sparse.vstack([sparse.csr_array(part.X) for part in (old, sample)], "csr")
                labels = np.append(earlier[old.codes], sample.codes)
                sample = _some(Rows(both, labels, K, np.append(old.repeats, sample.repeats)))
        unseen = Lazy(lambda: [Unseen.of(sample, counts, True)])
        if table.stated_groups is not None:
            tests = (rows[test] for _, test in deal(table.rows, table.groups)[0])
            parts = [Unseen.of(_some(part, 10), counts - tally(part), False) for part in tests]
            unseen = Lazy(lambda: parts)
        shares = class_count + self.has_intervals
        shares = normalised(shares)
        if self.class_prior is not None:
            shares = checked_class_prior(self.class_prior, classes, table.level_order)
        is_loaded = not is_first and self._sample is None  # so the earlier rows cannot be held out
        estimates = self._estimate(counts, None if is_loaded else unseen)
        self.__dict__.update(estimates, _sample=None if is_loaded else sample)
        self.classes_, self.level_order_, self.class_prior_ = classes, table.level_order, shares
        self.feature_count_, self.class_count_ = counts, class_count
        self.design_, self.schema_ = design, schema
        self.calibration_ = Lazy(partial(_calibration, counts, unseen))
        return self

    def design_matrix(self, X: Table) -> Any:
        """The counts, as an array or a sparse one."""
        check_is_fitted(self)
        return _counts(X, self.design_, self.schema_, self)

    def documents(self, X: Table, y: Any) -> Any:
        """The `Rows`, sparse."""
        return Rows(
            sparse.csr_array(self.design_matrix(X)), positions(y, self.classes_), self.n_classes
        )

    def predict_log_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        """log p(k | x). `class_prior` replaces p(y), for a population with other class shares."""
        return log_posterior(
            self._evidence(self.design_matrix(X)), self._checked_prior(class_prior)
        )

    def predict_proba(self, X: Table, *, class_prior: ClassPrior = None) -> Array:
        return posterior(self._evidence(self.design_matrix(X)), self._checked_prior(class_prior))

    def typicalities(self, X: Table) -> tuple[Array, Array]:
        """For each row and class, (n, K): the typicality, and the most surprising word, or −1."""
        X, table = sparse.csr_array(self.design_matrix(X)), self.feature_count_
        surprise, K = Surprise.of(table), len(table)
        scores, oddest = np.empty((X.shape[0], K)), np.full((X.shape[0], K), -1)
        for run in blocks(X.shape[0], X.nnz * K // X.shape[0], least=200):
            part = X[run]
            unseen = Unseen.of(Rows(part, np.zeros(part.shape[0], int), K), table, False)
            scores[run] = surprise.of_documents(unseen)
            entries = pd.DataFrame(surprise.of_entries(unseen), part.indices)
            found = entries.groupby(part.tocoo().row).idxmax()
            oddest[run.start + found.index] = found
        if known := worked_out(self.calibration_):
            codes = np.resize(np.arange(K), scores.size)
            scores = known(scores.ravel(), codes, np.ones(scores.size)).reshape(-1, K)
        return np.where(oddest < 0, 1, special.ndtr(-scores)), oddest

    def without_each(self, X: Any, inputs: Array) -> Array:
        """The log evidence of sparse counts, and then without each input: (1 + inputs, n, K).

        `inputs` says which of them each feature comes from.
        """
        result = np.tile(self._evidence(X), (inputs.max() + 2, 1, 1))
        np.subtract.at(result, (1 + inputs[X.indices], X.tocoo().row), self.word_evidence(X))
        return result

    def summary(self) -> Summary:
        """Each class's rows, counts and p(y)."""
        check_is_fitted(self)
        columns = {"rows": self.class_count_, "counts": self.feature_count_.sum(axis=1)}
        table = pd.DataFrame(columns | {"p(y)": self.class_prior_}, self.classes_)
        title = f"{type_name(self)}: {counted(len(self.features_), 'feature')}"
        return Summary(title, {}, {"Classes": table})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, allow_nan=False, sparse=True, positive_only=True)
        tags.classifier_tags.poor_score = True
        return tags


def _counts(X: Table, design: Design | None, schema: Schema, owner: Any) -> Any:
    X, name = as_table(X, sparse=True), type_name(owner)
    if design:
        X = design.features(as_frame(X))
    X = schema.aligned(X, name) if sparse.issparse(X) else schema.matrix(X, name)
    values = X.data if sparse.issparse(X) else X
    if not (values.min(initial=0) >= 0 and (values.dtype.kind != "f" or values.sum() < np.inf)):
        cells = sparse.coo_array(X)
        wrong = np.unique(cells.col[~(np.isfinite(cells.data) & (cells.data >= 0))])
        where = listed(picked(schema.features, wrong))
        raise ValueError(
            f"Negative values in data, in {where}: {name} takes counts. For measurements use "
            "BayesianLDA, and give a HashingVectorizer alternate_sign=False."
            if (values < 0).any()
            else f"X lacks {where} or has NaN or infinity there, but every count must be known. "
            "Give 0 for none."
        )
    return X


def _some(rows: Rows, parts: int = 1) -> Rows:
    """The first in an order that their content fixes, so that batches give the same."""
    order = np.lexsort((rows.codes, sketch(rows.X)[:, 0]))[: _MOST_DOCUMENTS // parts]
    X: Any = rows.X
    sizes = np.diff(X.indptr)[order] if sparse.issparse(X) else np.count_nonzero(X[order], axis=1)
    return rows[order[sizes.cumsum() - sizes < _MOST_TERMS / parts / rows.n_classes]]


def _calibration(table: Array, unseen: Any) -> Calibration | None:
    surprise, parts = Surprise.of(table), unseen()
    scores = np.concatenate([of_own_class(surprise.of_documents(p), p.rows.codes) for p in parts])
    codes = np.concatenate([part.rows.codes for part in parts])
    if len(codes) < 9:
        return None
    return Calibration.of(scores[None], np.ones((1, len(codes))), codes, len(table))
