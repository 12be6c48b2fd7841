"""Which families of models suit a table, and so take part in a comparison by default."""

import numpy as np

from genclass.core.values import frozen
from genclass.tables.labelled import Labelled

SAMPLED = ("rda", "student-da", "mixture-da")  # whose Bayesian form takes a Gibbs sampler
_LEAST_FOR_SUBCLASSES = 20  # rows a class
_MOST_MISSING = 0.15
_MOST_DUMMIES, _MOST_FOR_GROUPS = 500, 100
# A sweep costs columns³ for each covariance, and rows × classes × columns for a mixture.
_MOST_WORK = {"lda": 1e7, "qda": 3e6, "rda": 3e5, "student-da": 1e6, "mixture-da": 2.5e5}


@frozen
class Shape:
    rows: int
    classes: int
    numbers: int  # numeric columns
    dummies: int  # columns that code the others
    missing: float  # the share of cells

    @classmethod
    def of(cls, table: Labelled) -> "Shape":
        n, d = table.rows.X.shape
        levels = table.schema.levels.values()
        dummies = sum(max(len(each) - 1, 1) for each in levels)
        return cls(n, len(table.classes), d - len(levels), dummies, np.isnan(table.rows.X).mean())

    @property
    def width(self) -> int:
        return self.numbers + self.dummies

    def why_not(self, family: str) -> str | None:
        """The reason that a family does not suit this table, if there is one."""
        if family == "mixed-nb":
            return None
        if family == "multilevel-da" and self.width > _MOST_FOR_GROUPS:
            return f"slow on {self.width:,} columns"
        if family in ("isotropic-lda", "minimum-distance", "kernel-nb"):
            return "seldom the best"
        if family in ("diagonal-lda", "shrunken-centroids"):
            return None if self.rows < 3 * self.numbers else "made for wide tables"
        if self.dummies > _MOST_DUMMIES:
            return "slow on so many levels"
        is_sampled = family in SAMPLED or (family in ("lda", "qda") and self.missing > 0)
        if is_sampled and self._work(family) > _MOST_WORK[family]:
            columns = f"{self.width:,} {'dummy-coded ' * bool(self.dummies)}columns"
            return f"slow on {self.rows:,} rows, {columns} and {self.classes} classes"
        if family not in SAMPLED:
            return None
        if self.missing > _MOST_MISSING:
            return "slow with so many missing cells"
        if family == "mixture-da" and self.rows < _LEAST_FOR_SUBCLASSES * self.classes:
            return "too few rows for subclasses"
        return "made for measurements" if self.dummies > self.numbers else None

    def _work(self, family: str) -> float:
        if family == "mixture-da":
            return max(self.rows * self.classes * self.width, self.width**3 / 4)
        return self.width**3 * (self.classes if family in ("qda", "rda") else 1)
