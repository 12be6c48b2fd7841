"""Discriminant scores that do not flatter the model.

With many features for its rows, LDA finds directions that separate even noise. Each training row
is then shown by its scores from a fit without it.
"""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes

from genclass.core.plug_in.fisher import Fisher
from genclass.core.rows import Array
from genclass.evaluation.refitting import fitted_copy
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import deal
from genclass.tables.labelled import Labelled
from genclass.tables.labels import positions
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table, take


def is_flattered(model: Any) -> bool:
    """Noise gives the first discriminant an eigenvalue of at least about (d + K) / n."""
    d = len(model.columns_.kept)
    count = model.class_count_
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
    table = Labelled(X, None, model.classes_, codes)
    target = fisher.scores(fisher.normal.means)
    weights = np.sqrt(model.class_count_)[:, None]

    def scores(fold: Any, test: Array) -> Array:
        known = positions(fold.classes_, model.classes_)
        theirs = fold._fisher()
        means = theirs.scores(theirs.normal.means)
        room = (0, 0), (0, target.shape[1] - means.shape[1])  # a fold may lack a class
        pair = weights[known] * np.pad(means, room), (weights * target)[known]
        return np.pad(fold.transform(take(X, test)), room) @ orthogonal_procrustes(*pair)[0]

    folds = deal(model.rows(X, table.y), even=True)[0]
    with unseen_levels("ignore"):
        return cross_fit(
            lambda train: fitted_copy(model, table.only(train), rough=True),
            scores,
            folds,
            target.shape[1],
        )
