"""A fitted estimator as a JSON document and one flat array of numbers for each dtype, and back.

JSON's own values stand as they are. Anything else is ``{name: contents}``, and the name is only
ever looked up in the whitelist.
"""

from collections import defaultdict
from dataclasses import fields
from math import prod
from typing import Any

import numpy as np

from genclass.core.rows import Array
from genclass.storage import whitelist
from genclass.storage.kinds import kinds
from genclass.tables.transforms import Transform, require_safe_formula

type Document = Any
type Numbers = dict[str, Array]

_PLAIN = (type(None), bool, int, float, str)
_OUTPUT_CONFIG = "_sklearn_output_config"  # what set_output remembers


def encode(model: Any) -> tuple[Document, Numbers]:
    encoder = _Encoder()
    document = encoder.encode(model, type(model).__name__)
    return document, {name: np.concatenate(parts) for name, parts in encoder.numbers.items()}


def decode(document: Document, numbers: Numbers) -> Any:
    return _Decoder(numbers).decode(document)


class _Encoder:
    def __init__(self) -> None:
        self.estimators, self.records = whitelist.estimators(), whitelist.records()
        self.kinds = {cls: name for name, kind in kinds().items() for cls in kind.types}
        self.numbers: dict[str, list[Array]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)
        self.written: dict[int, tuple[Array, Document]] = {}  # holds the array, to keep its id

    def encode(self, value: Any, where: str) -> Document:
        cls = type(value)
        if cls in _PLAIN:
            return value
        if cls is list:
            return [self.encode(item, where) for item in value]
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), where)}
        if cls in (np.ndarray, np.memmap):
            return self._array(value, where)
        if name := self.kinds.get(cls):
            return {name: self.encode(list(kinds()[name].parts(value)), where)}
        if self.records.get(cls.__name__) is cls:
            parts = {field.name: getattr(value, field.name) for field in fields(cls) if field.init}
        elif self.estimators.get(cls.__name__) is cls:
            state = {name: part for name, part in vars(value).items() if _is_state(name)}
            parts = value.get_params(deep=False) | state
        else:
            raise ValueError(
                f"{where} holds {'code' if callable(value) else 'an object'} of type "
                f"{cls.__name__}, and a saved model holds only data and genclass's own classes. "
                "Among programs that trust each other, use joblib.dump"
            )
        _require_safe(value)
        return {cls.__name__: {k: self.encode(v, f"{where}.{k}") for k, v in parts.items()}}

    def _array(self, array: Array, where: str) -> Document:
        if array.dtype.kind in "OUS":
            items = self.encode(array.ravel().tolist(), where)
            return {"items": [array.dtype.kind, array.shape, items]}
        if id(array) not in self.written:
            dtype = array.dtype.newbyteorder("=")
            name = _stored_as(dtype)
            # The layout decides the order of the sums, and so the last digit of a prediction.
            order: Any = "F" if array.flags.f_contiguous and array.ndim > 1 else "C"
            self.numbers[name].append(array.astype(dtype, copy=False).ravel(order).view(name))
            place = [dtype.name, array.shape, order, self.sizes[name]]
            self.written[id(array)] = array, {"array": place}
            self.sizes[name] += array.size
        return self.written[id(array)][1]


class _Decoder:
    def __init__(self, numbers: Numbers) -> None:
        self.estimators, self.records = whitelist.estimators(), whitelist.records()
        self.numbers = numbers

    def decode(self, node: Document) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"items": ["O" | "U" | "S" as kind, shape, items]}:
                return np.fromiter(self.decode(items), object).astype(kind).reshape(shape)
            case {"array": [dtype, shape, order, start]}:
                flat = self.numbers[_stored_as(np.dtype(dtype))][start : start + prod(shape)]
                return flat.view(dtype).reshape(shape, order=order)
            case dict():
                ((name, contents),) = node.items()
                return self._object(name, contents)
        return node

    def _object(self, name: str, contents: Document) -> Any:
        if name in kinds():
            return kinds()[name].build(*self.decode(contents))
        if name not in self.records and name not in self.estimators:
            raise ValueError(f"it holds a {name!r}, which this release of genclass does not know")
        parts = {key: self.decode(part) for key, part in contents.items()}
        if name in self.records:
            value = self.records[name](**parts)
        else:
            state = {key: parts.pop(key) for key in list(parts) if _is_state(key)}
            value = self.estimators[name](**parts)
            vars(value).update(state)
        _require_safe(value)
        return value


def _is_state(name: str) -> bool:
    return (name.endswith("_") and not name.startswith("_")) or name == _OUTPUT_CONFIG


def _stored_as(dtype: np.dtype) -> str:
    """netCDF has no booleans, times or half precision, so those are stored as their bits."""
    if dtype.kind in "iu" or dtype.name in ("float32", "float64"):
        return dtype.name
    if dtype.kind in "bmM" or dtype.name == "float16":
        return f"int{8 * dtype.itemsize}"
    raise ValueError(f"it holds an array of type {dtype}, which the format does not have")


def _require_safe(value: Any) -> None:
    """The only Python in a model: its transforms, and the formula that another fit would read."""
    if isinstance(value, Transform):
        value.require_safe()
    elif (formula := getattr(value, "formula", None)) is not None:
        require_safe_formula(formula)
