"""Errors and warnings that carry their remedy. Importing this loads nothing heavy.

A message is a sequence of parts: plain text, and terms that Python and the command spell
differently. ``str(error)`` is the Python spelling; the command reads ``error.parts``::

    raise InputError("y has 3 classes. Use ", Setting("order", "f"), ".")
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Setting:
    """A parameter, with or without a value: ``n_components=3``, or ``--components 3``."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Estimator:
    """An estimator to use: ``SIR``, or ``--method sir``."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Phrase:
    """Words that differ in more than a name, such as a remedy that only Python has."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


TABLE, TARGET = Phrase("X", "the table"), Phrase("y", "the target")

Part: TypeAlias = str | Setting | Estimator | Phrase


class Explained(Exception):
    """Base of the errors and warnings whose message is made of parts."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)
        self.parts = parts

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


class InputError(Explained, ValueError):
    """The data or the parameters cannot give a result."""


class TooLargeError(Explained, MemoryError):
    """The job would not fit in memory."""


class FitWarning(Explained, UserWarning):
    """A result was given, but something about it needs the user's attention."""


class NoSignalWarning(FitWarning):
    """Nothing that was found predicts the response better than chance."""


class SaturatedWarning(FitWarning):
    """There are so many columns that the training rows can be fitted whatever the response."""


class GrossCellWarning(FitWarning):
    """Some cells lie so far from the rest of their columns that they may be errors."""


class ReadingWarning(FitWarning):
    """A column was set aside, or was read in one of several possible ways."""


class OverlapWarning(FitWarning):
    """New rows lack some of the many columns that a model uses."""


class GrossResponseWarning(FitWarning):
    """A few values of the response lie far beyond the others, and X does not explain them."""


class ShiftWarning(FitWarning):
    """Many of the new rows are unlike those that the model learnt from.

    Examples
    --------
    To stop a program at a shifted file, make the warning an error:

    >>> import warnings
    >>> from ordsdr import ShiftWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ShiftWarning)  # and predict here
    """


# warnings.catch_warnings changes the whole process, and two threads in it can leave it changed.
_held: ContextVar[tuple[tuple[type[Warning], list[Warning]], ...]] = ContextVar("held", default=())
_changing_filters = threading.RLock()


def warn(warning: Warning, stacklevel: int = 1) -> None:
    """Give a warning as ``warnings.warn`` does, except inside :func:`held_warnings`."""
    for category, held in _held.get():
        if isinstance(warning, category):
            held.append(warning)
            return
    warnings.warn(warning, stacklevel=stacklevel + 1)


@contextmanager
def held_warnings(category: type[Warning] = Warning) -> Iterator[list[Warning]]:
    """Collect in a list, and do not show, what this thread passes to :func:`warn`."""
    held: list[Warning] = []
    token = _held.set(((category, held), *_held.get()))
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Ignore one of another library's warnings. Threads take turns, so keep the block short."""
    with _changing_filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", category)
        yield
