"""A record's annotations say what is stored, and what may come back."""

import json
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal

import numpy as np
import pytest

from ordsdr.core.data.arrays import FloatArray, IntArray, Unstored
from ordsdr.io.model import codec
from ordsdr.io.model.records import RECORDS, Record

Side = Enum("Side", {"LEFT": "left", "RIGHT": "right"}, module="ordsdr.example")


@dataclass(frozen=True)
class Example:
    size: float = np.inf
    rows: IntArray | None = None
    unit: Literal["day", "year"] = "day"
    sides: tuple[Side, ...] = ()
    span: tuple[int, str] = (0, "")
    losses: dict[str, float] = field(default_factory=dict)
    columns: dict[str, FloatArray] = field(default_factory=dict)
    parts: tuple["Example", ...] = ()
    scratch: Unstored[object] = None


@pytest.fixture(autouse=True)
def _listed(monkeypatch):
    monkeypatch.setitem(RECORDS, "example", Record(Example))
    monkeypatch.setitem(codec._NAMES, Example, "example")


def round_trip(value):
    encode = codec.Encoder()
    text = json.dumps(encode(value, "state"), allow_nan=False)
    return codec.build(codec.decode(json.loads(text), encode.arrays))


def test_every_kind_of_field_comes_back_but_the_unstored():
    columns, inner = {"x": np.array([0.5])}, (Example(size=2),)
    kept = Example(1.5, np.array([3]), "year", (Side.LEFT,), (1, "a"), {"mse": 2.0}, columns, inner)
    assert round_trip(replace(kept, scratch=print)) == kept


def test_a_field_that_the_file_lacks_takes_its_default():
    stored = codec.decode({"record": "example", "fields": {"unit": "year"}}, {})
    assert codec.build(stored) == Example(unit="year")


@pytest.mark.parametrize(
    "fields",
    [
        {"size": "1"},
        {"rows": np.ones(2)},
        {"unit": "week"},
        {"sides": ("up",)},
        {"span": (1,)},
        {"losses": {"mse": None}},
        {"columns": {"x": [1.0]}},
        {"parts": (1,)},
    ],
)
def test_a_value_of_another_type_is_refused_by_name(fields):
    with pytest.raises(ValueError, match=f"example.{next(iter(fields))}"):
        round_trip(Example(**fields))
