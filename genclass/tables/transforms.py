"""The computed factors of a formula, such as ``log(x)``, and which of them are safe to share."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from genclass.core.errors import lacking, listed
from genclass.core.values import frozen
from genclass.tables.formula_terms import ALIAS, parse
from genclass.tables.schema import is_numeric

_ELEMENTWISE = (
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "square", "abs", "sign"),
    *("sin", "cos", "tanh", "arcsin", "arcsinh", "floor", "ceil", "minimum", "maximum"),
)
_STATEFUL = ("center", "scale", "standardize", "poly", "bs", "cr")
_FUNCTIONS = ("I", "C", "factor", "clr", *_STATEFUL, *_ELEMENTWISE)
_SAFE_CALLS = {*_FUNCTIONS, *(f"np.{name}" for name in _ELEMENTWISE)}


@frozen
class Transform:
    """Python on some columns, with what its calls of ``scale`` and the like learnt at first use."""

    code: str
    columns: dict[str, str]  # by alias
    state: dict[int, dict[str, Any]] = field(default_factory=dict)  # by order of call

    @property
    def name(self) -> str:
        return _as_written(self.code, self.columns)

    def values(self, frame: Mapping[str, pd.Series], width: int = 1) -> list[pd.Series]:
        """One or more columns, missing wherever an input is; `width` of them if it always is."""
        inputs = pd.DataFrame({alias: frame[name] for alias, name in self.columns.items()})
        observed = inputs.dropna()
        if observed.empty:
            return [pd.Series(np.nan, inputs.index)] * width
        result = self._evaluate(observed)
        if len(undefined := result.index[result.isna().any(axis=1)]):
            raise ValueError(
                f"{self.name} is undefined in rows {listed(undefined)}, counting from 0. "
                "Use another transform, or set those values to NaN to treat them as missing."
            )
        if _unsafe_part(self.code):
            self._require_row_by_row(observed, result)
        return [column for _, column in result.reindex(inputs.index).items()]

    def require_safe(self) -> None:
        _require_safe(self.code, self.columns)

    def _evaluate(self, inputs: pd.DataFrame) -> pd.DataFrame:
        columns = {a: x.astype(float) if is_numeric(x) else x for a, x in inputs.items()}
        try:
            with np.errstate(all="ignore"):
                result = eval(self.code, self._functions() | columns)
            result = getattr(result, "__wrapped__", result)  # formulaic's results are proxies
            return pd.DataFrame(result).set_axis(inputs.index)
        except Exception as error:
            cause = _as_written(str(error), self.columns).rstrip(".")
            raise ValueError(
                f"Cannot compute {self.name} in the formula: {cause}. A formula may call NumPy as "
                f"np, and {', '.join(_FUNCTIONS)}. For anything else, add a column to the frame."
            ) from None

    def _functions(self) -> dict[str, Any]:
        from formulaic.transforms import TRANSFORMS

        calls = count()

        def remembering(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *values, **options: function(
                *values, **options, _state=self.state.setdefault(next(calls), {})
            )

        # New rows may lie beyond the knots; R's bs extends its basis too.
        stateful = TRANSFORMS | {"bs": partial(TRANSFORMS["bs"], extrapolation="extend")}
        return (
            {
                "np": np,
                "I": lambda x: x,
                "C": _factor,
                "factor": _factor,
                "clr": _centred_log_ratios,
            }
            | {name: getattr(np, name) for name in _ELEMENTWISE}
            | {name: remembering(stateful[name]) for name in _STATEFUL}
        )

    def _require_row_by_row(self, inputs: pd.DataFrame, result: pd.DataFrame) -> None:
        """Otherwise a row's prediction would depend on the rows that come with it."""
        for i in (0, len(inputs) // 2, -1):
            for alone, together in zip(
                self._evaluate(inputs.iloc[[i]]).iloc[0], result.iloc[i], strict=True
            ):
                if not (
                    np.isclose(alone, together, rtol=1e-9, atol=0)
                    if isinstance(together, float)
                    else alone == together
                ):
                    raise ValueError(
                        f"{self.name} depends on the other rows, so it would change with each "
                        "table. Use center() or scale(), which remember the training rows, or add "
                        "a column to the frame."
                    )


def require_safe_formula(formula: str) -> None:
    """Refuse a formula that holds more than columns, constants, operators and listed transforms."""
    parsed = parse(formula)
    for code in parsed.codes:
        _require_safe(code, parsed.names)


def _as_written(text: str, names: dict[str, str]) -> str:
    """With the columns' names in place of their aliases."""
    return ALIAS.sub(lambda alias: names[alias[0]], text)


def _require_safe(code: str, names: dict[str, str]) -> None:
    if part := _unsafe_part(code):
        part = _as_written(part, names)
        raise ValueError(
            f"its formula holds {part}, which is Python code. A saved formula may hold only "
            f"columns, constants, operators and {', '.join(_FUNCTIONS)}. Compute anything else as "
            "a column of the frame"
        )


def _unsafe_part(code: str) -> str | None:
    pending = [ast.parse(code, mode="eval").body]
    while pending:
        match node := pending.pop():
            case ast.Constant() | ast.Attribute(ast.Name("np"), "pi"):
                pass
            case ast.Name(name) if ALIAS.fullmatch(name):
                pass
            case ast.UnaryOp(_, operand):
                pending.append(operand)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                pending += [left, right]
            case ast.List(items) | ast.Tuple(items):
                pending += items
            case ast.Call(function, values, options) if ast.unparse(function) in _SAFE_CALLS:
                pending += [*values, *(option.value for option in options)]
            case _:
                return ast.unparse(node)
    return None


def _centred_log_ratios(*parts: pd.Series) -> pd.DataFrame:
    """log(x_j / the geometric mean of the row's parts)."""
    if len(parts) < 2 or not all(map(is_numeric, parts)):
        raise ValueError("it needs at least two numeric parts, as in clr(a, b, c)")
    logs = pd.concat(parts, axis=1).apply(np.log)
    return logs.sub(logs.mean(axis=1), axis=0)


def _factor(values: Any, *, levels: Any = ()) -> pd.Series:
    """The values as categories, with `levels` first: the very first is the baseline."""
    factor = pd.Series(values).convert_dtypes().astype("category")
    found = factor.cat.categories.tolist()
    first = [level for level in levels if level in found]
    return factor.cat.reorder_categories(first + lacking(found, first))
