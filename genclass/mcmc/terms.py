"""A model as a list of parts whose numbers can be changed without compiling it again."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from genclass.core.rows import Array
from genclass.core.values import frozen


@frozen
class Term:
    """A function of tensors, with the arrays that they stand for."""

    function: Callable[..., Any]
    data: dict[str, Any]

    @property
    def shape(self) -> Hashable:
        """All that the compiled code depends on."""
        return self.function, tuple(self.data)

    def of_constants(self, *arguments: Any) -> Any:
        constants = {name: pt.constant(np.array(v, float)) for name, v in self.data.items()}
        return self.function(*arguments, **constants)


def flatten(terms: Sequence[Term]) -> dict[str, Array]:
    return {
        f"{name}_{i}": np.asarray(values, dtype=float)
        for i, term in enumerate(terms)
        for name, values in term.data.items()
    }


def bind(shapes: Sequence[Any], tensors: dict[str, Any]) -> list[Callable[..., Any]]:
    """Each term's function, with its share of the tensors that stand for `flatten(terms)`."""
    return [
        partial(function, **{name: tensors[f"{name}_{i}"] for name in names})
        for i, (function, names) in enumerate(shapes)
    ]
