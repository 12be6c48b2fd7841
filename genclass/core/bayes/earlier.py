"""An exact posterior, with all that it takes to be the prior of the next study."""

from dataclasses import replace
from typing import Any

import numpy as np

from genclass.core.bayes.conjugate import NormalInverseWishart
from genclass.core.columns import Columns
from genclass.core.errors import listed
from genclass.core.rows import Array
from genclass.core.values import frozen


@frozen
class Earlier(NormalInverseWishart):
    concentration: Array | None  # the Dirichlet posterior of p(y), unless that was fixed
    labels: tuple[Any, ...]
    features: tuple[str, ...]
    columns: Columns

    def on(self, features: tuple[str, ...]) -> "Earlier":
        """For a table with the same features, in any order."""
        if features == self.features:
            return self
        if differing := set(features) ^ set(self.features):
            raise ValueError(
                "The prior is the posterior of a study with other features: only one of the two "
                f"has {listed(sorted(differing))}. Give the same columns, with NaN where unknown."
            )
        old = np.array([*map(self.features.index, features)])
        kept = np.flatnonzero(np.isin(old, self.columns.kept))
        order = self.columns.kept.searchsorted(old[kept])
        columns = Columns(kept, self.columns.centre[old])
        return replace(self._select(order), features=features, columns=columns)

    def __repr__(self) -> str:
        return f"<the posterior of {len(self.labels)} classes on {len(self.features)} features>"
