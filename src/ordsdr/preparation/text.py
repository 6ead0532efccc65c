"""A column of text as codes and levels, and the numbers that its levels may spell."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.preparation.times import duration
from ordsdr.spelling import BELOW_LIMIT, FLAGS, NO_ANSWER, is_gap, to_number, unit_of

DAYS = "days"
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]+)?")
_BOUND = re.compile(r"^[<>≤≥]=? ?|(?<=[0-9])\+$")
_SYMBOL = re.compile(r"[$€£](?=[0-9.])|(?<=[0-9.]) ?[%€]$")
# A leading zero, more digits than a float holds, or a ZIP+4 code.
_CODE = re.compile(r"(?m)^(?:0[0-9]+|-?[0-9]{16,}|[0-9]{5}-[0-9]{4})$")
# A column of so few values loses nothing by being read as levels.
FEW_VALUES = 10
_GLANCE = 200


@dataclass(frozen=True)
class LabelledCode:
    """A cell of a file, such as SPSS's, that has a label for the number which it stores."""

    code: str
    label: str

    def __str__(self) -> str:
        return self.code


@dataclass(frozen=True)
class Text:
    """Each row's place among ``levels``, or -1 for a gap.

    A categorical is ``declared``: it is levels whatever they spell. ``labels`` has the value
    label of each code that has one.
    """

    codes: IntArray
    levels: NDArray[np.object_]
    declared: bool = False
    ordered: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, rows: Any) -> "Text":
        return replace(self, codes=self.codes[rows])

    def counts(self, weights: FloatArray | None = None) -> FloatArray:
        """Count the rows of each level, and last those with a gap."""
        return np.roll(np.bincount(self.codes + 1, weights, len(self.levels) + 1), -1).astype(float)

    def spread(self, values: Any, gap: Any = np.nan) -> NDArray[Any]:
        """Give each row the value of its level."""
        return np.append(values, gap)[self.codes]

    def labelled(self) -> "Text":
        """Put each value label in the place of its code."""
        if not self.labels:
            return self
        named = np.array([self.labels.get(level, level) for level in self.levels], dtype=object)
        return replace(make_text(self.codes, named, True, self.ordered), labels=self.labels)


def label(value: Any) -> str:
    """Spell a level or a column's name, the same for 3, 3.0 and "3"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value).strip()


def make_text(codes: IntArray, values: Any, declared: bool = False, ordered: bool = False) -> Text:
    """Merge the values that are spelled alike, and take empty ones as gaps."""
    values = values.tolist()
    spelled = [(own.strip() if type(own) is str else label(own)) or None for own in values]
    if spelled == values:
        return Text(np.asarray(codes, np.intp), np.array(values, dtype=object), declared, ordered)
    labels = {own.code: own.label for own in values if type(own) is LabelledCode}
    merged, levels = pd.factorize(np.array(spelled, dtype=object))
    return Text(np.append(merged, -1)[codes], levels, declared, ordered, labels)


def factorize(values: Any) -> Text:
    """Read a NumPy or pandas column of any objects as text."""
    return make_text(*pd.factorize(values))


def _number(text: str, unit: str) -> float | None:
    if _PLAIN_NUMBER.fullmatch(text):  # by far the most usual, and five times as fast
        return float(text)
    if is_gap(text) or NO_ANSWER.fullmatch(text):
        return np.nan
    if BELOW_LIMIT.fullmatch(text):
        return -np.inf
    if unit == DAYS and (days := duration(text)) is not None:
        return days
    bare = _BOUND.sub("", text)
    value = to_number(bare if unit else _SYMBOL.sub("", bare), ".", unit)
    if value is None or np.isinf(value):
        return FLAGS.get(text.lower())
    return value - abs(value) / 2 if text.startswith(("<", "≤")) else value


def parse_numbers(
    text: Text, unit: str = "", gap_words: Collection[str] = ()
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the number that each level spells, and which levels spell none.

    ``<0.4`` is half its limit, ``>9`` and ``9+`` are 9, and ``<LOD`` or ``ND`` is minus infinity.
    A code that is labelled as no answer is a gap.
    """
    gaps = {*gap_words, *_unanswered(text)}
    numbers = [np.nan if level in gaps else _number(level, unit) for level in text.levels]
    if any(number is not None and abs(number) > 1 for number in numbers):  # TRUE is no 1 here
        for k in np.flatnonzero(np.isin(np.array(numbers, dtype=float), (0, 1))):
            numbers[k] = None if text.levels[k].lower() in FLAGS else numbers[k]
    return np.array(numbers, dtype=float), np.array([n is None for n in numbers], dtype=bool)


def _unanswered(text: Text) -> list[str]:
    return [code for code, said in text.labels.items() if NO_ANSWER.fullmatch(said)]


def as_numbers(text: Text) -> tuple[str, tuple[str, ...]] | None:
    """Return the unit of text that is meant as numbers, and the words in it that are gaps.

    The result is None for levels: words, codes such as 02139, a few values such as 1, 2 and 3+,
    or codes of which most have a label. A typing error does not make levels of numbers.
    """
    if text.labels:
        unanswered = _unanswered(text)
        n_labelled = len(text.labels) - len(unanswered)
        are_levels = 2 * n_labelled > len(text.levels) - len(unanswered)
        return None if are_levels or parse_numbers(text)[1].any() else ("", (*unanswered,))
    glance = text.levels[:_GLANCE]
    unit = _common_unit(glance)
    first = [_number(level, unit) for level in glance]
    if not any(number is not None and np.isfinite(number) for number in first):
        return None if None in first or any(map(NO_ANSWER.fullmatch, glance)) else ("", ())
    counts = text.counts()[:-1]
    if 2 * len(counts) <= counts.sum() and looks_coded(text.levels):
        return None
    numbers, is_odd = parse_numbers(text, unit)
    values = numbers[np.isfinite(numbers)]
    if len(values) <= FEW_VALUES:
        has_top_code = any(level.endswith("+") for level in text.levels)
        if has_top_code or (counts[is_odd] > 1).any():
            return None
    is_word = is_odd & (counts > 1)
    is_word[is_word] = [not re.search("[0-9]", level) for level in text.levels[is_word]]
    is_typo = is_odd & ~is_word
    are_codes = is_odd.sum() > FEW_VALUES and (values == values.round()).all()  # such as tickets
    if are_codes or is_odd.sum() >= len(values) or counts[is_typo].sum() > 1 + counts.sum() / 10:
        return None
    said = [level for level in text.levels[np.isnan(numbers)] if NO_ANSWER.fullmatch(level)]
    return unit, tuple(sorted({*text.levels[is_word], *(w for w in said if not is_gap(w))}))


def _common_unit(levels: Iterable[str]) -> str:
    """Return the unit that most of the cells with a digit have, or none."""
    units = Counter(
        DAYS if duration(level) is not None else unit_of(_BOUND.sub("", level)) or ""
        for level in levels
        if re.search("[0-9]", level)
    )
    return max(sorted(units), key=units.__getitem__, default="")


def looks_coded(cells: Collection[str]) -> bool:
    """Say whether reading distinct numerals as numbers would change them: 01, or 1.10 by 1.1."""
    lines = "\n".join(cells) + "\n"  # a wide table asks this of thousands of columns
    if _CODE.search(lines):
        return True
    if len(cells) > FEW_VALUES or "0\n" not in lines:
        return False
    padded = (cell.rstrip("0") for cell in cells if cell[-1:] == "0" and "." in cell)
    return any(cell in cells and not cell.endswith(".") for cell in padded)
