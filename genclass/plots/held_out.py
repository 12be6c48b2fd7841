"""Discriminant scores that do not flatter the model.

With many features for its rows, LDA finds directions that separate even noise. Each training row
is then shown by its scores from a fit without it.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes

from genclass.core.moments import ratio
from genclass.core.rows import Array
from genclass.evaluation.refitting import fitted_copy
from genclass.held_out.cross_fit import cross_fit
from genclass.held_out.folds import deal
from genclass.tables.labelled import Labelled
from genclass.tables.levels import unseen_levels
from genclass.tables.schema import Table


def is_flattered(model: Any) -> bool:
    """Noise gives the first discriminant an eigenvalue of at least about (d + K) / n."""
    d = len(model.terms)
    count = model.class_count_
    return d >= 10 and d + len(count) > 0.2 * count.sum()


def are_training_rows(model: Any, X: Table) -> bool:
    if len(X) != model.class_count_.sum():
        return False
    if (moments := model.fit_.moments) is None:
        return True
    gaps = model.design_matrix(X).mean(axis=0) - moments.grand_mean
    return bool((np.abs(gaps) <= 1e-4 * np.sqrt(moments.total_variance))[model.columns_.kept].all())


def held_out_scores(model: Any, X: Table, codes: Array) -> Array:
    """From ten folds, each turned and scaled so that the class means lie as in the model."""
    table = Labelled(X, None, model.classes_, codes)
    own = np.asarray(model.transform(X))

    def fit(train: Array) -> tuple[Any, Array]:
        return fitted_copy(model, table.only(train), rough=True), train

    def scores(fold: tuple[Any, Array], test: Array) -> Array:
        theirs, train = np.asarray(fold[0].transform(X)), fold[1]
        # A fold may lack a class, and so a discriminant.
        theirs = np.pad(theirs, ((0, 0), (0, own.shape[1] - theirs.shape[1])))
        pair = (
            pd.DataFrame(z[train]).groupby(codes[train]).transform("mean") for z in (theirs, own)
        )
        means, target = map(np.asarray, pair)
        rotation = orthogonal_procrustes(means - means.mean(axis=0), target)[0]
        means, theirs = means @ rotation, theirs @ rotation
        scale = ratio(target.std(axis=0), means.std(axis=0))
        return (theirs[test] - means.mean(axis=0)) * scale + target.mean(axis=0)

    with unseen_levels("ignore"):
        return cross_fit(fit, scores, deal(model.rows(X, table.y), even=True)[0], own.shape[1])
