"""Two members for embeddings: many features with nearly one variance."""

from dataclasses import replace

import numpy as np

from genclass.core.bayes.priors import ConjugatePrior
from genclass.core.columns import Columns
from genclass.core.moments import Moments
from genclass.core.structure import POOLED_FULL
from genclass.models.fit import Fit
from genclass.models.model import MomentModel, Options


def round_prior(moments: Moments) -> ConjugatePrior:
    """Each class is a sphere with half of the total variance, stretched along its own rows."""
    return ConjugatePrior(
        mean=moments.grand_mean,
        mean_strength=0.01,
        covariance=np.median(moments.total_variance) / 2,
        covariance_strength=moments.n_features,
    )


class Angular(MomentModel):
    """LDA under that prior, in which only the direction of a class's mean counts.

    The mean of few rows is too long, and by more the fewer they are. So all get one length.
    """

    structure = POOLED_FULL

    def estimate(self, moments: Moments, columns: Columns, options: Options) -> Fit:
        normal = round_prior(moments).updated(moments).at_mean()
        gaps = normal.means - normal.centre
        lengths = np.sqrt(normal.matrices[0].distance(gaps) / moments.n_features).clip(1e-9)
        return Fit(replace(normal, means=normal.centre + gaps / lengths[:, None]), columns)
