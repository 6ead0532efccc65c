"""Between fitted records or parameters, and JSON with arrays beside it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.io.model.archive import Arrays
from ordsdr.io.model.migration import Stored
from ordsdr.io.model.records import RECORDS

_NAMES = {record.cls: name for name, record in RECORDS.items()}
_KINDS = {np.floating: "f", np.integer: "iu", np.bool_: "b"}


class ForeignObjectError(TypeError):
    """Something that only pickle could store."""


@dataclass
class Encoder:
    """Turns values into JSON, setting their arrays aside in ``arrays``."""

    arrays: Arrays = field(default_factory=dict)

    def __call__(self, value: Any, place: str) -> Any:
        """Encode ``value``; its arrays are named after ``place``."""
        if isinstance(value, Enum) and type(value).__module__.startswith("ordsdr."):
            value = value.value  # the field's annotation brings it back
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"number": repr(value)}
        if isinstance(value, bool | int | float | str | None):
            return value
        if type(value) in _NAMES:
            name = _NAMES[type(value)]
            fields = RECORDS[name].take_apart(value)
            parts = {key: self(part, f"{place}.{key}") for key, part in fields.items()}
            return {"record": name, "fields": parts}
        if isinstance(value, np.ndarray | pd.Index):
            return self._array(np.asarray(value), place)
        if isinstance(value, Mapping | pd.Series):
            pairs = [self([*pair], f"{place}.{j}") for j, pair in enumerate(value.items())]
            return {"pairs": pairs}
        if isinstance(value, list | tuple | range):
            items = [self(item, f"{place}.{j}") for j, item in enumerate(value)]
            return {"tuple": items} if isinstance(value, tuple) else items
        raise ForeignObjectError(getattr(value, "__name__", type(value).__name__))

    def _array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        if array.dtype.kind in "biufSU":
            self.arrays[place] = array
            return {"array": place, "shape": array.shape}
        for item in array:
            if not isinstance(item, str):
                raise ForeignObjectError(type(item).__name__)
        return {"texts": array.tolist()}


def decode(entry: Any, arrays: Arrays) -> Any:
    """Turn JSON back into values, with each record as a :class:`Stored`.

    An array is handed out only once, which bounds the memory.
    """
    match entry:
        case list():
            return [decode(item, arrays) for item in entry]
        case {"number": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"array": str(name), "shape": shape} if tuple(shape) != arrays[name].shape:
            raise ValueError(f"{name} does not have the shape {shape}")
        case {"array": str(name)}:
            return arrays.pop(name)
        case {"texts": list(texts)} if all(isinstance(text, str) for text in texts):
            return np.array(texts, dtype=object)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"pairs": list(pairs)}:
            return dict(decode(pairs, arrays))
        case {"record": str(name), "fields": dict(parts)}:
            return Stored(name, {key: decode(part, arrays) for key, part in parts.items()})
        case dict():
            raise ValueError("an entry of no known kind")
    return entry


def build(value: Any) -> Any:
    """Replace each :class:`Stored` in a decoded value by its object, checking its fields' types."""
    match value:
        case Stored(name, parts):
            record, fields = RECORDS[name], {}
            for key, part in parts.items():
                try:
                    fields[key] = _as_type(build(part), record.fields[key])
                except TypeError as error:
                    raise ValueError(f"{name}.{key}: {error}") from error
            return record.build(fields)
        case list() | tuple():
            return type(value)(map(build, value))
        case dict():
            return {key: build(part) for key, part in value.items()}
    return value


def _as_type(value: Any, hint: Any) -> Any:
    """Return ``value`` as the annotation ``hint`` describes it, or raise ``TypeError``."""
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is Annotated:
        return _as_type(value, arguments[0])
    if kind in (Union, UnionType):
        for option in arguments:
            with suppress(TypeError):
                return _as_type(value, option)
    elif kind is Literal:
        if isinstance(value, str | int | None) and value in arguments:
            return value
    elif kind in (np.ndarray, NDArray):
        if isinstance(value, np.ndarray) and _has_element_type(value, arguments):
            return value
    elif kind is Any or (kind is float and type(value) is int):
        return value
    elif issubclass(kind, Enum):
        with suppress(ValueError):
            return kind(value)
    elif isinstance(value, kind):
        return _with_item_types(value, arguments) if arguments else value
    raise TypeError(f"a {type(value).__name__} is not {hint}")


def _with_item_types(container: Any, hints: tuple[Any, ...]) -> Any:
    """Apply the arguments of an annotation such as ``dict[str, float]`` to the items."""
    if isinstance(container, dict):
        return {_as_type(k, hints[0]): _as_type(v, hints[1]) for k, v in container.items()}
    if len(hints) == 1 or hints[-1] is Ellipsis:
        hints = hints[:1] * len(container)
    if len(hints) != len(container):
        raise TypeError(f"{len(container)} items are not {len(hints)}")
    return type(container)(map(_as_type, container, hints))


def _has_element_type(array: np.ndarray, arguments: tuple[Any, ...]) -> bool:
    """Say whether an array has floats, integers or booleans where its annotation names them."""
    element = arguments[-1] if arguments else object
    if get_origin(element) is np.dtype:
        element = get_args(element)[0]
    element = get_origin(element) or element
    return all(
        array.dtype.kind in kinds for family, kinds in _KINDS.items() if issubclass(element, family)
    )
