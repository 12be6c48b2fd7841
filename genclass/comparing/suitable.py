"""Which families of models suit a table, and so take part in a comparison by default."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genclass.core.rows import Array
from genclass.tables.schema import Table, has_factors, is_numeric

SAMPLED = ("rda", "student-da", "mixture-da")  # whose Bayesian form takes a Gibbs sampler
_LEAST_FOR_SUBCLASSES = 20  # rows a class
_MOST_MISSING = 0.15
_MOST_DUMMIES = 500
_MOST_IF_INCOMPLETE = 200
_MOST_TO_SAMPLE = 100  # columns; a sweep of the sampler costs their cube
_MOST_WORK = 3e6  # classes × columns³, for a sampler with a matrix for each class


@dataclass(frozen=True)
class Shape:
    rows: int
    classes: int
    numbers: int  # numeric columns
    dummies: int  # columns that code the others
    missing: float  # the share of cells

    @classmethod
    def of(cls, features: Table, codes: Array) -> "Shape":
        columns = pd.DataFrame(features, copy=False).items() if has_factors(features) else ()
        levels = [column.nunique() for _, column in columns if not is_numeric(column)]
        dummies = sum(max(count - 1, 1) for count in levels)
        (n, d), missing = features.shape, float(np.asarray(pd.isna(features)).mean())
        return cls(n, np.max(codes) + 1, d - len(levels), dummies, missing)

    @property
    def width(self) -> int:
        return self.numbers + self.dummies

    def why_not(self, family: str) -> str | None:
        """The reason that a family does not suit this table, if there is one."""
        if family == "mixed-nb":
            return None
        if family in ("isotropic-lda", "minimum-distance", "kernel-nb"):
            return "seldom the best"
        if family in ("diagonal-lda", "shrunken-centroids"):
            return None if self.rows < 3 * self.numbers else "made for wide tables"
        if self.dummies > _MOST_DUMMIES:
            return "slow on so many levels"
        if family in ("lda", "qda") and self.missing and self.width > _MOST_IF_INCOMPLETE:
            return "slow with missing cells among so many features"
        return self._why_not_sampled(family) if family in SAMPLED else None

    def _why_not_sampled(self, family: str) -> str | None:
        matrices = self.classes if family == "rda" else 1
        if self.width > _MOST_TO_SAMPLE or matrices * self.width**3 > _MOST_WORK:
            return f"slow on {self.width:,} columns" + ", with the dummy codes" * bool(self.dummies)
        if self.missing > _MOST_MISSING:
            return "slow with so many missing cells"
        if family == "mixture-da" and self.rows < _LEAST_FOR_SUBCLASSES * self.classes:
            return "too few rows for subclasses"
        return "made for measurements" if self.dummies > self.numbers else None
