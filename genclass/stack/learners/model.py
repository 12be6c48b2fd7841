"""Models of p(k | x) that assume no shape for the classes, as members of a stack."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy.special import log_softmax

from genclass.core.columns import Columns
from genclass.core.matrices import squared_norm
from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.structure import POOLED_DIAGONAL
from genclass.core.values import frozen
from genclass.held_out.content import Fingerprints, row_keys
from genclass.held_out.folds import dealt_rows
from genclass.models.fit import Fit
from genclass.models.model import Model, Options
from genclass.stack.imputation import imputed
from genclass.stack.learners.folded import Folded, Scorer
from genclass.stack.learners.network import Network
from genclass.stack.learners.radial import Radial
from genclass.stack.learners.tilted import FAR, Factors, Tilted
from genclass.stack.learners.trees import Trees

LEARNERS: dict[str, Callable[[Folded, np.random.Generator, int], Scorer]] = {
    "boosted-trees": Trees.of,
    "network": Network.of,
    "radial": Radial.of,
}
_FOLDS = 5
# A learner with under this share of the others' held-out loss has found a rule that they have
# not. It is fitted again, for longer and with less restraint.
_LEAD, _EFFORT = 0.7, 4
_GRID = 2.0**-10  # Training amplifies rounding errors, so a change of units must cause none.


@frozen
class Discriminative(Model):
    """The mean of a learner's fits to five overlapping parts of the rows."""

    learner: str

    def fit(self, rows: Rows, options: Options) -> Fit:
        rows, folds = dealt_rows(rows[row_keys(rows).argsort()], _FOLDS)
        return learners_on_folds(rows, folds.training, [self.learner])[self.learner][0]


def learners_on_folds(
    rows: Rows, train: Array, learners: Iterable[str]
) -> dict[str, tuple[Fit, Array]]:
    """Each learner's fit, and the evidence (F, n, K) of its parts, which saw the rows `train`.

    The rows must be in random order. All that the parts share is chosen without the labels.
    """
    content = Fingerprints.of(rows)
    moments = Moments.of(rows, POOLED_DIAGONAL)
    columns = Columns.varying(moments)
    order = content.columns[np.isin(content.columns, columns.kept)]
    mean = moments.grand_mean[order]
    spread = np.sqrt(moments.total_variance[order])
    Z = np.round(((rows.X[:, order] - mean) / spread).clip(-FAR, FAR) / _GRID) * _GRID
    Z = imputed(replace(rows.as_one_class, X=Z)).X
    indicators = content.classes[rows.codes] == np.arange(rows.n_classes)[:, None]
    folded = Folded(
        *(a.astype(np.float32) for a in (Z, indicators, (train * rows.repeats)[:, None]))
    )
    log_shares = np.log(rows.class_count.clip(1e-6) / rows.class_count.sum())
    about = Factors.of(Z), columns.kept.searchsorted(order), content.classes, mean, spread
    held_out = (train == 0)[..., None] * rows.repeats[:, None] * rows.indicators

    def trained(learner: str, effort: int) -> tuple[float, Fit, Array]:
        # A seed that is not kept, since with it the radial centres could be traced to the rows.
        scorer = LEARNERS[learner](folded, np.random.default_rng(content.rows.sum()), effort)
        evidence = scorer.scores(scorer.project(Z), squared_norm(Z))[:, content.classes].mT
        loss = -np.vdot(held_out, log_softmax(evidence + log_shares, axis=2))
        return loss, Fit(Tilted(scorer, *about, log_shares), columns), evidence

    results = {learner: trained(learner, 1) for learner in learners}
    for learner, first in results.items():
        if sum(first[0] >= _LEAD * loss for loss, *_ in results.values()) == 1 < len(results):
            results[learner] = min(first, trained(learner, _EFFORT), key=itemgetter(0))
    return {learner: result[1:] for learner, result in results.items()}
