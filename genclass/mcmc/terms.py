"""A model as a list of parts whose numbers can be changed without compiling it again."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from genclass.core.rows import Array


@dataclass(frozen=True, eq=False)
class Term:
    """A function of tensors, with the arrays that they stand for."""

    function: Callable[..., Any]
    data: dict[str, Any]
    by_row: dict[str, Array] = field(default_factory=dict)  # (K, n, …), for any n

    @property
    def shape(self) -> Hashable:
        """All that the compiled code depends on."""
        fixed = [(name, np.shape(values)) for name, values in self.data.items()]
        rows = [(name, (len(v), None, *v.shape[2:])) for name, v in self.by_row.items()]
        return self.function, (*fixed, *rows)


def flatten(terms: Sequence[Term]) -> dict[str, Array]:
    return {
        f"{name}_{i}": np.asarray(values, dtype=float)
        for i, term in enumerate(terms)
        for name, values in (term.data | term.by_row).items()
    }


def bind(shapes: Sequence[Any], tensors: dict[str, Any]) -> list[Callable[..., Any]]:
    """Each term's function, with its share of the tensors that stand for `flatten(terms)`."""
    return [
        partial(function, **{n: pt.specify_shape(tensors[f"{n}_{i}"], s) for n, s in arrays})
        for i, (function, arrays) in enumerate(shapes)
    ]
