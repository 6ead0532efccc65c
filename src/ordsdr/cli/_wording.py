"""Put an estimator's messages, which speak of Python parameters, in the command's words."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ordsdr.cli._models import OPTIONS
from ordsdr.registry import METHODS

_METHOD_OF = {name: method for method, name in METHODS.items()}
_METHOD = rf"(?:{'|'.join(_METHOD_OF)})\b(?!')"
# Ways out that only Python has, and what the command offers in their place.
_PHRASES = {
    "ordering_test, or ": "the test of directions above, or ",
    "ordering_test": "the test of directions above",
    "bootstrap for intervals of the loadings, or LassoSIR": "LassoSIR to pick columns",
    "bootstrap, or n_components='auto', which accept ": "n_components='auto', which accepts ",
    "bootstrap, whose intervals of the loadings respect groups": "--report for held-out results",
    "Keep fewer columns (for example with SelectKBest), or pass X as a SciPy sparse matrix to "
    "the fit of SIR, SAVE or DR, which then need no such matrices.": (
        "Keep fewer with --columns or --drop."
    ),
    "Judge it on held-out rows": "Judge it with ordsdr compare",
    "or fit DR": "or use DR",
    ", or a callable": "",
    "a y ": "a target ",
}
_NAMES = {"X": "the table", "y": "the target", "sample_weight": "--weights"}
# Text in quotes is the user's own, unless it is the value of a parameter.
_TOKENS = rf"""
    (?<!\w)(?:'[^']*'|"[^"]*")
    | \b(?P<name>[a-z_]+)=(?P<value>'\w+'|None|True|False|[\d.]*\d)
    | (?P<methods>(?:(?<=\b[Uu]se\ )|(?<=\bor\ )|(?<=\bwith\ )){_METHOD}(?:(?:,|\ or)\ {_METHOD})*)
    | (?P<start>^|(?<=\.\ ))?\b(?P<word>X|y|sample_weight|n_components|n_slices)\b
"""


def reworded(message: object, *files: str | None) -> str:
    """Say ``--components 3`` for ``n_components=3``, and so on; file names stay as they are."""
    text = str(message)
    for phrase, ours in _PHRASES.items():
        text = text.replace(phrase, ours)
    names = [rf"(?<!\w){re.escape(Path(file).name)}(?!\w)" for file in files if file]
    return re.sub("|".join([*names, _TOKENS]), _replacement, text, flags=re.VERBOSE)


def _replacement(match: re.Match[str]) -> str:
    if name := match["name"]:
        value = match["value"].strip("'")
        if name not in OPTIONS:
            return f"--set {name}={value}"
        flags = {"None": "no {}", "True": "{}", "False": f"--no-{name}"}
        return flags.get(value, f"{{}} {value}").format(OPTIONS[name])
    if methods := match["methods"]:
        return "--method " + re.sub(_METHOD, lambda found: _METHOD_OF[found[0]], methods)
    if word := match["word"]:
        ours = _NAMES.get(word) or OPTIONS[word]
        return ours if match["start"] is None else ours.capitalize()
    return match[0]


@contextmanager
def in_option_words(*files: str | None) -> Iterator[None]:
    """Reword the errors and warnings that come up inside the block."""
    show = warnings.showwarning

    def show_reworded(message: Warning | str, *where: Any) -> None:
        show(reworded(message, *files), *where)

    with warnings.catch_warnings():
        warnings.showwarning = show_reworded  # type: ignore[assignment]
        try:
            yield
        except (ValueError, MemoryError) as error:
            raise ValueError(reworded(error, *files) or "Out of memory.") from error
