"""From the text of a formula to its terms.

formulaic does the algebra of terms, but never sees a column's name: each is first replaced by an
alias. So a name is only a name, whatever quotes, dots or Python it holds.
"""

import ast
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from genclass.core.errors import listed

ALIAS = re.compile(r"_column\d+_")

_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
_PIECE = re.compile(
    rf"""
      `(?P<backticked> (?:\\.|[^`\\])* )`
    | Q\(\s* (?P<quoted> {_STRING} ) \s*\)
    | {_STRING}
    | (?<=[`)\]]) \.[^\W\d][\w.]*                        # an attribute
    | (?:\d+\.?\d*|\.\d+) (?:[eE][-+]?\d+)? (?![\w.])    # a number
    | (?P<function> [\w.]+ ) (?=\()
    | \w+ \s* =(?!=)                                     # a keyword argument
    | (?:True|False|None|np\.pi|\.) (?![\w.])
    | (?P<bare> [\w.]+ )
    | (?P<power> \^ )
    """,
    re.VERBOSE | re.DOTALL,
)
_RESPONSE = re.compile(rf"({ALIAS.pattern})|(?:C|factor)\(\s*({ALIAS.pattern})\s*\)")


@dataclass
class Terms:
    """A parsed formula. Each term is a product of factors, which are Python in terms of aliases."""

    response: str | None
    terms: list[tuple[str, ...]]
    names: dict[str, str]  # the column that each alias stands for

    @property
    def codes(self) -> list[str]:
        """The distinct factors of the terms."""
        return list(dict.fromkeys(chain(*self.terms)))

    @property
    def used(self) -> tuple[str, ...]:
        """The columns that those read."""
        return tuple({self.names[alias]: 0 for alias in ALIAS.findall(" ".join(self.codes))})


def parse(formula: str, columns: Collection[str] = ()) -> Terms:
    """`columns` are what ``.`` stands for, the response aside."""
    from formulaic import Formula, SimpleFormula  # slow to import, and most fits have no formula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str):
        raise ValueError(f"formula must be text, such as 'y ~ a + b', not {formula!r}.")
    if re.search(r"\(\s*1\s*\|", formula):
        raise ValueError(
            "A formula takes no (1|g). Use BayesianMultilevelDA, with fit(groups='g')."
        )
    aliases = {name: f"_column{j}_" for j, name in enumerate(columns)}
    try:
        text = _PIECE.sub(lambda piece: _rewrite(piece, aliases, columns), formula)
        left, right = text.split("~", 1) if "~" in text else ("", text)
        names = {alias: name for name, alias in aliases.items()}
        response = _response(left.strip(), names, formula)
        available = [aliases[name] for name in columns if name != response]
        parsed = Formula.from_spec(right, context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error).split("\n")[0]
        cause = ALIAS.sub(lambda alias: list(aliases)[int(alias[0][7:-1])], cause).rstrip(".")
        raise ValueError(
            f"Cannot read the formula {formula!r}: {cause}. Write it as 'y ~ a + log(b)', with "
            "backticks around any name that holds spaces or signs."
        ) from None
    if not isinstance(parsed, SimpleFormula):
        raise ValueError(f"The formula {formula!r} has several parts. Use one '~' and no '|'.")
    if columns and (absent := [names[a] for a in ALIAS.findall(right) if names[a] not in columns]):
        raise ValueError(
            f"The formula names {listed(dict.fromkeys(absent))}, but the columns are "
            f"{listed(columns, 20)}. Put backticks around a name that holds spaces or signs."
        )
    terms = [
        tuple(factor.expr for factor in term.factors if factor.eval_method.value != "literal")
        for term in parsed
    ]
    return Terms(response, [term for term in terms if term], names)  # the means are the intercept


def _rewrite(piece: re.Match[str], aliases: dict[str, str], columns: Collection[str]) -> str:
    def alias(name: str) -> str:
        return aliases.setdefault(name, f"_column{len(aliases)}_")

    match piece.lastgroup:
        case "backticked":
            return alias(re.sub(r"\\([`\\])", r"\1", piece["backticked"]))
        case "quoted":
            return alias(ast.literal_eval(piece["quoted"]))
        case "bare":
            return alias(piece[0])
        case "power":
            return "**"  # as in R; to Python, x^2 is exclusive or
        case "function":  # perhaps a column's method, as in Petal.Width.clip(0, 2)
            for dot in reversed([dot.start() for dot in re.finditer(r"\.", piece[0])]):
                if (owner := piece[0][:dot]) in columns and owner != "np":
                    return alias(owner) + piece[0][dot:]
    return piece[0]


def _response(left: str, names: dict[str, str], formula: str) -> str | None:
    if not left:
        return None
    if not (match := _RESPONSE.fullmatch(left)):
        raise ValueError(
            f"The left side of {formula!r} must be one column, that of the labels. Put backticks "
            "around a name that holds spaces or signs."
        )
    return names[match[1] or match[2]]


def columns_of_formula(formula: str, columns: Iterable[Any]) -> tuple[tuple[str, ...], list[str]]:
    """The columns that a formula uses as features, and those that it names."""
    return parse(formula, list(map(str, columns))).used, list(parse(formula).names.values())
