"""How much further evidence a specimen's further rows are."""

import numpy as np
import pandas as pd

from genclass.core.log_space import softmax
from genclass.core.rows import Array
from genclass.core.rule import log_posterior
from genclass.held_out.scores import row_scores
from genclass.stack.sample import Sample

_CORRELATIONS = np.linspace(0, 1, 21)


def replicate_correlation(sample: Sample, evidence: Array) -> float:
    """The ρ under which Σ evidence / (1 + (m − 1) ρ) best predicts the classes of held-out groups
    of m rows, as a posterior mean. It is 1 unless each group has one class.
    """
    tested = sample.folds.tested
    rows = sample.table.rows[tested]
    if rows.groups is None:
        return 1.0
    codes = pd.Series(rows.codes).groupby(rows.groups)
    if codes.nunique().max() > 1:
        return 1.0
    weighted = pd.DataFrame(np.c_[evidence[tested], np.ones(len(rows))] * rows.repeats[:, None])
    total, count = np.split(weighted.groupby(rows.groups).sum().to_numpy(), [-1], axis=1)
    shares, labels = sample.whole.class_shares, codes.first().to_numpy()
    each = (log_posterior(total / (1 + (count - 1).clip(0) * r), shares) for r in _CORRELATIONS)
    return float(
        _CORRELATIONS
        @ softmax(np.array([row_scores(log_proba, labels).sum() for log_proba in each]))
    )
