"""The moments of some rows with their labels, which is how batches and Dask blocks add up."""

import numpy as np

from genclass.core.moments import Moments
from genclass.core.rows import Array, Rows
from genclass.core.rule import require_finite
from genclass.core.values import frozen
from genclass.models.model import MomentModel
from genclass.tables.labels import distinct, positions


@frozen
class Batch:
    classes: Array
    moments: Moments

    @classmethod
    def of(cls, model: MomentModel, classes: Array, rows: Rows) -> "Batch":
        moments = model.moments(rows)
        if len(rows) and not moments.is_finite:
            require_finite(rows.X)
            raise ValueError(
                "X has missing values (NaN), and a full covariance cannot take those batch by "
                "batch. Call fit on all the rows in memory, or use a diagonal model such as "
                "GaussianNB."
            )
        return cls(classes, moments)

    def among(self, classes: Array) -> "Batch":
        classes = distinct(np.concatenate([self.classes, classes]))
        return Batch(classes, self.moments.among(positions(self.classes, classes), len(classes)))

    def merge(self, other: "Batch") -> "Batch":
        if not len(self.classes) or not len(other.classes):
            return self if len(self.classes) else other
        mine = self.among(other.classes)
        theirs = other.among(self.classes)
        return Batch(mine.classes, mine.moments.merge(theirs.moments))
