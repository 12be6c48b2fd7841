"""Discriminant scores that do not flatter the model.

With many features for its rows, LDA finds directions that separate even noise. Each training row
is then shown by its scores from a fit without it.
"""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes
from sklearn.base import clone

from genclass.core.errors import collected_warnings
from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array
from genclass.evaluation.refitting import take
from genclass.evaluation.splits import Folds
from genclass.models.model import for_scoring
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table


def is_flattered(model: Any) -> bool:
    """Noise gives the first discriminant an eigenvalue of at least about (d + K) / n."""
    d, count = len(model.columns_.kept), model.class_count_
    return d >= 10 and d + len(count) > 0.2 * count.sum()


def are_training_rows(model: Any, X: Table) -> bool:
    if len(X) != model.class_count_.sum():
        return False
    if (moments := model.fit_.moments) is None:
        return True
    gaps = model.design_matrix(X).mean(axis=0) - moments.grand_mean
    return bool((np.abs(gaps) <= 1e-4 * np.sqrt(moments.total_variance))[model.columns_.kept].all())


def held_out_scores(model: Any, fisher: Fisher, X: Table, codes: Array) -> Array:
    """From ten folds, each turned so that its class means lie as the model's own do."""
    target = fisher.scores(fisher.normal.means)
    scores, weights = np.empty((len(X), target.shape[1])), np.sqrt(model.class_count_)[:, None]
    for train, test in Folds.even(codes, 0).splits:
        with collected_warnings(), unseen_levels("ignore"), for_scoring():
            fold = clone(model).fit(take(X, train), model.classes_[codes[train]])
            own = np.asarray(fold.transform(take(X, test)))
        known, theirs = np.unique(codes[train]), fold._fisher()
        means = theirs.scores(theirs.normal.means)
        room = (0, 0), (0, target.shape[1] - means.shape[1])  # a fold may lack a class
        pair = weights[known] * np.pad(means, room), (weights * target)[known]
        scores[test] = np.pad(own, room) @ orthogonal_procrustes(*pair)[0]
    return scores
