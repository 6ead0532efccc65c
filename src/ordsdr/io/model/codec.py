"""Between fitted records or parameters, and JSON with arrays beside it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.ordering.orders import CRITERIA
from ordsdr.io.model.archive import Arrays
from ordsdr.io.model.records import RECORDS

_NAMES = {record.cls: name for name, record in RECORDS.items() if not record.upgrade}
_SCALARS = {"none": (type(None),), "bool": (bool,), "int": (int,), "float": (float, int)}
_KINDS = {"float": "f", "bool": "b", "int": "iu", "label": "biufSUO"}


class ForeignObjectError(TypeError):
    """Something that only pickle could store."""


@dataclass
class Encoder:
    """Turns values into JSON, setting their arrays aside in ``arrays``."""

    arrays: Arrays = field(default_factory=dict)

    def __call__(self, value: Any, place: str) -> Any:
        """Encode ``value``; its arrays are named after ``place``."""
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
            return {
                "pairs": [self([k, v], f"{place}.{j}") for j, (k, v) in enumerate(value.items())]
            }
        if isinstance(value, list | tuple | range):
            items = [self(item, f"{place}.{j}") for j, item in enumerate(value)]
            return {"tuple": items} if isinstance(value, tuple) else items
        raise ForeignObjectError(getattr(value, "__name__", type(value).__name__))

    def _array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        if array.dtype.kind in "biufSU":
            self.arrays[place] = array
            return {"array": place}
        for item in array:
            if not isinstance(item, str):
                raise ForeignObjectError(type(item).__name__)
        return {"texts": array.tolist()}


@dataclass
class Decoder:
    """Rebuilds values, checking each record's types and shapes. Raises on anything else."""

    arrays: Arrays
    lengths: dict[str, int] = field(default_factory=dict)

    def __call__(self, stored: Any) -> Any:
        """Decode one value. An array is handed out only once, which bounds the memory."""
        match stored:
            case list():
                return [self(item) for item in stored]
            case {"number": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"array": str(name)}:
                return self.arrays.pop(name)
            case {"texts": list(texts)} if all(isinstance(text, str) for text in texts):
                return np.array(texts, dtype=object)
            case {"tuple": list(items)}:
                return tuple(self(items))
            case {"pairs": list(pairs)}:
                return dict(self(pairs))
            case {"record": str(name), "fields": dict(parts)}:
                return self._record(name, parts)
            case dict():
                raise ValueError("an entry of no known kind")
        return stored

    def _record(self, name: str, parts: dict[str, Any]) -> Any:
        types = RECORDS[name].fields
        values = {key: self(part) for key, part in parts.items()}
        for key, value in values.items():
            kinds = types[key].removeprefix("tuple of ")
            items = [value] if kinds == types[key] else value
            if not all(any(self._is(item, kind) for kind in kinds.split("|")) for item in items):
                raise ValueError(f"{name}.{key} is not {types[key]}")
        return RECORDS[name].build(values)

    def _is(self, value: Any, kind: str) -> bool:
        if kind == "any":
            return True
        if kind in RECORDS:
            return type(value) is RECORDS[kind].cls
        if kind in _SCALARS:
            return type(value) in _SCALARS[kind]
        if kind in ("str", "order"):
            return isinstance(value, str) and (kind == "str" or value in CRITERIA)
        if kind == "details":
            return isinstance(value, dict) and all(isinstance(name, str) for name in value)
        if kind == "table":
            return isinstance(value, dict) and all(
                isinstance(name, str) and self._is(column, "label[t]")
                for name, column in value.items()
            )
        element, axes = kind.removesuffix("]").split("[")
        return (
            isinstance(value, np.ndarray)
            and value.dtype.kind in _KINDS[element]
            and value.ndim == len(axes.split(","))
            and all(
                axis == "_" or self.lengths.setdefault(axis, length) == length
                for axis, length in zip(axes.split(","), value.shape, strict=True)
            )
        )
