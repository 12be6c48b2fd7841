"""Some lines of fact above some tables, shown as text or, in a notebook, as HTML."""

import textwrap
from html import escape

import pandas as pd

from genclass.core.arithmetic import first_value
from genclass.core.errors import listed
from genclass.core.values import frozen

_LIMITS = {"max_rows": 60, "max_cols": 20}
_BRIEF = {"max_rows": 10, "max_cols": 8}
_MOST_LINES = 100


@frozen
class Summary:
    """What `summary()` returns.

    Attributes
    ----------
    title : str
    facts : dict of str
    tables : dict of frames
        In full and unrounded. If they are large, the display shows a part of the first two.
    """

    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        head = "\n".join([self.title, *(f"{name}: {fact}" for name, fact in self.facts.items())])
        tables, limits, rest = self._shown()
        texts = (f"{name}\n{_text(table, limits)}" for name, table in tables.items())
        return "\n\n".join([head, *texts, *(textwrap.fill(line, 100) for line in rest)])

    def _repr_html_(self) -> str:
        facts = (f"<br>{escape(name)}: {escape(fact)}" for name, fact in self.facts.items())
        tables, limits, rest = self._shown()
        parts = [
            f"<p><b>{escape(name)}</b></p>"
            + table.to_html(float_format=_number, na_rep="", border=0, **limits)
            for name, table in tables.items()
        ]
        parts += [f"<p>{escape(line)}</p>" for line in rest]
        return f"<div><p><b>{escape(self.title)}</b>{''.join(facts)}</p>{''.join(parts)}</div>"

    def _shown(self) -> tuple[dict[str, pd.DataFrame], dict[str, int], list[str]]:
        """The tables to show, how much of each, and a line about the rest."""
        lines = sum(_text(table, _LIMITS).count("\n") + 3 for table in self.tables.values())
        if lines <= _MOST_LINES and len(first_value(self.tables)) <= _BRIEF["max_rows"]:
            return self.tables, _LIMITS, []
        rest = f"In full, in .tables of the summary: {listed(self.tables, 20)}."
        return dict(list(self.tables.items())[:2]), _BRIEF, [rest]


def _text(table: pd.DataFrame, limits: dict[str, int]) -> str:
    return table.to_string(float_format=_number, na_rep="", line_width=100, **limits)


def _number(value: float) -> str:
    """Four significant digits, but every digit before the point."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
