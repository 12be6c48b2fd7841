"""R-style formulas, on formulaic."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Design:
    """A formula, with all that it learnt from the training frame."""

    response: str | None  # the column of labels
    variables: tuple[str, ...]  # the raw columns that the right side reads

    @classmethod
    def of(cls, formula: str, frame: pd.DataFrame, dummies: bool) -> "Design":
        raise NotImplementedError

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One row of features for every row of the frame."""
        raise NotImplementedError
