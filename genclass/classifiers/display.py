"""Some lines of fact above some tables, shown as text or, in a notebook, as HTML."""

from dataclasses import dataclass
from html import escape

import pandas as pd

_LIMITS = {"max_rows": 60, "max_cols": 20}


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `summary()` returns.

    Attributes
    ----------
    title : str
    facts : dict of str
    tables : dict of frames
        In full and unrounded. The display cuts each to 60 rows and 20 columns.
    """

    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        head = "\n".join([self.title, *(f"{name}: {fact}" for name, fact in self.facts.items())])
        tables = (
            f"{name}\n{table.to_string(float_format=_number, na_rep='', line_width=100, **_LIMITS)}"
            for name, table in self.tables.items()
        )
        return "\n\n".join([head, *tables])

    def _repr_html_(self) -> str:
        facts = (f"<br>{escape(name)}: {escape(fact)}" for name, fact in self.facts.items())
        tables = (
            f"<p><b>{escape(name)}</b></p>"
            + table.to_html(float_format=_number, na_rep="", border=0, **_LIMITS)
            for name, table in self.tables.items()
        )
        return f"<div><p><b>{escape(self.title)}</b>{''.join(facts)}</p>{''.join(tables)}</div>"


def _number(value: float) -> str:
    """Four significant digits, but every digit before the point."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
