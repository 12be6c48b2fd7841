"""A fitted estimator as a JSON document and one flat array of numbers for each dtype, and back.

JSON's own values stand as they are. Anything else is ``{tag: contents}``, and the tag is only
ever looked up in the tables of `kinds` and `records`.
"""

from collections import defaultdict
from math import prod
from typing import Any

import numpy as np

from genclass.core.errors import type_name
from genclass.core.lazy import worked_out
from genclass.core.rows import Array
from genclass.storage.disclosure import as_stored
from genclass.storage.kinds import kinds
from genclass.storage.records import classifiers, records
from genclass.tables.transforms import Transform, require_safe_formula

type Document = Any
type Numbers = dict[str, Array]

_PLAIN = (type(None), bool, int, float, str)
_OUTPUT_CONFIG = "_sklearn_output_config"  # what set_output remembers


def encode(model: Any) -> tuple[Document, Numbers]:
    encoder = _Encoder()
    document = encoder.encode(model, type_name(model))
    return document, {name: np.concatenate(parts) for name, parts in encoder.numbers.items()}


def decode(document: Document, numbers: Numbers) -> Any:
    return _Decoder(numbers).decode(document)


class _Encoder:
    def __init__(self) -> None:
        self.classifiers = {cls: name for name, cls in classifiers().items()}
        self.records = {record.cls: (tag, record.attributes) for tag, record in records().items()}
        self.kinds = {cls: name for name, kind in kinds().items() for cls in kind.types}
        self.numbers: dict[str, list[Array]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)
        self.written: dict[int, tuple[Array, Document]] = {}  # holds the array, to keep its id

    def encode(self, value: Any, where: str) -> Document:
        value = as_stored(worked_out(value))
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
        if cls not in self.records and cls not in self.classifiers:
            raise ValueError(
                f"{where} holds {'code' if callable(value) else 'an object'} of type "
                f"{cls.__name__}, and a saved model holds only data and genclass's own classes. "
                "Among programs that trust each other, use joblib.dump. A new family's classes "
                "need a line in genclass.storage.records.RECORDS"
            )
        _require_safe(value)
        if cls in self.records:
            tag, attributes = self.records[cls]
            return {tag: self._named({k: getattr(value, a) for k, a in attributes.items()}, where)}
        parameters = self._named(value.get_params(deep=False), where)
        fitted = self._named({k: part for k, part in vars(value).items() if _is_state(k)}, where)
        return {
            "classifier": {
                "name": self.classifiers[cls],
                "parameters": parameters,
                "fitted": fitted,
            }
        }

    def _named(self, parts: dict[str, Any], where: str) -> Document:
        return {name: self.encode(part, f"{where}.{name}") for name, part in parts.items()}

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
        self.classifiers = classifiers()
        self.records = records()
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
            case {"classifier": {"name": name, "parameters": parameters, "fitted": fitted}}:
                value = _known(self.classifiers, name)(**self._named(parameters))
                vars(value).update({k: v for k, v in self._named(fitted).items() if _is_state(k)})
            case dict():
                ((tag, contents),) = node.items()
                if tag in kinds():
                    return kinds()[tag].build(*self.decode(contents))
                record = _known(self.records, tag)
                attributes = record.attributes
                value = record.cls(**{attributes[k]: v for k, v in self._named(contents).items()})
            case _:
                return node
        _require_safe(value)
        return value

    def _named(self, parts: Document) -> dict[str, Any]:
        return {name: self.decode(part) for name, part in parts.items()}


def _known[T](table: dict[str, T], name: str) -> T:
    if name not in table:
        raise ValueError(f"it holds a {name!r}, which this release of genclass does not know")
    return table[name]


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
