"""A frame that lacks features: a fragment, whose other features were not measured, or a mistake."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

import pandas as pd

from genclass.core.errors import IgnoredColumnWarning, duplicates, lacking, listed, warn

# Names that may head an identifier. Whether one does depends on its values too.
IDENTIFIER = re.compile(
    r"(?i:id|index|row|row[._ ]?(names?|id|number)|obs|unnamed: \d+|\.\.\.1|__index_level_\d+__"
    r"|id[._ -].*|.*[._ -](id|no|nr)\.?)|.*[a-z]I[dD]|Nr\.?|No\.?|#|"
)
_ALIKE = 0.65  # just admits one wrong letter in three


def named_columns(
    frame: pd.DataFrame, features: Sequence[str], unused: Collection[str] = ()
) -> pd.DataFrame:
    """The `features` in order, with NaN for those that a fragment lacks.

    The `unused` columns stood beside the features in training, so they are no misspellings.
    """
    frame = frame.set_axis([*map(str, frame.columns.tolist())], axis=1)
    is_feature = frame.columns.isin(features)
    require_distinct(frame.columns[is_feature].tolist())
    if absent := lacking(features, frame):
        others = frame.loc[:, ~is_feature & ~frame.columns.isin(unused)]
        if sign := sign_of_mistake(absent, len(features) - len(absent), others):
            raise ValueError(
                f"X lacks the column {listed(absent)}, and {sign}. Supply each feature under its "
                "name in fit; fill it with NaN if it is unknown."
            )
        if unknown := [name for name in others if not IDENTIFIER.fullmatch(name)]:
            warn(
                f"X lacks the column {listed(absent)}, which is treated as missing. It also has "
                f"{listed(unknown)}, which the model does not use.",
                IgnoredColumnWarning,
            )
    return frame.loc[:, is_feature].reindex(columns=list(features))


def sign_of_mistake(absent: Sequence[str], n_present: int, others: pd.DataFrame) -> str | None:
    """Why a table with the `others` columns in place of the `absent` features is no fragment."""
    for other in others:
        if meant := next((name for name in absent if _could_mean(other, name)), None):
            return f"has {other!r}, which may be a misspelling of {meant!r}"
    if n_present == 0:
        return "has no other feature" + f", only {listed(others)}" * (others.shape[1] > 0)
    numbers = others.drop(columns=[*filter(IDENTIFIER.fullmatch, others)]).select_dtypes("number")
    # Labels and serial numbers are whole, so only fractions look like a renamed measurement.
    fractions = numbers.columns[(numbers.astype(float) % 1 > 0).any().to_numpy(bool)]
    if len(fractions) == len(absent):
        return f"has {listed(fractions)}, which may be the same under another name"
    if min(len(absent), numbers.shape[1]) > n_present:
        return f"seems to be another table, with {listed(numbers)}"
    if all(name.isdecimal() for name in absent):
        return "its numbered columns may have shifted"
    return None


def _could_mean(written: str, feature: str) -> bool:
    first, second = (re.sub(r"[\W_]", "", name.casefold()) for name in (written, feature))
    if sorted(first) == sorted(second):  # case, signs, and letters or words that changed places
        return True
    if IDENTIFIER.fullmatch(written) and not IDENTIFIER.fullmatch(feature):
        return False  # patient_id beside patient_age
    short, long = sorted((first, second), key=len)
    is_cut_short = len(short) > 2 and (long.startswith(short) or long.endswith(short))
    matcher = SequenceMatcher(None, first, second)
    return is_cut_short or (matcher.quick_ratio() > _ALIKE and matcher.ratio() > _ALIKE)


def require_distinct(names: Sequence[str]) -> None:
    if repeated := duplicates(names):
        raise ValueError(f"X has several columns named {listed(repeated)}. Rename them.")
