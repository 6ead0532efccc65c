"""Errors and notes in the command's words. Importing this loads nothing heavy."""

import shutil
import sys
import textwrap
from collections import defaultdict
from functools import reduce
from typing import Any

import click

from ordsdr.errors import Estimator, Explained, Phrase, Setting
from ordsdr.registry import METHODS

# The parameters that have an option of their own; --set reaches the rest.
_OPTIONS = {
    "adjust": "--adjust",
    "allow_rows": "--allow-rows",
    "baseline": "--baseline",
    "by": "--by",
    "groups": "--groups",
    "max_features": "--max-features",
    "n_components": "--components",
    "n_slices": "--slices",
    "order": "--order",
    "random_state": "--seed",
    "repeats": "--repeats",
    "scoring": "--scoring",
    "response": "--response",
    "sample_weight": "--weights",
    "shrinkage": "--shrinkage",
    "splines": "--splines",
    "standardize": "--standardize",
    "time": "--time",
}
_MOST_ALIKE = 5
_METHOD_OF = {name: method for method, name in METHODS.items()}


def spell(message: object) -> str:
    """Write a message, or one of its parts, as the user of the command would type it."""
    match message:
        case Explained():
            return reduce(_extended, message.parts, "")
        case Phrase():
            return message.command
        case Estimator(name) if name in _METHOD_OF:
            return f"--method {_METHOD_OF[name]}"
        case Setting("weighting", "counts"):
            return "--counts"
        case Setting("weighting", "relative"):
            return "--weights"
        case Setting("time", None):
            return "--no-time"
        case Setting(name, value) if name in _OPTIONS:
            return _option(_OPTIONS[name], value)
        case Setting(name, value):
            return f"--set {name}" if value is ... else f"--set {name}={value}"
    return str(message)


def _extended(text: str, part: object) -> str:
    """Add a part to a message; a phrase such as "the target" may open a sentence."""
    words = spell(part)
    if isinstance(part, Phrase) and (not text or text.endswith(". ")):
        words = words[:1].upper() + words[1:]
    return text + words


def _option(option: str, value: object) -> str:
    if value is ... or value is True:
        return option
    if value is False:
        return f"--no-{option.removeprefix('--')}"
    return f"no {option}" if value is None else f"{option} {value}"


def printable(message: object) -> str:
    """Spell a message, with control characters from a user's file shown as escapes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in spell(message))


def note(*messages: object) -> None:
    """Print notes on standard error; on a terminal they are broken between words."""
    for message in messages:
        line = f"Note: {printable(message)}"
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns
            line = textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
        click.echo(line, err=True)


class WarningNotes:
    """Shows warnings as notes: each once, and few of a kind, since every batch may give one."""

    def __init__(self) -> None:
        self._shown: dict[type, set[str]] = defaultdict(set)

    def __call__(self, message: Warning | str, category: type, *_: Any, **__: Any) -> None:
        shown, text = self._shown[category], spell(message)
        if text not in shown and len(shown) <= _MOST_ALIKE:
            note(text if len(shown) < _MOST_ALIKE else "Further notes of that kind are not shown.")
            shown.add(text)
